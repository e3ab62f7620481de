//! Who may do what, on every route that the OpenAPI document has.

use std::io::Read;
use std::process::Command;

use serde_json::{Value, json};

use super::small_book;
use crate::support::provider::Provider;
use crate::support::server::{Reply, Server, User};
use crate::support::{Outcome, TestBook, items, repository};

/// Besides an admin: `i`ngest, a`u`thor, a`p`prover, au`d`itor and `v`iewer. A capital is that role
/// even if it is limited to a cost center.
const ALLOWED: &[(&str, &str)] = &[
    ("UpdV", "invoices export_invoices query export_costs forecast advise advice job job_result"),
    ("d", "list_tokens"),
    ("V", "contest"),
    ("p", "reject_dispute settle_dispute uphold_dispute"),
    ("UpdV", "list_periods activity budgets anomalies variance list_disputes keys prove_bill"),
    ("UpdV", "quotas export_quotas team_metrics"),
    (
        "i",
        "ingest list_files void put_sheets import_sacct import_litellm import_focus import_invoice",
    ),
    ("U", "put_module propose"),
    ("u", "propose_commitment propose_rates"),
    ("UpdV", "market list_transfers"),
    ("U", "place_bid transfer accept_transfer decline_transfer"),
    ("updv", "benchmark"),
    ("Upd", "list_proposals review"),
    ("upd", "rules_in_force list_versions version list_jobs plan_rates"),
    ("up", "compute_effect run discard compare cancel_job"),
    ("p", "approve reject close restate recode make_entry collect approve_overrides add_stamp"),
    (
        "pd",
        "verify journal export_journal bundle balance log checkpoint proof overrides sample assets estimates",
    ),
    (
        "UpdV",
        "credits statement lines explain evaluations efficiency export_focus export_statements",
    ),
];

/// Each route of a tenant: its name, its method and its path.
pub fn routes(server: &Server<'_>) -> Vec<(String, String, String)> {
    let document = server.stranger().get("//openapi.json").json();
    let mut routes = Vec::new();
    for (path, methods) in
        document["paths"].as_object().unwrap().iter().filter(|(path, _)| *path != "/v1/me")
    {
        let path =
            path.strip_prefix("/v1/tenants/{tenant}").unwrap().replace("{period}", "2026-01");
        for (method, operation) in methods.as_object().unwrap() {
            let name = operation["operationId"].as_str().unwrap().to_owned();
            routes.push((name, method.to_uppercase(), path.replace("{id}", "999")));
        }
    }
    assert!(routes.len() > 40);
    routes
}

#[test]
fn every_route_lets_in_its_roles_and_nobody_else() {
    let home = TestBook::empty();
    let server = Server::start(&home, "");
    let admin = server.host(&small_book(), "acme");
    let roles = [
        ('i', "ingest"),
        ('u', "author"),
        ('p', "approver"),
        ('d', "auditor"),
        ('v', "viewer"),
        ('U', "author --cost-center a"),
        ('V', "viewer --cost-center a"),
    ];
    let users =
        roles.map(|(letter, role)| (letter, server.user("acme", &format!("--role {role}"))));
    let foreign = User { tenant: "acme".to_owned(), ..server.user("globex", "") };
    let revoked = server.user("acme", "");
    let expired = server.user("acme", "--name expired");
    admin.send("DELETE /tokens/10", "").is(200);
    home.sql("UPDATE tokens SET record = replace(record, '\"expires_at\":\"2', '\"expires_at\":\"1') WHERE id = 11").unwrap();
    let unknown = User { token: format!("cbk_{}", "0".repeat(64)), ..admin.clone() };
    for (name, method, path) in routes(&server) {
        let ask = |user: &User| user.send(&format!("{method} {path}"), "{}");
        for nobody in [&server.stranger(), &unknown, &revoked, &expired] {
            assert_eq!(ask(nobody).is(401).headers["www-authenticate"], "Bearer");
        }
        // Nor can a stranger tell which tenants exist.
        let [existing, missing] = ["acme", "none"].map(|tenant| {
            let user = User { tenant: tenant.to_owned(), ..foreign.clone() };
            String::from_utf8_lossy(&ask(&user).is(403).body).replace(tenant, "TENANT")
        });
        assert_eq!(existing, missing);
        let allowed = ALLOWED
            .iter()
            .find(|(_, names)| names.split(' ').any(|it| it == name))
            .map_or("", |it| it.0);
        for (letter, user) in users.iter().chain([&('*', admin.clone())]) {
            let may = *letter == '*'
                || allowed.contains(*letter)
                || allowed.contains(letter.to_ascii_uppercase());
            let status = ask(user).status;
            assert!(
                (status == 403) != may && status != 401 && status < 500,
                "{name} as {letter}: {status}"
            );
        }
    }
    assert_eq!(
        home.sql(&format!(
            "SELECT count(*) FROM tokens WHERE record LIKE '%{}%'",
            &admin.token[4..]
        ))
        .unwrap(),
        [0]
    );
}

/// The text of a file, or of its members if it is a zip file such as a workbook.
fn unpacked(bytes: &[u8]) -> String {
    let Ok(mut zip) = zip::ZipArchive::new(std::io::Cursor::new(bytes)) else {
        return String::from_utf8_lossy(bytes).into_owned();
    };
    let mut text = String::new();
    for index in 0..zip.len() {
        let mut member = zip.by_index(index).unwrap();
        // A workbook's theme is always the same, and is full of round numbers.
        if member.name().unwrap().starts_with("xl/theme/") {
            continue;
        }
        let mut bytes = Vec::new();
        member.read_to_end(&mut bytes).unwrap();
        text += &format!("{}\n{}\n", member.name().unwrap(), unpacked(&bytes));
    }
    text
}

/// Its warnings and its body, in lower case.
pub fn readable(reply: &Reply) -> String {
    let warnings = Vec::from_iter(reply.headers.get_all("chargebook-warning"));
    format!("{warnings:?}{}", unpacked(&reply.body)).to_lowercase()
}

#[test]
fn a_team_viewer_learns_nothing_of_another_team() {
    let book = TestBook::new(
        r#"costs = ["costs.csv"]
        [cost_centers]
        vision = {}
        faces = { parent = "vision" }
        zebra = {}
        [[owner]]
        match = { app = "shared" }
        until = "2026-01-06"
        cost_center = "zebra"
        [[owner]]
        match = { app = "shared" }
        cost_center = "faces"
        [[step]]
        name = "gpu"
        policy = "rate-card"
        pool = "gpu"
        match = { sku = ["H100", "zebra-special"] }
        params = { rates = [{ sku = "*", price = 2 }, { sku = "*", price = 7.77, cost_center = "zebra" }] }
        [[step]]
        name = "zebra-fee"
        policy = "subscription"
        pool = "gpu"
        for = "zebra"
        params = { fee = 7.77 }
        [[step]]
        name = "rest"
        policy = "fixed-split"
        pool = "gpu"
        params = { weights = { vision = 1, zebra = 3 } }"#,
        "id,start,end,sku,cost_center,workload,label.app
        v1,2026-01-05T00:00Z,2026-01-05T02:00Z,H100,vision,train,
        both,2026-01-05T23:00Z,2026-01-06T01:00Z,H100,,serve,shared
        zebra-1,2026-01-05T00:00Z,2026-01-05T01:00Z,zebra-special,zebra,zebra-job,
        stray,2026-01-05T00:00Z,2026-01-05T01:00Z,H100,zebras,zebra-job,",
    );
    book.write("costs.csv", "period,pool,amount\n2026-01,gpu,100\n2026-02,gpu,100\n");
    let home = TestBook::empty();
    let server = Server::start(&home, "");
    let admin = server.host(&book, "acme");
    admin.job("/periods/2026-01/close", json!({ "accept": ["unassigned"], "reason": "zebra's" }));
    admin
        .send(
            "POST /usage",
            "id,start,end,sku,cost_center\nzebra-2,2026-01-07,2026-01-08,H100,zebra\n",
        )
        .is(200);
    admin.job("/periods/2026-01/restate", json!({ "reason": "late" }));
    admin.job("/periods/2026-02/run", json!({}));
    let viewer = server.user("acme", "--role viewer --cost-center vision");
    let draft = viewer.run(&book, "statement 2026-02").exits(0).says(&["Any blockers show only"]);
    assert!(!draft.stdout.contains("No blockers") && !draft.stdout.contains("0 usage records"));

    let mut seen = 0;
    for period in ["2026-01", "2026-02"] {
        let whole = admin.get(&format!("/periods/{period}/statement")).json();
        let lines = items(&whole["lines"])
            .iter()
            .map(|line| format!("line={}", line["id"].as_str().unwrap()));
        let more = "corrected=true as=html by=sku by=workload line= record=both record=v1 cost_center=faces cost_center=zebr step=zebr step=rest";
        let queries: Vec<String> =
            lines.chain(more.split(' ').chain([""]).map(str::to_owned)).collect();
        for (_, method, path) in routes(&server) {
            for (query, accept) in queries
                .iter()
                .flat_map(|query| ["application/json", "text/plain"].map(|it| (query, it)))
            {
                let line = format!("{method} {}?{query}", path.replace("2026-01", period));
                let reply = viewer.try_send(&line, &[("accept", accept)], b"{}").unwrap();
                let text = readable(&reply);
                assert!(!text.contains("zebra") && !text.contains("7.77"), "{line}: {text}");
                seen += usize::from(reply.status == 200);
                if reply.status == 403 {
                    break;
                }
            }
        }
    }
    assert!(seen > 80, "{seen}");
    // What is another team's is answered as what does not exist.
    for asked in [
        "statement?cost_center=zebra",
        "explain?record=zebra-1",
        "exports/focus?cost_center=zebra",
        "evaluations?cost_center=zebra",
        "evaluations?step=zebra-fee",
    ] {
        let answer = |name| {
            viewer
                .get(&format!("/periods/2026-01/{}", asked.replace("zebra", name)))
                .text()
                .replace(name, "")
        };
        assert_eq!(answer("zebra"), answer("yakky"));
    }
    let own = viewer.get("/periods/2026-01/statement").json();
    assert_eq!(
        own["total"],
        admin.get("/periods/2026-01/statement?cost_center=vision").json()["total"]
    );
    assert_eq!(viewer.get("/periods/2026-01/explain?record=both").json()["priced"], "2");
}

#[test]
fn an_identity_providers_groups_give_roles() {
    let home = TestBook::empty();
    let provider = Provider::start("http://localhost");
    let impostor = Provider::start("http://localhost");
    let groups = r#"group = [
        { name = "finance", tenant = "acme", role = "approver" },
        { name = "team-a", tenant = "acme", role = "viewer", cost_center = "a" },
    ]"#;
    home.write("settings.toml", format!("oidc_issuer = {:?}\n{groups}", provider.url));
    let server = Server::start(&home, "--config settings.toml");
    server.host(&small_book(), "acme");
    let with = |token| User { token, ..server.stranger() };
    let [controller, lead, visitor] =
        ["controller", "lead", "visitor"].map(|name| with(provider.token(name, "chargebook")));
    assert_eq!(controller.job("/periods/2026-01/close", json!({}))["total"], "8.00");
    assert_eq!(
        items(&controller.get("/log").json()["items"]).last().unwrap()["actor"],
        "controller@example.com"
    );
    assert_eq!(lead.get("/periods/2026-01/statement").json()["total"], "2.00");
    lead.get("/log").is(403);
    assert_eq!(visitor.get("//v1/me").json()["grants"], Value::Array(Vec::new()));
    visitor.get("/periods/2026-01/statement").is(403);

    let parts = |user: &User| user.token.split('.').map(str::to_owned).collect::<Vec<_>>();
    let high = parts(&controller);
    let low = parts(&visitor);
    let unsigned = format!("eyJhbGciOiJub25lIn0.{}.", high[1]);
    let altered = format!("{}.{}.{}", low[0], high[1], low[2]);
    for token in [
        provider.token("controller", "another"),
        provider.token("lapsed", "chargebook"),
        impostor.token("controller", "chargebook"),
        unsigned,
        altered,
    ] {
        with(token).get("/log").is(401);
    }
    assert!(!server.process.log().contains(&high[2]));
    assert!(server.process.log().contains(&format!("{}\\\" as its issuer", impostor.url)));

    // While the provider is away, a token with an unknown key does not cost anyone else theirs.
    drop(provider);
    let foreign = with(impostor.token("controller", "chargebook"));
    crate::support::server::eventually(|| (foreign.get("/log").status == 503).then_some(()));
    controller.get("/log").is(200);
}

#[test]
fn schemathesis_finds_no_server_error_and_no_answer_outside_the_schema() {
    let home = TestBook::empty();
    let server = Server::start(&home, "--requests-per-minute 1000000");
    let admin = server.host(&small_book(), "acme");
    admin.job("/periods/2026-01/close", json!({}));
    // Small numbers are the ones that get tried, and revoking its own token would end the trial.
    home.sql("UPDATE tokens SET id = id + 7654321").unwrap();
    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance";
    let passes = [
        ("tenant = \"acme\"", "coverage,fuzzing"),
        ("tenant = \"acme\"\nperiod = \"2026-01\"\nid = 1", "fuzzing"),
    ];
    for (fixed, phases) in passes {
        home.write("schemathesis.toml", format!("[parameters]\n{fixed}\n"));
        let mut command = Command::new(repository().join("scripts/python"));
        command.args([
            "schemathesis",
            "run",
            &format!("{}/openapi.json", server.url),
            "--checks",
            checks,
            "--phases",
            phases,
        ]);
        command.args([
            "--seed",
            "1",
            "--max-examples",
            "12",
            "--no-color",
            "--suppress-health-check",
            "all",
        ]);
        command.args(["--header", &format!("Authorization: Bearer {}", admin.token)]);
        Outcome::of(command.current_dir(home.path("")).output().unwrap())
            .exits(0)
            .says(&["passed"]);
    }
    admin.get("/log").is(200);
    assert_eq!(server.process.events("the host failed"), [] as [Value; 0]);
}
