//! The functions that an expression may call, and what each takes.

use chargebook_sdk::{Decimal, Name};

use crate::check::{Checker, Typed, own_name};
use crate::expression::Expression;
use crate::kind::Kind;
use crate::mistake::{Parsed, mistake, suggest};
use crate::syntax::{Node, Shape};
use crate::table::Lookup;

const FUNCTIONS: [(&str, &str); 11] = [
    ("if", "CONDITION, THEN, OTHERWISE"),
    ("has", "VALUE"),
    ("default", "VALUE, OTHERWISE"),
    ("min", "NUMBER, NUMBER"),
    ("max", "NUMBER, NUMBER"),
    ("floor", "NUMBER"),
    ("ceil", "NUMBER"),
    ("round", "NUMBER"),
    ("starts_with", "TEXT, START"),
    ("lookup", "'TABLE', 'COLUMN', KEY = VALUE, ..."),
    ("lookup_text", "'TABLE', 'COLUMN', KEY = VALUE, ..."),
];

const ROUNDS_SLICES: &str = "this would round each hourly slice, and the errors would add up; round \
    only what is the same on every slice, such as `measure.NAME`";

impl Checker {
    pub fn call(&mut self, column: usize, name: &str, arguments: &[Node]) -> Parsed<Typed> {
        match (name, arguments) {
            ("if", [condition, then, otherwise]) => {
                let condition = self.condition(condition)?;
                let (branches, kind) = self.alike(column, then, otherwise)?;
                let [then, otherwise] = *branches;
                Ok((Expression::If([condition, then, otherwise].into()), kind))
            }
            ("has", [value]) => Ok((Expression::Has(self.any(value)?.0.into()), Kind::Condition)),
            ("default", [value, otherwise]) => {
                let (pair, kind) = self.alike(column, value, otherwise)?;
                Ok((Expression::Default(pair), kind))
            }
            ("min", [a, b]) => self.combined(column, |a, b| Ok(a.min(b)), a, b),
            ("max", [a, b]) => self.combined(column, |a, b| Ok(a.max(b)), a, b),
            ("floor", [number]) => self.rounded(column, Decimal::floor, number),
            ("ceil", [number]) => self.rounded(column, Decimal::ceil, number),
            ("round", [number]) => self.rounded(column, |number| number.round(0), number),
            ("starts_with", [text, start]) => {
                let [text, start] =
                    [text, start].map(|node| self.such_as(node, Kind::Text, Kind::is_text));
                Ok((Expression::StartsWith([text?.0, start?.0].into()), Kind::Condition))
            }
            ("lookup", [table, wanted, keys @ ..]) => self.lookup(table, wanted, Kind::LEVEL, keys),
            ("lookup_text", [table, wanted, keys @ ..]) => {
                self.lookup(table, wanted, Kind::Text, keys)
            }
            _ => match FUNCTIONS.iter().find(|function| function.0 == name) {
                Some((_, takes)) => mistake(column, format!("write it as {name}({takes})")),
                None => {
                    let remedy = suggest(name, FUNCTIONS.iter().map(|function| function.0));
                    mistake(column, format!("there is no function `{name}`; {remedy}"))
                }
            },
        }
    }

    fn rounded(
        &mut self,
        column: usize,
        round: fn(Decimal) -> Decimal,
        node: &Node,
    ) -> Parsed<Typed> {
        let (number, kind) = self.number(node)?;
        match kind.join(Kind::LEVEL) {
            Some(kind) => Ok((Expression::Rounded(round, number.into()), kind)),
            None => mistake(column, ROUNDS_SLICES),
        }
    }

    fn lookup(&mut self, table: &Node, wanted: &Node, kind: Kind, keys: &[Node]) -> Parsed<Typed> {
        let table = quoted(table, "table")?;
        let wanted = quoted(wanted, "column")?;
        let mut columns = Vec::new();
        let mut values = Vec::new();
        for key in keys {
            let (Shape::Key(heading), [value]) = (&key.shape, key.children.as_slice()) else {
                return mistake(key.column, "say which column this is a key of, as in `sku = sku`");
            };
            let (value, kind) = self.any(value)?;
            if matches!(kind, Kind::Number(power) if power != 0) {
                return mistake(key.column, "a key cannot depend on the length of the slice");
            }
            columns.push((own_name(key.column, heading)?, kind));
            values.push(value);
        }
        let lookup = Lookup::new(table, (wanted, kind), columns);
        let index = self.lookups.iter().position(|known| *known == lookup).unwrap_or_else(|| {
            self.lookups.push(lookup);
            self.lookups.len() - 1
        });
        Ok((Expression::Lookup(index, values), kind))
    }
}

fn quoted(node: &Node, what: &str) -> Parsed<Name> {
    match &node.shape {
        Shape::Text(name) => own_name(node.column, name),
        _ => mistake(node.column, format!("write the {what}'s name here, in quotes")),
    }
}
