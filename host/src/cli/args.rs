//! The command line's grammar.

use std::path::PathBuf;

use chargebook_engine::blob::Hash;
use chargebook_engine::calendar::Period;
use chargebook_engine::run::{BlockerKind, Outcome};
use chargebook_sdk::Decimal;
use chargebook_sdk::abi::Stage;
use clap::{Args, Parser, Subcommand};

use crate::app::{Manner, View};
pub use crate::print::Format;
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
    Explain(Explain),
    /// Take in usage from CSV, JSON Lines or JSON files
    Ingest(Ingest),
    /// Build usage and capacity from a monitoring system
    #[command(subcommand)]
    Collect(super::collecting::Collect),
    /// Take in another system's usage or costs
    #[command(subcommand)]
    Import(Import),
    /// Write a period for another system, or for people
    #[command(subcommand)]
    Export(super::exporting::Export),
    /// Analyse a period
    #[command(subcommand)]
    Report(super::reporting::Report),
    /// Withdraw usage, by id or by source
    Void(Void),
    /// Compute a period afresh, then post and sign it
    Close(Close),
    /// Compute a closed period from today's facts, and post the differences
    Restate(Restate),
    /// Make a manual entry in an open period
    Entry(ManualEntry),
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
    Evaluations(Evaluations),
    /// Write all that an auditor needs of a closed period
    Bundle {
        #[command(flatten)]
        month: Month,
        /// The zip file to write
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
    /// Compute a bundle again and compare it, with no book, database or network
    Replay(Replay),
    /// Print the log's public key
    Key(Key),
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
    Policy(PolicyCommand),
    /// Show who wins and loses under other rules, or why bills changed between two months
    Compare(super::steering::Compare),
    /// Print each budget, what has been spent, and where the month is heading
    #[command(alias = "budget")]
    Budgets(super::steering::Watched),
    /// List days that stand out, and GPUs that are held but barely used
    Anomalies(super::steering::Watched),
    /// Contest a line, or decide on one that is contested
    #[command(subcommand)]
    Dispute(super::steering::DisputeCommand),
    /// Serve the API for any number of tenants
    Serve(Box<Flags>),
    /// Compute days of the service's runs, from its queue on PostgreSQL
    Worker(Box<Flags>),
    /// Issue, list and revoke tokens for the service
    #[command(subcommand)]
    Token(super::serving::TokenCommand),
    /// Send the book to the service: propose its rules, and load its files
    Push(super::remote::Push),
    /// Review, approve and reject the rules that are proposed to the service
    #[command(subcommand)]
    Rules(super::remote::RulesCommand),
    /// List and cancel the service's jobs
    #[command(subcommand)]
    Job(super::remote::JobCommand),
    #[command(name = crate::modules::compiler::COMMAND, hide = true)]
    CompileModule {
        #[arg(long)]
        frugal: bool,
    },
}

#[derive(Subcommand)]
pub enum Import {
    /// Usage, from the output of Slurm's sacct
    Sacct(super::slurm::Sacct),
    /// Costs, from a cloud bill in the FOCUS format
    Focus(super::cloud_bill::Focus),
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
pub struct Ingest {
    /// Usage files; - is standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The source to file standard input under [default: stdin]
    #[arg(long, value_name = "NAME")]
    pub source: Option<String>,
    #[command(flatten)]
    pub amend: Amend,
    /// Take in records that were voided by id
    #[arg(long, requires = "reason")]
    pub restore: bool,
}

#[derive(Args)]
pub struct Void {
    /// The ids of usage records
    #[arg(value_name = "ID", required_unless_present = "source", conflicts_with = "source")]
    pub ids: Vec<String>,
    /// All usage from this file or source
    #[arg(long, value_name = "NAME")]
    pub source: Option<String>,
    /// Why, for the log
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    pub reason: String,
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

fn acceptable(text: &str) -> Result<BlockerKind, String> {
    let kinds = BlockerKind::ALL.iter().filter(|kind| kind.is_acceptable()).map(|kind| kind.name());
    let kind = BlockerKind::named(&text.replace('-', "_")).filter(|kind| kind.is_acceptable());
    kind.ok_or_else(|| {
        format!("only these can be accepted: {}", kinds.collect::<Vec<_>>().join(", "))
    })
}

#[derive(Args)]
pub struct Close {
    #[command(flatten)]
    pub month: Month,
    /// Close in spite of this kind of blocker. It is recorded, with the reason
    #[arg(long, value_name = "KIND", value_parser = acceptable, value_delimiter = ',', requires = "reason")]
    pub accept: Vec<BlockerKind>,
    /// Close only if the period still has the digest of the draft that was reviewed
    #[arg(long, value_name = "DIGEST")]
    pub expect: Option<Hash>,
    #[command(flatten)]
    pub amend: Amend,
}

#[derive(Args)]
pub struct Restate {
    #[command(flatten)]
    pub month: Month,
    /// Why, for the log
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    pub reason: String,
    /// Use today's rules, and not those that the period last had
    #[arg(long)]
    pub reprice: bool,
    /// Reprice under the rules in this file
    #[arg(long, value_name = "FILE")]
    pub rules: Option<PathBuf>,
    /// Post in spite of this kind of blocker, besides those accepted before
    #[arg(long, value_name = "KIND", value_parser = acceptable, value_delimiter = ',')]
    pub accept: Vec<BlockerKind>,
    /// Replace stored records whose ids come with other content
    #[arg(long)]
    pub amend: bool,
}

#[derive(Args)]
pub struct ManualEntry {
    #[command(flatten)]
    pub month: Month,
    /// Who is charged: a cost center, or pool:NAME
    #[arg(long, value_name = "ACCOUNT")]
    pub debit: String,
    /// Who is relieved: a cost center, or pool:NAME
    #[arg(long, value_name = "ACCOUNT")]
    pub credit: String,
    /// How much, in the book's currency
    #[arg(long, allow_negative_numbers = true)]
    pub amount: Decimal,
    /// Why, for the log and the explanation
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    pub reason: String,
}

#[derive(Args)]
pub struct Evaluations {
    #[command(flatten)]
    pub trail: Trail,
    /// Only this step's
    #[arg(long, value_name = "NAME")]
    pub step: Option<String>,
    /// Only this rule's
    #[arg(long, value_name = "NAME")]
    pub rule: Option<String>,
    /// Only this cost center's own
    #[arg(long, value_name = "NAME")]
    pub cost_center: Option<String>,
    /// Only this SKU's
    #[arg(long, value_name = "NAME")]
    pub sku: Option<String>,
    /// Only those on this usage record
    #[arg(long, value_name = "ID")]
    pub record: Option<String>,
    /// Only those that add up to this line
    #[arg(long, value_name = "ID")]
    pub line: Option<String>,
    /// Only those that are applied, skipped or unrated
    #[arg(long, value_parser = |name: &str| Outcome::named(name).ok_or("it is not applied, skipped or unrated"))]
    pub outcome: Option<Outcome>,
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

#[derive(Subcommand)]
pub enum PolicyCommand {
    /// Write a small working policy, with tests
    New {
        dir: PathBuf,
        /// price, adjust or allocate
        #[arg(long, value_parser = |name: &str| serde_json::from_value::<Stage>(name.into()).map_err(|_| "it is not price, adjust or allocate"))]
        stage: Stage,
    },
    /// Run table cases against a compiled module, in the real sandbox
    Test {
        /// A folder with cases.toml, or a cases file
        #[arg(value_name = "DIR")]
        path: PathBuf,
    },
    /// Run a call that `run --save-failed` kept, and find the input that makes it fail
    Rerun {
        file: PathBuf,
        /// Try this module in place of the one that failed
        #[arg(long, value_name = "FILE")]
        module: Option<String>,
    },
    /// Move the book to this release's standard modules
    Upgrade,
    /// List the standard policies
    List,
    /// Print a policy's stage, rules and parameters
    Show {
        /// A standard policy, or a .wasm file
        name: String,
    },
    /// Say whether a module may run
    Check {
        /// A standard policy, or a .wasm file
        #[arg(value_name = "FILE")]
        name: String,
        /// Also check that the module records this crate's source digest
        #[arg(long, value_name = "DIR")]
        source: Option<PathBuf>,
    },
    /// Compile a policy's crate to a module
    Build {
        dir: PathBuf,
        /// Where to write it [default: DIR/NAME.wasm]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}
