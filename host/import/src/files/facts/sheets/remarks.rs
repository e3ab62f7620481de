//! What a costs file says about its amounts in places that are not read: its titles, the heading of
//! a mapped column, and columns that are none of ours. Such a remark refuses the file until the
//! book says what it means, since reading past it would bill the wrong amount.

use chargebook_format::words::excerpt;
use chargebook_sdk::Decimal;

use crate::files::bytes::text::squeezed;
use crate::files::cells::CellFault;
use crate::files::cells::amounts::Side;
use crate::files::rows::row::WrittenCell;
use crate::files::settings::dialect::Dialect;

const SCALE_WORDS: &str = "thousand thousands million millions 000s 000's '000 '000s (000) (k) (m) \
    tsd tausend mio milliers lakh lakhs crore crores cents micros";
/// Codes of currencies that in a file of GPU costs are far more likely to be words.
const NOT_CURRENCIES: [&str; 4] = ["ALL", "AMD", "TOP", "XXX"];
const CREDIT_WORDS: [&str; 9] = [
    "cr",
    "credit",
    "creditnote",
    "creditmemo",
    "vendorcredit",
    "refund",
    "rebate",
    "gutschrift",
    "haben",
];
/// Headings under which one letter is a side. `DC` may also be a data center.
const SIDE_HEADINGS: [&str; 6] = ["dc", "cd", "sh", "side", "indicator", "direction"];
const NOT_SPENT_WORDS: [&str; 8] =
    ["void", "voided", "cancelled", "canceled", "deleted", "rejected", "budget", "forecast"];

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', '\t', '_', '(', ')', '[', ']', ':', '/'])
        .map(|word| word.trim_matches(['.', ',', ';', '"', '*']))
        .filter(|word| !word.is_empty())
}

/// The currency of a word such as `kUSD`, `TEUR`, `$m` or `$000`.
fn scaled_currency(word: &str, dialect: &Dialect) -> Option<String> {
    let before = ["k", "K", "T", "M", "m"].iter().filter_map(|scale| word.strip_prefix(scale));
    let after = ["k", "K", "m", "M", "'000", "000", "000s"];
    let after = after.iter().filter_map(|scale| word.strip_suffix(scale));
    before.chain(after).find_map(|sign| currency(sign, dialect))
}

/// In running text a code counts only in capitals, since many are also words.
fn currency(word: &str, dialect: &Dialect) -> Option<String> {
    let is_word = word.len() <= 3 && word.contains(|letter: char| letter.is_ascii_lowercase());
    let is_common = ["usd", "eur", "gbp", "jpy", "chf", "yen"].contains(&&*word.to_lowercase());
    if (is_word && !is_common) || (NOT_CURRENCIES.contains(&word) && word != dialect.currency) {
        return None;
    }
    dialect.currency_named(word).or_else(|| ["$", "¥"].contains(&word).then(|| word.to_owned()))
}

/// The currencies that a title or a heading names, by their codes where those are known.
pub fn currencies(text: &str, dialect: &Dialect) -> Vec<String> {
    let named = |word| currency(word, dialect).or_else(|| scaled_currency(word, dialect));
    words(text).filter_map(named).collect()
}

/// Whether a title or a heading says that amounts are in thousands, cents or the like.
pub fn names_scale(text: &str, dialect: &Dialect) -> bool {
    let lower = text.to_lowercase().replace('’', "'");
    let is_scale = |word: &str| SCALE_WORDS.split(' ').any(|known| known == word);
    words(&lower).chain(lower.split(' ')).any(is_scale)
        || words(text).any(|word| scaled_currency(word, dialect).is_some())
}

/// The fault of a title or a heading that names a scale which the book does not apply.
pub fn unscaled(text: &str) -> CellFault {
    CellFault {
        cause: format!("`{}` says that the amounts are not in whole units", excerpt(text, 60)),
        remedy: "map the column with its `scale` under [[files]] in book.toml, as in \
            `columns.amount = { column = \"Amount\", scale = 1000 }`; a scale of 1 takes them as written"
            .to_owned(),
    }
}

pub fn unstated_currency(text: &str, dialect: &Dialect) -> CellFault {
    CellFault {
        cause: format!(
            "`{}` names another currency than the book's, {}",
            excerpt(text, 60),
            dialect.currency
        ),
        remedy: format!(
            "say what the amounts are in: add a `currency` column, or under [[files]] in book.toml \
            set `columns.currency = {{ value = \"{}\" }}` or another code",
            dialect.currency
        ),
    }
}

/// What is known of a row, which decides whether a remark on it matters.
#[derive(Clone, Copy)]
pub struct KnownAmount {
    pub amount: Decimal,
    pub has_side: bool,
    pub has_currency: bool,
    pub has_scale: bool,
}

/// The fault, if a cell that is not read changes what its row's amount means.
pub fn check_cell(
    cell: &WrittenCell<'_>,
    known: KnownAmount,
    dialect: &Dialect,
) -> Option<CellFault> {
    let heading = squeezed(cell.heading);
    let word = squeezed(cell.text);
    let word = word.trim_end_matches('.');
    let is_one_word = words(cell.text).filter(|word| *word != "in").count() == 1;
    let is_figure =
        word.contains(|digit| ('1'..='9').contains(&digit)) && !word.contains(char::is_alphabetic);
    let says_credit = CREDIT_WORDS.contains(&word)
        || (SIDE_HEADINGS.contains(&&*heading) && Side::read(cell.text) == Ok(Side::Credit))
        || (["iscredit", "isrefund", "refund", "credit"].contains(&&*heading)
            && ["true", "yes", "y", "x", "1"].contains(&word));
    let is_foreign = |code: &String| *code != dialect.currency;
    let (meaning, mapping) = if says_credit && known.amount.is_positive() && !known.has_side {
        ("marks a credit, and the amount is positive", "map the column to `debit_credit`")
    } else if is_figure && ["credit", "refund", "haben"].iter().any(|word| heading.contains(word)) {
        ("may be a credit, which would be left out", "map the column to `credit`")
    } else if known.amount.is_zero() {
        return None;
    } else if is_one_word && !known.has_scale && names_scale(cell.text, dialect) {
        ("says that the amount is not in whole units", "map the amount with its `scale`")
    } else if is_one_word
        && !known.has_currency
        && currencies(cell.text, dialect).iter().any(is_foreign)
    {
        ("is another currency than the book's", "map the column to `currency`")
    } else if NOT_SPENT_WORDS.contains(&word) {
        ("says that the amount was not spent", "leave such rows out with `skip`")
    } else {
        return None;
    };
    let text = excerpt(cell.text, 60);
    Some(if cell.heading.is_empty() {
        CellFault {
            cause: format!("`{text}`, in a column with no heading, {meaning}"),
            remedy: "give the column a heading".to_owned(),
        }
    } else {
        CellFault {
            cause: format!("`{text}` {meaning}"),
            remedy: format!(
                "under [[files]] in book.toml, {mapping}, or name the column in `ignore` if it changes nothing"
            ),
        }
    })
}
