//! The log in words: who changed what, when and why.

use std::collections::BTreeSet;

use chargebook_format::calendar::Period;
use chargebook_format::log::{
    ApprovedProposal, Change, Event, Header, Leaf, Part, Person, RowsChange, Scope,
};
use chargebook_format::month::Logged;
use chargebook_format::words::{count, excerpt, grouped, list};
use serde::{Deserialize, Serialize};

use crate::changes::{self, ChangeRow, listed};
use crate::rule_changes::Version;

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct LogRow {
    pub index: u64,
    pub time: String,
    pub actor: String,
    pub kind: String,
    pub what: String,
    pub reason: String,
    /// How the actor was known.
    #[serde(default)]
    pub authenticated: String,
    /// The months that it is about. Rules, tokens and facts with no month of their own have none.
    #[serde(default)]
    pub periods: Vec<Period>,
    /// For tables, capacity and drivers with a `from`: it also bears on this month and all later ones.
    pub holds_from: Option<Period>,
    /// The old and new values of the facts or rules that it changed, up to 1,000.
    #[serde(default)]
    pub changes: Vec<ChangeRow>,
    /// Given for what a second person may have to approve.
    pub approval: Option<ApprovalRow>,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ApprovalRow {
    pub author: PersonRow,
    /// `None` if it was not approved.
    pub approver: Option<PersonRow>,
    /// Whether the author issued the approver's token, and so could have used it.
    pub is_token_from_author: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct PersonRow {
    pub name: String,
    pub authenticated: String,
}

impl std::fmt::Display for PersonRow {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({})", self.name, self.authenticated)
    }
}

impl ApprovalRow {
    pub(crate) fn new(author: &Person, approver: Option<&Person>) -> Self {
        let row = |person: &Person| PersonRow {
            name: person.name.clone(),
            authenticated: person.identity.to_string(),
        };
        let approver = approver.filter(|approver| !approver.is_same(author));
        Self {
            author: row(author),
            approver: approver.map(row),
            is_token_from_author: approver.is_some_and(|it| it.has_token_from(author)),
        }
    }

    /// For rules or tables that `actor` put in force.
    fn of_proposal(actor: &Person, proposal: Option<&ApprovedProposal>) -> Self {
        match proposal {
            Some(proposal) => Self::new(&proposal.author, Some(actor)),
            None => Self::new(actor, None),
        }
    }

    /// The approver, or "not approved".
    pub fn approver_words(&self) -> String {
        self.approver.as_ref().map_or("not approved".to_owned(), PersonRow::to_string)
    }
}

fn describe(event: &Event) -> String {
    match event {
        Event::Rules(change) => format!("version {}", change.rules.short()),
        Event::Usage(load) => {
            let others = [(load.repeated, "repeated"), (load.amended, "amended")]
                .into_iter()
                .filter(|(number, _)| *number > 0);
            let others: String =
                others.map(|(number, word)| format!(", {number} {word}")).collect();
            let posts = match load.posts.first() {
                Some(first) => format!(", in {} posts since {}", load.posts.len(), first.time),
                None => String::new(),
            };
            format!("{}: {}{others}{posts}", load.source, count(load.added, "new record"))
        }
        Event::SourceFacts(load) => {
            format!("costs, drivers, capacity and tables of {}", load.source)
        }
        Event::VoidRecords(void) => format!("voided {}", list(&void.ids)),
        Event::VoidSource(void) => {
            format!("voided {} from {}", count(void.records, "record"), void.source)
        }
        Event::Entry(manual) => format!(
            "in {}, {} debited to {} and credited to {}",
            manual.period,
            grouped(&manual.entry.amount.to_string()),
            manual.entry.debit,
            manual.entry.credit
        ),
        Event::Note(note) => note.text.clone(),
        Event::Codes(recoding) => {
            let leaves = recoding.codes.keys().map(u64::to_string);
            format!("account codes of the postings of leaves {}", list(leaves))
        }
        Event::OtherRules(other) => {
            format!("version {}, from a file, to restate {}", other.rules.short(), other.period)
        }
        Event::Approval(approval) => {
            let leaves =
                Vec::from_iter(approval.leaves.iter().map(|index| format!("leaf {index}")));
            format!("in {}, approved {}", approval.period, excerpt(&leaves.join(", "), 200))
        }
        Event::CarryOver(_) => {
            "listed by month the facts that an earlier release loaded".to_owned()
        }
        Event::Key(change) if change.replaces_lost => {
            format!(
                "BREAK OF TRUST: the key was lost, and nothing vouches for its successor {}",
                change.key
            )
        }
        Event::Key(change) if change.endorsement.is_some() => format!("rotated to {}", change.key),
        Event::Key(change) => format!("first key {}", change.key),
        Event::Close(closing) | Event::Restate(closing) => {
            let mut what = format!("{}, digest {}", closing.period, closing.digest.short());
            what.extend(
                (closing.posted_in != closing.period)
                    .then(|| format!(", posted in {}", closing.posted_in)),
            );
            what.extend(closing.repriced.then_some(", repriced"));
            let kinds: BTreeSet<_> = closing.accepted.iter().map(|it| it.kind).collect();
            what.extend(
                (!kinds.is_empty())
                    .then(|| format!(", accepting {}", list(kinds.iter().map(|kind| kind.name())))),
            );
            what
        }
    }
}

/// The first release logged an approval as a note just before the rules, by the same actor.
fn noted_proposal(rules: &Leaf, previous: &Leaf) -> Option<ApprovedProposal> {
    let Event::Note(note) = &previous.event else { return None };
    let (number, author) = note.text.strip_prefix("approved proposal ")?.split_once(" by ")?;
    let is_its_own = previous.actor == rules.actor
        && rules.reason.starts_with(&format!("proposal {number} by "));
    let author = Person { name: author.to_owned(), ..Person::default() };
    Some(ApprovedProposal { number: number.parse().ok()?, author }).filter(|_| is_its_own)
}

/// "a; b; c; and 7 more changes".
fn first_few(changes: &[ChangeRow]) -> String {
    const SHOWN: usize = 3;
    let mut words: Vec<String> = changes.iter().take(SHOWN).map(ChangeRow::to_string).collect();
    if changes.len() > SHOWN {
        words.push(format!("and {}", count(changes.len() - SHOWN, "more change")));
    }
    words.join("; ")
}

impl LogRow {
    pub fn new(leaf: &Leaf) -> Self {
        let person = leaf.person();
        Self {
            index: leaf.index,
            time: leaf.time.whole_seconds().to_string(),
            actor: leaf.actor.clone(),
            kind: match &leaf.event {
                Event::Note(note) => note.topic.clone(),
                event => event.name().to_owned(),
            },
            what: describe(&leaf.event),
            reason: leaf.reason.clone(),
            authenticated: leaf.identity.to_string(),
            periods: leaf.event.months().into_iter().collect(),
            holds_from: None,
            changes: Vec::new(),
            approval: match &leaf.event {
                Event::Rules(change) => {
                    Some(ApprovalRow::of_proposal(&person, change.proposal.as_ref()))
                }
                Event::OtherRules(_) => Some(ApprovalRow::new(&person, None)),
                _ => None,
            },
        }
    }

    /// For a leaf of rules: adds the approval that the first release noted in the `previous` leaf.
    #[must_use]
    pub fn with_noted_approval(mut self, leaf: &Leaf, previous: Option<&Leaf>) -> Self {
        if let Event::Rules(change) = &leaf.event
            && change.proposal.is_none()
            && leaf.identity == Default::default()
            && let Some(proposal) = previous.and_then(|previous| noted_proposal(leaf, previous))
        {
            self.approval = Some(ApprovalRow::of_proposal(&leaf.person(), Some(&proposal)));
        }
        self
    }

    /// For a leaf of rules: adds what they changed. `before` is `None` for the first rules.
    #[must_use]
    pub fn with_rule_changes(mut self, version: Version<'_>, before: Option<Version<'_>>) -> Self {
        match before {
            Some(before) => {
                self.what += &format!(": {}", version.summary(before));
                self.changes = version.changes(before);
            }
            None => self.what += ", the first",
        }
        self
    }

    /// For a leaf that changes facts: adds the months that its header names, and what its `parts`
    /// of rows changed.
    #[must_use]
    pub fn with_parts(mut self, header: &Header, parts: &[(&Scope, Part)]) -> Self {
        let own_month = |scope: &Scope| scope.months.last;
        let months = header.parts.iter().filter_map(|(scope, _)| own_month(scope));
        self.periods = BTreeSet::from_iter(months.chain(self.periods)).into_iter().collect();
        let lasting = header.parts.iter().filter(|(scope, _)| scope.months.last.is_none());
        self.holds_from = lasting.map(|(it, _)| it.months.first.unwrap_or(Period::FIRST)).min();
        let mut all = Vec::new();
        for (scope, part) in parts {
            let Change::Rows(change) = &part.change else { continue };
            if scope.table.is_some() {
                self.approval =
                    Some(ApprovalRow::of_proposal(&part.person, change.proposal.as_ref()));
            }
            let month = own_month(scope).map(|period| format!(" in {period}")).unwrap_or_default();
            let dated = |row: ChangeRow| ChangeRow { what: row.what + &month, ..row };
            all.extend(changes::of_rows(change).into_iter().map(dated));
        }
        if !all.is_empty() {
            self.what += &format!(": {}", first_few(&all));
            self.changes = listed(all);
        }
        self
    }

    /// The row of one month's part of a leaf.
    pub(crate) fn of_logged<T>(logged: &Logged<T>, period: Period, what: String) -> Self {
        Self {
            index: logged.index,
            time: logged.time.whole_seconds().to_string(),
            actor: logged.person.name.clone(),
            kind: logged.kind.clone(),
            what,
            reason: logged.reason.clone(),
            authenticated: logged.person.identity.to_string(),
            periods: vec![period],
            holds_from: None,
            changes: Vec::new(),
            approval: None,
        }
    }

    /// The row of a leaf's `parts` of rows that bear on one month. There must be at least one.
    pub(crate) fn of_rows(
        parts: &[&Logged<RowsChange>],
        period: Period,
        all: Vec<ChangeRow>,
    ) -> Self {
        let first = parts[0];
        let what = format!("{}: {}", first.change.source, first_few(&all));
        let table = parts.iter().find(|part| part.change.table().is_some());
        let approval =
            table.map(|it| ApprovalRow::of_proposal(&it.person, it.change.proposal.as_ref()));
        Self { changes: listed(all), approval, ..Self::of_logged(first, period, what) }
    }
}

/// Which rows of the log to show. Letter case is ignored.
#[derive(Clone, Debug, Default)]
pub struct LogFilter {
    pub kind: Option<String>,
    pub period: Option<Period>,
    /// The name of the actor, the author or the approver.
    pub person: Option<String>,
    /// Words in what was done, in its changes or in its reason.
    pub text: Option<String>,
}

impl LogFilter {
    pub const KINDS: [&str; 18] = [
        "approval",
        "carry-over",
        "close",
        "codes",
        "dispute",
        "entry",
        "erasure",
        "key",
        "other-rules",
        "proposal",
        "restate",
        "rules",
        "sheet",
        "token",
        "usage",
        "vanished",
        "void-records",
        "void-source",
    ];

    pub fn matches(&self, row: &LogRow) -> bool {
        let lower = |text: &str| text.trim().to_lowercase();
        let is_person = |wanted: &String| {
            let approval = row.approval.iter();
            let others = approval.flat_map(|it| [&it.author].into_iter().chain(&it.approver));
            others
                .map(|person| &person.name)
                .chain([&row.actor])
                .any(|name| lower(name) == lower(wanted))
        };
        let has_text = |wanted: &String| {
            let changes = row.changes.iter().map(ChangeRow::to_string);
            let mut texts = [row.what.clone(), row.reason.clone()].into_iter().chain(changes);
            texts.any(|text| text.to_lowercase().contains(&lower(wanted)))
        };
        self.kind.as_ref().is_none_or(|kind| lower(kind) == row.kind)
            && self.period.is_none_or(|period| {
                row.periods.contains(&period) || row.holds_from.is_some_and(|from| from <= period)
            })
            && self.person.as_ref().is_none_or(is_person)
            && self.text.as_ref().is_none_or(has_text)
    }
}
