//! Usage records, and their CSV.

use std::collections::BTreeMap;
use std::ops::Range;

use super::tree::NAMESPACES;
use super::{Dice, Feature, Features, Focus, Milli, Name, Zone, hours};

/// By id.
pub type Records = BTreeMap<String, Record>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Boundary {
    Gpu,
    Server,
    Facility,
}

/// In GiB.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Memory {
    pub request: i64,
    pub limit: i64,
    pub used: Option<i64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// In minutes.
    pub start: i64,
    pub end: i64,
    pub sku: Name,
    /// The cost center that it names, which may be empty or unknown.
    pub team: Name,
    /// These three may be empty.
    pub namespace: Name,
    pub project: Name,
    pub cluster: Name,
    pub count: i64,
    pub fraction: (i64, i64),
    pub spot: bool,
    pub utilization: Milli,
    pub memory: Option<Memory>,
    pub energy: Option<(Milli, Boundary)>,
    pub tasks: Option<i64>,
    pub tokens: Option<i64>,
    pub urgent: bool,
}

impl Record {
    pub fn new(dice: &mut Dice, focus: Focus, features: &Features) -> Self {
        // Round times and fractions make exact ties, and sums that fall on the edge of a tier.
        let grain = dice.pick(&[1, 15, 60]);
        let midnight = match dice.one_in(8) {
            true => 60 * (hours(focus.month).start + 24 * dice.within(1..28)),
            false => 60 * focus.busy_midnight(dice),
        };
        let team = match features.has(Feature::Owners) && dice.one_in(2) {
            true => dice.pick(&["", "", "ghost"]),
            false => dice.pick(&["a", "a", "b", "b", "c", "c", "lab"]),
        };
        let start = (midnight + grain * dice.within(-180 / grain..540 / grain)).max(0);
        let request = dice.within(1..40);
        let memory = Memory {
            request,
            limit: request + dice.pick(&[0, 4, 16, 40]),
            used: Some(dice.within(1..80)).filter(|_| !dice.one_in(10)),
        };
        let boundary = dice.pick(&[Boundary::Gpu, Boundary::Server, Boundary::Facility]);
        Self {
            start,
            end: start + grain * dice.within(1..480 / grain),
            sku: dice.pick(&["h100", "h100", "h100", "a100", "t4"]),
            team,
            namespace: dice.pick(&NAMESPACES),
            project: dice.pick(&["x", "x", "y", ""]),
            cluster: dice.pick(&["east", "east", "west", ""]),
            count: dice.pick(&[1, 1, 2, 8]),
            fraction: dice.pick(&[(1, 1), (1, 1), (1, 2), (1, 7), (3, 8)]),
            spot: dice.one_in(4),
            utilization: 50 * dice.within(1..21),
            memory: Some(memory).filter(|_| !dice.one_in(4)),
            energy: Some((100 * dice.within(0..400), boundary)).filter(|_| !dice.one_in(10)),
            tasks: dice.maybe(2, |dice| dice.within(0..50)),
            tokens: dice.maybe(2, |dice| 500 * dice.within(0..100)),
            urgent: dice.one_in(3),
        }
    }

    pub fn overlaps(&self, minutes: &Range<i64>) -> bool {
        self.start < minutes.end && self.end > minutes.start
    }

    fn row(&self, id: &str, zone: Zone) -> String {
        let cell = |number: Option<i64>, suffix: &str| {
            number.map(|number| format!("{number}{suffix}")).unwrap_or_default()
        };
        let Self { memory, energy, fraction: (above, below), .. } = self;
        let cells = [
            id.to_owned(),
            zone.timestamp(self.start),
            zone.timestamp(self.end),
            self.sku.to_uppercase(),
            self.team.to_owned(),
            self.count.to_string(),
            format!("{above}/{below}"),
            (if self.spot { "spot" } else { "" }).to_owned(),
            format!("{}e-3", self.utilization),
            cell(memory.map(|memory| memory.request), "Gi"),
            cell(memory.map(|memory| memory.limit), "Gi"),
            cell(memory.and_then(|memory| memory.used), "Gi"),
            cell(energy.map(|(kwh, _)| kwh), "e-3"),
            energy.map(|(_, boundary)| format!("{boundary:?}").to_lowercase()).unwrap_or_default(),
            cell(self.tasks, ""),
            cell(self.tokens, ""),
            (if self.urgent { "urgent" } else { "" }).to_owned(),
            self.namespace.to_owned(),
            self.project.to_owned(),
            self.cluster.to_owned(),
        ];
        cells.join(",") + "\n"
    }
}

pub fn usage_csv(records: &Records, zone: Zone) -> String {
    let header = "id,start,end,sku,cost_center,gpu_count,gpu_fraction,class,utilization,\
        memory_request,memory_limit,memory_used,energy_kwh,energy_boundary,tasks,measure.tokens,\
        label.queue,label.namespace,label.project,cluster\n";
    records.iter().fold(header.to_owned(), |csv, (id, record)| csv + &record.row(id, zone))
}
