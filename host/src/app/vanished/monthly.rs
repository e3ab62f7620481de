//! Compares costs and monthly drivers with what their files gave before.
//!
//! New rows replace the old ones of the periods that they mention. The old rows that a file has
//! lost are the exception: they stay in the sheet, and are marked, until someone settles them.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_engine::calendar::Period;
use chargebook_engine::facts::{Cost, DriverValue, Sheet};
use chargebook_engine::money::Tally;
use chargebook_engine::rules::Tree;
use chargebook_sdk::Decimal;

use crate::store::{SheetParts, Standing};

/// The file of rows that were stored before their files were recorded.
pub const UNKNOWN_FILE: &str = "";

/// A cost, or a driver's value for one month.
pub trait MonthlyRow: Clone + Ord {
    fn of(sheet: &Sheet) -> &BTreeMap<Period, Vec<Self>>;
    fn of_mut(sheet: &mut Sheet) -> &mut BTreeMap<Period, Vec<Self>>;
    /// What the row is about, in words. A period's rows of one subject are lost or replaced together.
    fn subject(&self, tree: &Tree) -> String;
    fn value(&self) -> Decimal;
    /// Whether a bill could change if the row went.
    fn matters(&self) -> bool;
}

impl MonthlyRow for Cost {
    fn of(sheet: &Sheet) -> &BTreeMap<Period, Vec<Self>> {
        &sheet.costs
    }

    fn of_mut(sheet: &mut Sheet) -> &mut BTreeMap<Period, Vec<Self>> {
        &mut sheet.costs
    }

    fn subject(&self, _: &Tree) -> String {
        format!("`{}`", self.pool)
    }

    fn value(&self) -> Decimal {
        self.amount
    }

    fn matters(&self) -> bool {
        !self.amount.is_zero()
    }
}

impl MonthlyRow for DriverValue {
    fn of(sheet: &Sheet) -> &BTreeMap<Period, Vec<Self>> {
        &sheet.monthly_drivers
    }

    fn of_mut(sheet: &mut Sheet) -> &mut BTreeMap<Period, Vec<Self>> {
        &mut sheet.monthly_drivers
    }

    /// A row under a cost center's alias replaces a row under its name.
    fn subject(&self, tree: &Tree) -> String {
        let target = tree.find(&self.target).map_or(&*self.target, |center| tree.key(center));
        format!("`{}` of `{target}`", self.driver)
    }

    fn value(&self) -> Decimal {
        self.value
    }

    /// Even a zero overrides the cost center's `from` rows.
    fn matters(&self) -> bool {
        true
    }
}

/// One file's rows of one subject in one period.
struct Group<'a, R> {
    file: &'a str,
    standing: Standing,
    rows: Vec<&'a R>,
}

type Groups<'a, R> = BTreeMap<(Period, String), Vec<Group<'a, R>>>;

fn groups<'a, R: MonthlyRow>(parts: &'a SheetParts, tree: &Tree) -> Groups<'a, R> {
    let mut all = Groups::new();
    for ((file, standing), sheet) in parts.iter().filter(|(key, _)| key.1 != Standing::Before) {
        for (period, rows) in R::of(sheet) {
            let mut by_subject: BTreeMap<String, Vec<&R>> = BTreeMap::new();
            rows.iter().for_each(|row| by_subject.entry(row.subject(tree)).or_default().push(row));
            for (subject, rows) in by_subject {
                let group = Group { file, standing: *standing, rows };
                all.entry((*period, subject)).or_default().push(group);
            }
        }
    }
    all
}

fn total<R: MonthlyRow>(groups: &[Group<'_, R>]) -> Option<Decimal> {
    let rows = groups.iter().flat_map(|group| &group.rows);
    rows.map(|row| Tally::of(row.value())).collect::<Tally>().sum()
}

/// Whether other files now give what some file gave of a subject: one of them is new to the subject,
/// as after a rename, or they come to the same sum, as after two files are joined.
fn has_moved<R: MonthlyRow>(old: &[Group<'_, R>], new: &[Group<'_, R>]) -> bool {
    let known: BTreeSet<&str> = old.iter().map(|group| group.file).collect();
    let is_new = |group: &Group<'_, R>| !known.contains(group.file);
    new.iter().any(is_new) || (!new.is_empty() && total(old) == total(new))
}

/// What a load is compared with.
pub struct Comparison<'a> {
    pub old: &'a SheetParts,
    /// The rows of the files as they are now, all `Given`.
    pub new: &'a SheetParts,
    pub closed: &'a BTreeSet<Period>,
    pub tree: &'a Tree,
}

impl Comparison<'_> {
    /// The parts after the load: the new rows, and the old ones that they do not replace.
    pub fn parts(&self) -> SheetParts {
        let mut parts = self.new.clone();
        self.carry::<Cost>(&mut parts);
        self.carry::<DriverValue>(&mut parts);
        self.record_earlier_costs(&mut parts);
        parts
    }

    fn carry<R: MonthlyRow>(&self, parts: &mut SheetParts) {
        let new = groups::<R>(self.new, self.tree);
        let mentions: BTreeSet<(&str, Period)> = new
            .iter()
            .flat_map(|((period, _), groups)| groups.iter().map(|group| (group.file, *period)))
            .collect();
        let mentioned: BTreeSet<Period> = mentions.iter().map(|(_, period)| *period).collect();
        for (key, old) in groups::<R>(self.old, self.tree) {
            let period = key.0;
            let new = new.get(&key).map_or(&[][..], Vec::as_slice);
            if has_moved(&old, new) {
                continue;
            }
            let givers: BTreeSet<&str> = new.iter().map(|group| group.file).collect();
            for group in old.iter().filter(|group| !givers.contains(group.file)) {
                let is_mentioned = mentioned.contains(&period);
                let is_edited = mentions.contains(&(group.file, period))
                    || (is_mentioned && group.file == UNKNOWN_FILE);
                let standing = match group.standing {
                    Standing::Lost | Standing::Kept => group.standing,
                    _ if self.closed.contains(&period) && is_mentioned => Standing::Lost,
                    _ if self.closed.contains(&period) => Standing::Dropped,
                    _ if is_edited => continue,
                    Standing::Dropped => Standing::Dropped,
                    _ => Standing::Lost,
                };
                let standing = match standing {
                    Standing::Lost if !group.rows.iter().any(|row| row.matters()) => Standing::Kept,
                    other => other,
                };
                add_rows(parts, group.file, standing, period, group.rows.iter().copied());
            }
        }
    }

    /// For each period that has lost costs, copies the costs that it had until the first was lost.
    fn record_earlier_costs(&self, parts: &mut SheetParts) {
        let recorded = costs_by_period(self.old, |standing| standing == Standing::Before);
        let counted = costs_by_period(self.old, |standing| standing != Standing::Before);
        let periods: Vec<Period> =
            costs_by_period(parts, |standing| standing == Standing::Lost).into_keys().collect();
        for period in periods {
            let costs = recorded.get(&period).or(counted.get(&period)).into_iter().flatten();
            add_rows(parts, UNKNOWN_FILE, Standing::Before, period, costs.copied());
        }
    }
}

pub fn costs_by_period(
    parts: &SheetParts,
    takes: impl Fn(Standing) -> bool,
) -> BTreeMap<Period, Vec<&Cost>> {
    let mut costs: BTreeMap<Period, Vec<&Cost>> = BTreeMap::new();
    for (_, sheet) in parts.iter().filter(|((_, standing), _)| takes(*standing)) {
        for (period, rows) in &sheet.costs {
            costs.entry(*period).or_default().extend(rows);
        }
    }
    costs
}

fn add_rows<'a, R: MonthlyRow + 'a>(
    parts: &mut SheetParts,
    file: &str,
    standing: Standing,
    period: Period,
    rows: impl Iterator<Item = &'a R>,
) {
    let part = parts.entry((file.to_owned(), standing)).or_default();
    R::of_mut(part).entry(period).or_default().extend(rows.cloned());
}

/// Adds the costs and monthly drivers of `more` to `sheet`.
pub fn join(sheet: &mut Sheet, more: &Sheet) {
    for (period, costs) in &more.costs {
        sheet.costs.entry(*period).or_default().extend_from_slice(costs);
    }
    for (period, values) in &more.monthly_drivers {
        sheet.monthly_drivers.entry(*period).or_default().extend_from_slice(values);
    }
}

/// `sheet`, with the costs and monthly drivers of `parts` in place of its own.
pub fn with_rows_of(mut sheet: Sheet, parts: &SheetParts) -> Sheet {
    sheet.costs.clear();
    sheet.monthly_drivers.clear();
    for (_, part) in parts.iter().filter(|((_, standing), _)| *standing != Standing::Before) {
        join(&mut sheet, part);
    }
    // This puts the rows in their canonical order.
    Sheet::default().replaced_by(sheet)
}

/// Takes the lost rows of some periods out of `parts`, and returns them by file.
pub fn take_lost(parts: &mut SheetParts, periods: &BTreeSet<Period>) -> BTreeMap<String, Sheet> {
    let mut lost = BTreeMap::new();
    for ((file, standing), part) in parts.iter_mut() {
        if !matches!(standing, Standing::Lost | Standing::Before) {
            continue;
        }
        let taken = Sheet {
            costs: part.costs.extract_if(.., |period, _| periods.contains(period)).collect(),
            monthly_drivers: (part.monthly_drivers)
                .extract_if(.., |period, _| periods.contains(period))
                .collect(),
            ..Sheet::default()
        };
        if *standing == Standing::Lost && taken != Sheet::default() {
            lost.insert(file.clone(), taken);
        }
    }
    parts.retain(|(_, standing), part| *standing == Standing::Given || *part != Sheet::default());
    lost
}
