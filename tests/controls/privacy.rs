//! A bundle shows one month, and a team's proof one team.

use chargebook_format::blob::Blob;
use chargebook_format::codec::Document;
use chargebook_format::log::BillProof;

use super::{amounts, book_with, bundle};
use crate::support::forge::members;
use crate::support::server::Server;
use crate::support::{COLUMNS, FLAT, TestBook};

/// All that a bundle holds, unpacked.
fn plain_text(zip: &[u8]) -> String {
    let unpacked = |(name, packed): (String, Vec<u8>)| match name.strip_prefix("blobs/") {
        Some(hash) => Blob { hash: hash[..64].parse().unwrap(), packed }.unpack().unwrap(),
        None => packed,
    };
    String::from_utf8_lossy(&members(zip).into_iter().flat_map(unpacked).collect::<Vec<u8>>())
        .into_owned()
}

#[test]
fn januarys_bundle_shows_nothing_of_march() {
    let book = book_with("");
    let march = "march-job,2026-03-02T00:00Z,2026-03-02T05:00Z,H100,a\nmarch-void,2026-03-03T00:00Z,2026-03-03T01:00Z,H100,b\n";
    // These two start on the same day, and only one of them reaches January.
    let december = "crossing,2025-12-29T00:00Z,2026-01-01T01:00Z,H100,a\ndecember-job,2025-12-29T00:00Z,2025-12-31T01:00Z,H100,a\n";
    book.write("usage/usage.csv", book.read("usage/usage.csv") + march + december);
    book.write("costs.csv", book.read("costs.csv") + "2026-03,staff,777,march invoice\n");
    for period in ["2026-01", "2026-02"] {
        book.json(&format!("close {period}"));
    }
    book.write(
        "usage/march-file.csv",
        [COLUMNS, "march-more,2026-03-04T00:00Z,2026-03-04T01:00Z,H100,b\n"].concat(),
    );
    book.edit("book.toml", "2.00", "2.7182").json("run 2026-03");
    book.run("void march-void --reason 'march secret void'").exits(0);
    book.run("entry 2026-03 --debit a --credit b --amount 5 --reason 'march secret entry'")
        .exits(0);
    book.json("close 2026-03 --reason 'march secret close'");

    let secrets =
        ["march-job", "march-void", "march-file", "march invoice", "march secret", "2.7182"];
    let own = plain_text(&bundle(&book, "2026-03"));
    assert!(secrets.iter().all(|secret| own.contains(secret)));
    let january = plain_text(&bundle(&book, "2026-01"));
    assert!(january.contains("crossing") && january.contains("invoice 17"));
    for secret in secrets.into_iter().chain(["december-job"]) {
        assert!(!january.contains(secret), "{secret}");
    }
    book.json("replay out.zip");
}

fn teams() -> TestBook {
    let centers = "top = {}\nrival = {}\nmover = { parent = \"top\", moves = [{ from = \"2026-01-06\", parent = \"rival\" }] }\n";
    let usage = "t,2026-01-05T00:00Z,2026-01-05T03:00Z,H100,top\nr,2026-01-05T00:00Z,2026-01-05T07:00Z,SECRET,rival\n\
                 m,2026-01-05T23:00Z,2026-01-06T04:00Z,H100,mover\n";
    TestBook::new(&FLAT.replace("a = {}\nb = {}\n", centers), &[COLUMNS, usage].concat())
}

#[test]
fn a_team_proves_its_own_lines_and_corrections_and_no_others() {
    let book = teams();
    book.run("prove 2026-01 --cost-center top -o top.proof").exits(1);
    book.json("close 2026-01");
    book.pipe(
        "ingest - --source late",
        &[COLUMNS, "l,2026-01-09T00:00Z,2026-01-09T01:00Z,H100,top\n"].concat(),
    )
    .exits(0);
    book.json("restate 2026-01 --reason 'tenant secret'");
    book.json("close 2026-02");
    let key = book.run("key").stdout;
    for (period, team, owed) in [
        ("2026-01", "top", "mover 2, top 6"),
        ("2026-01", "mover", "mover 10"),
        ("2026-02", "top", "top 2"),
    ] {
        book.run(&format!("prove {period} --cost-center {team} -o own.proof")).exits(0);
        let desk = TestBook::on_sqlite();
        let bytes = std::fs::read(book.path("own.proof")).unwrap();
        let proven =
            desk.write("own.proof", &bytes).json(&format!("check-proof own.proof --key {key}"));
        assert_eq!(amounts(&proven), owed);
        assert_eq!(
            proven["total"],
            book.json(&format!("statement {period} --cost-center {team}"))["total"]
        );
        let text = String::from_utf8_lossy(&bytes).to_lowercase();
        assert!(!text.contains("rival") && !text.contains("secret"));
    }

    let mut proof = BillProof::decode(&std::fs::read(book.path("own.proof")).unwrap()).unwrap();
    let line = &mut proof.closings[0].bills[0].bill.lines[0];
    line.amount = line.amount.negated();
    book.write("changed.proof", proof.encode())
        .run("check-proof changed.proof")
        .exits(1)
        .says(&["did not post these lines"]);
    book.run("check-proof own.proof").exits(0).says(&["NOT CHECKED"]);
    let other = teams();
    other.json("close 2026-01");
    book.run(&format!("check-proof own.proof --key {}", other.run("key").stdout))
        .exits(1)
        .says(&["not signed by that key"]);
    book.run("check-proof book.toml").exits(1).says(&["the proof does not verify"]);
    book.run("prove 2026-01 --cost-center tpo -o x").exits(1).says(&["did you mean `top`"]);
}

#[test]
fn a_limited_viewer_gets_the_proof_of_their_own_team_alone() {
    let (home, book) = (TestBook::empty(), teams());
    let server = Server::start(&home, "");
    server.host(&book, "acme").run(&book, "close 2026-01").exits(0);
    let viewer = server.user("acme", "--role viewer --cost-center top");
    viewer.run(&book, "prove 2026-01 -o own.proof").exits(0);
    let key = viewer.run(&book, "key").exits(0).stdout;
    assert_eq!(
        amounts(&book.json(&format!("check-proof own.proof --key {key}"))),
        "mover 2, top 6"
    );
    viewer.get("/periods/2026-01/bill-proof?cost_center=rival").is(404);
}
