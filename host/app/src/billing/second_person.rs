//! The blocker `unapproved`, and `approve`: a second person's approval of entries, voids and amendments.

use std::collections::BTreeSet;

use chargebook_base::error::{Kind, Result};
use chargebook_engine::plan::Plan;
use chargebook_engine::program::Program;
use chargebook_engine::replay::second_person::{
    AboveLimit, Measure, OverrideKind, Unapproved, unapproved,
};
use chargebook_format::calendar::{Calendar, Period};
use chargebook_format::log::{Approval, Event};
use chargebook_format::money::Currency;
use chargebook_format::month::MonthLog;
use chargebook_format::record::{Blocker, BlockerKind};
use chargebook_format::rules::Rules;
use chargebook_format::words::{excerpt, grouped, list};
use chargebook_report::{Figure, LogRow};
use chargebook_sdk::Decimal;
use chargebook_sdk::abi::fold;
use chargebook_store::{Db, NOW};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::compute::Computed;
use crate::access::Access;
use crate::context::{Viewer, WholeTenant};
use crate::operation::{Body, Endpoint, Operation, UseCase};
use crate::reason::{self, Reason};
use crate::stored::inputs::{StoredDays, TotalsFirst, day_totals};
use crate::stored::log::{controls, month_log};
use crate::stored::rules::{blob_reader, in_force};

/// The overrides that no close or restatement has posted, and no second person has approved.
pub(crate) fn awaiting_approval(log: &MonthLog) -> Vec<Unapproved> {
    let posted_until = log.own().next_back().map_or(0, |(_, closing)| closing.facts_at);
    unapproved(log, posted_until..NOW, NOW)
}

impl Computed<'_> {
    /// Adds a blocker for each person whose unapproved overrides move more than the book allows.
    pub(crate) fn block_on_unapproved(
        &mut self,
        tenant: &WholeTenant<'_>,
        program: &Program,
    ) -> Result<()> {
        let Self { run, snapshot, inputs, .. } = self;
        let log_size = snapshot.log_size;
        let Some(limit) = tenant.read(|db| controls(db, log_size))?.second_person_above else {
            return Ok(());
        };
        let log = tenant.read(|db| month_log(db, &run.calendar, &BTreeSet::new(), log_size))?;
        let awaiting = awaiting_approval(&log);
        let has_voids = awaiting.iter().any(|overrides| overrides.kind == OverrideKind::Voids);
        let totals = if has_voids {
            tenant.read(|db| day_totals(db, &inputs.day_keys))?
        } else {
            Vec::new()
        };
        let measure = Measure {
            log: &log,
            log_size,
            run,
            plan: &Plan::new(run.engine, program, &run.calendar, &snapshot.facts, &run.spellings)?,
            sandbox: &tenant.runtime().sandbox,
            days: &TotalsFirst {
                stored: StoredDays { tenant, segments: &snapshot.segments },
                totals,
            },
            blobs: &blob_reader(tenant),
        };
        let above = measure.above_limit(awaiting, limit)?;
        let currency = &program.rules.currency;
        inputs
            .blockers
            .extend(above.iter().map(|above| blocker(run.period(), above, limit, currency)));
        Ok(())
    }
}

fn blocker(period: Period, above: &AboveLimit, limit: Decimal, currency: &Currency) -> Blocker {
    let Unapproved { person, kind, leaves, .. } = &above.overrides;
    let name = &person.name;
    let show = |amount: Decimal| {
        format!(
            "{} {}",
            grouped(&Figure::from(amount).padded(currency.digits).to_string()),
            currency.code
        )
    };
    let amount = above.amount.map(|amount| amount.shown());
    let what = match kind {
        OverrideKind::Entries => "manual entries and dispute credits",
        OverrideKind::Voids => "voids and amendments",
    };
    let message = format!(
        "the {what} of {name} move {}, and above {} they need a second person: see the log's leaves {}",
        amount.map_or("more than can be computed".to_owned(), show),
        show(limit),
        list(leaves.iter().map(u64::to_string)),
    );
    let quoted = format!("'{}'", name.replace('\'', "'\\''"));
    let last = leaves.last().copied().unwrap_or_default();
    let remedy = format!(
        "have another approver read `chargebook overrides {period}`, and run: chargebook approve {period} --of {quoted} --through {last}"
    );
    Blocker::new(BlockerKind::Unapproved, message, remedy)
        .about(name.clone(), amount.unwrap_or(Decimal::MAX))
}

/// The hours of a period: as it closed, or else in the time zone in force.
pub(crate) fn calendar_of(db: &mut Db<'_>, period: Period) -> Result<Calendar> {
    match db.closings(NOW)?.of(period).next() {
        Some(close) => Ok(db.run_head(close.closing.run)?.calendar),
        None => {
            let version = in_force(db)?;
            Ok(Calendar::new(period, &db.document::<Rules>(version.rules)?.timezone)?)
        }
    }
}

/// It approves all of that person's entries, voids and amendments of the period that await approval,
/// up to a leaf of the log. So nothing that they do afterwards is approved unseen.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApproveOverrides {
    pub period: Period,
    /// The name of the person who made them.
    pub of: String,
    /// The last leaf to approve.
    pub through: u64,
    pub reason: Option<Reason>,
}

impl Operation for ApproveOverrides {
    const ENDPOINT: Endpoint = Endpoint {
        id: "approve_overrides",
        route: "POST /periods/{period}/approvals",
        access: Access::APPROVE,
        body: Body::JSON,
        summary: "Approve another person's entries, voids and amendments",
    };
}

impl UseCase for ApproveOverrides {
    type Reply = Vec<LogRow>;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Vec<LogRow>> {
        let tenant = viewer.whole_tenant()?;
        let Self { period, of, through, reason } = &self;
        tenant.write(|db| {
            if *through >= db.log_size()? {
                return Err(Kind::Missing.because(
                    format!("the log has no leaf {through}"),
                    "give the last leaf that you have reviewed",
                ));
            }
            let calendar = calendar_of(db, *period)?;
            let awaiting = awaiting_approval(&month_log(db, &calendar, &BTreeSet::new(), NOW)?);
            let theirs = awaiting.iter().filter(|it| fold(&it.person.name) == fold(of.trim()));
            if theirs.clone().any(|it| it.person.is_same(&tenant.caller().as_person())) {
                return Err(Kind::Forbidden.because(
                    "nobody may approve what they did themselves",
                    "ask another approver",
                ));
            }
            let leaves: BTreeSet<u64> =
                theirs.flat_map(|it| it.leaves.range(..=through)).copied().collect();
            if leaves.is_empty() {
                let names: BTreeSet<&String> = awaiting.iter().map(|it| &it.person.name).collect();
                return Err(Kind::Conflict.because(
                    format!(
                        "nothing that `{}` did in {period} up to leaf {through} awaits approval",
                        excerpt(of, 100)
                    ),
                    format!(
                        "check the name and the leaf; these people's overrides await it: {}",
                        list(names)
                    ),
                ));
            }
            let approval = Approval { period: *period, leaves: leaves.into_iter().collect() };
            let index =
                db.append(tenant.because(reason::text_of(reason)), Event::Approval(approval))?;
            Ok(vec![LogRow::new(&db.leaf(index)?)])
        })
    }
}
