//! How a file writes its numbers and dates, and what its cells show of that.
//!
//! `01/05/2026` and `1,234` can each be read in two ways. Such a cell is read by a guess and noted
//! as a doubt, and a cell that can be read in one way only is noted as a clue. `doubts` then settles
//! each question for the file as a whole.

use std::cell::{Cell, RefCell};

use super::dialect::{DateOrder, Dialect, Mark};
use crate::error::Problem;

/// What a file's format says about its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// JSON or a workbook, where a number's point is a decimal point in any country.
    Typed,
    /// A workbook where all that is like `1.234` is stored as text.
    Sheet,
    Commas,
    /// What a spreadsheet writes where the comma is the decimal mark.
    Semicolons,
    OtherText,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    /// Whether the month comes first.
    Dates,
    /// Whether the decimal mark is a comma.
    Numbers,
}

const TOPICS: [Topic; 2] = [Topic::Dates, Topic::Numbers];

/// By topic.
pub type Answers = [bool; 2];

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Doubt {
    line: u64,
    field: Option<String>,
    text: String,
}

#[derive(Clone, Default)]
struct Question {
    /// Whether some cell shows that the answer is no, and that it is yes.
    shown: [bool; 2],
    /// The first cell that needs an answer, and the first for which no will do if nothing shows.
    doubts: [Option<Doubt>; 2],
}

impl Question {
    fn first(&self) -> Option<&Doubt> {
        self.doubts.iter().flatten().min()
    }

    fn shown(&self) -> Option<bool> {
        (self.shown[0] != self.shown[1]).then_some(self.shown[1])
    }
}

#[derive(Clone, Default)]
pub struct Clues([Question; 2]);

fn stated(dialect: &Dialect, topic: Topic) -> Option<bool> {
    match topic {
        Topic::Dates => dialect
            .date_order
            .filter(|order| *order != DateOrder::Ymd)
            .map(|order| order == DateOrder::Mdy),
        Topic::Numbers => dialect.decimal_mark.map(|mark| mark == Mark::Comma),
    }
}

/// A clean file's `1.234` is taken as it stands, so that no block of it waits for the others.
fn is_hasty(form: Form, topic: Topic) -> bool {
    form == Form::Commas && topic == Topic::Numbers
}

impl Clues {
    pub fn merge(&mut self, other: Self) {
        for (own, other) in self.0.iter_mut().zip(other.0) {
            own.shown = [0, 1].map(|answer| own.shown[answer] || other.shown[answer]);
            for (own, other) in own.doubts.iter_mut().zip(other.doubts) {
                *own = own.take().into_iter().chain(other).min();
            }
        }
    }

    /// The answers for a part of a file, if the rest can only agree or have the file refused.
    pub fn early(&self, dialect: &Dialect, form: Form) -> Option<Answers> {
        let [dates, numbers] = TOPICS.map(|topic| {
            let question = &self.0[topic as usize];
            let needs_none = question.first().is_none();
            let no_will_do = is_hasty(form, topic) && question.doubts[0].is_none();
            stated(dialect, topic)
                .or((needs_none || no_will_do).then_some(false))
                .or(question.shown())
        });
        Some([dates?, numbers?])
    }

    /// The answers for a whole file, or each question that it leaves open.
    pub fn verdict(&self, dialect: &Dialect, form: Form) -> Result<Answers, Vec<Problem>> {
        match TOPICS.map(|topic| self.answer(topic, stated(dialect, topic), form)) {
            [Ok(dates), Ok(numbers)] => Ok([dates, numbers]),
            answers => Err(answers.into_iter().filter_map(Result::err).collect()),
        }
    }

    fn answer(&self, topic: Topic, stated: Option<bool>, form: Form) -> Result<bool, Problem> {
        let question = &self.0[topic as usize];
        let Some(first) = question.first() else { return Ok(stated.unwrap_or(false)) };
        let was_hasty = is_hasty(form, topic) && question.doubts[1].is_some();
        let (doubt, why) = match (stated, question.shown(), &question.doubts[0]) {
            (Some(stated), Some(shown), _) if stated != shown => {
                (first, "the file's other cells go against book.toml")
            }
            (Some(stated), ..) => return Ok(stated),
            (None, Some(shown), _) if !(shown && was_hasty) => return Ok(shown),
            (None, ..) if question.shown[1] => (first, "the file has both"),
            (None, _, Some(doubt)) => (doubt, "nothing in the file shows which"),
            (None, _, None) => return Ok(false),
        };
        let (readings, setting) = match topic {
            Topic::Dates => {
                ("the day or the month may come first", "date_order = \"dmy\" or \"mdy\"")
            }
            Topic::Numbers => {
                ("its mark may set off decimals or thousands", "decimal_mark = \".\" or \",\"")
            }
        };
        let problem = Problem::new(
            format!("`{}` is ambiguous: {readings}, and {why}", doubt.text),
            format!("set {setting} at the top of book.toml, or for this file under [[files]]"),
        );
        Err(Problem { field: doubt.field.clone(), ..problem }.on_line(doubt.line))
    }
}

/// Reads the numbers and dates of one block.
pub struct Notation<'a> {
    pub dialect: &'a Dialect,
    pub form: Form,
    pub answers: Answers,
    clues: RefCell<Clues>,
    /// Whether the current row has a doubt that has no place yet.
    is_unplaced: Cell<bool>,
}

impl<'a> Notation<'a> {
    /// With no `answers`, it goes by the book and otherwise guesses no.
    pub fn new(dialect: &'a Dialect, form: Form, answers: Option<Answers>) -> Self {
        let answers = answers.unwrap_or(TOPICS.map(|topic| stated(dialect, topic) == Some(true)));
        Self { dialect, form, answers, clues: RefCell::default(), is_unplaced: Cell::new(false) }
    }

    #[inline]
    pub fn show(&self, topic: Topic, answer: bool) {
        self.clues.borrow_mut().0[topic as usize].shown[usize::from(answer)] = true;
    }

    /// The answer to read `text` by.
    #[inline]
    pub fn ask(&self, topic: Topic, text: &str, no_will_do: bool) -> bool {
        self.clues.borrow_mut().0[topic as usize].doubts[usize::from(no_will_do)]
            .get_or_insert_with(|| {
                self.is_unplaced.set(true);
                Doubt { text: text.to_owned(), ..Doubt::default() }
            });
        self.answers[topic as usize]
    }

    /// Call it after each row. `field` names the one that holds a text.
    #[inline]
    pub fn end_row(&self, line: u64, field: impl Fn(&str) -> Option<String>) {
        if self.is_unplaced.replace(false) {
            let mut clues = self.clues.borrow_mut();
            let doubts = clues.0.iter_mut().flat_map(|question| &mut question.doubts).flatten();
            for doubt in doubts.filter(|doubt| doubt.line == 0) {
                (doubt.line, doubt.field) = (line, field(&doubt.text));
            }
        }
    }

    pub fn into_clues(self) -> Clues {
        self.clues.into_inner()
    }
}

#[cfg(test)]
mod tests {
    use chargebook_sdk::Decimal;
    use proptest::prelude::*;

    use super::super::cells;
    use super::super::numbers::Kind;
    use super::*;

    fn reading<T>(answers: Answers, read: impl FnOnce(&Notation<'_>) -> T) -> T {
        read(&Notation::new(&Dialect::new("UTC", "EUR"), Form::OtherText, Some(answers)))
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 3000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn a_number_is_read_back_under_any_marks(
            plain in "-?[1-9][0-9]{0,9}(\\.[0-9]{1,4})?",
            marks in prop::sample::select(vec![(",", "."), (".", ","), (" ", ","), ("’", "."), ("", ",")]),
        ) {
            let grouped = chargebook_engine::words::grouped(&plain).replace(',', "_");
            let text = grouped.replace('.', marks.1).replace('_', marks.0) + " €";
            let read = reading([false, marks.1 == ","], |notation| notation.number(&text, Kind::Money, cells::decimal));
            prop_assert_eq!(read, Ok(plain.parse::<Decimal>().unwrap()));
        }

        #[test]
        fn the_quick_way_to_an_amount_agrees_with_the_general_one(text in "[0-9]{0,15}\\.?[0-9]{0,14}", comma: bool) {
            let quick = reading([false, comma], |notation| notation.amount(&text, Kind::Count));
            prop_assert_eq!(quick, reading([false, comma], |notation| notation.number(&text, Kind::Count, cells::non_negative)));
        }

        #[test]
        fn a_time_is_read_back_in_any_spelling(
            minutes in 28_000_000..33_000_000i64,
            format in prop::sample::select(vec![
                "%d/%m/%Y %H:%M", "%-m/%-d/%y %-I:%M:%S %p", "%d.%m.%Y, %H:%M", "%Y/%m/%d %H:%M", "%d-%b-%y %H:%M", "%s",
                "%A, %B %-d, %Y at %-I:%M %p", "%a, %d %b %Y %T GMT", "%Y-%m-%d %T +0000 UTC", "%Y%m%d%H%M%S", "%Y年%-m月%-d日 %H:%M",
            ]),
        ) {
            let time = jiff::Timestamp::from_second(minutes * 60).unwrap();
            let text = time.strftime(format).to_string();
            let read = reading([format.starts_with("%-m"), false], |notation| notation.instant(&text));
            prop_assert_eq!(read, Ok(time.as_microsecond()));
        }

        #[test]
        fn only_a_noted_doubt_depends_on_the_guess(text in "([0-9]{1,4}|[-/., :()+%€eé年]|jan|pm|utc){0,9}") {
            let read = |notation: &Notation<'_>| {
                let values = (notation.instant(&text), notation.period(&text), notation.number(&text, Kind::Any, cells::decimal));
                (values, notation.clues.borrow().0.iter().any(|question| question.first().is_some()))
            };
            let (one, other) = (reading([false; 2], read), reading([true; 2], read));
            prop_assert!(one.1 || one == other);
        }
    }
}
