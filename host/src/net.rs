//! Requests to other systems.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};

/// It trusts the machine's certificates, and follows no redirect, so that no secret goes astray.
/// With `strict`, a status of 400 or more is an error.
pub fn agent(timeout: Option<Duration>, strict: bool) -> ureq::Agent {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    ureq::Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("chargebook/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(Duration::from_secs(15)))
        .timeout_global(timeout)
        .max_redirects(0)
        .http_status_as_error(strict)
        .build()
        .into()
}

/// Whether it is https, or else stays on this machine.
pub fn is_private_enough(url: &str) -> bool {
    let Ok(url) = url.parse::<Uri>() else { return false };
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local =
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    url.scheme_str() == Some("https") || (url.scheme_str() == Some("http") && is_local)
}
