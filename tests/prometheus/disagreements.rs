//! Where pods, nodes and cards tell different stories, the hours are a gap.

use super::lab::{ENERGY, Metrics, card};
use super::sketch::{ALWAYS, H100};

/// Its pod holds all of the node's eight cards.
fn full_node() -> Metrics {
    let mut metrics = Metrics::whole_cards(8);
    metrics.running("p", "a").asks("gpu", 8);
    metrics
}

#[test]
fn a_silent_shard_is_a_gap_by_any_sign_of_it() {
    let of_pod = "uid=\"u590\"";
    full_node().silence(of_pod, 611..710).has_gap("a shard may have been silent");
    full_node().sees_pod("p", 0..8).silence(of_pod, 611..730).has_gap("ml/p is on a GPU");

    let mut down = full_node();
    for (shard, until) in [(0, 730), (1, 611)] {
        let target = format!("job=kube-state-metrics,instance=shard-{shard}");
        down.series("up", &target, ALWAYS, |minute| i64::from(minute < until));
    }
    // One of two replicas may go down, while the other shows the pod.
    assert_eq!(down.bills(), "a 32.00");
    down.silence(of_pod, 611..730).has_gap("went down");

    let mut counted = full_node();
    counted.series("kube_state_metrics_total_shards", "instance=shard-0", ALWAYS, |_| 2);
    counted.has_gap("a shard of kube-state-metrics did not answer");
    counted.series("kube_state_metrics_total_shards", "instance=shard-1", ALWAYS, |_| 2);
    assert_eq!(counted.bills(), "a 32.00");
}

#[test]
fn a_pod_on_a_node_that_is_not_shown_is_a_gap() {
    let mut metrics = Metrics::whole_cards(8);
    metrics.pod_with("p", "node=n2", ALWAYS).asks("gpu", 1);
    metrics.has_gap("its node is not seen to offer");
}

#[test]
fn a_resource_claim_on_no_known_card_is_a_gap() {
    for name in ["gpu", "accelerator"] {
        let mut metrics = Metrics::labelled_node("gpu_count=1");
        metrics.running("p", "a").with(
            "kube_pod_resourceclaim_info",
            &format!("claim_name={name}"),
            1,
        );
        metrics.sees_idle(0..1).has_gap("KUBERNETES_ENABLE_DRA");
    }
}

#[test]
fn an_offer_that_labels_and_cards_do_not_explain_is_a_gap() {
    for (labels, resource, offered) in [
        // Time-slicing, or HAMi with a whole card.
        ("gpu_count=1", "gpu", 4),
        ("gpu_count=8,gpu_replicas=4", "gpu", 8),
        ("gpu_count=1,gpu_replicas=2", "gpu", 8),
        ("other=x", "gpu", 80),
        ("other=x", "gpu_shared", 4),
        ("gpu_count=1", "mig_1g_10gb", 28),
    ] {
        let mut metrics = Metrics::labelled_node(labels);
        metrics.offers(resource, offered).running("p", "a").asks(resource, 1);
        metrics.has_gap("how many make one device");
    }
}

#[test]
fn a_slice_of_an_unknown_card_is_a_gap_until_the_book_gives_its_share() {
    let mut metrics = Metrics::labelled_node("gpu_product=NVIDIA-Z900,gpu_count=1");
    metrics.offers("mig_1g_24gb", 2).running("p", "b").asks("mig_1g_24gb", 1);
    metrics.has_gap("MIG slice");
    let book = metrics.collected("[prometheus]\nshares = { \"Z900 1g.24gb\" = \"0.5\" }\n");
    assert_eq!(book.team_bills(), "b 2.00");
}

#[test]
fn pods_that_are_seen_on_other_devices_than_they_ask_for_are_a_gap() {
    let mut more = Metrics::whole_cards(8);
    more.running("p", "a").annotated("gpu_fraction=0.1");
    more.sees_pod("p", 0..8).has_gap("is seen on more GPUs");

    let mut together = Metrics::whole_cards(2);
    for pod in ["p", "q"] {
        together.running(pod, "a").asks("gpu", 1);
        together.sees_pod(pod, 0..1);
    }
    together.sees_idle(1..2).has_gap("more than the device");

    let mut larger = Metrics::labelled_node("gpu_count=1");
    larger.running("p", "a").asks("mig_1g_10gb", 1);
    larger.sees(0, "GPU_I_PROFILE=3g.40gb,GPU_I_ID=1,namespace=ml,pod=p", ALWAYS);
    larger.has_gap("another MIG profile");
}

#[test]
fn pods_that_hold_more_than_their_node_has_are_a_gap() {
    let mut asked = full_node();
    asked.running("q", "b").asks("gpu", 1);
    asked.has_gap("than it offers");
    let mut shared = full_node();
    shared.running("q", "b").annotated("gpu_fraction=0.5");
    shared.has_gap("more than its 8 GPUs");
}

#[test]
fn a_share_and_a_reservation_need_each_other() {
    let mut hidden = Metrics::whole_cards(1);
    let reserving = "namespace=kai-resource-reservation,pod=r,node=n1,resource=nvidia_com_gpu";
    hidden.series("kube_pod_container_resource_requests", reserving, ALWAYS, |_| 1);
    hidden.has_gap("--metric-annotations-allowlist");
    hidden.running("p", "b").annotated("gpu_fraction=0.5");
    assert_eq!(hidden.bills(), "b 2.00");

    let mut unread = Metrics::whole_cards(1);
    let pod = unread.running("p", "a").annotated("gpu_fraction=0.5");
    pod.with("kube_pod_scheduler", "name=default-scheduler", 1);
    unread.has_gap("default-scheduler placed it");
}

#[test]
fn an_uncertain_model_is_a_gap_where_the_book_prices_by_model() {
    let step = |sku: &str| {
        format!(
            "[[step]]\nname = \"more\"\npolicy = \"rate-card\"\npool = \"gpu\"\nparams = {{ rates = [{{ sku = \"{sku}\", price = \"1\" }}, {{ sku = \"*\", price = \"0\" }}] }}\n"
        )
    };
    for (labels, cause) in [("gpu_count=1", "unknown model"), ("gpu_product=A100", "A100-80GB")] {
        let mut metrics = Metrics::labelled_node(labels);
        metrics.running("p", "a").asks("gpu", 1);
        metrics
            .collected(&step("A100-80GB"))
            .run("run 2026-01")
            .exits(3)
            .says(&["usage_gap", cause]);
    }
    let mut ada = Metrics::labelled_node("gpu_product=NVIDIA-RTX-6000-Ada-Generation");
    ada.running("p", "a").asks("gpu", 1);
    assert_eq!(ada.collected(&step("RTX6000Ada")).team_bills(), "a 6.00");
    assert_eq!(ada.collected(&step("RTX6000")).team_bills(), "a 4.00");
}

#[test]
fn energy_that_was_read_in_part_is_a_gap_where_the_book_bills_it() {
    let mut metrics = Metrics::whole_cards(1);
    metrics.running("p", "a").asks("gpu", 1);
    metrics.series(ENERGY, &card("GPU-0", H100, "n1"), 590..691, |minute| minute * 6_000_000);
    assert_eq!(metrics.bills(), "a 4.00");
    let step = "[[step]]\nname = \"power\"\npolicy = \"energy\"\npool = \"power\"\nparams = { price = \"10\" }\n";
    metrics.collected(step).run("run 2026-01").exits(3).says(&["usage_gap", "energy readings"]);
    let skipping = step.replace("price", "missing = \"skip\", price");
    assert_eq!(metrics.collected(&skipping).team_bills(), "a 5.50");
}
