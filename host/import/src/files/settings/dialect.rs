//! What a book says about how one file is written.

use chargebook_format::calendar::time_zone;
use encoding_rs::Encoding;
use jiff::tz::TimeZone;

use super::mapping::Mapping;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

#[derive(Clone)]
pub struct Dialect {
    pub date_order: Option<DateOrder>,
    pub decimal_mark: Option<DecimalMark>,
    pub encoding: Option<&'static Encoding>,
    /// The sheets of a workbook to choose from. If none is named, every visible sheet is a
    /// candidate.
    pub sheets: Vec<String>,
    /// The zone of times that have no offset.
    pub zone: TimeZone,
    pub book_zone: TimeZone,
    pub currency: String,
    pub mapping: Mapping,
    /// Every setting as text, for the file's fingerprint.
    pub signature: String,
    /// The ways of writing the currency, in lower case.
    signs: Vec<String>,
}

impl Dialect {
    pub fn new(timezone: &str, currency: &str) -> Self {
        let zone = time_zone(timezone).unwrap_or(TimeZone::UTC);
        Self {
            date_order: None,
            decimal_mark: None,
            encoding: None,
            sheets: Vec::new(),
            book_zone: zone.clone(),
            zone,
            mapping: Mapping::default(),
            signature: format!("{timezone} {currency}"),
            signs: signs(currency),
            currency: currency.to_owned(),
        }
    }

    pub fn is_currency(&self, sign: &str) -> bool {
        let sign = sign.trim_end_matches('.').to_lowercase();
        self.signs.contains(&sign)
    }

    /// The ISO code of the currency that a code or a sign stands for. A sign that several
    /// currencies share, such as `$` or `¥`, can only be the book's.
    pub fn currency_named(&self, name: &str) -> Option<String> {
        if self.is_currency(name) {
            return Some(self.currency.clone());
        }
        let name = name.to_uppercase();
        let code = match name.as_str() {
            "€" | "EURO" | "EUROS" => "EUR",
            "£" => "GBP",
            "₹" => "INR",
            "US$" => "USD",
            "YEN" | "円" => "JPY",
            code => code,
        };
        iso_currency::Currency::from_code(code).map(|_| code.to_owned())
    }

    /// Whether `$1,234` and `$1.234` mean the same wherever this currency is at home.
    pub fn currency_takes_point(&self) -> bool {
        ["USD", "GBP", "JPY", "CNY", "INR", "KRW", "AUD", "NZD", "SGD", "HKD", "TWD"]
            .contains(&self.currency.as_str())
    }
}

/// Whether `sign` is a way to write the currency that has this ISO code.
pub(crate) fn is_sign_of(code: &str, sign: &str) -> bool {
    signs(code).contains(&sign.trim_end_matches('.').to_lowercase())
}

fn signs(code: &str) -> Vec<String> {
    let symbol = iso_currency::Currency::from_code(code).map(|known| known.symbol().to_string());
    let code = code.to_lowercase();
    let symbol = symbol.unwrap_or_default().to_lowercase();
    let others: &[&str] = match code.as_str() {
        "chf" => &["fr", "sfr"],
        "cny" => &["元", "rmb", "cn¥"],
        "inr" => &["rs"],
        "jpy" => &["円", "jp¥"],
        "vnd" => &["đ"],
        _ => &[],
    };
    let mut signs: Vec<String> = others.iter().map(|&sign| sign.to_owned()).collect();
    if symbol.ends_with('$') {
        signs.extend((0..=3).filter_map(|letters| Some(format!("{}$", code.get(..letters)?))));
        signs.push(format!("${code}"));
    }
    signs.extend([symbol.trim_end_matches('.').to_owned(), code]);
    signs.retain(|sign| !sign.is_empty());
    signs
}
