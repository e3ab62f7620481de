//! Numbers as people write them, rewritten as plain ones. Nothing here passes through a float.

use std::borrow::Cow;

use chargebook_engine::words::excerpt;
use chargebook_sdk::Decimal;

use super::cells::{self, Cell, Fault, fault};
use super::notation::{Form, Notation, Topic};

const MAX_NUMBER_BYTES: usize = 128;

/// What may stand beside a number's digits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Count,
    /// A percent sign. It is at most 1, so no mark in it sets off thousands.
    Share,
    /// `kWh`.
    Energy,
    /// The book's currency.
    Money,
    /// A percent sign, or the book's currency.
    Any,
}

/// Whether it is like `1.234`: one mark that may set off thousands, as it cannot in `0.125`.
#[inline]
fn may_be_thousands(digits: &[u8], mark: u8) -> bool {
    match digits {
        [b'1'..=b'9', head @ .., own, b'0'..=b'9', b'0'..=b'9', b'0'..=b'9'] => {
            *own == mark && head.len() < 3 && head.iter().all(u8::is_ascii_digit)
        }
        _ => false,
    }
}

#[inline]
pub fn is_doubtful(text: &str) -> bool {
    may_be_thousands(unsigned(text), b'.')
}

/// Whether it is like `0,5` or `1.234,50`, whose comma cannot set off thousands.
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
/// such, and this one pass over it stands for both `plain` and the general parser.
#[inline]
fn short(text: &str) -> Option<(Decimal, bool)> {
    let digits = text.as_bytes();
    if digits.len() > 14 || !digits.first()?.is_ascii_digit() {
        return None;
    }
    const UNITS: [u64; 13] = {
        let (mut units, mut decimals) = ([1; 13], 12);
        while decimals > 0 {
            units[decimals - 1] = units[decimals] * 10;
            decimals -= 1;
        }
        units
    };
    let (mut value, mut point) = (0u64, None);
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
struct Dress {
    is_negative: bool,
    /// All but signs, brackets and spaces.
    unit: String,
}

impl Dress {
    fn of(before: &str, after: &str) -> Option<Self> {
        // `100.-` is a round sum, and no credit.
        let after =
            [".-", ",-"].iter().find_map(|round| after.strip_prefix(round)).unwrap_or(after);
        let brackets = [before.matches('(').count(), after.matches(')').count()];
        let all = [before, after].concat();
        let minuses = all.matches('-').count() + brackets[0];
        let is_sound = brackets[0] == brackets[1]
            && all.matches(['(', ')']).count() == 2 * brackets[0]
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
    pub fn number<T>(&self, text: &str, kind: Kind, read: impl FnOnce(&str) -> Cell<T>) -> Cell<T> {
        match self.plain(text, kind)? {
            Cow::Borrowed(text) => read(text),
            Cow::Owned(plain) => read(&plain).map_err(|fault| as_typed(fault, &plain, text)),
        }
    }

    /// 0 or more, and at most 1 for a share.
    #[inline(always)]
    pub fn amount(&self, text: &str, kind: Kind) -> Cell<Decimal> {
        let in_range = |value| kind != Kind::Share || value <= Decimal::ONE;
        match short(text) {
            Some((value, has_point))
                if in_range(value) && !(has_point && self.point_sets_off_thousands(text, kind)) =>
            {
                Ok(value)
            }
            _ => self.any_amount(text, kind),
        }
    }

    #[inline(never)]
    fn any_amount(&self, text: &str, kind: Kind) -> Cell<Decimal> {
        self.number(
            text,
            kind,
            if kind == Kind::Share { cells::share } else { cells::non_negative },
        )
    }

    /// As `number`, for a number with a unit of memory.
    #[inline]
    pub fn size<T>(&self, text: &str, read: impl FnOnce(&str) -> Cell<T>) -> Cell<T> {
        let number = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
        match self.plain(number, Kind::Count) {
            Ok(Cow::Owned(plain)) => {
                let plain = plain + &text[number.len()..];
                read(&plain).map_err(|fault| as_typed(fault, &plain, text))
            }
            _ => read(text),
        }
    }

    /// Text that is plain already comes back as it is, and so does text that is no number.
    #[inline]
    pub fn plain<'t>(&self, text: &'t str, kind: Kind) -> Cell<Cow<'t, str>> {
        let (mut points, mut others) = (0, false);
        for &byte in unsigned(text) {
            points += usize::from(byte == b'.');
            others |= byte != b'.' && !byte.is_ascii_digit();
        }
        if others || points > 1 {
            return Ok(self.rewrite(text, kind)?.map_or(text.into(), Cow::Owned));
        }
        let is_grouped = points == 1 && self.point_sets_off_thousands(text, kind);
        Ok(if is_grouped { text.replace('.', "").into() } else { text.into() })
    }

    /// For digits with one point.
    #[inline]
    fn point_sets_off_thousands(&self, text: &str, kind: Kind) -> bool {
        match self.form {
            Form::Typed => {}
            form if kind != Kind::Share && is_doubtful(text) => {
                return self.ask(Topic::Numbers, text, form != Form::Semicolons);
            }
            // It is surely a number's own, and shows nothing of how texts are written.
            Form::Sheet => {}
            _ => self.show(Topic::Numbers, false),
        }
        false
    }

    #[cold]
    fn rewrite(&self, typed: &str, kind: Kind) -> Cell<Option<String>> {
        let is_exponent = typed.contains(['e', 'E']) && Decimal::parse_rounded(typed).is_ok();
        if is_exponent || typed.len() > MAX_NUMBER_BYTES {
            return Ok(None);
        }
        let text: String = typed.chars().map(narrow).collect();
        let is_digit = |character: char| character.is_ascii_digit();
        let takes_money = matches!(kind, Kind::Money | Kind::Any);
        let (Some(first), Some(last)) = (text.find(is_digit), text.rfind(is_digit)) else {
            // An accountant's zero, `$ -`.
            let sign =
                Dress::of(&text, "").filter(|dress| dress.is_negative).map(|dress| dress.unit);
            return Ok(sign
                .filter(|sign| takes_money && self.dialect.is_currency(sign))
                .map(|_| "0".to_owned()));
        };
        // The mark of `$.50` is the number's, and that of `Fr.50` is not.
        let bare = text[..first]
            .strip_suffix(['.', ','])
            .filter(|before| !before.ends_with(char::is_alphabetic));
        let first = bare.map_or(first, str::len);
        let Some(dress) = Dress::of(&text[..first], &text[last + 1..]) else { return Ok(None) };
        let is_percent = dress.unit == "%" && matches!(kind, Kind::Share | Kind::Any);
        let is_money = takes_money && self.dialect.is_currency(&dress.unit);
        let is_energy = kind == Kind::Energy && dress.unit.eq_ignore_ascii_case("kwh");
        if !(dress.unit.is_empty() || is_percent || is_money || is_energy) {
            let currency = &self.dialect.currency;
            return match kind {
                Kind::Money => Err(fault(
                    typed,
                    format_args!(
                        "has `{}`, which is not the book's currency, {currency}",
                        excerpt(&dress.unit, 20)
                    ),
                    format!(
                        "write the amount in full, a credit with a minus sign, and another currency than {currency} by its ISO code in a `currency` column"
                    ),
                )),
                _ => Ok(None),
            };
        }
        let is_small = kind == Kind::Share || is_percent;
        let Some(digits) = self.digits(typed, &text[first..=last], is_small, is_money) else {
            return Ok(None);
        };
        let plain = if dress.is_negative { format!("-{digits}") } else { digits };
        if !is_percent {
            return Ok(Some(plain));
        }
        Ok(cells::decimal(&format!("{plain}e-2")).ok().map(|share| share.to_string()))
    }

    /// Digits and marks, with a decimal point and no other mark.
    fn digits(&self, typed: &str, text: &str, is_small: bool, is_money: bool) -> Option<String> {
        let (text, exponent) = text.split_at(text.find(['e', 'E']).unwrap_or(text.len()));
        let mark = text
            .chars()
            .rfind(|mark| ".,".contains(*mark))
            .filter(|mark| text.matches(*mark).count() == 1);
        if let Some(mark) = mark.filter(|mark| {
            !is_small && exponent.is_empty() && may_be_thousands(text.as_bytes(), *mark as u8)
        }) {
            let no_will_do = match is_money {
                true => self.dialect.currency_takes_point(),
                false => mark == '.',
            };
            let is_comma =
                self.ask(Topic::Numbers, typed, no_will_do && self.form != Form::Semicolons);
            return Some(text.replace(mark, if is_comma == (mark == ',') { "." } else { "" }));
        }
        let (whole, decimals) = mark.and_then(|mark| text.split_once(mark)).unwrap_or((text, ""));
        let (whole, separator) =
            ungrouped(whole).filter(|_| decimals.bytes().all(|byte| byte.is_ascii_digit()))?;
        let plain = format!("{whole}{}{decimals}{exponent}", if mark.is_some() { "." } else { "" });
        Decimal::parse_rounded(&plain).ok()?;
        match (mark, separator) {
            (Some(','), _) | (None, Some('.')) => self.show(Topic::Numbers, true),
            (Some(_), _) | (None, Some(',')) => self.show(Topic::Numbers, false),
            _ => {}
        }
        Some(plain)
    }
}

#[cold]
fn as_typed(fault: Fault, plain: &str, typed: &str) -> Fault {
    Fault { cause: fault.cause.replacen(plain, &excerpt(typed, 60), 1), ..fault }
}
