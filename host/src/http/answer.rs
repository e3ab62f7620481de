//! What a route gives back, and how the OpenAPI document describes that.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use chargebook_engine::words::excerpt;
use percent_encoding::{CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::{JsonSchema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::route::Call;
use crate::app::jobs::Job;
use crate::error::{Error, Kind, Result};
use crate::print::{Format, Grid, Printable, Rendered, render};

/// It is there if the result has blockers, whatever its format.
pub const BLOCKED: HeaderName = HeaderName::from_static("chargebook-blocked");
/// One for each of the first few warnings, percent-encoded.
pub const WARNING: HeaderName = HeaderName::from_static("chargebook-warning");
const MOST_WARNINGS: usize = 8;

/// All but a file can be stored, to be given again for the same idempotency key.
#[derive(Default, Serialize, Deserialize)]
pub struct Reply {
    status: u16,
    media_type: String,
    is_blocked: bool,
    location: Option<String>,
    pub warnings: Vec<String>,
    text: String,
    #[serde(skip)]
    file: Option<(String, File)>,
    #[serde(skip)]
    pub is_secret: bool,
}

impl Reply {
    fn of(format: Format, text: String, is_blocked: bool) -> Self {
        Self {
            status: 200,
            media_type: format.media_type().to_owned(),
            is_blocked,
            text,
            ..Self::default()
        }
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let mut headers = vec![(header::CONTENT_TYPE, self.media_type)];
        headers.extend(self.is_blocked.then(|| (BLOCKED, "true".to_owned())));
        headers.extend(self.location.map(|location| (header::LOCATION, location)));
        const ESCAPED: &percent_encoding::AsciiSet = &CONTROLS.add(b'%');
        let warnings = self.warnings.iter().take(MOST_WARNINGS);
        headers.extend(warnings.map(|warning| {
            (WARNING, utf8_percent_encode(&excerpt(warning, 300), ESCAPED).to_string())
        }));
        let body = match self.file {
            Some((name, file)) => {
                headers.push((
                    header::CONTENT_DISPOSITION,
                    format!("attachment; filename=\"{name}\""),
                ));
                headers.extend(
                    file.metadata()
                        .map(|metadata| (header::CONTENT_LENGTH, metadata.len().to_string())),
                );
                axum::body::Body::from_stream(tokio_util::io::ReaderStream::with_capacity(
                    tokio::fs::File::from_std(file),
                    1 << 18,
                ))
            }
            None => self.text.into(),
        };
        let mut response =
            (StatusCode::from_u16(self.status).unwrap_or_default(), body).into_response();
        for (name, value) in headers {
            HeaderValue::try_from(value)
                .into_iter()
                .for_each(|value| _ = response.headers_mut().append(&name, value));
        }
        response
    }
}

pub trait Answer {
    const STATUS: u16 = 200;

    /// Its `content` in the OpenAPI document.
    fn describe(schemas: &mut SchemaGenerator) -> Value;
    fn reply(self, call: &Call<'_>) -> Result<Reply>;
}

fn in_three_formats(schema: schemars::Schema) -> Value {
    let text = json!({ "schema": { "type": "string" } });
    json!({ "application/json": { "schema": schema }, "text/csv": text, "text/plain": text })
}

impl<T: Printable + JsonSchema> Answer for T {
    fn describe(schemas: &mut SchemaGenerator) -> Value {
        in_three_formats(schemas.subschema_for::<T>())
    }

    fn reply(self, call: &Call<'_>) -> Result<Reply> {
        Ok(Reply::of(call.format, render(call.format, &self)?, self.is_blocked()))
    }
}

/// A job's result.
pub struct Stored(pub Rendered);

impl Answer for Stored {
    fn describe(_: &mut SchemaGenerator) -> Value {
        in_three_formats(schemars::json_schema!({ "type": "object" }))
    }

    fn reply(self, call: &Call<'_>) -> Result<Reply> {
        let is_blocked = self.0.is_blocked;
        Ok(Reply::of(call.format, self.0.into_text(call.format), is_blocked))
    }
}

pub struct Started(pub Job);

impl Answer for Started {
    const STATUS: u16 = 202;

    fn describe(schemas: &mut SchemaGenerator) -> Value {
        Job::describe(schemas)
    }

    fn reply(self, call: &Call<'_>) -> Result<Reply> {
        let tenant = utf8_percent_encode(call.app.tenant, NON_ALPHANUMERIC);
        let location = Some(format!("/v1/tenants/{tenant}/jobs/{}", self.0.id));
        tracing::info!(run_id = self.0.id, "job queued");
        Ok(Reply { status: Self::STATUS, location, ..self.0.reply(call)? })
    }
}

/// It is given once, and never stored.
pub struct Secret<T>(pub T);

impl<T: Answer> Answer for Secret<T> {
    const STATUS: u16 = 201;

    fn describe(schemas: &mut SchemaGenerator) -> Value {
        T::describe(schemas)
    }

    fn reply(self, call: &Call<'_>) -> Result<Reply> {
        Ok(Reply { status: Self::STATUS, is_secret: true, ..self.0.reply(call)? })
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}WithWarnings")]
pub struct Warned<T> {
    #[serde(flatten)]
    pub result: T,
    pub warnings: Vec<String>,
}

impl<T: Printable> Printable for Warned<T> {
    fn page(&self, page: &mut crate::print::Page) {
        self.result.page(page);
    }

    fn grid(&self) -> Grid {
        self.result.grid()
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The `cursor` of the next page, unless this is the last.
    pub next: Option<String>,
}

impl<T: Serialize + JsonSchema> Answer for Page<T> {
    fn describe(schemas: &mut SchemaGenerator) -> Value {
        json!({ "application/json": { "schema": schemas.subschema_for::<Self>() } })
    }

    fn reply(self, _: &Call<'_>) -> Result<Reply> {
        Ok(Reply::of(Format::Json, serde_json::to_string(&self).map_err(Error::corrupt)?, false))
    }
}

/// A file, made whole before any of it is sent, so that a failure is never a short download.
pub struct Download {
    file: File,
    name: String,
    media_type: &'static str,
    room: u64,
}

impl Download {
    pub const MEDIA_TYPES: [&str; 6] =
        ["application/json", "application/zip", "text/csv", "text/html", "text/plain", Self::XLSX];
    pub const XLSX: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet";

    /// `name` has none of a user's text.
    pub fn new(call: &Call<'_>, name: String, media_type: &'static str) -> Result<Self> {
        let room = u64::from(call.service.settings.file_mib.get()) << 20;
        Ok(Self { file: tempfile::tempfile().map_err(Self::failed)?, name, media_type, room })
    }

    pub fn of(
        call: &Call<'_>,
        name: String,
        media_type: &'static str,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<Self> {
        let mut out = io::BufWriter::new(Self::new(call, name, media_type)?);
        write(&mut out).and_then(|()| Ok(out.into_inner()?)).map_err(Self::failed)
    }

    pub fn failed(error: io::Error) -> Error {
        match error.kind() {
            io::ErrorKind::FileTooLarge => Kind::TooLarge
                .because("the file would be over this service's limit", "ask for less of it"),
            _ => Error::io("write in", &std::env::temp_dir())(error),
        }
    }
}

impl Write for Download {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.room = self.room.checked_sub(bytes.len() as u64).ok_or(io::ErrorKind::FileTooLarge)?;
        self.file.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Download {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

impl Answer for Download {
    fn describe(_: &mut SchemaGenerator) -> Value {
        Self::MEDIA_TYPES.into_iter().map(|media_type| (media_type.to_owned(), json!({}))).collect()
    }

    fn reply(mut self, _: &Call<'_>) -> Result<Reply> {
        self.file.rewind().map_err(Self::failed)?;
        Ok(Reply {
            status: 200,
            media_type: self.media_type.to_owned(),
            file: Some((self.name, self.file)),
            ..Reply::default()
        })
    }
}
