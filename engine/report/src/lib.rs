//! Runs as people read them. Every amount is worked out here, so no door does arithmetic.

#![doc(hidden)]
#![deny(clippy::arithmetic_side_effects)]

pub mod advice;
mod anomalies;
mod assets;
mod benchmark;
mod bills;
mod buckets;
mod budget_plan;
mod budgets;
mod changes;
mod charges;
mod clearing;
mod comparison;
mod cost_rows;
pub mod costs;
mod coverage;
mod credits;
mod descriptions;
mod difference;
mod efficiency;
mod entries;
mod estimates;
mod evaluations;
mod explain_line;
mod explain_record;
mod figure;
mod findings;
mod forecast;
mod idle_cards;
mod invoiced_charges;
mod invoices;
mod invoicing_settings;
mod journal;
mod line_cause;
mod line_history;
mod line_row;
mod log;
mod market;
mod market_steps;
mod meter;
mod moved_spending;
mod outlook;
mod overrides;
mod paid;
mod projected_draws;
mod projection;
mod proven_bill;
mod provenance;
pub mod quotas;
mod range_budgets;
mod range_efficiency;
mod range_statement;
mod range_table;
mod range_teams;
mod ranked_usage;
mod rates;
mod reasons;
mod record_copies;
mod regroup;
mod replay;
mod roll_up;
mod rule_changes;
mod sample;
mod selection;
mod share;
mod statement;
mod statement_lines;
mod step_row;
mod subtotals;
mod subtree;
mod team_table;
mod usage_changes;
mod usage_row;
mod variance;
mod window_budgets;
mod work;

pub use self::anomalies::{Anomaly, AnomalyKind};
pub use self::assets::{AssetRow, AssetValues, RollForward};
pub use self::benchmark::{Benchmark, BenchmarkMonth, Offer, OfferRow, SkuCost};
pub use self::bills::{Bill, BillLine, Section};
pub use self::budget_plan::{BudgetPlan, StatedBudgets};
pub use self::budgets::{Budget, BudgetRow, Budgets, WindowBudget};
pub use self::changes::ChangeRow;
pub use self::charges::{ChargeKind, ChargeRow, Charges, Commitment, InvoiceShare, Subject};
pub use self::comparison::{Change, Comparison, Drift, Side, TeamChange};
pub use self::cost_rows::CostRow;
pub use self::coverage::{Coverage, MonthState, RangeMonth};
pub use self::credits::{CreditBalances, CreditMonth, CreditRow};
pub use self::difference::Difference;
pub use self::efficiency::{Efficiency, EfficiencyRow, EnergyRow, Measured};
pub use self::entries::{Batch, CodedAccount, Entries, JournalEntry, SummaryEntry};
pub use self::estimates::{Accruals, EstimateRow, OpenEstimates};
pub use self::evaluations::EvaluationRow;
pub use self::explain_line::{CorrectionRow, LineExplanation, LineTracer, TermRow};
pub use self::explain_record::{RecordExplanation, RecordTracer};
pub use self::figure::Figure;
pub use self::forecast::{
    DaySummary, Forecast, ForecastInputs, ForecastMonth, ForecastRow, ForecastWindow, History,
    Horizon, LEVEL_DAYS, MonthStage, MonthToCount, OwnForecast, PastForecast, RANGE_DAYS,
    RecentFacts, Repeats, WindowToCount,
};
pub use self::idle_cards::{IdleCards, IdleReading};
pub use self::invoiced_charges::Invoiced;
pub use self::invoices::{
    InvoiceItem, InvoiceList, InvoiceSummary, ProvenInvoice, customers_beyond,
};
pub use self::journal::{Journal, TrialBalance};
pub use self::line_history::{LineHistory, PostedCorrection};
pub use self::line_row::{LineRow, Restatement};
pub use self::log::{ApprovalRow, LogFilter, LogRow};
pub use self::market::{AuctionRow, BidRow, ClearingPriceRow, CommitmentRow, Market, MarketMonth};
pub use self::market_steps::{AuctionTerms, CommitmentTerms, MarketStep, date_or_hour};
pub use self::meter::Meter;
pub use self::outlook::{Activity, DayRow, Outlook, SkuHours};
pub use self::overrides::{OverrideFinder, OverrideRow};
pub use self::paid::PaidForUsage;
pub use self::proven_bill::ProvenBill;
pub use self::provenance::{FileRow, month_log_rows};
pub use self::range_budgets::{BudgetMonths, RangeBudgetRow, RangeBudgets};
pub use self::range_efficiency::{RangeEfficiency, check_efficiency_rows};
pub use self::range_statement::{InMonth, RangeStatement};
pub use self::range_table::RangeRow;
pub use self::ranked_usage::UsageTotal;
pub use self::rates::{
    CapacityRow, PlannedRate, RateOutcome, RatePlan, RatePlanner, RateQuestion, Trial,
};
pub use self::replay::{ReplayReport, RunReport, StampRow, replay};
pub use self::roll_up::{CostCenterRow, MovedAmount};
pub use self::rule_changes::{Version, rule_changes};
pub use self::sample::{Population, RecordDraw, Sample, SampledRecord, Sampling};
pub use self::selection::{Selection, Selector};
pub use self::share::{RuleTotalRow, ShareRow};
pub use self::statement::{AcceptedRow, Correction, PoolDescription, PoolRow, Statement, Status};
pub use self::statement_lines::{LineTotals, StatementLines};
pub use self::step_row::StepRow;
pub use self::subtotals::{BillChange, BillChanges, ShowbackSplit};
pub use self::subtree::Subtree;
pub use self::team_table::{MonthBills, TeamAmounts, TeamRow, TeamRowKind, TeamTable};
pub use self::usage_row::UsageRow;
pub use self::variance::{Variance, VarianceRow};
pub use self::window_budgets::WindowSpending;
pub use self::work::{BOUNDARIES, Grouping, Work};
pub use chargebook_format::rules::Showback;
