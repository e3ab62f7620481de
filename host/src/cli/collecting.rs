//! `collect`, and how any collector's records are printed.

use std::io::{self, Write};
use std::path::PathBuf;

use super::args::Amend;
use super::session::{Missing, Session};
use crate::app::collect::{preview, span};
use crate::book::Book;
use crate::collect::prometheus::{Request, Server};
use crate::collect::{Row, Rows};
use crate::error::{Error, Result};
use crate::files::read_at_most;
use crate::print::{Format, delivered, plain};

const TOKEN_VARIABLE: &str = "CHARGEBOOK_PROMETHEUS_TOKEN";
const MAX_TOKEN_BYTES: usize = 64 << 10;

#[derive(clap::Subcommand)]
pub enum Collect {
    /// From kube-state-metrics, dcgm-exporter and KAI's gpu-fractioning operator
    Prometheus(Prometheus),
}

#[derive(clap::Args)]
pub struct Prometheus {
    /// The server, as in http://prometheus:9090. With --server, the service's operator sets it
    #[arg(long)]
    pub url: Option<String>,
    /// The start: a date or time, in the book's zone unless it has an offset
    #[arg(long, value_name = "T")]
    pub from: String,
    /// The end, which is exclusive. Each hour that the range touches is collected whole
    #[arg(long, value_name = "T")]
    pub until: String,
    /// A file with a bearer token [default: the token in CHARGEBOOK_PROMETHEUS_TOKEN, if any]
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// The tenant to ask as, for a store such as Mimir. It is sent as the header X-Scope-OrgID
    #[arg(long, value_name = "ID", requires = "url")]
    pub org_id: Option<String>,
    /// The cluster's name, for a book with several [default: `cluster` under [prometheus]]
    #[arg(long, value_name = "NAME")]
    pub cluster: Option<String>,
    #[command(flatten)]
    pub storing: Storing,
}

#[derive(clap::Args)]
pub struct Storing {
    /// Print the usage records as CSV, or as JSON with --format json, and store nothing
    #[arg(long, conflicts_with = "amend")]
    pub dry_run: bool,
    #[command(flatten)]
    pub amend: Amend,
}

impl Collect {
    pub fn is_dry_run(&self) -> bool {
        matches!(self, Self::Prometheus(it) if it.storing.dry_run)
    }
}

pub fn collect(session: &Session<'_>, Collect::Prometheus(args): Collect) -> Result<()> {
    let book = Book::open(&session.options.book)?;
    let span = span(&book, &args.from, &args.until)?;
    let token = match &args.token_file {
        // The path is not repeated, in case it is the token itself.
        Some(path) => Some(
            read_at_most(path, MAX_TOKEN_BYTES)
                .map_err(Error::io("read", "--token-file".as_ref()))?,
        ),
        None => std::env::var_os(TOKEN_VARIABLE)
            .map(|token| token.into_encoded_bytes())
            .filter(|token| !token.is_empty()),
    };
    let url = args
        .url
        .ok_or_else(|| Error::new("no Prometheus is named", "give its address with --url"))?;
    let server = Server::new(&url, token.as_deref().map(String::from_utf8_lossy).as_deref())?
        .with_org_id(args.org_id.as_deref())?;
    let request = Request { server: &server, span, cluster: args.cluster.as_deref() };
    if args.storing.dry_run {
        return print_rows(session, preview(&book, &request, session.terminal)?);
    }
    let manner = args.storing.amend.manner();
    session.print(&session.app(Missing::Create, |app| app.collect(&book, &request, manner))?)
}

/// As a usage file.
pub fn print_rows(session: &Session<'_>, mut rows: Rows) -> Result<()> {
    session.terminal.clear();
    let (columns, out) = (rows.columns(), io::BufWriter::new(io::stdout().lock()));
    let rows = rows.read()?.map(|row| row.map_err(io::Error::other));
    delivered(match session.options.format {
        Format::Json => write_json(rows, out),
        Format::Table | Format::Csv => write_csv(&columns, rows, out),
    })
}

fn write_json(rows: impl Iterator<Item = io::Result<Row>>, mut out: impl Write) -> io::Result<()> {
    out.write_all(b"[")?;
    for (index, row) in rows.enumerate() {
        out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
        serde_json::to_writer(&mut out, &row?)?;
    }
    out.write_all(b"\n]\n").and_then(|()| out.flush())
}

fn write_csv(
    columns: &[String],
    rows: impl Iterator<Item = io::Result<Row>>,
    out: impl Write,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    let mut write = |cells: &mut dyn Iterator<Item = &str>| {
        // A spreadsheet would run such a cell as a formula.
        let cells = cells.map(|cell| match cell.starts_with(['=', '+', '-', '@']) {
            true => format!("'{}", plain(cell)),
            false => plain(cell).into_owned(),
        });
        writer.write_record(cells).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })
    };
    write(&mut columns.iter().map(String::as_str))?;
    for row in rows {
        let row = row?;
        write(&mut columns.iter().map(|column| row.get(column)))?;
    }
    writer.flush()
}
