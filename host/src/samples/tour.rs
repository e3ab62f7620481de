//! The demo with earlier months and some people, so that each page of the console has something to show.

use std::path::Path;

use chargebook_app::access::Caller;
use chargebook_app::admin::tokens::CreateToken;
use chargebook_app::audit::proof::recent_checkpoints;
use chargebook_app::billing::close::ClosePeriod;
use chargebook_app::billing::disputes::Contest;
use chargebook_app::billing::run::RunPeriod;
use chargebook_app::context::{App, LocalBook, Services};
use chargebook_app::insight::outlook::Periods;
use chargebook_app::reason::Reason;
use chargebook_app::rules::proposals::Propose;
use chargebook_base::error::{Error, Result};
use chargebook_book::Book;
use chargebook_format::blob::Hash;
use chargebook_format::calendar::Period;
use chargebook_server::auth::session;
use chargebook_store::{Role, Session};

use super::{PERIOD, demo, write_new};

const EARLIER: [(&str, demo::DemoMonth); 2] =
    [("2025-11", demo::NOVEMBER), ("2025-12", demo::DECEMBER)];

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
        roles: &[Role::Approver, Role::Viewer],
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

/// Returns the label and the code of each person's link. A demo that has earlier months already is
/// left as it is.
pub fn prepare(
    services: Services<'_>,
    tenant: &str,
    folder: &Path,
) -> Result<Vec<(&'static str, String)>> {
    let caller = Caller::trusted("demo", tenant);
    let app = App::new(services, tenant, &caller);
    if app.list::<Periods>(None, 2)?.len() < 2 {
        write_past(folder)?;
        play(app, &Book::open(folder)?)?;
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

/// Each earlier month has January's costs and tickets.
fn write_past(folder: &Path) -> Result<()> {
    for (period, month) in &EARLIER {
        let gpu_file = format!("usage/gpu-{period}.csv");
        let storage_file = format!("usage/storage-{period}.csv");
        if !folder.join(&gpu_file).exists() {
            write_new(
                folder,
                &[
                    (&gpu_file, &demo::gpu_usage(month)),
                    (&storage_file, &demo::storage_usage(month)),
                ],
            )?;
        }
        for path in ["costs.csv", "drivers.csv"].map(|name| folder.join(name)) {
            let text = std::fs::read_to_string(&path).map_err(Error::io("read", &path))?;
            let rows_of =
                |period| text.lines().filter(move |row| row.split(',').any(|cell| cell == period));
            if rows_of(*period).next().is_none() {
                let rows: String =
                    rows_of(PERIOD).map(|row| row.replace(PERIOD, period) + "\n").collect();
                std::fs::write(&path, format!("{}\n{rows}", text.trim_end()))
                    .map_err(Error::io("write", &path))?;
            }
        }
    }
    Ok(())
}

/// Closes the earlier months, drafts January, and leaves a dispute and a proposal open.
fn play(app: App<'_>, book: &Book) -> Result<()> {
    let month = |text: &str| text.parse::<Period>().map_err(Error::corrupt);
    let platform = Caller::trusted("platform", app.tenant());
    let controller = Caller::trusted("controller", app.tenant());
    let lead = Caller::trusted("vision-lead", app.tenant());
    let pricing = Caller::trusted("pricing", app.tenant());
    let platform = app.with_caller(&platform).with_local_book(Some(LocalBook::new(book)));
    // If the user has closed a month, no earlier one can be posted.
    let may_close = recent_checkpoints(&app.whole_tenant()?, 1)?.is_empty();
    for (period, _) in EARLIER {
        platform.perform(RunPeriod::new(month(period)?))?;
        if may_close {
            let close = ClosePeriod {
                reason: Some(Reason::fixed("Month end")),
                ..ClosePeriod::new(month(period)?)
            };
            app.with_caller(&controller).perform(close)?;
        }
    }
    let january = month(PERIOD)?;
    let lines = platform.perform(RunPeriod::new(january))?.statement.lines;
    if let Some(line) =
        lines.into_iter().find(|line| line.cost_center == "vision" && line.step == "storage")
    {
        let reason = Reason::fixed("We deleted 40 TB of checkpoints on 9 January.");
        app.with_caller(&lead).perform(Contest { period: january, line: line.id, reason })?;
    }
    app.with_caller(&pricing).perform(Propose {
        book: book.text().replace("\"2.90\"", "\"3.10\"").replace("\"0.95\"", "\"0.85\""),
        reason: Reason::fixed("Bring H100 and L40S prices nearer to their cost."),
        upgrade: false,
        tables: Vec::new(),
    })?;
    Ok(())
}
