//! The first byte chooses a table of a tenant's export, and the rest is its rows. With 254 the rest is
//! the manifest, and with 255 the whole file. What is imported is then verified.

#![no_main]

use std::io::Cursor;
use std::sync::LazyLock;

use chargebook_app::admin::tenant_file::TenantFile;
use chargebook_app::audit::verify::Verify;
use chargebook_fuzz::export::{EXPORT, MANIFEST, WHOLE_FILE, balance, store_in, with_app};
use chargebook_store::Store;
use serde_json::Value;

/// It is empty between inputs.
static STORE: LazyLock<Store> = LazyLock::new(|| store_in(&tempfile::tempdir().unwrap().keep()));

/// The tenant's trial balance, if it is imported and passes `verify`.
fn import(zip: &[u8]) -> Option<Value> {
    let open = || TenantFile::open(Cursor::new(zip), "export.zip").ok();
    let file = open()?;
    let tenant = file.tenant().to_owned();
    let verified = with_app(&STORE, &tenant, |app| {
        file.import(&app.whole_tenant().unwrap()).ok()?;
        let verified = app.perform(Verify { months: None }).ok().and_then(|_| balance(app));
        STORE.write(&tenant, |db| db.remove_tenant()).unwrap();
        verified
    });
    // An import that is refused leaves nothing, and nor does a removal.
    assert!(STORE.read(&tenant, |db| db.all_tenants()).unwrap().is_empty());
    // What `tenant remove --exported` reads.
    let _ = open()?.check();
    verified
}

fn import_the_true_export() {
    let balance = import(&EXPORT.with_manifest(EXPORT.manifest.to_string().as_bytes()));
    assert!(balance.is_some() && balance == EXPORT.balance);
}

libfuzzer_sys::fuzz_target!(init: import_the_true_export(), |input: &[u8]| {
    match input {
        [WHOLE_FILE, zip @ ..] => _ = import(zip),
        [MANIFEST, manifest @ ..] => _ = import(&EXPORT.with_manifest(manifest)),
        [table, rows @ ..] => {
            // No one table can change the ledger unnoticed.
            let balance = import(&EXPORT.with_table(usize::from(*table) % EXPORT.tables.len(), rows));
            assert!(balance.is_none() || balance == EXPORT.balance);
        }
        [] => {}
    }
});
