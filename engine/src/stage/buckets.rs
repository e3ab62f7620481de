//! The usage that one call of an adjust step sees: a pool's cells, summed into buckets.

use std::ops::Range;

use super::cells::Cells;
use super::kinds::Kinds;
use crate::program::{BUCKET_UNIT, Step};
use crate::run::Plan;

/// In place of an hour, for a bucket of the whole period.
const NO_HOUR: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
pub(super) struct Bucket {
    pub quantity: i128,
    pub amount: i128,
    /// That of its first cell.
    pub kind: u32,
    pub group: u32,
    hour: u32,
    first_cell: u32,
    cells: u32,
}

impl Bucket {
    /// An index into the call's hours.
    #[inline]
    pub fn hour(&self) -> Option<usize> {
        (self.hour != NO_HOUR).then_some(self.hour as usize)
    }

    /// A range of the call's cells.
    #[inline]
    pub fn cells(&self) -> Range<usize> {
        self.first_cell as usize..(self.first_cell + self.cells) as usize
    }
}

/// The buckets that differ only in their hours.
pub(super) struct Group {
    name: [u32; 5],
    /// Its cost center's place among the members.
    pub member: usize,
}

pub(super) struct Buckets {
    /// Each cost center, and its total so far.
    pub members: Vec<(u32, i128)>,
    /// Indexes of the pool's cells, bucket by bucket.
    pub cells: Vec<u32>,
    /// In the order of hour and group.
    pub all: Vec<Bucket>,
    pub groups: Vec<Group>,
}

/// A cell that goes into a bucket.
struct Pick {
    cell: u32,
    group: u32,
    /// Its hour's place, or 0 if buckets have no hours.
    row: u32,
}

impl Buckets {
    /// `None` if the step has no `for` and this cost center has no usage for it.
    pub fn gather(
        plan: &Plan<'_>,
        step: &Step,
        (hourly, hours): (bool, &[u32]),
        holder: u32,
        kinds: &Kinds,
        pool: &Cells,
    ) -> Option<Self> {
        let (tree, local) =
            (&plan.program.tree, |hour: u32| plan.calendar.hours[hour as usize].local);
        let candidates = if step.scope.is_some() { &step.members[..] } else { &[holder] };
        let eras: Vec<u32> = plan.eras_of(hours).map(|(hour, _)| hour).collect();
        let (mut members, mut groups, mut picks) = (Vec::new(), Vec::<Group>::new(), Vec::new());
        let (first, last, mut used) = (*hours.first()?, *hours.last()?, step.scope.is_some());
        let by_unit = step.reads(BUCKET_UNIT);
        let mut rows = vec![None; (last - first + 1) as usize];
        hours.iter().zip(0..).for_each(|(hour, row)| rows[(hour - first) as usize] = Some(row));
        for center in candidates.iter().copied() {
            let always = eras.iter().all(|hour| step.covers(tree, center, local(*hour)));
            let row = |hour: u32| -> Option<u32> {
                let row = *rows.get(hour.wrapping_sub(first) as usize)?;
                row.filter(|_| always || step.covers(tree, center, local(hour)))
            };
            let fees = pool.fees.range((center, 0)..(center + 1, 0));
            let mut total: i128 =
                fees.filter(|((_, hour), _)| row(*hour).is_some()).map(|(_, fee)| fee).sum();
            let own = pool.of_center(kinds, center);
            let (mut last_kind, mut matches) = (None, false);
            for (cell, index) in pool.all[own.clone()].iter().zip(own.start as u32..) {
                let Some(row) = row(cell.hour) else { continue };
                total += cell.total;
                if last_kind.replace(cell.kind) != Some(cell.kind) {
                    let kind = kinds.get(cell.kind);
                    matches = step.matches(kinds.text(kind.filters));
                    used |= matches;
                    if groups.last().is_none_or(|group| group.name != kind.bucket(by_unit)) {
                        groups.push(Group { name: kind.bucket(by_unit), member: members.len() });
                    }
                }
                if matches && (cell.quantity != 0 || cell.amount != 0) {
                    let (group, row) = (groups.len() as u32 - 1, if hourly { row } else { 0 });
                    picks.push(Pick { cell: index, group, row });
                }
            }
            // One that has closed still counts towards its window.
            let has_earlier = plan.charged_earlier(step, center) != Default::default();
            if eras.iter().any(|hour| {
                (has_earlier || tree.is_open(center, local(*hour)))
                    && step.covers(tree, center, local(*hour))
            }) {
                members.push((center, total));
            }
        }
        let (all, cells) = sum(pool, &picks, hourly.then_some(hours.len()));
        used.then_some(Self { members, cells, all, groups })
    }
}

/// The buckets of picks that come in the order of groups, and their cells. It is a counting sort.
fn sum(pool: &Cells, picks: &[Pick], hours: Option<usize>) -> (Vec<Bucket>, Vec<u32>) {
    #[derive(Clone, Default)]
    struct Row {
        buckets: u32,
        cells: u32,
        group: Option<u32>,
    }
    let mut rows = vec![Row::default(); hours.unwrap_or(1)];
    for pick in picks {
        let row = &mut rows[pick.row as usize];
        row.buckets += u32::from(row.group.replace(pick.group) != Some(pick.group));
        row.cells += 1;
    }
    // From here on, a row counts those of the rows before it too.
    let mut end = Row::default();
    for row in &mut rows {
        let next = Row { buckets: end.buckets + row.buckets, cells: end.cells + row.cells, ..end };
        *row = std::mem::replace(&mut end, next);
    }
    let (mut buckets, mut cells) =
        (vec![Bucket::default(); end.buckets as usize], vec![0; picks.len()]);
    for pick in picks {
        let (row, cell) = (&mut rows[pick.row as usize], &pool.all[pick.cell as usize]);
        if row.group.replace(pick.group) != Some(pick.group) {
            let (kind, group, first_cell) = (cell.kind, pick.group, row.cells);
            let hour = if hours.is_some() { pick.row } else { NO_HOUR };
            buckets[row.buckets as usize] =
                Bucket { kind, group, hour, first_cell, ..Bucket::default() };
            row.buckets += 1;
        }
        let bucket = &mut buckets[row.buckets as usize - 1];
        bucket.quantity += cell.quantity;
        bucket.amount += cell.amount;
        bucket.cells += 1;
        cells[row.cells as usize] = pick.cell;
        row.cells += 1;
    }
    (buckets, cells)
}
