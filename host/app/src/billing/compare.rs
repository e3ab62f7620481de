//! `compare --with`: a period's facts under other rules. It posts nothing, and leaves the draft alone.

use std::collections::BTreeMap;

use chargebook_base::error::{Error, Result};
use chargebook_book::Book;
use chargebook_engine::program::Program;
use chargebook_format::EngineVersion;
use chargebook_format::blob::Hash;
use chargebook_format::calendar::{Calendar, Period};
use chargebook_format::facts::Table;
use chargebook_report::{Comparison, Side};
use chargebook_store::{Job, Task};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::compute::{Days, compute};
use crate::access::Access;
use crate::context::WholeTenant;
use crate::facts::load::load_facts;
use crate::operation::{Body, Endpoint, JobOperation, Operation};
use crate::stored::inputs::FactQuery;
use crate::stored::jobs::start_job;
use crate::stored::rules::{Uploads, keep_rules, program_of_book, sent_book, stored_program};

/// Other rules, with the tables that would replace those in force.
#[derive(Clone, Copy)]
pub(crate) struct Proposed<'a> {
    pub program: &'a Program,
    pub tables: &'a BTreeMap<String, Table>,
}

pub(crate) fn compare_programs(
    tenant: &WholeTenant<'_>,
    before: Option<&Program>,
    after: Proposed<'_>,
    period: Period,
    log_size: u64,
    unit: Option<&str>,
) -> Result<Comparison> {
    let Proposed { program: after, tables } = after;
    let currency = &after.rules.currency;
    if before.is_some_and(|before| before.rules.currency != *currency) {
        return Err(Error::new(
            "the two sets of rules have different currencies",
            "give them the same",
        ));
    }
    let run = |program: &Program, days| -> Result<_> {
        let calendar = Calendar::new(period, &program.rules.timezone)?;
        let query = FactQuery::of(EngineVersion::NEWEST, program, calendar);
        Ok(compute(tenant, program, query, log_size, days)?.run)
    };
    let run_before = before.map(|before| run(before, Days::ReuseUnchanged)).transpose()?;
    let run_after = run(
        after,
        if tables.is_empty() { Days::ReuseUnchanged } else { Days::ExecuteWithTables(tables) },
    )?;
    let before = before.zip(run_before.as_ref()).map(|(program, run)| Side { program, run });
    Ok(Comparison::new(before, Side { program: after, run: &run_after }, unit)?)
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "OtherRules")]
pub struct CompareRules {
    pub period: Period,
    /// The text of a `book.toml`.
    pub book: String,
}

impl Operation for CompareRules {
    const ENDPOINT: Endpoint = Endpoint {
        id: "compare",
        route: "POST /periods/{period}/compare",
        access: Access::DRAFT,
        body: Body::Json { limit_mib: 16 },
        summary: "Compute a period under other rules, and post nothing",
    };
}

impl JobOperation for CompareRules {
    fn start(self, tenant: &WholeTenant<'_>) -> Result<Job> {
        // The rules are stored for the job, and are not put in force.
        let book = sent_book(tenant, &self.book, Uploads::Use)?;
        let program = program_of_book(tenant, &book)?;
        tenant.write_unclaimed(|db| keep_rules(db, &program))?;
        start_job(tenant, Task::Compare { period: self.period, rules: program.hash })
    }
}

/// The rules to compare with today's.
pub enum OtherRules<'a> {
    Book(&'a Book),
    Stored(Hash),
}

pub fn what_if(
    tenant: &WholeTenant<'_>,
    period: Period,
    other: OtherRules<'_>,
) -> Result<Comparison> {
    let other = match other {
        OtherRules::Book(book) => program_of_book(tenant, book)?,
        OtherRules::Stored(rules) => stored_program(tenant, rules)?,
    };
    let (today, log_size) = load_facts(tenant)?;
    compare_programs(
        tenant,
        Some(&today),
        Proposed { program: &other, tables: &BTreeMap::new() },
        period,
        log_size,
        None,
    )
}
