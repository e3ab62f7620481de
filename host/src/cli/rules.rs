//! `rules`: one person proposes rules to the service, and another puts them in force.

use chargebook_store::ProposalId;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use chargebook_app::reason::Reason;
use chargebook_app::rules::approval::{Approve, ComputeEffect, Reject, ReviewProposal};
use chargebook_app::rules::modules::PutModule;
use chargebook_app::rules::proposals::{Proposals, Propose};
use chargebook_app::rules::versions::{GetRuleVersion, GetRules, RuleVersions};
use chargebook_base::error::Result;
use chargebook_book::FILE_NAME;
use chargebook_book::document::Document;
use chargebook_format::blob::Hash;
use chargebook_format::calendar::Period;
use chargebook_render::print::Format;

use super::args::period;
use super::sent_files::sent_tables;
use super::session::{Ending, Session};
use crate::client::Client;

#[derive(clap::Subcommand)]
pub enum RulesCommand {
    /// Propose the book's rules and tables, and send no other facts
    Propose {
        /// Why, for the approver and the log
        #[arg(long, value_name = "TEXT")]
        reason: Reason,
        /// Propose this file instead. An author who is limited to a cost center gives its steps
        #[arg(long, value_name = "FILE")]
        file: Option<PathBuf>,
    },
    /// List the proposals
    List,
    /// Print a proposal's diff, and its effect on each team's bill
    Show {
        id: ProposalId,
        /// Compute the effect on this month
        #[arg(long, value_parser = period)]
        period: Option<Period>,
    },
    /// Put another person's proposal in force
    Approve {
        id: ProposalId,
        /// The id of the effect that `rules show` printed
        #[arg(long, value_name = "ID")]
        effect: Hash,
        /// Why, for the log
        #[arg(long, value_name = "TEXT")]
        reason: Option<Reason>,
    },
    /// Turn a proposal down
    Reject {
        id: ProposalId,
        /// Why, for the log
        #[arg(long, value_name = "TEXT")]
        reason: Reason,
    },
    /// List the versions that have been in force
    Versions,
    /// Print the book.toml that is in force, or that of an earlier version
    Get { version: Option<u64> },
}

/// Sends the modules that the steps of a rules file name, and returns the file's text. Without a
/// file, it is the book's own.
pub fn send_rules(
    session: &Session<'_>,
    client: &Client<'_>,
    file: Option<&Path>,
) -> Result<String> {
    let path =
        file.map_or_else(|| session.options.book.join(FILE_NAME), |file| session.input_path(file));
    let document = Document::read(&path, &path.display().to_string())?;
    let steps = document.root.get("step").map_or(&[][..], |steps| steps.items());
    let policies = steps.iter().filter_map(|step| step.get("policy")?.text().ok());
    for name in policies.filter(|name| name.ends_with(".wasm")).collect::<BTreeSet<_>>() {
        let module = path.with_file_name("").join(&name);
        client.send(&PutModule { name, bytes: Vec::new() }, Some(&module), Format::Json)?;
    }
    Ok(document.text)
}

pub fn dispatch(session: &Session<'_>, command: RulesCommand) -> Result<Ending> {
    let client = session.required_client()?;
    match command {
        RulesCommand::Propose { reason, file } => {
            let book = send_rules(session, client, file.as_deref())?;
            let tables = if file.is_none() {
                sent_tables(&session.open_book()?.tables()?, |_| true)?
            } else {
                Vec::new()
            };
            session.print(&client.perform(&Propose { book, reason, upgrade: false, tables })?)
        }
        RulesCommand::List => session.show_list::<Proposals>(),
        RulesCommand::Versions => session.show_list::<RuleVersions>(),
        RulesCommand::Get { version: None } => session.show_remote(client, &GetRules {}),
        RulesCommand::Get { version: Some(id) } => {
            session.show_remote(client, &GetRuleVersion { id })
        }
        // A token that may compute the effect does so again, since facts may have come after the proposal.
        RulesCommand::Show { id, period }
            if period.is_some() || client.may::<ComputeEffect>()? =>
        {
            session.show_remote_job(client, &ComputeEffect { id, period })
        }
        RulesCommand::Show { id, .. } => session.show_remote(client, &ReviewProposal { id }),
        RulesCommand::Approve { id, effect, reason } => {
            session.show_remote(client, &Approve { id, effect, reason })
        }
        RulesCommand::Reject { id, reason } => session.show_remote(client, &Reject { id, reason }),
    }
}
