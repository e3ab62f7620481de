//! The words with which a row calls itself a total.

use super::date_syntax::MONTHS;

const MAX_LABEL_BYTES: usize = 200;

const GRAND_WORDS: [&str; 4] = ["grand", "overall", "gesamtsumme", "gesamtergebnis"];
const SUBTOTAL_WORDS: [&str; 4] = ["subtotal", "subtotals", "zwischensumme", "sous-total"];
const TOTAL_WORDS: [&str; 12] = [
    "total",
    "totals",
    "totale",
    "totaal",
    "summe",
    "gesamt",
    "gesamtsumme",
    "gesamtergebnis",
    "razem",
    "итого",
    "合計",
    "合计",
];
/// Words that also occur in the names of costs, such as `Lump sum`, so they count only among
/// fillers.
const WEAK_WORDS: [&str; 2] = ["sum", "balance"];
/// Words that say nothing of what was bought.
const FILLERS: &str = "all amount amounts beginning bill brought carried charge charges closing \
    cost costs date due ending excl expenses for forward general général gpu gpus gross in incl \
    invoice month monthly net of opening period pool pools quarter report running spend statement \
    tax the to usage vat year ytd";

/// How much a total is likely to add up. A total may add up rows of a lower rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// `Total hosting` is a total, and `Total Energies` a supplier.
    Perhaps,
    Subtotal,
    Total,
    Grand,
}

pub struct TotalLabel {
    pub text: String,
    pub rank: Rank,
    /// What the row is the total of, in lower case: `power` in `Power Total`.
    pub subject: String,
}

/// Whether a word is a month, a quarter or a year.
fn is_time(word: &str) -> bool {
    let is_month = word.len() >= 3 && MONTHS.iter().any(|month| month.starts_with(word));
    let number = word.trim_start_matches("fy").trim_start_matches(['q', 'h']);
    is_month || number.starts_with(|first: char| first.is_ascii_digit())
}

fn is_filler(word: &str) -> bool {
    FILLERS.split(' ').any(|filler| filler == word)
        || iso_currency::Currency::from_code(&word.to_uppercase()).is_some()
}

impl TotalLabel {
    pub fn of(text: &str) -> Option<Self> {
        if text.len() > MAX_LABEL_BYTES || !text.contains(char::is_alphabetic) {
            return None;
        }
        let lower = text.to_lowercase();
        let joined = lower.replace("sub-total", "subtotal").replace("sub total", "subtotal");
        let words: Vec<&str> = joined
            .split([' ', '\t', ':', '(', '['])
            .map(|word| word.trim_matches(|mark: char| !mark.is_alphanumeric()))
            .filter(|word| !word.is_empty())
            .collect();
        let has = |known: &[&str]| words.iter().any(|word| known.contains(word));
        if !has(&TOTAL_WORDS) && !has(&SUBTOTAL_WORDS) && !has(&WEAK_WORDS) {
            return None;
        }
        let is_keyword = |word: &str| {
            [&TOTAL_WORDS[..], &SUBTOTAL_WORDS, &WEAK_WORDS, &GRAND_WORDS]
                .iter()
                .any(|known| known.contains(&word))
        };
        let rest: Vec<&str> = words.iter().copied().filter(|word| !is_keyword(word)).collect();
        let has_subject = rest.iter().any(|word| !is_filler(word) && !is_time(word));
        let rank = if has(&SUBTOTAL_WORDS) || lower.starts_with("total for ") {
            Rank::Subtotal
        } else if has_subject && has(&TOTAL_WORDS) {
            Rank::Perhaps
        } else if has_subject {
            return None;
        } else if has(&GRAND_WORDS) {
            Rank::Grand
        } else if rest.iter().any(|word| is_time(word)) {
            Rank::Subtotal
        } else {
            Rank::Total
        };
        let subject = rest.strip_prefix(&["for"]).unwrap_or(&rest).join(" ");
        Some(Self { text: text.to_owned(), rank, subject })
    }
}

/// Whether a cell can mean nothing but a total.
pub fn is_total(text: &str) -> bool {
    TotalLabel::of(text).is_some_and(|label| label.rank > Rank::Perhaps)
}

/// Whether an id or a name starts or ends with the word `total` or `subtotal`. It is quick to
/// say no, since it sees every row of a large file.
#[inline]
pub fn names_total(text: &str) -> bool {
    let bytes = text.as_bytes();
    let starts = bytes.first_chunk::<5>().is_some_and(|first| {
        matches!(first[0] | 0x20, b't' | b's')
            && [b"total", b"subto", b"sub-t"].iter().any(|word| first.eq_ignore_ascii_case(*word))
    });
    let ends = bytes
        .last_chunk::<5>()
        .is_some_and(|last| last[4] | 0x20 == b'l' && last.eq_ignore_ascii_case(b"total"));
    (starts || ends) && TotalLabel::of(text).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_is_ranked_by_its_words() {
        let ranks = [
            ("TOTAL:", Some(Rank::Total)),
            ("Total cost (USD)", Some(Rank::Total)),
            ("Closing balance", Some(Rank::Total)),
            ("Grand Total", Some(Rank::Grand)),
            ("Sub-total power", Some(Rank::Subtotal)),
            ("Total Jan 2026", Some(Rank::Subtotal)),
            ("Total Energies", Some(Rank::Perhaps)),
            ("TotalEnergies", None),
            ("total-recall-7", None),
            ("Lump sum", None),
        ];
        for (text, rank) in ranks {
            assert_eq!(TotalLabel::of(text).map(|label| label.rank), rank, "{text}");
        }
    }
}
