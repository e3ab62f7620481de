//! The share and the SKU that a GPU's type stands for.

use super::{HEADER, book, import};

/// A job of seven hours, for which a GPU costs 14.00.
pub fn job(id: u32, account: &str, tres: &str) -> String {
    format!("{id}|{account}|COMPLETED|2026-01-05T00:00:00|2026-01-05T07:00:00|07:00:00|{tres}\n")
}

#[test]
fn an_export_with_no_gpu_at_all_is_refused() {
    let book = book("");
    let jobs = [job(1, "a", "cpu=8"), job(2, "b", "cpu=8,gres/gpumem=0")].concat();
    book.pipe("import sacct -", &format!("{HEADER}{jobs}"))
        .exits(1)
        .says(&["AccountingStorageTRES"]);
    assert_eq!(book.count("log"), 0);
    assert_eq!(import(&book, "3|a|PENDING|Unknown|Unknown|00:00:00|\n")["added"], 0);
}

#[test]
fn shards_are_counted_by_the_gpu_and_not_by_the_node() {
    let jobs = job(1, "a", "gres/shard=2") + &job(2, "b", "gres/shard:a100_3g=4");
    book("")
        .pipe("import sacct -", &format!("{HEADER}{jobs}"))
        .exits(1)
        .says(&["Count=32 on four GPUs is 8"]);
    let book = book("[slurm]\nshards_per_gpu = 8\n");
    import(&book, &jobs);
    assert_eq!(book.team_bills(), "a 3.50, b 3.00");
}

#[test]
fn a_slice_is_its_share_however_the_site_names_it() {
    for (first, second, bills) in [
        ("a100_1g", "a100l.2", "a 2.00, b 4.00"),
        ("rtxpro6000_1g.24gb", "a30_2g", "a 3.50, b 7.00"),
        ("3g.40gb", "a100_80g", "a 6.00, b 14.00"),
    ] {
        let book = book("");
        let typed = |model| format!("gres/gpu=1,gres/gpu:{model}=1");
        import(&book, &(job(1, "a", &typed(first)) + &job(2, "b", &typed(second))));
        assert_eq!(book.team_bills(), bills);
    }
}

#[test]
fn a_slice_of_unknown_size_is_refused_until_the_book_gives_it() {
    let jobs = job(1, "a", "gres/gpu:a100_mig=1") + &job(2, "b", "gres/gpu:h100_20gb=1");
    let refused = book("").pipe("import sacct -", &format!("{HEADER}{jobs}"));
    refused.exits(1).says(&["stdin:2", "stdin:3", "shares = { \"a100_mig\""]);
    let book = book("[slurm]\nshares = { a100_mig = \"1/7\", h100_20gb = \"2/7\" }\n");
    import(&book, &jobs);
    assert_eq!(book.team_bills(), "a 2.00, b 4.00");
}

#[test]
fn a_model_finds_its_rate_under_any_spelling_and_an_ada_card_is_another() {
    let book = book("");
    let rates =
        "{ sku = \"RTX6000\", price = \"0.5\" }, { sku = \"rtx-6000-ada\", price = \"1.5\" }, ";
    book.edit("book.toml", "rates = [", &format!("rates = [{rates}"));
    let jobs = [
        job(1, "a", "gres/gpu:quadro_rtx_6000=1"),
        job(2, "a", "gres/gpu:rtx6000=1"),
        job(3, "b", "gres/gpu:nvidia_rtx_6000_ada_generation=1"),
        job(4, "b", "gres/gpu:rtx_pro_6000=1"),
    ];
    import(&book, &jobs.concat());
    assert_eq!(book.team_bills(), "a 7.00, b 24.50");
}

#[test]
fn an_account_that_is_not_utf_8_is_refused() {
    let text = format!("{HEADER}{}", job(1, "caf?", "gres/gpu=1"));
    let bytes: Vec<u8> = text.bytes().map(|byte| if byte == b'?' { 0xe9 } else { byte }).collect();
    book("")
        .write("jobs.txt", bytes)
        .run("import sacct jobs.txt")
        .exits(1)
        .says(&["jobs.txt:2", "UTF-8"]);
}
