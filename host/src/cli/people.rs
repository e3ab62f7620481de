//! `person find` and `person erase`.

use chargebook_app::facts::labels::people::{ErasePerson, FindPerson};
use chargebook_app::reason::Reason;
use chargebook_base::error::Result;
use clap::Subcommand;

use super::session::{Ending, Needs, Session};

#[derive(Subcommand)]
pub enum PersonCommand {
    /// Print a person's pseudonym and records
    Find {
        /// Their value of a hashed label, such as an e-mail address
        value: String,
    },
    /// Remove for good the link between a person and their pseudonym
    Erase {
        /// Their value of a hashed label, such as an e-mail address
        value: String,
        /// Why, for the log. It must not name the person
        #[arg(long, value_name = "TEXT")]
        reason: Reason,
    },
}

pub fn dispatch(session: &Session<'_>, command: PersonCommand) -> Result<Ending> {
    match command {
        PersonCommand::Find { value } => session.show(FindPerson { value }, Needs::Store),
        PersonCommand::Erase { value, reason } => {
            session.show(ErasePerson { value, reason }, Needs::Store)
        }
    }
}
