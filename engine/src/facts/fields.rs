//! A record's fields as a usage file would give them, for people to read.

use std::collections::{BTreeMap, BTreeSet};

use chargebook_sdk::Decimal;
use chargebook_sdk::abi::mul_div;

use super::{NumberField, TextField, Usage, pairs};
use crate::calendar::show_utc;
use crate::money::shown;
use crate::words::excerpt;

/// As a decimal if that is exact.
pub(crate) fn show_fraction((above, below): (i128, i128)) -> String {
    let one = Decimal::ONE.scaled();
    match mul_div(above, one, below) {
        Some(scaled) if scaled * below == above * one => shown(scaled).to_string(),
        _ => format!("{above}/{below}"),
    }
}

impl Usage {
    /// Every field that the record has, but for its id.
    pub(crate) fn fields(&self, row: usize) -> BTreeMap<String, String> {
        let span = self.span(row);
        let mut fields = BTreeMap::from([
            ("start".to_owned(), show_utc(span.start)),
            ("end".to_owned(), show_utc(span.end)),
        ]);
        for field in TextField::ALL {
            let named = |prefix| {
                pairs(self.text(*field, row))
                    .map(move |(name, value)| (format!("{prefix}.{name}"), value.to_owned()))
            };
            match (field, self.text(*field, row)) {
                (_, "") => {}
                (TextField::Labels, _) => fields.extend(named("label")),
                (TextField::Measures, _) => fields.extend(named("measure")),
                (_, text) => _ = fields.insert(field.name().to_owned(), text.to_owned()),
            }
        }
        for (field, number) in
            NumberField::ALL.iter().filter_map(|field| Some((field, self.number(*field, row)?)))
        {
            let (name, text) = match field {
                NumberField::FractionBelow => continue,
                NumberField::FractionAbove => (
                    "gpu_fraction",
                    show_fraction((
                        number,
                        self.number(NumberField::FractionBelow, row).unwrap_or(1),
                    )),
                ),
                _ if field.is_whole() => (field.name(), number.to_string()),
                _ => (field.name(), shown(number).to_string()),
            };
            fields.insert(name.to_owned(), text);
        }
        fields
    }

    /// The first few fields in which `other`'s record differs from this one.
    pub fn differences(&self, row: usize, other: &Self, other_row: usize) -> String {
        let (before, after) = (self.fields(row), other.fields(other_row));
        let names: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
        let value =
            |value: Option<&String>| value.map_or("empty".to_owned(), |value| excerpt(value, 60));
        let differing =
            names.into_iter().filter(|name| before.get(*name) != after.get(*name)).take(3);
        let each = differing.map(|name| {
            format!("{name} was {} and is {}", value(before.get(name)), value(after.get(name)))
        });
        each.collect::<Vec<_>>().join("; ")
    }
}
