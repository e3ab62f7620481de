//! An export of the second golden store, taken apart so that its manifest or a table can be swapped.

use std::fs::{File, Permissions};
use std::io::{Cursor, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::LazyLock;

use chargebook_app::access::Caller;
use chargebook_app::admin::tenant_file::export;
use chargebook_app::audit::ledger::GetBalance;
use chargebook_app::context::{App, Services};
use chargebook_app::keys::Keys;
use chargebook_base::progress::Quiet;
use chargebook_store::{Location, Store};
use flate2::read::GzDecoder;
use serde_json::Value;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::{BENCH, in_repository};

pub static EXPORT: LazyLock<Export> = LazyLock::new(Export::of_golden_store);

/// As the first byte of an input of `tenant`, these say that the rest is the manifest or the whole file.
pub const MANIFEST: u8 = 254;
pub const WHOLE_FILE: u8 = 255;

#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub bytes: Vec<u8>,
}

pub struct Export {
    pub manifest: Value,
    /// In the manifest's order.
    pub tables: Vec<Member>,
    pub blobs: Vec<Member>,
    /// The tenant's trial balance.
    pub balance: Option<Value>,
}

/// `verify` fails without the private keys, and they are refused where others can read them.
static KEYS: LazyLock<Keys> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap().keep();
    for key in in_repository("tests/golden/2/keys").read_dir().unwrap().map(Result::unwrap) {
        let copy = folder.join(key.file_name());
        std::fs::copy(key.path(), &copy).unwrap();
        std::fs::set_permissions(copy, Permissions::from_mode(0o600)).unwrap();
    }
    Keys { folder: Some(folder), master_key_file: None }
});

pub fn store_in(folder: &Path) -> Store {
    Store::open(Location::Sqlite(folder.join("store.db")), 4).unwrap()
}

pub fn with_app<T>(store: &Store, tenant: &str, work: impl FnOnce(App<'_>) -> T) -> T {
    let services = Services { store, runtime: BENCH.runtime(), keys: &KEYS, progress: &Quiet };
    work(App::new(services, tenant, &Caller::trusted("fuzz", tenant)))
}

pub fn balance(app: App<'_>) -> Option<Value> {
    serde_json::to_value(app.perform(GetBalance { period: None }).ok()?).ok()
}

pub fn zipped<'a>(manifest: &[u8], members: impl IntoIterator<Item = &'a Member>) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let members = members.into_iter().map(|member| (member.name.as_str(), &member.bytes[..]));
    for (name, bytes) in members.chain([("tenant.json", manifest)]) {
        zip.start_file(name, stored).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

impl Export {
    fn of_golden_store() -> Self {
        let folder = tempfile::tempdir().unwrap().keep();
        let packed = File::open(in_repository("tests/golden/2/store.db.gz")).unwrap();
        let mut plain = Vec::new();
        GzDecoder::new(packed).read_to_end(&mut plain).unwrap();
        std::fs::write(folder.join("store.db"), plain).unwrap();
        let mut file = Cursor::new(Vec::new());
        let balance = with_app(&store_in(&folder), "golden", |app| {
            export(&app.whole_tenant().unwrap(), &mut file).unwrap();
            balance(app)
        });

        let mut zip = ZipArchive::new(file).unwrap();
        let mut export = Self { manifest: Value::Null, tables: vec![], blobs: vec![], balance };
        for index in 0..zip.len() {
            let mut member = zip.by_index(index).unwrap();
            let name = member.name().unwrap().into_owned();
            let mut bytes = Vec::new();
            member.read_to_end(&mut bytes).unwrap();
            match name.split_once('/') {
                Some(("tables", _)) => export.tables.push(Member { name, bytes }),
                Some(_) => export.blobs.push(Member { name, bytes }),
                None => export.manifest = serde_json::from_slice(&bytes).unwrap(),
            }
        }
        export
    }

    pub fn with_manifest(&self, manifest: &[u8]) -> Vec<u8> {
        zipped(manifest, self.tables.iter().chain(&self.blobs))
    }

    /// The manifest then has the right number of rows.
    pub fn with_table(&self, place: usize, rows: &[u8]) -> Vec<u8> {
        let mut manifest = self.manifest.clone();
        let count = rows.split_inclusive(|byte| *byte == b'\n').count();
        manifest["tables"][place]["rows"] = count.into();
        let mut tables = self.tables.clone();
        tables[place].bytes = rows.to_vec();
        zipped(manifest.to_string().as_bytes(), tables.iter().chain(&self.blobs))
    }
}
