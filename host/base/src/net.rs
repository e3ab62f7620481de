//! Requests to other systems.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use ureq::http::header::AUTHORIZATION;
use ureq::http::{HeaderValue, Request, Response, Uri};
use ureq::middleware::MiddlewareNext;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Body, SendBody};

/// An agent for requests to `url`. It trusts the machine's certificates, and follows no redirect,
/// so that no secret goes astray. No status is an error.
pub fn agent(url: &str, timeout: Duration) -> ureq::Agent {
    #[expect(deprecated, reason = "it is the provider that the database driver brings")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(provider);
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("chargebook/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(Duration::from_secs(10)))
        .timeout_await_100(Some(Duration::from_secs(40)))
        .timeout_global(Some(timeout))
        .max_redirects(0)
        .middleware(send_login)
        .http_status_as_error(false);
    if is_local(url) { config.proxy(None) } else { config }.build().into()
}

/// The user and password in a URL, which percent-encodes them.
pub struct Login<'a> {
    user: &'a str,
    password: &'a str,
}

impl<'a> Login<'a> {
    pub fn of(url: &'a Uri) -> Option<Self> {
        let (login, _) = url.authority()?.as_str().rsplit_once('@')?;
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        Some(Self { user, password })
    }

    /// The login as HTTP's basic authentication sends it.
    fn encoded(&self) -> String {
        let pair = format!("{}:{}", self.user, self.password);
        STANDARD.encode(percent_decode_str(&pair).collect::<Vec<u8>>())
    }

    /// The texts that would give the password away.
    pub fn secrets(self) -> Vec<String> {
        let decoded = percent_decode_str(self.password).decode_utf8_lossy().into_owned();
        let forms = [self.encoded(), self.password.to_owned(), decoded];
        forms.into_iter().filter(|form| !form.is_empty()).collect()
    }
}

/// Left to itself, ureq sends a URL's password without decoding it.
fn send_login(
    mut request: Request<SendBody>,
    next: MiddlewareNext,
) -> Result<Response<Body>, ureq::Error> {
    let basic = Login::of(request.uri()).map(|login| format!("Basic {}", login.encoded()));
    if let Some(mut value) = basic.and_then(|basic| HeaderValue::try_from(basic).ok()) {
        value.set_sensitive(true);
        request.headers_mut().entry(AUTHORIZATION).or_insert(value);
    }
    next.handle(request)
}

fn is_local(url: &str) -> bool {
    let url: Uri = url.parse().unwrap_or_default();
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// Whether a URL is https, or else stays on this machine.
pub fn is_private_enough(url: &str) -> bool {
    url.starts_with("https://") || (url.starts_with("http://") && is_local(url))
}
