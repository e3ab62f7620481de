//! `import sacct`.

mod doubts;
mod types;

use std::io::Write;

use proptest::prelude::*;

use crate::support::{COLUMNS, FLAT, TestBook, items, seeded};

const HEADER: &str = "JobID|Account|State|Start|End|Elapsed|AllocTRES\n";
const TWO_HOURS: &str = "COMPLETED|2026-01-05T10:00:00|2026-01-05T12:00:00|02:00:00";

fn book(more: &str) -> TestBook {
    TestBook::new(&format!("{FLAT}{more}"), COLUMNS)
}

fn import(book: &TestBook, rows: &str) -> serde_json::Value {
    book.write("jobs.txt", format!("{HEADER}{rows}")).json("import sacct jobs.txt")
}

/// Each record of a dry run, as those fields.
fn records(book: &TestBook, text: &str, fields: &str) -> Vec<String> {
    let printed = book.write("jobs.txt", text).json("import sacct jobs.txt --dry-run");
    let show = |record: &serde_json::Value| {
        let cells: Vec<_> =
            fields.split(' ').map(|field| record[field].as_str().unwrap_or("-")).collect();
        cells.join(" ")
    };
    items(&printed).iter().map(show).collect()
}

#[test]
fn each_way_of_holding_gpus_is_counted_once() {
    let book = book(
        "[slurm]\nshards_per_gpu = { A100 = 8, \"*\" = 4 }\nmps_per_gpu = 100\nsku = \"T4\"\n",
    );
    let allocations = [
        "cpu=8,gres/gpu=4,gres/gpu:a100=4,node=2",
        "gres/gpu:nvidia_h100_80gb_hbm3=2",
        "gres/gpu=3,gres/gpu:v100=1",
        "gres/gpu=1,gres/gpu:a100_3g.20gb=1,gres/gpumem=20G,gres/gpuutil=90",
        "gres/shard=2,gres/shard:a100=2",
        "gres/shard=6",
        "gres/mps=50",
        "cpu=4,gres/gpumem=0,gres/gpuutil=0",
    ];
    let rows = (1..).zip(allocations).map(|(id, tres)| format!("{id}|a|{TWO_HOURS}|{tres}\n"));
    let others = format!(
        "1.batch|a|{TWO_HOURS}|gres/gpu=4\n9_[1-5]|a|PENDING|Unknown|Unknown|00:00:00|\n10|a|CANCELLED by 7|None|2026-01-05T12:00:00|00:00:00|gres/gpu=1\n"
    );
    let text = format!("{HEADER}{}{others}", rows.collect::<String>());
    assert_eq!(
        records(&book, &text, "workload sku gpu_count gpu_fraction"),
        [
            "1 A100 4 1",
            "2 H100 2 1",
            "3 T4 2 1",
            "3 V100 1 1",
            "4 A100 1 3/7",
            "5 A100 1 0.25",
            "6 T4 2 0.75",
            "7 T4 1 0.5"
        ]
    );
    book.json("import sacct jobs.txt");
    assert_eq!(book.total(), "46.71");
}

#[test]
fn a_running_job_and_repeated_imports_bill_once() {
    let book = book("");
    let running =
        |elapsed| format!("7|a|RUNNING|2026-01-05T18:00:00|Unknown|{elapsed}|gres/gpu=1\n");
    let ended = "7|a|COMPLETED|2026-01-05T18:00:00|2026-01-08T03:00:00|2-09:00:00|gres/gpu=1\n";
    for (rows, total) in [
        (running("01:00:00"), "0.00"),
        (running("1-01:00:00"), "12.00"),
        (running("1-07:00:00"), "60.00"),
        (running("1-07:00:00") + HEADER + ended + ended, "114.00"),
        (running("1-01:00:00"), "114.00"),
        (ended.to_owned(), "114.00"),
    ] {
        let taken = import(&book, &rows);
        assert_eq!([&taken["amended"], &taken["differing"]], [0, 0]);
        assert_eq!(book.total(), total);
    }
    let printed = book.run("import sacct jobs.txt --dry-run").exits(0).stdout;
    assert_eq!(
        book.pipe("--format json ingest -", &printed).exits(0).json()["loaded"][0]["repeated"],
        4
    );
}

#[test]
fn with_no_elapsed_a_running_job_reaches_as_far_as_the_file_does() {
    let text = "JobID|Start|End|AllocTRES\n1|2026-01-05T18:00:00|Unknown|gres/gpu=1\n2|2026-01-07T01:00:00|2026-01-07T02:00:00|cpu=1\n";
    assert_eq!(records(&book(""), text, "end"), ["2026-01-06T00:00:00Z", "2026-01-07T00:00:00Z"]);
}

#[test]
fn a_requeued_job_pays_for_each_run_and_a_changed_one_never_conflicts() {
    let book = book("");
    let second = |account, end| {
        format!("7|{account}|COMPLETED|2026-01-05T13:00:00|2026-01-05T{end}:00:00||gres/gpu=1\n")
    };
    import(&book, &format!("7|a|{TWO_HOURS}|gres/gpu=1\n{}", second("a", 14)));
    assert_eq!(book.total(), "6.00");
    assert_eq!(import(&book, &second("a", 15))["amended"], 1);
    assert_eq!(import(&book, &second("a", 14))["differing"], 1);
    assert_eq!(import(&book, &second("b", 15))["differing"], 1);
    assert_eq!(book.json("import sacct jobs.txt --amend --reason moved")["amended"], 1);
    let draft = book.json("run 2026-01");
    assert_eq!([&draft["lines"][0]["amount"], &draft["lines"][1]["amount"]], ["4.00", "4.00"]);
}

#[test]
fn local_times_are_told_apart_by_the_elapsed_time() {
    let book = book("");
    book.edit("book.toml", "\"UTC\"", "\"America/New_York\"");
    let row = |id, elapsed| {
        format!("{id}|a|COMPLETED|2026-11-01T01:30:00|2026-11-01T03:00:00|{elapsed}|gres/gpu=1\n")
    };
    let text = format!(
        "{HEADER}{}{}3|a|FAILED|1793511000|1793514600||gres/gpu=1",
        row(1, "02:30:00"),
        row(2, "01:30:00")
    );
    assert_eq!(
        records(&book, &text, "start"),
        ["2026-11-01T05:30:00Z", "2026-11-01T06:30:00Z", "2026-11-01T05:30:00Z"]
    );
    book.pipe("import sacct -", &format!("{HEADER}{}", row(1, "")))
        .exits(1)
        .says(&["stdin:2", "came twice"]);

    import(&book, "4|a|RUNNING|2026-11-01T01:30:00|Unknown|1-00:00:00|gres/gpu=1\n");
    import(&book, "4|a|COMPLETED|2026-11-01T01:30:00|2026-11-02T01:30:00|1-01:00:00|gres/gpu=1\n");
    assert_eq!(book.json("run 2026-11")["total"], "50.00");
}

#[test]
fn the_site_says_its_zone_skus_and_spot_capacity() {
    let book = book(
        "[slurm]\ntimezone = \"Asia/Tokyo\"\ncluster = \"east\"\npartitions = { big = \"H100\" }\nspot = \"low\"\ncost_center = \"user\"\n",
    );
    let text = "JobIDRaw|User|Partition|QOS|Start|End|AllocTRES|\n1|=b|big|low|2026-01-05T10:00:00|2026-01-05T12:00:00|gres/gpu=1|\n";
    assert_eq!(
        records(&book, text, "id start sku class cost_center"),
        ["slurm/east/1/2026-01-05T01:00:00 2026-01-05T01:00:00Z H100 spot =b"]
    );
    book.run("import sacct jobs.txt --dry-run").exits(0).says(&[",'=b,"]);
}

#[test]
fn a_file_may_be_compressed_or_saved_by_another_system() {
    let book = book("");
    let text = format!("\u{feff}{HEADER}1|a|{TWO_HOURS}|gres/gpu=1\n").replace('\n', "\r\n");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(text.replace('|', "|#").as_bytes()).unwrap();
    let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [gzip.finish().unwrap(), utf16, text.into_bytes()] {
        let taken = book.write("jobs", bytes).json("import sacct jobs");
        assert_eq!(taken["added"].as_u64().unwrap() + taken["repeated"].as_u64().unwrap(), 1);
    }
    assert_eq!(book.total(), "4.00");
}

#[test]
fn bad_rows_are_all_listed_and_nothing_is_stored() {
    let book = book("");
    let times = "2026-01-05T10:00:00|2026-01-05T12:00:00";
    let text = format!(
        "JobID|JobName|Account|Comment|Start|End|AllocTRES\n1|x|a||{times}|gres/gpu=1\n2|cut\n3|x|a||{times}|gres/shard=1\n\
         4|x|b|a||{times}|gres/gpu=1\n5|x|a||01/05|Unknown|gres/gpu=1\n6|x|a||{times}|gres/gpu=many\n\
         7|x|a||2026-01-06T00:00:00|2026-01-05T00:00:00|gres/gpu=1\n"
    );
    book.write("jobs.txt", text).run("import sacct jobs.txt").exits(1).says(&[
        "jobs.txt:3: the row has 2 cells",
        "jobs.txt:4: AllocTRES",
        "shards_per_gpu",
        "jobs.txt:5: free text",
        "jobs.txt:6: Start",
        "jobs.txt:7: AllocTRES: `many`",
        "jobs.txt:8: End",
    ]);
    assert_eq!(book.count("log"), 0);
    for (text, cause) in [
        ("", "empty"),
        ("JobID   Start\n", "parsable"),
        ("JobID|Start|End\n", "no column AllocTRES"),
    ] {
        book.pipe("import sacct -", text).exits(1).says(&[cause, "sacct -a -X -D -P"]);
    }
    book.pipe("import sacct -", &format!("{HEADER}1.0|a|{TWO_HOURS}|gres/gpu=1"))
        .exits(0)
        .says(&["only the steps of 1 job"]);
}

proptest! {
    #![proptest_config(seeded(8))]

    #[test]
    fn free_text_may_hold_delimiters_and_line_breaks(texts in prop::collection::vec(["[a-c|\n\" ]{0,8}"; 2], 20)) {
        let rows = (100..).zip(&texts).map(|(id, [name, line])| format!("{id}|{name}|a|{TWO_HOURS}|gres/gpu=2|{line}\n"));
        let text = format!("JobID|JobName|Account|State|Start|End|Elapsed|AllocTRES|SubmitLine\n{}", rows.collect::<String>());
        let expected: Vec<_> = (100..120).map(|id| format!("{id} a 2")).collect();
        prop_assert_eq!(records(&book(""), &text, "workload cost_center gpu_count"), expected);
    }
}
