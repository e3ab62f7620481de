//! The GPUs in a job's `AllocTRES`. Its counts are the whole job's, and typed entries repeat the
//! untyped one.

use std::collections::BTreeMap;

use chargebook_base::error::Problem;
use chargebook_format::facts::MAX_GPU_COUNT;
use chargebook_format::words::excerpt;

use crate::collect::mig::{Profile, may_name_slice};
use crate::collect::mode::ComputeMode;
use crate::collect::settings::{PerGpu, Slurm};
use crate::collect::share::Share;
use crate::collect::spelling::ModelName;

pub struct Gpus {
    /// The resource's name, as in `gpu:a100`.
    pub resource: String,
    pub sku: String,
    /// Whether nothing told the SKU.
    pub is_default: bool,
    /// Why the SKU or the share may be wrong.
    pub uncertainty: Option<Uncertainty>,
    pub count: i128,
    pub share: Share,
    pub mode: ComputeMode,
}

#[derive(Clone, Copy)]
pub enum Uncertainty {
    /// The book prices by model.
    Untyped,
    /// The partition's name says that it has MIG slices.
    UntypedInMigPartition,
    /// The type lacks a detail that a priced SKU has.
    VagueModel,
}

impl Uncertainty {
    /// The uncertainty, as the cause of a gap.
    pub fn cause(self, gpus: &Gpus) -> String {
        match self {
            Self::Untyped => "jobs have GPUs of no type, and the book prices by model; name each type in Slurm's AccountingStorageTRES, or set `sku` or `partitions` under [slurm]".to_owned(),
            Self::UntypedInMigPartition => "jobs in a MIG partition have GPUs of no type; name each type in Slurm's AccountingStorageTRES, or give the partition's name under `shares` in [slurm]".to_owned(),
            Self::VagueModel => format!(
                "`{}` may or may not be a model that the book prices; set `skus` under [slurm]",
                excerpt(&gpus.resource, 80)
            ),
        }
    }
}

/// A resource that is a part of a GPU.
struct GpuPart<'a> {
    /// The setting that says how many make one GPU.
    key: &'static str,
    per_gpu: &'a PerGpu,
    mode: ComputeMode,
}

fn problem(cause: String, remedy: impl Into<String>) -> Problem {
    Problem::new(cause, remedy).of_field("AllocTRES")
}

/// The counts of a kind of resource by type. GPUs that have no type are under the empty text.
fn counts<'a>(tres: &'a str, kind: &str) -> Result<BTreeMap<&'a str, i128>, Problem> {
    let mut counts = BTreeMap::new();
    for (name, count) in tres.split(',').filter_map(|entry| entry.trim().split_once('=')) {
        let Some(name) = name.strip_prefix("gres/") else { continue };
        let (own_kind, model) = name.split_once(':').unwrap_or((name, ""));
        if own_kind == kind {
            let (digits, unit) =
                count.strip_suffix('K').map_or((count, 1), |digits| (digits, 1024));
            let number = digits.parse::<u32>().map_err(|_| {
                problem(
                    format!("`{}` is no count of {kind}", excerpt(count, 40)),
                    "correct the row",
                )
            })?;
            counts.insert(model, i128::from(number) * unit);
        }
    }
    let total = counts.remove("").unwrap_or(0);
    counts.insert("", total - counts.values().sum::<i128>());
    counts.retain(|_, count| *count > 0);
    Ok(counts)
}

/// Whether Slurm recorded any GPU here, or any part of one.
pub fn has_gpus(tres: &str) -> bool {
    let has = |kind: &str| counts(tres, kind).is_ok_and(|counts| !counts.is_empty());
    ["gpu", "shard", "mps"].into_iter().any(has)
}

pub fn gpus(tres: &str, partition: &str, settings: &Slurm) -> Result<Vec<Gpus>, Problem> {
    let shard = GpuPart {
        key: "shards_per_gpu",
        per_gpu: &settings.shards_per_gpu,
        mode: ComputeMode::TimeSlicing,
    };
    let mps = GpuPart {
        key: "mps_per_gpu",
        per_gpu: &settings.mps_per_gpu,
        mode: ComputeMode::SmSharing,
    };
    let cards = counts(tres, "gpu")?;
    // A job with parts of a GPU may be shown with that GPU too, so only the first kind counts.
    for (kind, part) in [("shard", Some(&shard)), ("mps", Some(&mps)), ("gpu", None)] {
        let counts = counts(tres, kind)?;
        if counts.is_empty() {
            continue;
        }
        let mut all = Vec::new();
        for (model, number) in counts {
            let resource =
                if model.is_empty() { kind.to_owned() } else { format!("{kind}:{model}") };
            let model = match cards.first_key_value() {
                Some((card, _)) if model.is_empty() && cards.len() == 1 => card,
                _ => model,
            };
            let Some(mut gpus) = devices(resource, model, number, partition, settings)? else {
                continue;
            };
            if let Some(part) = part {
                gpus = parts_of(gpus, kind, part)?;
            }
            if gpus.count > MAX_GPU_COUNT {
                let cause = format!("no cluster has {number} of `{}`", excerpt(&gpus.resource, 60));
                return Err(problem(cause, "correct the row"));
            }
            all.push(gpus);
        }
        return Ok(all);
    }
    Ok(Vec::new())
}

/// `count` cards or MIG slices of a type. `None` if the book says that the type is no GPU.
fn devices(
    resource: String,
    model: &str,
    count: i128,
    partition: &str,
    settings: &Slurm,
) -> Result<Option<Gpus>, Problem> {
    let site = &settings.site;
    let told = site.skus.of(model).or(settings.partitions.get(partition).cloned());
    let is_default = told.is_none();
    let sku = told.unwrap_or_else(|| site.sku.clone());
    let stated = site.shares.get(if model.is_empty() { partition } else { model }).copied();
    let share = match (stated, Profile::named_in(model)) {
        (Some(None), _) => return Ok(None),
        (Some(share), _) => share,
        (None, Some(profile)) => profile.share(&format!("{model} {sku}")),
        (None, None) => Some(Share::WHOLE).filter(|_| !may_name_slice(model)),
    };
    let share = share.ok_or_else(|| {
        let model = excerpt(model, 60);
        problem(
            format!("`{model}` looks like a MIG slice, and its share of a card is not known"),
            format!("give it under [slurm] in book.toml, as in shares = {{ \"{model}\" = \"1/7\" }}; a whole card is 1"),
        )
    })?;
    let uncertainty = if model.is_empty() && stated.is_none() && names_slices(partition) {
        Some(Uncertainty::UntypedInMigPartition)
    } else if is_default {
        (site.skus.prices_by_model() && !site.is_sku_chosen).then_some(Uncertainty::Untyped)
    } else {
        site.skus.ambiguity(model).map(|_| Uncertainty::VagueModel)
    };
    let is_slice = share != Share::WHOLE || Profile::named_in(model).is_some();
    let mode = if is_slice { ComputeMode::Mig } else { ComputeMode::Exclusive };
    Ok(Some(Gpus { resource, sku, is_default, uncertainty, count, share, mode }))
}

fn names_slices(partition: &str) -> bool {
    ModelName::new(partition).has("mig") && may_name_slice(partition)
}

/// Takes the count of `devices` as shards or MPS units of such devices.
fn parts_of(devices: Gpus, kind: &str, part: &GpuPart<'_>) -> Result<Gpus, Problem> {
    let per_gpu = part.per_gpu.of(&devices.sku).map(i128::from).ok_or_else(|| {
        problem(
            format!("the job has gres/{kind}, and how many make one {} is not known", devices.sku),
            format!(
                "set `{}` under [slurm] in book.toml to the number on one GPU. In gres.conf, a Count with no File is the whole node's, so divide it by the node's GPUs: Count=32 on four GPUs is 8",
                part.key
            ),
        )
    })?;
    let count = (devices.count + per_gpu - 1) / per_gpu;
    let share =
        Share::new(devices.count, count * per_gpu).and_then(|share| share.of(devices.share));
    let share = share.ok_or_else(|| {
        problem(
            format!("its gres/{kind} is too small a share to bill"),
            "check `shares` under [slurm]",
        )
    })?;
    Ok(Gpus { count, share, mode: part.mode, ..devices })
}
