//! Policies, as their manifests describe them.

use serde_json::Value as Json;

use super::{Grid, Page, Printable};
use crate::authoring::inspect::{Description, Module};

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn list_rows(policies: &[Description]) -> impl Iterator<Item = [String; 3]> {
    policies.iter().map(|Description { manifest, .. }| {
        [
            manifest.name.clone(),
            manifest.stage.name().to_owned(),
            one_line(manifest.about.split("\n\n").next().unwrap_or_default()),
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

/// Each parameter's path, kind, whether it is required, and meaning. The required come first.
fn parameters(schema: &Json, prefix: &str, rows: &mut Vec<[String; 4]>) {
    let is_required = |name: &str| {
        schema["required"]
            .as_array()
            .is_some_and(|names| names.iter().any(|required| required == name))
    };
    let mut properties: Vec<_> = schema["properties"].as_object().into_iter().flatten().collect();
    properties.sort_by_key(|(name, _)| !is_required(name));
    for (name, property) in properties {
        let about = one_line(property["description"].as_str().unwrap_or_default());
        rows.push([
            format!("{prefix}{name}"),
            kind(property),
            if is_required(name) { "yes" } else { "no" }.to_owned(),
            about,
        ]);
        parameters(property, &format!("{prefix}{name}."), rows);
        parameters(&property["items"], &format!("{prefix}{name}[]."), rows);
    }
}

impl Description {
    fn parameters(&self) -> Vec<[String; 4]> {
        let mut rows = Vec::new();
        parameters(&self.manifest.params, "", &mut rows);
        rows
    }
}

impl Printable for Description {
    fn page(&self, page: &mut Page) {
        let manifest = &self.manifest;
        page.section(format!("{} {}", manifest.name, manifest.version));
        manifest.about.lines().for_each(|line| page.line(line));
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
        for [path, kind, required, about] in self.parameters() {
            page.line(format!(
                "  {path} ({kind}{})",
                if required == "yes" { ", required" } else { "" }
            ));
            page.facts([("  ", about)]);
        }
        page.section("Reasons that it may give");
        manifest.reasons.iter().for_each(|reason| page.line(format!("  {reason}")));
    }

    fn grid(&self) -> Grid {
        Grid::new(["parameter", "kind", "required", "about"], self.parameters())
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
        let row = [&self.path, &self.name, &self.version, self.stage, &self.hash.to_string()]
            .map(str::to_owned);
        Grid::new(["path", "name", "version", "stage", "hash"], [row])
    }
}
