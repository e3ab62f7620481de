//! What each team did on one day, beyond what its bill needs: how busy its GPUs were, and with what.

use crate::canonical;
use crate::facts::{NumberField, TextField};
use crate::stage::slices::Slices;

const ONE: i128 = 1_000_000_000_000;
/// A workload is barely used on a day if its utilization is below one part in this many.
const BARELY: i128 = 20;
const LISTED: usize = 5;

canonical! {
    /// Each is scaled by 10^12.
    #[derive(Copy, Default)]
    pub struct Effort {
        /// What price steps charged.
        pub priced: i128,
        pub gpu_hours: i128,
        /// Those that came with a utilization, and the part of them that was used.
        pub measured_hours: i128,
        pub used_hours: i128,
    }

    pub(crate) struct Activity {
        pub center: u32,
        pub all: Effort,
        /// Its dearest workloads. A record that names none stands for itself.
        pub dearest: Vec<(String, Effort)>,
        /// Its barely used workloads in sum, and those of them that held the most.
        pub idle: Effort,
        pub idlest: Vec<(String, Effort)>,
    }
}

impl Effort {
    pub(crate) fn add(&mut self, more: &Self) {
        self.priced += more.priced;
        self.gpu_hours += more.gpu_hours;
        self.measured_hours += more.measured_hours;
        self.used_hours += more.used_hours;
    }
}

/// `priced` has what each slice was charged, in all pools.
pub(super) fn of(slices: &Slices<'_>, priced: &[i128]) -> Vec<Activity> {
    let records = &slices.usage.records;
    let workloads = records.column(TextField::Workload);
    let named = workloads.dictionary.texts().len();
    // By workload, and then by record: one more than its place in `efforts`, or 0.
    let (mut places, mut efforts) =
        (vec![0u32; named + records.len()], Vec::<(usize, Effort)>::new());
    let (mut activities, mut priced) = (Vec::new(), priced.iter());
    let center = |slice: &crate::stage::slices::Slice| slices.kinds.get(slice.kind).center;
    for own in slices.all.chunk_by(|a, b| a.kind == b.kind || center(a) == center(b)) {
        for (slice, priced) in own.iter().zip(&mut priced) {
            let row = slice.record as usize;
            let key = Some(workloads.number(row) as usize)
                .filter(|number| *number > 0)
                .unwrap_or(named + row);
            if places[key] == 0 {
                efforts.push((key, Effort::default()));
                places[key] = efforts.len() as u32;
            }
            let effort = &mut efforts[places[key] as usize - 1].1;
            effort.priced += priced;
            if records.is_gpu_time(row) {
                effort.gpu_hours += slice.quantity;
                if let Some(utilization) = records.number(NumberField::Utilization, row) {
                    effort.measured_hours += slice.quantity;
                    // Still scaled twice, since dividing costs more than all the rest.
                    let used =
                        slice.quantity.unsigned_abs().checked_mul((utilization as u64).into());
                    let used = used.and_then(|used| used.try_into().ok()).unwrap_or(i128::MAX);
                    effort.used_hours = effort.used_hours.saturating_add(used);
                }
            }
        }
        let is_idle = |it: &Effort| it.used_hours < it.measured_hours.saturating_mul(ONE / BARELY);
        let scaled = |effort: Effort| Effort { used_hours: effort.used_hours / ONE, ..effort };
        let sum = |which: &dyn Fn(&Effort) -> bool| {
            let mut sum = Effort::default();
            for (_, effort) in efforts.iter().filter(|(_, effort)| which(effort)) {
                let used_hours = sum.used_hours.saturating_add(effort.used_hours);
                sum.add(&Effort { used_hours: 0, ..*effort });
                sum.used_hours = used_hours;
            }
            scaled(sum)
        };
        let (all, idle) = (sum(&|_| true), sum(&is_idle));
        efforts.iter().for_each(|(key, _)| places[*key] = 0);
        let name = |key: usize| {
            key.checked_sub(named)
                .map_or_else(|| workloads.dictionary.get(key as u32), |row| records.id(row))
        };
        let first = |efforts: &mut Vec<(usize, Effort)>, size: fn(&Effort) -> (i128, i128)| {
            let order = |(key, effort): &(usize, Effort)| (std::cmp::Reverse(size(effort)), *key);
            if efforts.len() > LISTED {
                efforts.select_nth_unstable_by_key(LISTED, order);
            }
            let listed = efforts.len().min(LISTED);
            efforts[..listed].sort_unstable_by_key(order);
            efforts[..listed]
                .iter()
                .map(|(key, effort)| (name(*key).to_owned(), scaled(*effort)))
                .collect()
        };
        let dearest = first(&mut efforts, |it| (it.priced, it.gpu_hours));
        efforts.retain(|(_, effort)| is_idle(effort));
        let idlest = first(&mut efforts, |it| (it.measured_hours, 0));
        activities.push(Activity { center: center(&own[0]), all, dearest, idle, idlest });
        efforts.clear();
    }
    activities
}
