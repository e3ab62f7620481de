//! The rules and facts of a simulated tenant, and the files that say them.

use std::collections::BTreeMap;
use std::path::Path;

pub const TEAMS: [&str; 3] = ["a", "b", "c"];
pub const MONTHS: usize = 4;
/// Minutes from the start of 2026 to the start of each month, in a zone that keeps its clock.
pub const MONTH_STARTS: [i64; MONTHS + 1] = [0, 31 * 1440, 59 * 1440, 90 * 1440, 120 * 1440];

pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_add(1);
        (xxhash_rust::xxh3::xxh3_64(&self.0.to_le_bytes()) % end as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Minutes, like `MONTH_STARTS`.
    pub start: i64,
    pub end: i64,
    pub sku: &'static str,
    pub team: &'static str,
    pub count: i64,
    pub fraction: (i64, i64),
    pub spot: bool,
}

impl Record {
    /// Near a month's first midnight, where records cross periods and share the commitment.
    pub fn new(dice: &mut Dice, month: usize) -> Self {
        let start = (MONTH_STARTS[month] + dice.below(1200) as i64 - 300).max(0);
        Self {
            start,
            end: start + 1 + dice.below(900) as i64,
            sku: dice.pick(&["h100", "h100", "t4"]),
            team: dice.pick(&TEAMS),
            count: dice.pick(&[1, 1, 2, 8]),
            fraction: dice.pick(&[(1, 1), (1, 2), (1, 7), (3, 8)]),
            spot: dice.below(4) == 0,
        }
    }
}

pub fn usage_csv<'a>(records: impl Iterator<Item = (&'a String, &'a Record)>) -> String {
    let time =
        |minutes: i64| jiff::Timestamp::from_second(1_767_225_600 - 19_800 + minutes * 60).unwrap();
    let row = |(id, record): (&String, &Record)| {
        let Record { sku, team, count, fraction: (above, below), .. } = record;
        let class = if record.spot { "spot" } else { "" };
        format!(
            "{id},{},{},{sku},{team},{count},{above}/{below},{class}\n",
            time(record.start),
            time(record.end)
        )
    };
    format!(
        "id,start,end,sku,cost_center,gpu_count,gpu_fraction,class\n{}",
        records.map(row).collect::<String>()
    )
}

/// Prices are in thousandths, and parts in hundredths.
#[derive(Clone, Debug, PartialEq)]
pub struct Rules {
    pub h100: i64,
    pub other: i64,
    pub discount: i64,
    /// The GPUs and the price of `lab`, which is above `a` and `b`.
    pub commitment: Option<(i64, i64)>,
    pub staff_share: i64,
}

impl Rules {
    pub fn new(dice: &mut Dice) -> Self {
        let mut number = |least: usize, end: usize| (least + dice.below(end - least)) as i64;
        let commitment = Some((number(0, 4), number(500, 2000))).filter(|(gpus, _)| *gpus > 0);
        Self {
            h100: number(2000, 4000),
            other: number(100, 900),
            discount: number(0, 101),
            commitment,
            staff_share: number(1, 101),
        }
    }

    pub fn write(&self, folder: &Path) {
        let Self { h100, other, discount, staff_share, .. } = self;
        let step = |name, policy, pool, rest: String| {
            format!("[[step]]\nname = '{name}'\npolicy = '{policy}'\npool = '{pool}'\n{rest}\n")
        };
        let commitment = |(gpus, price)| {
            step(
                "commit",
                "commit-discount",
                "gpu",
                format!(
                    "for = 'lab'\nparams = {{ sku = 'H100', gpus = {gpus}, price = {price}e-3 }}"
                ),
            )
        };
        let text = [
            "tenant = 'sim'\ncurrency = 'USD'\ntimezone = 'Asia/Kolkata'\n".to_owned(),
            "inputs = { usage = 'usage/*', costs = 'costs.csv', drivers = 'drivers.csv' }\n"
                .to_owned(),
            "cost_centers = { lab = {}, a = { parent = 'lab' }, b = { parent = 'lab' }, c = {} }\n"
                .to_owned(),
            step(
                "rate",
                "rate-card",
                "gpu",
                format!(
                    "params = {{ rates = [{{ sku = 'H100', price = {h100}e-3 }}, {{ sku = '*', price = {other}e-3 }}] }}"
                ),
            ),
            step(
                "spot",
                "spot-discount",
                "gpu",
                format!("params = {{ discount = {discount}e-2 }}"),
            ),
            self.commitment.map(commitment).unwrap_or_default(),
            step(
                "idle",
                "activity-based",
                "gpu",
                "params = { drivers = { gpu_hours = 1 } }".to_owned(),
            ),
            step("staff", "headcount-split", "staff", format!("share = {staff_share}e-2")),
        ];
        std::fs::write(folder.join("book.toml"), text.concat()).unwrap();
    }
}

/// All that the model knows of one month. Money is in cents.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    pub records: BTreeMap<String, Record>,
    /// Of the pools `gpu` and `staff`.
    pub costs: [i64; 2],
    pub headcount: [i64; TEAMS.len()],
    /// Who is debited, who is credited, and how much.
    pub entries: Vec<(&'static str, &'static str, i64)>,
}

pub fn write_sheets(folder: &Path, months: &[Facts]) {
    let (mut costs, mut drivers) =
        ("period,pool,amount\n".to_owned(), "driver,cost_center,value,period\n".to_owned());
    for (facts, month) in months.iter().zip(1..) {
        costs += &format!(
            "2026-0{month},gpu,{}e-2\n2026-0{month},staff,{}e-2\n",
            facts.costs[0], facts.costs[1]
        );
        drivers.extend(
            TEAMS
                .iter()
                .zip(facts.headcount)
                .map(|(team, heads)| format!("headcount,{team},{heads},2026-0{month}\n")),
        );
    }
    std::fs::write(folder.join("costs.csv"), costs).unwrap();
    std::fs::write(folder.join("drivers.csv"), drivers).unwrap();
}
