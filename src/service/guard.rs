//! Who may speak to the service.

use std::env;
use std::net::{IpAddr, SocketAddr};

use hyper::header::{AUTHORIZATION, HOST, HeaderMap, ORIGIN};
use hyper::{StatusCode, Uri};
use sha2::{Digest, Sha256};
use toolhone_base::{Code, Error, Result};

use super::answer::Refusal;

/// The variable that holds the token. A flag would show it to every user of the machine.
const TOKEN: &str = "TOOLHONE_TOKEN";

pub struct Guard {
    /// Hashes are compared, so that the time which that takes says nothing of the token.
    token: Option<[u8; 32]>,
}

impl Guard {
    pub fn for_address(address: SocketAddr) -> Result<Guard> {
        let token = env::var(TOKEN).ok().filter(|token| !token.trim().is_empty());
        if token.is_none() && !address.ip().is_loopback() {
            let message = format!("other machines could reach {address}, and no token is set");
            let hint = format!("Set {TOKEN} to a long random text, or listen on 127.0.0.1");
            return Err(Error::new(Code::Usage, message, hint));
        }
        Ok(Guard { token: token.map(|token| Sha256::digest(token.trim()).into()) })
    }

    /// A web page can make its reader's browser post to loopback, also under a name of its own.
    pub fn check_origin(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let [host, origin] = [HOST, ORIGIN].map(|name| {
            headers.get(name).map(|value| Uri::try_from(value.as_bytes()).unwrap_or_default())
        });
        let authority = |uri: &Option<Uri>| uri.as_ref()?.authority().cloned();
        let is_loopback = |name: &str| {
            name.eq_ignore_ascii_case("localhost")
                || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|it| it.is_loopback())
        };
        if origin.is_some()
            && (authority(&origin).is_none() || authority(&origin) != authority(&host))
        {
            Err(Refusal::new(StatusCode::FORBIDDEN, "requests from another origin are refused"))
        } else if self.token.is_none() && host.is_some_and(|it| !it.host().is_some_and(is_loopback))
        {
            let message = format!("without {TOKEN}, the service answers only to localhost");
            Err(Refusal::new(StatusCode::FORBIDDEN, message))
        } else {
            Ok(())
        }
    }

    pub fn check_token(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let given =
            headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let given = given.map(|(_, token)| Sha256::digest(token.trim()).into());
        match self.token.is_none() || given == self.token {
            true => Ok(()),
            false => Err(Refusal::new(
                StatusCode::UNAUTHORIZED,
                "send the service's token, as `Authorization: Bearer TOKEN`",
            )),
        }
    }
}
