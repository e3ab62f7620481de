//! Another system's columns and units, as the book maps them.

use crate::outcome::assert_says;
use crate::support::Folder;

const MAPPING: &str = r#"
[[files]]
path = "usage/usage.csv"
skip = { began = "", state = ["cancel*"] }
ignore = ["cpu*"]
[files.columns]
id = ["pod", "try"]
start = { column = "began", unit = "s", since = 2026-01-01T00:00:00Z }
end = { column = "minutes", unit = "min", since = "start" }
sku = { column = "model", value = "T4", values = { "H100*" = "H100" } }
gpu_fraction = { column = "milli", scale = 0.001 }
energy_kwh = { column = "joules", scale = "1/3600000" }
memory_used = { column = "mib", unit = "Mi" }
class = { column = "qos", values = { BE = "spot", "*" = "on-demand" } }
cost_center = { value = "a" }
label.qos = "qos"
"#;

const FOREIGN_CSV: &str = "Pod;Try;began;minutes;model;milli;joules;mib;qos;state;cpu_milli\n\
    p;1;86400;90;H100|A100;460;4442400;2048;BE;done;1\n\
    p;2;0;2:00:00;;1000;;;LS;done;1\n\
    p;3;;;;1000;;;LS;pending;1\n\
    p;4;0;5;;1000;;;LS;Cancelled;1\n";

#[test]
fn a_column_that_may_be_ours_is_refused_until_the_book_says_what_it_is() {
    let clean =
        Folder::with_usage("id,start,end,sku,cost_center\nu1,2026-01-05,2026-01-06,H100,a\n")
            .read()
            .facts();
    for heading in ["GPUs", "gpu_cuont", "GPU count (max)"] {
        let folder = Folder::with_usage(format!(
            "id,start,end,sku,cost_center,{heading},note\nu1,2026-01-05,2026-01-06,H100,a,2,x\n"
        ));
        folder.read().assert_refused(&[heading, "close to `gpu_count`"]);
        let outcome = folder.add_entry("usage/*", &format!("ignore = \"{heading}\"")).read();
        assert!(outcome.warnings.iter().any(|warning| warning.contains("column `note`")));
        assert_eq!(outcome.facts(), clean);
    }
}

#[test]
fn a_foreign_file_is_mapped_onto_our_columns_and_units() {
    let clean = Folder::with_usage(
        "id,start,end,sku,cost_center,gpu_fraction,energy_kwh,memory_used,class,label.qos\n\
        p 1,2026-01-02T00:00:00Z,2026-01-02T01:30:00Z,H100,a,0.46,1.234,2Gi,spot,BE\n\
        p 2,2026-01-01T00:00:00Z,2026-01-01T02:00:00Z,T4,a,1,,,on-demand,LS\n",
    );
    let clean = clean.read().facts();
    assert_eq!(clean.ids(), ["p 1", "p 2"]);
    let json = r#"[{"pod":"p","try":1,"began":86400,"minutes":90,"model":"H100","milli":460,"joules":4442400,"mib":2048,"qos":"BE","cpu":{}},
        {"pod":"p","try":2,"began":0,"minutes":120,"milli":1000,"qos":"LS"}, {"pod":"p","try":3}]"#;
    for file in [FOREIGN_CSV, json] {
        let folder = Folder::with_usage(file);
        let outcome = folder.add_at_end(MAPPING).read();
        assert!(outcome.warnings.is_empty(), "{:?}", outcome.warnings);
        assert_eq!(outcome.facts(), clean);
        assert_eq!(folder.open().unwrap().reading.unused(&["usage/usage.csv"]).count(), 0);
    }
}

#[test]
fn a_mistake_in_a_mapping_is_named() {
    let mistaken = |right: &str, wrong: &str| {
        let folder = Folder::with_usage(FOREIGN_CSV);
        folder.add_at_end(&MAPPING.replace(right, wrong));
        folder
    };
    mistaken("\"milli\"", "\"mili\"").read().assert_refused(&["did you mean `milli`"]);
    mistaken("gpu_fraction =", "gpu_fration =")
        .read()
        .assert_refused(&["did you mean `gpu_fraction`"]);
    assert_says(mistaken("\"min\"", "\"weeks\"").open(), &["needs a `unit` of time"]);
    assert_says(
        mistaken("unit = \"s\"", "unit = \"d\", value = 0, scale = 2").open(),
        &["not both"],
    );

    let elsewhere = mistaken("usage/usage.csv", "usage/other.csv");
    elsewhere.read().assert_refused(&["usage.csv:1"]);
    let book = elsewhere.open().unwrap();
    assert_eq!(book.reading.unused(&["usage/usage.csv"]).collect::<Vec<_>>(), ["usage/other.csv"]);
}
