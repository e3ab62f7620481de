//! The leaves of the log.

use crate::blob::Hash;
use crate::canonical;
use crate::codec::{Canonical, get_text, put_text};

canonical! {
    pub struct Leaf as "chargebook/leaf/1" {
        /// Its place in the log, from 0.
        pub index: u64,
        /// By the host's clock, in microseconds since 1970.
        pub time: i64,
        pub actor: String,
        pub reason: String,
        pub event: Event,
    }

    pub struct RulesChange {
        pub rules: Hash,
    }

    pub struct UsageLoad {
        pub source: String,
        /// The hash of the file's bytes.
        pub file: Hash,
        pub added: u64,
        pub repeated: u64,
        pub amended: u64,
        /// What was stored: the records that the amendments withdrew, then the new ones.
        pub segments: Vec<Hash>,
    }

    pub struct SheetLoad {
        pub source: String,
        pub sheet: Hash,
    }

    pub struct RecordsVoid {
        pub ids: Vec<String>,
        pub segments: Vec<Hash>,
    }

    pub struct SourceVoid {
        pub source: String,
        pub records: u64,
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
            pub const fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $name,)*
                }
            }
        }

        impl Canonical for Event {
            fn put(&self, out: &mut Vec<u8>) {
                put_text(self.name(), out);
                match self {
                    $(Self::$variant(fields) => fields.put(out),)*
                }
            }

            fn get(input: &mut &[u8]) -> Option<Self> {
                match get_text(input)? {
                    $($name => Canonical::get(input).map(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

events! {
    Rules(RulesChange) = "rules",
    Usage(UsageLoad) = "usage",
    Sheet(SheetLoad) = "sheet",
    VoidRecords(RecordsVoid) = "void-records",
    VoidSource(SourceVoid) = "void-source",
}
