//! A sample, as a sheet with two empty columns for the auditor.

use chargebook_format::words::{count, list};
use chargebook_report::{Population, Sample, SampledRecord};

use super::{Grid, Page, Printable};
use crate::cell::{brief, cells};
use crate::export::text::labels;

impl Printable for Sample {
    fn page(&self, page: &mut Page) {
        let Self { tenant, period, currency, sampling, .. } = self;
        let (noun, drawn) = match sampling.of {
            Population::Records => ("usage record", self.records.len()),
            Population::Lines => ("line", self.lines.len()),
        };
        page.line(format!("Sample of {tenant}, {period} ({})", self.status.words()));
        let chance = if sampling.by_amount { "weighted by amount" } else { "each as likely" };
        let [part, whole] =
            [self.sample_amount, self.population_amount].map(|sum| brief(sum).grouped());
        page.facts([
            ("Drawn", format!("{drawn} of {}, {chance}", count(self.population, noun))),
            ("Covers", format!("{part} of {whole} {currency}, with credits counted as positive")),
            ("Seed", sampling.seed.to_string()),
            ("Digest", self.digest.to_string()),
        ]);
        page.section("To tick off; --format csv has every field, for a spreadsheet");
        let record = |(SampledRecord { usage, cost_centers }, number): (&SampledRecord, u64)| {
            let (quantity, amount) = (brief(usage.quantity), usage.amount.map(brief));
            let teams = list(cost_centers);
            cells![
                "[ ]",
                number,
                usage.id,
                usage.source,
                teams,
                usage.sku,
                usage.start,
                quantity,
                amount
            ]
        };
        page.grid(&match sampling.of {
            Population::Records => Grid::new(
                [
                    "",
                    "#No.",
                    "Record",
                    "Source",
                    "Cost center",
                    "SKU",
                    "Start",
                    "#Quantity",
                    "#Amount",
                ],
                self.records.iter().zip(1..).map(record),
            ),
            Population::Lines => Grid::new(
                ["", "#No.", "Line", "Cost center", "Step", "SKU", "Corrects", "#Amount"],
                self.lines.iter().zip(1u64..).map(|(line, number)| {
                    cells![
                        "[ ]",
                        number,
                        line.id,
                        line.cost_center,
                        line.step,
                        line.sku,
                        line.corrects,
                        line.amount
                    ]
                }),
            ),
        });
    }

    fn grid(&self) -> Grid {
        match self.sampling.of {
            Population::Records => record_sheet(self),
            Population::Lines => line_sheet(self),
        }
    }
}

#[rustfmt::skip]
fn record_sheet(sample: &Sample) -> Grid {
    let headings = [
        "period", "#seed", "#number", "id", "source", "cost_center", "workload", "sku", "class",
        "start", "end", "#gpu_count", "#gpu_fraction", "#quantity", "unit", "#amount", "currency",
        "fields", "checked", "note",
    ];
    let rows = sample.records.iter().zip(1u64..).map(|(SampledRecord { usage, cost_centers }, number)| {
        cells![
            sample.period, sample.sampling.seed, number, usage.id, usage.source, cost_centers.join(", "),
            usage.workload, usage.sku, usage.class, usage.start, usage.end, usage.gpu_count,
            usage.gpu_fraction, usage.quantity, usage.unit, usage.amount, sample.currency,
            labels(&usage.fields), "", ""
        ]
    });
    Grid::new(headings, rows)
}

#[rustfmt::skip]
fn line_sheet(sample: &Sample) -> Grid {
    let headings = [
        "period", "#seed", "#number", "id", "cost_center", "pool", "step", "rule", "sku",
        "dimensions", "corrects", "#quantity", "unit", "#amount", "currency", "checked", "note",
    ];
    let rows = sample.lines.iter().zip(1u64..).map(|(line, number)| {
        cells![
            sample.period, sample.sampling.seed, number, line.id, line.cost_center, line.pool, line.step,
            line.rule, line.sku, labels(&line.dimensions), line.corrects, line.quantity, line.unit,
            line.amount, sample.currency, "", ""
        ]
    });
    Grid::new(headings, rows)
}
