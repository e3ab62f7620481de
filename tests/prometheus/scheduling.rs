//! Which team pays for a pod, and whether as spot, by KAI's rules.

use super::lab::{Metrics, Pod};
use super::sketch::ALWAYS;

/// A GPU costs 4.00 in all, and 1.00 as spot.
const SPOT: &str = "[[step]]\nname = \"spot\"\npolicy = \"spot-discount\"\npool = \"gpu\"\nparams = { discount = \"0.75\" }\n";

/// A pod with one GPU, whose owner has that kind and name.
fn owned<'a>(metrics: &'a mut Metrics, kind: &str, name: &str) -> Pod<'a> {
    let info = format!("node=n1,created_by_kind={kind},created_by_name={name}");
    metrics.pod_with(&format!("{name}-pod"), &info, ALWAYS).asks("gpu", 1)
}

fn owner(metrics: &mut Metrics, metric: &str, labels: &str) {
    metrics.series(metric, &format!("namespace=ml,{labels}"), ALWAYS, |_| 1);
}

fn bills(metrics: &Metrics) -> String {
    metrics.collected(SPOT).team_bills()
}

#[test]
fn a_pod_with_no_class_has_that_of_its_kind_of_workload() {
    let mut metrics = Metrics::whole_cards(8);
    owned(&mut metrics, "Job", "job").of_team("a");
    owned(&mut metrics, "PyTorchJob", "torch").of_team("a");
    owned(&mut metrics, "StatefulSet", "set").of_team("a");
    owned(&mut metrics, "ReplicaSet", "bare").of_team("a");
    owner(&mut metrics, "kube_replicaset_owner", "replicaset=bare,owner_kind=<none>");
    owned(&mut metrics, "Job", "unlabelled").with("kube_pod_scheduler", "name=kai-scheduler", 1);

    owned(&mut metrics, "ReplicaSet", "web-5d4f").of_team("b");
    owned(&mut metrics, "StatefulSet", "lab").labelled("kai_scheduler_queue=b,notebook_name=lab");
    let plain = owned(&mut metrics, "Job", "plain").of_team("b");
    plain.with("kube_pod_scheduler", "name=default-scheduler", 1);
    assert_eq!(bills(&metrics), "a 5.00, b 12.00");
}

#[test]
fn the_owners_class_and_preemptibility_beat_the_pods() {
    let mut metrics = Metrics::whole_cards(8);
    owned(&mut metrics, "Job", "raised")
        .labelled("kai_scheduler_queue=a,priority_class_name=train");
    owner(&mut metrics, "kube_job_labels", "job_name=raised,label_priority_class_name=build");
    owned(&mut metrics, "Job", "kept")
        .labelled("kai_scheduler_queue=a,kai_scheduler_preemptibility=preemptible");
    let kept = "job_name=kept,label_kai_scheduler_preemptibility=non-preemptible";
    owner(&mut metrics, "kube_job_labels", kept);

    owned(&mut metrics, "ReplicaSet", "web-5d4f").of_team("b");
    owner(&mut metrics, "kube_deployment_labels", "deployment=web,label_priority_class_name=train");
    assert_eq!(bills(&metrics), "a 8.00, b 1.00");
}

#[test]
fn the_queue_is_the_top_owners() {
    let mut metrics = Metrics::whole_cards(8);
    let in_b = "label_kai_scheduler_queue=b";
    owned(&mut metrics, "Job", "job").of_team("a");
    owner(&mut metrics, "kube_job_labels", &format!("job_name=job,{in_b}"));
    owned(&mut metrics, "ReplicaSet", "odd");
    owner(
        &mut metrics,
        "kube_replicaset_owner",
        "replicaset=odd,owner_kind=Deployment,owner_name=web",
    );
    owner(&mut metrics, "kube_deployment_labels", &format!("deployment=web,{in_b}"));
    let by_metric = metrics.pod("db-0", ALWAYS).asks("gpu", 1);
    by_metric.with("kube_pod_owner", "owner_kind=StatefulSet,owner_name=db", 1);
    owner(&mut metrics, "kube_statefulset_labels", &format!("statefulset=db,{in_b}"));

    // A Job of the same name in another namespace is another Job.
    owned(&mut metrics, "Job", "twin").of_team("a");
    metrics.series("kube_job_labels", &format!("namespace=x,job_name=twin,{in_b}"), ALWAYS, |_| 1);
    assert_eq!(bills(&metrics), "a 1.00, b 6.00");
}
