//! Admission: what a module must be before any of it is compiled.

use std::sync::Arc;

use chargebook_format::blob::Hash;
use chargebook_format::words::{excerpt, grouped};
use chargebook_sdk::abi::{MANIFEST_SECTION, Manifest, VERSION};
use wasmparser::ValType::{self, I32, I64};
use wasmparser::types::{EntityType, Types};
use wasmparser::{Parser, Payload, Validator, WasmFeatures};

use crate::limits::{
    FUNCTION_BYTES, FUNCTION_LOCALS, FUNCTIONS, GLOBALS, MANIFEST_BYTES, MEMORY_BYTES,
    MODULE_BYTES, TABLE_ELEMENTS,
};
use crate::manifest;
use crate::refusal::{Refusal, refusal};

/// WebAssembly 2.0 without vectors or references to host values. This list is part of ABI 1.
pub(super) const FEATURES: WasmFeatures = WasmFeatures::FLOATS
    .union(WasmFeatures::MUTABLE_GLOBAL)
    .union(WasmFeatures::SIGN_EXTENSION)
    .union(WasmFeatures::SATURATING_FLOAT_TO_INT)
    .union(WasmFeatures::MULTI_VALUE)
    .union(WasmFeatures::BULK_MEMORY)
    .union(WasmFeatures::REFERENCE_TYPES);

fn at_most(what: &str, found: u64, limit: usize) -> Result<(), Refusal> {
    if found <= limit as u64 {
        return Ok(());
    }
    let found = grouped(&found.to_string());
    let limit = grouped(&limit.to_string());
    let cause = format!("it has {found} {what}, and the limit is {limit}");
    Err(Refusal {
        cause,
        remedy: "make it smaller: build with optimisation, and put data in a table",
    })
}

/// A module that passed admission. No other module is compiled.
#[derive(Clone, Debug)]
pub struct Admitted {
    bytes: Arc<[u8]>,
    hash: Hash,
    manifest: Arc<Manifest>,
}

impl Admitted {
    pub fn new(bytes: &[u8]) -> Result<Self, Refusal> {
        Self::of(bytes, &inspect(bytes)?)
    }

    /// For a module of this release's own, whose tests admit it in full. The module is spared validation,
    /// which takes nearly all of the time, and which compiling does again.
    pub fn standard(bytes: &[u8]) -> Result<Self, Refusal> {
        Self::of(bytes, &check_sections(bytes)?)
    }

    fn of(bytes: &[u8], manifests: &[&[u8]]) -> Result<Self, Refusal> {
        let manifest = match manifests {
            [json] => manifest::parse(json)?,
            [] => return Err(refusal(format!("it has no `{MANIFEST_SECTION}` section"))),
            _ => return Err(refusal("it has more than one manifest")),
        };
        Ok(Self { bytes: bytes.into(), hash: Hash::of(bytes), manifest: Arc::new(manifest) })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn hash(&self) -> Hash {
        self.hash
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }
}

/// Checks all but the manifest, and returns the manifest sections.
pub(super) fn inspect(bytes: &[u8]) -> Result<Vec<&[u8]>, Refusal> {
    let manifests = check_sections(bytes)?;
    check_exports(&Validator::new_with_features(FEATURES).validate_all(bytes).map_err(invalid)?)?;
    Ok(manifests)
}

fn invalid(cause: wasmparser::BinaryReaderError) -> Refusal {
    refusal(format!("it is not valid under ABI {VERSION}: {}", excerpt(cause.message(), 200)))
}

fn check_sections(bytes: &[u8]) -> Result<Vec<&[u8]>, Refusal> {
    at_most("bytes", bytes.len() as u64, MODULE_BYTES)?;
    if !Parser::is_core_wasm(bytes) {
        return Err(refusal("it is not a core WebAssembly module"));
    }
    let mut manifests = Vec::new();
    for payload in Parser::new(0).parse_all(bytes) {
        match payload.map_err(invalid)? {
            Payload::ImportSection(imports) => {
                if let Some(import) = imports.into_imports().next() {
                    let import = import.map_err(invalid)?;
                    let name = excerpt(&format!("{}.{}", import.module, import.name), 100);
                    return Err(refusal(format!(
                        "it imports `{name}`, and a policy may import nothing"
                    )));
                }
            }
            Payload::StartSection { .. } => return Err(refusal("it has a start function")),
            Payload::TypeSection(types) => at_most("types", types.count().into(), FUNCTIONS)?,
            Payload::FunctionSection(all) => at_most("functions", all.count().into(), FUNCTIONS)?,
            Payload::GlobalSection(all) => at_most("globals", all.count().into(), GLOBALS)?,
            Payload::ElementSection(all) => {
                at_most("element segments", all.count().into(), GLOBALS)?
            }
            Payload::DataSection(all) => at_most("data segments", all.count().into(), FUNCTIONS)?,
            Payload::TableSection(tables) => {
                at_most("tables", tables.count().into(), 1)?;
                for table in tables {
                    at_most("table elements", table.map_err(invalid)?.ty.initial, TABLE_ELEMENTS)?;
                }
            }
            Payload::MemorySection(memories) => {
                for memory in memories {
                    let bytes = memory.map_err(invalid)?.initial.saturating_mul(1 << 16);
                    at_most("bytes of initial memory", bytes, MEMORY_BYTES)?;
                }
            }
            Payload::CodeSectionEntry(body) => {
                at_most("bytes in one function", body.as_bytes().len() as u64, FUNCTION_BYTES)?;
                let mut locals = 0;
                for group in body.get_locals_reader().map_err(invalid)? {
                    locals += u64::from(group.map_err(invalid)?.0);
                }
                at_most("locals in one function", locals, FUNCTION_LOCALS)?;
            }
            Payload::CustomSection(section) if section.name() == MANIFEST_SECTION => {
                at_most("bytes of manifest", section.data().len() as u64, MANIFEST_BYTES)?;
                manifests.push(section.data());
            }
            _ => {}
        }
    }
    Ok(manifests)
}

/// A function that a module exports for the host to call.
struct AbiFunction {
    name: &'static str,
    params: &'static [ValType],
    result: ValType,
    is_required: bool,
}

const ABI_FUNCTIONS: [AbiFunction; 3] = [
    AbiFunction { name: "chargebook_alloc", params: &[I32], result: I32, is_required: true },
    AbiFunction { name: "chargebook_call", params: &[I32, I32], result: I64, is_required: true },
    AbiFunction { name: "chargebook_panic", params: &[], result: I64, is_required: false },
];

fn check_exports(types: &Types) -> Result<(), Refusal> {
    let export = |wanted: &str| types.as_ref().core_exports()?.find(|(name, _)| *name == wanted);
    if !matches!(export("memory"), Some((_, EntityType::Memory(_)))) {
        return Err(refusal("it does not export its memory as `memory`"));
    }
    for AbiFunction { name, params, result, is_required } in ABI_FUNCTIONS {
        let fits = match export(name) {
            Some((_, EntityType::Func(id))) => {
                let function = types[id].unwrap_func();
                function.params() == params && function.results() == [result]
            }
            Some(_) => false,
            None => !is_required,
        };
        if !fits {
            return Err(refusal(format!(
                "it does not export `{name}` with the type that the ABI gives"
            )));
        }
    }
    Ok(())
}
