//! What people do in the demo's year, so that each page of the console has something to show.

use chargebook_app::access::Caller;
use chargebook_app::admin::tokens::CreateToken;
use chargebook_app::billing::close::ClosePeriod;
use chargebook_app::billing::disputes::Contest;
use chargebook_app::billing::run::RunPeriod;
use chargebook_app::context::{App, LocalBook, Services};
use chargebook_app::insight::outlook::Periods;
use chargebook_app::reason::Reason;
use chargebook_app::rules::proposals::{Proposals, Propose};
use chargebook_base::error::Result;
use chargebook_book::Book;
use chargebook_format::blob::Hash;
use chargebook_report::{Statement, Status};
use chargebook_server::auth::session;
use chargebook_store::{Role, Session};

use super::demo::Year;

/// Someone whom a link signs in.
struct Person {
    link_label: &'static str,
    name: &'static str,
    roles: &'static [Role],
    team: Option<&'static str>,
}

const PEOPLE: [Person; 3] = [
    Person {
        link_label: "As the controller",
        name: "controller",
        roles: &[Role::Approver, Role::Author, Role::Ingest, Role::Viewer],
        team: None,
    },
    Person {
        link_label: "As a team lead",
        name: "vision-lead",
        roles: &[Role::Viewer],
        team: Some("vision"),
    },
    Person { link_label: "As an auditor", name: "auditor", roles: &[Role::Auditor], team: None },
];

/// Returns the label and the code of each person's link. A demo that has a proposal already is
/// left as it is.
pub fn prepare(
    services: Services<'_>,
    tenant: &str,
    book: &Book,
    year: &Year,
) -> Result<Vec<(&'static str, String)>> {
    let caller = Caller::trusted("demo", tenant);
    let app = App::new(services, tenant, &caller);
    if app.list::<Proposals>(None, 1)?.is_empty() {
        play(app, book, year)?;
    }
    let mut links = Vec::new();
    for Person { link_label, name, roles, team } in PEOPLE {
        let request = CreateToken {
            name: name.to_owned(),
            roles: roles.to_vec(),
            cost_center: team.map(str::to_owned),
            days: Some(1),
            replace: true,
        };
        let link = Session::Link(Hash::of(app.perform(request)?.token.as_bytes()));
        links.push((link_label, session::start(&link, services.store)?));
    }
    Ok(links)
}

/// Closes the year's earlier months that are still open, and drafts the billed one. If an edit to the
/// book blocks an earlier month, the statement is that month's.
pub fn bill(app: App<'_>, book: &Book, year: &Year) -> Result<Statement> {
    let platform = Caller::trusted("platform", app.tenant());
    let controller = Caller::trusted("controller", app.tenant());
    let months = app.list::<Periods>(None, u64::MAX)?;
    let last_closed = months.iter().find(|it| it.status == Status::Closed).map(|it| it.period);
    let mut open = year.earlier.iter().filter(|period| Some(**period) > last_closed).peekable();
    if let Some(first) = open.peek() {
        // The draft loads the whole book, so that whoever closes has changed no fact.
        let platform = app.with_caller(&platform).with_local_book(Some(LocalBook::new(book)));
        platform.perform(RunPeriod::new(**first))?;
    }
    for period in open {
        let reason = Some(Reason::fixed("Month end"));
        let close = ClosePeriod { reason, ..ClosePeriod::new(*period) };
        let statement = app.with_caller(&controller).perform(close)?.statement;
        if statement.status != Status::Closed {
            return Ok(statement);
        }
    }
    let app = app.with_local_book(Some(LocalBook::new(book)));
    Ok(app.perform(RunPeriod::new(year.billed))?.statement)
}

/// Bills the year, and leaves a dispute and a proposal open.
fn play(app: App<'_>, book: &Book, year: &Year) -> Result<()> {
    let lead = Caller::trusted("vision-lead", app.tenant());
    let pricing = Caller::trusted("pricing", app.tenant());
    let Statement { period, lines, .. } = bill(app, book, year)?;
    if let Some(line) =
        lines.iter().find(|line| line.cost_center == "vision" && line.step == "storage")
    {
        let reason = Reason::fixed("We deleted 40 TB of checkpoints on the 9th.");
        app.with_caller(&lead).perform(Contest { period, line: line.id, reason })?;
    }
    app.with_caller(&pricing).perform(Propose {
        book: book.text().replace("\"2.90\"", "\"3.10\"").replace("\"0.95\"", "\"0.85\""),
        reason: Reason::fixed("Bring H100 and L40S prices nearer to their cost."),
        upgrade: false,
        tables: Vec::new(),
    })?;
    Ok(())
}
