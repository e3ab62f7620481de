//! Policies, as their manifests describe them.

use crate::cell::cells;
use chargebook_app::rules::modules::{Description, Module};
use serde_json::Value as Json;

use super::{Grid, Page, Printable};

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn list_rows(policies: &[Description]) -> impl Iterator<Item = [String; 3]> {
    policies.iter().map(|Description { manifest, .. }| {
        cells![
            manifest.name,
            manifest.stage.name(),
            one_line(manifest.about.split("\n\n").next().unwrap_or_default())
        ]
    })
}

impl Printable for Vec<Description> {
    fn page(&self, page: &mut Page) {
        page.grid(&Grid::new(["Policy", "Stage", "What it does"], list_rows(self)));
    }

    fn grid(&self) -> Grid {
        Grid::new(["name", "stage", "about"], list_rows(self))
    }
}

fn kind(schema: &Json) -> String {
    let branches = schema["oneOf"]
        .as_array()
        .or(schema["anyOf"].as_array())
        .into_iter()
        .flatten()
        .map(|branch| &branch["const"]);
    let choices: Vec<&str> = schema["enum"]
        .as_array()
        .into_iter()
        .flatten()
        .chain(branches)
        .filter_map(Json::as_str)
        .collect();
    let name = schema["type"].as_str().or(schema["type"][0].as_str());
    match (name, schema["format"].as_str()) {
        _ if !choices.is_empty() => choices.join(" | "),
        (Some("array"), _) => format!("list of {}", kind(&schema["items"])),
        (Some("object"), _) if schema["additionalProperties"].is_object() => {
            format!("table of {}", kind(&schema["additionalProperties"]))
        }
        (Some("object"), _) => "table".to_owned(),
        (Some("string"), format) => format.unwrap_or("text").to_owned(),
        (name, _) => name.unwrap_or("any").to_owned(),
    }
}

struct Parameter {
    path: String,
    kind: String,
    is_required: bool,
    about: String,
}

/// Adds the schema's parameters to `rows`, the required ones first.
fn parameters(schema: &Json, prefix: &str, rows: &mut Vec<Parameter>) {
    let is_required = |name: &str| {
        schema["required"]
            .as_array()
            .is_some_and(|names| names.iter().any(|required| required == name))
    };
    let mut properties: Vec<_> = schema["properties"].as_object().into_iter().flatten().collect();
    properties.sort_by_key(|(name, _)| !is_required(name));
    for (name, property) in properties {
        let about = one_line(property["description"].as_str().unwrap_or_default());
        rows.push(Parameter {
            path: format!("{prefix}{name}"),
            kind: kind(property),
            is_required: is_required(name),
            about,
        });
        parameters(property, &format!("{prefix}{name}."), rows);
        parameters(&property["items"], &format!("{prefix}{name}[]."), rows);
    }
}

fn all_parameters(description: &Description) -> Vec<Parameter> {
    let mut rows = Vec::new();
    parameters(&description.manifest.params, "", &mut rows);
    rows
}

impl Printable for Description {
    fn page(&self, page: &mut Page) {
        let manifest = &self.manifest;
        page.section(format!("{} {}", manifest.name, manifest.version));
        page.lines(manifest.about.lines());
        let (source, compiler) =
            manifest.build.clone().map(|build| (build.source, build.compiler)).unwrap_or_default();
        let notes = [(manifest.base, ", a base step"), (manifest.needs_for, ", needs `for`")];
        let notes: String =
            notes.into_iter().filter_map(|(holds, note)| holds.then_some(note)).collect();
        let rules = manifest
            .rules
            .iter()
            .map(|rule| format!("{} (on each {})", rule.name, rule.on.name()))
            .collect::<Vec<_>>()
            .join(", ");
        page.line("");
        page.facts([
            ("Stage", format!("{}{notes}", manifest.stage.name())),
            ("Rules", if rules.is_empty() { "named by its parameters".to_owned() } else { rules }),
            ("Module hash", self.hash.to_string()),
            ("Source digest", source),
            ("Compiler", compiler),
        ]);
        page.section("Parameters");
        for Parameter { path, kind, is_required, about } in all_parameters(self) {
            page.line(format!("  {path} ({kind}{})", if is_required { ", required" } else { "" }));
            page.facts([("  ", about)]);
        }
        page.section("Reasons that it may give");
        page.lines(manifest.reasons.iter().map(|reason| format!("  {reason}")));
    }

    fn grid(&self) -> Grid {
        let rows = all_parameters(self).into_iter().map(|parameter| {
            let required = if parameter.is_required { "yes" } else { "no" };
            cells![parameter.path, parameter.kind, required, parameter.about]
        });
        Grid::new(["parameter", "kind", "required", "about"], rows)
    }
}

impl Printable for Module {
    fn page(&self, page: &mut Page) {
        page.line(format!(
            "{} is admitted: {} {}, for the {} stage",
            self.path, self.name, self.version, self.stage
        ));
        page.facts([
            ("Module hash", self.hash.to_string()),
            ("Source digest", self.source.clone().unwrap_or_default()),
            ("Compiler", self.compiler.clone().unwrap_or_default()),
        ]);
    }

    fn grid(&self) -> Grid {
        let row = cells![self.path, self.name, self.version, self.stage, self.hash];
        Grid::new(["path", "name", "version", "stage", "hash"], [row])
    }
}
