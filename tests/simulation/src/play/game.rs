//! The state of one seed's tenant, as the model has it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use chargebook_app::audit::verify::Verify;
use chargebook_app::context::{App, LocalBook};
use chargebook_app::reason::Reason;
use chargebook_app::runtime::Runtime;
use chargebook_base::error::Result;
use chargebook_book::Book;
use chargebook_engine::replay::Trust;
use chargebook_format::EngineVersion;
use chargebook_store::Store;

use crate::checks::Posted;
use crate::failure;
use crate::model::disputes::Upheld;
use crate::model::{Entry, LineKey, Lines, Stored};
use crate::tally::Tally;
use crate::world::{
    Bid, Dice, Feature, Features, Files, Focus, MONTHS, Menu, Record, Records, Rules, Tariff, Zone,
};

/// What a seed is played with.
pub struct Table<'a> {
    pub app: App<'a>,
    pub store: &'a Store,
    pub runtime: &'a Runtime,
    pub folder: &'a Path,
    /// What has happened so far, to show if the seed fails.
    pub moves: &'a mut Vec<String>,
    pub tally: &'a mut Tally,
}

#[derive(Clone, Copy)]
pub struct Contested {
    pub month: usize,
    pub key: LineKey,
    pub cents: i64,
}

/// What has been posted into a month, while it is open.
#[derive(Clone, Default)]
pub struct Inbox {
    pub entries: Vec<Entry>,
    pub corrections: Lines,
    /// Those do not say which parents they fell under.
    pub has_corrections_of_version_1: bool,
}

pub struct Game<'a> {
    pub(super) app: App<'a>,
    pub(super) store: &'a Store,
    pub(super) runtime: &'a Runtime,
    pub(super) folder: &'a Path,
    moves: &'a mut Vec<String>,
    pub(super) tally: &'a mut Tally,
    pub(super) dice: Dice,
    pub(super) menu: Menu,
    pub(super) features: Features,
    pub(super) zone: Zone,
    /// The newest engine version, so far.
    pub(super) version: EngineVersion,
    pub(super) pins_first_modules: bool,
    /// As `book.toml` has them, and as they were last loaded.
    pub(super) rules: Rules,
    pub(super) loaded_rules: Option<Rules>,
    pub(super) book: Rc<Book>,
    pub(super) files: Files,
    pub(super) stored: Stored,
    /// The rows that have been taken out of usage files, and may come back.
    pub(super) dropped: Records,
    /// The records that did not come in the book's files.
    pub(super) sent: Records,
    /// The ids that each source has sent in their present form.
    pub(super) sources: BTreeMap<String, BTreeSet<String>>,
    /// By month, with one more for the corrections of the last.
    pub(super) inboxes: Vec<Inbox>,
    /// These two are by the dispute's id.
    pub(super) contested: BTreeMap<u64, Contested>,
    pub(super) upheld: BTreeMap<u64, Upheld>,
    /// The month that is to be closed first.
    pub(super) first: usize,
    pub(super) posted: BTreeMap<usize, Posted>,
    pub(super) trust: Trust,
    serial: usize,
}

pub fn reason() -> Reason {
    Reason::fixed("simulated")
}

pub fn money(cents: i64) -> String {
    format!("{}.{:02}", cents / 100, cents % 100)
}

impl<'a> Game<'a> {
    pub fn new(seed: u64, table: Table<'a>) -> Self {
        let Table { app, store, runtime, folder, moves, tally } = table;
        let mut dice = Dice(seed << 32);
        let menu = Menu::new(seed, &mut dice);
        let features = Features::new(seed, &mut dice);
        let zone = Zone::new(&mut dice, features.has(Feature::ClockChange));
        // Most start where one close reaches a clock change, or the end of a quarter.
        let first = match zone.first_month_with_a_change() {
            Some(month) => month - dice.pick(&[0, 0, 0, 1]),
            None => dice.pick(&[0, 1, 1]),
        };
        let is_old = features.has(Feature::FirstRelease);
        let version = if is_old { EngineVersion::V1 } else { EngineVersion::NEWEST };
        let usable = if is_old { features.of_first_release() } else { features.clone() };
        let mut rules = menu.rules(&mut dice, Focus { month: first, zone }, &usable, version);
        rules.pin(is_old);
        rules.write(app.tenant(), zone, folder);
        moves.push(format!("{:?}", features.all()));
        let files = Files {
            usage: BTreeMap::new(),
            sheets: vec![Default::default(); MONTHS],
            tariff: Tariff::new(&mut dice),
            bids: (0..MONTHS)
                .flat_map(|month| Bid::some(&mut dice, Focus { month, zone }))
                .collect(),
            capacity: Vec::new(),
            assets: BTreeMap::new(),
            quotes: vec![Vec::new(); MONTHS],
            credits: BTreeMap::new(),
        };
        Self {
            app,
            store,
            runtime,
            folder,
            moves,
            tally,
            dice,
            menu,
            features,
            zone,
            version,
            pins_first_modules: is_old,
            rules,
            loaded_rules: None,
            book: Rc::new(Book::open(folder).unwrap()),
            stored: Stored::new(zone, &files),
            files,
            dropped: Records::new(),
            sent: Records::new(),
            sources: BTreeMap::new(),
            inboxes: vec![Inbox::default(); MONTHS + 1],
            contested: BTreeMap::new(),
            upheld: BTreeMap::new(),
            first,
            posted: BTreeMap::new(),
            trust: Trust::default(),
            serial: 0,
        }
    }

    /// The first month that is not closed.
    pub(super) fn open(&self) -> usize {
        self.first + self.posted.len()
    }

    pub(super) fn closed(&self) -> Range<usize> {
        self.first..self.open()
    }

    pub(super) fn focus(&self, month: usize) -> Focus {
        Focus { month, zone: self.zone }
    }

    /// Those that the tenant can use so far.
    pub(super) fn usable_features(&self) -> Features {
        match self.version {
            EngineVersion::V1 => self.features.of_first_release(),
            EngineVersion::V2 => self.features.clone(),
        }
    }

    /// With an id of its own.
    pub(super) fn new_record(&mut self, month: usize) -> (String, Record) {
        self.serial += 1;
        let focus = self.focus(month);
        (format!("u{}", self.serial), Record::new(&mut self.dice, focus, &self.features))
    }

    pub(super) fn note(&mut self, event: &'static str) {
        self.describe(event.to_owned());
        self.tally.add(event, 1);
    }

    /// Adds to the moves, and not to the tally.
    pub(super) fn describe(&mut self, text: String) {
        self.moves.push(text);
    }

    /// One time in three a call of the store is set to fail, and the user tries again if it does.
    pub(super) fn attempt<T>(&mut self, work: impl Fn(&App<'_>) -> Result<T>) -> Result<T> {
        let book = Rc::clone(&self.book);
        let app = self.app.with_local_book(Some(LocalBook::new(&book))).with_engine(self.version);
        let most = self.dice.pick(&[20, 60, 400]);
        let call = self.dice.within(1..most);
        let verifies = self.dice.one_in(10);
        failure::fail_call(if self.dice.one_in(3) { call } else { 0 });
        let result = work(&app);
        failure::fail_call(0);
        if !result.as_ref().is_err_and(failure::is_injected) {
            return result;
        }
        self.note("failure");
        if verifies {
            self.app.perform(Verify::default()).unwrap();
        }
        work(&app)
    }
}
