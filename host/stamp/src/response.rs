//! An authority's response: the token in it, or the reason for its refusal.

use der::{Decode, Encode};

use crate::fault::{Fault, printable};
use crate::syntax::{PkiStatusInfo, TimeStampResp};

const GRANTED: u8 = 0;
const GRANTED_WITH_CHANGES: u8 = 1;
const MAX_REASON_CHARS: usize = 300;

/// The token in a response. Bytes that are no response are taken for a bare token.
pub(crate) fn token_in(bytes: &[u8]) -> Result<Vec<u8>, Fault> {
    let Ok(response) = TimeStampResp::from_der(bytes) else {
        return Ok(bytes.to_vec());
    };
    if !matches!(response.status.status, GRANTED | GRANTED_WITH_CHANGES) {
        return Err(Fault::new(format!(
            "was refused by the authority: {}",
            reason(&response.status)
        )));
    }
    let token =
        response.token.ok_or_else(|| Fault::new("is missing from the authority's response"))?;
    token.to_der().map_err(Fault::malformed)
}

/// The authority's own words, then the meaning of each failure that it flagged.
fn reason(status: &PkiStatusInfo) -> String {
    let texts =
        status.status_string.iter().flatten().map(|text| text.as_str().trim_end_matches('.'));
    let flags = status.fail_info.into_iter().flat_map(|flags| flags.bits()).enumerate();
    let failures = flags.filter(|&(_, is_set)| is_set).filter_map(|(bit, _)| failure(bit));
    let reasons: Vec<&str> = texts.chain(failures).collect();
    if reasons.is_empty() {
        return format!("status {}, with no reason given", status.status);
    }
    printable(&reasons.join("; ")).chars().take(MAX_REASON_CHARS).collect()
}

/// The meaning of a bit of `PKIFailureInfo`.
fn failure<'a>(bit: usize) -> Option<&'a str> {
    match bit {
        0 => Some("it does not accept the hash"),
        2 => Some("it does not permit the request"),
        5 => Some("it cannot read the request"),
        14 => Some("its source of time is unavailable"),
        15 => Some("it does not offer the policy"),
        16 => Some("it does not accept an extension"),
        17 => Some("it lacks the further information that was asked for"),
        25 => Some("its system failed"),
        _ => None,
    }
}
