//! A record's fields as a usage file would give them, for people to read.

use std::collections::{BTreeMap, BTreeSet};

use super::fraction::GpuFraction;
use super::usage::{NumberField, TextField, Usage, pairs};
use crate::words::excerpt;

impl Usage {
    /// Every field that the record has, but for its id.
    pub fn fields(&self, row: usize) -> BTreeMap<String, String> {
        let span = self.span(row);
        let mut fields = BTreeMap::from([
            ("start".to_owned(), span.start.to_string()),
            ("end".to_owned(), span.end.to_string()),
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
        for field in NumberField::ALL {
            let Some(number) = self.quantity(*field, row) else { continue };
            let (name, text) = match field {
                NumberField::FractionBelow => continue,
                NumberField::FractionAbove => {
                    let whole = |field| self.number(field, row).unwrap_or(1);
                    let fraction = GpuFraction {
                        numerator: whole(NumberField::FractionAbove),
                        denominator: whole(NumberField::FractionBelow),
                    };
                    ("gpu_fraction", fraction.to_string())
                }
                _ => (field.name(), number.to_string()),
            };
            fields.insert(name.to_owned(), text);
        }
        fields
    }

    /// The first few fields in which `other`'s record differs from the record in `row`.
    pub fn differences(&self, row: usize, other: &Self, other_row: usize) -> String {
        let before = self.fields(row);
        let after = other.fields(other_row);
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
