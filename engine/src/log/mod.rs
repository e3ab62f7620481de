//! A tenant's log: everything that was done to its rules, facts and ledger, in order.

mod leaf;

pub use self::leaf::{Event, Leaf, RecordsVoid, RulesChange, SheetLoad, SourceVoid, UsageLoad};
