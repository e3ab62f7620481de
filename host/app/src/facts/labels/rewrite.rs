//! Rewrites the labels of a batch's records, before any of them is stored.
//!
//! A record that is stored under another setting, or whose person was erased, is still the same
//! record. It takes the stored labels, and so is a repeat. Only in an open period does it take
//! today's form, as an amendment.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_base::error::Result;
use chargebook_base::record_ids::{IdEntry, id_hash};
use chargebook_format::calendar::Instant;
use chargebook_format::facts::{Record, TextField, Usage, pairs, value_of};
use chargebook_import::files::labels::{PersonalLabels, Treatment, has_pseudonym_form};
use chargebook_import::files::usage::Batch;
use chargebook_import::files::{Packed, Piece};
use chargebook_store::{Db, PseudonymState, TreatedLabel};

use super::pseudonyms::Pseudonyms;
use crate::stored::histories::{Held, History, SegmentCache, histories};

const LABELS: usize = TextField::Labels as usize;

#[derive(Clone, Copy)]
pub enum Purpose {
    /// Each label that agrees with the stored one takes its form, so only real differences show.
    Compare,
    Store {
        closed_until: Instant,
        restore: bool,
    },
}

#[derive(Default)]
pub struct Rewritten {
    /// One for each of the batch's pieces.
    pub pieces: Vec<Piece>,
    /// The hashes of the ids that are left, for each piece that has lost rows.
    shortened: BTreeMap<usize, Vec<u64>>,
    /// Whether some record really differs from the one that stands.
    pub has_differing: bool,
    /// How many records differ from the stored ones only by taking today's form.
    pub renewed: u64,
    /// How many repeats keep a plain value that today's book would not store.
    pub left_plain: u64,
}

impl Rewritten {
    /// Puts the pieces in the place of the batch's own.
    pub fn put_into(&mut self, batch: &mut Batch) {
        batch.pieces = std::mem::take(&mut self.pieces);
        if self.shortened.is_empty() {
            return;
        }
        batch.ids.retain(|entry| !self.shortened.contains_key(&entry.place()));
        for (place, hashes) in &self.shortened {
            batch.ids.extend(hashes.iter().map(|hash| IdEntry::new(*hash, *place)));
        }
        batch.ids.sort_unstable();
    }
}

/// How a record compares with what is stored under its id. Each has the stored record's labels.
#[derive(Clone, Copy)]
enum Likeness<'a> {
    Standing(&'a str),
    Void(&'a str),
    Differing(&'a str),
    /// Nothing stands. The labels are those of the last version that was voided, or empty.
    New(&'a str),
}

pub struct Rewriter<'a> {
    labels: &'a PersonalLabels,
    treated: &'a [TreatedLabel],
    pseudonyms: Pseudonyms<'a>,
}

fn labels_of(held: &Held) -> &str {
    held.among.records.text(TextField::Labels, held.row)
}

/// The name of each label that either text has, with its value in each. A missing value is empty.
fn side_by_side<'t>(sent: &'t str, stored: &'t str) -> Vec<(&'t str, &'t str, &'t str)> {
    let mut both: BTreeMap<&str, (&str, &str)> =
        pairs(sent).map(|(name, value)| (name, (value, ""))).collect();
    for (name, value) in pairs(stored) {
        both.entry(name).or_default().1 = value;
    }
    both.into_iter().map(|(name, (sent, stored))| (name, sent, stored)).collect()
}

impl<'a> Rewriter<'a> {
    pub fn new(
        labels: &'a PersonalLabels,
        treated: &'a [TreatedLabel],
        pseudonyms: Pseudonyms<'a>,
    ) -> Self {
        Self { labels, treated, pseudonyms }
    }

    pub fn into_pseudonyms(self) -> Pseudonyms<'a> {
        self.pseudonyms
    }

    /// The batch keeps its own pieces. A file in `reread` has not changed, so it gives only the rows
    /// that still stand: it must not undo an amendment that came from elsewhere.
    pub fn rewrite(
        &mut self,
        db: &mut Db<'_>,
        batch: &mut Batch,
        purpose: Purpose,
        reread: &BTreeSet<usize>,
    ) -> Result<Rewritten> {
        let hits = db.find_ids(&batch.ids)?;
        let mut cache = SegmentCache::new();
        let mut rewritten = Rewritten::default();
        for (place, piece) in batch.pieces.iter().enumerate() {
            let records = batch.spool.records(piece)?;
            let ids: Vec<&str> = (0..records.len()).map(|row| records.id(row)).collect();
            let found = histories(db, &mut cache, &ids, &hits)?;
            let mut new_forms: BTreeMap<u32, String> = BTreeMap::new();
            let mut kept = Usage::default();
            let mut kept_lines = Vec::new();
            for ((row, history), line) in found.iter().enumerate().zip(batch.spool.lines(piece)?) {
                let record = records.record(row);
                let likeness = self.likeness(db, &record, history)?;
                if reread.contains(&piece.file) && !matches!(likeness, Likeness::Standing(_)) {
                    continue;
                }
                // Most records are new, and share their labels with many others.
                let is_unknown = matches!(likeness, Likeness::New(""));
                let number = records.column(TextField::Labels).number(row);
                let form = match new_forms.get(&number).filter(|_| is_unknown) {
                    Some(form) => form.clone(),
                    None => self.form(db, &record, likeness, purpose)?,
                };
                self.count(&mut rewritten, likeness, &form);
                let mut texts = record.texts;
                texts[LABELS] = &form;
                kept.push(&Record { texts, ..record });
                kept_lines.push(line);
                if is_unknown {
                    new_forms.entry(number).or_insert(form);
                }
            }
            if kept.len() < records.len() {
                let hashes = (0..kept.len()).map(|row| id_hash(kept.id(row)));
                rewritten.shortened.insert(place, hashes.collect());
            }
            rewritten.pieces.push(batch.spool.add(Packed::new(piece.file, &kept, &kept_lines)?)?);
        }
        Ok(rewritten)
    }

    fn count(&self, rewritten: &mut Rewritten, likeness: Likeness<'_>, form: &str) {
        let is_plain = |label: &String| {
            let value = value_of(form, label);
            !value.is_empty() && !has_pseudonym_form(value)
        };
        match likeness {
            Likeness::Standing(stored) if stored != form => rewritten.renewed += 1,
            Likeness::Standing(_) | Likeness::Void(_) => {
                rewritten.left_plain += u64::from(self.labels.0.keys().any(is_plain));
            }
            Likeness::Differing(_) => rewritten.has_differing = true,
            Likeness::New(_) => {}
        }
    }

    fn likeness<'h>(
        &mut self,
        db: &mut Db<'_>,
        record: &Record<'_>,
        history: &'h History,
    ) -> Result<Likeness<'h>> {
        let standing = history.standing.first();
        if let Some(held) = standing
            && self.is_same(db, record, held)?
        {
            return Ok(Likeness::Standing(labels_of(held)));
        }
        for held in history.voided.iter().rev() {
            if self.is_same(db, record, held)? {
                return Ok(Likeness::Void(labels_of(held)));
            }
        }
        Ok(match standing {
            Some(held) => Likeness::Differing(labels_of(held)),
            None => Likeness::New(history.voided.last().map_or("", labels_of)),
        })
    }

    fn is_same(&mut self, db: &mut Db<'_>, record: &Record<'_>, held: &Held) -> Result<bool> {
        let stored = held.among.records.record(held.row);
        let mut texts = record.texts;
        texts[LABELS] = stored.texts[LABELS];
        if (record.start, record.end) != (stored.start, stored.end)
            || record.numbers != stored.numbers
            || texts != stored.texts
        {
            return Ok(false);
        }
        for (label, sent, stored) in side_by_side(record.texts[LABELS], stored.texts[LABELS]) {
            if !self.agrees(db, record.start, label, sent, stored)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether the stored value of a label may be what became of the sent one.
    fn agrees(
        &mut self,
        db: &mut Db<'_>,
        start: Instant,
        label: &str,
        sent: &str,
        stored: &str,
    ) -> Result<bool> {
        if sent == stored || self.labels.treatment(label) == Some(Treatment::Drop) {
            return Ok(true);
        }
        if stored.is_empty() {
            let was_dropped =
                |it: &TreatedLabel| !it.is_hashed && it.label == label && start < it.ends_at;
            return Ok(self.treated.iter().any(was_dropped));
        }
        Ok(match self.pseudonyms.state(db, stored)? {
            Some(PseudonymState::Erased) => true,
            Some(PseudonymState::Linked) => {
                self.pseudonyms.find(db, sent)?.as_deref() == Some(stored)
            }
            None => false,
        })
    }

    /// The labels that the record is to have.
    fn form(
        &mut self,
        db: &mut Db<'_>,
        record: &Record<'_>,
        likeness: Likeness<'_>,
        purpose: Purpose,
    ) -> Result<String> {
        let stored = match (likeness, purpose) {
            (Likeness::Standing(stored), Purpose::Store { closed_until, .. })
                if record.start >= closed_until =>
            {
                stored
            }
            (Likeness::Void(stored), Purpose::Store { restore: true, .. })
            | (Likeness::Differing(stored) | Likeness::New(stored), _) => stored,
            (Likeness::Standing(stored) | Likeness::Void(stored), _) => {
                return Ok(stored.to_owned());
            }
        };
        let mut form = String::new();
        for (label, sent, stored) in side_by_side(record.texts[LABELS], stored) {
            // A new pseudonym on an erased person's record would link the person to the old one.
            let keeps_stored = match purpose {
                Purpose::Compare => self.agrees(db, record.start, label, sent, stored)?,
                Purpose::Store { .. } => {
                    self.pseudonyms.state(db, stored)? == Some(PseudonymState::Erased)
                }
            };
            let value = match self.labels.treatment(label) {
                _ if keeps_stored => stored.to_owned(),
                Some(Treatment::Hash) if !sent.is_empty() => {
                    self.pseudonyms.find_or_make(db, sent)?
                }
                Some(_) => String::new(),
                None => sent.to_owned(),
            };
            if !value.is_empty() {
                form.extend([label, "\0", &value, "\0"]);
            }
        }
        Ok(form)
    }
}
