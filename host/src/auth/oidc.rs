//! An OpenID Connect provider: its keys, and who its tokens stand for.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use chargebook_engine::rules::name_fault;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Caller, unknown_token};
use crate::error::{Error, Kind, Result};
use crate::service::settings::Settings;

/// Keys are fetched again after this, so that one that was withdrawn stops working.
const FRESH: Duration = Duration::from_secs(600);
/// A token with an unknown key has them fetched again, though no more often than this.
const PAUSE: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
pub struct Endpoints {
    issuer: String,
    jwks_uri: String,
}

struct Published {
    endpoints: Endpoints,
    keys: Vec<Jwk>,
}

pub struct Provider {
    issuer: String,
    agent: ureq::Agent,
    latest: Mutex<Option<(Instant, Result<Arc<Published>>)>>,
}

fn unreachable(cause: impl std::fmt::Display) -> Error {
    Kind::Unavailable
        .because(format!("the identity provider did not answer as it should: {cause}"), "try again")
}

fn json<T: DeserializeOwned>(
    response: Result<ureq::http::Response<ureq::Body>, ureq::Error>,
) -> Result<T> {
    let bytes =
        response.and_then(|mut it| it.body_mut().with_config().limit(1 << 20).read_to_vec());
    serde_json::from_slice(&bytes.map_err(unreachable)?).map_err(unreachable)
}

impl Provider {
    pub fn new(issuer: &str) -> Result<Self> {
        if !crate::net::is_private_enough(issuer) {
            return Err(Error::new(
                "oidc_issuer is not an https URL",
                "use https; only a provider on this machine may use http",
            ));
        }
        let agent = crate::net::agent(issuer, Duration::from_secs(10));
        Ok(Self { issuer: issuer.to_owned(), agent, latest: Mutex::default() })
    }

    fn fetch(&self) -> Result<Arc<Published>> {
        let url = format!("{}/.well-known/openid-configuration", self.issuer.trim_end_matches('/'));
        let endpoints: Endpoints = json(self.agent.get(url).call())?;
        if endpoints.issuer.trim_end_matches('/') != self.issuer.trim_end_matches('/') {
            return Err(unreachable(format_args!("it calls itself {}", endpoints.issuer)));
        }
        let set: Value = json(self.agent.get(&endpoints.jwks_uri).call())?;
        // A key of a type that is not known here must not spoil the others.
        let keys = set["keys"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|key| Jwk::deserialize(key).ok());
        Ok(Arc::new(Published { endpoints, keys: keys.collect() }))
    }

    fn published(&self, suffices: impl Fn(&Published) -> bool) -> Result<Arc<Published>> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let is_usable = |(at, fetched): &(Instant, Result<Arc<Published>>)| {
            at.elapsed() < if fetched.as_deref().is_ok_and(&suffices) { FRESH } else { PAUSE }
        };
        let usable = latest.take().filter(is_usable).unwrap_or_else(|| {
            let fetched = self.fetch();
            (Instant::now(), fetched)
        });
        latest.insert(usable).1.clone()
    }

    /// Those of a token that the provider signed for the audience, and that has not expired.
    pub fn claims(&self, token: &str, audience: &str) -> Result<Value> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| unknown_token())?;
        if matches!(header.alg, Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512) {
            return Err(unknown_token());
        }
        let fits = |key: &&Jwk| header.kid.is_none() || key.common.key_id == header.kid;
        let published = self.published(|published| published.keys.iter().any(|key| fits(&key)))?;
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&published.endpoints.issuer]);
        validation.set_audience(&[audience]);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        validation.validate_nbf = true;
        let decode =
            |key| jsonwebtoken::decode(token, &DecodingKey::from_jwk(key).ok()?, &validation).ok();
        Ok(published.keys.iter().filter(fits).find_map(decode).ok_or_else(unknown_token)?.claims)
    }

    pub fn caller(&self, claims: &Value, settings: &Settings) -> Result<Caller> {
        let subject = claims["sub"].as_str().ok_or_else(unknown_token)?;
        let is_unverified =
            settings.oidc_name_claim == "email" && claims["email_verified"] == false;
        let name = claims[&settings.oidc_name_claim]
            .as_str()
            .filter(|_| !is_unverified)
            .unwrap_or(subject);
        let groups = &claims[&settings.oidc_groups_claim];
        let groups = groups.as_array().map_or(std::slice::from_ref(groups), Vec::as_slice);
        let grants =
            settings.groups.iter().filter(|(group, _)| groups.iter().any(|own| own == group));
        Ok(Caller {
            name: Some(name)
                .filter(|name| name_fault(name).is_none())
                .ok_or_else(unknown_token)?
                .to_owned(),
            subject: Some(subject.to_owned()),
            grants: grants.map(|(_, grant)| grant.clone()).collect(),
        })
    }
}
