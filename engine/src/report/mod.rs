//! Runs as people read them. Every amount is already text here, so no door does arithmetic.

mod comparison;
mod bills;
mod buckets;
mod charges;
mod efficiency;
mod entries;
mod evaluations;
mod explain_line;
mod explain_record;
mod figures;
mod journal;
mod log;
mod purview;
mod meter;
mod regroup;
mod selection;
mod statement;
mod subtree;
mod usage_row;
mod work;

pub use self::comparison::{Change, Comparison, TeamChange};
pub use self::bills::{Bill, BillLine, Section};
pub use self::charges::{ChargeKind, ChargeRow, Charges, Commitment, Priced, Subject};
pub use self::efficiency::{Efficiency, EfficiencyRow, EnergyRow};
pub use self::entries::{Entries, JournalEntry};
pub use self::evaluations::EvaluationRow;
pub use self::explain_line::{CorrectionRow, LineExplanation, LineTracer, StepRow};
pub use self::explain_record::{RecordExplanation, RecordTracer};
pub use self::figures::fixed;
pub use self::journal::{Journal, TrialBalance};
pub use self::log::{LogRow, rule_changes};
pub use self::purview::{Purview, in_view};
pub use self::meter::Meter;
pub use self::selection::{Selection, Selector};
pub use self::statement::{
    AcceptedRow, Correction, CostCenterRow, LineRow, PoolRow, Statement, Status,
};
pub use self::usage_row::UsageRow;
pub use self::work::{BOUNDARIES, Grouping, Work};
