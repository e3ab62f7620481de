//! A made-up month on 200 GPUs. Each lane is some hardware that runs one job after another, so
//! the month never exceeds its capacity. The same bytes come out every time.

use std::ops::Range;

use chargebook_format::calendar::{SECOND, show_utc};

const DAY_MINUTES: i64 = 24 * 60;

pub struct DemoMonth {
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

pub const JANUARY: DemoMonth = DemoMonth {
    start_seconds: 1_767_243_600,
    minutes: 31 * DAY_MINUTES,
    weekday: 0,
    age: 0,
    prefix: "",
};
pub const DECEMBER: DemoMonth = DemoMonth {
    start_seconds: 1_764_565_200,
    minutes: 31 * DAY_MINUTES,
    weekday: 4,
    age: 1,
    prefix: "dec-",
};
/// The clocks go back in November, so it has an hour more.
pub const NOVEMBER: DemoMonth = DemoMonth {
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

/// Some lanes that are alike.
struct Lanes {
    count: u32,
    sku: &'static str,
    gpus: u32,
    /// The share that a job has of each GPU.
    fraction: &'static str,
    work: Work,
    /// A team that is named twice gets twice the jobs.
    teams: &'static [&'static str],
}

const LANES: [Lanes; 11] = [
    Lanes {
        count: 6,
        sku: "H100",
        gpus: 8,
        fraction: "1",
        work: Work::Training,
        teams: &["language"],
    },
    Lanes {
        count: 3,
        sku: "H100",
        gpus: 8,
        fraction: "1",
        work: Work::Training,
        teams: &["vision", "vision", "speech", "robotics"],
    },
    Lanes {
        count: 4,
        sku: "H100",
        gpus: 4,
        fraction: "1",
        work: Work::Batch,
        teams: &["language", "vision", "robotics", "ranking"],
    },
    Lanes {
        count: 8,
        sku: "H100",
        gpus: 1,
        fraction: "1",
        work: Work::Serving,
        teams: &["assistant"],
    },
    Lanes {
        count: 7,
        sku: "A100",
        gpus: 4,
        fraction: "1",
        work: Work::Training,
        teams: &["ranking", "ranking", "search", "ads", "fraud"],
    },
    Lanes {
        count: 10,
        sku: "A100",
        gpus: 2,
        fraction: "1",
        work: Work::Batch,
        teams: &["speech", "search", "ads", "forecasting", "analytics"],
    },
    Lanes {
        count: 20,
        sku: "A100",
        gpus: 1,
        fraction: "0.5",
        work: Work::Serving,
        teams: &["search", "ranking", "ads"],
    },
    Lanes {
        count: 42,
        sku: "A100",
        gpus: 1,
        fraction: "1/7",
        work: Work::Notebook,
        teams: &["analytics", "forecasting", "fraud", "vision", "speech", "tooling"],
    },
    Lanes {
        count: 40,
        sku: "L40S",
        gpus: 1,
        fraction: "0.5",
        work: Work::Serving,
        teams: &["assistant", "search", "ads", "speech"],
    },
    Lanes {
        count: 48,
        sku: "L40S",
        gpus: 1,
        fraction: "0.25",
        work: Work::Serving,
        teams: &["fraud", "ranking", "assistant", "tooling"],
    },
    Lanes {
        count: 8,
        sku: "L40S",
        gpus: 1,
        fraction: "1",
        work: Work::Batch,
        teams: &["tooling", "analytics", "robotics"],
    },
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
    fn roll(&mut self, range: Range<i64>) -> i64 {
        self.0 += 1;
        let bits = xxhash_rust::xxh3::xxh3_64(&self.0.to_le_bytes());
        range.start + (bits % (range.end - range.start) as u64) as i64
    }
}

/// The minutes of a lane's next job, if the lane is free from the minute `free`.
fn next_job(month: &DemoMonth, work: Work, free: i64, dice: &mut Dice) -> Range<i64> {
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
    start..(start + length).min(month.minutes)
}

impl DemoMonth {
    fn time(&self, minute: i64) -> String {
        show_utc((self.start_seconds + minute * 60) * SECOND)
    }
}

/// A usage file, as CSV.
pub fn gpu_usage(month: &DemoMonth) -> String {
    let prefix = month.prefix;
    let mut dice = Dice(month.age.unsigned_abs() << 32);
    let mut gpu = "id,start,end,sku,cost_center,gpu_count,gpu_fraction,class,compute_mode,utilization,energy_kwh,workload,cluster,label.namespace\n".to_owned();
    let mut number = 0;
    for Lanes { count, sku, gpus, fraction, work, teams } in LANES {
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
        for lane in 0..count {
            let mut job = next_job(month, work, 0, &mut dice);
            while job.start < month.minutes {
                number += 1;
                let pick = if work == Work::Serving { lane.into() } else { dice.roll(0..60) };
                let team = teams[pick as usize % teams.len()];
                let percent = dice.roll(busy.clone());
                let watt_hours =
                    watts * i64::from(gpus) * (25 + percent * 3 / 4) * (job.end - job.start)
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
                    month.time(job.start),
                    month.time(job.end),
                    watt_hours / 1000,
                    watt_hours % 1000,
                );
                job = next_job(month, work, job.end, &mut dice);
            }
        }
    }
    // A sweep that was left running over Wednesday the 21st, on GPUs that were rented for the day.
    for trial in (1..=4).filter(|_| month.age == 0) {
        let start = month.time(20 * DAY_MINUTES);
        let end = month.time(21 * DAY_MINUTES);
        gpu += &format!(
            "sweep-{trial},{start},{end},H100,forecasting,8,1,on-demand,exclusive,0.91,125.000,forecasting-sweep-{trial},west,forecasting-train\n"
        );
    }
    gpu
}

/// A usage file, as CSV.
pub fn storage_usage(month: &DemoMonth) -> String {
    let prefix = month.prefix;
    let start = month.time(0);
    let end = month.time(month.minutes);
    let mut storage = "id,start,end,sku,cost_center,quantity,unit\n".to_owned();
    for (team, january_size) in STORED_TB {
        let size = january_size - january_size * month.age / 16;
        storage +=
            &format!("{prefix}storage-{team},{start},{end},storage,{team},{size},TB-months\n");
    }
    storage
}
