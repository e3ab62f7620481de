//! Advice as people read it. A saving and an estimate never share a list, a field or a sum.

use chargebook_format::calendar::Period;
use chargebook_format::record::Run;
use chargebook_format::rules::Rules;
use chargebook_format::words::count;
use schemars::JsonSchema;
use serde::Serialize;

use super::candidate::{AdviceKind, Candidate, Change, Findings, Offer, Outcome};
use super::right_size::fraction_of;
use crate::line_row::stated;
use crate::{Figure, Status, Subtree};

const MOST_MEASURED_SHOWN: usize = 200;
const MOST_UNMEASURED_SHOWN: usize = 20;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Advice {
    pub period: Period,
    pub currency: String,
    pub status: Status,
    /// The largest saving first. Each was measured alone, so they do not add up.
    pub advice: Vec<Measured>,
    /// What was measured, and would not lower the bill.
    pub ruled_out: Vec<RuledOut>,
    /// The largest candidates that have not been measured.
    pub unmeasured: Vec<Estimated>,
    /// How many more of those there are.
    pub more_unmeasured: usize,
    pub notes: Vec<String>,
}

/// What to change.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Suggestion {
    pub id: String,
    pub kind: AdviceKind,
    pub cost_center: String,
    pub sku: String,
    /// Null for a commitment, and for the usage that names no workload.
    pub workload: Option<String>,
    /// The usage that the change bears on.
    pub gpu_hours: Figure,
    /// For `commit`, besides the commitments that the book has.
    pub gpus: Option<Figure>,
    /// For `commit`.
    pub price: Option<Figure>,
    /// For `right-size`.
    pub gpu_fraction: Option<Figure>,
    /// For `off-peak`. It is negative for earlier.
    pub shift_hours: Option<i8>,
    /// The change, in words.
    pub action: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Measured {
    #[serde(flatten)]
    pub suggestion: Suggestion,
    pub saving: Figure,
    /// The cost center's own lines. For a commitment, with all below it.
    pub bill_before: Figure,
    pub bill_after: Figure,
    /// The part of the saving that other teams would pay.
    pub moves_to_others: Figure,
    /// The rest of the saving, which nobody would be billed.
    pub left_in_pools: Figure,
    /// Without this, the change only moves cost.
    pub frees_gpus: bool,
    pub freed_gpu_hours: Figure,
    /// The ids of the other advice here that is about some of the same usage.
    pub overlaps: Vec<String>,
    /// For `commit`, the bill at each size that was tried.
    pub sizes: Vec<SizeRow>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SizeRow {
    pub gpus: u32,
    pub bill: Figure,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RuledOut {
    #[serde(flatten)]
    pub suggestion: Suggestion,
    pub reason: String,
    pub freed_gpu_hours: Figure,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Estimated {
    #[serde(flatten)]
    pub suggestion: Suggestion,
    /// At the price steps' charges alone. The saving may be less, or nothing.
    pub estimate: Figure,
}

/// Which candidates a reader asked for.
pub struct Choice<'a> {
    pub teams: Subtree<'a>,
    pub kind: Option<AdviceKind>,
    pub workload: Option<&'a str>,
    /// `None` takes commitments at any price.
    pub offers: Option<&'a [Offer]>,
}

impl Choice<'_> {
    pub fn holds(&self, candidate: &Candidate) -> bool {
        let is_offered = match (candidate.change, self.offers) {
            (Change::Commit { price, .. }, Some(offers)) => offers
                .iter()
                .any(|offer| offer.sku == candidate.sku && Figure::from(offer.price) == price),
            _ => true,
        };
        is_offered
            && self.kind.is_none_or(|kind| kind == candidate.change.kind())
            && self.workload.is_none_or(|name| name == candidate.workload)
            && self.teams.holds_name(&candidate.cost_center)
    }

    fn asks_for(&self, kind: AdviceKind) -> bool {
        self.kind.is_none_or(|asked| asked == kind)
    }

    fn overlap(&self, one: &Suggestion, other: &Suggestion) -> bool {
        let tree = self.teams.tree;
        let covers = |commitment: &Suggestion, usage: &Suggestion| {
            let centers = tree.find(&usage.cost_center).zip(tree.find(&commitment.cost_center));
            commitment.kind == AdviceKind::Commit
                && centers.is_some_and(|(center, top)| tree.is_under(center, top, self.teams.end))
        };
        let is_same_usage = one.cost_center == other.cost_center && one.workload == other.workload;
        one.id != other.id
            && one.sku == other.sku
            && (is_same_usage || covers(one, other) || covers(other, one))
    }
}

impl Suggestion {
    fn of(candidate: &Candidate, rules: &Rules, run: &Run) -> Self {
        let sku = run.spellings.get(&candidate.sku).unwrap_or(&candidate.sku);
        let work = match candidate.workload.as_str() {
            "" => format!("the {sku} usage with no workload"),
            name => name.to_owned(),
        };
        let mut suggestion = Self {
            id: candidate.id.clone(),
            kind: candidate.change.kind(),
            cost_center: candidate.cost_center.clone(),
            sku: sku.clone(),
            workload: stated(&candidate.workload),
            gpu_hours: candidate.gpu_hours,
            gpus: None,
            price: None,
            gpu_fraction: None,
            shift_hours: None,
            action: String::new(),
        };
        suggestion.action = match candidate.change {
            Change::Commit { price, gpus, .. } => {
                let price = price.padded(rules.currency.digits);
                suggestion.price = Some(price);
                suggestion.gpus = gpus.to_string().parse().ok().filter(|_| gpus > 0);
                let how_many = suggestion.gpus.map_or_else(|| "any".to_owned(), Figure::grouped);
                format!("Commit to {how_many} {sku} at {price} an hour")
            }
            Change::RightSize { twentieths, peak_bytes } => {
                let fraction = Figure::from(fraction_of(twentieths));
                suggestion.gpu_fraction = Some(fraction);
                let gibibytes =
                    Figure::ratio(i128::from(peak_bytes), 1i128 << 30).unwrap_or_default();
                format!(
                    "Give {work} {fraction} of each GPU; its peak is {} GiB",
                    gibibytes.shortened(1)
                )
            }
            Change::Idle => format!("Stop {work} while it is under 5% utilization"),
            Change::OffPeak { hours } => {
                suggestion.shift_hours = Some(hours);
                let direction = if hours < 0 { "earlier" } else { "later" };
                format!("Run {work} {} {direction}", count(hours.unsigned_abs(), "hour"))
            }
            Change::Spot => format!("Run {work} as spot, if it can be interrupted"),
        };
        suggestion
    }
}

impl Measured {
    fn of(suggestion: Suggestion, outcome: &Outcome) -> Self {
        let sizes = outcome.bills_by_size.iter().map(|&(gpus, bill)| SizeRow { gpus, bill });
        Self {
            suggestion,
            saving: outcome.saving(),
            bill_before: outcome.bill_before,
            bill_after: outcome.bill_after,
            moves_to_others: outcome.saving().minus(outcome.fall_in_total),
            left_in_pools: outcome.fall_in_total,
            frees_gpus: outcome.freed_gpu_hours.is_positive(),
            freed_gpu_hours: outcome.freed_gpu_hours,
            overlaps: Vec::new(),
            sizes: sizes.collect(),
        }
    }

    pub fn effect(&self) -> String {
        if self.frees_gpus {
            format!("Frees {} GPU-hours", self.freed_gpu_hours.grouped())
        } else {
            "Only moves cost".to_owned()
        }
    }
}

/// Why a change is no advice, if it is none.
fn reason_against(outcome: &Outcome) -> Option<String> {
    let saving = outcome.saving();
    Some(match &outcome.new_blocker {
        Some(kind) => format!("The month would have the blocker {kind}"),
        None if saving.is_positive() => return None,
        None if saving.is_negative() => {
            format!("The bill would rise by {}", saving.abs().grouped())
        }
        None if outcome.credits_kept.is_positive() => {
            format!(
                "Credits pay this bill, and {} more of them would be left",
                outcome.credits_kept.grouped()
            )
        }
        None => "The bill would be the same".to_owned(),
    })
}

fn notes(findings: &Findings, choice: &Choice<'_>) -> Vec<String> {
    let asks_right_size = choice.asks_for(AdviceKind::RightSize);
    let has_commitment = findings
        .candidates
        .iter()
        .any(|it| it.change.kind() == AdviceKind::Commit && choice.holds(it));
    let notes = [
        (
            asks_right_size && !findings.has_memory_peaks,
            "There is no advice to right-size: no usage has the measure memory_peak_bytes.",
        ),
        (
            asks_right_size && findings.lacks_sku_memory,
            "To right-size the usage of a SKU, give its memory under [skus] in the book.",
        ),
        (
            (asks_right_size || choice.asks_for(AdviceKind::Idle)) && !findings.has_utilization,
            "No usage has a utilization, so none is known to be idle or to fit a smaller share.",
        ),
        (
            choice.offers.is_some_and(|offers| !offers.is_empty())
                && choice.asks_for(AdviceKind::Commit)
                && !has_commitment,
            "At that price, no further commitment would have been used enough to pay for itself.",
        ),
    ];
    notes.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note.to_owned()).collect()
}

impl Advice {
    pub fn new(
        findings: &Findings,
        choice: &Choice<'_>,
        rules: &Rules,
        run: &Run,
        status: Status,
    ) -> Self {
        let mut advice = Vec::new();
        let mut ruled_out = Vec::new();
        let mut unmeasured = Vec::new();
        let mut more_unmeasured = 0usize;
        for candidate in findings.candidates.iter().filter(|candidate| choice.holds(candidate)) {
            let suggestion = || Suggestion::of(candidate, rules, run);
            match candidate.outcome.as_ref().map(|outcome| (outcome, reason_against(outcome))) {
                Some((outcome, None)) => advice.push(Measured::of(suggestion(), outcome)),
                Some((outcome, Some(reason))) => ruled_out.push(RuledOut {
                    suggestion: suggestion(),
                    reason,
                    freed_gpu_hours: outcome.freed_gpu_hours,
                }),
                None if unmeasured.len() < MOST_UNMEASURED_SHOWN => {
                    unmeasured
                        .push(Estimated { suggestion: suggestion(), estimate: candidate.estimate });
                }
                None => more_unmeasured = more_unmeasured.saturating_add(1),
            }
        }
        advice.sort_by_key(|row| std::cmp::Reverse(row.saving));
        advice.truncate(MOST_MEASURED_SHOWN);
        ruled_out.truncate(MOST_MEASURED_SHOWN);
        let shown: Vec<Suggestion> = advice.iter().map(|row| row.suggestion.clone()).collect();
        for row in &mut advice {
            let overlapping = shown.iter().filter(|other| choice.overlap(&row.suggestion, other));
            row.overlaps = overlapping.map(|other| other.id.clone()).collect();
        }
        Self {
            period: run.period(),
            currency: rules.currency.code.clone(),
            status,
            advice,
            ruled_out,
            unmeasured,
            more_unmeasured,
            notes: notes(findings, choice),
        }
    }

    /// The places in `advice`, counted from 1, of the rows that this one overlaps.
    pub fn overlapped_rows(&self, row: &Measured) -> String {
        let numbered = self.advice.iter().zip(1usize..);
        let overlapped = numbered.filter(|(other, _)| row.overlaps.contains(&other.suggestion.id));
        Vec::from_iter(overlapped.map(|(_, number)| number.to_string())).join(", ")
    }
}
