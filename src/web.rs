//! What every HTTP request shares.

use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};

/// A client that trusts the system's certificates, and leaves statuses to its caller.
pub fn agent(url: &str) -> Agent {
    let mut config = (Agent::config_builder().http_status_as_error(false))
        .user_agent(concat!("toolhone/", env!("CARGO_PKG_VERSION")))
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build());
    if url
        .parse::<Uri>()
        .is_ok_and(|uri| matches!(uri.host(), Some("localhost" | "127.0.0.1" | "[::1]")))
    {
        config = config.proxy(None);
    }
    config.build().into()
}

/// An address without its credentials and its query, which may hold a key.
pub fn origin(url: &str) -> String {
    let Ok(uri) = url.parse::<Uri>() else { return "the address".into() };
    let host = uri
        .authority()
        .map_or("", |authority| authority.as_str().rsplit('@').next().unwrap_or_default());
    format!(
        "{}{host}{}",
        uri.scheme_str().map_or(String::new(), |scheme| format!("{scheme}://")),
        uri.path()
    )
}
