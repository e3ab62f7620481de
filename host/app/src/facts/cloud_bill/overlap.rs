//! Whether a delivery of a cloud bill adds to one that its source has for that month, or replaces it.
//!
//! A provider either exports the whole month again, or delivers only what is new. The file does not
//! say which, so its charge periods and rows decide, and what they leave open is refused.

use chargebook_base::error::{Kind, Result};
use chargebook_format::facts::Delivery;

/// What the user has said to do where an import overlaps what is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Overlap {
    #[default]
    Refuse,
    Append,
    Replace,
}

impl Overlap {
    pub fn of_flags(append: bool, replace: bool) -> Result<Self> {
        match (append, replace) {
            (true, true) => {
                Err(Kind::Malformed
                    .because("it has both `append` and `replace`", "give one of them"))
            }
            (true, false) => Ok(Self::Append),
            (false, true) => Ok(Self::Replace),
            (false, false) => Ok(Self::Refuse),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    BothCount,
    NewReplacesOld,
    /// The new delivery is stray rows that the month's own bill has already.
    OldHasNew,
    /// The deliveries do not show which is meant. The reason is worded to follow "the import".
    Unclear(&'static str),
}

/// Whether `new` is `old` again, which never counts twice.
pub fn is_same(old: &Delivery, new: &Delivery) -> bool {
    let has_same_rows = old.rows == new.rows && old.charges == new.charges;
    old.costs == new.costs && (has_same_rows || old.rows.is_empty())
}

/// What becomes of two deliveries of the same source and billing month.
pub fn outcome(old: &Delivery, new: &Delivery, overlap: Overlap) -> Outcome {
    if is_same(old, new) {
        let is_demoted = new.is_stray() && !old.is_stray() && !old.rows.is_empty();
        return if is_demoted { Outcome::OldHasNew } else { Outcome::NewReplacesOld };
    }
    let is_one_bill = old.bill_month == new.bill_month;
    let found = if is_one_bill { within_one_bill(old, new) } else { across_bills(old, new) };
    match (overlap, found) {
        (Overlap::Append, _) => Outcome::BothCount,
        (Overlap::Replace, _) if is_one_bill => Outcome::NewReplacesOld,
        (Overlap::Replace, Outcome::Unclear(_)) if new.is_stray() && !old.is_stray() => {
            Outcome::OldHasNew
        }
        (Overlap::Replace, Outcome::Unclear(_)) => Outcome::NewReplacesOld,
        _ => found,
    }
}

#[derive(PartialEq, Eq)]
enum Coverage {
    Apart,
    NewCoversOld,
    Partial,
    Undated,
}

fn coverage(old: &Delivery, new: &Delivery) -> Coverage {
    let Some((old_from, old_until)) = old.charges else { return Coverage::Undated };
    let Some((from, until)) = new.charges else { return Coverage::Undated };
    if until <= old_from || old_until <= from {
        Coverage::Apart
    } else if from <= old_from && old_until <= until {
        Coverage::NewCoversOld
    } else {
        Coverage::Partial
    }
}

fn within_one_bill(old: &Delivery, new: &Delivery) -> Outcome {
    if old.rows.is_empty() && new.is_stray() {
        return Outcome::Unclear("has stray rows that may or may not be those");
    }
    let can_compare = !old.rows.is_empty() && old.charges.is_some() == new.charges.is_some();
    match coverage(old, new) {
        Coverage::Apart => Outcome::BothCount,
        Coverage::Partial => Outcome::Unclear("covers only part of those charges"),
        _ if !can_compare || old.rows.found_in(&new.rows).is_most() => Outcome::NewReplacesOld,
        _ => Outcome::Unclear("covers the same time with other rows"),
    }
}

/// At least one of the two is stray rows, which count unless the other has them too.
fn across_bills(old: &Delivery, new: &Delivery) -> Outcome {
    let unclear = Outcome::Unclear("may or may not have the same rows");
    if old.rows.is_empty() {
        return if new.has_own_charge { unclear } else { Outcome::BothCount };
    }
    let old_in_new = old.rows.found_in(&new.rows);
    match coverage(old, new) {
        _ if old_in_new.is_none() => Outcome::BothCount,
        Coverage::NewCoversOld if old_in_new.is_most() => Outcome::NewReplacesOld,
        Coverage::Partial if new.is_stray() && new.rows.found_in(&old.rows).is_most() => {
            Outcome::OldHasNew
        }
        _ => unclear,
    }
}
