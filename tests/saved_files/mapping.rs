//! Another system's columns, units and time zone, as the book maps them.

use super::{at_end, digest, usage_book};
use crate::support::COLUMNS;

#[test]
fn a_column_that_may_be_ours_is_refused_until_the_book_says_what_it_is() {
    for heading in ["GPUs", "gpu_cuont", "GPU count (max)"] {
        let book = usage_book(format!(
            "id,start,end,sku,cost_center,{heading},note\nu1,2026-01-05,2026-01-06,H100,a,2,x\n"
        ));
        book.run("run 2026-01").exits(1).says(&[heading, "close to `gpu_count`"]);
        at_end(&book, &format!("[[files]]\npath = \"usage/*\"\nignore = \"{heading}\""));
        book.run("run 2026-01").exits(0).says(&["48.00", "column `note`"]);
    }
}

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

#[test]
fn a_foreign_file_is_mapped_onto_our_columns_and_units() {
    let clean = digest(&usage_book(
        "id,start,end,sku,cost_center,gpu_fraction,energy_kwh,memory_used,class,label.qos\n\
        p 1,2026-01-02T00:00:00Z,2026-01-02T01:30:00Z,H100,a,0.46,1.234,2Gi,spot,BE\n\
        p 2,2026-01-01T00:00:00Z,2026-01-01T02:00:00Z,T4,a,1,,,on-demand,LS\n",
    ));
    let csv = "Pod;Try;began;minutes;model;milli;joules;mib;qos;state;cpu_milli\n\
        p;1;86400;90;H100|A100;460;4442400;2048;BE;done;1\n\
        p;2;0;2:00:00;;1000;;;LS;done;1\n\
        p;3;;;;1000;;;LS;pending;1\n\
        p;4;0;5;;1000;;;LS;Cancelled;1\n";
    let json = r#"[{"pod":"p","try":1,"began":86400,"minutes":90,"model":"H100","milli":460,"joules":4442400,"mib":2048,"qos":"BE","cpu":{}},
        {"pod":"p","try":2,"began":0,"minutes":120,"milli":1000,"qos":"LS"}, {"pod":"p","try":3}]"#;
    for file in [csv, json] {
        let book = usage_book(file);
        at_end(&book, MAPPING);
        assert_eq!(
            (book.run("check").exits(0).stderr, digest(&book)),
            (String::new(), clean.clone())
        );
    }
    let mistakes = [
        ("\"milli\"", "\"mili\"", "did you mean `milli`"),
        ("gpu_fraction =", "gpu_fration =", "did you mean `gpu_fraction`"),
        ("\"min\"", "\"weeks\"", "needs a `unit` of time"),
        ("unit = \"s\"", "unit = \"d\", value = 0, scale = 2", "not both"),
        ("path = \"usage/usage.csv\"", "path = \"usage/other.csv\"", "applies to none"),
    ];
    for (right, wrong, message) in mistakes {
        let book = usage_book(csv);
        at_end(&book, &MAPPING.replace(right, wrong));
        book.run("check").exits(1).says(&[message]);
    }
}

#[test]
fn a_file_may_have_its_own_time_zone() {
    let book = usage_book(format!("{COLUMNS}u1,2026-02-01 07:00,2026-02-01 10:00,H100,a\n"));
    at_end(&book, "[[files]]\npath = \"usage.csv\"\ntimezone = \"Asia/Tokyo\"");
    assert_eq!(book.total(), "4.00");
}
