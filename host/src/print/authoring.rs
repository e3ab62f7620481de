//! What those who write books and policies are told.

use chargebook_engine::run::Rerun;
use chargebook_engine::words::{count, grouped};
use serde::Serialize;

use super::page::or_blank;
use super::{Grid, Page, Printable};
use crate::app::{Checked, Upgrade};
use crate::authoring::trial::{Trial, Used};

#[derive(Serialize)]
pub struct Written {
    pub folder: String,
    pub files: Vec<&'static str>,
    #[serde(skip)]
    pub next: Vec<String>,
}

impl Printable for Written {
    fn page(&self, page: &mut Page) {
        page.line(format!("Wrote {} in {}.", self.files.join(", "), self.folder));
        self.next.iter().for_each(|line| page.line(line));
    }

    fn grid(&self) -> Grid {
        Grid::new(["file"], self.files.iter().map(|file| [(*file).to_owned()]))
    }
}

impl Printable for Checked {
    fn page(&self, page: &mut Page) {
        let [steps, centers, records] =
            [(self.steps, "step"), (self.cost_centers, "cost center"), (self.records, "usage row")]
                .map(|(number, noun)| count(number, noun));
        page.line(format!("The book is valid: {steps}, {centers}, {records}."));
    }

    fn grid(&self) -> Grid {
        Grid::new(
            ["#steps", "#cost_centers", "#records"],
            [[self.steps, self.cost_centers, self.records].map(|number| number.to_string())],
        )
    }
}

impl Printable for Vec<Upgrade> {
    fn page(&self, page: &mut Page) {
        if self.is_empty() {
            return page.line("The book's standard policies are this release's already.");
        }
        page.grid(&Grid::new(
            ["Policy", "From", "To"],
            self.iter().map(|row| [row.policy.clone(), row.from.short(), row.to.short()]),
        ));
        page.section("Open periods use the new modules from their next run. Closed ones keep theirs unless repriced.");
    }

    fn grid(&self) -> Grid {
        Grid::new(
            ["policy", "from", "to"],
            self.iter().map(|row| [row.policy.clone(), row.from.to_string(), row.to.to_string()]),
        )
    }
}

fn verdict(trial: &Trial) -> String {
    if trial.differences.is_empty() { "ok" } else { "FAILED" }.to_owned()
}

impl Printable for Vec<Trial> {
    fn page(&self, page: &mut Page) {
        page.grid(&Grid::new(
            ["Case", "Result", "Fuel in one call", "Memory"],
            self.iter().map(|trial| {
                let Used { fuel, fuel_limit, memory_bytes, memory_limit_bytes } = trial.used;
                let of = |used: u64, limit: u64, unit| {
                    if used == 0 {
                        String::new()
                    } else {
                        format!(
                            "{} of {}{unit}",
                            grouped(&used.to_string()),
                            grouped(&limit.to_string())
                        )
                    }
                };
                [
                    trial.name.clone(),
                    verdict(trial),
                    of(fuel, fuel_limit, ""),
                    of(memory_bytes as u64 >> 10, memory_limit_bytes as u64 >> 10, " KiB"),
                ]
            }),
        ));
        for trial in self.iter().filter(|trial| !trial.differences.is_empty()) {
            page.section(format!("{} (line {})", trial.name, trial.line));
            trial.differences.iter().for_each(|difference| page.line(format!("  {difference}")));
        }
    }

    fn grid(&self) -> Grid {
        Grid::new(
            ["case", "result", "#fuel", "#memory_bytes", "differences"],
            self.iter().map(|trial| {
                [
                    trial.name.clone(),
                    verdict(trial),
                    trial.used.fuel.to_string(),
                    trial.used.memory_bytes.to_string(),
                    trial.differences.join("; "),
                ]
            }),
        )
    }
}

impl Printable for Rerun {
    fn page(&self, page: &mut Page) {
        let call =
            format!("this call of step `{}`, which has {}", self.step, count(self.inputs, "input"));
        let Some(fault) = &self.fault else {
            return page.line(format!("The policy answers {call}."));
        };
        page.line(format!("On {call}, the policy {fault}"));
        page.section(match (&self.culprit, self.alone) {
            (Some(culprit), true) => format!("It fails on {culprit} alone, for which it was sent:"),
            (Some(culprit), false) => format!(
                "It first fails at {culprit}, after those before it. For that one it was sent:"
            ),
            (None, _) => "No one input is the cause.".to_owned(),
        });
        page.facts(self.columns.clone());
    }

    fn grid(&self) -> Grid {
        Grid::new(
            ["step", "fault", "culprit"],
            [[self.step.clone(), or_blank(&self.fault), or_blank(&self.culprit)]],
        )
    }
}
