//! Proposing and approving rules.

use serde_json::{Value, json};

use super::small_book;
use crate::support::modules::Module;
use crate::support::server::{Server, User};
use crate::support::{TestBook, bills, items};

fn propose(user: &User, book: &str) -> crate::support::server::Reply {
    user.post("/proposals", json!({ "book": book, "reason": "why not" }))
}

fn id(user: &User, book: &str) -> Value {
    propose(user, book).json()["proposal"]["id"].clone()
}

#[test]
fn a_second_person_sees_the_effect_and_only_then_puts_rules_in_force() {
    let home = TestBook::empty();
    let book = small_book();
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    let [author, approver] =
        ["--name Pricing --role author,approver", "--name controller --role approver"]
            .map(|options| server.user("acme", options));
    let text = book.read("book.toml");
    assert_eq!(propose(&author, &text).json()["proposal"], Value::Null);
    propose(&author, &text.replace("\"2.00\"", "\"two\"")).is(422).says("book.toml:");
    propose(&author, &text.replace("acme", "globex")).is(422).says("its own tenant");

    book.edit("book.toml", "2.00", "3.00");
    author
        .run(&book, "push --reason 'power costs more'")
        .exits(0)
        .says(&["Proposal 2", "changed step `gpu`"]);
    author.run(&book, "push").exits(0).says(&["Proposal 2"]);
    let rival = id(&admin, &text.replace("2.00", "1.00"));
    assert_eq!(admin.job("/periods/2026-01/run", json!({}))["total"], "8.00");
    author.approve(&2.into()).is(403).says("their own");
    admin.post("/tokens", json!({ "name": "pricing", "roles": ["approver"] })).is(409);
    approver
        .post("/proposals/2/approve", json!({ "effect": approver.effect(&rival)["id"] }))
        .is(409);

    let shown =
        approver.run(&book, "rules show 2").exits(0).says(&["+params", "6.00", "9.00"]).stdout;
    let effect = approver.effect(&2.into());
    assert_eq!(effect["comparison"]["cost_centers"][0]["change"], "3.00");
    for _ in 0..2 {
        approver
            .run(&book, shown.split_once("force: chargebook ").unwrap().1)
            .exits(0)
            .says(&["approved"]);
    }
    assert_eq!(
        admin.job("/periods/2026-01/run", json!({}))["digest"],
        effect["comparison"]["digest"]
    );
    let version = &admin.get("/rules").json()["leaf"];
    assert_eq!(
        [&version["actor"], &version["reason"]],
        ["controller", "proposal 2 by Pricing: power costs more"]
    );
    approver.approve(&rival).is(409).says("changed since");
    approver.run(&book, &format!("rules reject {rival} --reason stale")).exits(0);
    approver.run(&book, "rules list").exits(0).says(&["rejected", "controller"]);
    assert_eq!(items(&admin.get("/rules/versions").json()["items"]).len(), 2);
}

#[test]
fn a_module_is_data_and_never_a_path() {
    let home = TestBook::empty();
    let book = small_book();
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    let other = server.user("globex", "");
    let module = Module::new("price").bytes();
    home.write("there.wasm", &module);
    other.send("PUT /modules?name=there.wasm", &module).is(200);
    let using = |name: &str| {
        format!(
            "{}[[step]]\nname = \"x\"\npool = \"gpu\"\npolicy = {name:?}",
            book.read("book.toml")
        )
    };
    for name in ["there.wasm", "../book/there.wasm", home.path("there.wasm").to_str().unwrap()] {
        propose(&admin, &using(name)).is(422).says("no module has been sent");
    }
    propose(&admin, &using(&blake3::hash(&module).to_hex())).is(422).says("no standard policy");
    admin.send("PUT /modules?name=../out.wasm", &module).is(200);
    assert!(!home.path("../out.wasm").exists());
    admin.send("PUT /modules?name=rate-card", &module).is(422);
    admin.send("PUT /modules?name=bad.wasm", "not a module").is(422).says("refused");

    // What a colleague has sent is no part of a proposal, and nor is what is sent after it.
    server
        .user("acme", "--name colleague")
        .send("PUT /modules?name=../out.wasm", Module::spinning(2).bytes())
        .is(200);
    let proposal = id(&admin, &using("../out.wasm"));
    admin.send("PUT /modules?name=../out.wasm", Module::spinning(1).bytes()).is(200);
    server.user("acme", "--name other").approve(&proposal).is(200);
    assert_eq!(
        admin.get("/rules").json()["modules"]["../out.wasm"],
        blake3::hash(&module).to_hex().as_str()
    );
}

#[test]
fn a_units_author_can_re_split_its_own_bill_and_nothing_else() {
    let home = TestBook::empty();
    let book = small_book();
    book.edit("book.toml", "b = {}", "b = {}\nsales = {}\nb1 = { parent = \"b\" }\nleaver = { parent = \"b\", moves = [{ from = \"2026-06-01\", parent = \"a\" }] }");
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    let unit = server.user("acme", "--name unit --role author --cost-center B");
    let split = |weights: &str| {
        format!(
            "[[step]]\nname = \"ours\"\npolicy = \"fixed-split\"\npool = \"gpu\"\nfor = \"b\"\nparams = {{ weights = {{ {weights} }} }}\n"
        )
    };
    let discount = "[[step]]\nname = \"off\"\npolicy = \"spot-discount\"\npool = \"gpu\"\nfor = \"b\"\nparams = { discount = 1 }";
    let ours = split("b1 = 1");
    let others = [
        discount.to_owned(),
        book.read("book.toml"),
        format!("{ours}[cost_centers]\nnew = {{}}"),
        ours.replace("for = \"b\"", ""),
        ours.replace("for = \"b\"", "for = \"a\""),
        ours.replace("for = \"b\"", "for = \"leaver\""),
        ours.replace("\"gpu\"", "\"power\""),
    ];
    for steps in others {
        propose(&unit, &steps).is(403).says("only re-split");
    }
    let [real, made_up] = ["sales", "nobody"].map(|name| {
        let refusal = propose(&unit, &split(&format!("{name} = 1"))).is(422).says("book.toml:6");
        let problem: Value = serde_json::from_slice(&refusal.body).unwrap();
        problem["errors"].to_string().replace(name, "NAME")
    });
    assert_eq!(real, made_up);
    for (weights, owed) in [("b = 1, b1 = 2", ["2", "2", "4"]), ("b = 1, b1 = 1", ["2", "3", "3"])]
    {
        let proposal = id(&unit, &split(weights));
        let seen = unit.effect(&proposal)["comparison"].clone();
        assert_eq!(
            (&seen["total"]["change"], items(&seen["cost_centers"]).len()),
            (&"0.00".into(), 2)
        );
        assert_eq!(unit.get(&format!("/proposals/{proposal}")).json()["diff"], Value::Null);
        admin.approve(&proposal).is(200);
        let draft = admin.job("/periods/2026-01/run", json!({}));
        assert_eq!(
            bills(items(&draft["lines"])).values().map(ToString::to_string).collect::<Vec<_>>(),
            owed
        );
    }
    assert!(
        admin.get("/rules").json()["book"]
            .as_str()
            .unwrap()
            .starts_with(book.read("book.toml").trim_end())
    );
    unit.get("/proposals/1").is(404);
    assert_eq!(items(&unit.get("/proposals").json()["items"]).len(), 2);

    let prying = Module::new("allocate").declaring("reads", json!(["costs"]));
    unit.send("PUT /modules?name=ours.wasm", prying.bytes()).is(200);
    let step = "[[step]]\nname = \"ours\"\npolicy = \"ours.wasm\"\npool = \"gpu\"\nfor = \"b\"";
    propose(&unit, step).is(403).says("may not read costs");
    let statuses =
        [2, 3, 4, 5, 6, 7].map(|weight| propose(&unit, &split(&format!("b = {weight}"))).status);
    assert_eq!(statuses, [200, 200, 200, 200, 200, 409]);
}

#[test]
fn no_answer_tells_a_units_author_whether_a_guessed_name_exists() {
    let home = TestBook::empty();
    let book = small_book();
    let theirs = Module::new("allocate").declaring("name", json!("theirs"));
    book.write("zebra.wasm", theirs.bytes());
    book.edit("book.toml", "b = {}", "b = {}\nb1 = { parent = \"b\" }\nzebra = {}");
    let step =
        "[[step]]\nname = \"zebra\"\npolicy = \"zebra.wasm\"\npool = \"zebra\"\nfor = \"zebra\"\n";
    book.write("book.toml", book.read("book.toml") + step);
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    let unit = server.user("acme", "--name unit --role author --cost-center b");
    let ours = "[[step]]\nname = \"ours\"\npolicy = \"fixed-split\"\npool = \"gpu\"\nfor = \"b\"\nparams = { weights = { b1 = 1 } }\n";
    let by_module =
        "[[step]]\nname = \"ours\"\npolicy = \"NAME.wasm\"\npool = \"gpu\"\nfor = \"b\"\n";
    // All that the author gets to see, but for what differs between any two proposals.
    let answer = |steps: &str, name: &str| {
        let reply = propose(&unit, &steps.replace("NAME", name));
        if reply.status != 200 {
            return (reply.status, reply.text().replace(name, "NAME"));
        }
        let id = reply.json()["proposal"]["id"].take();
        let effect = unit.effect(&id);
        let seen =
            json!([reply.json()["proposal"]["changes"], effect["comparison"]["cost_centers"]]);
        admin.post(&format!("/proposals/{id}/reject"), json!({ "reason": "no" })).is(200);
        (200, seen.to_string().replace(name, "NAME"))
    };
    let assert_alike = |steps: &str, status: u16| {
        let real = answer(steps, "zebra");
        assert_eq!((real.0, &real), (status, &answer(steps, "okapi")), "{steps}");
    };
    assert_alike(&ours.replace("ours", "NAME"), 200);
    assert_alike(&ours.replace("ours", "NAME").repeat(2), 422);
    assert_alike(&ours.replace("gpu", "NAME"), 403);
    assert_alike(&ours.replace("\"b\"", "\"NAME\""), 403);
    assert_alike(&ours.replace("b1", "NAME"), 422);
    assert_alike(&ours.replace("b1", "\"pool:NAME\""), 422);
    assert_alike(by_module, 422);
    for name in ["zebra", "okapi"] {
        unit.send(&format!("PUT /modules?name={name}.wasm"), Module::new("allocate").bytes())
            .is(200);
    }
    assert_alike(by_module, 200);

    // Both units keep their own step and module.
    let steps = ours.replace("ours", "zebra")
        + &by_module.replace("NAME", "zebra").replace("\"b\"", "\"b1\"");
    admin.approve(&id(&unit, &steps)).is(200);
    let rules = admin.get("/rules").json();
    assert_eq!(rules["modules"]["zebra.wasm"], blake3::hash(&theirs.bytes()).to_hex().as_str());
    assert!(rules["modules"]["zebra (2).wasm"].is_string());
    assert!(rules["book"].as_str().unwrap().contains("name = \"zebra (2)\""));
    assert_eq!(propose(&unit, &steps).json()["proposal"], Value::Null);
}
