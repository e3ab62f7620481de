//! `serve`, `worker`, and `token` for the operator, who has the store itself.

use std::sync::Arc;

use chargebook_engine::rules::name_fault;

use super::args::Options;
use super::session::{Missing, Session};
use crate::app::NewToken;
use crate::error::{Error, Result};
use crate::service::settings::{Flags, Settings};
use crate::service::{Service, process};
use crate::store::Location;

#[derive(clap::Subcommand)]
pub enum TokenCommand {
    /// Print a new token, and make its tenant if that is new
    Create(NewToken),
    /// List the tenant's tokens
    List,
    /// Stop a token from working
    Revoke {
        /// As `token list` shows it
        id: u64,
    },
}

/// The session with what the settings' file says of the store and the threads.
fn configured<'a>(session: &Session<'a>, settings: &Settings) -> Session<'a> {
    let options = session.options.clone();
    let (db, threads) =
        (options.db.clone().or(settings.db.clone()), options.threads.or(settings.threads));
    Session { options: Options { db, threads, ..options }, terminal: session.terminal }
}

pub fn service(session: &Session<'_>, flags: &Flags) -> Result<Arc<Service>> {
    let settings = Settings::of(flags)?;
    let session = configured(session, &settings);
    let store = session.store(Missing::Create, settings.connections.get().max(4))?;
    Service::new(store, settings, session.threads()).map(Arc::new)
}

pub fn serve(session: &Session<'_>, flags: &Flags) -> Result<()> {
    let service = service(session, flags)?;
    process::run(&service, crate::http::serve(&service, |_| ()))
}

pub fn work(session: &Session<'_>, flags: &Flags) -> Result<()> {
    if let Location::Sqlite(_) = configured(session, &Settings::of(flags)?).location()? {
        return Err(Error::new(
            "workers share their work through PostgreSQL",
            "give --db postgres://...",
        ));
    }
    let service = service(session, flags)?;
    process::run(&service, crate::jobs::work_on_days(&service))
}

pub fn token(session: &Session<'_>, command: TokenCommand) -> Result<()> {
    let tenant = match &session.options.tenant {
        Some(tenant) if name_fault(tenant).is_none() => tenant.clone(),
        None if !session.has_book() => {
            return Err(Error::new("no tenant is named", "add --tenant NAME"));
        }
        _ => session.tenant()?,
    };
    match command {
        TokenCommand::Create(new) => {
            let issued = session.app_of(&tenant, Missing::Create, |app| app.create_token(new))?;
            session.print(&issued)?;
            session.terminal.say(&format!(
                "This is token {} of `{tenant}`, for {}. It expires at {}, and cannot be shown again.",
                issued.about.id, issued.about.name, issued.about.expires_at
            ));
            Ok(())
        }
        TokenCommand::List => session.print(
            &session.app_of(&tenant, Missing::Refuse, |app| app.tokens(u64::MAX, u64::MAX))?,
        ),
        TokenCommand::Revoke { id } => {
            session.print(&session.app_of(&tenant, Missing::Refuse, |app| app.revoke_token(id))?)
        }
    }
}
