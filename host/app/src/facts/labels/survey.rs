//! Looks over a load for personal values that `[labels]` would miss. No message repeats a value.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_base::error::{Problem, Result};
use chargebook_format::calendar::Instant;
use chargebook_format::facts::{TextField, Usage, pairs};
use chargebook_format::words::list;
use chargebook_import::files::Report;
use chargebook_import::files::labels::PersonalLabels;
use chargebook_import::files::usage::Batch;
use chargebook_store::TreatedLabel;

/// The fields of free text that a value may have been copied into, besides the id and the labels.
pub const FREE_FIELDS: [TextField; 4] =
    [TextField::CostCenter, TextField::Workload, TextField::Device, TextField::Node];
/// A shorter value would be found in other fields by chance.
const MIN_SOUGHT_BYTES: usize = 3;
/// A longer value is no name or address.
const MAX_SOUGHT_BYTES: usize = 320;

/// The first record that has a label.
struct FirstSight {
    piece: usize,
    row: usize,
}

/// Whether `text` has `value` in any letter case, and not as part of a longer word.
pub fn holds(text: &str, value: &str) -> bool {
    let (text, value) = (text.as_bytes(), value.as_bytes());
    if !(MIN_SOUGHT_BYTES..=MAX_SOUGHT_BYTES).contains(&value.len()) {
        return false;
    }
    let is_in_word = |at: usize| text.get(at).is_some_and(u8::is_ascii_alphanumeric);
    text.windows(value.len()).enumerate().any(|(at, part)| {
        part.eq_ignore_ascii_case(value)
            && !at.checked_sub(1).is_some_and(is_in_word)
            && !is_in_word(at + value.len())
    })
}

/// Reports what `labels` seems to miss. Returns each of its labels that the batch has, with the time
/// by which those records end. `treated` has the labels that earlier loads had.
pub fn survey(
    batch: &mut Batch,
    labels: &PersonalLabels,
    treated: &[TreatedLabel],
    report: &mut Report,
) -> Result<BTreeMap<String, Instant>> {
    let mut seen: BTreeMap<String, Instant> = BTreeMap::new();
    if labels.is_empty() || batch.pieces.is_empty() {
        return Ok(seen);
    }
    let mut others: BTreeMap<String, FirstSight> = BTreeMap::new();
    for (place, piece) in batch.pieces.iter().enumerate() {
        let records = batch.spool.records(piece)?;
        let mut met = BTreeSet::new();
        for row in 0..records.len() {
            // Records with the same labels mostly come from one job, so the first stands for all.
            if !met.insert(records.column(TextField::Labels).number(row)) {
                continue;
            }
            for (label, value) in pairs(records.text(TextField::Labels, row)) {
                if labels.treatment(label).is_none() {
                    others.entry(label.to_owned()).or_insert(FirstSight { piece: place, row });
                    continue;
                }
                let ends_at = seen.entry(label.to_owned()).or_insert(Instant::MIN);
                *ends_at = piece.extent.end.max(*ends_at);
                if let Some(field) = copy_of(value, &records, row, labels) {
                    report.warn(format!(
                        "{}: `{field}` repeats the value of `label.{label}`, and is stored as it is; leave the value out of it",
                        batch.files[piece.file].0
                    ));
                }
            }
        }
    }

    let is_known =
        |label: &str| seen.contains_key(label) || treated.iter().any(|it| it.label == label);
    for (other, first) in &others {
        let Some(named) = labels.near(other) else { continue };
        let piece = &batch.pieces[first.piece];
        let file = &batch.files[piece.file].0;
        let cause = format!(
            "[labels] in book.toml names `{named}`, and this label would be stored as it is"
        );
        if is_known(named) {
            report.warn(format!("{file}: label.{other}: {cause}"));
        } else {
            let remedy = format!(
                "did you mean `{other}` there? If not, remove `{named}` until some usage has it"
            );
            let line = batch.spool.lines(piece)?[first.row];
            let problem = Problem::new(cause, remedy).in_file(file).on_line(line);
            report.refuse(problem.of_field(format!("label.{other}")));
        }
    }
    for label in labels.0.keys().filter(|label| !is_known(label)) {
        report.warn(format!(
            "[labels] names `{label}`, which no record has had; the labels stored as they are: {}",
            list(others.keys())
        ));
    }
    Ok(seen)
}

/// The first field of the record that would be stored with `value` in it.
fn copy_of(value: &str, records: &Usage, row: usize, labels: &PersonalLabels) -> Option<String> {
    if holds(records.id(row), value) {
        return Some("id".to_owned());
    }
    let field = FREE_FIELDS.into_iter().find(|field| holds(records.text(*field, row), value));
    field.map(|field| field.name().to_owned()).or_else(|| {
        let mut others = pairs(records.text(TextField::Labels, row));
        let other =
            others.find(|(name, text)| labels.treatment(name).is_none() && holds(text, value));
        other.map(|(name, _)| format!("label.{name}"))
    })
}
