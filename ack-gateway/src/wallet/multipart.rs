//! Makes the attempts of an upload equal. A client picks a new random boundary for each, so that a
//! retry would look like another request, and be paid for again.

use aws_lc_rs::digest::{Context, SHA256};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::HeaderMap;
use http::header::CONTENT_TYPE;
use memchr::memmem;

use super::buyer::Call;

/// A shorter boundary is not a random one, and may also start a line of the content.
const MIN_BOUNDARY_BYTES: usize = 16;

/// Gives a form a boundary that follows from its parts. Any other body is left alone.
pub(super) fn derive_boundary(call: &mut Call) {
    let Some(old) = boundary(&call.headers) else { return };
    let Some(parts) = parts(&call.body, old) else { return };
    let mut hash = Context::new(&SHA256);
    for part in &parts {
        hash.update(&part.len().to_be_bytes());
        hash.update(part);
    }
    let new = BASE64_URL_SAFE_NO_PAD.encode(hash.finish());
    let Ok(media_type) = format!("multipart/form-data; boundary={new}").try_into() else { return };
    let delimiter = format!("\r\n--{new}");
    let pieces: Vec<_> = parts.into_iter().flat_map(|part| [delimiter.as_bytes(), part]).collect();
    // The first delimiter has no line before it.
    call.body = bytes::Bytes::from(pieces.concat()).slice(2..);
    call.headers.insert(CONTENT_TYPE, media_type);
}

fn boundary(headers: &HeaderMap) -> Option<&str> {
    let (kind, parameter) = headers.get(CONTENT_TYPE)?.to_str().ok()?.split_once(';')?;
    let (name, value) = parameter.split_once('=')?;
    let is_form = kind.trim().eq_ignore_ascii_case("multipart/form-data")
        && name.trim().eq_ignore_ascii_case("boundary");
    Some(value.trim().trim_matches('"')).filter(|it| is_form && it.len() >= MIN_BOUNDARY_BYTES)
}

/// What follows each delimiter.
fn parts<'a>(body: &'a [u8], boundary: &str) -> Option<Vec<&'a [u8]>> {
    let delimiter = format!("\r\n--{boundary}");
    let body = body.strip_prefix(delimiter.trim_start().as_bytes())?;
    let (mut parts, mut start) = (Vec::new(), 0);
    for end in memmem::find_iter(body, &delimiter).chain([body.len()]) {
        parts.push(body.get(start..end)?);
        start = end + delimiter.len();
    }
    Some(parts)
}
