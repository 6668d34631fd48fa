//! Reads a request's `Idempotency-Key`.

use http::request::Parts;

use crate::Refusal;
use crate::gate::SignedKey;
use crate::gate::buffered::BufferedCall;
use crate::proto::headers::IDEMPOTENCY_KEY;

const MAX_BYTES: usize = 255;

/// The key, unless the caller has signed the request and left the key out of the signature. Such a
/// key is the application's own, or somebody else has put it there.
pub(crate) fn key_of(
    head: &Parts,
    call: &BufferedCall,
    is_identified: bool,
) -> Result<Option<String>, Refusal> {
    let wrong =
        || Refusal::unreadable(format!("an idempotency key is one text of 1 to {MAX_BYTES} bytes"));
    let counts = !is_identified || head.extensions.get::<SignedKey>().is_some();
    let in_header = head.headers.get_all(IDEMPOTENCY_KEY).iter().filter(|_| counts).map(|line| {
        // The draft wants it in quotes, and most clients send it bare.
        let item = sfv::Parser::new(line.as_bytes()).parse::<sfv::Item>().ok();
        let quoted = item.as_ref().and_then(|item| item.bare_item.as_string());
        Some(quoted.map_or(line.to_str().ok()?.trim(), |text| text.as_str()).to_owned())
    });
    let mut keys =
        call.key().map(|key| key.as_str().map(str::to_owned)).into_iter().chain(in_header);
    let Some(key) = keys.next() else { return Ok(None) };
    if keys.any(|other| other != key) {
        return Err(wrong());
    }
    key.filter(|key| (1..=MAX_BYTES).contains(&key.len())).map(Some).ok_or_else(wrong)
}
