//! How long Chargebook waits for a server that takes a request and never answers.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};
use std::time::Instant;

use serde_json::json;

use super::imports::NO_SERIES;
use super::rules;
use crate::support::server::{Server, User};
use crate::support::{COLUMNS, FLAT, TestBook, row};

/// The URL of a server on loopback that answers every request but the first, and the seconds after which
/// the first's caller hung up.
fn silent_once() -> (String, Receiver<u64>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (send, waited) = channel();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut first = listener.accept().unwrap().0;
        let started = Instant::now();
        std::thread::spawn(move || {
            let _ = std::io::copy(&mut first, &mut std::io::sink());
            send.send((started.elapsed().as_millis() as u64 + 500) / 1000).unwrap();
        });
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let head = format!("connection: close\r\ncontent-length: {}", NO_SERIES.len());
            let _ = write!(stream, "HTTP/1.1 200 OK\r\n{head}\r\n\r\n{NO_SERIES}");
        }
    });
    (url, waited)
}

/// The kernel rounds a long wait up, by as much as an eighth.
#[track_caller]
fn assert_waited(waited: &Receiver<u64>, seconds: u64) {
    let waited = waited.recv_timeout(std::time::Duration::from_secs(600)).unwrap();
    assert!((seconds..=seconds * 3 / 2).contains(&waited), "it hung up after {waited} seconds");
}

#[test]
#[ignore = "it waits for three minutes: run scripts/limits"]
fn prometheus_a_webhook_and_the_provider_are_each_given_up_in_their_time() {
    let [prometheus, webhook, provider] = [(); 3].map(|()| silent_once());
    let home = TestBook::on_sqlite();
    let book = TestBook::on_sqlite();
    let collector = TestBook::on_sqlite();
    let settings =
        format!("[tenants.acme]\nwebhook_url = {:?}\nwebhook_secret_file = \"secret\"", webhook.0);
    home.write("secret", "whsec_bWFkZS11cCBzZWNyZXQgb2YgMzIgYnl0ZXMgaW4gYWxs")
        .write("settings.toml", settings);
    let server =
        Server::start(&home, &format!("--config settings.toml --oidc-issuer {}", provider.0));
    let budget = "[budgets]\na = 1\n";
    rules(&book, &[FLAT, budget].concat())
        .write("usage/u.csv", [COLUMNS, &row("u1", 1, "a")].concat());
    let admin = server.host(&book, "acme");
    admin.job("/periods/2026-01/run", json!({}));
    // The header is {"alg":"RS256"}.
    User { token: "eyJhbGciOiJSUzI1NiJ9.e30.AA".to_owned(), ..admin }.get("/log").is(503);
    assert_waited(&provider.1, 10);
    assert_waited(&webhook.1, 15);

    let hour = "--from 2024-01-01 --until 2024-01-01T01:00";
    rules(&collector, FLAT)
        .run(&format!("collect prometheus --url {} {hour}", prometheus.0))
        .exits(0);
    assert_waited(&prometheus.1, 150);
}
