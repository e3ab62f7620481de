//! Who wins and who loses under other rules.

use crate::cell::cells;
use chargebook_format::words::count;
use chargebook_report::{Change, Comparison};

use super::{Grid, Page, Printable};

fn change_cells(team: &str, step: &str, change: &Change) -> [String; 5] {
    cells![team, step, change.before, change.after, change.change]
}

impl Printable for Comparison {
    fn is_blocked(&self) -> bool {
        !self.blockers.is_empty()
    }

    fn page(&self, page: &mut Page) {
        let (changed, same): (Vec<_>, Vec<_>) =
            self.cost_centers.iter().partition(|team| !team.steps.is_empty());
        page.section(format!(
            "{} under the other rules, in {}. Nothing is posted.",
            self.period, self.currency
        ));
        let parents: Vec<_> = self.parents.iter().filter(|it| it.before != it.after).collect();
        if changed.is_empty() && parents.is_empty() {
            page.section("There is no difference in any bill.");
        } else if changed.is_empty() {
            page.section("Each cost center's own lines come to the same.");
        } else {
            let rows = changed.iter().flat_map(|team| {
                let steps = team.steps.iter().map(|step| change_cells("", &step.name, step));
                [change_cells(&team.bill.name, "", &team.bill)].into_iter().chain(steps)
            });
            page.line("");
            page.grid(&Grid::new(
                ["Cost center", "Step", "#Before", "#After", "#Change"],
                rows.chain([change_cells("Total", "", &self.total)]),
            ));
            if !same.is_empty() {
                page.line(format!("  Unchanged: {}.", count(same.len(), "cost center")));
            }
        }
        if !parents.is_empty() {
            page.section("Parents, each with all below it");
            page.grid(&Grid::new(
                ["Parent", "", "#Before", "#After", "#Change"],
                parents.iter().map(|parent| change_cells(&parent.name, "", parent)),
            ));
        }
        let pools: Vec<_> = self.pools.iter().filter(|pool| pool.before != pool.after).collect();
        if !pools.is_empty() {
            page.section("Left in each pool");
            page.grid(&Grid::new(
                ["Pool", "", "#Before", "#After", "#Change"],
                pools.iter().map(|pool| change_cells(&pool.name, "", pool)),
            ));
        }
        if !self.blockers.is_empty() {
            page.section("Blockers under the other rules");
        }
        for blocker in &self.blockers {
            page.line(format!("  {}: {}", blocker.kind.name(), blocker.message));
        }
    }

    /// A row for each step that differs, so that the changes add up to the total's.
    fn grid(&self) -> Grid {
        let rows = self.cost_centers.iter().flat_map(|team| {
            team.steps.iter().map(|step| change_cells(&team.bill.name, &step.name, step))
        });
        Grid::new(["cost_center", "step", "#before", "#after", "#change"], rows)
    }
}
