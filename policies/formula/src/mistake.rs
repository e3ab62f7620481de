//! What is wrong with an expression, where, and what was probably meant.

use std::fmt;

const MAX_NAME_BYTES: usize = 256;

#[derive(Debug)]
pub struct Mistake {
    /// In characters, from 1.
    column: usize,
    message: String,
}

pub type Parsed<T> = Result<T, Mistake>;

pub fn mistake<T>(column: usize, message: impl Into<String>) -> Parsed<T> {
    Err(Mistake { column, message: message.into() })
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "column {}: {}", self.column, self.message)
    }
}

/// Offers the nearest of the `known` names, or all of them if none is near.
pub fn suggest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.collect();
    let distance = |other: &str| match strsim::osa_distance(name, other) {
        edits if edits <= 1 + name.len() / 4 => Some(edits),
        edits => (name.len() > 2 && other.starts_with(name)).then_some(edits),
    };
    match known.iter().filter_map(|other| Some((distance(other)?, other))).min() {
        Some((_, nearest)) => format!("did you mean `{nearest}`?"),
        None => format!("use one of {}", known.join(", ")),
    }
}

/// The engine would fail the step for such a name, with no line of the book to show.
pub fn check_name(name: &str) -> Result<(), String> {
    let plain = name.trim() == name && !name.contains(char::is_control);
    if plain && (1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Ok(());
    }
    Err(format!(
        "write a name of 1 to {MAX_NAME_BYTES} bytes, on one line, with no space at its ends"
    ))
}

#[cfg(test)]
mod tests {
    use super::suggest;

    #[test]
    fn suggests_a_near_name_or_lists_them_all() {
        let known = || ["hours", "amount_so_far"].into_iter();
        assert_eq!(suggest("huors", known()), "did you mean `hours`?");
        assert_eq!(suggest("amount", known()), "did you mean `amount_so_far`?");
        assert_eq!(suggest("price", known()), "use one of hours, amount_so_far");
    }
}
