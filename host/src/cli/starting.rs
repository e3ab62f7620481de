//! `demo` and `init`.

use std::net::SocketAddr;
use std::path::PathBuf;

use serde::Serialize;
use tracing::Level;

use super::args::Options;
use super::session::{Missing, Session};
use super::{Ending, billing};
use crate::error::{Error, Result};
use crate::print::{Format, Grid, Page, Printable, Written};
use crate::samples::{self, PERIOD, tour};
use crate::service::settings::{Flags, Settings};
use crate::service::{Service, process};

fn in_folder<'a>(session: &Session<'a>, book: PathBuf) -> Session<'a> {
    Session { options: Options { book, ..session.options.clone() }, terminal: session.terminal }
}

pub fn init(session: &Session<'_>, dir: Option<PathBuf>) -> Result<()> {
    let session = in_folder(session, dir.unwrap_or_else(|| session.options.book.clone()));
    let files = samples::write_starter(&session.options.book)?;
    let next = vec![
        format!("Its data is made up. Bill its month: {} run {PERIOD}", session.command()),
        "Change `tenant` when you put in your own data, so that it starts a ledger of its own."
            .to_owned(),
    ];
    session.print(&Written { folder: session.options.book.display().to_string(), files, next })
}

#[derive(Serialize)]
struct Suggestions(Vec<(&'static str, String)>);

impl Printable for Suggestions {
    fn page(&self, page: &mut Page) {
        page.line("");
        page.line("That was a made-up month on 200 GPUs. Try next:");
        page.facts(self.0.iter().cloned());
    }

    fn grid(&self) -> Grid {
        Grid::new(
            ["what", "how"],
            self.0.iter().map(|(what, how)| [(*what).to_owned(), how.clone()]),
        )
    }
}

pub fn demo(session: &Session<'_>, dir: PathBuf) -> Result<Ending> {
    let mut session = in_folder(session, dir);
    // Made-up data never goes into a store that the environment names.
    (session.options.db, session.options.tenant) = (None, None);
    samples::write_demo(&session.options.book)?;
    let statement =
        billing::draft(&session, PERIOD.parse().map_err(Error::corrupt)?, &Default::default())?
            .statement;
    let (command, program) = (session.command(), in_folder(&session, ".".into()).command());
    let line =
        statement.lines.iter().find(|line| line.cost_center == "vision" && line.step == "gpu-time");
    let suggestions = Suggestions(vec![
        ("See one team's bill", format!("{command} statement {PERIOD} --cost-center vision")),
        (
            "Check one of its lines",
            line.map(|line| format!("{command} explain {PERIOD} --line {}", line.id))
                .unwrap_or_default(),
        ),
        ("Follow one job", format!("{command} explain {PERIOD} --record job-00001")),
        ("Close the month", format!("{command} close {PERIOD}")),
        ("Bundle it for an auditor", format!("{command} bundle {PERIOD} -o demo.zip")),
        ("Replay it offline", format!("{program} replay demo.zip")),
        (
            "Change a price",
            format!(
                "edit {}, then: {command} run {PERIOD}",
                session.options.book.join("book.toml").display()
            ),
        ),
        ("Start your own book", format!("{} init my-book", program)),
    ]);
    if session.options.format == Format::Table {
        session.print(&suggestions)?;
    }
    Ok(billing::ending(&statement))
}

#[derive(Serialize)]
struct Links {
    url: String,
    links: Vec<(&'static str, String)>,
}

impl Printable for Links {
    fn page(&self, page: &mut Page) {
        page.line(format!(
            "The console is at {}, with three made-up months on 200 GPUs.",
            self.url
        ));
        page.section("Each of these links signs you in, for the next 8 hours:");
        page.facts(self.links.iter().cloned());
        page.section("Ctrl-C stops it.");
    }

    fn grid(&self) -> Grid {
        Grid::new(
            ["who", "link"],
            self.links.iter().map(|(who, link)| [(*who).to_owned(), link.clone()]),
        )
    }
}

pub fn serve_demo(session: &Session<'_>, dir: PathBuf, listen: Option<SocketAddr>) -> Result<()> {
    let mut session = in_folder(session, dir);
    (session.options.db, session.options.tenant) = (None, None);
    samples::write_demo(&session.options.book)?;
    let links = session.app(Missing::Create, |app| tour::prepare(app, &session.options.book))?;
    let usual = Settings::of(&Flags::default())?;
    let settings = Settings { listen: listen.unwrap_or(usual.listen), ..usual };
    let store = session.store(Missing::Refuse, settings.connections.get())?;
    let service = std::sync::Arc::new(Service::new(store, settings, session.threads())?);
    // A line for each request would scroll the links away.
    let quiet = tracing_subscriber::fmt().with_max_level(Level::WARN).with_writer(std::io::stderr);
    let _ = tracing::subscriber::set_global_default(quiet.finish());
    let announce = |url: &str| {
        let link = |(who, code)| (who, format!("{url}/sign-in/link?code={code}"));
        let links = Links { url: url.to_owned(), links: links.into_iter().map(link).collect() };
        session.print(&links).unwrap_or_else(|error| session.terminal.report(&error));
    };
    process::run(&service, crate::http::serve(&service, announce))
}
