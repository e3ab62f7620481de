//! The `formula` policy.
//!
//! Text becomes tokens, then a syntax tree, and once checked an expression.

mod check;
mod expression;
mod field;
mod function;
mod kind;
mod mistake;
mod syntax;
mod table;
mod token;
mod value;

use chargebook_sdk::prelude::*;

use check::{Checker, Role};
use expression::{Expression, Scope};
use field::Source;
use table::Lookup;
use value::Gap;

const HOLDS: &str = "its condition holds";
const FAILS: &str = "its condition does not hold";
const UNCOVERED: &str = "this is a base step, and the condition of no rule holds";

const MAX_RULES: usize = 32;

/// Charges quantity x rate wherever a condition holds, each written as an expression.
///
/// A missing value, a division by zero or an overflow leaves the usage unrated.
#[derive(Deserialize, JsonSchema)]
pub struct Formula {
    /// Every rule is tried on every slice, and none sees what another charged.
    rules: Vec<Written>,
    /// Whether this step gives usage its first price, as a rate card does. If so, usage to which no
    /// rule applies is unrated.
    #[serde(default)]
    base: bool,
    #[serde(skip)]
    checked: Vec<Checked>,
    #[serde(skip)]
    lookups: Vec<Lookup>,
}

#[derive(Deserialize, JsonSchema)]
struct Written {
    /// The rule's name on the statement.
    name: String,
    /// A condition, such as `default(label.queue, '') == 'urgent'`. The default is `true`.
    when: Option<String>,
    /// What is charged for, such as `quantity`, `amount_so_far` or `portion.tokens / 1000`. It must
    /// add up over a record's hourly slices.
    quantity: String,
    /// The price of one unit, such as `0.25` or `lookup('tariff', 'price', hour = time)`. A negative
    /// rate gives a credit.
    rate: String,
    /// The unit of the quantity. The default is the usage's own for `quantity`, money for
    /// `amount_so_far`, and otherwise `units`.
    unit: Option<String>,
}

struct Checked {
    name: String,
    when: Expression,
    quantity: Expression,
    rate: Expression,
}

impl Policy for Formula {
    const RULES: &[Rule] = &[];
    const REASONS: &[&str] = &[
        HOLDS,
        FAILS,
        UNCOVERED,
        Gap::Field.reason(),
        Gap::Label.reason(),
        Gap::Measure.reason(),
        Gap::Row.reason(),
        Gap::Cell.reason(),
        Gap::NotANumber.reason(),
        Gap::Ambiguous.reason(),
        Gap::DivisionByZero.reason(),
        Gap::Overflow.reason(),
    ];

    fn setup(&mut self, setup: &mut Setup) -> Result<()> {
        if !(1..=MAX_RULES).contains(&self.rules.len()) {
            return Err(Error::new(format!("give from 1 to {MAX_RULES} rules")).at("rules"));
        }
        let mut checker = Checker::default();
        for (index, rule) in self.rules.iter().enumerate() {
            let refuse = |key, cause| Error::new(cause).at(format!("rules[{index}].{key}"));
            for (key, name) in [("name", Some(&rule.name)), ("unit", rule.unit.as_ref())] {
                name.map_or(Ok(()), |name| mistake::check_name(name))
                    .map_err(|cause| refuse(key, cause))?;
            }
            if let Some(first) = self.checked.iter().position(|other| other.name == rule.name) {
                return Err(refuse(
                    "name",
                    format!("rules[{first}] has this name; choose another"),
                ));
            }
            let mut check = |key, text: &str, role| {
                checker.expression(text, role).map_err(|mistake| refuse(key, mistake.to_string()))
            };
            let checked = Checked {
                name: rule.name.clone(),
                when: check("when", rule.when.as_deref().unwrap_or("true"), Role::When)?,
                quantity: check("quantity", &rule.quantity, Role::Quantity)?,
                rate: check("rate", &rule.rate, Role::Rate)?,
            };
            let unit = match &checked.quantity {
                Expression::Read(Source::Field(field)) => field.unit(),
                _ => None,
            };
            setup.named_rule(&rule.name, rule.unit.as_deref().or(unit).unwrap_or("units"));
            self.checked.push(checked);
        }
        checker.sources.iter().for_each(|source| source.declare(setup));
        checker.lookups.iter().for_each(|lookup| setup.read_table(lookup.table()));
        self.lookups = checker.lookups;
        if self.base {
            setup.base();
        }
        Ok(())
    }
}

impl Checked {
    /// The quantity and the rate, if the condition holds.
    fn terms(&self, scope: &Scope) -> Result<Option<(Decimal, Decimal)>, Gap> {
        if !scope.holds(&self.when)? {
            return Ok(None);
        }
        let quantity = scope.number(&self.quantity)?;
        let rate = scope.number(&self.rate)?;
        quantity.checked_mul(rate).ok_or(Gap::Overflow)?;
        Ok(Some((quantity, rate)))
    }
}

impl Price for Formula {
    fn price(&self, slice: &Slice, rules: &mut Rules) -> Result<()> {
        self.lookups.iter().try_for_each(|lookup| lookup.index_once(slice.context()))?;
        let scope = Scope { slice, lookups: &self.lookups };
        let mut covered = !self.base;
        for (index, rule) in self.checked.iter().enumerate() {
            let terms = rule.terms(&scope);
            covered |= terms != Ok(None);
            match terms {
                Ok(Some((quantity, rate))) => rules.apply(&rule.name, HOLDS, quantity, rate)?,
                Ok(None) if covered || index + 1 < self.checked.len() => {
                    rules.skip(&rule.name, FAILS)?;
                }
                Ok(None) => rules.unrated(&rule.name, UNCOVERED)?,
                Err(gap) => rules.unrated(&rule.name, gap.reason())?,
            }
        }
        Ok(())
    }
}

export!(Price for Formula);
