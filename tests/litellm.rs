//! Usage from LiteLLM's spend logs. The logs are made up, in the forms that LiteLLM 1.115 writes.

use serde_json::{Value, json};

use crate::support::server::Server;
use crate::support::{COLUMNS, TestBook, bills, items, repository};

const ANN: &str = "ann@example.com";
/// What a log holds, and no record may.
const SECRETS: [&str; 4] = ["the secret plan", "the secret answer", "88dc28d0f030", "203.0.113.7"];
const BILLS: &str = "a=1.4 b=0.5";

/// The dashboard's export of `requests`.
const EXPORT: &str = "Start Time,Status,Request ID,Model,Provider,Model Group,Key Alias,Key Hash,Team,User,End User,Prompt Tokens,Completion Tokens,Total Tokens,Spend (USD),Duration (ms),Session ID\r
2026-01-05T10:00:00.123+00:00,success,r1,hosted_vllm/llama,hosted_vllm,chat,\"'-ci\",88dc28d0f030,a,ann@example.com,,4000000,1000000,5000000,0.1,900,\r
2026-01-31T23:59:59.999+00:00,success,r2,hosted_vllm/llama,hosted_vllm,chat,\"'-ci\",88dc28d0f030,b,ann@example.com,,1000000,500000,1500000,0.1,900,\r
2026-01-06T00:00:00+00:00,success,r1_cache_hit1767657600.5,hosted_vllm/llama,hosted_vllm,chat,\"'-ci\",88dc28d0f030,b,ann@example.com,,4000000,1000000,5000000,0,900,\r
2026-01-07T00:00:00+00:00,success,r4,hosted_vllm/llama,hosted_vllm,chat,\"'-ci\",88dc28d0f030,b,ann@example.com,,0,0,0,0,900,";

fn request(id: &str, start: &str, team: &str, prompt: u64, completion: u64) -> Value {
    json!({
        "request_id": id, "call_type": "acompletion", "api_key": SECRETS[2], "spend": 1.5e-5,
        "total_tokens": prompt + completion, "prompt_tokens": prompt, "completion_tokens": completion,
        "startTime": start, "endTime": "2026-02-01T00:00:01Z", "model": "hosted_vllm/llama",
        "model_group": "chat", "custom_llm_provider": "hosted_vllm", "user": ANN, "end_user": null,
        "team_id": format!("id-of-{team}"), "status": "success", "requester_ip_address": SECRETS[3],
        "metadata": { "user_api_key": SECRETS[2], "user_api_key_alias": "-ci",
            "user_api_key_team_alias": team, "requester_ip_address": SECRETS[3] },
        "messages": [{ "role": "user", "content": format!("{} \"}}\\", SECRETS[0]) }],
        "response": format!("{},\n\"", SECRETS[1]),
    })
}

fn requests() -> Vec<Value> {
    vec![
        request("r1", "2026-01-05T10:00:00.123000Z", "a", 4_000_000, 1_000_000),
        request("r2", "2026-01-31T23:59:59.999000Z", "b", 1_000_000, 500_000),
        request("r1_cache_hit1767657600.5", "2026-01-06T00:00:00Z", "b", 4_000_000, 1_000_000),
        request("r4", "2026-01-07T00:00:00Z", "b", 0, 0),
    ]
}

fn json_lines(rows: &[Value]) -> String {
    rows.iter().map(|row| row.to_string() + "\n").collect()
}

/// As `psql --csv` writes the table, whose times have no offset.
fn table(rows: &[Value]) -> String {
    let columns: Vec<&str> = rows[0].as_object().unwrap().keys().map(String::as_str).collect();
    let mut text = columns.join(",") + "\n";
    for row in rows {
        let cell = |column: &&str| {
            let plain = match &row[*column] {
                Value::Null => String::new(),
                Value::String(time) if column.ends_with("Time") => {
                    time.replace('T', " ").replace('Z', "")
                }
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            format!("\"{}\"", plain.replace('"', "\"\""))
        };
        text += &(columns.iter().map(cell).collect::<Vec<_>>().join(",") + "\n");
    }
    text
}

/// The steps are those of the manual's page. The zone is not UTC, as the table's times are.
fn book(more: &str) -> TestBook {
    let page = std::fs::read_to_string(repository().join("docs/litellm.md")).unwrap();
    let steps = page.split("```toml").nth(1).unwrap().split("```").next().unwrap();
    let book =
        TestBook::new(&format!("[cost_centers]\na = {{}}\nb = {{}}\n{steps}{more}"), COLUMNS);
    book.edit("book.toml", "\"UTC\"", "\"America/New_York\"");
    book.write("log.json", json!(requests()).to_string());
    book
}

fn owed(statement: &Value) -> String {
    let bills = bills(items(&statement["lines"])).into_iter();
    bills.map(|(team, amount)| format!("{team}={amount}")).collect::<Vec<_>>().join(" ")
}

#[test]
fn every_form_of_a_log_gives_the_same_records() {
    let book = book("");
    book.run("import litellm log.json").exits(0).says(&["left out 1 request with no tokens"]);
    let rows = requests();
    let page = |rows: &[Value]| format!("{:#}", json!({ "data": rows, "total": 4 }));
    let mut with_text_metadata = requests();
    for row in &mut with_text_metadata {
        row["metadata"] = row["metadata"].to_string().into();
    }
    for log in [
        format!("\u{feff}{EXPORT}"),
        table(&rows),
        json_lines(&rows),
        json_lines(&with_text_metadata),
        page(&rows[..2]) + &page(&rows[2..]),
    ] {
        let taken = book.pipe("--format json import litellm -", &log).exits(0).json();
        assert_eq!([&taken["added"], &taken["repeated"], &taken["differing"]], [0, 3, 0], "{log}");
    }
    book.pipe("import litellm -", &page(&rows[..2])).exits(0).says(&["2 of the 4 requests"]);
    assert_eq!(owed(&book.json("close 2026-01")), BILLS);
}

#[test]
fn no_prompt_key_or_address_is_kept_and_labels_are_treated() {
    let book = book("[labels]\nhash = [\"user\"]\n");
    let printed = book.json("import litellm log.json --dry-run").to_string();
    assert!(printed.contains(ANN) && SECRETS.iter().all(|secret| !printed.contains(secret)));
    assert_eq!(book.json("import litellm log.json")["added"], 3);
    assert_eq!(book.json("import litellm log.json")["repeated"], 3);
    assert_eq!(owed(&book.json("run 2026-01")), BILLS);
    let found = book.json(&format!("person find {ANN}"));
    assert!(found["pseudonym"].is_string() && found["plain_in"] == json!([]), "{found}");
}

#[test]
fn a_team_that_is_dropped_does_not_name_the_cost_center() {
    let owner = "[[owner]]\nmatch = { key_alias = \"-ci\" }\ncost_center = \"b\"\n";
    let book = book(&format!("{owner}[labels]\ndrop = [\"team\"]\n"));
    book.run("import litellm log.json").exits(0);
    assert_eq!(owed(&book.json("run 2026-01")), "b=1.9");
}

#[test]
fn a_changed_request_stays_as_stored_until_it_is_amended() {
    let book = book("");
    book.write("twice.json", json_lines(&requests()).repeat(2));
    assert_eq!(book.json("import litellm twice.json")["added"], 3);
    book.write(
        "new.json",
        request("r1", "2026-01-05T10:00:00.123Z", "a", 1_000_000, 0).to_string(),
    );
    assert_eq!(book.json("import litellm new.json")["differing"], 1);
    assert_eq!(owed(&book.json("run 2026-01")), BILLS);
    assert_eq!(book.json("import litellm new.json --amend --reason recount")["amended"], 1);
    assert_eq!(owed(&book.json("run 2026-01")), "a=0.2 b=0.5");
}

#[test]
fn a_bad_row_is_named_and_nothing_is_stored() {
    let book = book("");
    let with = |key: &str, value: Value| {
        let mut rows = requests();
        rows[1][key] = value;
        json_lines(&rows)
    };
    let whole = json!(requests()).to_string();
    for (log, message) in [
        (with("prompt_tokens", json!(-1)), "bad:2: prompt_tokens"),
        (with("completion_tokens", json!(null)), "bad:2: completion_tokens: it is missing"),
        (with("total_tokens", json!(1.5)), "bad:2: total_tokens"),
        (with("startTime", json!("soon")), "bad:2: startTime"),
        (with("user", json!({ "text": SECRETS[0] })), "bad:2: user"),
        (with("metadata", json!(SECRETS[0])), "bad:2: metadata"),
        (with("model_group", json!("m".repeat(5000))), "bad:2: model_group"),
        (with("request_id", json!("r1")), "bad:2: request_id: a row on line 1"),
        (format!("{{\"data\": [\n{},\n{{}}]}}", requests()[0]), "bad:3: request_id"),
        (json!([{ "startTime": "2026-01-05", "spend": 1 }]).to_string(), "summarize=false"),
        (whole[..whole.len() - 1].to_owned(), "no closing `]`"),
        (whole[..whole.len() - 9].to_owned(), "not a whole JSON object"),
        (EXPORT.replace(",r2,", ","), "bad:3: the header has 17 cells, and the row 16"),
        (EXPORT.replace("Prompt Tokens", "Input"), "bad:1: prompt_tokens"),
        (EXPORT.replace('\n', ""), "bad:1: the row has a stray"),
        (format!("{EXPORT}\""), "bad:5: a quote"),
    ] {
        book.write("bad", log);
        let refused =
            book.run("import litellm bad").exits(1).says(&[message, "Nothing was stored"]);
        assert!(SECRETS.iter().all(|secret| !refused.stderr.contains(secret)), "{message}");
    }
    assert_eq!(book.json("import litellm log.json")["added"], 3);
}

#[test]
fn the_service_takes_a_log_from_the_api_and_from_the_command_line() {
    let home = TestBook::empty();
    let book = book("");
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    admin.send("POST /imports/litellm", EXPORT.replace(",r2,", ",,")).is(422).says("request_id");
    assert_eq!(admin.send("POST /imports/litellm", EXPORT).is(200).json()["added"], 3);
    let again = admin.run(&book, "--format json import litellm log.json").exits(0).json();
    assert_eq!([&again["added"], &again["repeated"]], [0, 3]);
    assert_eq!(owed(&admin.run(&book, "--format json run 2026-01").exits(0).json()), BILLS);
}
