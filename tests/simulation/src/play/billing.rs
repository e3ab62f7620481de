//! Drafts, closes and restatements, each checked against the model.

use std::collections::BTreeMap;

use chargebook_app::audit::proof::recent_checkpoints;
use chargebook_app::billing::close::ClosePeriod;
use chargebook_app::billing::restate::RestatePeriod;
use chargebook_app::billing::run::RunPeriod;
use chargebook_format::EngineVersion;
use chargebook_format::record::BlockerKind;
use chargebook_report::{InvoiceSummary, LineRow, Statement, Status};

use super::game::{Game, reason};
use crate::checks::{self, Posted, blocker_kinds, period};
use crate::model::disputes::{Upheld, take_backs};
use crate::model::invoices::{Closing, Invoice};
use crate::model::{Blockers, Books, Inputs, LineKey, Lines, Settlement, Stored};
use crate::world::{Rules, name};

/// All that the simulation raises and a close may pass, but for `vanished`.
const ACCEPTABLE: [BlockerKind; 7] = [
    BlockerKind::LateData,
    BlockerKind::Unallocated,
    BlockerKind::NoCost,
    BlockerKind::Unassigned,
    BlockerKind::UsageGap,
    BlockerKind::OverCapacity,
    BlockerKind::OutdatedPolicy,
];

/// The losses that block one month, and what a command is to do about them.
struct Losses {
    /// With none, they stay and block.
    settlement: Option<Settlement>,
    blockers: Blockers,
    /// The store once they are settled.
    after: Stored,
}

impl Losses {
    fn withdraws(&self) -> bool {
        self.settlement == Some(Settlement::Withdraw)
    }

    fn are_any(&self) -> bool {
        !self.blockers.kinds.is_empty()
    }

    fn accepted_with(&self, others: &[BlockerKind]) -> Vec<BlockerKind> {
        let keeps = self.settlement == Some(Settlement::Keep);
        others.iter().copied().chain(keeps.then_some(BlockerKind::Vanished)).collect()
    }

    /// The model's books, with which the statement's blockers must agree.
    fn books(&self, inputs: &Inputs, statement: &Statement, engine: &Lines) -> Books {
        let mut books = inputs.books(engine);
        if !self.withdraws() {
            books.blockers.extend(&self.blockers);
        }
        checks::blockers(statement, &books.blockers);
        books
    }
}

fn is_taken_back(line: &LineRow) -> bool {
    line.rule.ends_with("-taken-back")
}

impl Game<'_> {
    /// As they stand in that store, under these rules.
    fn inputs(
        &self,
        month: usize,
        rules: &Rules,
        version: EngineVersion,
        stored: &Stored,
    ) -> Inputs {
        let facts = stored.facts(month, rules, version, &self.sent, &self.inboxes[month].entries);
        let mut drawn = BTreeMap::new();
        for (_, other) in self.posted.iter().filter(|(other, _)| **other != month) {
            let draws =
                other.books.drawn.iter().filter(|(name, _)| facts.credits.contains_key(*name));
            draws.for_each(|(name, cents)| *drawn.entry(*name).or_default() += cents);
        }
        let earlier = self.posted.range(rules.looks_back(month, version));
        let earlier = earlier.map(|(month, posted)| (*month, posted.books.clone())).collect();
        Inputs { month, zone: self.zone, version, rules: rules.clone(), facts, earlier, drawn }
    }

    /// How often the months that these inputs look back on have been restated.
    fn earlier_restatements(&self, inputs: &Inputs) -> usize {
        inputs.earlier.keys().map(|month| self.posted[month].restatements).sum()
    }

    /// `None` if an earlier month was restated to the same totals. The engine's record of those
    /// also has the totals that are zero, so it may or may not see a change.
    fn has_window_changed(&self, now: &Inputs, then: &Posted) -> Option<bool> {
        let mut earlier = now.earlier.values().zip(then.inputs.earlier.values());
        let differs = earlier.any(|(one, other)| !one.carries_as(other));
        (differs || self.earlier_restatements(now) == then.earlier_restatements).then_some(differs)
    }

    fn is_late(&self, then: &Posted, stored: &Stored) -> Option<bool> {
        let Inputs { month, rules, version, facts, .. } = &then.inputs;
        let now = self.inputs(*month, rules, *version, stored);
        match [now.facts.are_late(facts), self.has_window_changed(&now, then)] {
            [Some(true), _] | [_, Some(true)] => Some(true),
            [facts, window] => facts.and(window),
        }
    }

    /// The first month that the next command will find late.
    pub(super) fn first_late(&self) -> Option<usize> {
        let mut stored = self.stored.clone();
        stored.load(&self.files, self.closed());
        self.closed().find(|month| self.is_late(&self.posted[month], &stored) == Some(true))
    }

    /// Loads the book, as the command for this month is about to.
    fn load(&mut self, command: &str, month: usize, choices: &[Option<Settlement>]) -> Losses {
        let rolled_off = self.stored.load(&self.files, self.closed());
        self.tally.add("rows rolled off", rolled_off as u64);
        self.loaded_rules = Some(self.rules.clone());
        let settlement = self.dice.pick(choices);
        self.describe(format!("{command} month {month}, with {settlement:?}"));
        let (mut after, mut blockers) = (self.stored.clone(), Blockers::default());
        after.settle(settlement.unwrap_or(Settlement::Keep), month, self.closed(), &mut blockers);
        Losses { settlement, blockers, after }
    }

    fn load_to_post(&mut self, command: &str, month: usize) -> Losses {
        let [withdraw, keep] = [Settlement::Withdraw, Settlement::Keep].map(Some);
        self.load(command, month, &[withdraw, withdraw, withdraw, keep, keep, keep, None])
    }

    fn settle(&mut self, losses: &Losses) {
        self.stored = losses.after.clone();
        if losses.are_any() {
            self.note(if losses.withdraws() { "losses withdrawn" } else { "losses kept" });
            let has_rows = losses.blockers.sizes("vanished").keys().any(|it| it.ends_with(".csv"));
            self.tally.add("lost usage settled", has_rows.into());
        }
    }

    /// Checks a draft or a close.
    fn check(&mut self, month: usize, statement: &Statement, losses: &Losses) -> (Inputs, Books) {
        if losses.withdraws() {
            self.settle(losses);
        }
        let inputs = self.inputs(month, &self.rules, self.version, &self.stored);
        let books = losses.books(&inputs, statement, &checks::own_lines(statement, &inputs));
        checks::agrees(statement, &inputs, &books);
        let inbox = &self.inboxes[month];
        let with_corrections = books.lines.plus(&inbox.corrections);
        checks::teams(statement, &with_corrections);
        if !inbox.has_corrections_of_version_1 {
            checks::roll_ups(statement, &with_corrections);
        }
        self.tally.agreed(&inputs.rules, &books);
        let lateness: Vec<_> =
            self.posted.values().map(|it| self.is_late(it, &self.stored)).collect();
        let count = |answer| lateness.iter().filter(|is_late| **is_late == answer).count();
        let (surely, perhaps) = (count(Some(true)), count(None));
        let late =
            blocker_kinds(statement).iter().filter(|it| **it == BlockerKind::LateData).count();
        assert!(
            (surely..=surely + perhaps).contains(&late),
            "the model has {lateness:?} for late, and the engine {:#?}",
            (&statement.blockers, &statement.accepted)
        );
        self.tally.add("late_data", late as u64);
        (inputs, books)
    }

    /// What the model says that posting these books issues.
    fn invoices_due(
        &self,
        inputs: &Inputs,
        books: &Books,
        engine: &[InvoiceSummary],
    ) -> Vec<Invoice> {
        let before = self.posted.get(&inputs.month);
        let closing = Closing {
            inputs,
            books,
            at_close: before.map_or(&inputs.rules.customers, |before| &before.customers_at_close),
            earlier: before.map_or(&[], |before| &before.invoices),
            today: &self.rules,
            issued: self.posted.values().map(|posted| posted.invoices.len()).sum(),
        };
        closing.invoices(|key| engine.iter().any(|invoice| invoice.customer == key))
    }

    /// Restates the month if it is closed, and else runs or closes it.
    pub(super) fn bill(&mut self, month: usize) {
        if self.posted.contains_key(&month) {
            self.restate(month);
        } else if self.dice.one_in(3) {
            self.run(month);
        } else {
            self.close(month);
        }
    }

    pub(super) fn run(&mut self, month: usize) -> Books {
        let losses = self.load("run", month, &[Some(Settlement::Withdraw), None]);
        let withdraw = losses.withdraws();
        let request = || RunPeriod { period: period(month), withdraw, reason: Some(reason()) };
        let statement = self.attempt(|app| app.perform(request())).unwrap().statement;
        let (inputs, books) = self.check(month, &statement, &losses);
        if !self.rules.customers.is_empty()
            && statement.blockers.iter().all(|it| it.kind.is_acceptable())
        {
            let drafts = checks::listed_invoices(&self.app, month);
            checks::invoices(&drafts, &self.invoices_due(&inputs, &books, &drafts), false);
        }
        books
    }

    pub(super) fn close(&mut self, month: usize) {
        let losses = self.load_to_post("close", month);
        let accept = losses.accepted_with(if self.dice.one_in(6) { &[] } else { &ACCEPTABLE });
        let request = || ClosePeriod {
            accept: accept.clone(),
            reason: Some(reason()),
            withdraw: losses.withdraws(),
            ..ClosePeriod::new(period(month))
        };
        let closed = self.attempt(|app| app.perform(request())).unwrap();
        let statement = closed.statement;
        let (inputs, books) = self.check(month, &statement, &losses);
        let may_close = blocker_kinds(&statement).iter().all(|kind| accept.contains(kind));
        assert_eq!(statement.status == Status::Closed, may_close);
        if may_close {
            if !losses.withdraws() {
                self.settle(&losses);
            }
            let invoices = self.invoices_due(&inputs, &books, &closed.invoices);
            checks::invoices(&closed.invoices, &invoices, true);
            self.tally.invoiced(&invoices);
            let is_old = |inputs: &Inputs| inputs.version == EngineVersion::V1;
            let follows_old = self.posted.values().any(|posted| is_old(&posted.inputs));
            self.note(if is_old(&inputs) { "close under version 1" } else { "close" });
            self.tally.add("version 2 after version 1", (follows_old && !is_old(&inputs)).into());
            let posted = Posted {
                as_closed: serde_json::to_string(&statement).unwrap(),
                customers_at_close: inputs.rules.customers.clone(),
                restatements: 0,
                earlier_restatements: self.earlier_restatements(&inputs),
                inputs,
                books,
                invoices,
            };
            self.posted.insert(month, posted);
            if self.trust.since.is_none() || self.dice.one_in(2) {
                self.trust.since =
                    recent_checkpoints(&self.app.whole_tenant().unwrap(), 1).unwrap().pop();
            }
        }
        checks::ledger(&self.app, self.posted.values());
    }

    /// One time in three it reprices.
    pub(super) fn restate(&mut self, month: usize) {
        if self.dice.one_in(3) {
            return self.reprice(month);
        }
        let Inputs { rules, version, .. } = &self.posted[&month].inputs;
        self.correct(month, Some((rules.clone(), *version)));
    }

    pub(super) fn reprice(&mut self, month: usize) {
        self.correct(month, None);
    }

    /// Restates the month under the terms that it has, or with none under today's.
    fn correct(&mut self, month: usize, own_terms: Option<(Rules, EngineVersion)>) {
        let reprice = own_terms.is_none();
        let command = if reprice { "reprice" } else { "restate" };
        let losses = self.load_to_post(command, month);
        let request = || RestatePeriod {
            accept: losses.accepted_with(&ACCEPTABLE[1..]),
            reprice,
            withdraw: losses.withdraws(),
            ..RestatePeriod::new(period(month), Some(reason()))
        };
        let restated = self.attempt(|app| app.perform(request())).unwrap();
        let statement = &restated.statement;
        let (rules, version) = own_terms.unwrap_or((self.rules.clone(), self.version));
        let inputs = self.inputs(month, &rules, version, &losses.after);
        let before = &self.posted[&month];
        assert!(statement.lines.iter().all(|line| line.corrects == Some(period(month))));
        let corrections = statement.lines.iter().filter(|line| !is_taken_back(line));
        let corrections = checks::lines(corrections, month, &rules.tree);
        let sum = before.books.lines.plus(&corrections);
        let books = losses.books(&inputs, statement, &sum);
        checks::same_lines(&sum, &books.lines, month);
        let taken_back = self.check_take_backs(statement, &inputs, &books);
        self.tally.agreed(&rules, &books);

        let then = &before.inputs;
        let has_changed = (then.version, &then.rules, &then.facts, &then.drawn)
            != (version, &rules, &inputs.facts, &inputs.drawn);
        let is_blocked = !statement.blockers.is_empty();
        let must_block = ["unrated", "no_rate"].iter().any(|it| books.blockers.kinds.contains(it))
            || (losses.are_any() && losses.settlement.is_none());
        assert!(is_blocked == must_block || !books.blockers.idle_customers.is_empty());
        let is_due = match (is_blocked, has_changed || (losses.are_any() && !losses.withdraws())) {
            (true, _) => Some(false),
            (false, true) => Some(true),
            (false, false) => self.has_window_changed(&inputs, before),
        };
        let has_posted = statement.posted_in.is_some();
        assert_eq!(has_posted, is_due.unwrap_or(has_posted), "whether it posted");
        let was_old = then.version == EngineVersion::V1;
        if !is_blocked {
            self.settle(&losses);
        }
        if has_posted {
            assert_eq!(statement.posted_in, Some(period(self.open())));
            self.note(command);
            if was_old {
                self.note(if reprice { "version 1 repriced" } else { "version 1 restated" });
            }
            self.tally.add("correction", corrections.iter().count() as u64);
            self.tally
                .add("restated for its window alone", (!has_changed && !losses.are_any()).into());
            self.take_back(taken_back);
            self.post_corrections(inputs, books, &corrections, &restated.invoices);
        }
        checks::ledger(&self.app, self.posted.values());
    }

    fn post_corrections(
        &mut self,
        inputs: Inputs,
        books: Books,
        corrections: &Lines,
        issued: &[InvoiceSummary],
    ) {
        let invoices = self.invoices_due(&inputs, &books, issued);
        checks::invoices(issued, &invoices, true);
        self.tally.invoiced(&invoices);
        let open = self.open();
        let inbox = &mut self.inboxes[open];
        inbox.corrections = inbox.corrections.plus(corrections);
        inbox.has_corrections_of_version_1 |= inputs.version == EngineVersion::V1;
        let earlier_restatements = self.earlier_restatements(&inputs);
        let posted = self.posted.get_mut(&inputs.month).unwrap();
        posted.invoices.extend(invoices);
        posted.restatements += 1;
        (posted.inputs, posted.books, posted.earlier_restatements) =
            (inputs, books, earlier_restatements);
        checks::corrected(&self.app, posted);
    }

    /// The cents that the restatement takes back, by dispute.
    fn check_take_backs(
        &self,
        statement: &Statement,
        inputs: &Inputs,
        after: &Books,
    ) -> Vec<(u64, i64)> {
        let month = inputs.month;
        let (ids, credits): (Vec<u64>, Vec<&Upheld>) = self
            .upheld
            .iter()
            .filter(|(_, it)| it.line.month == month)
            .map(|(id, it)| (*id, it))
            .unzip();
        let amounts = take_backs(&credits, &self.posted[&month].books, after);
        let due: Vec<(u64, i64)> =
            ids.into_iter().zip(amounts).filter(|(_, cents)| *cents > 0).collect();
        let mut lines = Lines::default();
        for (id, cents) in &due {
            let LineKey { team, pool, .. } = self.upheld[id].line.key;
            let rule = name(&format!("dispute-{id}-taken-back"));
            let key = LineKey { team, step: "entry", rule, pool, ..LineKey::default() };
            lines.add(key, self.upheld[id].parts(*cents));
        }
        let shown = statement.lines.iter().filter(is_taken_back);
        checks::same_lines(&checks::lines(shown, month, &inputs.rules.tree), &lines, month);
        due
    }

    fn take_back(&mut self, amounts: Vec<(u64, i64)>) {
        let open = self.open();
        for (id, cents) in amounts {
            let credit = self.upheld.get_mut(&id).unwrap();
            credit.cents -= cents;
            self.inboxes[open].entries.push(credit.entry_taking_back(cents));
            self.note("dispute's credit taken back");
        }
    }
}
