//! A request, as the stages' views read it.

use std::cell::{self, OnceCell};

use crate::abi::{Cell, Column, Message, Subject, Text};
use crate::error::misuse;
use crate::{Decimal, Name};

/// How capacity was bought.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Class {
    /// Held until the workload lets go.
    OnDemand,
    /// Liable to be preempted.
    Spot,
}

pub(crate) struct Request<'a> {
    pub(crate) message: Message<'a>,
    /// The strings that have been asked for as names.
    names: Vec<OnceCell<Name>>,
    /// The last strings that were read as spot, and as on-demand.
    classes: [cell::Cell<Text>; 2],
}

impl<'a> Request<'a> {
    pub(crate) fn new(message: Message<'a>) -> Self {
        let classes = [Text::NONE; 2].map(cell::Cell::new);
        Self { names: vec![OnceCell::new(); message.text_count()], classes, message }
    }

    /// That column, or an empty one.
    pub(crate) fn column<T: Cell>(&self, name: &str) -> Column<'a, T> {
        self.message.column(name).unwrap_or_default()
    }

    /// How many inputs of that kind there are.
    pub(crate) fn count(&self, subject: Subject) -> usize {
        let count = self.message.column_of::<i32>(&[subject.name(), ".count"]);
        count.and_then(|column| column.get(0)).unwrap_or(0) as usize
    }

    #[inline]
    pub(crate) fn class(&self, text: Text) -> Class {
        let [spot, on_demand] = &self.classes;
        if on_demand.get() == text {
            return Class::OnDemand;
        }
        if spot.get() == text && text != Text::NONE { Class::Spot } else { self.new_class(text) }
    }

    #[inline(never)]
    fn new_class(&self, text: Text) -> Class {
        let is_spot = self.message.text(text) == Some("spot");
        self.classes[usize::from(!is_spot)].set(text);
        if is_spot { Class::Spot } else { Class::OnDemand }
    }

    #[inline]
    #[track_caller]
    pub(crate) fn name(&self, text: Text) -> &Name {
        match self.names.get(text.0 as usize) {
            Some(name) => name.get_or_init(|| Name::new(self.message.text(text).unwrap_or(""))),
            None => misuse(format_args!("the request lacks a name that it refers to")),
        }
    }
}

/// A cell of a column that the policy must have declared.
#[inline]
#[track_caller]
pub(crate) fn declared<T: Cell>(column: Column<'_, T>, row: usize, field: &str) -> T {
    match column.get(row) {
        Some(cell) => cell,
        None => undeclared(field),
    }
}

#[cold]
#[track_caller]
pub(crate) fn undeclared(field: &str) -> ! {
    misuse(format_args!("the policy reads Field::{field} but does not declare it: add it to READS"))
}

/// A decimal that the engine always gives.
#[inline]
pub(crate) fn decimal(scaled: i128) -> Decimal {
    // The first test is quicker in WebAssembly, and is nearly always enough.
    if scaled == i128::from(scaled as i64) {
        return Decimal::of_long(scaled as i64);
    }
    Decimal::from_scaled(scaled).unwrap_or_default()
}
