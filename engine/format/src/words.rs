//! Wording that messages share.

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::fold;

/// The known name that `typed` is most likely a slip for.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = fold(typed);
    let length = typed.chars().count();
    let most = length.div_ceil(3).clamp(1, 3);
    let near = known.into_iter().filter(|name| name.chars().count().abs_diff(length) <= most);
    let distances = near.map(|name| (strsim::damerau_levenshtein(&typed, &fold(name)), name));
    distances
        .filter(|(distance, _)| *distance <= most && *distance < length)
        .min()
        .map(|best| best.1)
}

/// "did you mean ...?" if a known name is near, else `otherwise`.
pub fn suggest<'a>(
    typed: &str,
    known: impl IntoIterator<Item = &'a str>,
    otherwise: &str,
) -> String {
    match nearest(typed, known) {
        Some(name) => format!("did you mean `{name}`? If not, {otherwise}"),
        None => otherwise.to_owned(),
    }
}

/// "1 record", "1,200 records".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{} {noun}s", grouped(&number.to_string())),
    }
}

/// Puts commas between the thousands of a plain number.
pub fn grouped(number: &str) -> String {
    let start = usize::from(number.starts_with('-'));
    let end = number.find('.').unwrap_or(number.len());
    let mut text = String::new();
    for (at, character) in number.char_indices() {
        if at > start && at < end && (end - at).is_multiple_of(3) {
            text.push(',');
        }
        text.push(character);
    }
    text
}

/// A quantity for a sentence, to four decimals.
pub fn about(quantity: Decimal) -> String {
    let rounded = quantity.round(4);
    grouped(&if rounded.is_zero() { quantity } else { rounded }.to_string())
}

/// The start of a text that may be long.
pub fn excerpt(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// "`a`, `b` and `c`", cut short after ten.
pub fn list<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let mut names: Vec<String> =
        names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect();
    if names.len() > 11 {
        let more = names.drain(10..).count();
        names.push(format!("{more} more"));
    }
    match names.split_last() {
        None => "none".to_owned(),
        Some((only, [])) => only.clone(),
        Some((last, rest)) => format!("{} and {last}", rest.join(", ")),
    }
}
