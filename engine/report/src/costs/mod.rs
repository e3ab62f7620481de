//! Cost queries. A month's lines are cut into cells, each the part of one line that falls on one
//! group of usage, in whole minor units. Every answer is a sum of cells, so it ties to the statements.

mod answer;
mod bills;
mod cells;
mod comparison;
mod joining;
mod keys;
mod lines;
mod month;
mod rounding;
mod rows;
mod summary;
mod table;

pub use self::answer::{CostAnswer, CostChange, CostFigures, CostQueryRow};
pub use self::cells::FinestRow;
pub use self::keys::{CostFilter, CostKey, CostQuery};
pub use self::month::{BilledMonth, MonthCosts};
pub use self::summary::MonthSummary;
pub use self::table::CostTable;
