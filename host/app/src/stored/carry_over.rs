//! Lists by month the facts that the first release loaded. Its leaves do not say which months they
//! bear on, so without this list no later close of its store could be checked against the log.

use chargebook_base::error::Result;
use chargebook_format::calendar::Instant;
use chargebook_format::facts::SourceFacts;
use chargebook_format::log::{CarryOver, Event, UsageChange};
use chargebook_store::{Db, NOW};

use super::logged_rows::check_logged_rows;
use super::sheets::Load;
use crate::context::WholeTenant;
use crate::usage_log::months::MonthCutter;

/// How many leaves the first release wrote, unless it wrote none or their facts are carried over.
fn leaves_to_carry_over(db: &mut Db<'_>) -> Result<Option<u64>> {
    if db.log_size()? == 0
        || db.header(0)?.is_some()
        || !db.leaves_of(Event::CARRY_OVER, NOW)?.is_empty()
    {
        return Ok(None);
    }
    db.plain_size().map(Some)
}

/// Does nothing for a store that needs no carry-over, or has had it.
pub(crate) fn carry_over(tenant: &WholeTenant<'_>) -> Result<()> {
    if tenant.read(leaves_to_carry_over)?.is_none() {
        return Ok(());
    }
    tenant.write_unclaimed(|db| {
        let Some(leaves) = leaves_to_carry_over(db)? else { return Ok(()) };
        check_logged_rows(db)?;
        let segments = db.segments(&(Instant::MIN..Instant::MAX), leaves)?;
        let mut parts =
            MonthCutter::new(db, tenant.book())?.parts(db, &UsageChange::default(), &segments)?;
        for (source, hash) in db.sheets(leaves)? {
            parts.extend(Load::default().parts(
                &source,
                &SourceFacts::default(),
                &db.document(hash)?,
            ));
        }
        db.append_with_parts(tenant.because(""), Event::CarryOver(CarryOver { leaves }), parts)
            .map(drop)
    })
}
