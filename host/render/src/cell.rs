//! Values as the text of a table's cells.

use chargebook_format::blob::Hash;
use chargebook_format::calendar::Period;
use chargebook_report::Figure;
use chargebook_store::{DisputeId, JobId, ProposalId, TokenId};

pub trait Cell {
    fn text(&self) -> String;
}

macro_rules! cells_show_as_they_display {
    ($($type:ty),*) => {$(
        impl Cell for $type {
            fn text(&self) -> String {
                self.to_string()
            }
        }
    )*};
}

cells_show_as_they_display!(str, String, u64, usize, Figure, Hash, Period, jiff::Timestamp);
cells_show_as_they_display!(DisputeId, JobId, ProposalId, TokenId);

/// A missing value is an empty cell.
impl<T: Cell> Cell for Option<T> {
    fn text(&self) -> String {
        self.as_ref().map(T::text).unwrap_or_default()
    }
}

impl<T: Cell + ?Sized> Cell for &T {
    fn text(&self) -> String {
        T::text(self)
    }
}

/// A row of a `Grid`, from values of any types.
macro_rules! cells {
    ($($value:expr),* $(,)?) => {
        [$($crate::cell::Cell::text(&$value)),*]
    };
}

pub(crate) use cells;

/// To at most six places, for a table that people read.
pub fn brief(figure: Figure) -> Figure {
    figure.shortened(6)
}
