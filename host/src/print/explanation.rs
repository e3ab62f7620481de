//! Explanations, in words and sums that a calculator can check.

use chargebook_engine::report::{
    EvaluationRow, LineExplanation, RecordExplanation, ShareRow, StepRow, UsageRow,
};
use chargebook_engine::run::{CREDIT_RULE, Outcome};
use chargebook_engine::words::{count, excerpt, grouped};

use super::page::{brief, or_blank};
use super::statement::dimensions;
use super::{Grid, Page, Printable};
use crate::app::Explanation;

impl Printable for Explanation {
    fn page(&self, page: &mut Page) {
        match self {
            Self::Line(explanation) => line(explanation, page),
            Self::Record(explanation) => record(explanation, page),
        }
    }

    fn grid(&self) -> Grid {
        match self {
            Self::Line(explanation) => evaluation_grid(&explanation.evaluations),
            Self::Record(explanation) => evaluation_grid(&explanation.evaluations),
        }
    }
}

pub fn evaluation_grid(rows: &[EvaluationRow]) -> Grid {
    let headings = [
        "line",
        "stage",
        "step",
        "rule",
        "cost_center",
        "sku",
        "input",
        "record",
        "from",
        "until",
        "outcome",
        "reason",
        "#quantity",
        "#rate",
        "#amount",
    ];
    Grid::new(
        headings,
        rows.iter().map(|row| {
            let [line, sku, record, from, until] =
                [&row.line, &row.sku, &row.record, &row.from, &row.until].map(or_blank);
            let [quantity, rate, amount] = [&row.quantity, &row.rate, &row.amount].map(or_blank);
            let [stage, step, rule, center, input] =
                [row.stage, &row.step, &row.rule, &row.cost_center, row.input].map(str::to_owned);
            [
                line,
                stage,
                step,
                rule,
                center,
                sku,
                input,
                record,
                from,
                until,
                row.outcome.name().to_owned(),
                row.reason.clone(),
                quantity,
                rate,
                amount,
            ]
        }),
    )
}

fn number(text: &Option<String>) -> String {
    brief(&or_blank(text))
}

fn figure(text: &str) -> String {
    grouped(&brief(text))
}

fn why(outcome: Outcome, reason: &str) -> String {
    if outcome == Outcome::Applied {
        reason.to_owned()
    } else {
        format!("{}: {reason}", outcome.name())
    }
}

fn some_of(shown: usize, all: u64, noun: &str) -> String {
    if shown as u64 >= all {
        count(all, noun)
    } else {
        format!("the first {shown} of {}; --all lists every one", count(all, noun))
    }
}

fn line(explanation: &LineExplanation, page: &mut Page) {
    let (line, currency) = (&explanation.line, &explanation.currency);
    if let Some(late) = &explanation.correction {
        let amount = grouped(&late.amount);
        let because = match late.reasons.as_slice() {
            [] => ".".to_owned(),
            reasons => format!(", restated because: {}", reasons.join("; ")),
        };
        page.section(format!(
            "This is a correction of {amount} {currency} to a line of {}{because}",
            late.corrects
        ));
        page.line("Below is that line as it stood afterwards, or as it last stood if the correction removed it.");
    }
    let amount = format!("{} {currency}", grouped(&line.amount));
    page.section(match amount.strip_prefix('-') {
        Some(credit) => format!("Line {}: {} is credited {credit}", line.id, line.cost_center),
        None => format!("Line {}: {} is charged {amount}", line.id, line.cost_center),
    });
    let Some(step) = &explanation.step else {
        return page.facts([
            ("Manual entry", or_blank(&explanation.entry_reason)),
            ("Pool", or_blank(&line.pool)),
        ]);
    };
    page.facts(step_facts(step, explanation));
    match &explanation.share {
        Some(share) if line.rule == CREDIT_RULE => {
            page.section(format!("The step shares its unit's own bill again. {} had been charged {} {currency} from this pool.", line.cost_center, grouped(&line.quantity)));
            page.line(match share.shared.as_ref().zip(share.available.as_ref()) {
                Some((shared, available)) => format!("The step takes back {} of the unit's {}, and this line is this cost center's part of that.", grouped(shared), grouped(available)),
                None => "This line is what the step takes back of that.".to_owned(),
            });
        }
        Some(share) => {
            match share.shared {
                Some(_) => whole_share(explanation, share, page),
                None => own_share(explanation, share, page),
            }
            page.line("  Each share is rounded down, and what that leaves goes to the largest remainders.");
        }
        None => {
            page.section("Its sum: quantity x rate = amount");
            terms(explanation, "#Amount", page);
            page.line(format!(
                "  These add up to {}, which is rounded once, to {amount}.",
                figure(&explanation.exact)
            ));
        }
    }
    if explanation.share.is_none() && explanation.evaluations.iter().all(|row| row.record.is_none())
    {
        let charges = explanation
            .terms
            .iter()
            .filter(|term| term.outcome == Outcome::Applied)
            .map(|term| term.count)
            .sum();
        page.section(format!(
            "Its charges ({})",
            some_of(explanation.evaluations.len(), charges, "charge")
        ));
        page.grid(&Grid::new(
            ["From", "Until", "#Quantity", "#Rate", "#Amount"],
            explanation.evaluations.iter().map(|row| {
                [
                    or_blank(&row.from),
                    or_blank(&row.until),
                    number(&row.quantity),
                    number(&row.rate),
                    number(&row.amount),
                ]
            }),
        ));
    }
    if explanation.record_count > 0 {
        page.section(format!(
            "The usage behind it ({})",
            some_of(explanation.records.len(), explanation.record_count as u64, "record")
        ));
        page.grid(&usage(&explanation.records));
    }
}

/// A share as weights, for a reader who may see what was shared.
fn whole_share(explanation: &LineExplanation, share: &ShareRow, page: &mut Page) {
    let currency = &explanation.currency;
    page.section("Its weight");
    terms(explanation, "#Weight", page);
    for term in &explanation.terms {
        if let Some((quantity, weight)) = &term.of_all {
            let own = figure(&or_blank(&term.quantity));
            page.line(format!(
                "  By {} it has {own} of everyone's {}, which together weigh {}.",
                term.rule,
                figure(quantity),
                figure(weight)
            ));
        }
    }
    let available = or_blank(&share.available);
    let shared = or_blank(&share.shared);
    let total = figure(&or_blank(&share.total_weight));
    page.section("Its share");
    page.line(format!(
        "  The step had {} {currency} before it, and shared {}.",
        grouped(&available),
        grouped(&shared)
    ));
    page.line(format!("  The weights of all who share it add up to {total}."));
    page.line(format!(
        "  {} x {} / {total} = {}, which comes to {} {currency}.",
        figure(&shared),
        figure(&explanation.exact),
        figure(&share.exact),
        grouped(&explanation.line.amount)
    ));
}

/// A share as the team's own quantities, each at a rate.
fn own_share(explanation: &LineExplanation, share: &ShareRow, page: &mut Page) {
    page.section("Its share: quantity x rate = amount");
    page.grid(&Grid::new(
        ["Rule", "Why", "#Quantity", "#Of everyone's", "#Rate", "#Amount"],
        explanation.terms.iter().map(|term| {
            [
                term.rule.clone(),
                why(term.outcome, &term.reason),
                number(&term.quantity),
                term.of_all.as_ref().map(|(quantity, _)| brief(quantity)).unwrap_or_default(),
                or_blank(&term.price),
                number(&term.cost),
            ]
        }),
    ));
    page.line(format!(
        "  These add up to {}, which comes to {} {}.",
        figure(&share.exact),
        grouped(&explanation.line.amount),
        explanation.currency
    ));
}

fn step_facts(step: &StepRow, explanation: &LineExplanation) -> Vec<(String, String)> {
    let line = &explanation.line;
    let file = if step.policy == step.module_name {
        String::new()
    } else {
        format!(", from {}", step.policy)
    };
    let params = if step.params.is_null() { String::new() } else { step.params.to_string() };
    let facts = [
        (
            "Step",
            format!(
                "{}, in the {} stage, for pool {}",
                step.name,
                step.stage,
                or_blank(&line.pool)
            ),
        ),
        ("Rule", line.rule.clone()),
        ("SKU", or_blank(&line.sku)),
        ("Dimensions", dimensions(line)),
        ("Policy", format!("{} {}{file}", step.module_name, step.version)),
        ("Module hash", step.module.to_string()),
        ("Parameters", excerpt(&params, 2000)),
    ];
    facts
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value))
        .chain(step.settings.clone())
        .collect()
}

fn terms(explanation: &LineExplanation, last: &'static str, page: &mut Page) {
    page.grid(&Grid::new(
        ["Rule", "Why", "#Evaluations", "#Quantity", "#Rate", last],
        explanation.terms.iter().map(|term| {
            // A rate is shown whole, so that multiplying by it gives the amount.
            [
                term.rule.clone(),
                why(term.outcome, &term.reason),
                term.count.to_string(),
                number(&term.quantity),
                or_blank(&term.rate),
                number(&term.amount),
            ]
        }),
    ));
}

fn usage(records: &[UsageRow]) -> Grid {
    Grid::new(
        [
            "Record",
            "Workload",
            "Start",
            "#GPUs",
            "Share",
            "#Hours",
            "#Quantity",
            "#Amount",
            "Source",
        ],
        records.iter().map(|row| {
            let [workload, gpus, share] =
                [&row.workload, &row.gpu_count, &row.gpu_fraction].map(or_blank);
            [
                row.id.clone(),
                workload,
                row.start.clone(),
                gpus,
                share,
                brief(&row.hours),
                brief(&row.quantity),
                number(&row.amount),
                row.source.clone(),
            ]
        }),
    )
}

fn record(explanation: &RecordExplanation, page: &mut Page) {
    let record = &explanation.record;
    page.section(match record.source.as_str() {
        "" => format!("Record {}", record.id),
        source => format!("Record {}, from {source}", record.id),
    });
    let quantity = format!("{} {}", figure(&record.quantity), or_blank(&record.unit));
    let sum = match record.gpu_count.as_ref().zip(record.gpu_fraction.as_ref()) {
        Some((gpus, share)) => {
            format!("{gpus} x {share} of a GPU x {} hours = {quantity}", figure(&record.hours))
        }
        None => quantity,
    };
    let facts = [
        ("Time", format!("{} until {}", record.start, record.end)),
        ("SKU", format!("{}, {}", record.sku, record.class)),
        ("Workload", or_blank(&record.workload)),
        ("Paid by", explanation.cost_centers.iter().cloned().collect::<Vec<_>>().join(", then ")),
        (
            "In this period",
            format!("{}, in {}", sum.trim_end(), count(explanation.slices, "slice")),
        ),
    ];
    page.facts(
        facts
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value))
            .chain(record.fields.clone()),
    );
    page.section("What each rule said: quantity x rate = amount");
    page.grid(&Grid::new(
        ["Step", "Rule", "Why", "#Evaluations", "#Quantity", "#Rate", "#Amount", "Line"],
        explanation.charges.iter().map(|row| {
            let (step, rule, why) =
                (row.step.clone(), row.rule.clone(), why(row.outcome, &row.reason));
            [
                step,
                rule,
                why,
                row.count.to_string(),
                number(&row.quantity),
                or_blank(&row.rate),
                number(&row.amount),
                or_blank(&row.line),
            ]
        }),
    ));
    page.line(format!("  The price stage charged it {} in all.", figure(&explanation.priced)));
    if explanation.charges.iter().any(|row| row.stage != "price") {
        page.line("  Adjust steps charge a team's usage in sum. Their rows show this record's part, by quantity.");
    }
}
