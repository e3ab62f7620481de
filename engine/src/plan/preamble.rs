//! The columns that every call of a step starts with: its parameters, and the context it reads.

use chargebook_format::Result;
use chargebook_format::blob::Hash;
use chargebook_format::calendar::ElapsedHours;
use chargebook_format::codec::{Canonical, Document};
use chargebook_format::facts::BIDS;
use chargebook_format::scaled::Quantity;
use chargebook_sandbox::read::ReadKind;
use chargebook_sdk::abi::Writer;

use super::drivers::DriverValues;
use super::period::Plan;
use crate::program::Step;

impl Plan<'_> {
    /// Covers all that a day's totals depend on, apart from that day's usage.
    pub fn day_key(&self) -> Result<Hash> {
        let mut parts = Vec::new();
        self.engine.put(&mut parts);
        self.program.hash.put(&mut parts);
        self.calendar.hash().put(&mut parts);
        for step in self.program.steps.iter().filter(|step| step.is_daily()) {
            Hash::of(&self.preamble(step)?.finish()).put(&mut parts);
            for carry in self.earlier(step) {
                carry.hash().put(&mut parts);
            }
        }
        Ok(Hash::of(&parts))
    }

    /// For a price or adjust step, which sees only the drivers that the facts state.
    pub(crate) fn preamble(&self, step: &Step) -> Result<Writer> {
        self.preamble_with(step, |name| self.visible_values(step, self.stated.drivers.get(name)))
    }

    /// `driver` gives a driver's values as the step may see them.
    pub(crate) fn preamble_with(
        &self,
        step: &Step,
        driver: impl Fn(&str) -> DriverValues,
    ) -> Result<Writer> {
        let mut out = step.request("evaluate");
        for read in &step.reads {
            let name = &read.name;
            match &read.kind {
                ReadKind::Table(key) => {
                    let bids = (key == BIDS).then(|| self.visible_bids(step)).flatten();
                    let table = bids.as_ref().or(self.facts.tables.get(key));
                    let header = table.iter().flat_map(|table| &table.header);
                    let cells = table.iter().flat_map(|table| &table.rows).flatten();
                    out.texts(&format!("{name}.header"), header);
                    out.texts(&format!("{name}.cells"), cells);
                }
                ReadKind::Driver(wanted) => {
                    let values = driver(wanted);
                    out.texts(&format!("{name}.target"), values.keys());
                    out.column(
                        &format!("{name}.value"),
                        values.values().map(|value| value.scaled()),
                    );
                }
                ReadKind::Costs => {
                    let currency = &self.program.rules.currency;
                    let amounts =
                        self.costs.totals.values().map(|cost| currency.exact(*cost).scaled());
                    out.texts("cost.pool", self.costs.totals.keys());
                    out.column("cost.amount", amounts);
                }
                ReadKind::Capacity => self.write_capacity(&mut out)?,
                ReadKind::Slice(_) | ReadKind::OfStage => {}
            }
        }
        Ok(out)
    }

    fn write_capacity(&self, out: &mut Writer) -> Result<()> {
        let groups = self.facts.capacity.chunk_by(|a, b| a.sku == b.sku && a.cluster == b.cluster);
        let groups: Vec<_> = groups.collect();
        let elapsed = ElapsedHours::of(self.calendar);
        let mut totals = Vec::new();
        for rows in &groups {
            let total: Quantity = rows.iter().map(|row| row.gpu_hours(&elapsed)).sum();
            totals.push(total.decimal(|| format!("the capacity of `{}`", rows[0].sku))?.scaled());
        }
        out.texts("capacity.sku", groups.iter().map(|rows| &rows[0].sku));
        out.texts("capacity.cluster", groups.iter().map(|rows| &rows[0].cluster));
        out.column("capacity.gpu_hours", totals);
        Ok(())
    }
}
