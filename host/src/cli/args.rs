//! The command line's grammar.

use std::path::PathBuf;

use chargebook_engine::calendar::Period;
use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::app::Manner;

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
    /// The store, as sqlite://PATH [default: a file in BOOK/.chargebook]
    #[arg(long, global = true, env = "CHARGEBOOK_DB", hide_env_values = true, value_name = "URL")]
    pub db: Option<String>,
    /// How to print results
    #[arg(long, global = true, value_enum, default_value_t = Format::Table)]
    pub format: Format,
    /// How many threads to work on [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=512))]
    pub threads: Option<u16>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Table,
    Json,
    Csv,
}

#[derive(Subcommand)]
pub enum Command {
    /// Bill a made-up month on 200 GPUs, and say what to try next
    Demo {
        /// Where to write the demo's book
        #[arg(default_value = "chargebook-demo")]
        dir: PathBuf,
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
    },
    /// Print what is stored for a period
    Statement {
        #[command(flatten)]
        month: Month,
        /// Only this cost center and all below it
        #[arg(long, value_name = "NAME")]
        cost_center: Option<String>,
    },
    /// Go from a line down to its evaluations and usage, or from a record up to its lines
    Explain(Explain),
    /// Take in usage from CSV, JSON Lines or JSON files
    Ingest(Ingest),
    /// Withdraw usage, by id or by source
    Void(Void),
    /// Build and inspect policies
    #[command(subcommand)]
    Policy(PolicyCommand),
    #[command(name = crate::modules::compiler::COMMAND, hide = true)]
    CompileModule {
        #[arg(long)]
        frugal: bool,
    },
}

#[derive(Args, Clone, Copy)]
pub struct Month {
    /// A calendar month, such as 2026-01
    #[arg(value_parser = period)]
    pub period: Period,
}

fn period(text: &str) -> Result<Period, String> {
    text.parse().map_err(|cause| format!("it {cause}"))
}

fn reason(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("it is empty; say why, for the log"),
        text if text.len() > 4096 => Err("it is longer than 4,096 bytes"),
        text => Ok(text.to_owned()),
    }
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
    pub month: Month,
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

#[derive(Subcommand)]
pub enum PolicyCommand {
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
