//! Any change to a signed field is refused, and costs the honest sender nothing.

use ack_axum::proto::Algorithm;
use aws_lc_rs::digest::{SHA256, digest};
use axum::Router;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use super::{hello, message, reply, run, seeded};
use crate::server::kit::{ALGORITHMS, Call, Party, World, b64, key, patched};

/// One edit, at any place in a text, a JSON value or a token.
#[derive(Debug, Clone)]
struct Change {
    algorithm: Algorithm,
    piece: Index,
    place: Index,
    way: Index,
}

fn change() -> impl Strategy<Value = Change> {
    (select(&ALGORITHMS[..]), any::<[Index; 3]>())
        .prop_map(|(algorithm, [piece, place, way])| Change { algorithm, piece, place, way })
}

/// The JSON pointer of a value and of all that it holds.
fn pointers(value: &Value, own: String) -> Vec<String> {
    let members: Vec<(String, &Value)> = match value {
        Value::Object(members) => members.iter().map(|(name, v)| (name.clone(), v)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(n, v)| (n.to_string(), v)).collect(),
        _ => Vec::new(),
    };
    let inner = members.into_iter().flat_map(|(name, v)| pointers(v, format!("{own}/{name}")));
    inner.chain([own.clone()]).collect()
}

impl Change {
    /// A world in which everybody signs with this change's algorithm.
    fn world(&self) -> World {
        let mut w = World::new();
        [w.issuer, w.receipts, w.alice] = [(); 3].map(|()| Party::new(self.algorithm, &w.clock));
        w.alice.credential = Some(w.issuer.jwt(w.issuer.vouch(&w.alice.did)));
        w.server.set_keys(key(self.algorithm), []).unwrap();
        w
    }

    fn text(&self, text: &str) -> String {
        let at = self.place.index(text.len());
        let others = Vec::from_iter("0179bxz".chars().filter(|c| !text[at..].starts_with(*c)));
        format!("{}{}{}", &text[..at], self.way.get(&others), &text[at + 1..])
    }

    fn bytes(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        *self.place.get_mut(&mut bytes) ^= 1 << self.way.index(8);
        bytes
    }

    fn json(&self, mut value: Value) -> Value {
        let pointer = self.place.get(&pointers(&value, String::new())).clone();
        let adds = self.way.index(2) == 0;
        match value.pointer_mut(&pointer).unwrap() {
            Value::Object(members) if adds => drop(members.insert("added".into(), 1.into())),
            Value::Object(members) => {
                let name = self.piece.get(&Vec::from_iter(members.keys().cloned())).clone();
                members.remove(&name);
            }
            Value::Array(items) if adds => items.push(items[0].clone()),
            Value::Array(items) => drop(items.remove(0)),
            Value::String(text) => *text = self.text(text),
            number => *number = (number.as_u64().unwrap() + 1).into(),
        }
        value
    }

    fn token(&self, token: &str) -> String {
        let mut parts = Vec::from_iter(token.split('.').map(str::to_owned));
        let at = *self.piece.get(&[0, 1, 1, 1, 1, 1, 1, 2]);
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(&parts[at]).unwrap();
        parts[at] = match at {
            2 => b64(self.bytes(bytes)),
            _ => b64(self.json(serde_json::from_slice(&bytes).unwrap()).to_string()),
        };
        parts.join(".")
    }

    fn request(&self, call: &Call) -> Call {
        let header = |name: &str| call.headers[name].to_str().unwrap();
        let headers = ["signature-input", "signature-agent", "content-digest", "ack-credential"];
        match self.piece.index(9) {
            0 => {
                Call { method: ["GET", "PUT", "DELETE", "post"][self.way.index(4)], ..call.clone() }
            }
            1 => Call { path: format!("/{}", self.text(&call.path[1..])), ..call.clone() },
            2 => Call { body: self.text(&call.body), ..call.clone() },
            3 => {
                let body = self.text(&call.body);
                let hash = BASE64_STANDARD.encode(digest(&SHA256, body.as_bytes()));
                Call { body, ..call.header("content-digest", format!("sha-256=:{hash}:")) }
            }
            4 => {
                let signature = header("signature").split(':').nth(1).unwrap();
                let signature = self.bytes(BASE64_STANDARD.decode(signature).unwrap());
                call.header("signature", format!("sig1=:{}:", BASE64_STANDARD.encode(signature)))
            }
            n => call.header(headers[n - 5], self.text(header(headers[n - 5]))),
        }
    }
}

async fn only_the_honest_is_served(w: &World, app: &Router, changed: Call, honest: Call) {
    let before = (w.runs(), w.store.uses_taken());
    let seen = changed.send(app).await;
    let status = seen.refusal.as_ref().map(|refusal| refusal.code().status().as_u16());
    assert!(matches!(status, Some(400 | 401 | 403)), "{seen:?}");
    assert_eq!((w.runs(), w.store.uses_taken()), before);
    let seen = honest.send(app).await;
    assert_eq!((seen.status, seen.refusal), (200, None));
}

/// A shop, and a quote of it for Alice.
async fn shop(w: &World) -> (Router, String) {
    let app = w.app(hello).layer(w.pay()).layer(w.id());
    let quote = w.quote(&app, Call::get("/report").signed(&w.alice)).await;
    (app, quote)
}

fn redeem(w: &World, receipt: &str) -> Call {
    Call::get("/report").header("ack-receipt", receipt).signed(&w.alice)
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn a_changed_request_is_refused(change in change()) {
        let w = change.world();
        let app = w.app(hello).layer(w.id());
        let call = Call::post("/notes/1?page=2", "some text").signed(&w.alice);
        run(only_the_honest_is_served(&w, &app, change.request(&call), call));
    }

    #[test]
    fn a_changed_handshake_is_refused(change in change()) {
        let w = change.world();
        let app = w.app(reply).layer(w.id_for(w.by_issuer()));
        let token = w.alice.jwt(w.alice.greeting());
        let changed = Call::handshake(&change.token(&token));
        run(only_the_honest_is_served(&w, &app, changed, Call::handshake(&token)));
    }

    #[test]
    fn a_changed_message_is_refused(change in change(), in_the_token: bool) {
        let w = change.world();
        let app = w.app(reply).layer(w.id());
        let message = patched(message(), &json!({
            "contextId": "c",
            "taskId": "t",
            "extensions": ["e"],
            "referenceTaskIds": ["r"],
            "parts": [
                {"text": "pay Bob", "metadata": {"tone": "firm"}},
                {"data": {"amounts": [5]}},
                {"url": "https://files.example/1", "filename": "f", "mediaType": "text/plain"},
            ],
            "metadata": {"note": "n"},
        }));
        let covered = json!({"metadataDigest": b64(digest(&SHA256, br#"{"note":"n"}"#))});
        let sig = w.alice.jwt(patched(w.alice.sealing(&message), &covered));
        let send = |message, sig: &str| {
            Call::message(&patched(message, &json!({"metadata": {"sig": sig}})))
        };
        let changed = match in_the_token {
            true => send(message.clone(), &change.token(&sig)),
            false => send(change.json(message.clone()), &sig),
        };
        run(async {
            w.greet(&app, &w.alice).await;
            only_the_honest_is_served(&w, &app, changed, send(message, &sig)).await;
        });
    }

    #[test]
    fn a_changed_credential_is_refused(change in change()) {
        let w = change.world();
        let app = w.app(hello).layer(w.id_for(w.by_issuer()));
        let credential = w.alice.credential.as_deref().map(|token| change.token(token));
        let forger = Party { credential, ..w.alice.clone() };
        let call = |party| Call::get("/report").signed(party);
        run(async {
            // The honest credential is in the cache by then.
            w.serves(&app, call(&w.alice)).await;
            only_the_honest_is_served(&w, &app, call(&forger), call(&w.alice)).await;
        });
    }

    #[test]
    fn a_changed_receipt_is_refused(change in change()) {
        let w = change.world();
        run(async {
            let (app, quote) = shop(&w).await;
            let receipt = w.receipt(&quote);
            let changed = redeem(&w, &change.token(&receipt));
            only_the_honest_is_served(&w, &app, changed, redeem(&w, &receipt)).await;
        });
    }

    #[test]
    fn a_true_receipt_for_a_changed_quote_is_refused(change in change()) {
        let w = change.world();
        run(async {
            let (app, quote) = shop(&w).await;
            let changed = redeem(&w, &w.receipt(&change.token(&quote)));
            only_the_honest_is_served(&w, &app, changed, redeem(&w, &w.receipt(&quote))).await;
        });
    }
}
