//! An OpenID Connect provider: its keys, and who its tokens stand for.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use chargebook_engine::rules::name_fault;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sha2::{Digest, Sha256};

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
    authorization_endpoint: Option<String>,
    token_endpoint: Option<String>,
    userinfo_endpoint: Option<String>,
    #[serde(default)]
    scopes_supported: Vec<String>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
}

/// One person's attempt to sign in, by the authorization code flow.
pub struct Attempt {
    pub client_id: String,
    pub redirect_uri: String,
    pub state: String,
    pub nonce: String,
    /// PKCE's.
    pub verifier: String,
}

struct Published {
    endpoints: Endpoints,
    keys: Vec<Jwk>,
}

pub struct Provider {
    issuer: String,
    agent: ureq::Agent,
    latest: Mutex<Latest>,
}

/// A fetch that fails leaves the good keys, which any stranger could otherwise have dropped.
#[derive(Default)]
struct Latest {
    good: Option<(Instant, Arc<Published>)>,
    tried: Option<(Instant, Result<Arc<Published>>)>,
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

fn endpoint(url: Option<&String>) -> Result<&str> {
    let url = url.map(String::as_str).filter(|url| crate::net::is_private_enough(url));
    url.ok_or_else(|| unreachable("an endpoint is missing, or is not https"))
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
        let Latest { good, tried } = &mut *latest;
        if let Some((_, keys)) =
            good.as_ref().filter(|(at, keys)| at.elapsed() < FRESH && suffices(keys))
        {
            return Ok(Arc::clone(keys));
        }
        let recent = tried.take().filter(|(at, _)| at.elapsed() < PAUSE).unwrap_or_else(|| {
            let fetched =
                self.fetch().inspect(|keys| *good = Some((Instant::now(), Arc::clone(keys))));
            (Instant::now(), fetched)
        });
        tried.insert(recent).1.clone()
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

    /// Where to send the browser.
    pub fn authorization_url(&self, attempt: &Attempt) -> Result<String> {
        let endpoints = &self.published(|_| true)?.endpoints;
        let url = endpoint(endpoints.authorization_endpoint.as_ref())?;
        // Some providers give groups only for this scope, and others refuse it.
        let has_groups = endpoints.scopes_supported.iter().any(|scope| scope == "groups");
        let scope = if has_groups { "openid email profile groups" } else { "openid email profile" };
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&attempt.verifier));
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([
                ("response_type", "code"),
                ("scope", scope),
                ("client_id", &attempt.client_id),
                ("redirect_uri", &attempt.redirect_uri),
                ("state", &attempt.state),
                ("nonce", &attempt.nonce),
                ("code_challenge", &challenge),
                ("code_challenge_method", "S256"),
            ])
            .finish();
        Ok(format!("{url}{}{query}", if url.contains('?') { '&' } else { '?' }))
    }

    /// Exchanges the code that the browser came back with, for the claims that `caller` needs.
    pub fn redeem(&self, attempt: &Attempt, code: &str, settings: &Settings) -> Result<Value> {
        let endpoints = &self.published(|_| true)?.endpoints;
        let mut request = self.agent.post(endpoint(endpoints.token_endpoint.as_ref())?);
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &attempt.redirect_uri),
            ("code_verifier", &attempt.verifier),
        ];
        let methods = &endpoints.token_endpoint_auth_methods_supported;
        let takes_basic =
            methods.is_empty() || methods.iter().any(|it| it == "client_secret_basic");
        match settings.oidc_client_secret.as_deref() {
            Some(secret) if takes_basic => {
                let [id, secret] = [&attempt.client_id, secret]
                    .map(|it| form_urlencoded::byte_serialize(it.as_bytes()).collect::<String>());
                let both = BASE64_STANDARD.encode(format!("{id}:{secret}"));
                request = request.header("authorization", format!("Basic {both}"));
            }
            secret => {
                form.push(("client_id", &attempt.client_id));
                form.extend(secret.map(|secret| ("client_secret", secret)));
            }
        }
        let refused = |cause: &str| {
            tracing::warn!(cause, "a sign-in was refused");
            let remedy = "try again, and if that fails ask the operator, whose log has the cause";
            Kind::Unauthenticated.because("the identity provider did not vouch for you", remedy)
        };
        let tokens: Value = json(request.send_form(form))?;
        let id_token = tokens["id_token"].as_str();
        let id_token =
            id_token.ok_or_else(|| refused(tokens["error"].as_str().unwrap_or("no ID token")))?;
        let claims =
            self.claims(id_token, &attempt.client_id).map_err(|error| match error.kind {
                Kind::Unauthenticated => refused("the ID token does not verify"),
                _ => error,
            })?;
        if claims["nonce"] != attempt.nonce
            || claims.get("azp").is_some_and(|it| *it != attempt.client_id)
        {
            return Err(refused("the ID token is for another sign-in"));
        }
        let wanted = ["sub", &settings.oidc_name_claim, &settings.oidc_groups_claim];
        let mut more = Value::Null;
        if let (Some(url), Some(token)) =
            (&endpoints.userinfo_endpoint, tokens["access_token"].as_str())
            && wanted.iter().any(|name| claims[name].is_null())
        {
            let request = self.agent.get(endpoint(Some(url))?);
            more = json(request.header("authorization", format!("Bearer {token}")).call())?;
            if more["sub"] != claims["sub"] {
                return Err(refused("the userinfo is of another person"));
            }
        }
        let claim = |name| (name, claims.get(name).unwrap_or(&more[name]).clone());
        Ok(wanted.into_iter().chain(["email_verified", "tid", "oid"]).map(claim).collect())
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
        let person = claims["tid"].as_str().zip(claims["oid"].as_str());
        Ok(Caller {
            name: Some(name)
                .filter(|name| name_fault(name).is_none())
                .ok_or_else(unknown_token)?
                .to_owned(),
            subject: Some(subject.to_owned()),
            person: person.map(|(directory, object)| format!("{directory}/{object}")),
            grants: grants.map(|(_, grant)| grant.clone()).collect(),
        })
    }
}
