//! `[labels]`: the labels to drop or hash at intake, and the rules that could then not work.

use chargebook_engine::program::Program;
use chargebook_format::RuleFault;
use chargebook_format::rules::{Condition, Rules, name_fault};
use chargebook_import::files::cells::label_name;
use chargebook_import::files::labels::{PersonalLabels, Treatment, has_pseudonym_form};

use crate::document::{Checked, Node};

const MAX_LABELS: usize = 64;

pub(crate) fn read(root: &Node) -> Checked<PersonalLabels> {
    let mut labels = PersonalLabels::default();
    let Some(node) = root.get("labels") else { return Ok(labels) };
    node.with_keys(&["drop", "hash"])?;
    for treatment in [Treatment::Drop, Treatment::Hash] {
        for item in node.items_of(treatment.key()) {
            if labels.0.insert(name(item)?, treatment).is_some_and(|other| other != treatment) {
                return Err(item.mistake("the label is under `drop` too", "remove one of the two"));
            }
            if labels.0.len() > MAX_LABELS {
                return Err(item.mistake(
                    "[labels] names more than 64 labels",
                    "leave some of them out of the usage that is sent",
                ));
            }
        }
    }
    Ok(labels)
}

fn name(node: &Node) -> Checked<String> {
    let typed = label_name(&node.text()?);
    let name = typed.strip_prefix("label.").unwrap_or(&typed);
    if let Some(cause) = name_fault(name) {
        return Err(node.mistake(format!("the label's name {cause}"), "correct it"));
    }
    if name.contains(['*', '?']) {
        return Err(node.mistake("a glob names no label", "list each label by its name"));
    }
    Ok(name.to_owned())
}

/// A fault for each dimension and `match` that needs more of a label than is stored.
pub fn rule_faults(rules: &Rules, labels: &PersonalLabels) -> Vec<RuleFault> {
    let mut faults = Vec::new();
    for label in &rules.dimensions {
        if labels.treatment(label) == Some(Treatment::Drop) {
            faults.push(RuleFault::new(
                &["dimensions", label],
                format!("the label `{label}` is dropped, so it cannot split lines"),
                "remove it here, or move it to `hash` under [labels]",
            ));
        }
    }
    for (index, owner) in rules.owners.iter().enumerate() {
        for condition in &owner.conditions {
            let label = condition.field.strip_prefix("label.").unwrap_or(&condition.field);
            faults.extend(match_fault("owner", index, condition, label, labels));
        }
    }
    for (index, step) in rules.steps.iter().enumerate() {
        for condition in &step.conditions {
            let Some(label) = condition.field.strip_prefix("label.") else { continue };
            faults.extend(match_fault("step", index, condition, label, labels));
        }
    }
    faults
}

fn match_fault(
    table: &str,
    index: usize,
    condition: &Condition,
    label: &str,
    labels: &PersonalLabels,
) -> Option<RuleFault> {
    let suits_pseudonyms =
        |glob: &String| glob.is_empty() || glob == "*" || has_pseudonym_form(glob);
    let (cause, remedy) = match labels.treatment(label)? {
        Treatment::Drop => (
            format!("the label `{label}` is dropped, so no record has it"),
            "match on another label, or take this one out of `drop` under [labels]",
        ),
        Treatment::Hash if condition.globs.iter().all(suits_pseudonyms) => return None,
        Treatment::Hash => (
            format!(
                "the label `{label}` is hashed, so neither a plain value nor a glob can match it"
            ),
            "match on another label, on \"*\" or \"\", or on the pseudonym that `chargebook person find` prints",
        ),
    };
    Some(RuleFault::new(&[table, &index.to_string(), "match", &condition.field], cause, remedy))
}

/// A fault for each step whose policy reads one of the labels. Nothing tells what a policy does with
/// a value, so a pseudonym could change its answer.
pub fn policy_faults(program: &Program, labels: &PersonalLabels) -> Vec<RuleFault> {
    let mut faults = Vec::new();
    for step in &program.steps {
        for (label, treatment) in &labels.0 {
            if step.reads(&format!("slice.label.{label}")) {
                faults.push(RuleFault::new(
                    &["step", &step.index.to_string(), "policy"],
                    format!(
                        "step `{}` reads `label.{label}`, which is {}",
                        step.spec.name,
                        treatment.participle()
                    ),
                    "have it read another label, or take this one out of [labels]",
                ));
            }
        }
    }
    faults
}
