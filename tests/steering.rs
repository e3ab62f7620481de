//! What-if, the change between months, showback, budgets, anomalies, webhooks and disputes.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};

use chargebook_sdk::Decimal;
use serde_json::{Value, json};

use crate::support::server::Server;
use crate::support::{COLUMNS, FLAT, Outcome, TestBook, bills, items, number, row};

const IDLE: &str = "[[step]]\nname = \"idle\"\npolicy = \"fixed-split\"\npool = \"gpu\"\nparams = { weights = { a = 1, b = 1 } }\n";

/// Rows of `COLUMNS` and `gpu_count`: a team holds that many GPUs all day, on each day from `first`.
fn days(team: &str, month: u32, first: u32, gpus: &[u32]) -> String {
    let day = |(day, gpus): (u32, &u32)| {
        let start = jiff::civil::date(2026, month as i8, day as i8);
        format!("{team}-{start},{start},{},H100,{team},{gpus}\n", start.tomorrow().unwrap())
    };
    (first..).zip(gpus).filter(|(_, gpus)| **gpus > 0).map(day).collect()
}

fn book(rules: &str, costs: &str, usage: &[String]) -> TestBook {
    let usage = COLUMNS.replace('\n', ",gpu_count\n") + &usage.concat();
    let book = TestBook::new(&format!("costs = [\"costs.csv\"]\n{FLAT}{rules}"), &usage);
    book.write("costs.csv", format!("period,pool,amount\n{costs}"));
    book
}

fn cells<'a>(row: &'a Value, keys: &str) -> Vec<&'a str> {
    keys.split(' ').map(|key| row[key].as_str().unwrap_or("none")).collect()
}

#[test]
fn a_what_if_posts_nothing_and_equals_the_run_made_afterwards() {
    let book = TestBook::empty();
    book.run("demo .").exits(0);
    let (draft, log) = (book.json("run 2026-01"), book.json("log"));
    book.run("compare 2026-01 --with book.toml").exits(0).says(&["no difference"]);
    let same = book.json("compare 2026-01 --with book.toml");
    assert!(
        items(&same["cost_centers"])
            .iter()
            .all(|team| team["change"] == "0.00" && team["steps"] == json!([]))
    );
    assert_eq!(same["digest"], draft["digest"]);

    book.write(
        "other.toml",
        book.read("book.toml").replace("2.90", "3.20").replace("\"56\"", "\"40\""),
    );
    let guess = book.json("compare 2026-01 --with other.toml");
    assert_eq!(
        (book.json("statement 2026-01"), book.json("log"), book.count("postings")),
        (draft.clone(), log, 0)
    );
    let real = book.write("book.toml", book.read("other.toml")).json("run 2026-01");
    assert_eq!(guess["digest"], real["digest"]);
    let [before, after] = [&draft, &real].map(|statement| bills(items(&statement["lines"])));
    let teams = items(&guess["cost_centers"]);
    for team in teams {
        let owed = |bills: &std::collections::BTreeMap<String, Decimal>| {
            bills.get(team["name"].as_str().unwrap()).copied().unwrap_or_default()
        };
        assert_eq!(
            (number(&team["before"]), number(&team["after"])),
            (owed(&before), owed(&after))
        );
        assert_eq!(
            items(&team["steps"]).iter().map(|step| number(&step["change"])).sum::<Decimal>(),
            owed(&after) - owed(&before)
        );
    }
    assert!(
        number(&teams[0]["change"]).is_positive()
            && number(&teams[teams.len() - 1]["change"]) < Decimal::ZERO
    );
}

#[test]
fn the_change_between_months_is_quantity_price_and_shared_cost_exactly() {
    let book = book(
        IDLE,
        "2026-01,gpu,100\n2026-02,gpu,300.01\n",
        &[days("a", 1, 1, &[1]), days("a", 2, 1, &[2]), days("b", 2, 1, &[1])],
    );
    book.edit(
        "book.toml",
        "\"2.00\" }",
        "\"2.00\" }, { sku = \"*\", price = \"2.50\", from = \"2026-02-01\" }",
    );
    let change = book.json("compare 2026-01 --to 2026-02");
    let parts = "name before after change quantity price shared";
    // `a` doubles its 24 hours at 2.00, and all 48 then cost 0.50 more. `b` is new.
    assert_eq!(
        cells(&change["cost_centers"][0], parts),
        ["a", "74.00", "180.01", "106.01", "48.00", "24.00", "34.01"]
    );
    assert_eq!(
        cells(&change["cost_centers"][1], parts),
        ["b", "26.00", "120.00", "94.00", "60.00", "0.00", "34.00"]
    );
    assert_eq!(
        cells(&change["total"], "change quantity price shared"),
        ["200.01", "108.00", "24.00", "68.01"]
    );
    assert_eq!(
        book.json("compare 2026-01 --to 2026-02 --cost-center b")["total"]["change"],
        "94.00"
    );
    assert_eq!(
        cells(&book.json("compare 2026-02 --to 2026-02")["total"], "quantity price shared"),
        ["0.00"; 3]
    );
}

#[test]
fn showback_is_marked_and_stays_out_of_the_erp_journal_with_its_corrections() {
    let book = book("", "2026-01,gpu,100\n", &[days("a", 1, 1, &[1]), days("b1", 1, 1, &[2])]);
    book.edit("book.toml", "b = {}", "b = { showback = true }\nb1 = { parent = \"b\" }");
    let close = book.json("close 2026-01");
    let marks: Vec<_> =
        items(&close["cost_centers"]).iter().map(|it| it["showback"].as_bool().unwrap()).collect();
    assert_eq!((marks, &close["total"]), (vec![false, true, true], &"144.00".into()));
    book.run("statement 2026-01").exits(0).says(&["showback"]);
    book.run("export statements 2026-01 --as html --cost-center b1")
        .exits(0)
        .says(&["not charged"]);
    let journal = |period: &str| book.run(&format!("export journal {period}")).exits(0).stdout;
    let january = journal("2026-01");
    assert!(january.contains("48.00") && !january.contains("96.00"));

    // From February `b` is charged and `a` is not, and January stays as it closed.
    book.edit("book.toml", "showback = true", "showback = false").edit(
        "book.toml",
        "timezone",
        "showback = true\ntimezone",
    );
    book.write(
        "usage/late.csv",
        [
            COLUMNS,
            &row("late-a", 7, "a"),
            &row("late-b", 9, "b1"),
            &row("a2", 11, "a").replace("-01-", "-02-"),
            &row("b2", 13, "b1").replace("-01-", "-02-"),
        ]
        .concat(),
    );
    book.run("restate 2026-01 --reason late").exits(0);
    book.run("close 2026-02").exits(0);
    assert_eq!(
        ["14.00", "18.00", "22.00", "26.00"].map(|amount| journal("2026-02").contains(amount)),
        [true, false, false, true]
    );
    assert_eq!(journal("2026-01"), january);

    // A team that a reprice brings in is as its parent was then.
    book.edit("book.toml", "b1 = {", "b2 = { parent = \"b\" }\nb1 = {");
    book.write("usage/later.csv", [COLUMNS, &row("new", 17, "b2"), &row("old", 19, "a")].concat());
    book.run("restate 2026-01 --reprice --reason later").exits(0);
    assert_eq!(["34.00", "38.00"].map(|amount| journal("2026-03").contains(amount)), [false, true]);
}

/// A week of February: `a` spends 48.00 a day, and `b1` and `b2` 96.00 and 48.00.
fn budgeted(more: &str) -> TestBook {
    let budgets = "[budgets]\na = { monthly = 1, 2026-02 = 400 }\nb1 = { monthly = 600, thresholds = [0.5, 1, 1.5] }\nb2 = 2000\n";
    let book = book(
        &format!("{more}{budgets}"),
        "2026-02,gpu,6376\n",
        &[days("a", 2, 1, &[1; 7]), days("b1", 2, 1, &[2; 7]), days("b2", 2, 1, &[1; 7])],
    );
    book.edit("book.toml", "b = {}", "b = {}\nb1 = { parent = \"b\" }\nb2 = { parent = \"b\" }");
    book
}

#[test]
fn budgets_roll_up_with_spend_so_far_a_projection_and_thresholds() {
    let book = budgeted("");
    book.run("run 2026-02").exits(0);
    let rows = book.json("budgets 2026-02")["cost_centers"].clone();
    let figures: Vec<_> = items(&rows)
        .iter()
        .map(|row| cells(row, "name budget spent projected").join(" "))
        .collect();
    assert_eq!(
        figures,
        [
            "a 400.00 336.00 1344.00",
            "b 2600.00 1008.00 4032.00",
            "b1 600.00 672.00 2688.00",
            "b2 2000.00 336.00 1344.00"
        ]
    );
    assert_eq!(
        [0, 1, 2, 3].map(|at| rows[at]["reached"].clone()),
        [json!(["0.8"]), json!([]), json!(["0.5", "1"]), json!([])]
    );
    book.run("budgets 2026-02").exits(0).says(&[
        "through 2026-02-08",
        "past 80%, heading over",
        "over budget",
    ]);
    assert_eq!(items(&book.json("budgets 2026-02 --cost-center b")["cost_centers"]).len(), 3);
    book.run("close 2026-02").exits(0);
    assert_eq!(book.json("budgets 2026-02")["cost_centers"][0]["projected"], "336.00");
    book.edit("book.toml", "0.5, 1,", "50, 1,")
        .run("check")
        .exits(1)
        .says(&["book.toml:", "write 0.8"]);
    book.edit("book.toml", "b1 = { monthly", "b3 = { monthly")
        .run("check")
        .exits(1)
        .says(&["`b3`"]);
}

#[test]
fn a_whole_months_cost_is_not_counted_as_spent_in_its_first_week() {
    let book = budgeted(IDLE);
    book.run("run 2026-02").exits(0);
    // At this rate 5,376.00 will be charged, which leaves 1,000.00 for `a` and `b` to share.
    let rows = book.json("budgets 2026-02")["cost_centers"].clone();
    assert_eq!(
        [0, 1].map(|at| cells(&rows[at], "spent projected")),
        [["461.00", "1844.00"], ["1133.00", "4532.00"]]
    );
}

#[test]
fn a_re_split_moves_what_is_spent_and_projected_with_the_bill() {
    let book =
        budgeted(&format!("{}for = \"b\"\n", IDLE.replace("a = 1, b = 1", "b1 = 1, b2 = 1")));
    book.run("run 2026-02").exits(0);
    let rows = book.json("budgets 2026-02")["cost_centers"].clone();
    assert_eq!([2, 3].map(|at| cells(&rows[at], "spent projected")), [["504.00", "2016.00"]; 2]);
}

#[test]
fn the_demos_planted_spike_is_flagged_and_its_weekends_are_not() {
    let book = TestBook::on_sqlite();
    book.run("demo .").exits(0);
    let found = book.json("anomalies 2026-01");
    let dated: Vec<_> =
        items(&found["anomalies"]).iter().filter(|it| it["kind"] != "idle").collect();
    assert_eq!(
        dated.iter().map(|it| cells(it, "kind cost_center date")).collect::<Vec<_>>(),
        [["spike", "forecasting", "2026-01-21"]]
    );
    assert_eq!(dated[0]["workloads"][0]["name"], "forecasting-sweep-1");
    book.run("anomalies 2026-01 --cost-center research").exits(0).says(&["nothing stands out"]);
}

#[test]
fn a_day_is_judged_by_its_teams_pattern_even_across_months() {
    // January 5th is a Monday. `a` rests at weekends, and `b` does its big runs then.
    let [office, batch] =
        [[10, 11, 9, 10, 12, 0, 0], [1, 1, 1, 1, 1, 30, 28]].map(|week| week.repeat(4));
    let mut outage = office.clone();
    outage[16] = 1;
    let book = book(
        "",
        "",
        &[
            days("a", 1, 5, &outage[..27]),
            days("b", 1, 5, &batch[..27]),
            days("a", 2, 1, &[0, 50, 10]),
            days("b", 2, 1, &[28, 1, 1]),
        ],
    );
    let found = |period: &str| {
        book.run(&format!("run {period}")).exits(0);
        let found = book.json(&format!("anomalies {period}"));
        items(&found["anomalies"])
            .iter()
            .map(|it| cells(it, "kind cost_center date amount usual").join(" "))
            .collect::<Vec<_>>()
    };
    assert_eq!(found("2026-01"), ["drop a 2026-01-21 48.00 480.00"]);
    assert_eq!(found("2026-02"), ["spike a 2026-02-02 2400.00 480.00"]);
}

#[test]
fn gpus_that_are_held_but_barely_used_are_listed_and_unmeasured_ones_are_not() {
    let record =
        |id: &str, team, rest: &str| row(id, 48, team).replace('\n', &format!(",{rest}\n"));
    let usage = [
        COLUMNS.replace('\n', ",workload,utilization\n"),
        record("1", "a", "forgotten,0.01"),
        record("2", "a", "busy,0.9"),
        record("3", "b", "unknown,"),
    ];
    let book = TestBook::new(FLAT, &usage.concat());
    book.run("run 2026-01").exits(0);
    let found = book.json("anomalies 2026-01")["anomalies"].clone();
    assert_eq!(
        (items(&found).len(), cells(&found[0], "kind cost_center amount")),
        (1, vec!["idle", "a", "96.00"])
    );
    assert_eq!(
        found[0]["workloads"],
        json!([{ "name": "forgotten", "amount": "96.00", "gpu_hours": "48", "utilization": "0.01" }])
    );
}

/// Gives each request's headers and body. It refuses the first, and takes all others.
fn receiver() -> (String, Receiver<(Value, String)>) {
    let (listener, (send, received)) =
        (std::net::TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let url = format!("http://{}/hook", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (number, stream) in listener.incoming().enumerate() {
            let mut stream = BufReader::new(stream.unwrap());
            let lines =
                (&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            let headers: Value = lines
                .filter_map(|line| {
                    line.split_once(": ")
                        .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
                })
                .collect();
            let mut body = vec![0; headers["content-length"].as_str().unwrap().parse().unwrap()];
            stream.read_exact(&mut body).unwrap();
            let status = if number == 0 { 500 } else { 200 };
            write!(
                stream.get_mut(),
                "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
            )
            .unwrap();
            let _ = send.send((headers, String::from_utf8(body).unwrap()));
        }
    });
    (url, received)
}

#[test]
fn each_event_goes_out_once_as_a_signed_webhook() {
    let (home, (url, received)) = (TestBook::empty(), receiver());
    let secret = "whsec_bWFkZS11cCBzZWNyZXQgb2YgMzIgYnl0ZXMgaW4gYWxs";
    let settings = |url: &str| {
        format!("[tenants.acme]\nwebhook_url = {url:?}\nwebhook_secret_file = \"secret\"")
    };
    home.write("secret", secret).write("settings.toml", settings("http://hooks.invalid"));
    home.run("serve --config settings.toml").exits(1).says(&["settings.toml:2", "https"]);
    let server =
        Server::start(home.write("settings.toml", settings(&url)), "--config settings.toml");
    let admin = server.host(&budgeted(""), "acme");
    let next = || {
        let (headers, body) = received.recv_timeout(std::time::Duration::from_secs(120)).unwrap();
        let mut check = Command::new(crate::support::repository().join("scripts/python"));
        let program = "import json, sys, standardwebhooks as s; s.Webhook(sys.argv[1]).verify(sys.argv[2], json.loads(sys.argv[3]))";
        Outcome::of(
            check
                .args(["python", "-c", program, secret, &body, &headers.to_string()])
                .output()
                .unwrap(),
        )
        .exits(0);
        let event: Value = serde_json::from_str(&body).unwrap();
        let what =
            [&event["type"], &event["data"]["cost_center"], &event["data"]["details"]["threshold"]]
                .map(|it| it.as_str().unwrap_or_default());
        (what.join(" ").trim().to_owned(), headers["webhook-id"].to_string())
    };
    admin.job("/periods/2026-02/run", json!({}));
    let first: std::collections::BTreeSet<_> = [0; 5].map(|_| next()).into();
    let events: Vec<_> = first.iter().map(|(what, _)| what.as_str()).collect();
    assert_eq!(
        events,
        [
            "budget.projected a",
            "budget.threshold a 0.8",
            "budget.threshold b1 0.5",
            "budget.threshold b1 1"
        ]
    );

    admin.job("/periods/2026-02/run", json!({}));
    admin
        .send(
            "POST /usage",
            COLUMNS.replace('\n', ",gpu_count\n")
                + &days("a", 2, 8, &[2])
                + &days("b1", 2, 8, &[2])
                + &days("b2", 2, 8, &[1]),
        )
        .is(200);
    admin.job("/periods/2026-02/run", json!({}));
    assert_eq!(next().0, "budget.threshold a 1");
    assert_eq!(home.count("alerts"), 5);
}

#[test]
fn a_dispute_holds_up_no_close_and_is_upheld_with_an_entry_or_rejected() {
    let (home, book) = (
        TestBook::empty(),
        book("", "2026-01,gpu,100\n", &[days("a", 1, 1, &[1]), days("b", 1, 1, &[2])]),
    );
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    let [a, b] = ["a", "b"].map(|team| {
        server.user("acme", &format!("--name lead-{team} --role viewer --cost-center {team}"))
    });
    let lines = admin.job("/periods/2026-01/run", json!({}))["lines"].clone();
    let contest = |at: usize| {
        format!("dispute open 2026-01 --line {} --reason 'the node was down'", lines[at]["id"])
    };
    a.run(&book, &contest(1)).exits(1).says(&["no one line"]);
    for (user, at) in [(&a, 0), (&a, 0), (&b, 1)] {
        user.run(&book, &contest(at)).exits(0);
    }
    assert_eq!(
        [&a, &b, &admin].map(|user| items(&user.get("/disputes").json()["items"]).len()),
        [1, 1, 2]
    );
    assert_eq!(admin.job("/periods/2026-01/close", json!({}))["status"], "closed");

    a.run(&book, "dispute uphold 1 --reason mine").exits(1).says(&["approver"]);
    admin
        .run(&book, "dispute uphold 1 --amount 0.001 --reason half")
        .exits(1)
        .says(&["2 decimals"]);
    admin.run(&book, "dispute uphold 1 --amount 24 --reason 'down for half the day'").exits(0);
    admin.run(&book, "dispute uphold 1 --reason again").exits(1).says(&["has been decided"]);
    a.run(&book, &contest(0)).exits(0);
    admin.run(&book, "dispute uphold 3 --reason twice").exits(1).says(&["credited 24.00 before"]);
    admin.run(&book, "dispute reject 2 --reason 'not your node'").exits(0);
    assert_eq!(
        cells(&a.get("/disputes").json()["items"][1], "state credited credited_in"),
        ["upheld", "24.00", "2026-02"]
    );
    assert_eq!(admin.job("/periods/2026-02/close", json!({}))["total"], "-24.00");
    admin.run(&book, "log").exits(0).says(&[
        "lead-a",
        "opened dispute 1",
        "upheld dispute 1",
        "24 debited to pool:gpu",
        "rejected dispute 2",
        "not your node",
    ]);
    for line in ["bundle 2026-02 -o b.zip", "replay b.zip"] {
        admin.run(&book, line).exits(0);
    }
}
