//! One seed's history: what a controller might do next, and what the model says must come of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use chargebook_engine::facts::Entry;
use chargebook_engine::replay::Trust;
use chargebook_engine::report::{Statement, Status};
use chargebook_engine::run::BlockerKind;

use super::INJECTED;
use super::checks::{self, lines, period};
use super::model::{self, Lines};
use super::world::{
    Dice, Facts, MONTH_STARTS, MONTHS, Record, Rules, TEAMS, usage_csv, write_sheets,
};
use crate::app::{Amount, App, Consent, Listener, Load, Manner, Pricing, View};
use crate::book::Book;
use crate::error::Result;
use crate::import::Settings;
use crate::import::usage::UsageFile;
use crate::keys::Keys;
use crate::modules::Runtime;
use crate::store::{Location, Store};

pub type Tally = BTreeMap<&'static str, u64>;

/// What was last posted for a closed month.
pub struct Posted {
    pub as_closed: String,
    pub lines: Lines,
    pub facts: Facts,
    rules: Rules,
}

struct Quiet;

impl Listener for Quiet {
    fn begin(&self, _: &str, _: Amount) {}
    fn advance(&self, _: u64) {}
    fn warn(&self, _: &str) {}
}

struct Game<'a> {
    app: App<'a>,
    folder: &'a Path,
    dice: Dice,
    tally: &'a mut Tally,
    rules: Rules,
    /// Their records are in `records`, since one may be in two months.
    months: Vec<Facts>,
    records: BTreeMap<String, Record>,
    /// The ids that each source has sent in their present form.
    sources: BTreeMap<String, BTreeSet<String>>,
    posted: BTreeMap<usize, Posted>,
    trust: Trust,
    serial: usize,
}

pub fn play(seed: u64, runtime: &Runtime, tally: &mut Tally) {
    let home = tempfile::tempdir().unwrap();
    let (store, keys) = (
        Store::open(Location::Sqlite(home.path().join("store.db")), 8).unwrap(),
        Keys { folder: Some(home.path().join("keys")) },
    );
    let app = App::new(&store, runtime, &keys, &Quiet, "sim", "simulation");
    let mut dice = Dice(seed << 32);
    let (rules, trust) =
        (Rules::new(&mut dice), Trust { keys: app.public_keys().unwrap(), since: None });
    let (records, sources, posted) = Default::default();
    let mut game = Game {
        app,
        folder: home.path(),
        dice,
        tally,
        rules,
        months: vec![Facts::default(); MONTHS],
        records,
        sources,
        posted,
        trust,
        serial: 0,
    };
    game.rules.write(game.folder);
    (0..MONTHS).for_each(|month| game.change_sheets(month));
    app.run(Load::Book(&game.book(), Manner::default()), period(0)).unwrap();
    for _ in 0..30 {
        game.step();
        checks::books(&app, &game.posted);
    }
    game.posted
        .iter()
        .for_each(|(month, posted)| checks::bundle_replays(&app, *month, posted, &game.trust));
    app.verify().unwrap();
}

impl Game<'_> {
    fn step(&mut self) {
        let (open, any) = (self.posted.len(), self.dice.below((self.posted.len() + 2).min(MONTHS)));
        match self.dice.below(16) {
            0..=3 => self.send(any),
            4 => self.amend(any),
            5 => self.void(),
            6 => self.change_sheets(any),
            7 => {
                self.rules = Rules::new(&mut self.dice);
                self.rules.write(self.folder);
            }
            8 if open < MONTHS => self.enter(open),
            9 | 10 if open < MONTHS => self.run(any.max(open)),
            11 | 12 if open < MONTHS => self.close(open),
            8..=14 if open > 0 => self.restate(any.min(open - 1)),
            _ if self.dice.below(3) == 0 => _ = self.attempt(|app, _| app.rotate_key("")).unwrap(),
            _ => _ = self.attempt(|app, _| app.gc()).unwrap(),
        }
    }

    fn note(&mut self, event: &'static str) {
        println!("{event}");
        *self.tally.entry(event).or_default() += 1;
    }

    fn book(&self) -> Book {
        Book::open(self.folder).unwrap()
    }

    /// One time in three a call of the store fails first, and the user tries again.
    fn attempt<T>(&mut self, work: impl Fn(&App<'_>, &Book) -> Result<T>) -> Result<T> {
        let book = self.book();
        let most = self.dice.pick(&[20, 60, 700]);
        self.app.store.fuse.set(if self.dice.below(3) == 0 {
            1 + self.dice.below(most) as i64
        } else {
            0
        });
        let result = work(&self.app, &book);
        self.app.store.fuse.set(0);
        if !result.as_ref().is_err_and(|error| error.to_string().contains(INJECTED)) {
            return result;
        }
        self.note("failure");
        self.app.verify().unwrap();
        work(&self.app, &book)
    }

    fn facts(&self, month: usize) -> Facts {
        let mut records = self.records.clone();
        records.retain(|_, record| {
            record.start < MONTH_STARTS[month + 1] && record.end > MONTH_STARTS[month]
        });
        Facts { records, ..self.months[month].clone() }
    }

    fn ingest(&mut self, records: &BTreeMap<String, Record>, amend: bool) -> Result<()> {
        let name = format!("source-{}", self.dice.below(4));
        let file = UsageFile { name: name.clone(), path: Some(self.folder.join("sent.csv")) };
        std::fs::write(self.folder.join("sent.csv"), usage_csv(records.iter())).unwrap();
        // Without `restore`, a file that equals its source's last load would be passed over.
        let manner = Manner { amend, restore: true, reason: "simulated" };
        self.attempt(|app, book| {
            app.ingest(vec![file.clone()], &Settings::of(&book.rules), manner)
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

    /// New records, late ones if the month is closed, and a repeat.
    fn send(&mut self, month: usize) {
        let mut records: BTreeMap<_, _> =
            self.some_id().map(|id| (id.clone(), self.records[&id].clone())).into_iter().collect();
        for _ in 0..=self.dice.below(5) {
            self.serial += 1;
            records.insert(format!("u{}", self.serial), Record::new(&mut self.dice, month));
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
            .filter(|_| self.dice.below(2) == 0)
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

    fn change_sheets(&mut self, month: usize) {
        self.months[month].costs =
            [self.dice.below(900_000) as i64, self.dice.below(90_000) as i64 - 9000];
        self.months[month].headcount =
            [1 + self.dice.below(3) as i64, self.dice.below(4) as i64, self.dice.below(4) as i64];
        write_sheets(self.folder, &self.months);
    }

    fn enter(&mut self, month: usize) {
        let (team, other, cents) = (
            self.dice.pick(&TEAMS),
            self.dice.pick(&["lab", "pool:gpu"]),
            1 + self.dice.below(5000) as i64,
        );
        let (debit, credit) = self.dice.pick(&[(team, other), (other, team)]);
        let entry = Entry {
            debit: debit.into(),
            credit: credit.into(),
            amount: format!("{cents}e-2").parse().unwrap(),
            reason: "simulated".into(),
        };
        self.attempt(|app, book| {
            app.entry(Load::Book(book, Manner::default()), period(month), entry.clone())
        })
        .unwrap();
        self.months[month].entries.push((debit, credit, cents));
        self.note("entry");
    }

    /// Checks a draft or a close against the model, and returns its lines.
    fn check(&mut self, month: usize, statement: &Statement) -> Lines {
        let own = lines(statement, None);
        let (due, unallocated) = model::month(month, &self.rules, &self.facts(month), &own);
        assert_eq!(own, due);
        let late = self
            .posted
            .iter()
            .filter(|(closed, posted)| posted.facts != self.facts(**closed))
            .count();
        let kinds = statement
            .blockers
            .iter()
            .map(|blocker| blocker.kind)
            .chain(statement.accepted.iter().map(|accepted| accepted.kind));
        let mut kinds: Vec<BlockerKind> = kinds.collect();
        kinds.sort();
        assert_eq!(
            kinds,
            [vec![BlockerKind::LateData; late], vec![BlockerKind::Unallocated; unallocated.into()]]
                .concat()
        );
        (0..late).for_each(|_| self.note("late"));
        own
    }

    fn run(&mut self, month: usize) {
        let statement = self
            .attempt(|app, book| app.run(Load::Book(book, Manner::default()), period(month)))
            .unwrap();
        self.check(month, &statement.statement);
        self.note("run");
    }

    fn close(&mut self, month: usize) {
        let accept = if self.dice.below(4) == 0 {
            &[][..]
        } else {
            &[BlockerKind::LateData, BlockerKind::Unallocated]
        };
        let consent = Consent { accept, reason: "simulated" };
        let statement = self
            .attempt(|app, book| {
                app.close(Load::Book(book, Manner::default()), period(month), consent, None)
            })
            .unwrap()
            .statement;
        let lines = self.check(month, &statement);
        assert_eq!(statement.status == Status::Closed, statement.blockers.is_empty());
        if statement.status == Status::Closed {
            let as_closed = serde_json::to_string(&statement).unwrap();
            self.posted.insert(
                month,
                Posted { as_closed, lines, facts: self.facts(month), rules: self.rules.clone() },
            );
            self.note("close");
            self.replay(month);
        }
    }

    fn restate(&mut self, month: usize) {
        let reprice = self.dice.below(3) == 0;
        let (pricing, rules) = if reprice {
            (Pricing::Today, self.rules.clone())
        } else {
            (Pricing::AsClosed, self.posted[&month].rules.clone())
        };
        let consent = Consent { accept: &[BlockerKind::Unallocated], reason: "simulated" };
        let statement = self
            .attempt(|app, book| {
                app.restate(Load::Book(book, Manner::default()), period(month), consent, pricing)
            })
            .unwrap();
        let (facts, now) = (
            self.facts(month),
            lines(&self.app.statement(period(month), View::Corrected, None).unwrap(), None),
        );
        let (due, _) = model::month(month, &rules, &facts, &now);
        let posted = self.posted.get_mut(&month).unwrap();
        let mut sum = posted.lines.clone();
        lines(&statement, Some(period(month)))
            .into_iter()
            .for_each(|(key, cents)| *sum.entry(key).or_default() += cents);
        sum.retain(|_, cents| *cents != 0);
        assert_eq!(sum, due);
        assert_eq!(
            statement.posted_in.is_some(),
            (&posted.facts, &posted.rules) != (&facts, &rules)
        );
        (posted.lines, posted.facts, posted.rules) = (due, facts, rules);
        self.note("restate");
        self.replay(month);
    }

    fn replay(&mut self, month: usize) {
        checks::bundle_replays(&self.app, month, &self.posted[&month], &self.trust);
        self.trust.since = Some(self.app.checkpoint().unwrap());
        self.note("replay");
    }
}
