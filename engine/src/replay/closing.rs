//! Whether a close or restatement stands: its leaf, its run and the rest of the log must agree.

use std::collections::BTreeSet;

use chargebook_format::blob::{Fetch, Hash};
use chargebook_format::codec::Document;
use chargebook_format::facts::{Draws, Segments, changed_draws, drawn_by_others};
use chargebook_format::ledger::{AccountCodes, Invoice, Movements};
use chargebook_format::log::{Closing, Event, History, InvoicesRoot, Leaf, TeamBills};
use chargebook_format::month::ClosedMonth;
use chargebook_format::record::AcceptanceIndex;
use chargebook_format::{Error, Result};
use chargebook_sdk::abi::fold;

use super::facts::RunFacts;
use crate::invoices::{InvoiceStamp, InvoicedPeriod};
use crate::run::RecordedRun;

/// One close or restatement, with all that it must agree with.
pub struct ClosingCheck<'a> {
    pub history: &'a History,
    pub month: &'a ClosedMonth,
    pub leaf: &'a Leaf,
    pub closing: &'a Closing,
    pub recorded: &'a RecordedRun,
    /// The segments that the run's usage has been found to come from.
    pub segments: &'a Segments,
    /// The run that was last posted for the period.
    pub before: Option<&'a RecordedRun>,
    pub posted: &'a Movements,
    /// What the period's earlier closings issued, in order.
    pub issued: &'a [Invoice],
}

impl ClosingCheck<'_> {
    pub fn check(&self, fetch: &Fetch<'_>) -> Result<()> {
        let Self { leaf, closing, .. } = self;
        let mut cause = self.first_fault().map(str::to_owned);
        if cause.is_none() && self.month.log.is_sealed(leaf) {
            cause = self.first_sealed_fault(fetch)?;
        }
        match cause {
            Some(cause) => Err(Error::Corrupt(format!(
                "leaf {} ({} {}) does not stand: {cause}",
                leaf.index,
                leaf.event.name(),
                closing.period
            ))),
            None => Ok(()),
        }
    }

    /// What must hold for a closing of any release.
    fn first_fault(&self) -> Option<&'static str> {
        let Self { closing, recorded, posted, .. } = *self;
        let run = &recorded.run;
        let due = match self.before {
            Some(before) => recorded.with_tree().since(before.with_tree()),
            None => run.movements.clone(),
        };
        let due = Movements { invoices: posted.invoices.clone(), ..due };
        let before = self.before.map(|before| &before.run);
        let rules = match before {
            None => self.rules_in_force(),
            Some(_) if closing.repriced => Some(run.rules),
            Some(before) => Some(before.rules),
        };
        let mut blockers = run.blockers.iter().chain(&closing.other_blockers);
        let is_sized = closing.accepted.iter().all(|accepted| accepted.extent.is_some());
        let accepted = AcceptanceIndex::of(&closing.accepted);
        let is_all_accepted = (is_sized || !run.engine.requires_sized_acceptances())
            && blockers.all(|blocker| accepted.covers(blocker));
        let checks = [
            (run.period() == closing.period, "its run is of another period"),
            (run.digest() == closing.digest, "its digest is not its run's"),
            (run.sources == closing.sources, "its totals per source are not its run's"),
            (
                run.carry.hash() == closing.carry,
                "what it hands on to later periods is not its run's",
            ),
            (rules == Some(run.rules), "its rules are not those that the log had in force"),
            (self.has_logged_entries(), "its manual entries are not those in the log"),
            (
                self.has_logged_carries(),
                "the totals of earlier periods are not those in their leaves",
            ),
            (
                self.has_logged_draws(),
                "its credits' balances are not what the closings before it left",
            ),
            (
                due == *posted && posted.hash() == closing.posted,
                "what it posted does not follow from its lines",
            ),
            (
                before.is_none_or(|before| {
                    run.engine == before.engine || (closing.repriced && run.engine > before.engine)
                }),
                "it changes the period's engine version without repricing",
            ),
            (
                self.has_true_invoices(),
                "its invoices or their numbers do not follow from its lines and the log",
            ),
            (is_all_accepted, "it has a blocker that was not accepted"),
        ];
        checks.into_iter().find(|(holds, _)| !holds).map(|(_, cause)| cause)
    }

    /// What must also hold for a closing that has a header.
    fn first_sealed_fault(&self, fetch: &Fetch<'_>) -> Result<Option<String>> {
        let Self { history, month, leaf, closing, recorded, .. } = *self;
        let checks = [
            (
                history.plain_size() == 0
                    || history.indexes_of(Event::CARRY_OVER).any(|index| index < leaf.index),
                "the facts of an earlier release were never carried over",
            ),
            (
                !history.changes_terms_in(closing.facts_at..leaf.index),
                "it passes over rules or a closing that came before it",
            ),
            (
                !closing.repriced || self.has_logged_rules(),
                "it reprices under rules that are in no leaf",
            ),
            (self.has_true_bills(), "the root of its teams' bills is not that of its lines"),
            (self.has_true_corrected_under(), "it names other rules or spellings than its run has"),
            (self.has_true_codes(), "its account codes are not those of the book in force"),
        ];
        if let Some((_, cause)) = checks.into_iter().find(|(holds, _)| !holds) {
            return Ok(Some(cause.to_owned()));
        }
        let facts = RunFacts {
            run: &recorded.run,
            rules: &recorded.program.rules,
            facts: &recorded.facts,
            segments: Some(self.segments),
        };
        for log_size in BTreeSet::from([closing.facts_at, leaf.index]) {
            if let Some(part) = facts.first_difference(&month.log, log_size, fetch)? {
                return Ok(Some(format!("its facts do not follow from the log: see its {part}")));
            }
        }
        Ok(None)
    }

    fn rules_in_force(&self) -> Option<Hash> {
        Some(self.month.in_force(self.closing.facts_at)?.change.rules)
    }

    fn has_logged_rules(&self) -> bool {
        is_logged(self.month, self.leaf, self.closing, self.recorded.run.rules)
    }

    fn has_logged_entries(&self) -> bool {
        let earlier = self.month.log.leaves.iter().filter(|other| other.index < self.leaf.index);
        let mut entries = Vec::new();
        for other in earlier {
            match &other.event {
                Event::Entry(_) if other.index >= self.closing.facts_at => return false,
                Event::Entry(manual) => entries.push(&manual.entry),
                _ => {}
            }
        }
        self.recorded.facts.entries.iter().eq(entries)
    }

    fn has_logged_carries(&self) -> bool {
        let Self { closing, recorded, .. } = self;
        let months = recorded.program.window_months(closing.period, recorded.run.engine);
        let window = closing.period.window(months, recorded.program.rules.fiscal_offset).start
            ..closing.period;
        let known = self.history.closings().filter(|(index, _)| *index < closing.facts_at);
        let periods: BTreeSet<_> =
            known.map(|(_, other)| other.period).filter(|period| window.contains(period)).collect();
        let carries = self.month.carries.get(&self.leaf.index);
        let logged = periods.iter().map(|period| Some((*period, *carries?.get(period)?)));
        recorded.facts.earlier.iter().map(|carry| Some((carry.period, carry.hash()))).eq(logged)
    }

    fn has_logged_draws(&self) -> bool {
        let Self { month, leaf, closing, recorded, before, .. } = *self;
        let none = Draws::new();
        let own = before.map_or(&none, |before| &before.run.carry.drawn);
        let total = month.total_drawn.get(&leaf.index).unwrap_or(&none);
        recorded.facts.drawn == drawn_by_others(&recorded.facts.credits, total, own)
            && closing.total_drawn == changed_draws(total, own, &recorded.run.carry.drawn)
    }

    /// Their date is the leaf's, in some time zone.
    fn has_true_invoices(&self) -> bool {
        let Self { history, month, leaf, closing, recorded, posted, issued, .. } = *self;
        let RecordedRun { run, facts, program, .. } = recorded;
        let first = posted.invoices.first();
        let stamp = InvoiceStamp {
            date: first.map_or(closing.period.first_day(), |invoice| invoice.issued),
            issued_so_far: Some(history.invoices_issued(leaf.index)),
            salt: closing.bills.map(|bills| bills.salt).unwrap_or_default(),
            note: if closing.has_public_reason() { &leaf.reason } else { "" },
        };
        let rules = &program.rules;
        let rules_at_close = month.rules_at_close().unwrap_or(rules);
        let in_force = month.in_force(leaf.index).and_then(|it| month.rules.get(&it.change.rules));
        let (tree, rules_today) = (&program.tree, in_force.unwrap_or(rules));
        let period =
            InvoicedPeriod { run, facts, rules, tree, rules_at_close, rules_today, issued };
        period.due(&stamp).is_ok_and(|due| due == posted.invoices)
            && closing.invoices == InvoicesRoot::of(&posted.invoices)
            && (first.is_none() || leaf.time.utc_day().abs_diff(stamp.date.days().into()) <= 1)
    }

    fn has_true_bills(&self) -> bool {
        let program = &self.recorded.program;
        self.closing.bills.is_some_and(|bills| {
            let period = self.closing.period;
            TeamBills::of(self.posted, period, &program.rules, &program.tree, bills.salt).root()
                == bills.root
        })
    }

    fn has_true_corrected_under(&self) -> bool {
        let Some(under) = &self.closing.corrected else { return self.before.is_none() };
        let close = self.month.log.own().next();
        let rules_at_close = close.and_then(|(_, close)| self.month.in_force(close.facts_at));
        self.before.is_some()
            && under.rules == self.recorded.run.rules
            && rules_at_close.is_some_and(|version| version.change.rules == under.rules_at_close)
            && under.spellings.iter().all(|(key, spelling)| fold(spelling) == *key)
    }

    /// A version of the rules that the first release logged has no chart to compare with.
    fn has_true_codes(&self) -> bool {
        let Self { month, leaf, closing, .. } = *self;
        let Some(version) = month.in_force(leaf.index) else { return false };
        if !month.log.is_sealed(&version.leaf) {
            return true;
        }
        let latest_codes = |(earlier, _)| {
            let (_, hash) =
                month.codings(earlier).filter(|(by, _)| by.index < leaf.index).last()?;
            month.codes.get(&hash)
        };
        let earlier = month.log.own().filter(|(earlier, _)| earlier.index < leaf.index);
        let due = AccountCodes::on_posting(
            self.posted,
            closing.period,
            &self.recorded.program.tree,
            &Vec::from_iter(earlier.filter_map(latest_codes)),
            version.change.chart.as_ref(),
        );
        due.map(|codes| codes.hash()) == closing.codes
    }
}

/// Whether a closing's rules were in force, or were logged for it from a file.
pub fn is_logged(month: &ClosedMonth, leaf: &Leaf, closing: &Closing, rules: Hash) -> bool {
    let names_them = |other: &Leaf| {
        (closing.facts_at..leaf.index).contains(&other.index)
            && matches!(&other.event, Event::OtherRules(logged) if logged.rules == rules)
    };
    month.in_force(closing.facts_at).is_some_and(|version| version.change.rules == rules)
        || month.log.leaves.iter().any(names_them)
}
