//! Manual entries, and the disputes that lead to them.

use chargebook_app::billing::disputes::{Contest, SettleDispute, UpholdDispute};
use chargebook_app::billing::entry::MakeEntry;
use chargebook_app::stored::view::View;
use chargebook_report::LineRow;
use chargebook_store::DisputeId;

use super::game::{Contested, Game, money, reason};
use crate::checks::{self, cents, period};
use crate::model::disputes::{Disputed, Upheld, limit};
use crate::model::{Books, Entry, LineKey};
use crate::world::{MONTHS, name};

/// A dispute of one of their lines is limited by what was paid for only the usage that the line
/// charged, which the model does not know.
const SELECTIVE_POLICIES: [&str; 5] =
    ["spot-discount", "time-of-use", "energy", "burst", "formula"];

/// A charge, or a discount on some SKU.
fn can_be_judged(line: &LineRow) -> bool {
    line.corrects.is_none()
        && checks::key(line).is_of_step()
        && !SELECTIVE_POLICIES.iter().any(|policy| line.step.starts_with(policy))
        && (line.amount.is_positive() || (line.amount.is_negative() && line.sku.is_some()))
}

impl Game<'_> {
    pub(super) fn enter(&mut self, month: usize) {
        let team = self.dice.pick(&["a", "b", "c"]);
        let other = self.dice.pick(&["lab", "pool:gpu"]);
        let cents = self.dice.within(1..5000);
        let (debit, credit) = self.dice.pick(&[(team, other), (other, team)]);
        let request = || MakeEntry {
            period: period(month),
            debit: debit.into(),
            credit: credit.into(),
            amount: money(cents),
            reason: reason(),
        };
        self.attempt(|app| app.perform(request())).unwrap();
        self.inboxes[month].entries.push(Entry { debit, credit, cents, dispute: None });
        self.note("entry");
    }

    /// Contests a line of the month and decides on a dispute. The usage is then often voided too.
    pub(super) fn dispute(&mut self, month: usize) {
        if !self.posted.contains_key(&month) && self.dice.one_in(2) {
            self.close(month);
        }
        let books = match self.posted.get(&month) {
            Some(posted) => posted.books.clone(),
            None => self.run(month),
        };
        let Some(id) = self.contest(month) else { return };
        if self.posted.contains_key(&month) && self.dice.one_in(6) {
            return;
        }
        let key = self.contested[&id].key;
        self.decide(id, &books);
        if let Some((id, Contested { month, .. })) = self.contested.first_key_value() {
            self.decide(*id, &self.posted[month].books.clone());
        }
        if self.dice.one_in(4) {
            return;
        }
        let minutes = self.zone.minutes(month);
        let disputed = self.sent.iter().find(|(_, record)| {
            record.overlaps(&minutes)
                && record.team == key.team
                && [record.sku, ""].contains(&key.sku)
        });
        disputed.map(|(id, _)| id.clone()).into_iter().for_each(|id| self.void(id));
        self.bill(month);
        if self.open() == month + 1 && self.open() < MONTHS && self.dice.one_in(2) {
            self.bill(month + 1);
        }
    }

    /// It leans to the rate card's lines, and to usage that has been credited already.
    fn contest(&mut self, month: usize) -> Option<u64> {
        let statement = checks::statement(&self.app, month, View::Closed);
        let mut lines: Vec<LineRow> = statement.lines.iter().filter(can_be_judged).collect();
        self.dice.shuffle(&mut lines);
        let is_credited =
            |key: LineKey| self.upheld.values().any(|it| it.line.key.usage() == key.usage());
        if !self.dice.one_in(3) {
            lines.sort_by_key(|line| (!is_credited(checks::key(line)), line.rule != "rate"));
        }
        let line = lines.first()?;
        let request = || Contest { period: period(month), line: line.id.clone(), reason: reason() };
        let DisputeId(id) = self.attempt(|app| app.perform(request())).unwrap().id;
        let contested = Contested { month, key: checks::key(line), cents: cents(&line.amount) };
        self.contested.insert(id, contested);
        self.describe(format!("contest {:?} of month {month}", contested.key));
        Some(id)
    }

    /// What upholding the dispute credits, or `None` if it credits nothing or is refused.
    fn uphold(&mut self, id: u64, amount: Option<i64>, debit: Option<&str>) -> Option<i64> {
        let request = || UpholdDispute {
            id: DisputeId(id),
            reason: reason(),
            amount: amount.map(money),
            debit: debit.map(str::to_owned),
        };
        match self.attempt(|app| app.perform(request())) {
            Ok(dispute) => dispute.credited.as_ref().map(cents),
            Err(refusal) => {
                assert!(refusal.to_string().contains("left to credit"), "{refusal}");
                None
            }
        }
    }

    /// `books` are the disputed month's, as last computed.
    fn decide(&mut self, id: u64, books: &Books) {
        let Contested { month, key: contested_key, cents: contested } =
            self.contested.remove(&id).unwrap();
        // A reprice may have moved the step to another pool.
        let is_same = |key: &LineKey| LineKey { pool: contested_key.pool, ..*key } == contested_key;
        let key = books.lines.iter().map(|(key, _)| *key).find(is_same);
        let Some(key) = key.filter(|_| books.lines.sum(is_same).signum() == contested.signum())
        else {
            self.attempt(|app| app.perform(SettleDispute { id: DisputeId(id), reason: reason() }))
                .unwrap();
            return self.note("dispute settled");
        };
        let credits: Vec<&Upheld> =
            self.upheld.values().filter(|it| it.line.month == month).collect();
        let most = limit(key, contested, key.rule == "rate", books, &credits);
        let has_pool = self.loaded_rules.as_ref().unwrap().has_pool(contested_key.pool);
        let bearer = if key.team == "lab" { "c" } else { "lab" };
        let bearer = Some(bearer).filter(|_| !has_pool || self.dice.one_in(4));
        assert_eq!(self.uphold(id, Some(most.end() + 1), bearer), None, "past {most:?} of {key:?}");
        if *most.start() == 0 {
            self.attempt(|app| app.perform(SettleDispute { id: DisputeId(id), reason: reason() }))
                .unwrap();
            return self.note("nothing left to credit");
        }
        let typed = match self.dice.below(3) {
            0 if contested > 0 => None,
            0 => Some(*most.start()),
            _ => Some(1 + self.dice.within(0..*most.start()) / 2),
        };
        let due = typed.map_or(most.clone(), |typed| typed..=typed);
        let credited = self.uphold(id, typed, bearer);
        assert!(
            credited.is_some_and(|it| due.contains(&it)),
            "{credited:?}, not {due:?}, for {key:?}"
        );
        let cents = credited.unwrap();
        let line =
            Disputed { month, key, parts: books.lines.parts(&key), paid: books.paid_for(key) };
        let debit = bearer.unwrap_or(name(&format!("pool:{}", contested_key.pool)));
        let open = self.open();
        let entries = &mut self.inboxes[open].entries;
        entries.push(Entry { debit, credit: key.team, cents, dispute: Some(line.clone()) });
        self.upheld.insert(id, Upheld { line, debit, entry: (open, entries.len()), cents });
        self.describe(format!("uphold {id} at {cents}"));
    }
}
