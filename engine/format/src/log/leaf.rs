//! The leaves of the log.

use std::collections::BTreeMap;

use crate::blob::Hash;
use crate::calendar::{Instant, Period, Span};
use crate::codec::{Canonical, Document, Layout, get_text, put_text};
use crate::facts::Entry;
use crate::record::{Acceptance, Blocker, SourceTotal};
use crate::words::excerpt;
use crate::{Error, Result, canonical, in_newest_layout};

canonical! {
    pub struct Leaf as "chargebook/leaf" {
        /// The place of the leaf in the log, from 0.
        pub index: u64,
        /// By the host's clock.
        pub time: Instant,
        pub actor: String,
        pub reason: String,
        pub event: Event,
    }

    pub struct RulesChange {
        pub rules: Hash,
        /// The text of `book.toml`.
        pub book: Hash,
    }

    /// Something that was done in the service, and changes no amount by itself.
    pub struct Note {
        /// Such as `proposal` or `token`.
        pub topic: String,
        pub text: String,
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
        /// The old key's signature, unless this is the first.
        pub endorsement: Option<String>,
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
    }

    /// Gives closes and restatements their account codes, or other codes than they had.
    pub struct Recoding {
        /// The period whose journal has the entries that reverse the old codes.
        pub posted_in: Period,
        /// By the leaf of a close or restatement.
        pub codes: BTreeMap<u64, Hash>,
    }
}

impl Leaf {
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

macro_rules! events {
    ($($variant:ident($type:ty) = $name:literal,)*) => {
        /// Encoded as its name, then its fields.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum Event {
            $($variant($type),)*
        }

        impl Event {
            const NAMES: &[&str] = &[$($name,)*];

            pub const fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $name,)*
                }
            }
        }

        impl Canonical for Event {
            in_newest_layout!();

            fn put_in(&self, layout: Layout, out: &mut Vec<u8>) {
                put_text(self.name(), out);
                match self {
                    $(Self::$variant(fields) => fields.put_in(layout, out),)*
                }
            }

            fn get_in(layout: Layout, input: &mut &[u8]) -> Option<Self> {
                match get_text(input)? {
                    $($name => Canonical::get_in(layout, input).map(Self::$variant),)*
                    _ => None,
                }
            }

            fn oldest_layout(&self) -> Layout {
                match self {
                    $(Self::$variant(fields) => fields.oldest_layout(),)*
                }
            }
        }
    };
}

events! {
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
}

impl Event {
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
