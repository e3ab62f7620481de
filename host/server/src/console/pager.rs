//! Long lists, a page at a time.

use std::ops::Range;

use askama::Template;
use chargebook_app::operation::Listing;
use chargebook_base::error::Result;

use super::show::number;
use super::visit::Visit;

/// The rows on one page of a long list.
pub const ROWS: usize = 50;

/// Where a page is in its list, and the links to the pages beside it.
#[derive(Default, Template)]
#[template(path = "console/pager.html")]
pub struct Pager {
    place: String,
    links: Vec<(&'static str, String)>,
}

/// The page of `all` that the field names.
pub fn slice<'a, T>(visit: &Visit<'_>, field: &str, all: &'a [T]) -> Result<(&'a [T], Pager)> {
    let (places, pager) = within(visit, field, all.len())?;
    Ok((&all[places], pager))
}

/// The places of the rows on the page that the field names, in a list of `count` rows.
pub fn within(visit: &Visit<'_>, field: &str, count: usize) -> Result<(Range<usize>, Pager)> {
    let last = count.div_ceil(ROWS).max(1);
    let page = visit.sent.optional::<usize>(field)?.unwrap_or(1).clamp(1, last);
    let places = (page - 1) * ROWS..count.min(page * ROWS);
    let pager = of_places(visit, field, &places, count);
    Ok((places, pager))
}

/// The places of the rows on the page that the field names, for a list whose length is not known yet.
pub fn places(visit: &Visit<'_>, field: &str) -> Result<Range<usize>> {
    let page = visit.sent.optional::<u32>(field)?.unwrap_or(1).max(1) as usize;
    Ok((page - 1).saturating_mul(ROWS)..page.saturating_mul(ROWS))
}

/// For the page that has those places, in a list of `count` rows.
pub fn of_places(visit: &Visit<'_>, field: &str, places: &Range<usize>, count: usize) -> Pager {
    let last = count.div_ceil(ROWS).max(1);
    let page = places.start / ROWS + 1;
    let beside = [("Previous", last.min(page - 1)), ("Next", page + 1)].into_iter();
    let links = beside.filter(|(_, page)| (1..=last).contains(page));
    let links = links.map(|(name, page)| (name, format!("{}#{field}", visit.with(field, page))));
    let [from, to] = [places.start + 1, places.end].map(|place| number(place.min(count)));
    Pager { place: format!("{from} to {to} of {}", number(count)), links: links.collect() }
}

/// A page of a list that is fetched from its newest end. The field holds the id to go on from.
pub fn newest<T>(
    visit: &Visit<'_>,
    field: &str,
    fetch: impl FnOnce(u64, u64) -> Result<Vec<T>>,
    id: fn(&T) -> u64,
) -> Result<(Vec<T>, Pager)> {
    let before = visit.sent.optional(field)?;
    let mut rows = fetch(before.unwrap_or(u64::MAX), ROWS as u64 + 1)?;
    let older = rows.get(ROWS).and(rows.get(ROWS - 1)).map(|last| ("Older", id(last).to_string()));
    rows.truncate(ROWS);
    let links = before.map(|_| ("Newest", String::new())).into_iter().chain(older);
    let links = links.map(|(name, id)| (name, format!("{}#{field}", visit.with(field, id))));
    Ok((rows, Pager { place: String::new(), links: links.collect() }))
}

/// A page of one of the API's lists.
pub fn listed<L: Listing>(visit: &Visit<'_>, field: &str) -> Result<(Vec<L::Item>, Pager)> {
    newest(visit, field, |before, limit| visit.app.list::<L>(Some(before), limit), L::cursor_after)
}
