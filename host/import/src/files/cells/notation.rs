//! The reader of one block's numbers and dates, which gathers clues as it reads. Its methods for
//! each kind of cell are in `numbers`, `amounts` and `dates`.

use std::cell::{Cell, RefCell};

use super::clues::{Answers, Clues, Fallback, FileForm};

use crate::files::settings::dialect::{DateOrder, DecimalMark, Dialect};

pub struct Notation<'a> {
    pub dialect: &'a Dialect,
    pub form: FileForm,
    answers: Answers,
    clues: RefCell<Clues>,
    /// Whether an ambiguous cell of the current row was kept, and has no line yet.
    has_cell_to_locate: Cell<bool>,
}

impl<'a> Notation<'a> {
    pub fn new(dialect: &'a Dialect, form: FileForm, answers: Answers) -> Self {
        let clues = RefCell::default();
        Self { dialect, form, answers, clues, has_cell_to_locate: Cell::new(false) }
    }

    /// A reader for a file whose notation is not settled yet.
    pub fn guessing(dialect: &'a Dialect, form: FileForm) -> Self {
        Self::new(dialect, form, Answers::guess(dialect))
    }

    #[inline]
    pub(super) fn note_decimal_mark(&self, mark: DecimalMark) {
        self.clues.borrow_mut().numbers.note_clue(mark);
    }

    pub(super) fn note_date_order(&self, order: DateOrder) {
        self.clues.borrow_mut().dates.note_clue(order);
    }

    /// The decimal mark by which to read an ambiguous number.
    #[inline]
    pub(super) fn decimal_mark_for(&self, text: &str, fallback: Fallback) -> DecimalMark {
        if self.clues.borrow_mut().numbers.note_ambiguous(text, fallback) {
            self.has_cell_to_locate.set(true);
        }
        self.answers.decimal_mark
    }

    /// The order in which to read an ambiguous date.
    pub(super) fn date_order_for(&self, text: &str, fallback: Fallback) -> DateOrder {
        if self.clues.borrow_mut().dates.note_ambiguous(text, fallback) {
            self.has_cell_to_locate.set(true);
        }
        self.answers.date_order
    }

    /// Call it after each row. `field_of` names the field that holds a text.
    #[inline]
    pub fn end_row(&self, line: u64, field_of: impl Fn(&str) -> Option<String>) {
        if self.has_cell_to_locate.replace(false) {
            let mut clues = self.clues.borrow_mut();
            clues.dates.locate(line, &field_of);
            clues.numbers.locate(line, &field_of);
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

    use super::*;
    use crate::files::cells::numbers::NumberKind;
    use crate::files::cells::plain;

    fn reading<T>(
        date_order: DateOrder,
        decimal_mark: DecimalMark,
        read: impl FnOnce(&Notation<'_>) -> T,
    ) -> T {
        let answers = Answers { date_order, decimal_mark };
        read(&Notation::new(&Dialect::new("UTC", "EUR"), FileForm::OtherText, answers))
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 3000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn a_number_is_read_back_under_any_marks(
            number in "-?[1-9][0-9]{0,9}(\\.[0-9]{1,4})?",
            marks in prop::sample::select(vec![(",", "."), (".", ","), (" ", ","), ("’", "."), ("", ",")]),
        ) {
            let grouped = chargebook_format::words::grouped(&number).replace(',', "_");
            let text = grouped.replace('.', marks.1).replace('_', marks.0) + " €";
            let mark = if marks.1 == "," { DecimalMark::Comma } else { DecimalMark::Point };
            let read = reading(DateOrder::Dmy, mark, |notation| notation.number(&text, NumberKind::Money, plain::decimal));
            prop_assert_eq!(read, Ok(number.parse::<Decimal>().unwrap()));
        }

        #[test]
        fn the_quick_way_to_an_amount_agrees_with_the_general_one(text in "[0-9]{0,15}\\.?[0-9]{0,14}", comma: bool) {
            let mark = if comma { DecimalMark::Comma } else { DecimalMark::Point };
            let quick = reading(DateOrder::Dmy, mark, |notation| notation.amount(&text, NumberKind::Count));
            prop_assert_eq!(quick, reading(DateOrder::Dmy, mark, |notation| notation.number(&text, NumberKind::Count, plain::non_negative)));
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
            let order = if format.starts_with("%-m") { DateOrder::Mdy } else { DateOrder::Dmy };
            let read = reading(order, DecimalMark::Point, |notation| notation.instant(&text));
            prop_assert_eq!(read, Ok(time.as_microsecond()));
        }

        #[test]
        fn only_a_cell_noted_as_ambiguous_depends_on_the_guess(text in "([0-9]{1,4}|[-/., :()+%€eé年]|jan|pm|utc){0,9}") {
            let read = |notation: &Notation<'_>| {
                let values = (notation.instant(&text), notation.period(&text), notation.number(&text, NumberKind::Any, plain::decimal));
                let clues = notation.clues.borrow();
                (values, clues.dates.is_asked() || clues.numbers.is_asked())
            };
            let by_default = reading(DateOrder::Dmy, DecimalMark::Point, read);
            let by_alternative = reading(DateOrder::Mdy, DecimalMark::Comma, read);
            let (_, is_noted) = by_default;
            prop_assert!(is_noted || by_default == by_alternative);
        }
    }
}
