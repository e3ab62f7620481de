//! Which field a heading or a JSON key names.

use chargebook_format::rules::name_fault;
use chargebook_format::words::nearest;

use crate::files::bytes::text::squeezed;
use crate::files::cells::{CellResult, fault, label_name};

/// The most fields that any kind of file has.
pub const MAX_FIELDS: usize = 24;

pub struct Schema {
    /// What such a file holds, as in "a usage file".
    pub kind: &'static str,
    pub fields: &'static [&'static str],
    /// How many of the first fields are required.
    pub required: usize,
    /// Whether a file may add labels and measures of its own.
    pub has_labels: bool,
    /// Whether the format is another system's, so that most of its columns are not for us.
    pub is_foreign: bool,
    /// Other headings for a field, as `squeezed` gives them, with no full stops.
    pub aliases: &'static [(usize, &'static [&'static str])],
    /// A required field, and the fields that together may take its place.
    pub stand_ins: &'static [(usize, &'static [usize])],
    pub telling_columns: &'static [TellingColumn],
    pub totals: Totals,
}

/// A column that is none of ours, and shows that the file means more than our columns say.
pub struct TellingColumn {
    /// Its usual headings, as `squeezed` gives them.
    pub headings: &'static [&'static str],
    /// The column is harmless in a file that has any of these fields.
    pub unless: &'static [usize],
    pub cause: &'static str,
    pub remedy: &'static str,
}

/// The usual headings of a column that says when something ends.
pub const END_HEADINGS: &[&str] = &["until", "to", "end", "enddate", "validto", "validuntil"];

/// What becomes of a row that calls itself a total.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Totals {
    /// The file is held whole, so the row is compared with the others.
    Checked,
    /// The file is streamed. The row is passed over if it lacks a required cell, and otherwise
    /// refused if one of these fields has the label.
    Streamed(&'static [usize]),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Column {
    Field(usize),
    Label(String),
    Measure(String),
    Ignored,
}

/// Other names for the fields whose default would be billed in silence.
const SYNONYMS: [(&str, &[&str]); 2] = [
    (
        "gpu_count",
        &[
            "gpus",
            "ngpus",
            "numgpu",
            "numgpus",
            "numberofgpus",
            "#gpus",
            "gpuqty",
            "gpuquantity",
            "allocatedgpus",
            "gpusallocated",
            "requestedgpus",
            "gpusrequested",
        ],
    ),
    ("gpu_fraction", &["fraction", "gpufrac", "gpushare", "gpumilli", "gpupercent"]),
];

/// Common headings that are near a field by chance.
const COMMON_HEADINGS: [&str; 5] = ["note", "mode", "code", "tool", "gpucost"];

impl Schema {
    /// What most kinds of file have in common.
    pub const PLAIN: Self = Self {
        kind: "",
        fields: &[],
        required: 0,
        has_labels: false,
        is_foreign: false,
        aliases: &[],
        stand_ins: &[],
        telling_columns: &[],
        totals: Totals::Checked,
    };

    /// The fields that together may take the place of a required one. Most have none.
    pub fn stand_ins_for(&self, field: usize) -> &'static [usize] {
        let found = self.stand_ins.iter().find(|(required, _)| *required == field);
        found.map_or(&[], |(_, stand_ins)| stand_ins)
    }

    /// The required field whose place `field` may take.
    pub fn stood_in_for(&self, field: usize) -> Option<usize> {
        let found = self.stand_ins.iter().find(|(_, stand_ins)| stand_ins.contains(&field));
        found.map(|(required, _)| *required)
    }

    pub fn field(&self, heading: &str) -> Option<usize> {
        let exact = self.fields.iter().position(|field| *field == heading);
        exact.or_else(|| {
            let heading = squeezed(heading);
            let is_named = |field: &&str| {
                let letters = field.bytes().filter(|byte| *byte != b'_');
                letters.map(|byte| byte.to_ascii_lowercase()).eq(heading.bytes())
            };
            self.fields.iter().position(is_named).or_else(|| {
                let heading = heading.replace('.', "");
                let alias = self.aliases.iter().find(|(_, names)| names.contains(&&*heading));
                alias.map(|(field, _)| *field)
            })
        })
    }

    /// A near miss of a field that the file `lacks` is refused: ignoring it would bill a default.
    pub fn column(&self, heading: &str, lacks: impl Fn(usize) -> bool) -> CellResult<Column> {
        if let Some(field) = self.field(heading) {
            return Ok(Column::Field(field));
        }
        if self.has_labels
            && let Some(column) = label_or_measure(heading)?
        {
            return Ok(column);
        }
        // A field with a unit beside it, as in `GPU fraction (%)`, is not in our unit.
        let name = heading.split(['(', '[', '%']).next().unwrap_or(heading);
        let spellings = [heading, name].map(squeezed);
        let near = |field: &str| spellings.iter().any(|typed| is_near(typed, field));
        let is_needed = |field: usize| lacks(field) && self.stood_in_for(field).is_none_or(&lacks);
        let mut near_fields = self.fields.iter().enumerate().filter(|(_, field)| near(field));
        if let Some((_, meant)) = near_fields.find(|(index, _)| is_needed(*index)) {
            let remedy = if name == heading {
                format!("rename it to `{meant}`, or map or ignore it under [[files]] in book.toml")
            } else if *meant == "amount" {
                "map it to `amount` under [[files]] in book.toml, with a `value` for `currency` if it is in another one".to_owned()
            } else {
                format!(
                    "map it to `{meant}` under [[files]] in book.toml, with its unit, or ignore it there"
                )
            };
            let cause = format_args!("is no column, and is close to `{meant}`");
            return Err(fault(heading, cause, remedy));
        }
        let is_telling = |column: &&TellingColumn| {
            spellings.iter().any(|typed| column.headings.contains(&typed.as_str()))
                && column.unless.iter().all(|field| lacks(*field))
        };
        match self.telling_columns.iter().find(is_telling) {
            Some(column) => Err(fault(heading, column.cause, column.remedy)),
            None => Ok(Column::Ignored),
        }
    }

    /// The warning that a column is ignored.
    pub fn ignored_warning(&self, file: &str, heading: &str) -> String {
        let hint = if self.has_labels {
            format!("; name it `label.{heading}` to keep it")
        } else {
            String::new()
        };
        format!("{file}: column `{heading}` is not part of {} and is ignored{hint}", self.kind)
    }
}

/// The column of a heading such as `label.team` or `Measure tokens`.
fn label_or_measure(heading: &str) -> CellResult<Option<Column>> {
    if let Some((prefix, name)) = heading.split_once('.') {
        match nearest(prefix.trim(), ["label", "measure"]) {
            Some(meant) if label_name(prefix).trim_end_matches('s') != meant => {
                let remedy = format!("did you mean `{meant}.{name}`?");
                return Err(fault(heading, "is no column", remedy));
            }
            Some("label") => return Ok(Some(Column::Label(own_name(name)?))),
            Some(_) => return Ok(Some(Column::Measure(own_name(name)?))),
            None => {}
        }
    }
    let Some((prefix, name)) = heading.split_once([' ', ':', '_', '-']) else { return Ok(None) };
    Ok(match label_name(prefix).as_str() {
        "label" => Some(Column::Label(own_name(name)?)),
        "measure" => Some(Column::Measure(own_name(name)?)),
        _ => None,
    })
}

/// Whether a squeezed heading is another name for a field, or a misspelling of it.
fn is_near(typed: &str, field: &str) -> bool {
    if COMMON_HEADINGS.contains(&typed) {
        return false;
    }
    if SYNONYMS.iter().any(|(meant, others)| *meant == field && others.contains(&typed)) {
        return true;
    }
    let own = squeezed(field);
    let slips = if field.len() < 8 { 1 } else { 2 };
    own.len() > 2
        && typed.len().abs_diff(own.len()) <= slips
        && strsim::damerau_levenshtein(typed, &own) <= slips
}

/// The name of a label, a measure or a table's column.
pub fn own_name(name: &str) -> CellResult<String> {
    let key = label_name(name);
    name_fault(&key).map_or(Ok(key), |cause| Err(fault(name, cause, "rename it")))
}
