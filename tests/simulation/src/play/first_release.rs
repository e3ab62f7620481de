//! Books that begin on engine version 1, with the modules of the first release.

use std::io::Read;

use chargebook_app::rules::upgrade::upgrade_policies;
use chargebook_format::EngineVersion;
use chargebook_format::blob::Blob;
use chargebook_store::Keep;

use super::game::Game;
use crate::world::MONTHS;

const PINS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../pins/1.zip");

/// Those that have been replaced since, and their hashes.
const FIRST_MODULES: [(&str, &str); 2] = [
    ("commit-discount", "07504c451c9eb84594d593e2ab9bb8d6805d830e40ca562d095531a386847b7c"),
    ("tiers", "158a2d7560d3a62316ea34a9e27c6b55779364bc8f03733d6b883b86c2e241c4"),
];

impl Game<'_> {
    fn pin_first_modules(&self) {
        let mut pins = zip::ZipArchive::new(std::fs::File::open(PINS).unwrap()).unwrap();
        for (policy, hash) in FIRST_MODULES {
            let mut blob = Blob { hash: hash.parse().unwrap(), packed: Vec::new() };
            pins.by_name(&format!("blobs/{hash}.zst"))
                .unwrap()
                .read_to_end(&mut blob.packed)
                .unwrap();
            let pinned = self.store.write(self.app.tenant(), |db| {
                db.put_blob(&blob, Keep::Input)?;
                db.pin(policy, blob.hash)
            });
            pinned.unwrap();
        }
    }

    /// Closes a month or two under version 1, and then upgrades the engine and not yet the modules.
    pub(super) fn begin_on_first_release(&mut self) {
        self.pin_first_modules();
        for _ in 0..self.dice.pick(&[1, 1, 2]) {
            if self.dice.one_in(2) {
                self.enter(self.open());
            }
            self.close(self.open());
        }
        self.version = EngineVersion::NEWEST;
        self.note("new engine");
        if self.features.all() != self.features.of_first_release().all() {
            self.change_rules(self.open());
            self.fill_open_months();
        }
    }

    /// Closes the month after those of version 1, or corrects one of them, or upgrades the modules.
    pub(super) fn revisit_first_release(&mut self) {
        if self.pins_first_modules && self.dice.one_in(3) {
            self.upgrade_modules();
        }
        let old = self.posted.values().map(|posted| &posted.inputs);
        let old: Vec<usize> =
            old.filter(|it| it.version == EngineVersion::V1).map(|it| it.month).collect();
        if old.is_empty() || (old.len() == self.posted.len() && self.dice.one_in(3)) {
            return self.bill(self.open().min(MONTHS - 1));
        }
        let month = self.dice.pick(&old);
        self.send(&[month]);
        self.restate(month);
    }

    fn upgrade_modules(&mut self) {
        let book = self.book.clone();
        self.attempt(|app| upgrade_policies(&app.whole_tenant()?, &book)).unwrap();
        self.pins_first_modules = false;
        self.rules.pin(false);
        self.loaded_rules = Some(self.rules.clone());
        self.note("policy upgrade");
    }
}
