//! Working through the service, with `--server`.

use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use chargebook_app::admin::jobs::GetJobResult;
use chargebook_app::operation::{JobOperation, Operation};
use chargebook_base::error::{Error, Result};
use chargebook_render::print::{Format, delivered, plain};
use chargebook_render::reply::BLOCKED_HEADER;

use super::{Ending, Session};
use crate::client::{Client, Response, no_answer};

/// The refusal of a flag that is about a book's folder or this machine, which a service does not see.
pub fn local_only(flag: &str, remedy: &str) -> Error {
    Error::new(format!("{flag} does not work with --server"), remedy)
}

impl<'a> Session<'a> {
    /// `None` without `--server`.
    pub fn client(&self) -> Result<Option<&Client<'a>>> {
        if let (Some(server), None) = (&self.options.server, self.client.get()) {
            let tenant = match &self.options.tenant {
                None if self.has_book() => Some(self.tenant()?),
                named => named.clone(),
            };
            let client = Client::new(server, tenant, self.terminal)?;
            return Ok(Some(self.client.get_or_init(|| client)));
        }
        Ok(self.client.get())
    }

    pub fn required_client(&self) -> Result<&Client<'a>> {
        self.client()?.ok_or_else(|| {
            Error::new(
                "this command is for a service",
                "give its URL with --server, and a token in CHARGEBOOK_TOKEN",
            )
        })
    }

    pub fn show_remote(&self, client: &Client<'_>, request: &impl Operation) -> Result<Ending> {
        self.print_response(client.send(request, None, self.options.format)?)
    }

    pub fn show_remote_job(
        &self,
        client: &Client<'_>,
        request: &impl JobOperation,
    ) -> Result<Ending> {
        self.show_remote(client, &GetJobResult { id: client.finish_job(request)? })
    }

    pub fn show_upload(
        &self,
        client: &Client<'_>,
        request: &impl Operation,
        path: &Path,
    ) -> Result<Ending> {
        self.with_rereadable(path, |file| {
            self.print_response(client.send(request, Some(file), self.options.format)?)
        })
    }

    /// Prints a reply as the service has formatted it, but does not let it steer the terminal.
    fn print_response(&self, response: Response) -> Result<Ending> {
        let ending = if response.headers().contains_key(BLOCKED_HEADER) {
            Ending::Blocked
        } else {
            Ending::Done
        };
        let mut out = BufWriter::new(self.terminal.stdout());
        for line in BufReader::new(response.into_body().into_reader()).lines() {
            let line = line.map_err(no_answer)?;
            let line = match self.options.format {
                // JSON has its control characters escaped, and other escapes would spoil it.
                Format::Json => line.replace(|c| c < ' ', "").into(),
                Format::Table | Format::Csv => plain(&line),
            };
            if let Err(error) = writeln!(out, "{line}") {
                return delivered(Err(error)).map(|()| ending);
            }
        }
        delivered(out.flush()).map(|()| ending)
    }

    /// Calls `send` with a file that can be read again for a retry. `-` is standard input.
    pub fn with_rereadable<T>(
        &self,
        path: &Path,
        send: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<T> {
        let found = self.input_path(path);
        let mut stream: Box<dyn Read> = if path == Path::new("-") {
            Box::new(std::io::stdin())
        } else if found.is_file() {
            return send(&found);
        } else {
            Box::new(std::fs::File::open(found).map_err(Error::io("read", path))?)
        };
        let mut copy =
            tempfile::NamedTempFile::new().map_err(Error::io("write in", &std::env::temp_dir()))?;
        std::io::copy(&mut stream, &mut copy).map_err(Error::io("read", path))?;
        send(copy.path())
    }
}
