//! Numbers as people write them, rewritten as plain ones. Nothing here passes through a float.

use std::borrow::Cow;

use chargebook_format::words::excerpt;
use chargebook_sdk::Decimal;

use super::clues::{Fallback, FileForm};
use super::notation::Notation;
use super::plain::{self, CellFault, CellResult, fault};
use crate::files::settings::dialect::DecimalMark;

const MAX_NUMBER_BYTES: usize = 128;

/// What may stand beside a number's digits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NumberKind {
    Count,
    /// A percent sign. A share is at most 1, so no mark in it sets off thousands.
    Share,
    /// `kWh`.
    Energy,
    /// The book's currency.
    Money,
    /// A percent sign, or the book's currency.
    Any,
}

/// Whether the digits are like `1.234`: one mark that may set off thousands, as it cannot in
/// `0.125`.
#[inline]
fn may_be_thousands(digits: &[u8], mark: u8) -> bool {
    match digits {
        [b'1'..=b'9', head @ .., own, b'0'..=b'9', b'0'..=b'9', b'0'..=b'9'] => {
            *own == mark && head.len() < 3 && head.iter().all(u8::is_ascii_digit)
        }
        _ => false,
    }
}

/// Whether the text is like `1.234`, whose point may set off decimals or thousands.
#[inline]
pub fn has_ambiguous_point(text: &str) -> bool {
    may_be_thousands(unsigned(text), b'.')
}

/// Whether the text is like `0,5` or `1.234,50`, whose comma cannot set off thousands.
pub fn has_decimal_comma(text: &str) -> bool {
    let Some((whole, decimals)) = text.trim_start_matches('-').split_once(',') else {
        return false;
    };
    let is_whole = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    whole.split('.').all(is_whole) && is_whole(decimals) && !may_be_thousands(unsigned(text), b',')
}

#[inline]
fn unsigned(text: &str) -> &[u8] {
    match text.as_bytes() {
        [b'-', digits @ ..] | digits => digits,
    }
}

/// The value of a few digits, and whether they have a point. Nearly every cell of a large file is
/// like that, and this one pass over it stands for both `plain` and the general parser.
#[inline]
fn short_number(text: &str) -> Option<(Decimal, bool)> {
    let digits = text.as_bytes();
    if digits.len() > 14 || !digits.first()?.is_ascii_digit() {
        return None;
    }
    const UNITS: [u64; 13] = {
        let mut units = [1; 13];
        let mut decimals = 12;
        while decimals > 0 {
            units[decimals - 1] = units[decimals] * 10;
            decimals -= 1;
        }
        units
    };
    let mut value = 0u64;
    let mut point = None;
    for (at, byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => value = value * 10 + u64::from(byte - b'0'),
            b'.' if point.is_none() => point = Some(at),
            _ => return None,
        }
    }
    let unit = UNITS.get(point.map_or(0, |at| digits.len() - at - 1))?;
    Some((Decimal::from_scaled((u128::from(value) * u128::from(*unit)) as i128)?, point.is_some()))
}

/// How databases and statistics tools write a measurement that was not taken.
#[inline]
pub fn is_missing(text: &str) -> bool {
    !matches!(text.as_bytes(), [b'0'..=b'9', ..])
        && ["null", "na", "n/a", "#n/a", "nan", "none", "\\n", "-"]
            .iter()
            .any(|word| word.eq_ignore_ascii_case(text))
}

/// The ASCII character that a full-width or typographic one stands for.
fn narrow(character: char) -> char {
    match character {
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(character as u32 - 0xfee0).unwrap_or(character),
        '−' | '–' => '-',
        '’' => '\'',
        '￥' => '¥',
        space if space.is_whitespace() => ' ',
        other => other,
    }
}

/// What stands around a number's digits.
struct Affixes {
    is_negative: bool,
    /// All of the text but signs, brackets and spaces.
    unit: String,
}

impl Affixes {
    fn of(before: &str, after: &str) -> Option<Self> {
        // `100.-` is a round sum, and no credit.
        let after =
            [".-", ",-"].iter().find_map(|round| after.strip_prefix(round)).unwrap_or(after);
        let opening = before.matches('(').count();
        let closing = after.matches(')').count();
        let all = [before, after].concat();
        let minuses = all.matches('-').count() + opening;
        let is_sound = opening == closing
            && all.matches(['(', ')']).count() == 2 * opening
            && minuses + all.matches('+').count() <= 1
            && !after.contains('+');
        is_sound.then(|| Self {
            is_negative: minuses == 1,
            unit: all.replace([' ', '-', '+', '(', ')'], ""),
        })
    }
}

/// The digits of a whole number in groups of three, or as India groups them, and their separator.
fn ungrouped(whole: &str) -> Option<(String, Option<char>)> {
    let Some(separator) = whole.chars().find(|character| !character.is_ascii_digit()) else {
        return Some((whole.to_owned(), None));
    };
    let groups: Vec<&str> = whole.split(separator).collect();
    let [first, middle @ .., last] = groups.as_slice() else { return None };
    let all_of = |length| middle.iter().all(|group| group.len() == length);
    let is_sound = ".,' ".contains(separator)
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && last.len() == 3
        && (all_of(3) || (all_of(2) && first.len() < 3 && separator == ','))
        && groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()));
    is_sound.then(|| (groups.concat(), Some(separator)))
}

impl Notation<'_> {
    /// Gives `read` the plain form of `text`.
    #[inline]
    pub fn number<T>(
        &self,
        text: &str,
        kind: NumberKind,
        read: impl FnOnce(&str) -> CellResult<T>,
    ) -> CellResult<T> {
        match self.plain(text, kind)? {
            Cow::Borrowed(text) => read(text),
            Cow::Owned(plain) => read(&plain).map_err(|fault| as_typed(fault, &plain, text)),
        }
    }

    /// A number that is 0 or more, and at most 1 for a share.
    #[inline(always)]
    pub fn amount(&self, text: &str, kind: NumberKind) -> CellResult<Decimal> {
        let in_range = |value| kind != NumberKind::Share || value <= Decimal::ONE;
        match short_number(text) {
            Some((value, has_point))
                if in_range(value) && !(has_point && self.point_sets_off_thousands(text, kind)) =>
            {
                Ok(value)
            }
            _ => self.any_amount(text, kind),
        }
    }

    #[inline(never)]
    fn any_amount(&self, text: &str, kind: NumberKind) -> CellResult<Decimal> {
        self.number(
            text,
            kind,
            if kind == NumberKind::Share { plain::share } else { plain::non_negative },
        )
    }

    /// As `number`, for a number with a unit of memory.
    #[inline]
    pub fn size<T>(&self, text: &str, read: impl FnOnce(&str) -> CellResult<T>) -> CellResult<T> {
        let number = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
        match self.plain(number, NumberKind::Count) {
            Ok(Cow::Owned(plain)) => {
                let plain = plain + &text[number.len()..];
                read(&plain).map_err(|fault| as_typed(fault, &plain, text))
            }
            _ => read(text),
        }
    }

    /// Text that is plain already comes back as it is, and so does text that is no number.
    #[inline]
    pub fn plain<'t>(&self, text: &'t str, kind: NumberKind) -> CellResult<Cow<'t, str>> {
        let mut points = 0;
        let mut has_other_bytes = false;
        for &byte in unsigned(text) {
            points += usize::from(byte == b'.');
            has_other_bytes |= byte != b'.' && !byte.is_ascii_digit();
        }
        if has_other_bytes || points > 1 {
            return Ok(self.rewrite(text, kind)?.map_or(text.into(), Cow::Owned));
        }
        let is_grouped = points == 1 && self.point_sets_off_thousands(text, kind);
        Ok(if is_grouped { text.replace('.', "").into() } else { text.into() })
    }

    /// `text` is digits with one point.
    #[inline]
    fn point_sets_off_thousands(&self, text: &str, kind: NumberKind) -> bool {
        match self.form {
            FileForm::Typed => {}
            form if kind != NumberKind::Share && has_ambiguous_point(text) => {
                let fallback = if form == FileForm::Semicolons {
                    Fallback::Refuse
                } else {
                    Fallback::UseDefault
                };
                return self.decimal_mark_for(text, fallback) == DecimalMark::Comma;
            }
            // The cell is surely stored as a number, and shows nothing of how texts are written.
            FileForm::Sheet => {}
            _ => self.note_decimal_mark(DecimalMark::Point),
        }
        false
    }

    /// The plain form of a number that has more than digits and a point. `None` if it has none.
    #[cold]
    fn rewrite(&self, typed: &str, kind: NumberKind) -> CellResult<Option<String>> {
        let is_exponent = typed.contains(['e', 'E']) && Decimal::parse_rounded(typed).is_ok();
        if is_exponent || typed.len() > MAX_NUMBER_BYTES {
            return Ok(None);
        }
        let text: String = typed.chars().map(narrow).collect();
        let is_digit = |character: char| character.is_ascii_digit();
        let takes_money = matches!(kind, NumberKind::Money | NumberKind::Any);
        let (Some(first), Some(last)) = (text.find(is_digit), text.rfind(is_digit)) else {
            // An accountant's zero, `$ -`.
            let sign = Affixes::of(&text, "")
                .filter(|affixes| affixes.is_negative)
                .map(|affixes| affixes.unit);
            return Ok(sign
                .filter(|sign| takes_money && self.dialect.is_currency(sign))
                .map(|_| "0".to_owned()));
        };
        // The mark of `$.50` is the number's, and that of `Fr.50` is not.
        let bare = text[..first]
            .strip_suffix(['.', ','])
            .filter(|before| !before.ends_with(char::is_alphabetic));
        let first = bare.map_or(first, str::len);
        let Some(affixes) = Affixes::of(&text[..first], &text[last + 1..]) else { return Ok(None) };
        let is_percent = affixes.unit == "%" && matches!(kind, NumberKind::Share | NumberKind::Any);
        let is_money = takes_money && self.dialect.is_currency(&affixes.unit);
        let is_energy = kind == NumberKind::Energy && affixes.unit.eq_ignore_ascii_case("kwh");
        if !(affixes.unit.is_empty() || is_percent || is_money || is_energy) {
            let currency = &self.dialect.currency;
            return match kind {
                NumberKind::Money => Err(fault(
                    typed,
                    format_args!(
                        "has `{}`, which is not the book's currency, {currency}",
                        excerpt(&affixes.unit, 20)
                    ),
                    format!(
                        "write the amount in full, a credit with a minus sign, and another currency than {currency} by its ISO code in a `currency` column"
                    ),
                )),
                _ => Ok(None),
            };
        }
        let kind = if is_percent || kind == NumberKind::Share {
            NumberKind::Share
        } else if is_money {
            NumberKind::Money
        } else {
            NumberKind::Count
        };
        let Some(digits) = self.plain_digits(typed, &text[first..=last], kind) else {
            return Ok(None);
        };
        let plain = if affixes.is_negative { format!("-{digits}") } else { digits };
        if !is_percent {
            return Ok(Some(plain));
        }
        Ok(plain::decimal(&format!("{plain}e-2")).ok().map(|share| share.to_string()))
    }

    /// Rewrites digits and marks with a decimal point and no other mark. `kind` is `Money` only if
    /// the number has the book's currency beside it.
    fn plain_digits(&self, typed: &str, text: &str, kind: NumberKind) -> Option<String> {
        let (text, exponent) = text.split_at(text.find(['e', 'E']).unwrap_or(text.len()));
        let mark = text
            .chars()
            .rfind(|mark| ".,".contains(*mark))
            .filter(|mark| text.matches(*mark).count() == 1);
        if let Some(mark) = mark.filter(|mark| {
            kind != NumberKind::Share
                && exponent.is_empty()
                && may_be_thousands(text.as_bytes(), *mark as u8)
        }) {
            let implies_point = if kind == NumberKind::Money {
                self.dialect.currency_takes_point()
            } else {
                mark == '.'
            };
            let fallback = if implies_point && self.form != FileForm::Semicolons {
                Fallback::UseDefault
            } else {
                Fallback::Refuse
            };
            let is_comma = self.decimal_mark_for(typed, fallback) == DecimalMark::Comma;
            return Some(text.replace(mark, if is_comma == (mark == ',') { "." } else { "" }));
        }
        let (whole, decimals) = mark.and_then(|mark| text.split_once(mark)).unwrap_or((text, ""));
        let (whole, separator) =
            ungrouped(whole).filter(|_| decimals.bytes().all(|byte| byte.is_ascii_digit()))?;
        let plain = format!("{whole}{}{decimals}{exponent}", if mark.is_some() { "." } else { "" });
        Decimal::parse_rounded(&plain).ok()?;
        match (mark, separator) {
            (Some(','), _) | (None, Some('.')) => self.note_decimal_mark(DecimalMark::Comma),
            (Some(_), _) | (None, Some(',')) => self.note_decimal_mark(DecimalMark::Point),
            _ => {}
        }
        Some(plain)
    }
}

/// The fault, quoting the text as it was typed in place of its plain form.
#[cold]
fn as_typed(fault: CellFault, plain: &str, typed: &str) -> CellFault {
    CellFault { cause: fault.cause.replacen(plain, &excerpt(typed, 60), 1), ..fault }
}
