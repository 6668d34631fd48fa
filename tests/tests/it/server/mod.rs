//! The identity and payment layers, as a service's callers meet them.

pub(crate) mod kit;

mod answers;
mod bots;
mod deployment;
mod documents;
mod folder;
mod formats;
mod give_back;
mod handshake;
mod messages;
mod paid_messages;
mod prices;
mod receipts;
mod refusals;
mod replay;
mod replies;
mod revocation;
mod rotation;
mod signatures;
mod signers;
mod spending;
mod stacks;
mod telemetry;
mod tokens;
mod tools;
mod trust;
mod unanswered;

use ack_axum::proto::Algorithm;
use ack_axum::{PaidReceipt, Reply, VerifiedMessage, VerifiedPeer};
use axum::Json;
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

async fn whoami(peer: VerifiedPeer, body: String) -> Json<Value> {
    Json(json!({"did": peer.did(), "controller": peer.controller(), "body": body}))
}

async fn echo(message: VerifiedMessage) -> Reply {
    message.reply_text(message.text())
}

/// Tells what was paid, with the status that `x-status` asks for.
async fn report(paid: PaidReceipt, headers: HeaderMap) -> (StatusCode, String) {
    let status = headers.get("x-status").map(|code| code.as_bytes().try_into().unwrap());
    (status.unwrap_or(StatusCode::OK), paid.amount().to_string())
}

/// An A2A 0.3 message.
fn says(text: &str) -> Value {
    let parts = json!([{"kind": "text", "text": text}]);
    json!({"kind": "message", "messageId": kit::unique(), "role": "user", "parts": parts})
}

/// The other spelling of an ECDSA signature: `(r, n - s)`.
fn mirrored(algorithm: Algorithm, signature: &[u8]) -> Vec<u8> {
    let (high, low): (u128, u128) = match algorithm {
        Algorithm::Es256k => (u128::MAX - 1, 0xbaaedce6af48a03bbfd25e8cd0364141),
        _ => (0xffffffff00000000ffffffffffffffff, 0xbce6faada7179e84f3b9cac2fc632551),
    };
    let half = |at: usize| u128::from_be_bytes(signature[at..at + 16].try_into().unwrap());
    let (low, borrows) = low.overflowing_sub(half(48));
    let high = high - half(32) - u128::from(borrows);
    [&signature[..32], &high.to_be_bytes(), &low.to_be_bytes()].concat()
}

/// A JWT's signed text and its signature.
fn split(token: &str) -> (&str, Vec<u8>) {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
    let (text, signature) = token.rsplit_once('.').unwrap();
    (text, BASE64_URL_SAFE_NO_PAD.decode(signature).unwrap())
}
