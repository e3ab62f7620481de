//! The demo with a past and a cast, so that each page of the console has something to show.

use std::path::Path;

use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::Period;

use super::{PERIOD, demo, write_new};
use crate::app::proposals::NewProposal;
use crate::app::{App, CloseOptions, Consent, Load, Manner, NewToken};
use crate::auth::session::Session;
use crate::auth::{Caller, Role};
use crate::book::Book;
use crate::error::{Error, Result};

const EARLIER: [(&str, demo::Month); 2] =
    [("2025-11", demo::NOVEMBER), ("2025-12", demo::DECEMBER)];

/// What the link is called, and whom it signs in.
const CAST: [(&str, &str, &[Role], Option<&str>); 3] = [
    ("As the controller", "controller", &[Role::Approver, Role::Viewer], None),
    ("As a team lead", "vision-lead", &[Role::Viewer], Some("vision")),
    ("As an auditor", "auditor", &[Role::Auditor], None),
];

/// Returns the code of a link for each of the cast. A demo that has a past is left as it is.
pub fn prepare(app: &App<'_>, folder: &Path) -> Result<Vec<(&'static str, String)>> {
    if app.periods()?.len() < 2 {
        write_past(folder)?;
        play(app, &Book::open(folder)?)?;
    }
    let link = |(who, name, roles, team): (_, &str, &[Role], Option<&str>)| {
        let (name, cost_center) = (name.to_owned(), team.map(str::to_owned));
        let new = NewToken { name, roles: roles.to_vec(), cost_center, days: Some(1) };
        let token = App { actor: "demo", ..*app }.create_token(new)?.token;
        Ok((who, Session::Link(Hash::of(token.as_bytes())).start(app.store)?))
    };
    CAST.into_iter().map(link).collect()
}

/// Each earlier month has January's costs and tickets.
fn write_past(folder: &Path) -> Result<()> {
    for (period, month) in &EARLIER {
        let names = ["gpu", "storage"].map(|kind| format!("usage/{kind}-{period}.csv"));
        if !folder.join(&names[0]).exists() {
            let (gpu, storage) = demo::usage(month);
            write_new(folder, &[(&names[0], &gpu), (&names[1], &storage)])?;
        }
        for path in ["costs.csv", "drivers.csv"].map(|name| folder.join(name)) {
            let text = std::fs::read_to_string(&path).map_err(Error::io("read", &path))?;
            let of = |period| text.lines().filter(move |row| row.split(',').any(|it| it == period));
            if of(*period).next().is_none() {
                let rows: String =
                    of(PERIOD).map(|row| row.replace(PERIOD, period) + "\n").collect();
                std::fs::write(&path, format!("{}\n{rows}", text.trim_end()))
                    .map_err(Error::io("write", &path))?;
            }
        }
    }
    Ok(())
}

fn play(app: &App<'_>, book: &Book) -> Result<()> {
    let month = |text: &str| text.parse::<Period>().map_err(Error::corrupt);
    let (load, january) = (Load::Book(book, Manner::default()), month(PERIOD)?);
    let [platform, controller, lead, pricing] =
        ["platform", "controller", "vision-lead", "pricing"].map(|actor| App { actor, ..*app });
    // Nothing posts before the first close.
    let may_close = app.recent_checkpoints(1)?.is_empty();
    for (period, _) in EARLIER {
        platform.run(load, month(period)?)?;
        if may_close {
            let consent = Consent { accept: &[], reason: "Month end" };
            let options = CloseOptions { consent, ..CloseOptions::default() };
            controller.close(Load::Stored, month(period)?, options)?;
        }
    }
    let lines = platform.run(load, january)?.statement.lines;
    if let Some(line) = lines.iter().find(|it| it.cost_center == "vision" && it.step == "storage") {
        lead.contest(january, &line.id, "We deleted 40 TB of checkpoints on 9 January.")?;
    }
    let new = NewProposal {
        book: book.text().replace("\"2.90\"", "\"3.10\"").replace("\"0.95\"", "\"0.85\""),
        reason: "Bring H100 and L40S prices nearer to their cost."
            .parse()
            .map_err(Error::corrupt)?,
        upgrade: false,
    };
    let author =
        Caller { name: pricing.actor.to_owned(), subject: None, person: None, grants: Vec::new() };
    pricing.propose(&author, &new).map(drop)
}
