//! What a route gives back.

use axum::body::Body;
use std::fs::File;
use std::io::{BufWriter, Seek};
use tempfile::{SpooledData, SpooledTempFile};
use tokio_util::io::ReaderStream;

use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use chargebook_base::error::{Error, Result};
use chargebook_format::words::excerpt;
use chargebook_render::job_result::JobResult;
use chargebook_render::print::{Format, Printable, render, write};
use chargebook_render::reply::{BLOCKED_HEADER, WARNING_HEADER};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::{Deserialize, Serialize};

const MAX_WARNING_HEADERS: usize = 8;
const ESCAPED_IN_WARNING: &AsciiSet = &CONTROLS.add(b'%');
const LONG_TEXT_BYTES: usize = 1 << 20;
const CHUNK_BYTES: usize = 1 << 18;

/// A reply without a file can be stored, to be given again for the same idempotency key.
#[derive(Default, Serialize, Deserialize)]
pub struct Reply {
    pub status: u16,
    pub media_type: String,
    pub is_blocked: bool,
    pub location: Option<String>,
    pub warnings: Vec<String>,
    pub text: String,
    /// In place of `text`, so that a slow reader holds no memory.
    #[serde(skip)]
    pub long_text: Option<File>,
    #[serde(skip)]
    pub attachment: Option<Attachment>,
    /// A secret reply is given once, and never stored.
    #[serde(skip)]
    pub is_secret: bool,
}

pub struct Attachment {
    /// The name to save the file under.
    pub name: String,
    pub file: File,
}

impl Reply {
    pub fn text(format: Format, text: String) -> Self {
        Self { status: 200, media_type: format.media_type().to_owned(), text, ..Self::default() }
    }

    pub fn printed(format: Format, reply: &impl Printable) -> Result<Self> {
        Ok(Self { is_blocked: reply.is_blocked(), ..Self::text(format, render(format, reply)?) })
    }

    /// Like `printed`, for a reply that is never stored. A long one goes through a file.
    pub fn streamed(format: Format, reply: &impl Printable) -> Result<Self> {
        let text = Self::spooled(format, |out| write(format, reply, out).map_err(spool_failed))?;
        Ok(Self { is_blocked: reply.is_blocked(), ..text })
    }

    pub fn of_job_result(format: Format, result: &JobResult) -> Result<Self> {
        let text = Self::spooled(format, |out| result.write_text(format, out, spool_failed))?;
        Ok(Self { is_blocked: result.is_blocked, ..text })
    }

    fn spooled(
        format: Format,
        fill: impl FnOnce(&mut BufWriter<SpooledTempFile>) -> Result<()>,
    ) -> Result<Self> {
        let mut out = BufWriter::with_capacity(1 << 16, SpooledTempFile::new(LONG_TEXT_BYTES));
        fill(&mut out)?;
        let mut spooled = out.into_inner().map_err(|refused| spool_failed(refused.into_error()))?;
        spooled.rewind().map_err(spool_failed)?;
        let empty = Self::text(format, String::new());
        Ok(match spooled.into_inner() {
            SpooledData::OnDisk(file) => Self { long_text: Some(file), ..empty },
            SpooledData::InMemory(bytes) => Self {
                text: String::from_utf8(bytes.into_inner()).map_err(Error::corrupt)?,
                ..empty
            },
        })
    }
}

fn spool_failed(error: std::io::Error) -> Error {
    Error::io("write to", &std::env::temp_dir())(error)
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let mut headers = vec![(header::CONTENT_TYPE, self.media_type)];
        if self.is_blocked {
            headers.push((HeaderName::from_static(BLOCKED_HEADER), "true".to_owned()));
        }
        if let Some(location) = self.location {
            headers.push((header::LOCATION, location));
        }
        for warning in self.warnings.iter().take(MAX_WARNING_HEADERS) {
            let value = utf8_percent_encode(&excerpt(warning, 300), ESCAPED_IN_WARNING).to_string();
            headers.push((HeaderName::from_static(WARNING_HEADER), value));
        }
        if let Some(Attachment { name, .. }) = &self.attachment {
            headers.push((header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\"")));
        }
        let body = match self.attachment.map(|attachment| attachment.file).or(self.long_text) {
            Some(file) => {
                if let Ok(metadata) = file.metadata() {
                    headers.push((header::CONTENT_LENGTH, metadata.len().to_string()));
                }
                Body::from_stream(ReaderStream::with_capacity(
                    tokio::fs::File::from_std(file),
                    CHUNK_BYTES,
                ))
            }
            None => self.text.into(),
        };
        let status = StatusCode::from_u16(self.status).unwrap_or_default();
        let mut response = (status, body).into_response();
        for (name, value) in headers {
            if let Ok(value) = HeaderValue::try_from(value) {
                response.headers_mut().append(name, value);
            }
        }
        response
    }
}
