//! `restate`: computes a closed period from today's facts, and posts the differences.

use chargebook_base::error::{Code, Result};
use chargebook_book::Book;
use chargebook_engine::program::Program;
use chargebook_format::EngineVersion;
use chargebook_format::blob::{Blob, Hash};
use chargebook_format::calendar::Period;
use chargebook_format::ledger::{Invoice, Movements};
use chargebook_format::log::{Event, OtherRules};
use chargebook_format::record::{
    Acceptance, AcceptanceIndex, Blocker, BlockerKind, Run, RunWithTree,
};
use chargebook_report::{BillChanges, Correction, InvoiceSummary, Statement, Status};
use chargebook_store::{Closings, Db, Job, Keep, NOW, StoredClosing, Task};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::acceptances::{AcceptedBlockers, earlier_acceptances};
use super::blockers;
use super::compute::{Computed, Days, compute};
use super::credits::{self, TakeBack};
use super::posting::{Posting, post_closing};
use super::unknown_names::unknown_name_blockers;
use super::withdraw::withdrawal_reason;
use crate::access::Access;
use crate::context::{Viewer, WholeTenant};
use crate::facts::labels::unreadable_label_blockers;
use crate::facts::load::load_facts;
use crate::facts::vanished::{Withdrawal, withdraw_listed};
use crate::operation::{Body, Endpoint, JobOperation, Operation, UseCase};
use crate::reason::{self, Reason};
use crate::stored::carry_over::carry_over;
use crate::stored::inputs::{FactQuery, UsageSince};
use crate::stored::invoices::UnpostedRun;
use crate::stored::jobs::{NewJob, start_job};
use crate::stored::late::overtaken;
use crate::stored::rules::{keep_rules, program_of_book, stored_program, tree_of};
use crate::stored::signing::check_key;

#[derive(Serialize)]
pub struct Restated {
    /// The corrections alone.
    #[serde(flatten)]
    pub statement: Statement,
    pub changes: BillChanges,
    /// What it issued. A preview has what it would issue, with no numbers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub invoices: Vec<InvoiceSummary>,
    #[serde(skip)]
    pub outcome: RestateOutcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RestateOutcome {
    Posted,
    /// It was a dry run, or blockers stopped it.
    Previewed,
    /// The period is as it was last posted.
    Unchanged,
}

impl Restated {
    fn new(statement: Statement, invoices: &[Invoice], outcome: RestateOutcome) -> Self {
        let invoices = invoices.iter().map(InvoiceSummary::new).collect();
        Self { changes: statement.bill_changes(), statement, invoices, outcome }
    }
}

/// Its statement has the corrections alone. Nothing is posted if it has blockers, or if the
/// period's facts and rules are as they were last posted.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Restating")]
pub struct RestatePeriod {
    pub period: Period,
    /// Required, unless this is a dry run.
    pub reason: Option<Reason>,
    /// Let teams and customers read the reason, on their statements and credit notes.
    #[serde(default)]
    pub public: bool,
    #[serde(default)]
    pub accept: Vec<BlockerKind>,
    /// Use the rules in force, and not those that the period last had.
    #[serde(default)]
    pub reprice: bool,
    /// Show the corrections, and post nothing.
    #[serde(default)]
    pub dry_run: bool,
    /// Post only the corrections that a dry run showed with this `review` id.
    pub expect: Option<Hash>,
    /// Withdraw the facts that have vanished. It takes a reason, and the role `ingest` too.
    #[serde(default)]
    pub withdraw: bool,
    /// Other rules to reprice under, from a file on this machine.
    #[serde(skip)]
    pub rules: Option<Book>,
}

impl Operation for RestatePeriod {
    const ENDPOINT: Endpoint = Endpoint {
        id: "restate",
        route: "POST /periods/{period}/restate",
        access: Access::APPROVE,
        body: Body::JSON,
        summary: "Post the corrections of a closed period",
    };
}

impl UseCase for RestatePeriod {
    type Reply = Restated;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Restated> {
        let tenant = viewer.whole_tenant()?;
        let period = self.period;
        let accepted = self.checked(tenant)?;
        if !self.dry_run {
            tenant.read(|db| check_key(tenant, db))?;
        }
        let closings = tenant.read(|db| db.closings(NOW))?;
        let Some(latest) = closings.of(period).next_back() else {
            return Err(Code::PeriodOpen.because(
                format!("{period} is not closed, so there is nothing to restate"),
                format!("`chargebook run {period}` takes in what has changed"),
            ));
        };
        let before: Run = tenant.read(|db| db.document(latest.closing.run))?;
        let (other_rules, engine) = match &self.rules {
            Some(book) => (Some(program_of_book(tenant, book)?), EngineVersion::NEWEST),
            None if self.reprice => (None, EngineVersion::NEWEST),
            None => (Some(stored_program(tenant, before.rules)?), before.engine),
        };
        carry_over(tenant)?;
        let (today, mut log_size) = load_facts(tenant)?;
        let restatement = Restatement {
            tenant,
            request: &self,
            accepted,
            closings: &closings,
            latest,
            before: &before,
            today: &today,
            program: other_rules.as_ref().unwrap_or(&today),
            engine,
        };

        // The facts are withdrawn only if the restatement can then be posted.
        if self.withdraw
            && let Some(withdrawal) = tenant.read(|db| Withdrawal::find(db, period))?
        {
            let preview = restatement.run(log_size, Some(&withdrawal))?;
            if self.dry_run || !preview.statement.blockers.is_empty() {
                return Ok(preview);
            }
            withdraw_listed(
                tenant,
                period,
                &withdrawal.blockers()?,
                reason::text_of(&self.reason),
            )?;
            log_size = tenant.read(|db| db.log_size())?;
        }
        restatement.run(log_size, None)
    }
}

impl JobOperation for RestatePeriod {
    fn start(self, tenant: &WholeTenant<'_>) -> Result<Job> {
        let reason = reason::text_of(&self.reason);
        let task = Task::Restate {
            period: self.period,
            accept: self.checked(tenant)?.into_kinds(),
            reason: reason.to_owned(),
            public: self.public,
            reprice: self.reprice,
            dry_run: self.dry_run,
            expect: self.expect,
        };
        start_job(tenant, NewJob { task, withdraw: self.withdraw.then_some(reason), slot: None })
    }
}

impl RestatePeriod {
    pub fn new(period: Period, reason: Option<Reason>) -> Self {
        Self {
            period,
            reason,
            public: false,
            accept: Vec::new(),
            reprice: false,
            dry_run: false,
            expect: None,
            withdraw: false,
            rules: None,
        }
    }

    /// A dry run changes nothing, so it needs no reason, and no role for withdrawing.
    fn checked(&self, tenant: &WholeTenant<'_>) -> Result<AcceptedBlockers<'_>> {
        if !self.dry_run {
            reason::required(&self.reason, "a restatement")?;
            withdrawal_reason(tenant, self.withdraw, &self.reason)?;
        }
        AcceptedBlockers::new(&self.accept, reason::text_of(&self.reason), self.withdraw)
    }
}

struct Restatement<'a> {
    tenant: &'a WholeTenant<'a>,
    request: &'a RestatePeriod,
    accepted: AcceptedBlockers<'a>,
    closings: &'a Closings,
    /// The period's close or latest restatement, and its run.
    latest: &'a StoredClosing,
    before: &'a Run,
    /// The rules in force.
    today: &'a Program,
    /// The rules and the engine to restate under.
    program: &'a Program,
    engine: EngineVersion,
}

impl Restatement<'_> {
    /// Computes the corrections and posts them. With facts to leave out, it is only a preview.
    fn run(&self, log_size: u64, left_out: Option<&Withdrawal>) -> Result<Restated> {
        let Self { tenant, request, before, program, .. } = *self;
        let period = request.period;
        let query = FactQuery::of(self.engine, program, before.calendar.clone());
        let days = left_out.map_or(Days::ExecuteAll, Days::ExecuteWithout);
        let mut computed = compute(tenant, program, query, log_size, days)?;

        let mut outside_blockers = tenant.read(|db| blockers::of_closed_period(db, period))?;
        if left_out.is_some() {
            outside_blockers.retain(|blocker| blocker.kind != BlockerKind::Vanished);
        }
        computed.inputs.blockers = self.blockers_of_late_usage(log_size)?;
        computed.inputs.blockers.extend_from_slice(&outside_blockers);
        computed.block_on_misspelt_drivers(program);
        computed.block_on_unapproved(tenant, program)?;
        let inherited = earlier_acceptances(tenant, self.closings, period, &computed)?;
        let acceptances = self.accepted.acceptances(&computed, &inherited);

        let tree_before = tree_of(&tenant.read(|db| db.document(before.rules))?)?;
        let old = RunWithTree { run: before, tree: &tree_before };
        let new = RunWithTree { run: &computed.run, tree: &program.tree };
        let movements = new.since(old);
        let currency = &program.rules.currency;
        let find_take_backs = |db: &mut Db<'_>| credits::take_backs(db, old, new, currency);
        let take_backs = tenant.read(find_take_backs)?;

        let mut statement = self.statement(&computed, &movements, &take_backs, &acceptances)?;
        let inherited = AcceptanceIndex::of(&inherited);
        let accepts_nothing_new = computed.blockers().all(|blocker| inherited.covers(blocker));
        if computed.run.digest() == self.latest.closing.digest && accepts_nothing_new {
            return Ok(Restated::new(statement, &[], RestateOutcome::Unchanged));
        }
        check_review(request.expect, &statement)?;
        if request.dry_run || left_out.is_some() || !statement.blockers.is_empty() {
            return self.preview(&computed, statement);
        }

        let (posted_in, issued) = tenant.write(|db| {
            let closings = db.closings(NOW)?;
            self.check_unchanged(db, &closings)?;
            if db.log_size()? != log_size
                && blockers::of_closed_period(db, period)? != outside_blockers
            {
                return Err(overtaken("blockers have changed"));
            }
            if find_take_backs(db)? != take_backs {
                return Err(overtaken("credits have changed: a dispute was upheld"));
            }
            keep_rules(db, program)?;
            if let Some(book) = &request.rules {
                let book = db.put_blob(&Blob::pack(book.text().as_bytes())?, Keep::Input)?;
                let other = OtherRules { period, rules: program.hash, book };
                db.append(
                    tenant.because(reason::text_of(&request.reason)),
                    Event::OtherRules(other),
                )?;
            }
            let posted_in = closings.first_open().unwrap_or(period.next());
            credits::take_back(tenant, db, posted_in, &take_backs, currency)?;
            let posting = Posting {
                computed: &computed,
                program,
                before: Some(before),
                movements: &movements,
                posted_in,
                repriced: program.hash != before.rules || self.engine != before.engine,
                accepted: acceptances,
                reason: reason::text_of(&request.reason),
                is_public: request.public,
            };
            post_closing(tenant, db, posting).map(|issued| (posted_in, issued))
        })?;
        statement.posted_in = Some(posted_in);
        Ok(Restated::new(statement, &issued, RestateOutcome::Posted))
    }

    /// It has no invoices if a blocker cannot be accepted, since its amounts are then incomplete.
    fn preview(&self, computed: &Computed<'_>, statement: Statement) -> Result<Restated> {
        let mut invoices = Vec::new();
        if statement.blockers.iter().all(|blocker| blocker.kind.is_acceptable()) {
            let Computed { run, snapshot, .. } = computed;
            let unposted = UnpostedRun { run, facts: &snapshot.facts, rules: &self.program.rules };
            invoices = self.tenant.read(|db| unposted.draft_invoices(db))?;
        }
        Ok(Restated::new(statement, &invoices, RestateOutcome::Previewed))
    }

    /// The statement of the corrections: the `movements` to post, and the credits to take back.
    fn statement(
        &self,
        computed: &Computed<'_>,
        movements: &Movements,
        take_backs: &[TakeBack],
        acceptances: &[Acceptance],
    ) -> Result<Statement> {
        let mut movements = movements.clone();
        movements.lines.extend(take_backs.iter().map(TakeBack::line));
        let mut spellings = self.before.spellings.clone();
        spellings.extend(computed.run.spellings.clone());
        let corrections =
            [Correction { corrects: self.request.period, movements, spellings, restatement: None }];
        let statement = Statement::new(
            &self.program.rules,
            &computed.run,
            Status::Restated,
            &corrections,
            None,
        )?;
        Ok(statement.with_blockers(&computed.inputs.blockers, acceptances))
    }

    /// Blockers for usage that came after the period was last priced, and that its rules may give
    /// to the wrong team.
    fn blockers_of_late_usage(&self, log_size: u64) -> Result<Vec<Blocker>> {
        let mut closings = self.closings.of(self.request.period);
        let priced = closings.rfind(|it| it.is_close() || it.closing.repriced);
        let posted_at = priced.unwrap_or(self.latest).closing.facts_at;
        let usage = UsageSince { calendar: &self.before.calendar, posted_at, log_size };
        let mut blockers = unknown_name_blockers(self.tenant, self.program, self.today, &usage)?;
        if self.program.hash != self.today.hash {
            blockers.extend(unreadable_label_blockers(self.tenant, self.program, &usage)?);
        }
        Ok(blockers)
    }

    /// Refuses if the period was restated, or the rules that it is repriced under changed, meanwhile.
    fn check_unchanged(&self, db: &mut Db<'_>, closings: &Closings) -> Result<()> {
        let latest_now = closings.of(self.request.period).next_back();
        if latest_now.map(|stored| stored.leaf.index) != Some(self.latest.leaf.index) {
            return Err(overtaken("ledger has changed: another restatement was posted"));
        }
        let uses_rules_in_force = self.request.reprice && self.request.rules.is_none();
        if uses_rules_in_force && db.latest_rules()? != Some(self.program.hash) {
            return Err(overtaken("rules have changed"));
        }
        Ok(())
    }
}

fn check_review(expected: Option<Hash>, statement: &Statement) -> Result<()> {
    let Statement { period, review, total, currency, .. } = statement;
    if expected.is_none_or(|expected| expected == *review) {
        return Ok(());
    }
    Err(Code::ReviewChanged.because(
        format!(
            "the corrections of {period} are not those that were reviewed, so nothing was posted; they now come to {total} {currency}"
        ),
        "preview the restatement again, and post it with the new review id",
    ))
}
