//! Requests to other systems.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};

/// For requests to `url`. It trusts the machine's certificates, and follows no redirect, so that no
/// secret goes astray. No status is an error.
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
        .http_status_as_error(false);
    if is_local(url) { config.proxy(None) } else { config }.build().into()
}

fn is_local(url: &str) -> bool {
    let url: Uri = url.parse().unwrap_or_default();
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// Whether it is https, or else stays on this machine.
pub fn is_private_enough(url: &str) -> bool {
    url.starts_with("https://") || (url.starts_with("http://") && is_local(url))
}
