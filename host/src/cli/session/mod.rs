//! What a command works with: its options, the terminal, and either the store or the service.

mod local;
mod paths;
mod remote;

use std::cell::{Cell, OnceCell};
use std::thread::JoinHandle;

use chargebook_app::operation::{JobOperation, Listing, UseCase};
use chargebook_base::error::Result;
use chargebook_render::print::{Printable, print};
use serde::de::DeserializeOwned;

use super::args::Options;
use super::terminal::Terminal;
use crate::client::Client;

pub use self::local::{IfMissing, Needs};
pub use self::remote::local_only;

/// How a command ended, if it was not refused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Done,
    Blocked,
}

pub struct Session<'a> {
    pub options: Options,
    pub terminal: &'a Terminal,
    client: OnceCell<Client<'a>>,
    /// The thread that closes the store which was last used.
    closing_store: Cell<Option<JoinHandle<()>>>,
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        self.wait_until_closed();
    }
}

impl<'a> Session<'a> {
    pub fn new(options: Options, terminal: &'a Terminal) -> Self {
        Self { options, terminal, client: OnceCell::new(), closing_store: Cell::new(None) }
    }

    fn wait_until_closed(&self) {
        if let Some(closing) = self.closing_store.take() {
            let _ = closing.join();
        }
    }

    pub fn print(&self, reply: &impl Printable) -> Result<Ending> {
        self.terminal.clear();
        print(self.options.format, reply)?;
        Ok(if reply.is_blocked() { Ending::Blocked } else { Ending::Done })
    }

    /// Prints an operation's reply, from the service or else from the store.
    pub fn show<U: UseCase<Reply: Printable>>(&self, request: U, needs: Needs) -> Result<Ending> {
        match self.client()? {
            Some(client) => self.show_remote(client, &request),
            None => self.print(&self.perform(request, needs)?),
        }
    }

    /// Like `show`, for an operation that the service does as a job.
    pub fn show_job<U: UseCase<Reply: Printable> + JobOperation>(
        &self,
        request: U,
        needs: Needs,
    ) -> Result<Ending> {
        match self.client()? {
            Some(client) => self.show_remote_job(client, &request),
            None => self.print(&self.perform(request, needs)?),
        }
    }

    /// All of a list, from the service or else from the store.
    pub fn list<L: Listing<Item: DeserializeOwned>>(
        &self,
        if_missing: IfMissing,
    ) -> Result<Vec<L::Item>> {
        match self.client()? {
            Some(client) => client.list::<L>(),
            None => self.with_app(if_missing, |app| app.list::<L>(None, u64::MAX)),
        }
    }

    pub fn show_list<L: Listing<Item: DeserializeOwned>>(&self) -> Result<Ending>
    where
        Vec<L::Item>: Printable,
    {
        self.print(&self.list::<L>(IfMissing::Refuse)?)
    }
}
