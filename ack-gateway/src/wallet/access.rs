//! Who may use the endpoint: a program on this machine that has the token, and no web page.

use ack_axum::Error;
use ack_services::Secret;
use aws_lc_rs::constant_time::verify_slices_are_equal;
use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::request::Parts;
use http::uri::Authority;
use http::{HeaderName, HeaderValue};

const MIN_TOKEN_LENGTH: usize = 16;
/// Where clients put an API key, and a header for those whose own key is meant for the seller.
const PLACES: [HeaderName; 4] = [
    AUTHORIZATION,
    HeaderName::from_static("x-api-key"),
    HeaderName::from_static("api-key"),
    HeaderName::from_static("ack-wallet-token"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Denial {
    ForeignHost,
    Browser,
    NoToken,
}

#[derive(Debug)]
pub(super) struct Access(Secret);

impl Access {
    pub(super) fn new(token: &str) -> Result<Self, Error> {
        let token = Secret::from(token);
        let text = token.expose();
        if text.len() < MIN_TOKEN_LENGTH || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::invalid(format!(
                "the token must be at least {MIN_TOKEN_LENGTH} ASCII characters, without a space"
            )));
        }
        Ok(Self(token))
    }

    /// Takes the token out of a request that is let in, so that no seller gets it.
    pub(super) fn admit(&self, head: &mut Parts) -> Result<(), Denial> {
        // A page can point its own name at this machine, and is then no longer cross-site.
        let named = head.headers.get_all(HOST).iter().map(|host| host.as_bytes().try_into().ok());
        let hosts: Vec<_> = named.chain(head.uri.authority().cloned().map(Some)).collect();
        if hosts.is_empty() || !hosts.iter().all(|host| host.as_ref().is_some_and(is_this_machine))
        {
            return Err(Denial::ForeignHost);
        }
        let site = head.headers.get("sec-fetch-site");
        if head.headers.contains_key(ORIGIN) || site.is_some_and(|site| site != "none") {
            return Err(Denial::Browser);
        }
        let shows_it = |place: &HeaderName| head.headers.get_all(place).iter().any(|v| self.is(v));
        let places: Vec<_> = PLACES.into_iter().filter(shows_it).collect();
        for place in &places {
            head.headers.remove(place);
        }
        if places.is_empty() { Err(Denial::NoToken) } else { Ok(()) }
    }

    fn is(&self, value: &HeaderValue) -> bool {
        let last_word = value.as_bytes().rsplit(|byte| *byte == b' ').next().unwrap_or_default();
        verify_slices_are_equal(last_word, self.0.expose().as_bytes()).is_ok()
    }
}

fn is_this_machine(host: &Authority) -> bool {
    ["localhost", "127.0.0.1", "[::1]"].iter().any(|name| host.host().eq_ignore_ascii_case(name))
}
