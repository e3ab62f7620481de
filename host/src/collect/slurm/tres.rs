//! The GPUs in a job's `AllocTRES`. Its counts are the whole job's, and typed entries repeat the
//! untyped one.

use std::collections::BTreeMap;

use chargebook_engine::facts::MAX_GPU_COUNT;
use chargebook_engine::words::excerpt;

use crate::book::collectors::Slurm;
use crate::collect::models::{Share, mig_share, mig_slices};
use crate::error::Problem;

pub struct Gpus {
    /// As in `gpu:a100`.
    pub resource: String,
    pub sku: String,
    /// Whether nothing told the SKU.
    pub is_default: bool,
    pub count: i128,
    pub share: Share,
    pub mode: &'static str,
}

fn problem(cause: String, remedy: impl Into<String>) -> Problem {
    Problem::new(cause, remedy).of_field("AllocTRES")
}

/// By type, with the empty one for those that have none.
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

pub fn gpus(tres: &str, partition: &str, settings: &Slurm) -> Result<Vec<Gpus>, Problem> {
    // A job with parts of a GPU may be shown with that GPU too.
    let kinds = [
        ("shard", Some(("shards_per_gpu", &settings.shards_per_gpu, "time-slicing"))),
        ("mps", Some(("mps_per_gpu", &settings.mps_per_gpu, "sm-sharing"))),
        ("gpu", None),
    ];
    let cards = counts(tres, "gpu")?;
    let mut all = Vec::new();
    for (kind, parts) in kinds {
        for (model, number) in counts(tres, kind)? {
            let resource =
                if model.is_empty() { kind.to_owned() } else { format!("{kind}:{model}") };
            let model = match cards.first_key_value() {
                Some((card, _)) if model.is_empty() && cards.len() == 1 => card,
                _ => model,
            };
            let told = settings.site.skus.of(model).or(settings.partitions.get(partition).cloned());
            let is_default = told.is_none();
            let sku = told.unwrap_or_else(|| settings.site.sku.clone());
            let (count, share, mode) = match (parts, mig_slices(model)) {
                (Some((key, per_gpu, mode)), _) => {
                    let per_gpu = i128::from(per_gpu.of(&sku).ok_or_else(|| {
                        problem(
                            format!("the job has gres/{kind}, and how many make one {sku} is not known"),
                            format!("set `{key}` under [slurm] in book.toml, from the Count in gres.conf"),
                        )
                    })?);
                    let count = (number + per_gpu - 1) / per_gpu;
                    (count, Share::new(number, count * per_gpu), mode)
                }
                (None, Some(slices)) => {
                    (number, mig_share(slices, &format!("{model} {sku}")), "mig")
                }
                (None, None) => (number, Some(Share::WHOLE), "exclusive"),
            };
            let share = share.filter(|_| count <= MAX_GPU_COUNT).ok_or_else(|| {
                let cause = format!("no cluster has {number} of `{}`", excerpt(&resource, 60));
                problem(cause, "correct the row")
            })?;
            all.push(Gpus { resource, sku, is_default, count, share, mode });
        }
        if !all.is_empty() {
            break;
        }
    }
    Ok(all)
}
