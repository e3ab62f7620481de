//! The log in words: who changed what, when and why.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_format::log::{Event, Leaf};
use chargebook_format::rules::Rules;
use chargebook_format::words::{count, list};
use serde::Serialize;

#[derive(Clone, Debug, Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct LogRow {
    pub index: u64,
    pub time: String,
    pub actor: String,
    pub kind: String,
    pub what: String,
    pub reason: String,
}

impl LogRow {
    pub fn new(leaf: &Leaf) -> Self {
        let what = match &leaf.event {
            Event::Rules(change) => format!("version {}", change.rules.short()),
            Event::Usage(load) => {
                let others = [(load.repeated, "repeated"), (load.amended, "amended")]
                    .into_iter()
                    .filter(|(number, _)| *number > 0);
                let others: String =
                    others.map(|(number, word)| format!(", {number} {word}")).collect();
                format!("{}: {}{others}", load.source, count(load.added, "new record"))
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
                manual.period, manual.entry.amount, manual.entry.debit, manual.entry.credit
            ),
            Event::Note(note) => note.text.clone(),
            Event::Codes(recoding) => {
                let leaves = recoding.codes.keys().map(u64::to_string);
                format!("account codes of the postings of leaves {}", list(leaves))
            }
            Event::Key(change) => format!(
                "{} {}",
                if change.endorsement.is_some() { "rotated to" } else { "first key" },
                change.key
            ),
            Event::Close(closing) | Event::Restate(closing) => {
                let mut what = format!("{}, digest {}", closing.period, closing.digest.short());
                what.extend(
                    (closing.posted_in != closing.period)
                        .then(|| format!(", posted in {}", closing.posted_in)),
                );
                what.extend(closing.repriced.then_some(", repriced"));
                let kinds: BTreeSet<_> = closing.accepted.iter().map(|it| it.kind).collect();
                what.extend((!kinds.is_empty()).then(|| {
                    format!(", accepting {}", list(kinds.iter().map(|kind| kind.name())))
                }));
                what
            }
        };
        let time = leaf.time.whole_seconds().to_string();
        Self {
            index: leaf.index,
            time,
            actor: leaf.actor.clone(),
            kind: match &leaf.event {
                Event::Note(note) => note.topic.clone(),
                event => event.name().to_owned(),
            },
            what,
            reason: leaf.reason.clone(),
        }
    }
}

/// What was added, changed and removed between two versions of the rules.
pub fn rule_changes(before: &Rules, after: &Rules) -> String {
    fn compare<T: PartialEq>(
        noun: &str,
        before: &[T],
        after: &[T],
        name: fn(&T) -> &String,
        changes: &mut Vec<String>,
    ) {
        let [before, after] = [before, after]
            .map(|items| items.iter().map(|item| (name(item), item)).collect::<BTreeMap<_, _>>());
        let added = after.keys().filter(|name| !before.contains_key(*name));
        let changed =
            after.keys().filter(|name| before.get(*name).is_some_and(|old| *old != after[*name]));
        let removed = before.keys().filter(|name| !after.contains_key(*name));
        let groups: [(_, Vec<_>); 3] = [
            ("added", added.collect()),
            ("changed", changed.collect()),
            ("removed", removed.collect()),
        ];
        changes.extend(
            groups
                .into_iter()
                .filter(|(_, names)| !names.is_empty())
                .map(|(verb, names)| format!("{verb} {noun} {}", list(names))),
        );
    }
    let mut changes = Vec::new();
    compare("step", &before.steps, &after.steps, |step| &step.name, &mut changes);
    compare(
        "cost center",
        &before.cost_centers,
        &after.cost_centers,
        |center| &center.name,
        &mut changes,
    );
    compare("SKU", &before.skus, &after.skus, |sku| &sku.name, &mut changes);
    let settings = [
        (before.owners != after.owners, "owner rules"),
        (before.dimensions != after.dimensions, "dimensions"),
        (before.currency != after.currency, "currency"),
        (before.timezone != after.timezone, "time zone"),
        (before.showback != after.showback, "showback"),
        (changes.is_empty() && before.steps != after.steps, "order of steps"),
    ];
    changes.extend(
        settings
            .into_iter()
            .filter(|(changed, _)| *changed)
            .map(|(_, setting)| format!("changed the {setting}")),
    );
    if changes.is_empty() { "no change to any amount".to_owned() } else { changes.join("; ") }
}
