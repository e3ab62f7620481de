//! Turns a syntax tree into an expression whose types agree, and notes all that it reads.

use chargebook_sdk::{Decimal, Name};

use crate::expression::{Arithmetic, Expression};
use crate::field::{FIELDS, Source};
use crate::kind::Kind;
use crate::mistake::{Parsed, check_name, mistake, suggest};
use crate::syntax::{Comparison, Node, Operator, Shape, parse};
use crate::table::Lookup;
use crate::value::{Gap, Value};

const REPEATS: &str = "this does not add up over a record's hourly slices, so each would be charged \
    it in full; for a count write `portion.NAME`, and for what is held over time multiply by `hours`";
const GROWS: &str = "this rate depends on the length of the slice; move what is counted into the \
    rule's `quantity`";
const MIXES: &str = "this sets a slice's part of a record against a number that is the same on \
    every slice; write `measure.NAME` for a record's whole count, or multiply the other by `hours`";

const ADD: Arithmetic = |a, b| a.checked_add(b).ok_or(Gap::Overflow);
const SUBTRACT: Arithmetic = |a, b| a.checked_sub(b).ok_or(Gap::Overflow);
const MULTIPLY: Arithmetic = |a, b| a.checked_mul(b).ok_or(Gap::Overflow);
const DIVIDE: Arithmetic =
    |a, b| a.checked_div(b).ok_or(if b.is_zero() { Gap::DivisionByZero } else { Gap::Overflow });

#[derive(Clone, Copy)]
pub enum Role {
    When,
    Quantity,
    Rate,
}

pub type Typed = (Expression, Kind);

#[derive(Default)]
pub struct Checker {
    pub sources: Vec<Source>,
    pub lookups: Vec<Lookup>,
}

impl Checker {
    pub fn expression(&mut self, text: &str, role: Role) -> Parsed<Expression> {
        let node = parse(text)?;
        let (wanted, cause) = match role {
            Role::When => return self.condition(&node),
            Role::Quantity => (Kind::PORTION, REPEATS),
            Role::Rate => (Kind::LEVEL, GROWS),
        };
        let (expression, kind) = self.number(&node)?;
        kind.join(wanted).map_or_else(|| mistake(node.column, cause), |_| Ok(expression))
    }

    pub fn condition(&mut self, node: &Node) -> Parsed<Expression> {
        Ok(self.such_as(node, Kind::Condition, |kind| kind == Kind::Condition)?.0)
    }

    pub fn number(&mut self, node: &Node) -> Parsed<Typed> {
        self.such_as(node, Kind::LEVEL, Kind::is_number)
    }

    pub fn such_as(&mut self, node: &Node, wanted: Kind, fits: fn(Kind) -> bool) -> Parsed<Typed> {
        match self.any(node)? {
            (expression, kind) if fits(kind) => Ok((expression, kind)),
            (_, kind) => mistake(node.column, format!("expected {wanted}, and this is {kind}")),
        }
    }

    pub fn any(&mut self, node: &Node) -> Parsed<Typed> {
        let column = node.column;
        Ok(match (&node.shape, node.children.as_slice()) {
            (Shape::Number(Decimal::ZERO), _) => (Expression::ZERO, Kind::Zero),
            (Shape::Number(number), _) => {
                (Expression::Constant(Value::Number(*number)), Kind::LEVEL)
            }
            (Shape::Text(text), _) => (Expression::Constant(Value::owned_text(text)), Kind::Text),
            (Shape::Name(name), _) if name == "true" => (Expression::TRUE, Kind::Condition),
            (Shape::Name(name), _) if name == "false" => (Expression::FALSE, Kind::Condition),
            (Shape::Name(name), _) => self.read(field(column, name)?),
            (Shape::Dotted(family, name), _) => self.read(dotted(column, family, name)?),
            (Shape::Not, [inner]) => {
                let parts = [self.condition(inner)?, Expression::FALSE, Expression::TRUE];
                (Expression::If(parts.into()), Kind::Condition)
            }
            (Shape::Negate, [inner]) => {
                let (inner, kind) = self.number(inner)?;
                (Expression::Arithmetic(SUBTRACT, [Expression::ZERO, inner].into()), kind)
            }
            (Shape::Binary(operator), [left, right]) => {
                self.binary(column, *operator, left, right)?
            }
            (Shape::In, [sought, items @ ..]) => {
                let (sought, kind) = self.any(sought)?;
                let mut all = vec![sought];
                for item in items {
                    let typed = self.any(item)?;
                    let (expression, own) = read_literal(item, typed, kind)?;
                    joined(item.column, kind, own)?;
                    all.push(expression);
                }
                (Expression::In(all), Kind::Condition)
            }
            (Shape::Call(name), arguments) => self.call(column, name, arguments)?,
            _ => return mistake(column, "only a lookup has keys; to compare, write `==`"),
        })
    }

    /// Two values that can be compared or stand for each other.
    pub fn alike(
        &mut self,
        column: usize,
        a: &Node,
        b: &Node,
    ) -> Parsed<(Box<[Expression; 2]>, Kind)> {
        let first = self.any(a)?;
        let second = self.any(b)?;
        let first = read_literal(a, first, second.1)?;
        let second = read_literal(b, second, first.1)?;
        Ok(([first.0, second.0].into(), joined(column, first.1, second.1)?))
    }

    /// An operation on two numbers that are sliced alike.
    pub fn combined(
        &mut self,
        column: usize,
        operation: Arithmetic,
        a: &Node,
        b: &Node,
    ) -> Parsed<Typed> {
        let a = self.number(a)?;
        let b = self.number(b)?;
        Ok((Expression::Arithmetic(operation, [a.0, b.0].into()), joined(column, a.1, b.1)?))
    }

    fn binary(&mut self, column: usize, operator: Operator, a: &Node, b: &Node) -> Parsed<Typed> {
        match operator {
            Operator::And | Operator::Or => {
                let a = self.condition(a)?;
                let b = self.condition(b)?;
                let parts = match operator {
                    Operator::And => [a, b, Expression::FALSE],
                    _ => [a, Expression::TRUE, b],
                };
                Ok((Expression::If(parts.into()), Kind::Condition))
            }
            Operator::Compare(comparison) => {
                let (pair, kind) = self.alike(column, a, b)?;
                let orders = !matches!(comparison, Comparison::Equal | Comparison::Unequal);
                if orders && (kind.is_text() || kind == Kind::Condition) {
                    return mistake(
                        column,
                        "only numbers and times have an order; use `==` or `in`",
                    );
                }
                Ok((Expression::Compare(comparison, pair), Kind::Condition))
            }
            Operator::Add => self.combined(column, ADD, a, b),
            Operator::Subtract => self.combined(column, SUBTRACT, a, b),
            Operator::Multiply | Operator::Divide => {
                let a = self.number(a)?;
                let b = self.number(b)?;
                let (operation, sign) =
                    if operator == Operator::Multiply { (MULTIPLY, 1) } else { (DIVIDE, -1) };
                let kind = match (a.1, b.1) {
                    (Kind::Number(a), Kind::Number(b)) => Kind::Number(a + sign * b),
                    _ => Kind::Zero,
                };
                Ok((Expression::Arithmetic(operation, [a.0, b.0].into()), kind))
            }
        }
    }

    fn read(&mut self, source: Source) -> Typed {
        if !self.sources.contains(&source) {
            self.sources.push(source.clone());
        }
        let kind = source.kind();
        (Expression::Read(source), kind)
    }
}

fn field(column: usize, name: &str) -> Parsed<Source> {
    if let Some(field) = FIELDS.iter().find(|field| field.name == name) {
        return Ok(Source::Field(field));
    }
    let names = FIELDS.iter().map(|field| field.name);
    let others =
        ["true", "false", "label.NAME", "measure.NAME", "portion.NAME", "'text in quotes'"];
    mistake(column, format!("there is no field `{name}`; {}", suggest(name, names.chain(others))))
}

fn dotted(column: usize, family: &str, name: &str) -> Parsed<Source> {
    let name = own_name(column, name)?;
    match family {
        "label" => Ok(Source::Label(name)),
        "measure" => Ok(Source::Measure(name)),
        "portion" => Ok(Source::Portion(name)),
        _ => {
            let remedy = suggest(family, ["label", "measure", "portion"].into_iter());
            mistake(column, format!("`{family}` has no parts; {remedy}"))
        }
    }
}

pub fn own_name(column: usize, text: &str) -> Parsed<Name> {
    let name = Name::new(text);
    check_name(name.as_str()).or_else(|cause| mistake(column, cause))?;
    Ok(name)
}

/// Text in quotes is a date, an hour or one of a few words if that is what it stands `beside`.
fn read_literal(node: &Node, typed: Typed, beside: Kind) -> Parsed<Typed> {
    let (Shape::Text(text), Kind::Date | Kind::Time | Kind::Choice(_)) = (&node.shape, beside)
    else {
        return Ok(typed);
    };
    match Value::read(text, beside) {
        Some(value) => Ok((Expression::Constant(value), beside)),
        // The empty text is the natural default for a field that is missing.
        None if text.is_empty() && beside.is_text() => Ok((typed.0, beside)),
        None => mistake(node.column, format!("`{text}` is not {beside}")),
    }
}

fn joined(column: usize, a: Kind, b: Kind) -> Parsed<Kind> {
    match a.join(b) {
        Some(kind) => Ok(kind),
        None if a.is_number() && b.is_number() => mistake(column, MIXES),
        None => mistake(column, format!("one side is {a} and the other is {b}; make them alike")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_used_is_read_and_only_once() {
        let mut checker = Checker::default();
        let rate = "lookup('t', 'price', sku = sku)";
        checker.expression(&format!("has({rate}) and label.Q == label.q"), Role::When).unwrap();
        checker.expression(rate, Role::Rate).unwrap();
        assert!(checker.sources == [field(1, "sku").unwrap(), Source::Label(Name::new("q"))]);
        assert_eq!(checker.lookups.len(), 1);
    }
}
