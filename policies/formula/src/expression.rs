//! A checked expression, and its value on a slice. Evaluating one never panics.

use chargebook_sdk::{Decimal, Slice};

use crate::field::Source;
use crate::syntax::Comparison;
use crate::table::Lookup;
use crate::value::{Gap, Value};

pub type Arithmetic = fn(Decimal, Decimal) -> Result<Decimal, Gap>;

pub enum Expression {
    Constant(Value<'static>),
    Read(Source),
    /// An index into the policy's lookups, and the keys.
    Lookup(usize, Vec<Self>),
    Arithmetic(Arithmetic, Box<[Self; 2]>),
    Rounded(fn(Decimal) -> Decimal, Box<Self>),
    Compare(Comparison, Box<[Self; 2]>),
    StartsWith(Box<[Self; 2]>),
    /// The first is looked for among the others.
    In(Vec<Self>),
    /// `and`, `or` and `not` are this too, so what is not needed is never read.
    If(Box<[Self; 3]>),
    Has(Box<Self>),
    Default(Box<[Self; 2]>),
}

impl Expression {
    pub const TRUE: Self = Self::Constant(Value::Condition(true));
    pub const FALSE: Self = Self::Constant(Value::Condition(false));
    pub const ZERO: Self = Self::Constant(Value::Number(Decimal::ZERO));
}

pub struct Scope<'a> {
    pub slice: &'a Slice<'a>,
    pub lookups: &'a [Lookup],
}

impl<'a> Scope<'a> {
    pub fn holds(&self, condition: &'a Expression) -> Result<bool, Gap> {
        Ok(self.value(condition)? == Value::Condition(true))
    }

    pub fn number(&self, expression: &'a Expression) -> Result<Decimal, Gap> {
        match self.value(expression)? {
            Value::Number(number) => Ok(number),
            _ => Err(Gap::NotANumber),
        }
    }

    fn optional(&self, expression: &'a Expression) -> Result<Option<Value<'a>>, Gap> {
        match self.value(expression) {
            Err(gap) if gap.is_absence() => Ok(None),
            value => value.map(Some),
        }
    }

    fn values(&self, expressions: &'a [Expression]) -> Result<Vec<Value<'a>>, Gap> {
        expressions.iter().map(|expression| self.value(expression)).collect()
    }

    fn value(&self, expression: &'a Expression) -> Result<Value<'a>, Gap> {
        Ok(match expression {
            Expression::Constant(value) => value.borrowed(),
            Expression::Read(source) => source.read(self.slice)?,
            Expression::Lookup(lookup, keys) => self.lookups[*lookup].find(&self.values(keys)?)?,
            Expression::Arithmetic(operation, pair) => {
                Value::Number(operation(self.number(&pair[0])?, self.number(&pair[1])?)?)
            }
            Expression::Rounded(round, number) => Value::Number(round(self.number(number)?)),
            Expression::Compare(comparison, pair) => {
                let order = self.value(&pair[0])?.cmp(&self.value(&pair[1])?);
                Value::Condition(match comparison {
                    Comparison::Equal => order.is_eq(),
                    Comparison::Unequal => order.is_ne(),
                    Comparison::Less => order.is_lt(),
                    Comparison::AtMost => order.is_le(),
                    Comparison::Greater => order.is_gt(),
                    Comparison::AtLeast => order.is_ge(),
                })
            }
            Expression::StartsWith(pair) => Value::Condition(matches!(
                (self.value(&pair[0])?, self.value(&pair[1])?),
                (Value::Text(text), Value::Text(start)) if text.starts_with(&*start)
            )),
            Expression::In(items) => {
                let values = self.values(items)?;
                Value::Condition(values.split_first().is_some_and(|(one, all)| all.contains(one)))
            }
            Expression::If(parts) => {
                let [condition, then, otherwise] = &**parts;
                self.value(if self.holds(condition)? { then } else { otherwise })?
            }
            Expression::Has(value) => Value::Condition(self.optional(value)?.is_some()),
            Expression::Default(pair) => match self.optional(&pair[0])? {
                Some(value) => value,
                None => self.value(&pair[1])?,
            },
        })
    }
}
