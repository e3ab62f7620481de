//! `checkpoint` and `proof`: the log's signed checkpoints, and RFC 6962 proofs against the latest.

use chargebook_base::error::{Error, Kind, Problem, Result};
use chargebook_format::log::{Checkpoint, base64, merkle};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Access;
use crate::context::{Viewer, WholeTenant};
use crate::operation::{Body, Endpoint, Operation, UseCase};
use crate::stored::log::history;
use crate::stored::signing::todays_checkpoint;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetCheckpoint {}

impl Operation for GetCheckpoint {
    const ENDPOINT: Endpoint = Endpoint {
        id: "checkpoint",
        route: "GET /checkpoint",
        access: Access::LEDGER,
        body: Body::None,
        summary: "A signed checkpoint of the log as it now stands",
    };
}

impl UseCase for GetCheckpoint {
    type Reply = Signed;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Signed> {
        todays_checkpoint(viewer.whole_tenant()?).map(Signed::from)
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Signed {
    pub origin: String,
    pub size: u64,
    pub root: String,
    pub checkpoint: String,
}

impl From<Checkpoint> for Signed {
    fn from(checkpoint: Checkpoint) -> Self {
        Self {
            size: checkpoint.size,
            root: base64(&checkpoint.root),
            checkpoint: checkpoint.to_string(),
            origin: checkpoint.origin,
        }
    }
}

/// Up to `limit` checkpoints, the newest first.
pub fn recent_checkpoints(tenant: &WholeTenant<'_>, limit: usize) -> Result<Vec<Checkpoint>> {
    let mut all = tenant.read(|db| db.checkpoints())?;
    all.sort_by_key(|checkpoint| checkpoint.size);
    Ok(all.into_iter().rev().take(limit).collect())
}

#[derive(Serialize, JsonSchema)]
pub struct Proof {
    /// The leaf that it proves to be in the checkpoint.
    pub leaf: Option<ProvenLeaf>,
    /// The size of the earlier checkpoint that it proves this one to extend.
    pub since: Option<u64>,
    pub hashes: Vec<String>,
    pub checkpoint: String,
}

#[derive(Serialize, JsonSchema)]
pub struct ProvenLeaf {
    pub index: u64,
    pub hash: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetProof {
    /// Prove that this leaf is in the log.
    pub leaf: Option<u64>,
    /// Prove that the log extends the checkpoint that has this text.
    pub since: Option<String>,
}

impl Operation for GetProof {
    const ENDPOINT: Endpoint = Endpoint {
        id: "proof",
        route: "GET /proof",
        access: Access::LEDGER,
        body: Body::None,
        summary: "An RFC 6962 proof against the latest checkpoint",
    };
}

impl UseCase for GetProof {
    type Reply = Proof;

    fn perform(self, viewer: &Viewer<'_>) -> Result<Proof> {
        if self.leaf.is_some() == self.since.is_some() {
            return Err(
                Kind::Malformed.because("it takes a `leaf` or a `since`", "give one of them")
            );
        }
        let unreadable = |cause| {
            Problem::new(format!("it {cause}"), "give a checkpoint's whole text").of_field("since")
        };
        let since: Option<Checkpoint> =
            self.since.map(|since| since.parse()).transpose().map_err(unreadable)?;
        prove(viewer.whole_tenant()?, self.leaf, since.as_ref())
    }
}

/// Proves that `leaf` is in the latest checkpoint, or else that the latest checkpoint extends
/// `since`.
fn prove(tenant: &WholeTenant<'_>, leaf: Option<u64>, since: Option<&Checkpoint>) -> Result<Proof> {
    let checkpoint = todays_checkpoint(tenant)?;
    let history = tenant.read(|db| history(db, checkpoint.size))?;
    if let Some(cause) = since.and_then(|since| history.check_checkpoint(since)) {
        return Err(Error::new(
            format!("that checkpoint {cause}"),
            "check that it is this tenant's; if it is, the store was tampered with or rolled back",
        ));
    }
    let missing = || {
        Error::new(
            format!("the latest checkpoint has only leaves 0 to {}", checkpoint.size - 1),
            "`chargebook log` lists them",
        )
    };
    let leaf = match leaf {
        Some(index) => {
            let hash = history.hashes.get(index as usize).ok_or_else(missing)?;
            Some(ProvenLeaf { index, hash: base64(hash) })
        }
        None => None,
    };
    let hashes = match &leaf {
        Some(leaf) => merkle::inclusion_proof(&history.hashes, leaf.index as usize),
        None => {
            merkle::consistency_proof(&history.hashes, since.map_or(0, |since| since.size as usize))
        }
    };
    Ok(Proof {
        leaf,
        since: since.map(|since| since.size),
        hashes: hashes.iter().map(|node| base64(node)).collect(),
        checkpoint: checkpoint.to_string(),
    })
}
