//! A made-up month on 200 GPUs. Each lane is some hardware that runs one job after another, so
//! the month never exceeds its capacity. The same bytes come out every time.

use chargebook_engine::calendar::{SECOND, show_utc};

const DAY_MINUTES: i64 = 24 * 60;

pub struct Month {
    /// Its first midnight in New York.
    start_seconds: i64,
    minutes: i64,
    /// How many days after a Thursday it starts.
    weekday: i64,
    /// How many months it is before January.
    age: i64,
    /// What its records' ids start with.
    prefix: &'static str,
}

pub const JANUARY: Month = Month {
    start_seconds: 1_767_243_600,
    minutes: 31 * DAY_MINUTES,
    weekday: 0,
    age: 0,
    prefix: "",
};
pub const DECEMBER: Month = Month {
    start_seconds: 1_764_565_200,
    minutes: 31 * DAY_MINUTES,
    weekday: 4,
    age: 1,
    prefix: "dec-",
};
/// The clocks go back in it.
pub const NOVEMBER: Month = Month {
    start_seconds: 1_761_969_600,
    minutes: 30 * DAY_MINUTES + 60,
    weekday: 2,
    age: 2,
    prefix: "nov-",
};

#[derive(Clone, Copy, PartialEq)]
enum Work {
    Training,
    Batch,
    Serving,
    Notebook,
}

/// How many lanes, of which SKU, with how many GPUs and what share of each, doing what, for whom.
type Lanes = (u32, &'static str, u32, &'static str, Work, &'static [&'static str]);

const LANES: [Lanes; 11] = [
    (6, "H100", 8, "1", Work::Training, &["language"]),
    (3, "H100", 8, "1", Work::Training, &["vision", "vision", "speech", "robotics"]),
    (4, "H100", 4, "1", Work::Batch, &["language", "vision", "robotics", "ranking"]),
    (8, "H100", 1, "1", Work::Serving, &["assistant"]),
    (7, "A100", 4, "1", Work::Training, &["ranking", "ranking", "search", "ads", "fraud"]),
    (10, "A100", 2, "1", Work::Batch, &["speech", "search", "ads", "forecasting", "analytics"]),
    (20, "A100", 1, "0.5", Work::Serving, &["search", "ranking", "ads"]),
    (
        42,
        "A100",
        1,
        "1/7",
        Work::Notebook,
        &["analytics", "forecasting", "fraud", "vision", "speech", "tooling"],
    ),
    (40, "L40S", 1, "0.5", Work::Serving, &["assistant", "search", "ads", "speech"]),
    (48, "L40S", 1, "0.25", Work::Serving, &["fraud", "ranking", "assistant", "tooling"]),
    (8, "L40S", 1, "1", Work::Batch, &["tooling", "analytics", "robotics"]),
];

const STORED_TB: [(&str, i64); 6] = [
    ("language", 310),
    ("vision", 185),
    ("speech", 64),
    ("search", 42),
    ("ranking", 58),
    ("analytics", 27),
];

struct Dice(u64);

impl Dice {
    fn roll(&mut self, range: std::ops::Range<i64>) -> i64 {
        self.0 += 1;
        let bits = xxhash_rust::xxh3::xxh3_64(&self.0.to_le_bytes());
        range.start + (bits % (range.end - range.start) as u64) as i64
    }
}

/// The minutes at which a lane's next job starts and ends, once the lane is free.
fn next_job(month: &Month, work: Work, free: i64, dice: &mut Dice) -> (i64, i64) {
    let is_weekend = |minute: i64| matches!((minute / DAY_MINUTES + month.weekday) % 7, 2 | 3);
    let (start, length) = match work {
        Work::Training => {
            (free + dice.roll(10..if is_weekend(free) { 1500 } else { 480 }), dice.roll(240..3600))
        }
        Work::Batch => {
            (free + dice.roll(5..if is_weekend(free) { 600 } else { 200 }), dice.roll(30..420))
        }
        Work::Serving => (free, DAY_MINUTES),
        Work::Notebook => {
            let mut morning = (free + DAY_MINUTES - 1) / DAY_MINUTES * DAY_MINUTES;
            while is_weekend(morning) || dice.roll(0..4) == 0 {
                morning += DAY_MINUTES;
            }
            (morning + dice.roll(480..660), dice.roll(120..600))
        }
    };
    (start, (start + length).min(month.minutes))
}

/// The GPU usage and the storage usage, as CSV.
pub fn usage(month: &Month) -> (String, String) {
    let time = |minutes: i64| show_utc((month.start_seconds + minutes * 60) * SECOND);
    let (mut dice, prefix) = (Dice(month.age.unsigned_abs() << 32), month.prefix);
    let mut gpu = "id,start,end,sku,cost_center,gpu_count,gpu_fraction,class,compute_mode,utilization,energy_kwh,workload,cluster,label.namespace\n".to_owned();
    let mut number = 0;
    for (lanes, sku, gpus, fraction, work, teams) in LANES {
        let (watts, cluster) = match sku {
            "H100" => (700, "east"),
            "A100" => (400, "east"),
            _ => (350, "west"),
        };
        let (sharers, mode) = match fraction {
            "1" => (1, "exclusive"),
            "0.5" => (2, "time-slicing"),
            "0.25" => (4, "time-slicing"),
            _ => (7, "mig"),
        };
        let (kind, class, busy) = match work {
            Work::Training => ("train", "on-demand", 70..98),
            Work::Batch => ("batch", "spot", 55..95),
            Work::Serving => ("serve", "on-demand", 25..70),
            Work::Notebook => ("notebook", "on-demand", 2..30),
        };
        for lane in 0..lanes {
            let (mut start, mut end) = next_job(month, work, 0, &mut dice);
            while start < month.minutes {
                number += 1;
                let pick = if work == Work::Serving { lane.into() } else { dice.roll(0..60) };
                let (team, percent) = (teams[pick as usize % teams.len()], dice.roll(busy.clone()));
                let watt_hours = watts * i64::from(gpus) * (25 + percent * 3 / 4) * (end - start)
                    / (100 * 60 * sharers);
                let workload = if work == Work::Serving {
                    format!("{team}-serve-{}-{lane}", sku.to_lowercase())
                } else {
                    format!("{team}-{kind}-{number}")
                };
                // Notebooks carry no cost center, so that the book's owner rules have work to do.
                let (named, namespace) = if work == Work::Notebook {
                    ("", format!("{team}-notebooks"))
                } else {
                    (team, format!("{team}-{kind}"))
                };
                gpu += &format!(
                    "{prefix}job-{number:05},{},{},{sku},{named},{gpus},{fraction},{class},{mode},0.{percent:02},{}.{:03},{workload},{cluster},{namespace}\n",
                    time(start),
                    time(end),
                    watt_hours / 1000,
                    watt_hours % 1000,
                );
                (start, end) = next_job(month, work, end, &mut dice);
            }
        }
    }
    // A sweep that was left running over Wednesday the 21st, on GPUs that were rented for the day.
    for trial in (1..=4).filter(|_| month.age == 0) {
        let (start, end) = (time(20 * DAY_MINUTES), time(21 * DAY_MINUTES));
        gpu += &format!(
            "sweep-{trial},{start},{end},H100,forecasting,8,1,on-demand,exclusive,0.91,125.000,forecasting-sweep-{trial},west,forecasting-train\n"
        );
    }
    let stored = |(team, size): &(&str, i64)| {
        let size = size - size * month.age / 16;
        format!(
            "{prefix}storage-{team},{},{},storage,{team},{size},TB-months\n",
            time(0),
            time(month.minutes)
        )
    };
    (
        gpu,
        "id,start,end,sku,cost_center,quantity,unit\n".to_owned()
            + &STORED_TB.iter().map(stored).collect::<String>(),
    )
}
