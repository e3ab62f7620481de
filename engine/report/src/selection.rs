//! Picks evaluations out of a run: by filters, and then perhaps as a seeded sample.

use std::collections::BTreeMap;

use chargebook_engine::call::{Evaluation, Input, Observer, Outcome};
use chargebook_engine::program::{Program, Step};
use chargebook_format::party::Party;
use chargebook_format::words::suggest;
use chargebook_format::{Error, Result};
use chargebook_sdk::abi::fold;

use crate::{EvaluationRow, Subtree};

#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub step: Option<String>,
    pub rule: Option<String>,
    pub cost_center: Option<String>,
    pub sku: Option<String>,
    pub record: Option<String>,
    /// A line's id, or its start.
    pub line: Option<String>,
    pub outcome: Option<Outcome>,
    /// How many to draw, and the seed.
    pub sample: Option<(usize, u64)>,
}

pub struct Selector<'a> {
    selection: Selection,
    within: Subtree<'a>,
    passed: u64,
    /// The rows with the lowest draws so far, each with its place among those that passed.
    drawn: BTreeMap<[u8; 32], (u64, EvaluationRow)>,
    emit: &'a mut (dyn FnMut(EvaluationRow) + Send),
}

impl<'a> Selector<'a> {
    /// A misspelt step or cost center is an error, since no rows would read as "never charged".
    /// It is none for a reader who is limited, whom even a suggestion would tell of other teams.
    pub fn new(
        program: &Program,
        mut selection: Selection,
        within: Subtree<'a>,
        emit: &'a mut (dyn FnMut(EvaluationRow) + Send),
    ) -> Result<Self> {
        let respell = |noun: &str, typed: &mut String, found: Option<&str>, known: Vec<&str>| {
            match found {
                Some(name) => name.clone_into(typed),
                None if within.is_whole() => {
                    return Err(Error::refused(
                        format!("the period has no {noun} `{typed}`"),
                        suggest(typed, known, "see its statement for the names"),
                    ));
                }
                None => {}
            }
            Ok(())
        };
        if let Some(typed) = &mut selection.step {
            let steps = || program.steps.iter().map(|step| step.spec.name.as_str());
            let found = steps().find(|step| fold(step) == fold(typed));
            respell("step", typed, found, steps().collect())?;
        }
        if let Some(typed) = &mut selection.cost_center {
            let tree = &program.tree;
            let name = |center| tree.name(center);
            let found = tree.find(typed).map(name);
            respell("cost center", typed, found, tree.all().map(name).collect())?;
        }
        selection.sku = selection.sku.map(|sku| fold(&sku).into_owned());
        Ok(Self { selection, within, passed: 0, drawn: BTreeMap::new(), emit })
    }

    /// Emits the sample, in the run's order.
    pub fn finish(self) {
        let by_place: BTreeMap<u64, EvaluationRow> = self.drawn.into_values().collect();
        for row in by_place.into_values() {
            (self.emit)(row);
        }
    }
}

fn fits(wanted: &Option<String>, found: &str) -> bool {
    wanted.as_deref().is_none_or(|wanted| wanted == found)
}

impl Observer for Selector<'_> {
    fn follows(&self, step: &Step) -> bool {
        fits(&self.selection.step, &step.spec.name)
    }

    fn evaluation(&mut self, evaluation: &Evaluation<'_>) {
        let Selection { rule, cost_center, sku, record, line, outcome, sample, .. } =
            &self.selection;
        let id = if let Input::Slice(slice) = &evaluation.on.input { slice.id() } else { "" };
        if !(fits(rule, &evaluation.rule.name)
            && cost_center
                .as_deref()
                .is_none_or(|wanted| Party::parse(wanted) == evaluation.on.payer)
            && self.within.holds_party(evaluation.on.payer)
            && fits(record, id)
            && outcome.is_none_or(|outcome| outcome == evaluation.outcome))
        {
            return;
        }
        for charge in evaluation.entries().filter(|charge| fits(sku, evaluation.sku(*charge))) {
            if line.as_ref().is_some_and(|start| {
                !charge
                    .and_then(|charge| evaluation.line_id(charge))
                    .is_some_and(|id| id.starts_with(start))
            }) {
                continue;
            }
            self.passed += 1;
            let Some((size, seed)) = sample else {
                (self.emit)(EvaluationRow::within(evaluation, charge, &self.within));
                continue;
            };
            let draw =
                *blake3::hash([seed.to_le_bytes(), self.passed.to_le_bytes()].as_flattened())
                    .as_bytes();
            if self.drawn.len() < *size
                || self.drawn.last_key_value().is_some_and(|(highest, _)| draw < *highest)
            {
                self.drawn.insert(
                    draw,
                    (self.passed, EvaluationRow::within(evaluation, charge, &self.within)),
                );
                if self.drawn.len() > *size {
                    self.drawn.pop_last();
                }
            }
        }
    }
}
