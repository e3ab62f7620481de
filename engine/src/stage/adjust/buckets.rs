//! The usage that one call of an adjust step sees: a pool's cells, summed into buckets.

use std::ops::Range;

use chargebook_format::facts::PoolCharges;
use chargebook_format::scaled::{Amount, Quantity};
use chargebook_sandbox::read::{BUCKET_UNIT, LIST_PRICE};

use crate::plan::{BucketKey, BucketUnits, Kinds, Plan};
use crate::program::Step;
use crate::stage::cells::Cells;

/// In place of an hour, for a bucket of the whole period.
const NO_HOUR: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
pub(super) struct Bucket {
    pub quantity: Quantity,
    pub amount: Amount,
    /// The kind of the bucket's first cell.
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
    key: BucketKey,
    /// The place of the group's cost center among the members.
    pub member: usize,
}

/// A cost center that the call covers.
pub(super) struct Member {
    pub center: u32,
    /// All that the pool has charged it so far in the call's hours.
    pub total: Amount,
}

pub(super) struct Buckets {
    pub members: Vec<Member>,
    /// Indexes of the pool's cells, bucket by bucket.
    pub cells: Vec<u32>,
    /// In the order of hour and group.
    pub all: Vec<Bucket>,
    pub groups: Vec<Group>,
    /// By bucket, if the step reads them or is checked against them.
    pub list_prices: Vec<Option<Amount>>,
}

/// A cell that goes into a bucket.
struct Pick {
    cell: u32,
    group: u32,
    /// The place of the cell's hour, or 0 if buckets have no hours.
    row: u32,
    /// Set once the buckets are made.
    bucket: u32,
}

impl Buckets {
    /// `None` if the step has no `for` and this cost center has no usage for it.
    pub fn gather(
        plan: &Plan<'_>,
        step: &Step,
        hours: &[u32],
        holder: u32,
        kinds: &Kinds,
        pool: &Cells,
    ) -> Option<Self> {
        let tree = &plan.program.tree;
        let local = |hour: u32| plan.local_hour(hour);
        let hourly = step.is_daily();
        let candidates = if step.scope.is_some() { &step.members[..] } else { &[holder] };
        let eras: Vec<u32> = plan.eras_of(hours).map(|(hour, _)| hour).collect();
        let mut members = Vec::new();
        let mut groups = Vec::<Group>::new();
        let ranges = Vec::from_iter(candidates.iter().map(|center| pool.of_center(kinds, *center)));
        let mut picks = Vec::with_capacity(ranges.iter().map(Range::len).sum());
        let first = *hours.first()?;
        let last = *hours.last()?;
        let mut is_called = step.scope.is_some();
        let units = if step.reads(BUCKET_UNIT) { BucketUnits::Apart } else { BucketUnits::Mixed };
        let mut rows = vec![None; (last - first + 1) as usize];
        for (hour, row) in hours.iter().zip(0..) {
            rows[(hour - first) as usize] = Some(row);
        }
        for (center, own) in candidates.iter().copied().zip(ranges) {
            let is_always_covered = eras.iter().all(|hour| step.covers(tree, center, local(*hour)));
            let row = |hour: u32| -> Option<u32> {
                // An hour before the first wraps to a place past the end.
                let row = *rows.get(hour.wrapping_sub(first) as usize)?;
                row.filter(|_| is_always_covered || step.covers(tree, center, local(hour)))
            };
            let fees = pool.fees.range((center, 0)..(center + 1, 0));
            let mut total: Amount =
                fees.filter(|((_, hour), _)| row(*hour).is_some()).map(|(_, fee)| fee).sum();
            let mut last_kind = None;
            let mut matches = false;
            for (cell, index) in pool.all[own.clone()].iter().zip(own.start as u32..) {
                let Some(row) = row(cell.hour) else { continue };
                total.add(cell.total);
                if last_kind.replace(cell.kind) != Some(cell.kind) {
                    let kind = kinds.get(cell.kind);
                    matches = kinds.passes(kind, step.filter);
                    is_called |= matches;
                    if groups.last().is_none_or(|group| group.key != kind.bucket(units)) {
                        groups.push(Group { key: kind.bucket(units), member: members.len() });
                    }
                }
                if matches && !(cell.quantity.is_zero() && cell.amount.is_zero()) {
                    let group = groups.len() as u32 - 1;
                    let row = if hourly { row } else { 0 };
                    picks.push(Pick { cell: index, group, row, bucket: 0 });
                }
            }
            // A cost center that has closed still counts towards its window.
            let has_earlier = plan.charged_earlier(step, center) != PoolCharges::default();
            if eras.iter().any(|hour| {
                (has_earlier || tree.is_open(center, local(*hour)))
                    && step.covers(tree, center, local(*hour))
            }) {
                members.push(Member { center, total });
            }
        }
        let (all, cells) = sum_into_buckets(pool, &mut picks, hourly.then_some(hours.len()));
        let mut list_prices = Vec::new();
        if step.reads(LIST_PRICE) || step.is_outdated() {
            list_prices = sum_list_prices(pool, step.price_list, &picks, all.len());
        }
        is_called.then_some(Self { members, cells, all, groups, list_prices })
    }
}

/// The buckets of picks that come in the order of groups, and their cells, by a counting sort.
fn sum_into_buckets(
    pool: &Cells,
    picks: &mut [Pick],
    hours: Option<usize>,
) -> (Vec<Bucket>, Vec<u32>) {
    #[derive(Clone, Default)]
    struct Row {
        buckets: u32,
        cells: u32,
        group: Option<u32>,
    }
    let mut rows = vec![Row::default(); hours.unwrap_or(1)];
    for pick in &*picks {
        let row = &mut rows[pick.row as usize];
        row.buckets += u32::from(row.group.replace(pick.group) != Some(pick.group));
        row.cells += 1;
    }
    // From here on, a row counts the buckets and cells of the rows before it too.
    let mut end = Row::default();
    for row in &mut rows {
        let next = Row { buckets: end.buckets + row.buckets, cells: end.cells + row.cells, ..end };
        *row = std::mem::replace(&mut end, next);
    }
    let mut buckets = vec![Bucket::default(); end.buckets as usize];
    let mut cells = vec![0; picks.len()];
    for pick in picks {
        let row = &mut rows[pick.row as usize];
        let cell = &pool.all[pick.cell as usize];
        if row.group.replace(pick.group) != Some(pick.group) {
            let kind = cell.kind;
            let group = pick.group;
            let first_cell = row.cells;
            let hour = if hours.is_some() { pick.row } else { NO_HOUR };
            buckets[row.buckets as usize] =
                Bucket { kind, group, hour, first_cell, ..Bucket::default() };
            row.buckets += 1;
        }
        pick.bucket = row.buckets - 1;
        let bucket = &mut buckets[pick.bucket as usize];
        bucket.quantity.add(cell.quantity);
        bucket.amount.add(cell.amount);
        bucket.cells += 1;
        cells[row.cells as usize] = pick.cell;
        row.cells += 1;
    }
    (buckets, cells)
}

/// A bucket has a list price if all of its cells have. Picks read the pool in order, and buckets do not.
fn sum_list_prices(
    pool: &Cells,
    list: Option<usize>,
    picks: &[Pick],
    buckets: usize,
) -> Vec<Option<Amount>> {
    let Some(list) = list else { return vec![None; buckets] };
    let mut sums = vec![Some(Amount::ZERO); buckets];
    for pick in picks {
        let sum = &mut sums[pick.bucket as usize];
        *sum = sum.zip(pool.list_price(list, pick.cell)).map(|(sum, price)| sum.plus(price));
    }
    sums
}
