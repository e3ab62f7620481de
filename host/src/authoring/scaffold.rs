//! `policy new`: a small working policy, with the SDK inside it so that it builds anywhere, and to
//! the same bytes in any folder.

use std::path::Path;

use chargebook_base::error::{Error, Result};
use chargebook_sdk::abi::Stage;

use crate::samples::write_new;

macro_rules! sdk {
    ($($file:literal)*) => {
        const SDK: &[(&str, &str)] = &[$((concat!("sdk/src/", $file), include_str!(concat!("../../sdk-src/", $file)))),*];
    };
}

sdk! {
    "abi/manifest.rs" "abi/mod.rs" "abi/reader.rs" "abi/writer.rs" "adjust.rs" "allocate.rs"
    "answers.rs" "arena.rs" "context.rs" "date.rs" "decimal.rs" "error.rs" "guest.rs" "lib.rs"
    "name.rs" "number.rs" "policy.rs" "price.rs" "request.rs" "testing/mod.rs"
    "testing/params.rs" "testing/report.rs" "testing/slices.rs" "testing/usage.rs"
}

macro_rules! templates {
    ($stage:literal) => {
        [
            ("src/lib.rs", include_str!(concat!("templates/", $stage, "/lib.rs.in"))),
            ("tests/policy.rs", include_str!(concat!("templates/", $stage, "/policy.rs.in"))),
            ("cases.toml", include_str!(concat!("templates/", $stage, "/cases.toml"))),
            ("Cargo.toml", include_str!("templates/Cargo.toml.in")),
            ("sdk/Cargo.toml", include_str!("templates/sdk.Cargo.toml.in")),
            (".gitignore", "/target\n"),
        ]
    };
}

/// Returns the files that are the author's to edit. The policy is named after its folder.
pub fn scaffold(folder: &Path, stage: Stage) -> Result<Vec<&'static str>> {
    let full = std::path::absolute(folder).map_err(Error::io("create", folder))?;
    let name =
        full.file_name().map(|name| name.to_string_lossy().to_lowercase()).unwrap_or_default();
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if !is_plain
        || name.len() > 64
        || ["serde", "schemars", "chargebook-sdk"].contains(&name.as_str())
    {
        return Err(Error::new(
            format!("`{name}` cannot name a policy"),
            "name the folder with up to 64 letters, digits and hyphens, as in priority-surcharge",
        ));
    }
    let templates = match stage {
        Stage::Price => templates!("price"),
        Stage::Adjust => templates!("adjust"),
        Stage::Allocate => templates!("allocate"),
    };
    let own = templates.map(|(file, text)| {
        (file, text.replace("@NAME@", &name).replace("@VERSION@", env!("CARGO_PKG_VERSION")))
    });
    let files: Vec<(&str, &str)> =
        own.iter().map(|(file, text)| (*file, text.as_str())).chain(SDK.iter().copied()).collect();
    write_new(folder, &files)?;
    Ok(vec!["src/lib.rs", "tests/policy.rs", "cases.toml"])
}
