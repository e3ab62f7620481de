//! The efficiency report.

use chargebook_engine::report::{BOUNDARIES, Efficiency, EfficiencyRow, EnergyRow, Grouping};
use chargebook_engine::words::count;
use chargebook_sdk::Decimal;

use super::{Grid, Page, Printable};

const MAX_TABLE_ROWS: usize = 200;

fn text(figure: &Option<String>) -> String {
    figure.clone().unwrap_or_default()
}

fn rounded(figure: Option<&String>, places: u32) -> String {
    let number = figure.and_then(|figure| figure.parse::<Decimal>().ok());
    number.map(|number| format!("{:.*}", places as usize, number.round(places))).unwrap_or_default()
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
                [
                    (*name).to_owned(),
                    rounded(Some(&row.reserved_gpu_hours), 2),
                    rounded(row.used_gpu_hours.as_ref(), 2),
                    rounded(row.idle_gpu_hours.as_ref(), 2),
                    rounded(Some(&row.unmeasured_gpu_hours).filter(|hours| *hours != "0"), 2),
                    rounded(row.utilization.as_ref(), 2),
                    rounded(row.unreserved_gpu_hours.as_ref(), 2),
                ]
            }),
        ));
        page.section("Cost, failed work included");
        page.grid(&Grid::new(
            [by, "#Cost", "#Useful tasks", "#Failed", "#Cost per 1,000 useful"],
            rows.iter().map(|(name, row)| {
                let [tasks, failed] =
                    [&row.tasks, &row.failed_tasks].map(|tasks| rounded(tasks.as_ref(), 0));
                [
                    (*name).to_owned(),
                    row.cost.clone(),
                    tasks,
                    failed,
                    text(&row.cost_per_1000_tasks),
                ]
            }),
        ));
        for EnergyRow { boundary, .. } in &self.total.energy {
            page.section(format!("Energy at the {boundary} boundary"));
            page.grid(&Grid::new(
                [by, "#kWh", "#kWh per 1,000 useful", "#kgCO2e", "#kgCO2e per 1,000 useful"],
                rows.iter().filter_map(|(name, row)| {
                    let energy = row.energy.iter().find(|energy| energy.boundary == *boundary)?;
                    Some([
                        (*name).to_owned(),
                        rounded(Some(&energy.kwh), 3),
                        text(&energy.kwh_per_1000_tasks),
                        rounded(energy.kg_co2e.as_ref(), 3),
                        text(&energy.kg_co2e_per_1000_tasks),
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
            let own = [
                self.period.to_string(), self.status.words().to_owned(), text(&row.name),
                row.reserved_gpu_hours.clone(), text(&row.used_gpu_hours), text(&row.idle_gpu_hours),
                row.unmeasured_gpu_hours.clone(), text(&row.utilization), text(&row.unreserved_gpu_hours),
                text(&row.tasks), text(&row.failed_tasks), row.cost.clone(), text(&row.cost_per_1000_tasks),
                self.currency.clone(),
            ];
            let energy = BOUNDARIES.into_iter().flat_map(|boundary| {
                let energy = row.energy.iter().find(|energy| energy.boundary == boundary);
                energy.map_or_else(Default::default, |energy| [
                    energy.kwh.clone(), text(&energy.kwh_per_1000_tasks),
                    text(&energy.kg_co2e), text(&energy.kg_co2e_per_1000_tasks),
                ])
            });
            let mut cells = own.into_iter().chain(energy);
            std::array::from_fn(|_| cells.next().unwrap_or_default())
        }))
    }
}
