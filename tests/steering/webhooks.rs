//! Events, as a receiver gets them.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};

use super::{budgeted, days};
use crate::support::server::Server;
use crate::support::{COLUMNS, Outcome, TestBook};

/// Gives each request's headers and body. It refuses the first, and takes all others.
fn receiver() -> (String, Receiver<(Value, String)>) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (send, received) = channel();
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
    let home = TestBook::empty();
    let (url, received) = receiver();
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
