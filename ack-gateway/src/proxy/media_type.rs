//! Keeps an upstream from reading a body as other than the JSON that was priced or checked.

use ack_axum::{Code, Refusal};
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue};

/// Those in which an ASCII name has only its ASCII spelling.
const CHARSETS: [&str; 4] = ["utf-8", "utf8", "us-ascii", "iso-8859-1"];

/// All lines of `Content-Type`, in lower case. Servers differ on which one counts.
pub(super) fn of(headers: &HeaderMap) -> String {
    let lines = headers.get_all(CONTENT_TYPE).iter();
    let lines: Vec<_> = lines.map(|line| String::from_utf8_lossy(line.as_bytes())).collect();
    lines.join(";").to_ascii_lowercase()
}

/// The loosest test that a framework makes, which is Laravel's.
pub(super) fn is_json(media_type: &str) -> bool {
    media_type.contains("/json") || media_type.contains("+json")
}

/// Express decodes JSON from UTF-7 if it is told to, and there `+AF8-method` is `_method`.
pub(super) fn check_charset(headers: &HeaderMap) -> Result<(), Refusal> {
    let media_type = of(headers);
    let is_plain = |rest: &str| {
        let value = rest.split(';').next().unwrap_or_default();
        CHARSETS.contains(&value.trim_matches([' ', '\t', '=', '"']))
    };
    if is_json(&media_type) && !media_type.split("charset").skip(1).all(is_plain) {
        return Err(Refusal::new(Code::Unreadable, "JSON must be in UTF-8"));
    }
    Ok(())
}

/// For a body that was read as JSON whatever it claimed to be. The same bytes can be a form.
pub(super) fn make_json(headers: &mut HeaderMap) {
    headers.remove(CONTENT_ENCODING);
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
}
