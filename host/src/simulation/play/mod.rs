//! One seed's history: what a controller might do next, and what the model says must come of it.

mod billing;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use chargebook_engine::facts::Entry;
use chargebook_engine::replay::Trust;

pub use self::billing::Posted;
use super::INJECTED;
use super::checks::{self, period};
use super::tally::Tally;
use super::world::{
    Dice, MONTHS, Menu, Name, Record, Rules, Sheet, Tariff, usage_csv, write_sheets,
};
use crate::app::{App, Load, Manner};
use crate::book::Book;
use crate::error::Result;
use crate::fuzzing::Quiet;
use crate::import::Settings;
use crate::import::usage::UsageFile;
use crate::keys::Keys;
use crate::modules::Runtime;
use crate::store::Store;

/// How many a seed makes after its first usage. A few histories are long.
const MOVES: [usize; 8] = [8, 8, 8, 8, 8, 8, 8, 24];

struct Game<'a> {
    app: App<'a>,
    folder: &'a Path,
    dice: Dice,
    /// What has happened so far, to show if the seed fails.
    moves: &'a mut Vec<&'static str>,
    tally: &'a mut Tally,
    menu: Menu,
    rules: Rules,
    sheets: Vec<Sheet>,
    tariff: Tariff,
    entries: [Vec<(Name, Name, i64)>; MONTHS],
    records: BTreeMap<String, Record>,
    /// The ids that each source has sent in their present form.
    sources: BTreeMap<String, BTreeSet<String>>,
    /// The month that is to be closed first.
    first: usize,
    posted: BTreeMap<usize, Posted>,
    trust: Trust,
    serial: usize,
}

pub fn play(
    seed: u64,
    store: &Store,
    runtime: &Runtime,
    folder: &Path,
    moves: &mut Vec<&'static str>,
    tally: &mut Tally,
) {
    let (tenant, keys) = (format!("seed-{seed}"), Keys { folder: Some(folder.join("keys")) });
    let app = App::new(store, runtime, &keys, &Quiet, &tenant, "simulation");
    let mut dice = Dice(seed << 32);
    // Most start in February, from where one close reaches the end of a quarter.
    let (menu, first) = (Menu::new(seed, &mut dice), dice.pick(&[0, 1, 1]));
    let rules = menu.rules(&mut dice, first);
    let sheets = (0..MONTHS).map(|_| Sheet::new(&mut dice, &rules)).collect();
    let (entries, records, sources, posted) = Default::default();
    let mut game = Game {
        app,
        folder,
        tariff: Tariff::new(&mut dice),
        dice,
        moves,
        tally,
        menu,
        rules,
        sheets,
        entries,
        records,
        sources,
        first,
        posted,
        trust: Trust::default(),
        serial: 0,
    };
    game.rules.write(&tenant, folder);
    write_sheets(folder, &game.sheets, &game.tariff);
    game.trust.keys = vec![app.rotate_key("").unwrap()];
    game.send(&[first, first + 1, first + 2]);
    (0..game.dice.pick(&MOVES)).for_each(|_| game.step());
    if game.posted.is_empty() {
        game.close(first);
    }
    game.audit();
}

impl Game<'_> {
    fn step(&mut self) {
        let open = self.first + self.posted.len();
        let any = self.first + self.dice.below((open + 1).min(MONTHS) - self.first);
        // A run costs the most, so the moves lean to those that have something new to compute.
        let late = self.first_late();
        match self.dice.below(20) {
            0..=2 => self.send(&[any]),
            3 | 4 => self.amend(any),
            5 | 6 => self.void(),
            7 => self.change_sheet(any),
            8 => self.change_tariff(),
            9 | 10 => self.change_rules(any),
            11 if open < MONTHS => self.enter(open),
            12 if open < MONTHS => {
                let month = open + usize::from(open + 1 < MONTHS && self.dice.one_in(3));
                self.run(month);
            }
            13..=15 if open < MONTHS => self.close(open),
            16..=18 if open == self.first => self.close(open),
            17 | 18 if late.is_none() => self.send(&[any.min(open - 1)]),
            11..=18 => self.restate(late.unwrap_or(any.min(open - 1))),
            _ if self.dice.one_in(3) => _ = self.attempt(|app, _| app.rotate_key("")).unwrap(),
            _ => _ = self.attempt(|app, _| app.gc()).unwrap(),
        }
    }

    /// History is only added to, so whatever a move spoiled is still there at the end.
    fn audit(&mut self) {
        checks::ledger(&self.app, &self.posted);
        checks::statements(&self.app, &self.posted);
        // Each goes through whole runs again, which takes as long as the history did.
        if self.posted.is_empty() || self.dice.one_in(2) {
            self.app.verify().unwrap();
            self.note("verify");
        } else {
            let month = self.first + self.dice.below(self.posted.len());
            checks::bundle_replays(&self.app, month, &self.posted[&month], &self.trust);
            self.note("replay");
        }
    }

    fn note(&mut self, event: &'static str) {
        self.moves.push(event);
        self.tally.add(event, 1);
    }

    /// One time in three a call of the store is set to fail, and the user tries again if it does.
    fn attempt<T>(&mut self, work: impl Fn(&App<'_>, &Book) -> Result<T>) -> Result<T> {
        let book = Book::open(self.folder).unwrap();
        let most = self.dice.pick(&[20, 60, 400]);
        let (call, verifies) = (self.dice.within(1..most), self.dice.one_in(10));
        self.app.store.fuse.set(if self.dice.one_in(3) { call } else { 0 });
        let result = work(&self.app, &book);
        self.app.store.fuse.set(0);
        if !result.as_ref().is_err_and(|error| error.to_string().contains(INJECTED)) {
            return result;
        }
        self.note("failure");
        if verifies {
            self.app.verify().unwrap();
        }
        work(&self.app, &book)
    }

    fn ingest(&mut self, records: &BTreeMap<String, Record>, amend: bool) -> Result<()> {
        let name = format!("source-{}", self.dice.below(4));
        let file = UsageFile { name: name.clone(), path: Some(self.folder.join("sent.csv")) };
        std::fs::write(self.folder.join("sent.csv"), usage_csv(records)).unwrap();
        // Without `restore`, a file that equals its source's last load would be passed over.
        let manner = Manner { amend, restore: true, reason: "simulated" };
        self.attempt(|app, book| {
            app.ingest(
                vec![(crate::app::Sending::Records, file.clone())],
                &Settings::of(&book.rules),
                manner,
            )
        })?;
        for (id, record) in records {
            if self.records.insert(id.clone(), record.clone()).is_some_and(|old| old != *record) {
                self.sources.values_mut().for_each(|ids| _ = ids.remove(id));
            }
            self.sources.entry(name.clone()).or_default().insert(id.clone());
        }
        Ok(())
    }

    fn some_id(&mut self) -> Option<String> {
        self.records.keys().nth(self.dice.below(self.records.len().max(1))).cloned()
    }

    /// New records, late ones if a month is closed, and a repeat.
    fn send(&mut self, months: &[usize]) {
        let mut records: BTreeMap<_, _> =
            self.some_id().map(|id| (id.clone(), self.records[&id].clone())).into_iter().collect();
        for month in months {
            for _ in 0..self.dice.within(2..7) {
                self.serial += 1;
                records.insert(format!("u{}", self.serial), Record::new(&mut self.dice, *month));
            }
        }
        self.ingest(&records, false).unwrap();
        self.note("send");
    }

    fn amend(&mut self, month: usize) {
        let Some(id) = self.some_id() else { return };
        let records = BTreeMap::from([(id, Record::new(&mut self.dice, month))]);
        assert!(self.ingest(&records, false).unwrap_err().to_string().contains("other content"));
        self.note("conflict");
        self.ingest(&records, true).unwrap();
    }

    fn void(&mut self) {
        let Some(id) = self.some_id() else { return };
        match self
            .sources
            .iter()
            .find(|(_, ids)| ids.contains(&id))
            .map(|(name, _)| name.clone())
            .filter(|_| self.dice.one_in(2))
        {
            Some(source) => {
                self.attempt(|app, _| app.void_source(std::slice::from_ref(&source), "simulated"))
                    .unwrap();
                self.sources.remove(&source);
            }
            None => {
                self.attempt(|app, _| app.void_records(std::slice::from_ref(&id), "simulated"))
                    .unwrap();
                self.sources.values_mut().for_each(|ids| _ = ids.remove(&id));
            }
        }
        self.records.retain(|id, _| self.sources.values().any(|ids| ids.contains(id)));
        self.note("void");
    }

    fn change_sheet(&mut self, month: usize) {
        self.sheets[month] = Sheet::new(&mut self.dice, &self.rules);
        write_sheets(self.folder, &self.sheets, &self.tariff);
        self.note("sheet");
    }

    fn change_tariff(&mut self) {
        self.tariff = Tariff::new(&mut self.dice);
        write_sheets(self.folder, &self.sheets, &self.tariff);
        self.note("table");
    }

    fn change_rules(&mut self, month: usize) {
        self.rules = self.menu.rules(&mut self.dice, month);
        self.rules.write(self.app.tenant, self.folder);
        self.note("rules");
    }

    fn enter(&mut self, month: usize) {
        let (team, other) =
            (self.dice.pick(&["a", "b", "c"]), self.dice.pick(&["lab", "pool:gpu"]));
        let cents = self.dice.within(1..5000);
        let (debit, credit) = self.dice.pick(&[(team, other), (other, team)]);
        let entry = Entry {
            debit: debit.into(),
            credit: credit.into(),
            amount: format!("{cents}e-2").parse().unwrap(),
            reason: "simulated".into(),
            dispute: None,
        };
        self.attempt(|app, book| {
            app.entry(Load::Book(book, Manner::default()), period(month), entry.clone())
        })
        .unwrap();
        self.entries[month].push((debit, credit, cents));
        self.note("entry");
    }
}
