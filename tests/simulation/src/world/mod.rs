//! The rules and facts of a simulated tenant, drawn from a seed, and the files that say them.

mod book;
mod customers;
mod dice;
mod draw;
mod features;
mod files;
mod finance;
mod rules;
mod sheets;
mod time;
mod tree;
mod usage;

use std::collections::BTreeSet;
use std::sync::Mutex;

pub use self::customers::{Customer, Pricing};
pub use self::dice::Dice;
pub use self::draw::Menu;
pub use self::features::{Feature, Features};
pub use self::files::Files;
pub use self::finance::{Asset, Credit, Quote};
pub use self::rules::{
    Adjust, Allocate, Commitment, Formula, Milli, Policy, Price, Rate, Rules, Step, Tier, Window,
};
pub use self::sheets::{Bid, Capacity, Cost, Sheet, Tariff};
pub use self::time::{Focus, Hour, Zone, days_in, hours, hours_of};
pub use self::tree::{Owner, Parents, Tree};
pub use self::usage::{Boundary, Record, Records, usage_csv};

/// A cost center, pool, SKU, driver, step or rule, in lower case. Or a currency's code.
pub type Name = &'static str;

pub const TEAMS: [Name; 4] = ["a", "b", "c", "lab"];
pub const SKUS: [Name; 3] = ["a100", "h100", "t4"];
/// Each is also the name of a driver.
pub const SERVICE_POOLS: [Name; 3] = ["staff", "net", "disk"];
pub const WEEKDAYS: [Name; 7] = ["thu", "fri", "sat", "sun", "mon", "tue", "wed"];
pub const BOOK_CURRENCY: Name = "USD";
/// How many can be played, from January 2026.
pub const MONTHS: usize = 5;

/// The text as a name. There are few, so each is kept for good.
pub fn name(text: &str) -> Name {
    static NAMES: Mutex<BTreeSet<Name>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap();
    if !names.contains(text) {
        names.insert(text.to_owned().leak());
    }
    names.get(text).unwrap()
}
