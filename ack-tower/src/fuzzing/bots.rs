//! Web Bot Auth's part of the target for signatures.

use super::{WINDOW, assert_short_lived, us};
use crate::proto::httpsig::RequestView;
use crate::proto::httpsig::bot::{self, BotOrigin};
use crate::proto::json;

/// Reads the request as a bot's, and the last line of `input` as a key directory. Says whether
/// either was accepted.
pub(super) fn check(request: RequestView<'_>, input: &[u8]) -> bool {
    let mut is_accepted = false;
    let _ = bot::is_claimed(request.headers, 16 << 10);
    if let Ok((origin, signature)) = bot::read(request, &WINDOW, 16 << 10) {
        assert_short_lived(&signature.once);
        assert_eq!(BotOrigin::parse(origin.as_str()).unwrap(), origin);
        let base = signature.signed().message;
        let covers = |name: &[u8]| base.split(|byte| *byte == b'\n').any(|l| l.starts_with(name));
        assert!(covers(b"\"@authority\": ") || covers(b"\"@target-uri\": "));
        assert!(covers(b"\"signature-agent\""));
        is_accepted = true;
    }
    let last = input.rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
    if let Ok(json) = json::parse(last)
        && let Ok(keys) = bot::read_directory(&us(), &json, &WINDOW)
    {
        assert!(keys.methods().len() <= json["keys"].as_array().unwrap().len());
        is_accepted = true;
    }
    is_accepted
}
