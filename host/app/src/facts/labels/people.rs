//! `person find` and `person erase`: what the store holds of one value of a label.

use std::collections::BTreeSet;

use chargebook_base::error::{Error, Kind, Problem, Result};
use chargebook_base::record_ids::whole_id_hash;
use chargebook_format::facts::{TextField, Usage, pairs};
use chargebook_format::rules::Rules;
use chargebook_format::words::list;
use chargebook_store::{Db, SegmentKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pseudonyms::{Pseudonyms, normalised};
use super::survey::{FREE_FIELDS, holds};
use crate::access::Access;
use crate::context::{Viewer, WholeTenant};
use crate::operation::{Body, Endpoint, Operation, UseCase};
use crate::reason::Reason;
use crate::stored::withdrawn::each_standing;

const TOPIC: &str = "erasure";
const MAX_VALUE_BYTES: usize = 16 << 10;
const MAX_IDS: usize = 1000;

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Person {
    /// What their records hold in place of the value. None if it was never hashed, or was erased.
    pub pseudonym: Option<String>,
    /// How many billed records have the pseudonym.
    pub records: u64,
    /// The first 1,000 ids of those records.
    pub ids: BTreeSet<String>,
    /// The fields in which some stored record has the plain value. Erasing does not change those.
    pub plain_in: BTreeSet<String>,
    /// Whether a `match` of the rules in force names the pseudonym.
    pub is_in_rules: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Erased {
    /// How many billed records can no longer be linked to the value.
    pub records: u64,
    /// The fields in which some stored record still has the plain value.
    pub plain_in: BTreeSet<String>,
    /// Whether a `match` names the old pseudonym, which the person's later usage will not have.
    pub is_in_rules: bool,
}

fn checked(value: &str) -> Result<String> {
    let cause = match normalised(value) {
        value if value.is_empty() => "it is empty",
        value if value.len() > MAX_VALUE_BYTES => "it is longer than 16 KiB",
        value => return Ok(value),
    };
    Err(Problem::new(cause, "give the label's value, as usage has it").of_field("value").into())
}

/// Adds each field in which one of the records has the plain value.
fn note_plain(records: &Usage, value: &str, fields: &mut BTreeSet<String>) {
    let texts = |field| records.column(field).dictionary.texts().iter();
    if (0..records.len()).any(|row| holds(records.id(row), value)) {
        fields.insert("id".to_owned());
    }
    for field in FREE_FIELDS {
        if texts(field).any(|text| holds(text, value)) {
            fields.insert(field.name().to_owned());
        }
    }
    for (label, text) in texts(TextField::Labels).flat_map(pairs) {
        if holds(text, value) || normalised(text) == value {
            fields.insert(format!("label.{label}"));
        }
    }
}

/// Reads all the usage that was ever stored, since a plain value stays in a voided record too.
fn look_for(tenant: &WholeTenant<'_>, db: &mut Db<'_>, value: &str) -> Result<Person> {
    let pseudonym = Pseudonyms::new(tenant.keys()).find(db, value)?;
    let is_theirs =
        |labels: &str| pairs(labels).any(|(_, text)| Some(text) == pseudonym.as_deref());
    let mut person = Person::default();
    let mut segments = Vec::new();
    let archived = db.archived_segments()?;
    if !archived.is_empty() {
        let months = list(db.archived_periods()?.iter().map(ToString::to_string));
        tenant.progress().warn(&format!("these archived months were not searched: {months}"));
    }
    for (id, blob) in db.segment_blobs()?.into_iter().filter(|(id, _)| !archived.contains(id)) {
        let records: Usage = db.document(blob)?;
        note_plain(&records, value, &mut person.plain_in);
        if records.column(TextField::Labels).dictionary.texts().iter().any(is_theirs) {
            segments.extend(db.segment(id)?.filter(|found| found.stands).map(|it| it.segment));
        }
    }
    segments.retain(|segment| segment.kind == SegmentKind::Usage);
    // Two sources may have sent one record.
    let mut id_hashes = BTreeSet::new();
    each_standing(db, &segments, |_, records, row| {
        if is_theirs(records.text(TextField::Labels, row))
            && id_hashes.insert(whole_id_hash(records.id_bytes(row)))
            && person.ids.len() < MAX_IDS
        {
            person.ids.insert(records.id(row).to_owned());
        }
    })?;
    person.records = id_hashes.len() as u64;
    if let (Some(pseudonym), Some(rules)) = (&pseudonym, db.latest_rules()?) {
        let Rules { owners, steps, .. } = db.document(rules)?;
        let of_owners = owners.iter().flat_map(|owner| &owner.conditions);
        let mut conditions = of_owners.chain(steps.iter().flat_map(|step| &step.conditions));
        person.is_in_rules = conditions.any(|condition| condition.globs.contains(pseudonym));
    }
    Ok(Person { pseudonym, ..person })
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FindPerson {
    /// A plain value of a hashed label, in any letter case.
    pub value: String,
}

impl Operation for FindPerson {
    // It is a POST so that the value is in no URL, which proxies log.
    const ENDPOINT: Endpoint = Endpoint {
        id: "find_person",
        route: "POST /people/find",
        access: Access::ADMIN,
        body: Body::JSON,
        summary: "The pseudonym and the records of a person, by a value of a hashed label",
    };
}

impl UseCase for FindPerson {
    type Reply = Person;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Person> {
        let tenant = viewer.whole_tenant()?;
        let value = checked(&self.value)?;
        tenant.read_latest(|db| look_for(tenant, db, &value))
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ErasePerson {
    /// A plain value of a hashed label, in any letter case.
    pub value: String,
    pub reason: Reason,
}

impl Operation for ErasePerson {
    const ENDPOINT: Endpoint = Endpoint {
        id: "erase_person",
        route: "POST /people/erase",
        access: Access::ADMIN,
        body: Body::JSON,
        summary: "Remove for good the link between a person and their pseudonym",
    };
}

fn nothing_to_erase(plain_in: &BTreeSet<String>) -> Error {
    if plain_in.is_empty() {
        return Kind::Missing.because(
            "no pseudonym is linked to that value",
            "check its spelling; it may have been erased already, or only ever dropped",
        );
    }
    Kind::Conflict.because(
        format!("that value has no pseudonym, and is stored as it is in {}", list(plain_in)),
        "a stored fact cannot be changed; name its label under [labels], for the usage to come",
    )
}

impl UseCase for ErasePerson {
    type Reply = Erased;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Erased> {
        let tenant = viewer.whole_tenant()?;
        let value = checked(&self.value)?;
        if holds(&normalised(&self.reason), &value) {
            let cause = "it has the value to erase, and the log would keep that for ever";
            let remedy = "give the number of the request instead";
            return Err(Problem::new(cause, remedy).of_field("reason").into());
        }
        let Person { pseudonym, records, plain_in, is_in_rules, .. } =
            tenant.read_latest(|db| look_for(tenant, db, &value))?;
        if pseudonym.is_none() {
            return Err(nothing_to_erase(&plain_in));
        }
        // Claiming an idempotency key would store a hash of the request, and so of the value.
        tenant.write_unclaimed(|db| {
            let lookup = Pseudonyms::new(tenant.keys()).lookup(db, &value)?;
            db.erase_lookup(lookup)?;
            // With the pseudonym, the reason could tell a reader of the log whose records those are.
            let text = "a person was unlinked from their pseudonym".to_owned();
            tenant.note(db, TOPIC, text, &self.reason)
        })?;
        // SQLite would keep the old row in its unused space.
        if let Err(error) = tenant.store().shrink() {
            tenant.progress().warn(&format!("the store's unused space was not wiped: {error}"));
        }
        Ok(Erased { records, plain_in, is_in_rules })
    }
}
