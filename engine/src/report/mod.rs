//! Runs as people read them. Every amount is already text here, so no door does arithmetic.

mod comparison;
mod evaluations;
mod explain_line;
mod explain_record;
mod journal;
mod log;
mod purview;
mod selection;
mod statement;
mod usage_row;

pub use self::comparison::{Change, Comparison, TeamChange};
pub use self::evaluations::EvaluationRow;
pub use self::explain_line::{CorrectionRow, LineExplanation, LineTracer, StepRow};
pub use self::explain_record::{RecordExplanation, RecordTracer};
pub use self::journal::{Journal, TrialBalance};
pub use self::log::{LogRow, rule_changes};
pub use self::purview::{Purview, in_view};
pub use self::selection::{Selection, Selector};
pub use self::statement::{
    AcceptedRow, Correction, CostCenterRow, LineRow, PoolRow, Statement, Status,
};
pub use self::usage_row::UsageRow;
