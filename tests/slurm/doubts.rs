//! Where an export leaves an amount in doubt, its hours are a gap.

use super::types::job;
use super::{HEADER, book, import};
use crate::support::TestBook;

const AMEND: &str = "import sacct jobs.txt --amend --reason corrected";

#[track_caller]
fn assert_gap(book: &TestBook, cause: &str) {
    book.run("run 2026-01").exits(3).says(&["usage_gap", cause]);
}

#[test]
fn gpus_of_no_type_block_a_book_that_prices_by_model() {
    let book = book("[slurm]\n");
    book.edit("book.toml", "rates = [", "rates = [{ sku = \"A100\", price = \"1\" }, ");
    import(&book, &(job(1, "a", "gres/gpu=1") + &job(2, "b", "gres/gpu:a100=2")));
    assert_gap(&book, "AccountingStorageTRES");
    book.edit("book.toml", "[slurm]", "[slurm]\nsku = \"A100\"").json(AMEND);
    assert_eq!(book.team_bills(), "a 7.00, b 14.00");
}

#[test]
fn gpus_of_no_type_in_a_mig_partition_block() {
    let book = book("[slurm]\n");
    let text = "JobID|Account|Partition|Start|End|AllocTRES\n1|b|gpu-mig|2026-01-05T00:00:00|2026-01-05T07:00:00|gres/gpu=1\n";
    book.write("jobs.txt", text).json("import sacct jobs.txt");
    assert_gap(&book, "MIG partition");
    book.edit("book.toml", "[slurm]", "[slurm]\nshares = { gpu-mig = \"1/7\" }").json(AMEND);
    assert_eq!(book.team_bills(), "b 2.00");
}

#[test]
fn steps_without_their_job_block() {
    let book = book("");
    import(&book, &job(1, "a", "gres/gpu=1").replacen('1', "1.0", 1));
    assert_gap(&book, "sacct -X");
    book.write("jobs.txt", format!("{HEADER}{}", job(1, "a", "gres/gpu=1"))).json(AMEND);
    assert_eq!(book.team_bills(), "a 14.00");
}

#[test]
fn a_stored_day_with_another_amount_blocks_until_it_is_amended() {
    let book = book("[slurm]\nshards_per_gpu = 32\n");
    import(&book, &job(1, "a", "gres/shard=8"));
    book.edit("book.toml", "= 32", "= 8").json("import sacct jobs.txt");
    assert_gap(&book, "--amend");
    book.json(AMEND);
    assert_eq!(book.team_bills(), "a 14.00");
}

#[test]
fn a_runaway_jobs_days_go_once_its_end_is_set_back() {
    for (end, bills) in [("05T18", "b 14.00"), ("06T01", "a 14.00, b 14.00")] {
        let book = book("");
        let other = job(8, "b", "gres/gpu=1");
        import(
            &book,
            &format!("7|a|RUNNING|2026-01-05T18:00:00|Unknown|4-00:00:00|gres/gpu=1\n{other}"),
        );
        import(
            &book,
            &format!("7|a|COMPLETED|2026-01-05T18:00:00|2026-01-{end}:00:00||gres/gpu=1\n{other}"),
        );
        assert_gap(&book, "--amend");
        book.json(AMEND);
        assert_eq!(book.team_bills(), bills);
    }
}

#[test]
fn an_older_export_takes_nothing_from_a_later_run_of_its_job() {
    let book = book("");
    let first = job(7, "a", "gres/gpu=1");
    import(
        &book,
        &format!("{first}7|a|COMPLETED|2026-01-05T07:00:00|2026-01-07T00:00:00||gres/gpu=1\n"),
    );
    book.write("jobs.txt", format!("{HEADER}{first}")).json(AMEND);
    assert_eq!(book.team_bills(), "a 96.00");
}

#[test]
fn a_day_that_no_export_of_a_busy_cluster_covers_blocks() {
    let export = |day: u32| -> String {
        let job = |hour| {
            let at = format!("2026-01-{day:02}T{hour:02}");
            format!("{day}{hour:02}|a|COMPLETED|{at}:00:00|{at}:30:00||gres/gpu=1\n")
        };
        (2..22).map(job).collect()
    };
    let book = book("");
    for day in [5, 6] {
        import(&book, &export(day));
    }
    assert_eq!(book.team_bills(), "a 40.00");
    import(&book, &export(8));
    assert_gap(&book, "no export of sacct");
    import(&book, &export(7));
    assert_eq!(book.team_bills(), "a 80.00");
    // A few jobs say nothing of how long the cluster may be idle.
    import(&book, "9|b|COMPLETED|2026-01-20T00:00:00|2026-01-20T01:00:00||gres/gpu=1\n");
    assert_eq!(book.team_bills(), "a 80.00, b 2.00");
}

#[test]
fn an_export_may_have_a_thousand_clusters() {
    for (clusters, status) in [(1000, 0), (1001, 1)] {
        let job = |number| format!("c{number}|1|1767571200|1767574800|gres/gpu=1\n");
        let jobs: String = (0..clusters).map(job).collect();
        let book = book("");
        book.write("jobs.txt", format!("Cluster|JobID|Start|End|AllocTRES\n{jobs}"));
        book.run("import sacct jobs.txt --dry-run").exits(status);
    }
}
