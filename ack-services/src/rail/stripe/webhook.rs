//! The signature on Stripe's events.

use ack_axum::proto::Timestamp;
use aws_lc_rs::{constant_time, hmac};

const TOLERANCE_SECONDS: u64 = 300;

/// The header is `t=TIME,v1=HEX`, with one `v1` per secret while a secret is being replaced.
pub(super) fn is_signed(header: &str, body: &[u8], secret: &str, now: Timestamp) -> bool {
    let values = |name: &'static str| {
        header.split(',').filter_map(move |pair| pair.trim().strip_prefix(name))
    };
    let is_fresh =
        |time: &&str| time.parse().is_ok_and(|t| now.unix().abs_diff(t) <= TOLERANCE_SECONDS);
    let Some(time) = values("t=").next().filter(is_fresh) else { return false };
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    let expected = hmac::sign(&key, &[time.as_bytes(), b".", body].concat());
    values("v1=")
        .filter_map(|tag| hex::decode(tag).ok())
        .any(|tag| constant_time::verify_slices_are_equal(&tag, expected.as_ref()).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Made by Stripe's Python library for the body `{}` and the secret `whsec_test`.
    const TAG: &str = "482e6337ac5272392d375c6fdc4d52a7e615dc2facedab0ffe155ddfd6a56e66";

    #[test]
    fn only_a_fresh_event_with_its_own_signature_passes() {
        let at = |seconds: u64| Timestamp::from_unix(1_800_000_000 + seconds);
        let header = format!("t=1800000000,v1=00,v1={TAG}");
        assert!(is_signed(&header, b"{}", "whsec_test", at(300)));
        assert!(!is_signed(&header, b"{}", "whsec_test", at(301)));
        assert!(!is_signed(&header, b"{ }", "whsec_test", at(0)));
        assert!(!is_signed(&header, b"{}", "whsec_other", at(0)));
        for header in
            [format!("t=1800000001,v1={TAG}"), format!("t=1800000000,v0={TAG}"), TAG.into()]
        {
            assert!(!is_signed(&header, b"{}", "whsec_test", at(0)));
        }
    }
}
