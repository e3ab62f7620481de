//! Figures, dates and long lists, as pages show them.

use std::fmt::Display;

use askama::Template;
use chargebook_engine::report::{Difference, fixed};
use chargebook_engine::words::grouped;
use chargebook_sdk::Decimal;
use jiff::civil::Date;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::visit::Visit;
use crate::error::Result;

/// The rows on one page of a long list.
pub const ROWS: usize = 50;

pub fn encoded(text: impl AsRef<str>) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    utf8_percent_encode(text.as_ref(), ESCAPED).to_string()
}

pub fn root(tenant: impl AsRef<str>) -> String {
    format!("/t/{}", encoded(tenant))
}

pub fn number(text: impl Display) -> String {
    grouped(&text.to_string()).replace('-', "\u{2212}")
}

/// To two places, unless those would show nothing of it.
pub fn quantity(text: impl Display) -> String {
    let text = text.to_string();
    let shown = |exact: Decimal| match exact.round(2) {
        short if short.is_zero() => fixed(exact, 2),
        short => format!("{short:.2}"),
    };
    number(text.parse().map_or(text, shown))
}

/// To six places at most, and two at least.
pub fn exact(text: impl Display) -> String {
    let text = text.to_string();
    let Ok(exact) = text.parse::<Decimal>() else { return text };
    let short = if exact.round(6).is_zero() { exact } else { exact.round(6) };
    number(if short == short.round(2) { format!("{short:.2}") } else { short.to_string() })
}

pub fn or_blank(text: &Option<String>) -> &str {
    text.as_deref().unwrap_or_default()
}

fn sign(text: &str) -> std::cmp::Ordering {
    text.parse().unwrap_or(Decimal::ZERO).cmp(&Decimal::ZERO)
}

pub fn signed(text: impl AsRef<str>) -> String {
    format!("{}{}", if sign(text.as_ref()).is_gt() { "+" } else { "" }, number(text.as_ref()))
}

/// The class of a change.
pub fn trend(text: impl AsRef<str>) -> &'static str {
    match sign(text.as_ref()) {
        std::cmp::Ordering::Greater => "up",
        std::cmp::Ordering::Less => "down",
        std::cmp::Ordering::Equal => "quiet",
    }
}

pub fn by_percent(change: &Difference) -> String {
    change.percent.as_ref().map(|percent| signed(percent) + "%").unwrap_or_default()
}

/// Of a part such as 0.85.
pub fn percent(part: &Option<String>) -> String {
    let hundredths = or_blank(part).parse().ok().and_then(|it: Decimal| it.checked_mul(100.into()));
    hundredths.map_or_else(|| "\u{2013}".to_owned(), |it| number(it.round(0)) + "%")
}

fn dated(text: &str, form: &str) -> String {
    text.parse::<Date>().map_or_else(|_| text.to_owned(), |date| date.strftime(form).to_string())
}

pub fn month(period: impl Display) -> String {
    dated(&format!("{period}-01"), "%B %Y")
}

pub fn short_month(period: impl Display) -> String {
    dated(&format!("{period}-01"), "%b %Y")
}

pub fn day(date: impl Display) -> String {
    dated(&date.to_string(), "%a %-d %b")
}

/// An RFC 3339 time to the minute. One that is not in UTC is in the tenant's zone.
pub fn time(time: impl Display) -> String {
    let time = time.to_string();
    let zone = if time.ends_with('Z') { " UTC" } else { "" };
    time.get(..16).unwrap_or(&time).replace('T', " ") + zone
}

/// A message as a sentence, with its `names` set apart.
#[derive(Template)]
#[template(
    ext = "html",
    source = "{% for part in text.split('`') %}{% if loop.index0 % 2 == 1 %}<code>{{ part }}</code>\
              {% else %}{{ part }}{% endif %}{% endfor %}"
)]
pub struct Words {
    text: String,
}

pub fn words(text: impl Display) -> Words {
    Words { text: text.to_string() }
}

pub fn sentence(text: impl Display) -> Words {
    let mut text = text.to_string();
    text.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    words(format!("{}.", text.trim_end_matches('.')))
}

/// The links to the pages beside one.
#[derive(Default, Template)]
#[template(path = "console/pager.html")]
pub struct Pager {
    place: String,
    links: Vec<(&'static str, String)>,
}

/// The page of `all` that the field names.
pub fn page<'a, T>(visit: &Visit<'_>, field: &str, all: &'a [T]) -> Result<(&'a [T], Pager)> {
    let last = all.len().div_ceil(ROWS).max(1);
    let page = visit.sent.optional::<usize>(field)?.unwrap_or(1).clamp(1, last);
    let (start, end) = ((page - 1) * ROWS, all.len().min(page * ROWS));
    let beside = [("Previous", page - 1), ("Next", page + 1)].into_iter();
    let links = beside.filter(|(_, page)| (1..=last).contains(page));
    let links = links.map(|(name, page)| (name, format!("{}#{field}", visit.with(field, page))));
    let place = format!("{} to {} of {}", number(start + 1), number(end), number(all.len()));
    Ok((&all[start..end], Pager { place, links: links.collect() }))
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
