//! Edits of the book and its files, which count once a command has loaded them.

use chargebook_book::Book;

use super::game::Game;
use crate::world::{
    Asset, Bid, Capacity, Credit, Feature, MONTHS, Name, Quote, Records, Sheet, Tariff,
};

const USAGE_FILES: [Name; 3] = ["usage/one.csv", "usage/two.csv", "usage/three.csv"];
const ASSETS: [Name; 4] = ["rack", "server", "switch", "ups"];
const CREDITS: [Name; 4] = ["grant", "prepaid", "promo", "trial"];

impl Game<'_> {
    fn save(&mut self, edit: &'static str) {
        self.files.write(self.folder, self.zone);
        self.note(edit);
    }

    pub(super) fn fill_files(&mut self) {
        let first = self.first;
        if self.features.has(Feature::Capacity) {
            let focus = self.focus(first);
            self.files.capacity = Capacity::some(&mut self.dice, focus);
        }
        if self.features.has(Feature::Losses) {
            for path in &USAGE_FILES[..2] {
                let months = [first, first, first, first + 1, first + 1];
                let records = months.into_iter().map(|month| self.new_record(month)).collect();
                self.files.usage.insert(path, records);
            }
        }
        self.fill_open_months();
    }

    /// Gives the open months sheets, and what else the tenant can use by now.
    pub(super) fn fill_open_months(&mut self) {
        let features = self.usable_features();
        let open = self.open();
        for month in if self.posted.is_empty() { 0 } else { open }..MONTHS {
            self.files.sheets[month] = Sheet::new(&mut self.dice, &self.rules, &features);
        }
        if features.has(Feature::Currency) {
            let quotes = (0..MONTHS).map(|month| Quote::of_month(&mut self.dice, month));
            self.files.quotes = quotes.collect();
        }
        if features.has(Feature::Assets) && !self.dice.one_in(4) {
            self.files.assets.insert(ASSETS[0], Asset::new(&mut self.dice, open, &self.rules));
        }
        if features.has(Feature::Credits) {
            for name in self.dice.some(&CREDITS) {
                self.files.credits.insert(name, Credit::new(&mut self.dice, open));
            }
        }
        self.files.write(self.folder, self.zone);
    }

    pub(super) fn change_rules(&mut self, month: usize) {
        let (focus, features) = (self.focus(month), self.usable_features());
        self.rules = self.menu.rules(&mut self.dice, focus, &features, self.version);
        self.rules.pin(self.pins_first_modules);
        self.rules.write(self.app.tenant(), self.zone, self.folder);
        self.book = Book::open(self.folder).unwrap().into();
        self.note("rules");
    }

    pub(super) fn change_sheet(&mut self, month: usize) {
        let features = self.usable_features();
        self.files.sheets[month] = Sheet::new(&mut self.dice, &self.rules, &features);
        self.save("sheet");
    }

    /// New bids make only their own months late.
    pub(super) fn change_tables(&mut self) {
        let month = self.dice.below(MONTHS);
        let focus = self.focus(month);
        self.files.bids.extend(Bid::some(&mut self.dice, focus));
        self.files.tariff = Tariff::new(&mut self.dice);
        self.save("table");
    }

    pub(super) fn change_capacity(&mut self, month: usize) {
        let focus = self.focus(month);
        let focus = self.dice.pick(&[focus, focus.next()]);
        match self.files.capacity.first_mut().filter(|_| self.dice.one_in(2)) {
            Some(row) => row.until = Some(focus.term(&mut self.dice).end.max(row.from + 1)),
            None => self.files.capacity = Capacity::some(&mut self.dice, focus),
        }
        self.save("capacity");
        // Only a draft shows the sizes of blockers that a close accepts.
        if self.open() < MONTHS && self.dice.one_in(2) {
            self.run(self.open());
        }
    }

    /// The first asset never leaves the list, so that there is only one first list.
    pub(super) fn change_assets(&mut self, month: usize) {
        let name = if self.files.assets.is_empty() { ASSETS[0] } else { self.dice.pick(&ASSETS) };
        let is_listed = self.files.assets.contains_key(name);
        if is_listed && name != ASSETS[0] && self.dice.one_in(2) {
            self.files.assets.remove(name);
        } else if is_listed && !self.dice.one_in(4) {
            let month = month + self.dice.below(2);
            self.files.assets.get_mut(name).unwrap().change(&mut self.dice, month, &self.rules);
        } else {
            self.files.assets.insert(name, Asset::new(&mut self.dice, month, &self.rules));
        }
        self.save("assets");
    }

    /// Sometimes the month first has to do without rates.
    pub(super) fn change_rates(&mut self, month: usize) {
        if !self.dice.one_in(3) {
            let missing = self.dice.pick(&["EUR", "EUR", "GBP", "USD"]);
            self.files.quotes[month].retain(|quote| ![quote.from, quote.to].contains(&missing));
            self.save("rates removed");
            self.bill(month);
        }
        self.files.quotes[month] = Quote::of_month(&mut self.dice, month);
        self.save("rates");
    }

    pub(super) fn change_credits(&mut self, month: usize) {
        let name = self.dice.pick(&CREDITS);
        match (self.files.credits.get_mut(name), self.dice.below(4)) {
            (Some(_), 0) => _ = self.files.credits.remove(name),
            (Some(credit), 1 | 2) => credit.until = Some(credit.until.unwrap_or(MONTHS) + 1),
            _ => _ = self.files.credits.insert(name, Credit::new(&mut self.dice, month)),
        }
        self.save("credits");
    }

    /// An edit that loses facts, or only seems to. A file can lose only what has been loaded.
    pub(super) fn lose_facts(&mut self, month: usize) {
        if self.loaded_rules.is_none() {
            self.bill(month);
        }
        let paths: Vec<Name> = self.files.usage.keys().copied().collect();
        let path = if paths.is_empty() { USAGE_FILES[0] } else { self.dice.pick(&paths) };
        let mut rows = self.files.usage.remove(path).unwrap_or_default();
        let edit = match self.dice.below(12) {
            0..=3 => {
                self.dropped.extend(rows.extract_if(.., |_, _| self.dice.one_in(2)));
                "rows dropped"
            }
            4..=7 => {
                self.roll(&mut rows, month);
                "file rolled"
            }
            8 => {
                self.dropped.append(&mut rows);
                "file deleted"
            }
            9 => {
                let all = self.dice.one_in(2);
                let other = self.files.usage.entry(self.dice.pick(&USAGE_FILES)).or_default();
                other.extend(rows.extract_if(.., |_, _| all || self.dice.one_in(2)));
                "rows moved to another file"
            }
            _ => {
                let sheet = &mut self.files.sheets[month];
                sheet.costs.clear();
                if self.dice.one_in(2) {
                    sheet.drivers.clear();
                }
                "month dropped from the sheets"
            }
        };
        if edit != "rows dropped" && self.dice.one_in(3) {
            rows.extend(self.dropped.extract_if(.., |_, _| self.dice.one_in(2)));
        }
        if !rows.is_empty() || edit == "rows dropped" {
            self.files.usage.entry(path).or_default().extend(rows);
        }
        self.save(edit);
        if self.dice.one_in(2) {
            self.bill(month);
        }
    }

    /// Drops the first rows, and at times another. Adds a row that is mostly later than them all.
    fn roll(&mut self, rows: &mut Records, month: usize) {
        let mut starts: Vec<i64> = rows.values().map(|record| record.start).collect();
        starts.sort_unstable();
        let (id, mut new) = self.new_record(month);
        let length = new.end - new.start;
        new.start = starts.last().map_or(new.start, |last| last + self.dice.pick(&[0, 1, 60, 60]));
        new.end = new.start + length;
        let first_kept = starts.get(1 + self.dice.below(2)).copied().unwrap_or(i64::MAX);
        self.dropped
            .extend(rows.extract_if(.., |_, it| it.start < first_kept || self.dice.one_in(6)));
        rows.insert(id, new);
    }
}
