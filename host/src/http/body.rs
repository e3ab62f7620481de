//! What a request brings. A file goes to the disk as it comes, so its size costs no memory.

use std::time::Duration;

use axum::body::HttpBody;
use chargebook_engine::blob::Hash;
use futures_util::StreamExt;
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempPath};
use tokio::io::AsyncWriteExt;

use crate::error::{Error, Kind, Problem, Result};

const MIB: u64 = 1 << 20;
/// How long a sender may be silent.
const SILENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub enum Room {
    Memory { mib: u64 },
    Disk,
}

pub struct Received {
    pub bytes: Vec<u8>,
    file: Option<TempPath>,
    pub hash: Hash,
}

pub trait Body: Sized {
    const ROOM: Room;

    /// Its `content` in the OpenAPI document.
    fn describe(schemas: &mut SchemaGenerator) -> Option<Value>;
    fn read(received: Received) -> Result<Self>;
}

pub async fn receive(body: axum::body::Body, room: Room, file_mib: u64) -> Result<Received> {
    let (failed, mib) = (
        Error::io("write in", &std::env::temp_dir()),
        if let Room::Memory { mib } = room { mib } else { file_mib },
    );
    let too_large = || {
        Kind::TooLarge.because(
            format!("the request's body is over the limit of {mib} MiB"),
            "send it in parts",
        )
    };
    let cut_off =
        || Kind::Malformed.because("the request's body did not come whole", "send it again");
    if body.size_hint().lower() > mib * MIB {
        return Err(too_large());
    }
    let file = matches!(room, Room::Disk).then(NamedTempFile::new).transpose().map_err(&failed)?;
    let (file, path) = file.map(NamedTempFile::into_parts).unzip();
    let mut file = file
        .map(|file| tokio::io::BufWriter::with_capacity(1 << 20, tokio::fs::File::from_std(file)));
    let (mut chunks, mut bytes, mut hasher) =
        (body.into_data_stream(), Vec::new(), blake3::Hasher::new());
    while let Some(chunk) =
        tokio::time::timeout(SILENCE, chunks.next()).await.map_err(|_| cut_off())?
    {
        let chunk = chunk.map_err(|_| cut_off())?;
        if hasher.update(&chunk).count() > mib * MIB {
            return Err(too_large());
        }
        match &mut file {
            Some(file) => file.write_all(&chunk).await.map_err(&failed)?,
            None => bytes.extend_from_slice(&chunk),
        }
    }
    if let Some(file) = &mut file {
        file.flush().await.map_err(&failed)?;
    }
    Ok(Received { bytes, file: path, hash: hasher.finalize().into() })
}

impl Body for () {
    const ROOM: Room = Room::Memory { mib: 1 };

    fn describe(_: &mut SchemaGenerator) -> Option<Value> {
        None
    }

    fn read(_: Received) -> Result<Self> {
        Ok(())
    }
}

/// No body at all is read as `{}`.
pub struct Json<T, const MIB: u64 = 1>(pub T);

impl<T: DeserializeOwned + JsonSchema, const MIB: u64> Body for Json<T, MIB> {
    const ROOM: Room = Room::Memory { mib: MIB };

    fn describe(schemas: &mut SchemaGenerator) -> Option<Value> {
        Some(json!({ "application/json": { "schema": schemas.subschema_for::<T>() } }))
    }

    fn read(Received { bytes, .. }: Received) -> Result<Self> {
        let mut json =
            serde_json::Deserializer::from_slice(if bytes.is_empty() { b"{}" } else { &bytes });
        let value = serde_path_to_error::deserialize(&mut json).map_err(malformed)?;
        json.end()
            .map_err(|error| Kind::Malformed.because(error.to_string(), "send one JSON object"))?;
        Ok(Self(value))
    }
}

pub fn malformed(error: serde_path_to_error::Error<impl std::fmt::Display>) -> Error {
    let cause = chargebook_engine::words::excerpt(&error.inner().to_string(), 400);
    let field = Some(error.path().to_string()).filter(|path| path != ".");
    Error::from(Problem { field, ..Problem::new(cause, "see /openapi.json") })
        .of_kind(Kind::Malformed)
}

fn any_bytes() -> Option<Value> {
    Some(
        json!({ "application/octet-stream": { "schema": { "type": "string", "format": "binary" } } }),
    )
}

/// A file of facts, whose format is told from its content.
pub struct Upload(pub TempPath);

impl Body for Upload {
    const ROOM: Room = Room::Disk;

    fn describe(_: &mut SchemaGenerator) -> Option<Value> {
        any_bytes()
    }

    fn read(received: Received) -> Result<Self> {
        received
            .file
            .map(Self)
            .ok_or_else(|| Kind::Fault.because("an upload has no file", "report this as a bug"))
    }
}

pub struct Wasm(pub Vec<u8>);

impl Body for Wasm {
    const ROOM: Room =
        Room::Memory { mib: chargebook_engine::sandbox::limits::MODULE_BYTES as u64 / MIB };

    fn describe(_: &mut SchemaGenerator) -> Option<Value> {
        any_bytes()
    }

    fn read(received: Received) -> Result<Self> {
        Ok(Self(received.bytes))
    }
}
