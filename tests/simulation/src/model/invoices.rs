//! What a close or a restatement invoices.

use std::collections::BTreeMap;

use super::exchange::Route;
use super::month::Month;
use super::number::{Number, half_even, ratio};
use super::rounding::fraction_of;
use super::{Books, Inputs, LineKey};
use crate::world::{BOOK_CURRENCY, Customer, Name, Parents, Pricing, Rules};

/// What is owed, or the difference of two such.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Amounts {
    /// These two are in the minor unit of the customer's currency, and the rest in cents.
    pub net: i64,
    pub tax: i64,
    /// By team. The markup is under the empty name.
    pub rows: BTreeMap<Name, i64>,
    pub book_tax: i64,
}

#[derive(Clone, Debug)]
pub struct Invoice {
    pub number: String,
    /// The number of the customer's first invoice for the month, if this is a later one.
    pub corrects: Option<String>,
    pub customer: Customer,
    route: Option<Route>,
    pub amounts: Amounts,
}

/// A close or a restatement, or a draft as if it were closed.
pub struct Closing<'a> {
    pub inputs: &'a Inputs,
    pub books: &'a Books,
    /// The customers that the month was closed with.
    pub at_close: &'a [Customer],
    /// What has been issued for the month.
    pub earlier: &'a [Invoice],
    /// The rules in force.
    pub today: &'a Rules,
    /// How many have been issued for all months.
    pub issued: usize,
}

fn has(customer: &Customer, team: Name, parents: &Parents) -> bool {
    customer.teams.iter().any(|unit| *unit == team || parents.contains(unit))
}

pub(super) fn block_without_rates(month: &Month<'_>, books: &mut Books) {
    for customer in &month.rules.customers {
        let currency = customer.pricing.currency;
        if currency == BOOK_CURRENCY || month.facts.invoice_conversions.contains_key(currency) {
            continue;
        }
        let subject = format!("customer {} in {currency}", customer.key);
        let mut is_idle = true;
        for (_, _, cents) in
            books.lines.each_part().filter(|(key, at, _)| has(customer, key.team, at))
        {
            books.blockers.add("no_rate", subject.clone(), &Number::ratio(cents, 100));
            is_idle = false;
        }
        books.blockers.idle_customers.extend(is_idle.then_some(subject));
    }
}

/// From cents to the minor unit of the customer's currency.
fn converted(cents: i64, currency: Name, route: Option<&Route>) -> i64 {
    let Some(route) = route else { return cents };
    half_even(
        &(route.convert(ratio(cents, 100)) * ratio(if currency == "JPY" { 1 } else { 100 }, 1)),
    )
}

fn owed(parts: &[(&LineKey, i64)], pricing: &Pricing, route: Option<&Route>) -> Amounts {
    let mut rows = BTreeMap::<Name, i64>::new();
    let (mut marked_up, mut drawn) = (0, 0);
    for (key, cents) in parts {
        *rows.entry(key.team).or_default() += cents;
        if !pricing.at_cost.contains(&key.pool) {
            *(if key.step == "credit" { &mut drawn } else { &mut marked_up }) += cents;
        }
    }
    if !pricing.at_cost.contains(&"credits") {
        marked_up = (marked_up + drawn).max(marked_up.min(0));
    }
    let charges: i64 = rows.values().sum();
    let book_net =
        half_even(&ratio(1000 * charges + pricing.markup.unwrap_or(0) * marked_up, 1000));
    rows.insert("", book_net - charges);
    let net = converted(book_net, pricing.currency, route);
    let tax = |amount| fraction_of(amount, pricing.tax.unwrap_or(0));
    Amounts { net, tax: tax(net), rows, book_tax: tax(book_net) }
}

impl Invoice {
    pub fn converted(&self, cents: i64) -> i64 {
        converted(cents, self.customer.pricing.currency, self.route.as_ref())
    }
}

impl Closing<'_> {
    /// Those of the month's rules, and then those that were invoiced for it and have left them.
    fn customers(&self) -> Vec<Customer> {
        let mut departed: BTreeMap<Name, &Customer> =
            self.earlier.iter().map(|it| (it.customer.key, &it.customer)).collect();
        let mut customers = self.inputs.rules.customers.clone();
        for customer in &mut customers {
            if let Some(last) = departed.remove(customer.key) {
                customer.pricing = last.pricing.clone();
            }
        }
        customers.extend(departed.into_values().cloned());
        customers
    }

    /// The model keeps no lines of nothing. So `has_lines` is asked whether a customer has any, if
    /// it has no others.
    pub fn invoices(&self, has_lines: impl Fn(Name) -> bool) -> Vec<Invoice> {
        let customers = self.customers();
        let payer = |team: Name, parents: &Parents| {
            let payer = customers.iter().find(|customer| has(customer, team, parents))?;
            let was_external = |old: &Customer| old.key == payer.key || has(old, team, parents);
            self.at_close.iter().any(was_external).then_some(payer.key)
        };
        let mut invoices = Vec::new();
        for customer in &customers {
            let all = self.books.lines.each_part();
            let own =
                all.filter(|(key, parents, _)| payer(key.team, parents) == Some(customer.key));
            let parts: Vec<_> = own.map(|(key, _, cents)| (key, cents)).collect();
            let earlier = || self.earlier.iter().filter(|it| it.customer.key == customer.key);
            let original = earlier().next();
            let route = match original {
                Some(original) => original.route.as_ref(),
                None => self.inputs.facts.invoice_conversions.get(customer.pricing.currency),
            };
            let mut amounts = owed(&parts, &customer.pricing, route);
            for Invoice { amounts: issued, .. } in earlier() {
                amounts.net -= issued.net;
                amounts.tax -= issued.tax;
                amounts.book_tax -= issued.book_tax;
                for (team, cents) in &issued.rows {
                    *amounts.rows.entry(team).or_default() -= cents;
                }
            }
            amounts.rows.retain(|_, cents| *cents != 0);
            let is_due = match original {
                Some(_) => amounts.net != 0,
                None => !parts.is_empty() || has_lines(customer.key),
            };
            invoices.extend(is_due.then(|| Invoice {
                number: String::new(),
                corrects: original.map(|original| original.number.clone()),
                customer: customer.clone(),
                route: route.cloned(),
                amounts,
            }));
        }
        invoices.sort_by_key(|invoice| invoice.customer.key);
        for (invoice, serial) in invoices.iter_mut().zip(self.issued + 1..) {
            invoice.number = format!("{}{serial:06}", self.today.invoice_prefix.unwrap());
        }
        invoices
    }
}
