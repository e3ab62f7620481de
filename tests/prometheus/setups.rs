//! Each team's amount under the ways in which clusters hand out GPUs. A GPU costs 4.00 in all.

use super::lab::Metrics;
use super::sketch::{ALWAYS, H100};

/// So many pods for each team, which ask for one of the resource each.
fn with_pods(mut metrics: Metrics, resource: &str, of_a: i64, of_b: i64) -> Metrics {
    for number in 0..of_a + of_b {
        let team = if number < of_a { "a" } else { "b" };
        metrics.running(&format!("p{number}"), team).asks(resource, 1);
    }
    metrics
}

#[test]
fn an_annotation_does_not_shrink_whole_gpus() {
    let mut metrics = Metrics::whole_cards(8);
    metrics.running("p", "a").asks("gpu", 6).annotated("gpu_fraction=0.1");
    metrics.running("q", "b").asks("gpu", 2).annotated("@main_gpu_memory_request=1Gi");
    metrics.sees_pod("p", 0..6).sees_pod("q", 6..8);
    assert_eq!(metrics.bills(), "a 24.00, b 8.00");
}

#[test]
fn a_fraction_beats_the_request_that_the_binder_adds() {
    let mut metrics = Metrics::whole_cards(1);
    metrics.running("p", "a").annotated("gpu_fraction=0.5,@main_gpu_memory_request=40448Mi");
    metrics.running("q", "b").annotated("@main_gpu_memory_request=20Gi");
    assert_eq!(metrics.bills(), "a 2.00, b 1.00");
}

#[test]
fn sidecars_add_and_an_init_container_counts_if_it_is_larger() {
    let mut metrics = Metrics::whole_cards(16);
    metrics.running("init-only", "a").starts_with("one", "", 2).starts_with("two", "", 1);
    metrics.running("small-init", "a").asks("gpu", 3).starts_with("one", "", 1);
    metrics.running("sidecar", "b").asks("gpu", 2).starts_with("side", "Always", 1);
    let old = metrics.running("old-exporter", "b").asks("gpu", 2).starts_with("side", "", 1);
    old.phase("Running", ALWAYS).with(
        "kube_pod_init_container_status_running",
        "container=side",
        1,
    );
    assert_eq!(metrics.bills(), "a 20.00, b 24.00");
}

#[test]
fn the_autoscalers_helpers_are_free() {
    let mut metrics = Metrics::whole_cards(1);
    metrics.running("p", "b").asks("gpu", 1);
    let helper = "namespace=kai-scale-adjust,pod=helper,node=n1,resource=nvidia_com_gpu";
    metrics.series("kube_pod_container_resource_requests", helper, ALWAYS, |_| 1);
    assert_eq!(metrics.bills(), "b 4.00");
}

#[test]
fn a_time_slice_is_its_part_of_a_card_however_the_node_shows_it() {
    for (labels, resource, seen_cards) in [
        ("gpu_count=1,gpu_replicas=4", "gpu", 0),
        ("gpu_count=1", "gpu", 0),
        ("gpu_count=1,gpu_replicas=1", "gpu", 1),
        ("other=x", "gpu", 1),
        ("other=x", "gpu_shared", 1),
    ] {
        let mut metrics = Metrics::labelled_node(labels);
        metrics.offers(resource, 4).sees_idle(0..seen_cards);
        assert_eq!(with_pods(metrics, resource, 1, 2).bills(), "a 1.00, b 2.00", "{labels}");
    }
}

#[test]
fn a_node_may_offer_some_cards_whole_and_others_in_time_slices() {
    let mut metrics = Metrics::labelled_node("gpu_count=2,gpu_replicas=4");
    metrics.offers("gpu", 1).offers("gpu_shared", 4);
    metrics.running("whole", "b").asks("gpu", 1);
    assert_eq!(with_pods(metrics, "gpu_shared", 1, 0).bills(), "a 1.00, b 4.00");
}

#[test]
fn a_node_that_is_sliced_within_an_hour_bills_each_pod_as_it_found_it() {
    let mut metrics = Metrics::default();
    for (minutes, replicas) in [(590..630, 1), (630..730, 4)] {
        let labels = format!(
            "node=n1,label_nvidia_com_gpu_count=1,label_nvidia_com_gpu_replicas={replicas}"
        );
        metrics.series("kube_node_labels", &labels, minutes.clone(), |_| 1);
        metrics.series(
            "kube_node_status_capacity",
            "node=n1,resource=nvidia_com_gpu",
            minutes,
            |_| replicas,
        );
    }
    metrics.pod("before", 600..615).of_team("a").asks("gpu", 1);
    metrics.pod("after", 630..720).of_team("b").asks("gpu", 1);
    assert_eq!(metrics.bills(), "a 0.50, b 0.75");
}

#[test]
fn mig_slices_may_be_time_sliced_under_either_strategy() {
    let single = format!("gpu_product={H100}-MIG-1g.10gb-SHARED,gpu_count=7,gpu_replicas=4");
    let mixed = format!("gpu_product={H100},gpu_count=1");
    let labelled = format!("{mixed},mig_1g_10gb_count=7,mig_1g_10gb_replicas=4");
    for (labels, resource, seen_slices) in [
        (&*single, "gpu", 0),
        ("other=x", "gpu", 7),
        (&mixed, "mig_1g_10gb", 7),
        (&mixed, "mig_1g_10gb_shared", 7),
        (&labelled, "mig_1g_10gb", 0),
    ] {
        let mut metrics = Metrics::labelled_node(labels);
        metrics.offers(resource, 28).sees_slices("1g.10gb", seen_slices);
        assert_eq!(with_pods(metrics, resource, 7, 14).bills(), "a 1.00, b 2.00", "{labels}");
    }
}

#[test]
fn a_card_may_have_two_four_or_seven_slices() {
    for (product, profile, offered, bills) in [
        ("NVIDIA-RTX-PRO-5000-Blackwell", "1g_12gb", 4, "a 1.00, b 1.00"),
        ("NVIDIA-RTX-PRO-4500-Blackwell", "1g_16gb", 2, "a 2.00, b 2.00"),
        ("NVIDIA-H100-NVL", "1g_12gb", 7, "a 0.57, b 0.57"),
    ] {
        let mut metrics = Metrics::labelled_node(&format!("gpu_product={product},gpu_count=1"));
        let resource = format!("mig_{profile}");
        metrics.offers(&resource, offered);
        assert_eq!(with_pods(metrics, &resource, 1, 1).bills(), bills, "{product}");
    }
}

#[test]
fn hami_gives_the_larger_of_its_cores_and_its_memory() {
    let mut metrics = Metrics::labelled_node("gpu_count=4,gpu_memory=81920,gpu_replicas=1");
    metrics.offers("gpu", 40).sees_idle(0..4);
    metrics
        .running("quarter", "a")
        .asks("gpu", 1)
        .asks("gpucores", 25)
        .asks("gpumem_percentage", 25);
    metrics.running("cores", "a").asks("gpu", 1).asks("gpucores", 50).asks("gpumem", 8192);
    metrics.running("memory", "b").asks("gpu", 2).asks("gpumem", 20480);
    metrics.running("whole", "b").asks("gpu", 1);
    assert_eq!(metrics.bills(), "a 3.00, b 6.00");
}

#[test]
fn a_resource_claim_is_billed_by_the_cards_that_its_pod_is_seen_on() {
    let mut metrics = Metrics::labelled_node("gpu_count=4");
    metrics.running("p", "a").with("kube_pod_resourceclaim_info", "claim_name=gpu", 1);
    metrics.running("q", "b").with("kube_pod_resourceclaim_info", "claim_name=x", 1);
    metrics.running("no-gpu", "b").with("kube_pod_resourceclaim_info", "claim_name=rdma-nic", 1);
    metrics.sees_pod("p", 0..2).sees_pod("q", 2..3).sees_idle(3..4);
    assert_eq!(metrics.bills(), "a 8.00, b 4.00");
}

#[test]
fn the_book_can_say_what_another_plugins_resource_is() {
    let mut metrics = Metrics::labelled_node("other=x");
    for (team, resource) in
        [("a", "amd_com_gpu"), ("b", "example_com_half_gpu"), ("b", "example_com_gpu_licence")]
    {
        let labels = format!("container=main,resource={resource}");
        metrics.running(team, team).with("kube_pod_container_resource_limits", &labels, 1);
    }
    metrics.has_gap("amd_com_gpu");
    let shares =
        "[prometheus]\nshares = { \"amd.com/gpu\" = 1, half_gpu = \"1/2\", gpu_licence = 0 }\n";
    assert_eq!(metrics.collected(shares).team_bills(), "a 4.00, b 2.00");
}

#[test]
fn an_ordinary_cluster_has_no_gap() {
    let mut metrics = Metrics::whole_cards(8);
    // The exporters lag behind each other, and dcgm-exporter still names a pod that has completed.
    metrics.pod("first", 600..630).of_team("a").asks("gpu", 1);
    metrics.pod("second", 630..660).of_team("b").asks("gpu", 1);
    metrics.sees(0, "namespace=ml,pod=first", 602..633).sees(
        0,
        "namespace=ml,pod=second",
        633..662,
    );
    let done = metrics.pod("done", 600..730).of_team("a").asks("gpu", 1);
    done.phase("Running", 600..615).phase("Succeeded", 615..730).completes(615);
    metrics.sees_pod("done", 1..2).silence("UUID=\"GPU-1\"", 590..600);
    // No exporter ever names this pod's card, and another pod is there for one scrape.
    metrics.pod("unseen", 645..705).of_team("b").asks("gpu", 2);
    metrics.pod("brief", 659..660).of_team("a").asks("gpu", 1);
    let queued = "namespace=ml,pod=queued,resource=nvidia_com_gpu";
    metrics.series("kube_pod_container_resource_requests", queued, ALWAYS, |_| 64);
    metrics.running("network", "a").asks("hostdev", 1).asks("rdma_a100", 1);
    metrics.sees_idle(2..8).silence("kube_", 670..673);
    // The device plugin restarts.
    metrics.series("kube_node_status_capacity", "node=n1,resource=nvidia_com_gpu", 680..690, |_| 0);
    assert_eq!(metrics.bills(), "a 1.50, b 5.00");
    assert_eq!(metrics.silence("DCGM", ALWAYS).bills(), "a 1.50, b 5.00");
}
