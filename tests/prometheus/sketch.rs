//! Short ways to sketch a cluster from 10:00 to 12:00, and to see what it is billed.

use std::ops::Range;

use super::lab::{Metrics, Pod, card};
use super::{book, collect};
use crate::support::{TestBook, items};

pub const H100: &str = "NVIDIA-H100-80GB-HBM3";
/// The two hours, with room to either side.
pub const ALWAYS: Range<i64> = 590..730;

impl Metrics {
    /// The node `n1`, with labels such as `gpu_count=8` that follow `nvidia.com/`.
    pub fn labelled_node(labels: &str) -> Self {
        let mut metrics = Self::default();
        let labels = format!("node=n1,{labels}").replace(',', ",label_nvidia_com_");
        metrics.series("kube_node_labels", &labels, ALWAYS, |_| 1);
        metrics
    }

    /// A node with that many H100s, which it offers whole.
    pub fn whole_cards(count: i64) -> Self {
        let labels =
            format!("gpu_product={H100},gpu_memory=81920,gpu_count={count},gpu_replicas=1");
        let mut metrics = Self::labelled_node(&labels);
        metrics.offers("gpu", count);
        metrics
    }

    pub fn offers(&mut self, resource: &str, count: i64) -> &mut Self {
        let labels = format!("node=n1,resource=nvidia_com_{resource}");
        self.series("kube_node_status_capacity", &labels, ALWAYS, |_| count)
    }

    /// A pod that runs throughout.
    pub fn running(&mut self, name: &str, team: &str) -> Pod<'_> {
        self.pod(name, ALWAYS).of_team(team)
    }

    /// dcgm-exporter's series for one card of `n1`. `more` may name a pod or a MIG slice.
    pub fn sees(&mut self, number: i64, more: &str, minutes: Range<i64>) -> &mut Self {
        let labels = format!("{},{more}", card(&format!("GPU-{number}"), H100, "n1"));
        self.series("DCGM_FI_DEV_FB_USED", &labels, minutes, |_| 1000)
    }

    pub fn sees_idle(&mut self, cards: Range<i64>) -> &mut Self {
        for number in cards {
            self.sees(number, "", ALWAYS);
        }
        self
    }

    pub fn sees_pod(&mut self, pod: &str, cards: Range<i64>) -> &mut Self {
        for number in cards {
            self.sees(number, &format!("namespace=ml,pod={pod}"), ALWAYS);
        }
        self
    }

    /// The first card, cut into so many slices.
    pub fn sees_slices(&mut self, profile: &str, count: i64) -> &mut Self {
        for slice in 0..count {
            self.sees(0, &format!("GPU_I_PROFILE={profile},GPU_I_ID={slice}"), ALWAYS);
        }
        self
    }

    /// A book with `more` rules that has collected the two hours.
    pub fn collected(&self, more: &str) -> TestBook {
        let book = book(more);
        book.json(&collect(&self.serve().url(), "10:00", "12:00"));
        book
    }

    /// Each team's bill at 2.00 a GPU-hour. There must be no blocker.
    #[track_caller]
    pub fn bills(&self) -> String {
        self.collected("").team_bills()
    }

    #[track_caller]
    pub fn has_gap(&self, cause: &str) {
        self.collected("").run("run 2026-01").exits(3).says(&["usage_gap", cause]);
    }
}

impl TestBook {
    /// January's draft, as in `a 2.00, b 4.00`. There must be no blocker.
    #[track_caller]
    pub fn team_bills(&self) -> String {
        let draft = self.json("run 2026-01");
        let teams = items(&draft["cost_centers"]).iter().filter(|team| team["amount"] != "0.00");
        let bills: Vec<String> =
            teams.map(|team| format!("{} {}", team["name"], team["amount"])).collect();
        bills.join(", ").replace('"', "")
    }
}
