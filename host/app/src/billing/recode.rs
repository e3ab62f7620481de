//! `recode`: gives a closed period and its corrections today's account codes.

use std::collections::BTreeMap;

use chargebook_base::error::{Kind, Result};
use chargebook_book::accounts::Accounts;
use chargebook_format::calendar::Period;
use chargebook_format::codec::Document;
use chargebook_store::{Db, Keep, NOW};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::context::{Viewer, WholeTenant};
use crate::operation::{Body, Endpoint, Operation, UseCase};
use crate::reason::Reason;
use crate::stored::codes::{PostedMovements, codings, recoding};
use crate::stored::rules::with_current_book;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Recoded {
    pub period: Period,
    /// The period whose journal has the reversing entries, unless no code has changed.
    pub posted_in: Option<Period>,
}

/// The journal of the first open period then reverses each entry whose codes have changed, and
/// makes it again.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Recoding")]
pub struct Recode {
    pub period: Period,
    pub reason: Reason,
}

impl Operation for Recode {
    const ENDPOINT: Endpoint = Endpoint {
        id: "recode",
        route: "POST /periods/{period}/recode",
        access: Access::APPROVE,
        body: Body::JSON,
        summary: "Give a closed period the account codes in force, by reversing entries",
    };
}

impl UseCase for Recode {
    type Reply = Recoded;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Recoded> {
        let tenant = viewer.whole_tenant()?;
        with_current_book(tenant, |book| {
            tenant.write(|db| recode(tenant, db, &self, &book.accounts))
        })
    }
}

fn recode(
    tenant: &WholeTenant<'_>,
    db: &mut Db<'_>,
    request: &Recode,
    accounts: &Accounts,
) -> Result<Recoded> {
    let period = request.period;
    let closings = db.closings(NOW)?;
    let Some(posted_in) = closings.first_open().filter(|_| closings.is_closed(period)) else {
        return Err(Kind::Conflict.because(
            format!("{period} is not closed, so its account codes are not fixed"),
            "export its journal, which has today's codes",
        ));
    };
    let codings = codings(db)?;
    let mut codes = BTreeMap::new();
    for stored in closings.of(period) {
        let Some(latest) = codings.get(&stored.leaf.index).and_then(|all| all.last()) else {
            continue;
        };
        let posted = PostedMovements::read(db, stored)?;
        let new = posted.codes(|account, parents| accounts.code(account, parents));
        if new.hash() != latest.codes {
            codes.insert(stored.leaf.index, db.put_document(&new, Keep::Input)?);
        }
    }
    if codes.is_empty() {
        return Ok(Recoded { period, posted_in: None });
    }
    db.append(tenant.because(&request.reason), recoding(&closings, posted_in, codes))?;
    Ok(Recoded { period, posted_in: Some(posted_in) })
}
