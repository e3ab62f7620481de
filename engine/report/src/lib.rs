//! Runs as people read them. Every amount is worked out here, so no door does arithmetic.

#![doc(hidden)]
#![deny(clippy::arithmetic_side_effects)]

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
mod figure;
mod journal;
mod log;
mod meter;
mod outlook;
mod paid;
mod projection;
mod reasons;
mod regroup;
mod replay;
mod roll_up;
mod selection;
mod share;
mod showback;
mod statement;
mod step_row;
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
pub use self::entries::{Batch, CodedAccount, Entries, JournalEntry};
pub use self::evaluations::EvaluationRow;
pub use self::explain_line::{CorrectionRow, LineExplanation, LineTracer, TermRow};
pub use self::explain_record::{RecordExplanation, RecordTracer};
pub use self::figure::Figure;
pub use self::journal::{Journal, TrialBalance};
pub use self::log::{LogRow, rule_changes};
pub use self::meter::Meter;
pub use self::outlook::{Activity, DayRow, Outlook, SkuHours};
pub use self::paid::PaidForUsage;
pub use self::replay::{ReplayReport, RunReport, replay};
pub use self::roll_up::{CostCenterRow, MovedAmount};
pub use self::selection::{Selection, Selector};
pub use self::share::{RuleTotalRow, ShareRow};
pub use self::showback::Showback;
pub use self::statement::{AcceptedRow, Correction, LineRow, PoolRow, Statement, Status};
pub use self::step_row::StepRow;
pub use self::subtree::Subtree;
pub use self::usage_row::UsageRow;
pub use self::variance::{Variance, VarianceRow};
pub use self::work::{BOUNDARIES, Grouping, Work};
