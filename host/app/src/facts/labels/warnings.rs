//! Warns where rules of one time meet records that were stored under the `[labels]` of another.

use chargebook_base::error::Result;
use chargebook_book::labels::{policy_faults, rule_faults};
use chargebook_engine::program::Program;
use chargebook_format::calendar::show_utc;
use chargebook_format::record::Run;
use chargebook_import::files::labels::{PersonalLabels, Treatment};
use chargebook_store::{Db, NOW, TreatedLabel};

use super::closed::closed_until;
use crate::context::WholeTenant;
use crate::stored::late;
use crate::stored::rules::stored_program;

fn treatment_of(treated: &TreatedLabel) -> Treatment {
    if treated.is_hashed { Treatment::Hash } else { Treatment::Drop }
}

/// Whether the rules need more of the label than was stored.
fn needs_plain(program: &Program, treated: &TreatedLabel) -> bool {
    let labels = PersonalLabels([(treated.label.clone(), treatment_of(treated))].into());
    !rule_faults(&program.rules, &labels).is_empty() || !policy_faults(program, &labels).is_empty()
}

/// The latest run of each closed period that has late data.
fn runs_to_restate(db: &mut Db<'_>) -> Result<Vec<Run>> {
    let log_size = db.log_size()?;
    let mut runs = Vec::new();
    for latest in db.closings(NOW)?.latest() {
        if late::blocker(db, latest, log_size)?.is_some() {
            runs.push(db.document(latest.closing.run)?);
        }
    }
    Ok(runs)
}

/// Warns of each label that records may have lost, and that is read by today's rules in an open
/// period, or by the rules of a closed period that is to be restated.
pub fn warn_of_unreadable_records(tenant: &WholeTenant<'_>, today: &Program) -> Result<()> {
    let all_treated = tenant.read(|db| db.treated_labels())?;
    if all_treated.is_empty() {
        return Ok(());
    }
    let (closed_until, runs) = tenant.read(|db| Ok((closed_until(db)?, runs_to_restate(db)?)))?;
    for treated in &all_treated {
        if treated.ends_at > closed_until && needs_plain(today, treated) {
            tenant.progress().warn(&format!(
                "the rules read the label `{}`, which was {} in usage up to {}; send again any of that usage which is not in the book's files",
                treated.label,
                treatment_of(treated).participle(),
                show_utc(treated.ends_at.micros())
            ));
        }
    }
    for run in runs {
        let program = stored_program(tenant, run.rules)?;
        for treated in &all_treated {
            if treated.ends_at > run.calendar.start() && needs_plain(&program, treated) {
                tenant.progress().warn(&format!(
                    "the rules that closed {} read the label `{}`, which is {} in its late usage; if it has any, restate it with --reprice",
                    run.calendar.period,
                    treated.label,
                    treatment_of(treated).participle()
                ));
            }
        }
    }
    Ok(())
}
