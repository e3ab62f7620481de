//! Checks what a module says of itself.

use chargebook_format::rules::name_fault;
use chargebook_format::words::excerpt;
use chargebook_sdk::abi::{Manifest, RuleSpec, Stage, Subject, VERSION};

use crate::limits::{READS, REASONS, RULES};
use crate::read::Read;
use crate::refusal::{Refusal, refusal};

pub(super) fn parse(json: &[u8]) -> Result<Manifest, Refusal> {
    let unreadable = |cause: serde_json::Error| {
        refusal(format!("its manifest is not valid: {}", excerpt(&cause.to_string(), 200)))
    };
    let value: serde_json::Value = serde_json::from_slice(json).map_err(unreadable)?;
    if let Some(abi) = value.get("abi").filter(|abi| **abi != VERSION) {
        return Err(Refusal {
            cause: format!(
                "it uses ABI version {}, and this release knows {VERSION}",
                excerpt(&abi.to_string(), 20)
            ),
            remedy: "upgrade Chargebook, or rebuild the policy with this release's SDK",
        });
    }
    let manifest = serde_json::from_value(value).map_err(unreadable)?;
    check(&manifest).map_err(|cause| refusal(format!("its manifest {cause}")))?;
    Ok(manifest)
}

fn check(manifest: &Manifest) -> Result<(), String> {
    let build = manifest.build.iter().flat_map(|build| [&build.source, &build.compiler]);
    for text in
        [&manifest.name, &manifest.version].into_iter().chain(build).chain(&manifest.reasons)
    {
        check_name(text)?;
    }
    if manifest.reasons.is_empty() || manifest.reasons.len() > REASONS {
        return Err(format!("must list from 1 to {REASONS} reasons"));
    }
    if manifest.grain.is_some() != (manifest.stage == Stage::Adjust) {
        return Err("must have a `grain` if its stage is adjust, and not otherwise".to_owned());
    }
    if manifest.base && manifest.stage != Stage::Price {
        return Err("says `base`, which only a price policy can be".to_owned());
    }
    check_rules(manifest.stage, &manifest.rules)?;
    parse_reads(manifest.stage, manifest.reads.iter().map(String::as_str)).map(drop)
}

pub fn check_name(text: &str) -> Result<(), String> {
    name_fault(text)
        .map_or(Ok(()), |cause| Err(format!("has `{}`, which {cause}", excerpt(text, 40))))
}

pub fn check_rules(stage: Stage, rules: &[RuleSpec]) -> Result<(), String> {
    if rules.len() > RULES {
        return Err(format!("has more than {RULES} rules"));
    }
    for (index, rule) in rules.iter().enumerate() {
        check_name(&rule.name)?;
        check_name(&rule.unit)?;
        if rules[..index].iter().any(|earlier| earlier.name == rule.name) {
            return Err(format!("has two rules named `{}`", rule.name));
        }
        let of_adjust = matches!(rule.on, Subject::Hour | Subject::Member | Subject::Call);
        if rule.on != stage.subject() && !(of_adjust && stage == Stage::Adjust) {
            let subject = rule.on.name();
            let stage = stage.name();
            return Err(format!(
                "has rule `{}` on each {subject}, which the {stage} stage lacks",
                rule.name
            ));
        }
    }
    Ok(())
}

/// The distinct reads, in the order of first mention.
pub fn parse_reads<'a>(
    stage: Stage,
    names: impl Iterator<Item = &'a str>,
) -> Result<Vec<Read>, String> {
    let mut reads: Vec<Read> = Vec::new();
    for (count, name) in names.enumerate() {
        if count == 100 * READS {
            return Err("mentions what it reads more than 51,200 times".to_owned());
        }
        if reads.iter().all(|read| read.name != name) {
            if reads.len() == READS {
                return Err(format!("reads more than {READS} columns"));
            }
            reads.push(Read::parse(stage, name).ok_or_else(|| {
                format!(
                    "reads `{}`, which the {} stage does not have",
                    excerpt(name, 100),
                    stage.name()
                )
            })?);
        }
    }
    Ok(reads)
}
