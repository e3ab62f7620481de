//! `journal`, `log` and `sample`, from the store, the service or a bundle.

use std::path::PathBuf;

use chargebook_app::audit::ledger::{GetJournal, Log};
use chargebook_app::audit::sample::{DEFAULT_SIZE, DrawSample};
use chargebook_app::operation::RowCount;
use chargebook_base::error::Result;
use chargebook_format::calendar::Period;
use chargebook_report::{LogFilter, Population};
use clap::Args;

use super::args::{Corrected, one_of, period};
use super::month_source::{MonthSource, with_bundled_month};
use super::session::{Ending, IfMissing, Needs, Session};

#[derive(Args)]
pub struct LogArgs {
    /// Replay this bundle and print what it shows of the log, with no book or store
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
    /// Only leaves of this kind
    #[arg(long, value_name = "KIND", value_parser = LogFilter::KINDS, ignore_case = true)]
    kind: Option<String>,
    /// Only leaves about this month
    #[arg(long, value_name = "PERIOD", value_parser = period)]
    month: Option<Period>,
    /// Only what this person did, proposed or approved
    #[arg(long, value_name = "NAME")]
    person: Option<String>,
    /// Only leaves with these words in what they did, or in their reason
    #[arg(long, value_name = "TEXT")]
    text: Option<String>,
}

#[derive(Args)]
pub struct SampleArgs {
    #[command(flatten)]
    source: MonthSource,
    #[command(flatten)]
    view: Corrected,
    /// What to draw
    #[arg(long, default_value = "records", value_parser = one_of::<Population>(["records", "lines"]))]
    of: Population,
    /// How many to draw
    #[arg(long, value_name = "N", default_value_t = DEFAULT_SIZE, value_parser = clap::value_parser!(u16).range(1..))]
    size: u16,
    /// The same seed draws the same sample
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Give each a chance in proportion to its amount
    #[arg(long)]
    by_amount: bool,
}

pub fn journal(session: &Session<'_>, source: &MonthSource) -> Result<Ending> {
    match source.read_bundle(session, |month| month.journal())? {
        Some(journal) => session.print(&journal),
        None => session.show(GetJournal { period: source.period()? }, Needs::Store),
    }
}

pub fn log(session: &Session<'_>, args: LogArgs) -> Result<Ending> {
    let LogArgs { bundle, kind, month, person, text } = args;
    let mut rows = match bundle {
        Some(path) => with_bundled_month(session, &path, None, |month| month.log()),
        None => session.list::<Log>(IfMissing::Refuse),
    }?;
    let filter = LogFilter { kind, period: month, person, text };
    rows.retain(|row| filter.matches(row));
    session.print(&rows)
}

pub fn sample(session: &Session<'_>, args: &SampleArgs) -> Result<Ending> {
    let SampleArgs { ref source, view, of, size, seed, by_amount } = *args;
    let size = Some(RowCount(size.into()));
    let request =
        |period| DrawSample { period, of, size, seed, by_amount, corrected: view.corrected };
    match source.read_bundle(session, |month| month.sample(&request(month.period())))? {
        Some(sample) => session.print(&sample),
        None => session.show(request(source.period()?), Needs::Store),
    }
}
