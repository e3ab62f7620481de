//! The auditor's commands. Those that take a bundle need no book and no store.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use chargebook_engine::bundle::Bundle;
use chargebook_engine::calendar::Period;
use chargebook_engine::log::Checkpoint;
use chargebook_engine::replay::{Trust, replay as replay_bundle};
use chargebook_engine::sandbox::limits::REPLAY_HEADROOM;
use chargebook_engine::words::excerpt;
use clap::Args;

use super::args::{Corrected, period, reason};
use super::exporting::replace;
use super::session::{Missing, Session};
use crate::app::{Amount, Audit, Filters, Listener, Question};
use crate::error::{Error, Problem, Result};
use crate::files::read_at_most;
use crate::print::{Bundled, EvaluationStream, Lines, PublicKeys, delivered, shell_word};

/// Which run to look into.
#[derive(Args)]
pub struct Trail {
    /// A calendar month, such as 2026-01
    #[arg(value_parser = period, required_unless_present = "bundle")]
    pub period: Option<Period>,
    /// Read this bundle, and not the store
    #[arg(long, value_name = "FILE")]
    pub bundle: Option<PathBuf>,
    #[command(flatten)]
    pub view: Corrected,
}

impl Trail {
    pub fn stored_period(&self) -> crate::error::Result<Period> {
        self.period.ok_or_else(|| {
            crate::error::Error::new("no period is given", "name one, such as 2026-01")
        })
    }
}

#[derive(Args)]
pub struct Explain {
    #[command(flatten)]
    pub trail: Trail,
    /// A line's id, or its start. With neither this nor --record, the lines are listed
    #[arg(long, value_name = "ID", conflicts_with = "record")]
    pub line: Option<String>,
    /// A usage record's id
    #[arg(long, value_name = "ID")]
    pub record: Option<String>,
    /// How many records and evaluations to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    pub limit: usize,
    /// List them all
    #[arg(long, conflicts_with = "limit")]
    pub all: bool,
}

#[derive(Args)]
pub struct Evaluations {
    #[command(flatten)]
    pub trail: Trail,
    #[command(flatten)]
    pub filters: Filters,
    /// Draw this many of them at random
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub sample: Option<u32>,
    /// The same seed draws the same sample
    #[arg(long, value_name = "N", default_value_t = 0, requires = "sample")]
    pub seed: u64,
}

#[derive(Args)]
pub struct Replay {
    /// A bundle
    pub file: PathBuf,
    /// The tenant's public key, or a file of them. Without it the signer is not checked
    #[arg(long, value_name = "KEY")]
    pub key: Vec<String>,
    /// A file with a checkpoint that was filed earlier, to prove that the log only grew since
    #[arg(long, value_name = "CHECKPOINT")]
    pub since: Option<PathBuf>,
}

#[derive(Args)]
pub struct Key {
    /// First make a new key, which the old one signs for
    #[arg(long)]
    pub rotate: bool,
    /// Why, for the log
    #[arg(long, value_name = "TEXT", value_parser = reason, requires = "rotate")]
    pub reason: Option<String>,
    /// Every key that the log has had, the oldest first
    #[arg(long)]
    pub all: bool,
}

fn text(path: &Path) -> Result<String> {
    let bytes = read_at_most(path, 64 << 10).map_err(Error::io("read", path))?;
    let decoded = crate::import::text::decode(&bytes);
    Ok(decoded.map_err(|problem| problem.in_file(path.display().to_string()))?.into_owned())
}

pub fn filed_checkpoint(session: &Session<'_>, path: &Path) -> Result<Checkpoint> {
    let problem = |cause| {
        Problem::new(format!("it {cause}"), "give the file that holds that command's whole output")
            .in_file(path.display().to_string())
    };
    Ok(text(&session.input_path(path))?.parse().map_err(problem)?)
}

/// Opens a bundle for `work`, and blames the bundle rather than the store for whatever is unsound.
fn with_bundle<T>(
    session: &Session<'_>,
    path: &Path,
    work: impl FnOnce(&Bundle) -> Result<T>,
) -> Result<T> {
    let file = File::open(session.input_path(path)).map_err(Error::io("read", path))?;
    let bundle = Bundle::open(BufReader::new(file)).map_err(Error::from);
    bundle
        .and_then(|bundle| work(&bundle))
        .map_err(|error| error.blaming_bundle(&path.display().to_string()))
}

fn with_audit<T>(
    session: &Session<'_>,
    trail: &Trail,
    work: impl FnOnce(&Audit<'_>) -> Result<T>,
) -> Result<T> {
    let Some(path) = &trail.bundle else {
        return session.app(Missing::Refuse, |app| {
            work(&app.audit(trail.stored_period()?, trail.view.get())?)
        });
    };
    with_bundle(session, path, |bundle| {
        match trail.period.filter(|period| *period != bundle.period) {
            Some(period) => Err(Error::new(
                format!("the bundle is of {}, not {period}", bundle.period),
                "leave the period out",
            )),
            None => work(&Audit::of_bundle(
                bundle,
                trail.view.get(),
                &session.runtime(REPLAY_HEADROOM)?,
                session.terminal,
            )?),
        }
    })
}

pub fn explain(session: &Session<'_>, explain: &Explain) -> Result<()> {
    let (trail, view, limit) = (
        &explain.trail,
        explain.trail.view.get(),
        if explain.all { usize::MAX } else { explain.limit },
    );
    match (
        explain
            .line
            .as_deref()
            .map(Question::Line)
            .or(explain.record.as_deref().map(Question::Record)),
        &trail.bundle,
    ) {
        (Some(question), None) => session.print(&session.app(Missing::Refuse, |app| {
            app.explain(trail.stored_period()?, view, question, limit)
        })?),
        (None, None) => session.print(&Lines(
            session
                .app(Missing::Refuse, |app| app.statement(trail.stored_period()?, view, None))?,
        )),
        (Some(question), Some(_)) => {
            session.print(&with_audit(session, trail, |audit| audit.explain(question, limit))?)
        }
        (None, Some(_)) => {
            session.print(&Lines(with_audit(session, trail, |audit| audit.statement(view))?))
        }
    }
}

pub fn evaluations(session: &Session<'_>, evaluations: Evaluations) -> Result<()> {
    let Evaluations { trail, filters, sample, seed } = evaluations;
    let sample = sample.map(|size| (size as usize, seed));
    let mut out = session.terminal.stdout();
    let mut stream = EvaluationStream::new(session.options.format, &mut out);
    with_audit(session, &trail, |audit| {
        audit.evaluations(filters, sample, &mut |row| stream.push(row))
    })?;
    delivered(stream.finish())
}

pub fn replay(session: &Session<'_>, replay: &Replay) -> Result<()> {
    let mut trust = Trust {
        keys: Vec::new(),
        since: replay.since.as_ref().map(|path| filed_checkpoint(session, path)).transpose()?,
    };
    for given in &replay.key {
        let keys = if Path::new(given).is_file() { text(Path::new(given))? } else { given.clone() };
        let wrong = |cause| {
            Error::new(
                format!("--key `{}` {cause}", excerpt(given, 40)),
                "give the key's whole line, or a file that holds it",
            )
        };
        let keys = keys.trim_start_matches('\u{feff}').trim();
        trust.keys.extend(
            keys.split('\n')
                .map(|key| key.trim().parse().map_err(wrong))
                .collect::<Result<Vec<_>>>()?,
        );
    }
    session.print(&with_bundle(session, &replay.file, |bundle| {
        let days = bundle.period.next().first_day().days() - bundle.period.first_day().days();
        session.terminal.begin(
            &format!("Replaying {}", bundle.period),
            Amount::Days(bundle.own().count() as u64 * days as u64),
        );
        Ok(replay_bundle(bundle, &trust, &session.runtime(REPLAY_HEADROOM)?, &|| {
            session.terminal.advance(1)
        })?)
    })?)
}

/// `fill` writes the bundle, and returns its log's public key.
pub fn bundle(
    session: &Session<'_>,
    period: Period,
    path: &Path,
    fill: impl FnOnce(&File) -> Result<String>,
) -> Result<()> {
    let (key, bytes) = replace(path, |file| {
        Ok((fill(file)?, file.metadata().map_err(Error::io("write", path))?.len()))
    })?;
    let path = path.display().to_string();
    session.print(&Bundled {
        command: format!("chargebook replay {} --key {}", shell_word(&path), shell_word(&key)),
        path,
        period,
        bytes,
        key,
    })
}

pub fn key(session: &Session<'_>, key: &Key) -> Result<()> {
    let mut keys = session.app(Missing::Create, |app| {
        key.rotate
            .then(|| app.rotate_key(key.reason.as_deref().unwrap_or_default()))
            .transpose()?;
        app.public_keys()
    })?;
    keys.drain(..if key.all { 0 } else { keys.len().saturating_sub(1) });
    session.print(&PublicKeys::from(keys))
}
