//! The identity and payment layers, as a service's callers meet them.

pub(crate) mod kit;

mod signatures;

use ack_axum::VerifiedPeer;
use axum::Json;
use serde_json::{Value, json};

async fn whoami(peer: VerifiedPeer, body: String) -> Json<Value> {
    Json(json!({"did": peer.did(), "controller": peer.controller(), "body": body}))
}
