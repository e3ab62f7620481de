//! The commands, and the arguments that several share. A command's own are beside its code.

use std::path::PathBuf;

use chargebook_engine::calendar::Period;
use clap::{Args, Parser, Subcommand};

use super::{
    auditing, closing, cloud_bill, collecting, exporting, facts, policy, remote, reporting,
    serving, slurm, steering,
};
use crate::app::{Manner, View};
use crate::print::Format;
use crate::service::settings::Flags;

/// Chargeback for shared GPU clusters.
#[derive(Parser)]
#[command(name = "chargebook", version, max_term_width = 100)]
#[command(
    after_help = "Start with `chargebook demo`.\n\nExit status: 0 done, 1 refused or failed, 2 wrong call, 3 blockers."
)]
pub struct Cli {
    #[command(flatten, next_help_heading = "Options for any command")]
    pub options: Options,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args, Clone)]
pub struct Options {
    /// The book's folder
    #[arg(short = 'C', long = "book", global = true, default_value = ".", value_name = "BOOK")]
    pub book: PathBuf,
    /// The store: sqlite://PATH or postgres://... [default: a file in BOOK/.chargebook]
    #[arg(long, global = true, env = "CHARGEBOOK_DB", hide_env_values = true, value_name = "URL")]
    pub db: Option<String>,
    /// Work through the service at this URL, with the token in CHARGEBOOK_TOKEN
    #[arg(
        long,
        global = true,
        env = "CHARGEBOOK_SERVER",
        hide_env_values = true,
        value_name = "URL"
    )]
    pub server: Option<String>,
    /// The tenant, where there is no book [default: the book's, or the token's]
    #[arg(long, global = true, env = "CHARGEBOOK_TENANT", value_name = "NAME")]
    pub tenant: Option<String>,
    /// How to print results
    #[arg(long, global = true, value_enum, default_value_t = Format::Table)]
    pub format: Format,
    /// How many threads to work on [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=512))]
    pub threads: Option<u16>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Bill a made-up month on 200 GPUs, and say what to try next
    Demo {
        /// Where to write the demo's book
        #[arg(default_value = "chargebook-demo")]
        dir: PathBuf,
        /// Serve the console on it, and print links that sign you in
        #[arg(long)]
        serve: bool,
        /// The address to serve on [default: 127.0.0.1:8080]
        #[arg(long, value_name = "ADDR", requires = "serve")]
        listen: Option<std::net::SocketAddr>,
    },
    /// Write a working book with sample data
    Init {
        /// Where to write it [default: BOOK]
        dir: Option<PathBuf>,
    },
    /// Load the book's rules and files, and compute a draft
    Run {
        #[command(flatten)]
        month: Month,
        #[command(flatten)]
        amend: Amend,
        /// Withdraw the facts that files have lost, which the blocker `vanished` names
        #[arg(long, requires = "reason")]
        withdraw: bool,
        /// If a policy fails, write its call here for `policy rerun`. The file holds usage data
        #[arg(long, value_name = "FILE")]
        save_failed: Option<PathBuf>,
    },
    /// Validate the book and its files, without running or storing anything
    Check,
    /// Print what is stored for a period
    Statement {
        #[command(flatten)]
        month: Month,
        #[command(flatten)]
        view: Corrected,
        /// Only this cost center and all below it
        #[arg(long, value_name = "NAME")]
        cost_center: Option<String>,
    },
    /// Go from a line down to its evaluations and usage, or from a record up to its lines
    Explain(auditing::Explain),
    /// Take in usage from CSV, xlsx, JSON Lines or JSON files
    Ingest(facts::Ingest),
    /// Build usage and capacity from a monitoring system
    #[command(subcommand)]
    Collect(collecting::Collect),
    /// Take in another system's usage or costs
    #[command(subcommand)]
    Import(Import),
    /// Write a period for another system, or for people
    #[command(subcommand)]
    Export(exporting::Export),
    /// Analyse a period
    #[command(subcommand)]
    Report(reporting::Report),
    /// Withdraw usage by id or by source, or the facts that have vanished
    Void(facts::Void),
    /// Compute a period afresh, then post and sign it
    Close(closing::Close),
    /// Compute a closed period from today's facts, and post the differences
    Restate(closing::Restate),
    /// Give a closed period today's account codes, by reversing entries in the journal
    Recode(closing::Recode),
    /// Make a manual entry in an open period
    Entry(closing::ManualEntry),
    /// Print the postings of a period
    Journal {
        #[command(flatten)]
        month: Month,
    },
    /// Print the trial balance
    #[command(visible_alias = "trial-balance")]
    Balance {
        /// Leave out what was posted in later periods
        #[arg(value_parser = period)]
        period: Option<Period>,
    },
    /// Print who changed what, when and why
    Log,
    /// List a period's rule evaluations
    Evaluations(auditing::Evaluations),
    /// Write all that an auditor needs of a closed period
    Bundle {
        #[command(flatten)]
        month: Month,
        /// The zip file to write
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Compute a bundle again and compare it, with no book, database or network
    Replay(auditing::Replay),
    /// Print the log's public key
    Key(auditing::Key),
    /// Print the latest signed checkpoint, to be filed outside the system
    Checkpoint,
    /// Print an RFC 6962 proof against the latest checkpoint
    Proof {
        /// Prove that this leaf is in the log
        #[arg(
            long,
            value_name = "INDEX",
            required_unless_present = "since",
            conflicts_with = "since"
        )]
        leaf: Option<u64>,
        /// Prove that the log extends the checkpoint in this file
        #[arg(long, value_name = "CHECKPOINT")]
        since: Option<PathBuf>,
    },
    /// Check the store's hashes, log, ledger and lines
    Verify,
    /// Drop what only superseded drafts needed
    Gc,
    /// Write, test, build and inspect policies
    #[command(subcommand)]
    Policy(policy::PolicyCommand),
    /// Show who wins and loses under other rules, or why bills changed between two months
    Compare(steering::Compare),
    /// Print each budget, what has been spent, and where the month is heading
    #[command(alias = "budget")]
    Budgets(steering::Watched),
    /// List days that stand out, and GPUs that are held but barely used
    Anomalies(steering::Watched),
    /// Contest a line, or decide on one that is contested
    #[command(subcommand)]
    Dispute(steering::DisputeCommand),
    /// Serve the API for any number of tenants
    Serve(Box<Flags>),
    /// Compute days of the service's runs, from its queue on PostgreSQL
    Worker(Box<Flags>),
    /// Issue, list and revoke tokens for the service
    #[command(subcommand)]
    Token(serving::TokenCommand),
    /// Send the book to the service: propose its rules, and load its files
    Push(remote::Push),
    /// Review, approve and reject the rules that are proposed to the service
    #[command(subcommand)]
    Rules(remote::RulesCommand),
    /// List the service's jobs, print their results, and cancel them
    #[command(subcommand)]
    Job(remote::JobCommand),
    #[command(name = crate::modules::compiler::COMMAND, hide = true)]
    CompileModule {
        #[arg(long)]
        frugal: bool,
    },
}

#[derive(Subcommand)]
pub enum Import {
    /// Usage, from the output of Slurm's sacct
    Sacct(slurm::Sacct),
    /// Costs, from a cloud bill in the FOCUS format
    Focus(cloud_bill::Focus),
}

#[derive(Args, Clone, Copy)]
pub struct Month {
    /// A calendar month, such as 2026-01
    #[arg(value_parser = period)]
    pub period: Period,
}

pub fn period(text: &str) -> Result<Period, String> {
    text.parse().map_err(|cause| format!("it {cause}"))
}

pub fn reason(text: &str) -> Result<String, &'static str> {
    text.parse().map(|reason: crate::app::Reason| reason.to_string())
}

#[derive(Args, Clone, Default)]
pub struct Amend {
    /// Replace stored records whose ids come with other content
    #[arg(long, requires = "reason")]
    pub amend: bool,
    /// Why, for the log
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    pub reason: Option<String>,
}

impl Amend {
    pub fn manner(&self) -> Manner<'_> {
        Manner {
            amend: self.amend,
            restore: false,
            reason: self.reason.as_deref().unwrap_or_default(),
        }
    }
}

#[derive(Args, Clone, Copy)]
pub struct Corrected {
    /// A closed period as its latest restatement has it, and not as it closed
    #[arg(long)]
    pub corrected: bool,
}

impl Corrected {
    pub fn get(self) -> View {
        View::of(self.corrected)
    }
}

#[derive(Args)]
pub struct Only {
    /// Only this cost center and all below it
    #[arg(long, value_name = "NAME")]
    pub cost_center: Option<String>,
}
