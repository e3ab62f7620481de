//! A whole tenant as one zip file, which either database can take in.
//!
//! `tenant.json` lists the tables. `tables/NAME.jsonl` has a JSON array for each row, with bytes in
//! base64. `blobs/KIND/HASH` is a blob as it is stored.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{BufRead, BufReader, Read, Seek, Write};

use chargebook_base::error::{Error, Kind, MAKE_ROOM, Problem, Result};
use chargebook_base::progress::WorkSize;
use chargebook_format::blob::{Blob, MAX_BLOB_BYTES};
use chargebook_format::calendar::Period;
use chargebook_format::rules::name_fault;
use chargebook_format::words::excerpt;
use chargebook_store::{Db, Field, JobState, Keep, Table};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::exported_rows::{from_json, read_row, to_json};
use super::tenants::{LogState, require_new};
use crate::context::WholeTenant;

const FORMAT: u32 = 1;
const MANIFEST: &str = "tenant.json";
const MAX_MANIFEST_BYTES: u64 = 1 << 20;
/// For a row, or a blob as it is stored. Data that does not compress grows a little.
const MAX_ITEM_BYTES: u64 = (MAX_BLOB_BYTES + MAX_BLOB_BYTES / 64) as u64;
const ITEM_TOO_LARGE: &str = "is over the limit of 1,040 MiB";
/// How many rows an import holds at once, and how many bytes of them.
const HELD_ROWS: usize = 32;
const HELD_BYTES: usize = 8 << 20;

/// Blobs travel as members of their own, from wherever they are kept. Private keys do not travel,
/// even wrapped. A lease is that of a process of this store.
const LEFT_OUT: [&str; 4] = ["blobs", "blob_objects", "wrapped_keys", "leases"];

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    tenant: String,
    log_id: String,
    log_size: u64,
    blobs: u64,
    tables: Vec<ListedTable>,
}

#[derive(Serialize, Deserialize)]
struct ListedTable {
    name: String,
    columns: Vec<String>,
    rows: u64,
}

/// What an export holds.
#[derive(Serialize)]
pub struct Contents {
    pub tenant: String,
    pub rows: u64,
    pub blobs: u64,
    pub is_suspended: bool,
    /// The months whose usage and audit trail are in their bundles, and not in the export.
    pub archived: Vec<Period>,
}

impl Contents {
    fn of(manifest: &Manifest, db: &mut Db<'_>) -> Result<Self> {
        Ok(Self {
            tenant: manifest.tenant.clone(),
            rows: manifest.tables.iter().map(|table| table.rows).sum(),
            blobs: manifest.blobs,
            is_suspended: db.suspension()?.is_some(),
            archived: db.archived_periods()?.into_iter().collect(),
        })
    }
}

fn travelling_tables(db: &mut Db<'_>) -> Result<Vec<Table>> {
    let mut tables = db.tenant_tables()?;
    tables.retain(|table| !LEFT_OUT.contains(&table.name.as_str()));
    Ok(tables)
}

fn member_of(table: &str) -> String {
    format!("tables/{table}.jsonl")
}

fn unwritten(error: impl Display) -> Error {
    Kind::Fault.because(format!("cannot write the export: {error}"), MAKE_ROOM)
}

fn write_table(
    db: &mut Db<'_>,
    zip: &mut ZipWriter<impl Write + Seek>,
    table: Table,
) -> Result<ListedTable> {
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Deflated);
    zip.start_file(member_of(&table.name), options.large_file(true)).map_err(unwritten)?;
    let mut rows = 0;
    db.each_row(&table, |row| {
        rows += 1;
        let line = format!("{}\n", Value::Array(row.iter().map(to_json).collect()));
        zip.write_all(line.as_bytes()).map_err(unwritten)
    })?;
    let columns = table.columns.into_iter().map(|column| column.name).collect();
    Ok(ListedTable { name: table.name, columns, rows })
}

/// Writes the tenant as it is at one moment. Each blob is checked against its hash.
pub fn export(tenant: &WholeTenant<'_>, out: impl Write + Seek) -> Result<Contents> {
    let mut zip = ZipWriter::new(out);
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let contents = tenant.read_latest(|db| {
        let tables = travelling_tables(db)?.into_iter();
        let tables = tables.map(|table| write_table(db, &mut zip, table)).collect::<Result<_>>()?;
        let blobs = db.readable_blobs()?;
        let total_bytes = blobs.iter().map(|blob| blob.bytes).sum();
        tenant.progress().begin("Exporting", WorkSize::Bytes(total_bytes));
        for listed in &blobs {
            let blob = db.blob(listed.hash)?;
            blob.unpack()?;
            let kind = if listed.is_result { "result" } else { "input" };
            zip.start_file(format!("blobs/{kind}/{}", blob.hash), stored).map_err(unwritten)?;
            zip.write_all(&blob.packed).map_err(unwritten)?;
            tenant.progress().advance(listed.bytes);
        }
        let log = LogState::read(db)?;
        let manifest = Manifest {
            format: FORMAT,
            tenant: tenant.name().to_owned(),
            log_id: log.id,
            log_size: log.size,
            blobs: blobs.len() as u64,
            tables,
        };
        zip.start_file(MANIFEST, stored).map_err(unwritten)?;
        serde_json::to_writer_pretty(&mut zip, &manifest).map_err(unwritten)?;
        Contents::of(&manifest, db)
    })?;
    zip.finish().map_err(unwritten)?.flush().map_err(unwritten)?;
    Ok(contents)
}

fn unsound(file: &str, cause: impl Display) -> Error {
    let cause = format!("it is not a whole export of a tenant: {cause}");
    Problem::new(cause, "give the file that `chargebook tenant export` wrote").in_file(file).into()
}

fn too_new(file: &str, what: &str) -> Error {
    let cause = format!("a later release wrote it: this one has no {}", excerpt(what, 100));
    Problem::new(cause, "upgrade Chargebook").in_file(file).into()
}

/// An export that has been opened. No member is extracted, and none is read past its limit.
pub struct TenantFile<R> {
    zip: ZipArchive<R>,
    manifest: Manifest,
    /// Its path, for errors.
    file: String,
}

impl<R: Read + Seek> TenantFile<R> {
    pub fn open(source: R, file: &str) -> Result<Self> {
        let mut zip = ZipArchive::new(source).map_err(|error| unsound(file, error))?;
        let member = zip.by_name(MANIFEST).map_err(|_| unsound(file, "it has no tenant.json"))?;
        if member.size() > MAX_MANIFEST_BYTES {
            return Err(unsound(file, "its tenant.json is over the limit of 1 MiB"));
        }
        let manifest: Manifest = serde_json::from_reader(member.take(MAX_MANIFEST_BYTES))
            .map_err(|error| unsound(file, format_args!("{MANIFEST}: {error}")))?;
        if manifest.format != FORMAT {
            return Err(too_new(file, &format!("format {}", manifest.format)));
        }
        if let Some(cause) = name_fault(&manifest.tenant) {
            return Err(unsound(file, format_args!("its tenant's name {cause}")));
        }
        let names = BTreeSet::from_iter(manifest.tables.iter().map(|table| &table.name));
        if names.len() < manifest.tables.len() {
            return Err(unsound(file, "it lists a table twice"));
        }
        Ok(Self { zip, manifest, file: file.to_owned() })
    }

    pub fn tenant(&self) -> &str {
        &self.manifest.tenant
    }

    /// Visits each row of the manifest's table at `place`, with its size.
    fn each_row(
        &mut self,
        place: usize,
        mut visit: impl FnMut(Vec<Value>, usize) -> Result<()>,
    ) -> Result<()> {
        let Self { zip, manifest, file } = self;
        let listed = &manifest.tables[place];
        let name = member_of(&excerpt(&listed.name, 100));
        let fault = |cause: &dyn Display| unsound(file, format_args!("{name}: {cause}"));
        let mut lines = BufReader::new(zip.by_name(&name).map_err(|error| fault(&error))?);
        let mut rows = 0;
        loop {
            let mut line = Vec::new();
            let read = lines.by_ref().take(MAX_ITEM_BYTES + 1).read_until(b'\n', &mut line);
            if read.map_err(|error| fault(&error))? == 0 {
                break;
            }
            rows += 1;
            if line.len() as u64 > MAX_ITEM_BYTES {
                return Err(fault(&format_args!("line {rows} {ITEM_TOO_LARGE}")));
            }
            let row = read_row(&line, listed.columns.len());
            visit(
                row.ok_or_else(|| fault(&format_args!("line {rows} is not a row")))?,
                line.len(),
            )?;
        }
        if rows != listed.rows {
            return Err(fault(&format_args!("it has {rows} rows, and not {}", listed.rows)));
        }
        Ok(())
    }

    /// Visits each blob, once it has been checked against its hash.
    fn each_blob(&mut self, mut visit: impl FnMut(&Blob, Keep) -> Result<()>) -> Result<()> {
        let Self { zip, manifest, file } = self;
        let mut blobs = 0;
        for index in 0..zip.len() {
            let member = zip.by_index(index).map_err(|error| unsound(file, error))?;
            let name = member.name().map_err(|error| unsound(file, error))?.into_owned();
            let (keep, hash) = match name.rsplit_once('/').map(|(it, hash)| (it, hash.parse())) {
                Some(("blobs/input", Ok(hash))) => (Keep::Input, hash),
                Some(("blobs/result", Ok(hash))) => (Keep::Result, hash),
                _ => continue,
            };
            if member.size() > MAX_ITEM_BYTES {
                return Err(unsound(file, format_args!("{name} {ITEM_TOO_LARGE}")));
            }
            let mut blob = Blob { hash, packed: Vec::new() };
            let read = member.take(MAX_ITEM_BYTES).read_to_end(&mut blob.packed);
            read.map_err(|error| unsound(file, format_args!("{name}: {error}")))?;
            blob.unpack().map_err(|error| unsound(file, error))?;
            visit(&blob, keep)?;
            blobs += 1;
        }
        if blobs != manifest.blobs {
            return Err(unsound(
                file,
                format_args!("it has {blobs} blobs, and not {}", manifest.blobs),
            ));
        }
        Ok(())
    }

    /// Reads all of it, and returns the state of the log that it has.
    pub fn check(mut self) -> Result<LogState> {
        for place in 0..self.manifest.tables.len() {
            self.each_row(place, |_, _| Ok(()))?;
        }
        self.each_blob(|_, _| Ok(()))?;
        Ok(LogState { id: self.manifest.log_id, size: self.manifest.log_size })
    }

    /// An export of an earlier release may lack the table, or its later columns.
    fn fill_table(&mut self, db: &mut Db<'_>, own: &Table) -> Result<()> {
        let tables = &self.manifest.tables;
        let Some(place) = tables.iter().position(|it| it.name == own.name) else { return Ok(()) };
        let file = self.file.clone();
        let column = |name: &String| {
            let found = own.columns.iter().find(|column| column.name == *name).cloned();
            found.ok_or_else(|| too_new(&file, &format!("column {}.{name}", own.name)))
        };
        let columns = tables[place].columns.iter().map(column).collect::<Result<_>>()?;
        let table = Table { name: own.name.clone(), columns };
        let mistyped =
            || unsound(&file, format_args!("{} has a value of the wrong type", own.name));
        let mut held: Vec<Vec<Field>> = Vec::new();
        let mut held_bytes = 0;
        self.each_row(place, |row, bytes| {
            let fields = row.into_iter().zip(&table.columns);
            let fields = fields.map(|(value, column)| from_json(value, column.kind));
            held.push(fields.collect::<Option<_>>().ok_or_else(mistyped)?);
            held_bytes += bytes;
            if held.len() == HELD_ROWS || held_bytes > HELD_BYTES {
                held_bytes = 0;
                db.insert_rows(&table, &std::mem::take(&mut held))?;
            }
            Ok(())
        })?;
        db.insert_rows(&table, &held)
    }

    /// Stores all of it or nothing, as `tenant`, which must be new to the store.
    pub fn import(mut self, tenant: &WholeTenant<'_>) -> Result<Contents> {
        tenant.write(|db| {
            require_new(db, tenant.name())?;
            let tables = travelling_tables(db)?;
            let is_known = |listed: &&ListedTable| tables.iter().any(|it| it.name == listed.name);
            if let Some(unknown) = self.manifest.tables.iter().find(|listed| !is_known(listed)) {
                return Err(too_new(&self.file, &format!("table {}", unknown.name)));
            }
            tables.iter().try_for_each(|table| self.fill_table(db, table))?;
            tenant.progress().begin("Importing", WorkSize::Items(self.manifest.blobs));
            self.each_blob(|blob, keep| {
                tenant.progress().advance(1);
                db.put_blob(blob, keep).map(drop)
            })?;
            let Manifest { log_id, log_size, .. } = &self.manifest;
            if LogState::read(db).ok() != Some(LogState { id: log_id.clone(), size: *log_size }) {
                return Err(unsound(&self.file, "its log is not the one that it lists"));
            }
            // Their tasks are in the other store's queue.
            for mut job in db.jobs_under_way()? {
                job.state = JobState::Cancelled;
                db.update_job(&job, &[])?;
            }
            Contents::of(&self.manifest, db)
        })
    }
}
