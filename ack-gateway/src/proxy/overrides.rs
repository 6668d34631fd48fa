//! Refuses requests that ask the upstream to act on another method than the one that was priced.

use std::collections::BTreeMap;

use ack_axum::{Agent, Body, Code, Refusal};
use http::header::CONTENT_ENCODING;
use http::{HeaderMap, Method, Request, Uri};
use percent_encoding::percent_decode;
use serde::de::IgnoredAny;

use super::media_type;
use crate::headers::folded;

const HEADERS: [&str; 3] = ["x-http-method-override", "x-http-method", "x-method-override"];

fn refuse_if(is_found: bool, place: &str) -> Result<(), Refusal> {
    let detail = || format!("{place} may override the method; send the method itself");
    if is_found { Err(Refusal::new(Code::Unreadable, detail())) } else { Ok(()) }
}

pub(super) fn check_head(headers: &HeaderMap, uri: &Uri) -> Result<(), Refusal> {
    refuse_if(headers.keys().any(|name| HEADERS.contains(&&*folded(name))), "a header")?;
    refuse_if(is_in_form(uri.query().unwrap_or_default().as_bytes()), "the query")
}

/// Reads the body of a POST whole, if it is of a kind in which frameworks look for `_method`.
pub(super) async fn check_body(
    agent: &Agent,
    request: Request<Body>,
) -> Result<Request<Body>, Refusal> {
    let kind = media_type::of(request.headers());
    // Rack reads a body without a type as a form.
    let is_form = !kind.contains('/') || kind.contains("urlencoded");
    let (is_json, is_multipart) = (media_type::is_json(&kind), kind.contains("multipart"));
    if request.method() != Method::POST || !(is_form || is_json || is_multipart) {
        return Ok(request);
    }
    refuse_if(request.headers().contains_key(CONTENT_ENCODING), "a compressed body")?;
    let (head, body) = request.into_parts();
    let bytes = agent.read_body(&head.headers, body).await?;
    refuse_if(is_form && is_in_form(&bytes), "the form")?;
    refuse_if(is_json && is_in_json(&bytes), "JSON that has `_method` or cannot be read")?;
    refuse_if(is_multipart && is_in_parts(&bytes), "the form")?;
    Ok(Request::from_parts(head, bytes.into()))
}

/// PHP reads `.method` as `_method`, and `qs` reads `[_method]` and `_method[]` so.
fn is_field(name: &[u8]) -> bool {
    let name = String::from_utf8_lossy(name).to_ascii_lowercase();
    let name = name.trim_start_matches([' ', '+', '[', '"', '\'', '\u{feff}']);
    matches!(
        name.split(['[', ']', '"', '\'', ';', '\r', '\n', '\0']).next(),
        Some("_method" | ".method")
    )
}

fn is_in_form(form: &[u8]) -> bool {
    form.split(|byte| b"&;".contains(byte)).any(|pair| {
        let name = pair.split(|byte| *byte == b'=').next().unwrap_or_default();
        is_field(&percent_decode(name).collect::<Vec<_>>())
    })
}

fn is_in_json(json: &[u8]) -> bool {
    match serde_json::from_slice::<BTreeMap<String, IgnoredAny>>(json) {
        Ok(members) => members.contains_key("_method"),
        Err(_) if json.trim_ascii_start().starts_with(b"{") => true,
        Err(_) => !json.is_empty() && serde_json::from_slice::<IgnoredAny>(json).is_err(),
    }
}

fn is_in_parts(body: &[u8]) -> bool {
    let lines = body.split(|byte| *byte == b'\n');
    lines.flat_map(|line| line.split(|byte| *byte == b';')).any(|parameter| {
        let parameter = parameter.trim_ascii().split_at_checked(5);
        parameter.is_some_and(|(key, name)| key.eq_ignore_ascii_case(b"name=") && is_field(name))
    })
}
