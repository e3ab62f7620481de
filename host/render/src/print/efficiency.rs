//! The efficiency report.

use crate::cell::cells;
use chargebook_format::words::count;
use chargebook_report::Figure;
use chargebook_report::{BOUNDARIES, Efficiency, EfficiencyRow, EnergyRow, Grouping};

use super::{Grid, Page, Printable};

const MAX_TABLE_ROWS: usize = 200;

fn fixed(figure: Option<Figure>, places: u32) -> Option<Figure> {
    figure.map(|figure| figure.fixed(places))
}

impl Printable for Efficiency {
    fn page(&self, page: &mut Page) {
        let Self { tenant, period, currency, .. } = self;
        page.section(format!("{tenant}, {period} ({}), in {currency}", self.status.words()));
        let by = match self.by {
            Grouping::Team => "Team",
            Grouping::Sku => "SKU",
            Grouping::Workload => "Workload",
        };
        let named = self.rows.iter().take(MAX_TABLE_ROWS);
        let named = named.map(|row| (row.name.as_deref().unwrap_or("(none)"), row));
        let rows: Vec<(&str, &EfficiencyRow)> = named.chain([("Total", &self.total)]).collect();

        page.section("GPU-hours");
        page.grid(&Grid::new(
            [by, "#Reserved", "#Used", "#Idle", "#Unmeasured", "#Utilization", "#Unreserved"],
            rows.iter().map(|(name, row)| {
                let unmeasured = Some(row.unmeasured_gpu_hours).filter(|hours| !hours.is_zero());
                cells![
                    name,
                    row.reserved_gpu_hours.fixed(2),
                    fixed(row.used_gpu_hours, 2),
                    fixed(row.idle_gpu_hours, 2),
                    fixed(unmeasured, 2),
                    fixed(row.utilization, 2),
                    fixed(row.unreserved_gpu_hours, 2)
                ]
            }),
        ));
        page.section("Cost, failed work included");
        page.grid(&Grid::new(
            [by, "#Cost", "#Useful tasks", "#Failed", "#Cost per 1,000 useful"],
            rows.iter().map(|(name, row)| {
                cells![
                    name,
                    row.cost,
                    fixed(row.tasks, 0),
                    fixed(row.failed_tasks, 0),
                    row.cost_per_1000_tasks
                ]
            }),
        ));
        for EnergyRow { boundary, .. } in &self.total.energy {
            page.section(format!("Energy at the {boundary} boundary"));
            page.grid(&Grid::new(
                [by, "#kWh", "#kWh per 1,000 useful", "#kgCO2e", "#kgCO2e per 1,000 useful"],
                rows.iter().filter_map(|(name, row)| {
                    let energy = row.energy.iter().find(|energy| energy.boundary == *boundary)?;
                    Some(cells![
                        name,
                        energy.kwh.fixed(3),
                        energy.kwh_per_1000_tasks,
                        fixed(energy.kg_co2e, 3),
                        energy.kg_co2e_per_1000_tasks
                    ])
                }),
            ));
        }
        let cut = (self.rows.len() > MAX_TABLE_ROWS).then(|| {
            let all = count(self.rows.len(), "row");
            format!("These are the dearest {MAX_TABLE_ROWS} of {all}. The totals, and --format csv, have all.")
        });
        for (index, note) in self.notes.iter().chain(&cut).enumerate() {
            if index == 0 { page.section(note) } else { page.line(note) }
        }
    }

    /// Each boundary has columns of its own, so that no sum of a column mixes them.
    #[rustfmt::skip]
    fn grid(&self) -> Grid {
        let headings = [
            "period", "status", "name", "#reserved_gpu_hours", "#used_gpu_hours", "#idle_gpu_hours",
            "#unmeasured_gpu_hours", "#utilization", "#unreserved_gpu_hours", "#tasks", "#failed_tasks",
            "#cost", "#cost_per_1000_tasks", "currency",
            "#gpu_kwh", "#gpu_kwh_per_1000_tasks", "#gpu_kg_co2e", "#gpu_kg_co2e_per_1000_tasks",
            "#server_kwh", "#server_kwh_per_1000_tasks", "#server_kg_co2e", "#server_kg_co2e_per_1000_tasks",
            "#facility_kwh", "#facility_kwh_per_1000_tasks", "#facility_kg_co2e", "#facility_kg_co2e_per_1000_tasks",
        ];
        Grid::new(headings, self.rows.iter().map(|row| {
            let own = cells![
                self.period, self.status.words(), row.name, row.reserved_gpu_hours, row.used_gpu_hours,
                row.idle_gpu_hours, row.unmeasured_gpu_hours, row.utilization, row.unreserved_gpu_hours,
                row.tasks, row.failed_tasks, row.cost, row.cost_per_1000_tasks, self.currency,
            ];
            let energy = BOUNDARIES.into_iter().flat_map(|boundary| {
                let energy = row.energy.iter().find(|energy| energy.boundary == boundary);
                energy.map_or_else(Default::default, |energy| cells![
                    energy.kwh, energy.kwh_per_1000_tasks, energy.kg_co2e, energy.kg_co2e_per_1000_tasks,
                ])
            });
            let mut cells = own.into_iter().chain(energy);
            std::array::from_fn(|_| cells.next().unwrap_or_default())
        }))
    }
}
