//! A full store turns new callers away for now, and forgets nothing to make room.

use std::time::Duration;

use ack_axum::store::MemoryStore;
use ack_axum::{AckPayLayer, Code};
use axum::Router;
use serde_json::json;

use super::{hello, message, reply};
use crate::server::kit::{Call, World};

/// A proof's lifetime, twice the skew, and a second.
const MARK_LASTS: u64 = 421;

fn with_room(records: usize) -> World {
    World::with(|server| server.store(MemoryStore::with_capacity(records)))
}

async fn told_to_retry(w: &World, app: &Router, call: Call) {
    let seen = w.refuses(app, call, Code::StoreUnavailable, "full").await;
    assert_eq!((seen.status, seen.header("retry-after").as_str()), (503, "2"));
    assert!(!seen.text.contains("paymentRequest"));
}

#[tokio::test]
async fn with_no_room_for_proofs_a_receipt_waits_and_replays_stay_refused() {
    let w = with_room(2);
    let (free, shop) = (w.app(hello).layer(w.id()), w.app(hello).layer(w.pay()).layer(w.id()));
    let paid = w.buy(&shop, Call::get("/report")).await;
    let served = Call::get("/free").signed(&w.alice);
    w.serves(&free, served.clone()).await;

    told_to_retry(&w, &shop, paid.signed(&w.alice)).await;
    w.refuses(&free, served, Code::ProofReplayed, "").await;
    w.wait(MARK_LASTS - 1);
    told_to_retry(&w, &shop, paid.signed(&w.alice)).await;
    w.wait(1);
    w.serves(&shop, paid.signed(&w.alice)).await;
}

#[tokio::test]
async fn with_no_room_for_purchases_a_receipt_waits_and_spent_ones_stay_spent() {
    let w = with_room(1);
    let shop = |price| w.app(hello).layer(AckPayLayer::new(&w.server, price).bearer());
    let (brief, lasting) = (shop(w.price().redeemable(Duration::ZERO)), shop(w.price()));
    let (first, second) =
        (w.buy(&brief, Call::get("/1")).await, w.buy(&lasting, Call::get("/2")).await);
    w.serves(&brief, first.clone()).await;

    told_to_retry(&w, &lasting, second.clone()).await;
    w.refuses(&brief, first.clone(), Code::ReceiptSpent, "").await;
    w.wait(1000);
    w.serves(&lasting, second).await;
    w.refuses(&brief, first, Code::ReceiptExpired, "").await;
}

#[tokio::test]
async fn with_no_room_for_handshakes_those_that_were_made_go_on() {
    let w = with_room(1);
    let (app, bob) = (w.app(reply).layer(w.id()), w.party());
    w.greet(&app, &w.alice).await;
    w.wait(MARK_LASTS);
    w.refuses(&app, Call::handshake(&bob.jwt(bob.greeting())), Code::StoreUnavailable, "").await;
    w.wait(MARK_LASTS);
    w.serves(&app, Call::message(&w.alice.seal(&message(), &json!({})))).await;
}

#[tokio::test]
async fn callers_who_are_not_trusted_take_no_room() {
    let w = with_room(1);
    let app = w.app(hello).layer(w.id_for(w.by_issuer()));
    for _ in 0..3 {
        w.refuses(&app, Call::get("/a").signed(&w.party()), Code::CredentialMissing, "").await;
    }
    w.serves(&app, Call::get("/a").signed(&w.alice)).await;
}
