//! Picks evaluations out of a run: by filters, and then perhaps as a seeded sample.

use std::collections::BTreeMap;

use chargebook_sdk::abi::fold;

use super::{EvaluationRow, Purview, in_view};
use crate::program::{Program, Step};
use crate::run::{Evaluation, Input, Outcome, Witness};
use crate::words::suggest;
use crate::{Error, Result};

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
    pub within: Option<Purview>,
    /// How many to draw, and the seed.
    pub sample: Option<(usize, u64)>,
}

pub struct Selector<'a> {
    selection: Selection,
    passed: u64,
    /// The rows with the lowest draws so far, each with its place among those that passed.
    drawn: BTreeMap<[u8; 32], (u64, EvaluationRow)>,
    emit: &'a mut (dyn FnMut(EvaluationRow) + Send),
}

impl<'a> Selector<'a> {
    /// A misspelt step or cost center is an error, since no rows would read as "never charged".
    pub fn new(
        program: &Program,
        mut selection: Selection,
        emit: &'a mut (dyn FnMut(EvaluationRow) + Send),
    ) -> Result<Self> {
        // Even a suggestion would tell of other teams.
        if selection.within.is_some() {
            let steps = program.steps.iter().map(|step| step.spec.name.as_str());
            respell(&mut selection.step, steps);
            respell(&mut selection.cost_center, program.tree.all().map(|it| program.tree.name(it)));
            selection.sku = selection.sku.map(|sku| fold(&sku).into_owned());
            return Ok(Self { selection, passed: 0, drawn: BTreeMap::new(), emit });
        }
        let unknown = |noun: &str, name: &str, known: Vec<&str>| {
            Error::refused(
                format!("the period has no {noun} `{name}`"),
                suggest(name, known, "see its statement for the names"),
            )
        };
        if let Some(name) = &mut selection.step {
            let step = program.steps.iter().find(|step| fold(&step.spec.name) == fold(name));
            *name = step
                .ok_or_else(|| {
                    unknown(
                        "step",
                        name,
                        program.steps.iter().map(|step| step.spec.name.as_str()).collect(),
                    )
                })?
                .spec
                .name
                .clone();
        }
        if let Some(name) = &mut selection.cost_center {
            let (tree, center) = (&program.tree, program.tree.find(name));
            *name = tree
                .name(center.ok_or_else(|| {
                    unknown(
                        "cost center",
                        name,
                        tree.all().map(|center| tree.name(center)).collect(),
                    )
                })?)
                .to_owned();
        }
        selection.sku = selection.sku.map(|sku| fold(&sku).into_owned());
        Ok(Self { selection, passed: 0, drawn: BTreeMap::new(), emit })
    }

    /// Emits the sample, in the run's order.
    pub fn finish(self) {
        self.drawn.into_values().collect::<BTreeMap<_, _>>().into_values().for_each(self.emit);
    }
}

fn respell<'a>(typed: &mut Option<String>, mut known: impl Iterator<Item = &'a str>) {
    if let Some(name) = typed.as_deref().and_then(|typed| known.find(|it| fold(it) == fold(typed)))
    {
        *typed = Some(name.to_owned());
    }
}

fn fits(wanted: &Option<String>, found: &str) -> bool {
    wanted.as_deref().is_none_or(|wanted| wanted == found)
}

impl Witness for Selector<'_> {
    fn follows(&self, step: &Step) -> bool {
        fits(&self.selection.step, &step.spec.name)
    }

    fn evaluation(&mut self, evaluation: &Evaluation<'_>) {
        let Selection { rule, cost_center, sku, record, line, outcome, sample, .. } =
            &self.selection;
        let id = if let Input::Slice(slice) = &evaluation.on.input { slice.id() } else { "" };
        if !(fits(rule, &evaluation.rule.name)
            && fits(cost_center, evaluation.on.payer)
            && in_view(self.selection.within.as_ref(), evaluation.on.payer)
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
                (self.emit)(evaluation.row(charge));
                continue;
            };
            let draw =
                *blake3::hash([seed.to_le_bytes(), self.passed.to_le_bytes()].as_flattened())
                    .as_bytes();
            if self.drawn.len() < *size
                || self.drawn.last_key_value().is_some_and(|(highest, _)| draw < *highest)
            {
                self.drawn.insert(draw, (self.passed, evaluation.row(charge)));
                if self.drawn.len() > *size {
                    self.drawn.pop_last();
                }
            }
        }
    }
}
