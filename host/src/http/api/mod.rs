//! The routes of `/v1`. A handler only translates: it calls one use case, and shapes its answer.

mod audit;
mod bills;
mod facts;
mod jobs;
mod rules;
mod steering;
mod tokens;

use chargebook_engine::calendar::Period;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::facts::{SentFile, SentSheets, SheetKind};
use super::answer::Page;
use super::route::Route;
use crate::error::{Kind, Result};

pub fn routes() -> Vec<Route> {
    let groups = [
        facts::routes,
        rules::routes,
        jobs::routes,
        bills::routes,
        steering::routes,
        audit::routes,
        tokens::routes,
    ];
    groups.into_iter().flat_map(|group| group()).collect()
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Nothing {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Id {
    id: u64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Month {
    period: Period,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Paging {
    /// The `next` of the page before.
    cursor: Option<String>,
    /// The default is 100.
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<u16>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Why {
    reason: crate::app::Reason,
}

impl Paging {
    /// `fetch` is given the cursor and a limit, and `after` gives the cursor that follows an item.
    fn page<T>(
        self,
        start: u64,
        fetch: impl FnOnce(u64, u64) -> Result<Vec<T>>,
        after: fn(&T) -> u64,
    ) -> Result<Page<T>> {
        let (cursor, limit) =
            (self.cursor.map_or(Ok(start), |cursor| cursor.parse()), self.limit.unwrap_or(100));
        let (Ok(cursor), 1..=1000) = (cursor, limit) else {
            return Err(Kind::Malformed.because(
                "the cursor or the limit is not valid",
                "give a page's `next`, and a limit from 1 to 1,000",
            ));
        };
        let mut items = fetch(cursor, u64::from(limit) + 1)?;
        let has_more = items.len() > limit.into();
        items.truncate(limit.into());
        Ok(Page {
            next: items.last().filter(|_| has_more).map(|last| after(last).to_string()),
            items,
        })
    }
}
