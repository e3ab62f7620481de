//! The columns that every call of a step starts with: its parameters, and the context it reads.

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::{Writer, mul_div};

use super::drivers::Values;
use crate::Result;
use crate::money::decimal;
use crate::program::{Step, What};
use crate::rules::Term;
use crate::run::Plan;

/// `driver` gives a driver's values as the step may see them.
pub(crate) fn preamble(
    plan: &Plan<'_>,
    step: &Step,
    mut driver: impl FnMut(&str) -> Result<Values>,
) -> Result<Writer> {
    let mut out = step.request("evaluate");
    for read in &step.reads {
        let name = &read.name;
        match &read.what {
            What::Table(table) => {
                let table = plan.facts.tables.get(table);
                out.texts(&format!("{name}.header"), table.iter().flat_map(|table| &table.header));
                out.texts(
                    &format!("{name}.cells"),
                    table.iter().flat_map(|table| &table.rows).flatten(),
                );
            }
            What::Driver(wanted) => {
                let values = driver(wanted)?;
                out.texts(&format!("{name}.target"), values.keys());
                out.column(&format!("{name}.value"), values.values().map(|value| value.scaled()));
            }
            What::Costs => {
                out.texts("cost.pool", plan.costs.keys());
                out.column(
                    "cost.amount",
                    plan.costs.values().map(|cost| plan.program.rules.currency.exact(*cost)),
                );
            }
            What::Capacity => capacity(plan, &mut out)?,
            What::Slice(_) | What::OfStage => {}
        }
    }
    Ok(out)
}

fn capacity(plan: &Plan<'_>, out: &mut Writer) -> Result<()> {
    let groups: Vec<_> =
        plan.facts.capacity.chunk_by(|a, b| (&a.sku, &a.cluster) == (&b.sku, &b.cluster)).collect();
    let mut totals = Vec::new();
    for rows in &groups {
        let mut total = 0;
        for row in *rows {
            let term = Term { from: Some(row.from), until: row.until };
            let hours =
                plan.calendar.hours.iter().enumerate().filter(|(_, hour)| term.holds(hour.local));
            let hours = hours.map(|(index, _)| plan.calendar.length(index)).sum();
            total += mul_div(row.gpus.scaled(), hours, Decimal::ONE.scaled()).unwrap_or(0);
        }
        totals.push(decimal(total, || format!("the capacity of `{}`", rows[0].sku))?.scaled());
    }
    out.texts("capacity.sku", groups.iter().map(|rows| &rows[0].sku));
    out.texts("capacity.cluster", groups.iter().map(|rows| &rows[0].cluster));
    out.column("capacity.gpu_hours", totals);
    Ok(())
}
