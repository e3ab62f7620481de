//! The columns of a usage file.

use crate::files::rows::schema::{Schema, TellingColumn, Totals};

/// Declares the schema, and a constant for the place of each field in it.
macro_rules! fields {
    ($($constant:ident $name:literal)*) => {
        #[expect(non_camel_case_types, clippy::upper_case_acronyms, reason = "they number the constants")]
        enum Place { $($constant),* }
        $(pub const $constant: usize = Place::$constant as usize;)*
        pub const SCHEMA: Schema = Schema {
            kind: "a usage file",
            fields: &[$($name),*],
            required: 4,
            has_labels: true,
            telling_columns: TELLING_COLUMNS,
            totals: Totals::Streamed(&[ID, SKU]),
            ..Schema::PLAIN
        };
    };
}

fields! {
    ID "id" START "start" END "end" SKU "sku" COST_CENTER "cost_center"
    GPU_COUNT "gpu_count" GPU_FRACTION "gpu_fraction"
    MEMORY_REQUEST "memory_request" MEMORY_LIMIT "memory_limit" MEMORY_USED "memory_used"
    UTILIZATION "utilization" COMPUTE_MODE "compute_mode" CLASS "class"
    ENERGY_KWH "energy_kwh" ENERGY_BOUNDARY "energy_boundary" TASKS "tasks" FAILED_TASKS "failed_tasks"
    QUANTITY "quantity" UNIT "unit" WORKLOAD "workload" DEVICE "device" NODE "node" CLUSTER "cluster"
}

const TELLING_COLUMNS: &[TellingColumn] = &[
    TellingColumn {
        headings: &["gpuhours", "gpuhrs", "gpuminutes", "gpuseconds", "qty"],
        unless: &[GPU_COUNT, GPU_FRACTION, MEMORY_REQUEST, MEMORY_LIMIT, QUANTITY],
        cause: "is no column, so each record would be billed as one whole GPU from start to end",
        remedy: "give `gpu_count` and `gpu_fraction`, or `quantity`; or ignore it under [[files]] in book.toml",
    },
    TellingColumn {
        headings: &["spot", "isspot", "preemptible", "ispreemptible", "capacitytype"],
        unless: &[CLASS],
        cause: "is no column, so each record would be billed as on-demand",
        remedy: "map it to `class` with `values`, or ignore it, under [[files]] in book.toml",
    },
];

/// The fields that only a record of GPU time has.
pub const GPU_FIELDS: [usize; 7] =
    [GPU_COUNT, GPU_FRACTION, MEMORY_REQUEST, MEMORY_LIMIT, MEMORY_USED, UTILIZATION, COMPUTE_MODE];
