//! An amount of money as ledgers write it: with its side, as in `1,000 CR`, or its currency.

use chargebook_sdk::Decimal;

use super::notation::Notation;
use super::numbers::NumberKind;
use super::plain::{self, CellResult, fault};
use crate::files::settings::dialect::is_sign_of;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Debit,
    Credit,
}

impl Side {
    /// `S` and `H` are the German Soll and Haben.
    pub fn read(text: &str) -> CellResult<Self> {
        match text.to_lowercase().trim_end_matches('.') {
            "dr" | "d" | "db" | "debit" | "dbit" | "s" | "soll" | "+" => Ok(Self::Debit),
            "cr" | "c" | "credit" | "crdt" | "h" | "haben" | "-" => Ok(Self::Credit),
            _ => Err(fault(
                text,
                "is neither a debit nor a credit",
                "write Dr or Cr, or map the column's `values` to those under [[files]] in book.toml",
            )),
        }
    }
}

pub struct WrittenAmount {
    /// The number with the sign that it was written with, whatever its side.
    pub value: Decimal,
    pub side: Option<Side>,
    /// The ISO code, if the cell or its row names one.
    pub currency: Option<String>,
}

impl WrittenAmount {
    /// A credit lowers the cost, whether or not it is also written with a minus sign.
    pub fn net(&self) -> Decimal {
        match self.side {
            Some(Side::Credit) => -self.value.abs(),
            _ => self.value,
        }
    }
}

/// The text without a `CR` or `DR` at either end, and that side.
fn split_side(text: &str) -> Option<(&str, Side)> {
    let undotted = text.trim_end_matches('.');
    let suffix = undotted.split_at_checked(undotted.len().checked_sub(2)?);
    let suffix = suffix.filter(|(rest, _)| !rest.ends_with(char::is_alphabetic));
    let prefix = text.split_at_checked(2).map(|(word, rest)| (rest.trim_start_matches('.'), word));
    let prefix = prefix.filter(|(rest, _)| !rest.starts_with(char::is_alphabetic));
    [suffix, prefix].into_iter().flatten().find_map(|(rest, word)| {
        let side = match word.to_ascii_lowercase().as_str() {
            "cr" => Side::Credit,
            "dr" => Side::Debit,
            _ => return None,
        };
        Some((rest.trim(), side))
    })
}

/// What stands beside a number's digits and signs, such as `EUR` or `Fr.`.
fn unit(text: &str) -> Option<&str> {
    let is_unit = |letter: char| {
        !letter.is_numeric() && !letter.is_whitespace() && !"+-−–().,'’".contains(letter)
    };
    let rest = &text[text.find(is_unit)?..];
    let length = rest.find(|letter| !is_unit(letter)).unwrap_or(rest.len());
    let is_abbreviated =
        rest[..length].ends_with(char::is_alphabetic) && rest[length..].starts_with('.');
    Some(&rest[..length + usize::from(is_abbreviated)])
}

impl Notation<'_> {
    /// `row_currency` is the ISO code that the row has in a column of its own.
    pub fn money(&self, typed: &str, row_currency: Option<&str>) -> CellResult<WrittenAmount> {
        let (text, side) =
            split_side(typed).map_or((typed, None), |(text, side)| (text, Some(side)));
        let sign = unit(text);
        let named = sign.and_then(|sign| match row_currency {
            Some(code) if is_sign_of(code, sign) => Some(code.to_owned()),
            _ => self.dialect.currency_named(sign),
        });
        if let (Some(named), Some(code)) = (&named, row_currency)
            && named != code
        {
            let cause = format_args!("is in {named}, and the row's currency is {code}");
            return Err(fault(typed, cause, "correct one of them"));
        }
        let number = match (sign, &named) {
            (Some(sign), Some(code)) if *code != self.dialect.currency => {
                text.replacen(sign, "", 1)
            }
            _ => text.to_owned(),
        };
        let value = self.number(number.trim(), NumberKind::Money, plain::decimal)?;
        let currency = named.or(row_currency.map(str::to_owned));
        if side == Some(Side::Credit)
            && currency.as_ref().unwrap_or(&self.dialect.currency) == "INR"
        {
            let remedy = "write the amount in full, and a credit with a minus sign";
            return Err(fault(typed, "is ambiguous: it may be a credit, or in crore", remedy));
        }
        Ok(WrittenAmount { value, side, currency })
    }

    /// A cell of a currency column, as an ISO code.
    pub fn currency(&self, text: &str) -> CellResult<String> {
        let remedy = "write its ISO 4217 code, such as USD or EUR";
        self.dialect.currency_named(text).ok_or_else(|| fault(text, "is not a currency", remedy))
    }

    /// A cost's currency as it is stored: empty for the book's own.
    pub fn stored_currency(&self, code: Option<String>) -> String {
        code.filter(|code| *code != self.dialect.currency).unwrap_or_default()
    }
}
