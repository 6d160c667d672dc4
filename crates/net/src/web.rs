//! What every HTTP request shares.

use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};

/// A client that trusts the system's certificates, and leaves statuses to its caller.
pub fn agent(url: &str) -> Agent {
    let mut config = (Agent::config_builder().http_status_as_error(false))
        .user_agent(concat!("toolhone/", env!("CARGO_PKG_VERSION")))
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build());
    let uri: Uri = url.parse().unwrap_or_default();
    if matches!(uri.host(), Some("localhost" | "127.0.0.1" | "[::1]")) {
        config = config.proxy(None);
    }
    config.build().into()
}

/// An address without its credentials and its query, which may hold a key.
pub fn origin(url: &str) -> String {
    let Ok(uri) = url.parse::<Uri>() else { return "the address".into() };
    let host = uri.authority().and_then(|authority| authority.as_str().rsplit('@').next());
    let scheme = uri.scheme_str().map_or(String::new(), |scheme| format!("{scheme}://"));
    format!("{scheme}{}{}", host.unwrap_or_default(), uri.path())
}

/// Where a reference from the page at `base` leads, if that has the same scheme, host and port.
pub fn within_origin(base: &str, reference: &str) -> Option<String> {
    let base: Uri = base.parse().ok()?;
    let origin = format!("{}://{}", base.scheme()?, base.authority()?);
    let folder = &base.path()[..=base.path().rfind('/')?];
    let whole = match reference {
        _ if reference.starts_with("//") => format!("{}:{reference}", base.scheme()?),
        _ if reference.starts_with('/') => format!("{origin}{reference}"),
        _ if reference.starts_with('?') => format!("{origin}{}{reference}", base.path()),
        _ if reference.split('?').next()?.contains("://") => reference.into(),
        _ => format!("{origin}{folder}{reference}"),
    };
    let target: Uri = whole.parse().ok()?;
    (target.scheme() == base.scheme() && target.authority() == base.authority()).then_some(whole)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_reference_stays_within_its_origin() {
        let from = |reference| super::within_origin("https://a.test/v1/mcp", reference);
        assert_eq!(from("mcp/").as_deref(), Some("https://a.test/v1/mcp/"));
        assert_eq!(from("/post?id=1").as_deref(), Some("https://a.test/post?id=1"));
        for other in ["//b.test/mcp", "http://a.test/mcp", "https://a.test:8443/mcp"] {
            assert_eq!(from(other), None);
        }
    }
}
