//! One day's usage in canonical form, however its records were ordered and split when they came.

use super::text_column::TextColumn;
use super::usage::Usage;
use crate::calendar::{Instant, Span, overlaps};

/// The records that touch one local day, in the order of start and id, each id once.
#[derive(Clone, Debug, Default)]
pub struct DayUsage {
    pub records: Usage,
    /// Where each record came from. No digest covers this.
    pub sources: TextColumn,
}

/// A part, and a row of it.
type Pick = (u32, u32);

impl DayUsage {
    /// Merges the rows of `parts` that touch `span` and that `is_live` keeps. Of two copies of a
    /// record, the earlier part's stays.
    pub fn merge<'a>(
        parts: &[&Usage],
        span: &Span,
        is_live: impl Fn(usize, usize) -> bool,
        source: impl Fn(usize, usize) -> &'a str,
    ) -> Self {
        let picks = canonical_order(parts, span, is_live);
        let sources = picks.iter().map(|(part, row)| source(*part as usize, *row as usize));
        let sources = TextColumn::of_runs(sources);
        Self { sources, records: Usage::gather(parts.iter().copied().cloned().collect(), picks) }
    }
}

/// The rows of `parts` that `DayUsage::merge` keeps, in its order.
pub(super) fn canonical_order(
    parts: &[&Usage],
    span: &Span,
    is_live: impl Fn(usize, usize) -> bool,
) -> Vec<Pick> {
    let mut rows: Vec<(Instant, Pick)> =
        Vec::with_capacity(parts.iter().map(|part| part.len()).sum());
    for (index, part) in parts.iter().enumerate() {
        let live = (0..part.len()).filter(|row| {
            let extent = part.extent(*row);
            overlaps(&extent, span) && is_live(index, *row)
        });
        rows.extend(live.map(|row| (part.span(row).start, (index as u32, row as u32))));
    }
    // Files mostly come in the order of time, which this sort is quick to see.
    rows.sort_by_key(|(start, _)| *start);
    let mut picks = Vec::with_capacity(rows.len());
    let mut keys = Vec::new();
    let id = |(part, row): Pick| parts[part as usize].id_bytes(row as usize);
    for together in rows.chunk_by(|a, b| a.0 == b.0) {
        keys.clear();
        keys.extend(together.iter().map(|(_, pick)| (0, *pick)));
        sort_by_id(&mut keys, id);
        keys.dedup_by(|a, b| a.0 == b.0 && id(a.1) == id(b.1));
        picks.extend(keys.iter().map(|(_, pick)| *pick));
    }
    picks
}

/// Sorts by id and then by pick. Comparing texts is slow, so each key gets the eight bytes that follow what
/// all of the ids start with, and those bytes settle nearly every comparison.
fn sort_by_id<'a>(keys: &mut [(u64, Pick)], id: impl Fn(Pick) -> &'a [u8]) {
    let mut shared = keys.first().map_or(&[][..], |(_, pick)| id(*pick));
    for (_, pick) in keys.iter() {
        shared = &shared[..shared.iter().zip(id(*pick)).take_while(|(a, b)| a == b).count()];
    }
    for (key, pick) in keys.iter_mut() {
        let rest = &id(*pick)[shared.len()..];
        let padded = || std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
        *key = u64::from_be_bytes(rest.first_chunk().copied().unwrap_or_else(padded));
    }
    keys.sort_unstable_by_key(|(key, _)| *key);
    for tied in keys.chunk_by_mut(|a, b| a.0 == b.0).filter(|tied| tied.len() > 1) {
        tied.sort_unstable_by_key(|(_, pick)| (id(*pick), *pick));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;
    use crate::facts::Record;

    proptest! {
            #![proptest_config(ProptestConfig {
                rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
            })]

            #[test]
            fn records_come_once_by_start_and_id_from_the_first_part_to_have_them(
                files in prop::collection::vec(prop::collection::vec((0..3i64, "(job-)?a{0,9}[a\0é]{0,3}"), 0..30), 1..4),
            ) {
                let mut parts = vec![Usage::default(); files.len()];
    let mut expected = BTreeMap::new();
                for ((rows, part), name) in files.iter().zip(&mut parts).zip(["x", "y", "z"]) {
                    for (start, id) in rows {
                        part.push(&Record { id, start: Instant::from_micros(*start), end: Instant::from_micros(5), ..Record::default() });
                        expected.entry((*start, id.as_str())).or_insert(name);
                    }
                }
                let parts: Vec<&Usage> = parts.iter().collect();
                let DayUsage { records, sources } = DayUsage::merge(&parts, &Instant::span_from_micros(&(0..9)), |_, _| true, |part, _| ["x", "y", "z"][part]);
                let merged = (0..records.len()).map(|row| ((records.span(row).start.micros(), records.id(row)), sources.get(row)));
                prop_assert_eq!(merged.collect::<Vec<_>>(), Vec::from_iter(expected));
            }
        }
}
