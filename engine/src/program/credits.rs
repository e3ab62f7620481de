//! Checks the credits against the steps.

use std::collections::BTreeMap;

use chargebook_format::facts::Credit;
use chargebook_format::ledger::DRAW_STEP;
use chargebook_format::{Error, Result};
use chargebook_sdk::abi::{Stage, fold};

use super::Program;

impl Program {
    /// Whether a month in which these credits hold can draw on them.
    pub fn check_credits(&self, credits: &[Credit]) -> Result<()> {
        if credits.is_empty() {
            return Ok(());
        }
        self.check_credit_names(credits)?;
        self.check_credit_pools(credits)
    }

    fn check_credit_names(&self, credits: &[Credit]) -> Result<()> {
        if self.steps.iter().any(|step| fold(&step.spec.name) == DRAW_STEP) {
            return Err(Error::refused(
                format!("a step is named `{DRAW_STEP}`, as the lines that draw on credits are"),
                "give the step another name",
            ));
        }
        let mut keys = Vec::from_iter(credits.iter().map(Credit::key));
        keys.sort();
        match keys.array_windows().find(|[one, next]| one == next) {
            Some([key, _]) => Err(Error::refused(
                format!("two sources give the credit `{key}`"),
                "give each credit its own name, in one source",
            )),
            None => Ok(()),
        }
    }

    /// A true-up would bill the draws of its window's earlier months to other teams.
    fn check_credit_pools(&self, credits: &[Credit]) -> Result<()> {
        let true_ups = self
            .steps
            .iter()
            .filter(|step| step.stage == Stage::Allocate && step.spec.window.is_some());
        let by_pool: BTreeMap<_, _> =
            true_ups.map(|step| (&self.pool_of(step).key, &step.spec.name)).collect();
        for Credit { name, pool, .. } in credits {
            if let Some(step) = by_pool.get(pool) {
                return Err(Error::refused(
                    format!(
                        "the credit `{name}` is paid by the pool `{pool}`, so step `{step}` would bill its draws to other teams"
                    ),
                    "give the credit a `pool` that no step with a `window` shares; with none named, it has the pool `credits`",
                ));
            }
        }
        Ok(())
    }
}
