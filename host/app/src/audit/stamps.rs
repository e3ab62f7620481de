//! `stamp`: an RFC 3161 authority's word for the time at which a checkpoint existed. The key's
//! holder can sign another history, but cannot get it stamped with an earlier time.

use std::path::Path;
use std::time::Duration;

use chargebook_base::error::{Error, Kind, Result};
use chargebook_base::files::read_at_most;
use chargebook_base::net;
use chargebook_base::random::random;
use chargebook_format::bundle::{Bundle, StampedCheckpoint};
use chargebook_format::calendar::{DAY, Instant};
use chargebook_format::log::Checkpoint;
use chargebook_format::words::count;
use chargebook_report::{ReplayReport, StampRow};
use chargebook_stamp::{Authorities, Fault, MAX_STAMP_BYTES, Stamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::context::{Viewer, WholeTenant};
use crate::operation::{Body, Endpoint, Operation, UseCase};

const TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Stamped {
    /// The size of the checkpoint.
    pub size: u64,
    pub time: String,
    pub authority: String,
}

/// The body is the authority's reply, or its token alone. A checkpoint keeps its first stamp.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddStamp {
    #[serde(skip)]
    pub reply: Vec<u8>,
}

impl Operation for AddStamp {
    const ENDPOINT: Endpoint = Endpoint {
        id: "add_stamp",
        route: "POST /stamps",
        access: Access::APPROVE,
        body: Body::File { limit_mib: Some(1) },
        summary: "Keep an RFC 3161 time stamp of a checkpoint, for bundles to carry",
    };

    fn attach(&mut self, file: &Path) -> Result<()> {
        self.reply = read_at_most(file, MAX_STAMP_BYTES).map_err(Error::io("read", file))?;
        Ok(())
    }
}

impl UseCase for AddStamp {
    type Reply = Stamped;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Stamped> {
        let stamp = Stamp::read(&self.reply).map_err(refused)?;
        viewer.whole_tenant()?.write(|db| {
            let is_its_own = |checkpoint: &Checkpoint| stamp.is_of(checkpoint.to_string().as_bytes());
            let Some(Checkpoint { size, .. }) = db.checkpoints()?.into_iter().rfind(is_its_own) else {
                return Err(Error::new(
                    "the time stamp is not of any checkpoint of this log",
                    "have the authority stamp just what `chargebook checkpoint` printed, with no change to its line ends",
                ));
            };
            let kept = match db.stamp(size)? {
                Some(first) => Stamp::read(&first).map_err(Error::corrupt)?,
                None => db.add_stamp(size, stamp.token()).map(|()| stamp)?,
            };
            Ok(Stamped { size, time: kept.time().to_string(), authority: kept.authority() })
        })
    }
}

fn refused(fault: Fault) -> Error {
    Error::new(
        format!("the time stamp {fault}"),
        "ask the authority again, for a reply with its certificate",
    )
}

/// Asks the authority at `url` to stamp the text of a checkpoint, and returns its token.
pub fn request_stamp(url: &str, checkpoint: &str) -> Result<Vec<u8>> {
    // No error repeats the URL, which may hold a password.
    let unanswered = |cause: String| {
        Kind::Conflict
            .because(format!("the time-stamp authority {cause}"), "check its URL, and try again")
    };
    let nonce = u64::from_le_bytes(random()?);
    let sent = net::agent(url, TIMEOUT)
        .post(url)
        .content_type("application/timestamp-query")
        .send(&chargebook_stamp::request(checkpoint.as_bytes(), nonce)[..]);
    let mut response = sent.map_err(|_| unanswered("cannot be reached".to_owned()))?;
    if !response.status().is_success() {
        return Err(unanswered(format!("answered with status {}", response.status().as_u16())));
    }
    let reply = response.body_mut().with_config().limit(MAX_STAMP_BYTES as u64).read_to_vec();
    let reply =
        reply.map_err(|_| unanswered("gave no whole reply of at most 64 KiB".to_owned()))?;
    let stamp = Stamp::read(&reply).map_err(refused)?;
    if stamp.nonce() != Some(nonce) || !stamp.is_of(checkpoint.as_bytes()) {
        return Err(unanswered("answered another request".to_owned()));
    }
    Ok(stamp.token().to_vec())
}

/// Has the latest checkpoint stamped, unless it is already. That stamp covers all the earlier ones.
pub fn stamp_latest(tenant: &WholeTenant<'_>, url: &str) -> Result<()> {
    let Some(checkpoint) = tenant.read(|db| db.unstamped_checkpoint())? else { return Ok(()) };
    let reply = request_stamp(url, &checkpoint.to_string())?;
    AddStamp { reply }.perform(&tenant.as_viewer()).map(drop)
}

/// Checks a bundle's stamps, and adds them to its report. With `authorities`, one of those must
/// have stamped the close.
pub fn check_stamps(
    bundle: &Bundle,
    authorities: Option<&Authorities>,
    report: &mut ReplayReport,
) -> Result<()> {
    let mut trusted = Vec::new();
    let mut first_refusal = None;
    for StampedCheckpoint { checkpoint, token } in &bundle.stamps {
        let size = checkpoint.size;
        let corrupt = |cause: &dyn std::fmt::Display| {
            Error::corrupt(format_args!("the time stamp of checkpoint {size} {cause}"))
        };
        let stamp = Stamp::read(token).map_err(|fault| corrupt(&fault))?;
        if !stamp.is_of(checkpoint.to_string().as_bytes()) {
            return Err(corrupt(&"is of another checkpoint"));
        }
        let checked = authorities.map(|authorities| stamp.check_issued_by(authorities));
        let authority_checked = matches!(checked, Some(Ok(())));
        first_refusal = first_refusal.or(checked.and_then(Result::err));
        if authority_checked || authorities.is_none() {
            trusted.push((size, Instant::from_micros(stamp.time().as_microsecond())));
        }
        let row = StampRow {
            size,
            time: stamp.time().to_string(),
            authority: stamp.authority(),
            authority_checked,
        };
        report.stamps.push(row);
    }
    for (place, (leaf, _)) in bundle.own().enumerate() {
        let covering = trusted.iter().filter(|(size, _)| *size > leaf.index);
        let flag = match covering.map(|(_, time)| time.micros_since(leaf.time)).min() {
            None if authorities.is_none() => None,
            None if place == 0 => {
                let why = first_refusal
                    .map(|fault| format!(": its first time stamp {fault}"))
                    .unwrap_or_default();
                return Err(Error::new(
                    format!("that authority has stamped no checkpoint with the close{why}"),
                    "check the certificate; if the tenant has no stamps, leave --authority out and give --since",
                ));
            }
            None => Some("That authority has stamped no checkpoint with".to_owned()),
            Some(delay) if delay.abs() > DAY => Some(format!(
                "There are {} between the first time stamp and the time of",
                count(delay.abs() / DAY, "day")
            )),
            Some(_) => None,
        };
        report.flags.extend(flag.map(|words| {
            format!("{words} leaf {}, so it could have been written at another time.", leaf.index)
        }));
    }
    Ok(())
}
