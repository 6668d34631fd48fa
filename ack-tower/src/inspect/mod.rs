//! The layers' checks of a token, one at a time, for `ack inspect`. This is not public API.

mod checks;
mod grants;

use serde_json::Value;

use crate::proto::a2a::tokens::SIG;
use crate::proto::encoding::from_base64url;
use crate::proto::jwt::Kind;
use crate::proto::{Did, Token, json, vc};
use crate::{Agent, Refusal};

pub use grants::{describe, read_grant, request_keys, too_long};

/// What the receiver of a token would insist on.
#[derive(Debug, Default)]
pub struct Expected {
    /// Whose tokens count. Empty means anybody's.
    pub issuers: Vec<Did>,
    /// Who receives it.
    pub audience: Option<Did>,
}

#[derive(Debug)]
pub enum Outcome {
    Pass(String),
    Fail(Refusal),
    Skip(&'static str),
}

#[derive(Debug)]
pub struct Report {
    pub kind: &'static str,
    pub header: Value,
    pub claims: Value,
    pub checks: Vec<(&'static str, Outcome)>,
}

/// Checks the token that `text` is or holds. An error means that it holds none.
pub async fn inspect(agent: &Agent, text: &str, expected: &Expected) -> Result<Report, Refusal> {
    if let Some(report) = grants::inspect(agent, text, expected).await {
        return Ok(report);
    }
    let (token, message) = find(text)?;
    let claims = token.payload()?;
    let claims = claims.root();
    let header = token.as_str().split('.').next().and_then(from_base64url);
    let header = header.and_then(|bytes| json::parse(&bytes).ok()).unwrap_or_default();
    let mut run = checks::Run { agent, expected, token, checks: Vec::new() };
    let is = |kind| vc::has_type(vc::body(claims), kind);
    let kind = Kind::of(claims);
    let (kind, _) = match kind {
        Some(Kind::Credential) if is("PaymentReceiptCredential") => {
            ("receipt", run.receipt().await)
        }
        Some(Kind::Credential) if is(crate::proto::jwt::STATUS_LIST) => {
            ("status_list", run.status_list().await)
        }
        Some(Kind::Credential) => ("credential", run.credential().await),
        Some(Kind::Quote) => ("quote", run.quote().await),
        Some(kind @ Kind::Handshake) => ("handshake", run.proof(kind, None).await),
        Some(kind @ Kind::HandshakeReply) => ("handshake_reply", run.proof(kind, None).await),
        Some(kind @ Kind::Message) => ("message_signature", run.proof(kind, message).await),
        Some(kind @ Kind::Event) => ("event_signature", run.proof(kind, None).await),
        Some(Kind::Other) | None => ("other", run.other().await),
    };
    Ok(Report { kind, header, claims: claims.to_value(), checks: run.checks })
}

/// The token in a text, and the A2A message that it signs if that came along. It may stand alone,
/// be wrapped over lines, follow a header's name, or be in any JSON that carries one.
pub fn find(text: &str) -> Result<(Token, Option<Value>), Refusal> {
    let text = text.trim();
    if text.starts_with(['{', '"']) {
        let json = json::parse(text.as_bytes())
            .map_err(|error| Refusal::unreadable(format!("it is not usable JSON: {error}")))?;
        return in_json(&json).ok_or_else(|| {
            Refusal::unreadable("the JSON is no credential, receipt, quote or A2A message")
        });
    }
    let value = text.split_once(':').map_or(text, |(_, value)| value);
    let words = value.split_whitespace().skip_while(|word| word.eq_ignore_ascii_case("bearer"));
    let token: String = words.collect();
    let fits = |byte: u8| byte.is_ascii_alphanumeric() || b"-_=.".contains(&byte);
    if token.split('.').count() != 3 || !token.bytes().all(fits) {
        return Err(Refusal::unreadable("it is not one JWT of three base64url parts, nor JSON"));
    }
    Ok((Token::new(token), None))
}

fn in_json(json: &Value) -> Option<(Token, Option<Value>)> {
    const CARRIERS: [&str; 9] = [
        "receipt",
        "credential",
        "grant",
        "paymentRequestToken",
        "jwt",
        "params",
        "result",
        "message",
        "data",
    ];
    if let Some(sig) = json["metadata"][SIG].as_str() {
        return Some((Token::new(sig), Some(json.clone())));
    }
    let inner = CARRIERS.iter().filter_map(|name| json.get(name)).chain(json["parts"].get(0));
    vc::unwrap(json).map(|token| (token, None)).or_else(|| inner.into_iter().find_map(in_json))
}
