//! The book's input files as they are on disk, which need not be what the store has.

use std::collections::BTreeMap;
use std::path::Path;

use super::finance::Date;
use super::time::{clock, date};
use super::{Asset, Bid, Capacity, Credit, Name, Quote, Records, Sheet, Tariff, Zone, usage_csv};

#[derive(Clone, Debug)]
pub struct Files {
    /// By the file's path. No record is in two files at once.
    pub usage: BTreeMap<Name, Records>,
    /// By month.
    pub sheets: Vec<Sheet>,
    pub tariff: Tariff,
    pub bids: Vec<Bid>,
    pub capacity: Vec<Capacity>,
    pub assets: BTreeMap<Name, Asset>,
    /// By the month that they were drawn for.
    pub quotes: Vec<Vec<Quote>>,
    pub credits: BTreeMap<Name, Credit>,
}

fn cell<T>(value: Option<T>, text: impl Fn(T) -> String) -> String {
    value.map(text).unwrap_or_default()
}

fn hour(hour: i64) -> String {
    clock(hour * 60)
}

fn calendar_date(Date { month, day }: Date) -> String {
    format!("{}-{:02}-{:02}", 2026 + month.div_euclid(12), month.rem_euclid(12) + 1, day + 1)
}

fn first_of(month: i64) -> String {
    calendar_date(Date { month, day: 0 })
}

impl Files {
    pub fn write(&self, folder: &Path, zone: Zone) {
        let usage = folder.join("usage");
        _ = std::fs::remove_dir_all(&usage);
        std::fs::create_dir(usage).unwrap();
        for (path, records) in &self.usage {
            std::fs::write(folder.join(path), usage_csv(records, zone)).unwrap();
        }
        let assets =
            "asset,pool,cost,in_service,life_months,residual,method,from,disposed,proceeds";
        let sheets = [
            ("costs", "period,pool,amount,currency", self.cost_rows()),
            ("drivers", "period,driver,cost_center,value", self.driver_rows()),
            ("tariff", "sku,price", self.tariff_rows()),
            ("bids", "cost_center,from,until,gpus,price", self.bid_rows()),
            ("capacity", "sku,gpus,from,until,cluster", self.capacity_rows()),
            ("assets", assets, self.asset_rows()),
            ("rates", "date,from,to,rate,until", self.rate_rows()),
            ("credits", "credit,cost_center,amount,from,until,priority,pool", self.credit_rows()),
        ];
        for (name, header, rows) in sheets {
            let path = folder.join(format!("{name}.csv"));
            if name == "costs" || !rows.is_empty() || path.exists() {
                std::fs::write(path, format!("{header}\n{rows}")).unwrap();
            }
        }
    }

    fn cost_rows(&self) -> String {
        let mut rows = String::new();
        for (sheet, month) in self.sheets.iter().zip(1..) {
            for (pool, costs) in &sheet.costs {
                for cost in costs {
                    rows += &format!("2026-0{month},{pool},{}e-2,{}\n", cost.cents, cost.currency);
                }
            }
        }
        rows
    }

    fn driver_rows(&self) -> String {
        let mut rows = String::new();
        for (sheet, month) in self.sheets.iter().zip(1..) {
            for ((driver, target), value) in &sheet.drivers {
                rows += &format!("2026-0{month},{driver},{target},{value}\n");
            }
        }
        rows
    }

    fn tariff_rows(&self) -> String {
        self.tariff.0.iter().map(|(sku, price)| format!("{sku},{price}e-3\n")).collect()
    }

    fn bid_rows(&self) -> String {
        let row = |Bid { team, hours, gpus, price }: &Bid| {
            format!("{team},{},{},{gpus}e-3,{price}e-3\n", hour(hours.start), hour(hours.end))
        };
        self.bids.iter().map(row).collect()
    }

    fn capacity_rows(&self) -> String {
        let row = |Capacity { sku, cluster, from, until, gpus }: &Capacity| {
            format!("{sku},{gpus},{},{},{cluster}\n", hour(*from), cell(*until, hour))
        };
        self.capacity.iter().map(row).collect()
    }

    fn asset_rows(&self) -> String {
        let mut rows = String::new();
        for (name, asset) in &self.assets {
            for estimate in &asset.estimates {
                let disposal = asset.disposal.filter(|_| Some(estimate) == asset.estimates.last());
                let method =
                    if estimate.is_declining { "declining-balance" } else { "straight-line" };
                let cells = [
                    (*name).to_owned(),
                    estimate.pool.to_owned(),
                    format!("{}e-2", asset.cost),
                    calendar_date(asset.in_service),
                    estimate.life_months.to_string(),
                    format!("{}e-2", estimate.residual),
                    method.to_owned(),
                    cell(estimate.from, first_of),
                    cell(disposal, |(date, _)| calendar_date(date)),
                    cell(disposal, |(_, proceeds)| format!("{proceeds}e-2")),
                ];
                rows += &(cells.join(",") + "\n");
            }
        }
        rows
    }

    fn rate_rows(&self) -> String {
        let row = |Quote { day, from, to, rate, until }: &Quote| {
            format!("{},{from},{to},{rate}e-3,{}\n", date(*day), cell(*until, date))
        };
        self.quotes.iter().flatten().map(row).collect()
    }

    fn credit_rows(&self) -> String {
        let row = |(name, credit): (&Name, &Credit)| {
            let Credit { holder, cents, priority, pool, .. } = credit;
            let from = first_of(credit.from as i64);
            let until = cell(credit.until, |month| first_of(month as i64));
            format!("{name},{holder},{cents}e-2,{from},{until},{priority},{pool}\n")
        };
        self.credits.iter().map(row).collect()
    }
}
