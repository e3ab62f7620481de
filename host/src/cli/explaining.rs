//! `explain` and `evaluations`, from the store, the service or a bundle.

use std::path::{Path, PathBuf};

use chargebook_app::audit::evaluations::{Filters, ListEvaluations};
use chargebook_app::audit::explain::Explain;
use chargebook_app::billing::statement::{GetLines, Lines};
use chargebook_app::operation::RowCount;
use chargebook_app::stored::audit::Audit;
use chargebook_app::stored::view::View;
use chargebook_base::error::{Error, Result};
use chargebook_engine::call::Outcome;
use chargebook_format::calendar::Period;
use chargebook_render::print::{EvaluationStream, delivered};
use clap::Args;

use super::args::{Corrected, period};
use super::bundles::with_bundle;
use super::session::{Ending, IfMissing, Needs, Session};

/// Which run to look into.
#[derive(Args)]
pub struct WhichRun {
    /// A calendar month, such as 2026-01
    #[arg(value_parser = period, required_unless_present = "bundle")]
    period: Option<Period>,
    /// Read this bundle, and not the store
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
    #[command(flatten)]
    view: Corrected,
}

#[derive(Args)]
pub struct ExplainArgs {
    #[command(flatten)]
    run: WhichRun,
    /// A line's id, or its start. With neither this nor --record, the lines are listed
    #[arg(long, value_name = "ID", conflicts_with = "record")]
    line: Option<String>,
    /// A usage record's id
    #[arg(long, value_name = "ID")]
    record: Option<String>,
    /// How many records and evaluations to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    limit: usize,
    /// List them all
    #[arg(long, conflicts_with = "limit")]
    all: bool,
}

#[derive(Args)]
pub struct EvaluationsArgs {
    #[command(flatten)]
    run: WhichRun,
    #[command(flatten)]
    filters: FilterArgs,
    /// Draw this many of them at random
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    sample: Option<u32>,
    /// The same seed draws the same sample
    #[arg(long, value_name = "N", default_value_t = 0, requires = "sample")]
    seed: u64,
}

#[derive(Args)]
pub struct FilterArgs {
    /// Only this step's
    #[arg(long, value_name = "NAME")]
    step: Option<String>,
    /// Only this rule's
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,
    /// Only this cost center's own
    #[arg(long, value_name = "NAME")]
    cost_center: Option<String>,
    /// Only this SKU's
    #[arg(long, value_name = "NAME")]
    sku: Option<String>,
    /// Only those on this usage record
    #[arg(long, value_name = "ID")]
    record: Option<String>,
    /// Only those that add up to this line
    #[arg(long, value_name = "ID")]
    line: Option<String>,
    /// Only those that are applied, skipped or unrated
    #[arg(long, value_parser = |name: &str| Outcome::named(name).ok_or("it is not applied, skipped or unrated"))]
    outcome: Option<Outcome>,
}

impl WhichRun {
    fn required_period(&self) -> Result<Period> {
        self.period.ok_or_else(|| Error::new("no period is given", "name one, such as 2026-01"))
    }

    /// Lends `work` the bundle's period and its run.
    fn with_bundled_audit<T>(
        &self,
        session: &Session<'_>,
        path: &Path,
        work: impl FnOnce(Period, &Audit<'_>) -> Result<T>,
    ) -> Result<T> {
        with_bundle(session, path, |bundle| {
            if let Some(period) = self.period.filter(|period| *period != bundle.period) {
                return Err(Error::new(
                    format!("the bundle is of {}, not {period}", bundle.period),
                    "leave the period out",
                ));
            }
            let runtime = session.replay_runtime()?;
            work(
                bundle.period,
                &Audit::of_bundle(
                    bundle,
                    View::of(self.view.corrected),
                    &runtime,
                    session.terminal,
                )?,
            )
        })
    }
}

pub fn explain(session: &Session<'_>, args: ExplainArgs) -> Result<Ending> {
    let ExplainArgs { run, line, record, limit, all } = args;
    if line.is_none() && record.is_none() {
        return list_lines(session, &run);
    }
    let limit = if all { usize::MAX } else { limit };
    let request = |period, limit| Explain {
        period,
        line,
        record,
        limit: Some(RowCount(limit)),
        corrected: run.view.corrected,
    };
    let Some(path) = &run.bundle else {
        let limit = if session.client()?.is_some() { limit.min(u16::MAX.into()) } else { limit };
        return session.show(request(run.required_period()?, limit), Needs::Store);
    };
    session.print(&run.with_bundled_audit(session, path, |period, audit| {
        audit.explain(request(period, limit).question()?, limit)
    })?)
}

/// A list of lines is an aid to `explain`, so the run's blockers do not change the exit status.
fn list_lines(session: &Session<'_>, run: &WhichRun) -> Result<Ending> {
    let corrected = run.view.corrected;
    match &run.bundle {
        Some(path) => {
            session.print(&Lines(run.with_bundled_audit(session, path, |_, audit| {
                audit.statement(View::of(corrected))
            })?))
        }
        None => session.show(
            GetLines { period: run.required_period()?, cost_center: None, corrected },
            Needs::Store,
        ),
    }?;
    Ok(Ending::Done)
}

pub fn evaluations(session: &Session<'_>, args: EvaluationsArgs) -> Result<Ending> {
    let EvaluationsArgs { run, filters, sample, seed } = args;
    let FilterArgs { step, rule, cost_center, sku, record, line, outcome } = filters;
    let request = |period| ListEvaluations {
        period,
        filters: Filters { step, rule, cost_center, sku, record, line, outcome },
        sample: sample.map(|size| RowCount(size as usize)),
        seed,
        corrected: run.view.corrected,
    };
    if run.bundle.is_none()
        && let Some(client) = session.client()?
    {
        return session.show_remote(client, &request(run.required_period()?));
    }
    let mut out = session.terminal.stdout();
    let mut stream = EvaluationStream::new(session.options.format, &mut out);
    let sink = &mut |row| stream.push(row);
    match &run.bundle {
        Some(path) => run.with_bundled_audit(session, path, |period, audit| {
            request(period).stream_from(audit, sink)
        }),
        None => session.with_app(IfMissing::Refuse, |app| {
            request(run.required_period()?).stream(&app.viewer_for::<ListEvaluations>()?, sink)
        }),
    }?;
    delivered(stream.finish())?;
    Ok(Ending::Done)
}
