//! What whoever runs the service does to a tenant as a whole. None of it is in the API.

use chargebook_base::error::{Code, Error, Kind, Result};
use chargebook_format::calendar::Period;
use chargebook_format::words::suggest;
use chargebook_store::{Db, JobState, NOW, Store};
use serde::Serialize;

use super::bucket::give_back_space;
use crate::context::WholeTenant;
use crate::reason::Reason;

const TOPIC: &str = "tenant";

#[derive(Serialize)]
pub struct TenantRow {
    pub tenant: String,
    /// Why it is suspended, if it is.
    pub suspended: Option<String>,
    pub database_bytes: u64,
    pub bucket_bytes: u64,
    pub last_closed: Option<Period>,
    pub archived_months: u64,
}

/// What a command did to a tenant.
#[derive(Serialize)]
pub struct TenantChange {
    pub tenant: String,
    pub change: Change,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Created,
    Suspended,
    Resumed,
    Removed,
}

/// A log as it stood at some time.
#[derive(PartialEq, Eq)]
pub struct LogState {
    pub id: String,
    pub size: u64,
}

impl LogState {
    pub(super) fn read(db: &mut Db<'_>) -> Result<Self> {
        Ok(Self { id: db.log_id()?, size: db.log_size()? })
    }
}

fn changed(tenant: &WholeTenant<'_>, change: Change) -> TenantChange {
    TenantChange { tenant: tenant.name().to_owned(), change }
}

fn require_in(db: &mut Db<'_>, name: &str) -> Result<()> {
    let all = db.all_tenants()?;
    if all.iter().any(|known| known == name) {
        return Ok(());
    }
    let remedy = suggest(name, all.iter().map(String::as_str), "see `chargebook tenant list`");
    Err(Kind::Missing.because(format!("the store has no tenant `{name}`"), remedy))
}

pub fn require_known(tenant: &WholeTenant<'_>) -> Result<()> {
    tenant.read(|db| require_in(db, tenant.name()))
}

pub(super) fn require_new(db: &mut Db<'_>, name: &str) -> Result<()> {
    if db.all_tenants()?.iter().all(|known| known != name) {
        return Ok(());
    }
    let cause = format!("the store has a tenant `{name}` already");
    Err(Kind::Conflict.because(cause, "see `chargebook tenant list`"))
}

/// Refuses a request for a tenant that is suspended.
pub fn require_served(store: &Store, tenant: &str) -> Result<()> {
    let Some(reason) = store.read(tenant, |db| db.suspension())? else { return Ok(()) };
    Err(Code::Suspended
        .because(format!("this tenant is suspended: {reason}"), "ask the service's operator"))
}

pub fn list(store: &Store) -> Result<Vec<TenantRow>> {
    let row = |tenant: String| {
        store.read(&tenant, |db| {
            let size = db.tenant_size()?;
            Ok(TenantRow {
                tenant: tenant.clone(),
                suspended: db.suspension()?,
                database_bytes: size.in_database,
                bucket_bytes: size.in_bucket,
                // A damaged tenant is still listed. `verify` says what is wrong with it.
                last_closed: db.closings(NOW).ok().and_then(|all| all.closed_periods().pop_last()),
                archived_months: db.archived_periods()?.len() as u64,
            })
        })
    };
    store.read("", |db| db.all_tenants())?.into_iter().map(row).collect()
}

pub fn create(tenant: &WholeTenant<'_>) -> Result<TenantChange> {
    tenant.write(|db| {
        require_new(db, tenant.name())?;
        let all = db.all_tenants()?;
        if let Some(other) = all.iter().find(|other| other.eq_ignore_ascii_case(tenant.name())) {
            let cause = format!("there is a tenant `{other}`, which differs only in letter case");
            return Err(Kind::Conflict.because(cause, "use that one, or choose another name"));
        }
        db.enrol()
    })?;
    Ok(changed(tenant, Change::Created))
}

/// Also cancels the tenant's jobs.
pub fn suspend(tenant: &WholeTenant<'_>, reason: &Reason) -> Result<TenantChange> {
    tenant.write(|db| {
        require_in(db, tenant.name())?;
        if let Some(earlier) = db.suspension()? {
            let cause = format!("`{}` is suspended already: {earlier}", tenant.name());
            return Err(Kind::Conflict.because(cause, "`chargebook tenant resume` ends that"));
        }
        db.suspend(reason)?;
        for mut job in db.jobs_under_way()? {
            match job.state {
                JobState::Queued if job.attempts == 0 => job.state = JobState::Cancelled,
                _ => job.cancelling = true,
            }
            db.update_job(&job, &[])?;
        }
        tenant.note(db, TOPIC, "suspended the tenant".to_owned(), reason)
    })?;
    Ok(changed(tenant, Change::Suspended))
}

pub fn resume(tenant: &WholeTenant<'_>) -> Result<TenantChange> {
    tenant.write(|db| {
        require_in(db, tenant.name())?;
        if db.suspension()?.is_none() {
            let cause = format!("`{}` is not suspended", tenant.name());
            return Err(Kind::Conflict.because(cause, "see `chargebook tenant list`"));
        }
        db.resume()?;
        tenant.note(db, TOPIC, "resumed the tenant".to_owned(), "")
    })?;
    Ok(changed(tenant, Change::Resumed))
}

fn check_exported(db: &mut Db<'_>, exported: &LogState) -> Result<()> {
    let stored = LogState::read(db)?;
    let cause = match *exported == stored {
        true => return Ok(()),
        false if exported.id != stored.id => "that export is of another tenant",
        false => "the tenant has changed since that export",
    };
    Err(Error::new(cause, "export it again, now that it is suspended"))
}

/// Deletes a suspended tenant for good. With `exported`, only if its log is still as it was then.
pub fn remove(tenant: &WholeTenant<'_>, exported: Option<&LogState>) -> Result<TenantChange> {
    tenant.write(|db| {
        require_in(db, tenant.name())?;
        if db.suspension()?.is_none() {
            return Err(Kind::Conflict.because(
                format!(
                    "`{}` is in service, and only a suspended tenant is removed",
                    tenant.name()
                ),
                "suspend it with `chargebook tenant suspend`, and then export it",
            ));
        }
        exported.map_or(Ok(()), |exported| check_exported(db, exported))?;
        db.remove_tenant()
    })?;
    give_back_space(tenant.store(), tenant.progress());
    Ok(changed(tenant, Change::Removed))
}
