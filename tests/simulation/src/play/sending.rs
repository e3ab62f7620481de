//! Records that are sent, amended and voided, apart from the book's files.

use chargebook_app::context::ConflictOptions;
use chargebook_app::facts::ingest::{Sending, ingest_files};
use chargebook_app::facts::void::Void;
use chargebook_base::error::Result;
use chargebook_import::files::usage::UsageFile;

use super::game::{Game, reason};
use crate::world::{Records, usage_csv};

/// How many small posts come in a row.
const POSTS: [usize; 10] = [8, 8, 8, 12, 12, 20, 20, 40, 40, 150];

fn void_nothing() -> Void {
    Void { ids: Vec::new(), source: None, vanished: None, reason: reason(), source_as_path: None }
}

impl Game<'_> {
    fn any_source(&mut self) -> String {
        format!("source-{}", self.dice.below(4))
    }

    fn ingest(&mut self, source: &str, records: &Records, amend: bool) -> Result<()> {
        let path = self.folder.join("sent.csv");
        std::fs::write(&path, usage_csv(records, self.zone)).unwrap();
        let file = UsageFile { name: source.to_owned(), path: Some(path) };
        // Without `restore`, a file that equals its source's last load would be passed over.
        let conflicts = ConflictOptions { amend, restore: true, reason: "simulated" };
        self.attempt(|app| {
            ingest_files(&app.whole_tenant()?, vec![(Sending::Records, file.clone())], conflicts)
        })?;
        for (id, record) in records {
            if self.sent.insert(id.clone(), record.clone()).is_some_and(|old| old != *record) {
                self.sources.values_mut().for_each(|ids| _ = ids.remove(id));
            }
            self.sources.entry(source.to_owned()).or_default().insert(id.clone());
        }
        Ok(())
    }

    fn some_id(&mut self) -> Option<String> {
        self.sent.keys().nth(self.dice.below(self.sent.len().max(1))).cloned()
    }

    fn some_repeat(&mut self) -> Records {
        self.some_id().map(|id| (id.clone(), self.sent[&id].clone())).into_iter().collect()
    }

    /// New records, late ones if a month is closed, and a repeat.
    pub(super) fn send(&mut self, months: &[usize]) {
        let mut records = self.some_repeat();
        for month in months {
            let count = self.dice.within(2..7);
            records.extend((0..count).map(|_| self.new_record(*month)));
        }
        let source = self.any_source();
        self.ingest(&source, &records, false).unwrap();
        self.note("send");
    }

    /// Short records, mostly from one source and one to a post, with other moves amid them.
    pub(super) fn send_small_posts(&mut self, month: usize) {
        let usual = self.any_source();
        for _ in 0..self.dice.pick(&POSTS) {
            let mut records = if self.dice.one_in(8) { self.some_repeat() } else { Records::new() };
            let (id, mut record) = self.new_record(month);
            record.end = record.end.min(record.start + 45);
            records.insert(id, record);
            let source = if self.dice.one_in(8) { self.any_source() } else { usual.clone() };
            self.ingest(&source, &records, false).unwrap();
            match self.dice.below(30) {
                0 => self.amend(month),
                1 => self.some_id().into_iter().for_each(|id| self.void(id)),
                _ => {}
            }
        }
        self.note("small posts");
    }

    pub(super) fn amend(&mut self, month: usize) {
        let Some(id) = self.some_id() else { return };
        let records = Records::from([(id, self.new_record(month).1)]);
        let source = self.any_source();
        let refusal = self.ingest(&source, &records, false).unwrap_err();
        assert!(refusal.to_string().contains("other content"), "{refusal}");
        self.note("conflict");
        self.ingest(&source, &records, true).unwrap();
    }

    pub(super) fn void(&mut self, id: String) {
        self.attempt(|app| app.perform(Void { ids: vec![id.clone()], ..void_nothing() })).unwrap();
        self.sources.values_mut().for_each(|ids| _ = ids.remove(&id));
        self.sent.remove(&id);
        self.note("void");
    }

    /// One record, or all that one source has sent.
    pub(super) fn void_any(&mut self) {
        let Some(id) = self.some_id() else { return };
        if self.dice.one_in(2) {
            return self.void(id);
        }
        let source = self.sources.iter().find(|(_, ids)| ids.contains(&id)).unwrap().0.clone();
        self.attempt(|app| app.perform(Void { source: Some(source.clone()), ..void_nothing() }))
            .unwrap();
        self.sources.remove(&source);
        self.sent.retain(|id, _| self.sources.values().any(|ids| ids.contains(id)));
        self.note("void of a source");
    }
}
