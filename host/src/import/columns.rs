//! Which field a heading or a JSON key names.

use chargebook_engine::rules::name_fault;
use chargebook_engine::words::nearest;

use super::cells::{Cell, fault, label_name};

/// The most fields that any kind of file has.
pub const MAX_FIELDS: usize = 24;

pub struct Schema {
    /// What such a file holds, as in "a usage file".
    pub kind: &'static str,
    pub fields: &'static [&'static str],
    /// How many of the first fields are required.
    pub required: usize,
    /// Whether it has labels and measures.
    pub open: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Column {
    Field(usize),
    Label(String),
    Measure(String),
    Ignored,
}

/// `Cost Centre` and `costCenter` are both `costcenter`.
fn squeezed(heading: &str) -> String {
    heading
        .to_lowercase()
        .replace([' ', '_', '-'], "")
        .replace("centre", "center")
        .replace("isation", "ization")
}

impl Schema {
    pub fn field(&self, heading: &str) -> Option<usize> {
        let exact = self.fields.iter().position(|field| *field == heading);
        exact.or_else(|| {
            Some(squeezed(heading))
                .and_then(|heading| self.fields.iter().position(|field| squeezed(field) == heading))
        })
    }

    /// A near miss of a field that the file `lacks` is refused: ignoring it would bill a default.
    pub fn column(&self, heading: &str, lacks: impl Fn(usize) -> bool) -> Cell<Column> {
        if let Some(field) = self.field(heading) {
            return Ok(Column::Field(field));
        }
        if let Some((prefix, name)) = heading.split_once('.').filter(|_| self.open) {
            match nearest(prefix.trim(), ["label", "measure"]) {
                Some(meant) if label_name(prefix).trim_end_matches('s') != meant => {
                    return Err(fault(
                        heading,
                        "is no column",
                        format!("did you mean `{meant}.{name}`?"),
                    ));
                }
                Some("label") => return own_name(name).map(Column::Label),
                Some(_) => return own_name(name).map(Column::Measure),
                None => {}
            }
        }
        let (typed, fields) = (squeezed(heading), self.fields.iter().enumerate());
        let near = |field: &str| {
            let (field, slips) = (squeezed(field), if field.len() < 8 { 1 } else { 2 });
            field.len() > 2 && strsim::damerau_levenshtein(&typed, &field) <= slips
        };
        match fields
            .filter(|_| typed.len() < 40)
            .find(|(index, field)| lacks(*index) && near(field))
        {
            Some((_, meant)) => Err(fault(
                heading,
                format_args!("is no column, and is close to `{meant}`"),
                format!("rename it to `{meant}`, or to something unlike it"),
            )),
            None => Ok(Column::Ignored),
        }
    }

    pub fn ignoring(&self, file: &str, heading: &str) -> String {
        let hint = if self.open {
            format!("; name it `label.{heading}` to keep it")
        } else {
            String::new()
        };
        format!("{file}: column `{heading}` is not part of {} and is ignored{hint}", self.kind)
    }
}

pub fn own_name(name: &str) -> Cell<String> {
    let key = label_name(name);
    name_fault(&key).map_or(Ok(key), |cause| Err(fault(name, cause, "rename it")))
}
