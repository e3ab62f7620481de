//! What those who write books and policies are told.

use crate::cell::cells;
use chargebook_app::facts::check::Checked;
use chargebook_app::rules::upgrade::Upgrade;
use chargebook_engine::call::Rerun;
use chargebook_format::words::{count, grouped};
use serde::Serialize;

use super::{Grid, Page, Printable};

#[derive(Clone, Debug, Serialize)]
pub struct Trial {
    pub name: String,
    pub line: u64,
    /// What was not as expected. A case with none passes.
    pub differences: Vec<String>,
    #[serde(flatten)]
    pub used: Used,
}

/// The most that one call of the policy used.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Used {
    pub fuel: u64,
    pub fuel_limit: u64,
    pub memory_bytes: usize,
    pub memory_limit_bytes: usize,
}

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
        page.lines(&self.next);
    }

    fn grid(&self) -> Grid {
        Grid::new(["file"], self.files.iter().map(|file| cells![file]))
    }
}

impl Printable for Checked {
    fn page(&self, page: &mut Page) {
        let steps = count(self.steps, "step");
        let centers = count(self.cost_centers, "cost center");
        let records = count(self.records, "usage row");
        page.line(format!("The book is valid: {steps}, {centers}, {records}."));
    }

    fn grid(&self) -> Grid {
        Grid::new(
            ["#steps", "#cost_centers", "#records"],
            [cells![self.steps, self.cost_centers, self.records]],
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
            self.iter().map(|row| cells![row.policy, row.from.short(), row.to.short()]),
        ));
        page.section("Open periods use the new modules from their next run. Closed ones keep theirs unless repriced.");
    }

    fn grid(&self) -> Grid {
        Grid::new(
            ["policy", "from", "to"],
            self.iter().map(|row| cells![row.policy, row.from, row.to]),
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
                cells![
                    trial.name,
                    verdict(trial),
                    of(fuel, fuel_limit, ""),
                    of(memory_bytes as u64 >> 10, memory_limit_bytes as u64 >> 10, " KiB")
                ]
            }),
        ));
        for trial in self.iter().filter(|trial| !trial.differences.is_empty()) {
            page.section(format!("{} (line {})", trial.name, trial.line));
            page.lines(trial.differences.iter().map(|difference| format!("  {difference}")));
        }
    }

    fn grid(&self) -> Grid {
        Grid::new(
            ["case", "result", "#fuel", "#memory_bytes", "differences"],
            self.iter().map(|trial| {
                cells![
                    trial.name,
                    verdict(trial),
                    trial.used.fuel,
                    trial.used.memory_bytes,
                    trial.differences.join("; ")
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
        Grid::new(["step", "fault", "culprit"], [cells![self.step, self.fault, self.culprit]])
    }
}
