//! What a file's cells show of how it writes dates and numbers.
//!
//! `01/05/2026` and `1,234` can each be read in two ways. Such a cell is read by a guess and noted
//! as ambiguous, and a cell that can be read in one way only is noted as a clue. The two questions,
//! the order of a date and the decimal mark, are then settled for the file as a whole.

use std::marker::PhantomData;

use chargebook_base::error::Problem;

use crate::files::settings::dialect::{DateOrder, DecimalMark, Dialect};

/// What a file's format says about its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileForm {
    /// JSON or a workbook, where a number's point is a decimal point in any country.
    Typed,
    /// A workbook in which every cell like `1.234` is stored as text.
    Sheet,
    Commas,
    /// What a spreadsheet writes where the comma is the decimal mark.
    Semicolons,
    OtherText,
}

/// How a file's ambiguous cells are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Answers {
    /// Day first or month first. A year that comes first is never ambiguous.
    pub date_order: DateOrder,
    pub decimal_mark: DecimalMark,
}

impl Answers {
    /// What the book says, or else the defaults.
    pub fn guess(dialect: &Dialect) -> Self {
        Self {
            date_order: DateOrder::stated(dialect).unwrap_or(DateOrder::DEFAULT),
            decimal_mark: DecimalMark::stated(dialect).unwrap_or(DecimalMark::DEFAULT),
        }
    }
}

/// What becomes of an ambiguous cell if neither the book nor any other cell settles it.
#[derive(Clone, Copy)]
pub enum Fallback {
    UseDefault,
    Refuse,
}

/// The answer to one of the two questions.
pub trait Answer: Copy + Eq {
    const DEFAULT: Self;
    const ALTERNATIVE: Self;
    /// For a refusal: the two readings, and the setting that chooses between them.
    const READINGS: &str;
    const SETTING: &str;

    /// The book's answer.
    fn stated(dialect: &Dialect) -> Option<Self>;

    /// Whether a block of such a file takes the default without waiting for the other blocks.
    fn is_assumed_in(form: FileForm) -> bool;
}

impl Answer for DateOrder {
    const DEFAULT: Self = Self::Dmy;
    const ALTERNATIVE: Self = Self::Mdy;
    const READINGS: &str = "the day or the month may come first";
    const SETTING: &str = "date_order = \"dmy\" or \"mdy\"";

    fn stated(dialect: &Dialect) -> Option<Self> {
        dialect.date_order.filter(|order| *order != Self::Ymd)
    }

    fn is_assumed_in(_: FileForm) -> bool {
        false
    }
}

impl Answer for DecimalMark {
    const DEFAULT: Self = Self::Point;
    const ALTERNATIVE: Self = Self::Comma;
    const READINGS: &str = "its mark may set off decimals or thousands";
    const SETTING: &str = "decimal_mark = \".\" or \",\"";

    fn stated(dialect: &Dialect) -> Option<Self> {
        dialect.decimal_mark
    }

    /// A clean file's `1.234` is taken as it stands.
    fn is_assumed_in(form: FileForm) -> bool {
        form == FileForm::Commas
    }
}

#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct AmbiguousCell {
    /// 0 until its row has been read.
    line: u64,
    field: Option<String>,
    text: String,
}

/// What the cells show about one question.
pub struct Question<A> {
    shows_default: bool,
    shows_alternative: bool,
    /// The first ambiguous cell that may fall back on the default, and the first that may not.
    first_with_default: Option<AmbiguousCell>,
    first_without_default: Option<AmbiguousCell>,
    answer: PhantomData<A>,
}

impl<A> Default for Question<A> {
    fn default() -> Self {
        Self {
            shows_default: false,
            shows_alternative: false,
            first_with_default: None,
            first_without_default: None,
            answer: PhantomData,
        }
    }
}

fn keep_first(own: &mut Option<AmbiguousCell>, other: Option<AmbiguousCell>) {
    *own = own.take().into_iter().chain(other).min();
}

impl<A: Answer> Question<A> {
    /// Notes a cell that can be read only under this answer.
    #[inline]
    pub fn note_clue(&mut self, answer: A) {
        if answer == A::DEFAULT {
            self.shows_default = true;
        } else {
            self.shows_alternative = true;
        }
    }

    /// Notes an ambiguous cell. Returns whether it is the first of its kind, and so is kept.
    #[inline]
    pub fn note_ambiguous(&mut self, text: &str, fallback: Fallback) -> bool {
        let first = match fallback {
            Fallback::UseDefault => &mut self.first_with_default,
            Fallback::Refuse => &mut self.first_without_default,
        };
        if first.is_some() {
            return false;
        }
        *first = Some(AmbiguousCell { text: text.to_owned(), ..AmbiguousCell::default() });
        true
    }

    /// Gives the cells that were just kept their line, and the field that holds their text.
    pub fn locate(&mut self, line: u64, field_of: impl Fn(&str) -> Option<String>) {
        let kept = self.first_with_default.iter_mut().chain(&mut self.first_without_default);
        for cell in kept.filter(|cell| cell.line == 0) {
            cell.line = line;
            cell.field = field_of(&cell.text);
        }
    }

    pub fn is_asked(&self) -> bool {
        self.first_ambiguous().is_some()
    }

    fn first_ambiguous(&self) -> Option<&AmbiguousCell> {
        self.first_with_default.iter().chain(&self.first_without_default).min()
    }

    /// The answer that the clues give, if there are some and they agree.
    fn shown(&self) -> Option<A> {
        match (self.shows_default, self.shows_alternative) {
            (true, false) => Some(A::DEFAULT),
            (false, true) => Some(A::ALTERNATIVE),
            _ => None,
        }
    }

    fn merge(&mut self, other: Self) {
        self.shows_default |= other.shows_default;
        self.shows_alternative |= other.shows_alternative;
        keep_first(&mut self.first_with_default, other.first_with_default);
        keep_first(&mut self.first_without_default, other.first_without_default);
    }

    fn early_answer(&self, dialect: &Dialect, form: FileForm) -> Option<A> {
        let is_assumed = A::is_assumed_in(form) && self.first_without_default.is_none();
        let default = (!self.is_asked() || is_assumed).then_some(A::DEFAULT);
        A::stated(dialect).or(default).or(self.shown())
    }

    fn final_answer(&self, dialect: &Dialect, form: FileForm) -> Result<A, Problem> {
        let stated = A::stated(dialect);
        let Some(first) = self.first_ambiguous() else { return Ok(stated.unwrap_or(A::DEFAULT)) };
        // A block may have been read by the default already.
        let was_assumed = A::is_assumed_in(form) && self.first_with_default.is_some();
        let (cell, why) = match (stated, self.shown(), &self.first_without_default) {
            (Some(stated), Some(shown), _) if stated != shown => {
                (first, "the file's other cells go against book.toml")
            }
            (Some(stated), ..) => return Ok(stated),
            (None, Some(shown), _) if shown == A::DEFAULT || !was_assumed => return Ok(shown),
            (None, ..) if self.shows_alternative => (first, "the file has both"),
            (None, _, Some(cell)) => (cell, "nothing in the file shows which"),
            (None, _, None) => return Ok(A::DEFAULT),
        };
        let problem = Problem::new(
            format!("`{}` is ambiguous: {}, and {why}", cell.text, A::READINGS),
            format!("set {} at the top of book.toml, or for this file under [[files]]", A::SETTING),
        );
        Err(Problem { field: cell.field.clone(), ..problem }.on_line(cell.line))
    }
}

/// What the cells of a file, or of a part of it, show about both questions.
#[derive(Default)]
pub struct Clues {
    pub dates: Question<DateOrder>,
    pub numbers: Question<DecimalMark>,
}

impl Clues {
    pub fn merge(&mut self, other: Self) {
        self.dates.merge(other.dates);
        self.numbers.merge(other.numbers);
    }

    /// The answers for a part of a file, if the rest can only agree or have the file refused.
    pub fn early_answers(&self, dialect: &Dialect, form: FileForm) -> Option<Answers> {
        Some(Answers {
            date_order: self.dates.early_answer(dialect, form)?,
            decimal_mark: self.numbers.early_answer(dialect, form)?,
        })
    }

    /// The answers for a whole file, or each question that it leaves open.
    pub fn verdict(&self, dialect: &Dialect, form: FileForm) -> Result<Answers, Vec<Problem>> {
        match (self.dates.final_answer(dialect, form), self.numbers.final_answer(dialect, form)) {
            (Ok(date_order), Ok(decimal_mark)) => Ok(Answers { date_order, decimal_mark }),
            (dates, numbers) => Err(dates.err().into_iter().chain(numbers.err()).collect()),
        }
    }
}
