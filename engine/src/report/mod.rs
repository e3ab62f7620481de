//! Runs as people read them. Every amount is already text here, so no door does arithmetic.

mod anomalies;
mod bills;
mod buckets;
mod budgets;
mod charges;
mod comparison;
mod difference;
mod efficiency;
mod entries;
mod evaluations;
mod explain_line;
mod explain_record;
mod figures;
mod journal;
mod log;
mod meter;
mod outlook;
mod reasons;
mod regroup;
mod selection;
mod share;
mod showback;
mod statement;
mod subtree;
mod usage_row;
mod variance;
mod work;

pub use self::anomalies::{Anomaly, AnomalyKind};
pub use self::bills::{Bill, BillLine, Section};
pub use self::budgets::{Budget, BudgetRow, Budgets};
pub use self::charges::{ChargeKind, ChargeRow, Charges, Commitment, Subject};
pub use self::comparison::{Change, Comparison, Drift, Side, TeamChange};
pub use self::difference::Difference;
pub use self::efficiency::{Efficiency, EfficiencyRow, EnergyRow};
pub use self::entries::{Entries, JournalEntry};
pub use self::evaluations::EvaluationRow;
pub use self::explain_line::{CorrectionRow, LineExplanation, LineTracer, StepRow, TermRow};
pub use self::explain_record::{RecordExplanation, RecordTracer};
pub use self::figures::fixed;
pub use self::journal::{Journal, TrialBalance};
pub use self::log::{LogRow, rule_changes};
pub use self::meter::Meter;
pub use self::outlook::{Activity, DayRow, Outlook, SkuHours};
pub use self::selection::{Selection, Selector};
pub use self::share::ShareRow;
pub use self::showback::Showback;
pub use self::statement::{
    AcceptedRow, Correction, CostCenterRow, LineRow, PoolRow, Statement, Status,
};
pub use self::subtree::Subtree;
pub use self::usage_row::UsageRow;
pub use self::variance::{Variance, VarianceRow};
pub use self::work::{BOUNDARIES, Grouping, Work};
