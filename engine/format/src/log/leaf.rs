//! The leaves of the log.

use std::collections::BTreeMap;

use super::bills::BillsRoot;
use super::invoices::InvoicesRoot;
use super::person::{ApprovedProposal, Identity, Person};
use crate::blob::Hash;
use crate::calendar::{Instant, Period, Span};
use crate::codec::{Canonical, Document, get_text};
use crate::facts::{Draws, Entry};
use crate::ledger::ChartOfAccounts;
use crate::record::{Acceptance, Blocker, SourceTotal};
use crate::rules::Controls;
use crate::words::excerpt;
use crate::{Error, Result, canonical, canonical_enum};

canonical! {
    pub struct Leaf as "chargebook/leaf" {
        /// The place of the leaf in the log, from 0.
        pub index: u64,
        /// By the host's clock.
        pub time: Instant,
        pub actor: String,
        pub reason: String,
        pub event: Event,
        /// How the actor was known.
        pub identity: Identity [since V2],
        /// Random, so that the leaf cannot be guessed from its hash.
        pub salt: Hash [since V2],
    }

    pub struct RulesChange {
        pub rules: Hash,
        /// The text of `book.toml`.
        pub book: Hash,
        /// `None` for rules that were put in force with no approval.
        pub proposal: Option<ApprovedProposal> [since V2],
        pub controls: Controls [since V2],
        pub chart: Option<ChartOfAccounts> [since V2],
    }

    /// Rules from a file, which the next restatement of one period uses. They are never in force.
    pub struct OtherRules {
        pub period: Period,
        pub rules: Hash,
        pub book: Hash,
    }

    /// A second person's approval of entries, voids and amendments, as they bear on one period.
    pub struct Approval {
        pub period: Period,
        /// In order.
        pub leaves: Vec<u64>,
    }

    /// Its parts list the facts that the first release's leaves had loaded, since those have no parts.
    pub struct CarryOver {
        /// How many leaves that release wrote.
        pub leaves: u64,
    }

    /// Something that was done in the service, and changes no amount by itself.
    pub struct Note {
        /// Such as `proposal` or `token`.
        pub topic: String,
        pub text: String,
        /// The month that it is about, whose bundle shows it.
        pub period: Option<Period> [since V2],
    }

    pub struct UsageLoad {
        pub source: String,
        /// The hash of the file's bytes.
        pub file: Hash,
        pub added: u64,
        pub repeated: u64,
        pub amended: u64,
        /// If any record was amended: instants between which the old and the new versions lie.
        pub touches: Option<Span>,
        /// What was stored: the records that the amendments withdrew, then the new records.
        pub segments: Vec<Hash>,
        /// The small posts that share this leaf, in order. Empty for a single load.
        pub posts: Vec<Receipt> [since V2],
    }

    /// One post of records, as it was answered.
    #[derive(Copy)]
    pub struct Receipt {
        pub time: Instant,
        /// The hash of the post's bytes.
        pub file: Hash,
        pub added: u64,
        pub repeated: u64,
    }

    pub struct SourceFactsLoad {
        pub source: String,
        /// The hash of the source's `SourceFacts`.
        pub facts: Hash,
    }

    pub struct RecordsVoid {
        pub ids: Vec<String>,
        pub touches: Option<Span>,
        pub segments: Vec<Hash>,
    }

    pub struct SourceVoid {
        pub source: String,
        pub records: u64,
        pub touches: Option<Span>,
    }

    pub struct ManualEntry {
        pub period: Period,
        pub entry: Entry,
    }

    pub struct KeyChange {
        /// The new public key.
        pub key: String,
        /// The old key's signature, unless this is the first key or the old one is lost.
        pub endorsement: Option<String>,
        pub replaces_lost: bool [since V2],
    }

    /// A close or a restatement.
    pub struct Closing {
        pub period: Period,
        pub posted_in: Period,
        /// The size of the log when the facts were read.
        pub facts_at: u64,
        /// Whether a restatement was made under other rules than the period last had.
        pub repriced: bool,
        pub digest: Hash,
        pub run: Hash,
        /// The movements that were posted.
        pub posted: Hash,
        pub carry: Hash,
        /// Blockers that come from other periods, and so are not in the run.
        pub other_blockers: Vec<Blocker>,
        pub accepted: Vec<Acceptance>,
        pub sources: BTreeMap<String, SourceTotal>,
        /// The account codes of what was posted, if the book had any.
        pub codes: Option<Hash> [since V2],
        pub bills: Option<BillsRoot> [since V2],
        /// Set for a restatement.
        pub corrected: Option<CorrectedUnder> [since V2],
        /// What all closed periods have drawn on credits, as corrected, once this is posted.
        pub total_drawn: Draws [since V2],
        pub invoices: InvoicesRoot [since V2],
    }

    /// What the bundle of a later month needs, to show a restatement's corrections without its run.
    pub struct CorrectedUnder {
        pub rules: Hash,
        pub rules_at_close: Hash,
        /// How the corrections' SKUs are spelt, by their lower case.
        pub spellings: BTreeMap<String, String>,
        /// Whether teams and customers may read the leaf's reason.
        pub is_public: bool,
    }

    /// Gives closes and restatements their account codes, or other codes than they had.
    pub struct Recoding {
        /// The period whose journal has the entries that reverse the old codes.
        pub posted_in: Period,
        /// By the leaf of a close or restatement.
        pub codes: BTreeMap<u64, Hash>,
        /// The periods that those closings are for or were posted in, in order.
        pub periods: Vec<Period> [since V2],
    }
}

impl Receipt {
    /// What a leaf of these posts has as its `file`.
    pub fn joint_file(receipts: &[Self]) -> Hash {
        match receipts {
            [only] => only.file,
            _ => Hash::of(&Vec::from_iter(receipts.iter().flat_map(|receipt| receipt.file.0))),
        }
    }
}

impl Closing {
    /// Whether it is a restatement whose reason teams and customers may read.
    pub fn has_public_reason(&self) -> bool {
        self.corrected.as_ref().is_some_and(|under| under.is_public)
    }
}

impl Leaf {
    pub fn person(&self) -> Person {
        Person { name: self.actor.clone(), identity: self.identity.clone() }
    }

    /// Like `decode`, but an event that this release does not know is newer, and not damaged.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        Self::decode(bytes).map_err(|error| match Self::event_name(bytes) {
            Some(name) if !Event::NAMES.contains(&name) => {
                Error::Unsupported(format!("the event `{}` in its log", excerpt(name, 40)))
            }
            _ => error,
        })
    }

    fn event_name(bytes: &[u8]) -> Option<&str> {
        let (_, mut fields) = Self::split_tag(bytes).ok()?;
        let _index_and_time = <(u64, Instant)>::get(&mut fields)?;
        let _actor_and_reason = <(String, String)>::get(&mut fields)?;
        get_text(&mut fields)
    }
}

canonical_enum! {
    pub enum Event {
        Rules(RulesChange) = "rules",
        Usage(UsageLoad) = "usage",
        SourceFacts(SourceFactsLoad) = "sheet",
        VoidRecords(RecordsVoid) = "void-records",
        VoidSource(SourceVoid) = "void-source",
        Entry(ManualEntry) = "entry",
        Key(KeyChange) = "key",
        Close(Closing) = "close",
        Restate(Closing) = "restate",
        Note(Note) = "note",
        Codes(Recoding) = "codes",
        OtherRules(OtherRules) = "other-rules",
        Approval(Approval) = "approval",
        CarryOver(CarryOver) = "carry-over",
    }
}

impl Event {
    pub const RULES: &str = "rules";
    pub const KEY: &str = "key";
    pub const CLOSE: &str = "close";
    pub const RESTATE: &str = "restate";
    pub const CARRY_OVER: &str = "carry-over";
    /// The events that change facts.
    pub const WITH_PARTS: [&str; 5] =
        ["usage", "sheet", "void-records", "void-source", Self::CARRY_OVER];

    pub fn closing(&self) -> Option<&Closing> {
        match self {
            Self::Close(closing) | Self::Restate(closing) => Some(closing),
            _ => None,
        }
    }

    /// For an amendment or a void: instants between which the usage that it changed lies.
    pub fn touches(&self) -> Option<Span> {
        match self {
            Self::Usage(UsageLoad { touches, .. })
            | Self::VoidRecords(RecordsVoid { touches, .. })
            | Self::VoidSource(SourceVoid { touches, .. }) => touches.clone(),
            _ => None,
        }
    }
}
