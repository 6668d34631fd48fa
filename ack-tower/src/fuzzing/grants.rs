//! The entry point for the parsers of grants.

use http::{HeaderMap, HeaderValue};

use super::WINDOW;
use crate::proto::grant::{Constraint, Grant, RevocationList};
use crate::proto::headers::GRANT;

/// A revocation list, or grants as a file or a `Grant` header holds them.
pub fn grant(input: &[u8]) -> Option<()> {
    let text = std::str::from_utf8(input).ok()?;
    if let Ok(list) = text.parse::<RevocationList>() {
        assert!(text.parse::<Grant>().is_err(), "one token passes for two kinds");
        assert!(list.ids().all(|id| list.lists(id)) && list.issued_at() < list.expires_at());
        return Some(());
    }
    let mut grants = Vec::from_iter(text.parse::<Grant>());
    if let Ok(value) = HeaderValue::from_bytes(input) {
        let read = Grant::from_headers(&HeaderMap::from_iter([(GRANT, value)]), 16 << 10);
        grants.extend(read.into_iter().flatten().flatten());
    }
    grants.iter().for_each(assert_sound);
    // A mutated parent no longer has the hash that its child names, so any two links are compared.
    for (parent, child) in grants.iter().zip(grants.iter().skip(1)) {
        let (parent, child) = (parent.leaf(), child.leaf());
        if child.check_under(parent, &known()).is_ok() {
            assert!(parent.is_intermediate() && child.expires_at() <= parent.expires_at());
            assert!(child.audiences().iter().all(|name| parent.allows_audience(name)));
            assert!(parent.constraints().keys().all(|name| child.constraints().contains_key(name)));
        }
    }
    grants.first().map(drop)
}

fn known() -> [Constraint; 2] {
    [Constraint::for_handler("most").at_most(), Constraint::for_handler("to").subset()]
}

fn assert_sound(grant: &Grant) {
    assert!((1..=4).contains(&grant.links().len()));
    assert_eq!(grant.to_text().parse::<Grant>().unwrap().to_text(), grant.to_text());
    for finding in grant.explain(WINDOW.now, &[], &known()) {
        assert!(!finding.is_signature_checked() || finding.fault().is_some(), "a forgery");
    }
    assert!(grant.links().iter().all(|link| link.issued_at() < link.expires_at()));
}
