//! `dispute` and its commands.

use chargebook_app::billing::disputes::{
    Contest, Disputes, RejectDispute, SettleDispute, UpholdDispute,
};
use chargebook_app::reason::Reason;
use chargebook_base::error::Result;
use chargebook_store::DisputeId;

use super::args::MonthArg;
use super::session::{Ending, Needs, Session};

#[derive(clap::Subcommand)]
pub enum DisputeCommand {
    /// Contest a line
    Open {
        #[command(flatten)]
        month: MonthArg,
        /// The line's id, or its start
        #[arg(long, value_name = "ID")]
        line: String,
        /// What is wrong with it
        #[arg(long, value_name = "TEXT")]
        reason: Reason,
    },
    /// List the disputes
    List,
    /// Let the line stand
    Reject {
        id: DisputeId,
        /// Why, for the log and the team
        #[arg(long, value_name = "TEXT")]
        reason: Reason,
    },
    /// Close it with no credit, as when the line has been corrected in another way
    Settle {
        id: DisputeId,
        /// Why, for the log and the team
        #[arg(long, value_name = "TEXT")]
        reason: Reason,
    },
    /// Credit the team, with a manual entry
    Uphold {
        id: DisputeId,
        /// Why, for the log and the team
        #[arg(long, value_name = "TEXT")]
        reason: Reason,
        /// How much to credit the team [default: the line, or what the team paid for its usage if that is less]
        #[arg(long)]
        amount: Option<String>,
        /// Who bears it: a cost center, or pool:NAME [default: the line's pool]
        #[arg(long, value_name = "ACCOUNT")]
        debit: Option<String>,
    },
}

pub fn dispatch(session: &Session<'_>, command: DisputeCommand) -> Result<Ending> {
    match command {
        DisputeCommand::Open { month, line, reason } => {
            session.show(Contest { period: month.period, line, reason }, Needs::Store)
        }
        DisputeCommand::List => session.show_list::<Disputes>(),
        DisputeCommand::Reject { id, reason } => {
            session.show(RejectDispute { id, reason }, Needs::Store)
        }
        DisputeCommand::Settle { id, reason } => {
            session.show(SettleDispute { id, reason }, Needs::Store)
        }
        DisputeCommand::Uphold { id, reason, amount, debit } => {
            session.show(UpholdDispute { id, reason, amount, debit }, Needs::Store)
        }
    }
}
