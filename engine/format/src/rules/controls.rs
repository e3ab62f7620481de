//! A book's `[controls]`: what needs a second person. They are logged with the rules, and decide no amount.

use chargebook_sdk::Decimal;

use crate::canonical;

canonical! {
    #[derive(Default)]
    pub struct Controls {
        /// One person's entries in a month, or their voids and amendments, need another person's
        /// approval if they move more than this.
        pub second_person_above: Option<Decimal>,
        /// The keys of the tables that are loaded with no approval, in order.
        pub feeds: Vec<String>,
    }
}

impl Controls {
    pub fn is_feed(&self, table: &str) -> bool {
        self.feeds.iter().any(|feed| feed == table)
    }
}
