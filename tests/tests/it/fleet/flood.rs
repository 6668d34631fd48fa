//! While strangers flood a server that lets anybody in, those whom it knows are still served.

use ack_axum::store::MemoryStore;
use ack_axum::{AckIdLayer, AckMeterLayer, AckPayLayer, Agent, Code, Limits, Rate, Trust};
use axum::Router;
use serde_json::json;

use super::{hello, reply};
use crate::server::kit::{Call, ORIGIN, Party, World};

const ROOM: usize = 40;

fn small() -> World {
    World::with(|server| server.store(MemoryStore::with_capacity(ROOM)))
}

/// Another process of the world's server, which has met nobody.
fn restarted(w: &World) -> Agent {
    let limits = Limits::default().stranger_records(ROOM / 2);
    w.agent(w.key.clone()).origin(ORIGIN).limits(limits).build().unwrap()
}

fn open(w: &World, agent: &Agent) -> Router {
    w.app(hello).layer(AckIdLayer::new(agent, Trust::any()))
}

async fn turned_away(w: &World, app: &Router, call: Call) {
    w.turns_away(app, call, Code::StoreUnavailable, "unknown callers").await;
}

async fn flood(w: &World, agent: &Agent) {
    let app = open(w, agent);
    for _ in 0..2 * ROOM {
        Call::get("/").signed(&w.party()).send(&app).await;
    }
    turned_away(w, &app, Call::get("/a").signed(&w.party())).await;
}

#[tokio::test]
async fn a_buyer_goes_on_buying_and_strangers_come_back_afterwards() {
    let w = small();
    let shop = w.app(hello).layer(w.pay()).layer(w.id());
    w.serves(&shop, w.buy(&shop, Call::get("/1")).await.signed(&w.alice)).await;
    flood(&w, &w.server).await;
    w.serves(&shop, w.buy(&shop, Call::get("/2")).await.signed(&w.alice)).await;
    w.wait(421);
    w.serves(&open(&w, &w.server), Call::get("/a").signed(&w.party())).await;
}

#[tokio::test]
async fn a_receipt_counts_only_if_it_is_true_and_the_callers_own() {
    let w = World::new();
    let (agent, bob) = (restarted(&w), w.party());
    let shop = w.app(hello).layer(AckPayLayer::new(&agent, w.price()));
    let shop = shop.layer(AckIdLayer::new(&agent, Trust::any()));
    let quote = w.quote(&shop, Call::get("/1").signed(&w.alice)).await;
    flood(&w, &agent).await;

    let showing =
        |receipt: &str, party| Call::get("/1").header("ack-receipt", receipt).signed(party);
    let forger = Party { did: w.receipts.did.clone(), ..w.party() };
    for issuer in [&bob, &forger] {
        let receipt = issuer.jwt(issuer.receipt(&quote, &w.alice.did));
        turned_away(&w, &shop, showing(&receipt, &w.alice)).await;
    }
    turned_away(&w, &shop, showing(&w.receipt(&quote), &bob)).await;
    w.serves(&shop, showing(&w.receipt(&quote), &w.alice)).await;
}

#[tokio::test]
async fn a_balance_counts_at_a_process_that_never_met_its_holder() {
    let w = World::new();
    let metered = |agent: &Agent| {
        let rate = Rate::per(1, "unit", "0.01 USD").unwrap().at_most(1);
        let rate = rate.top_up("1 USD", &w.receipts.did).unwrap();
        let app = w.app(hello).layer(AckMeterLayer::new(agent, rate).unwrap());
        app.layer(AckIdLayer::new(agent, Trust::any()))
    };
    let first = metered(&w.server);
    w.serves(&first, w.buy(&first, Call::get("/1")).await.signed(&w.alice)).await;
    let agent = restarted(&w);
    let second = metered(&agent);
    flood(&w, &agent).await;
    w.serves(&second, Call::get("/2").signed(&w.alice)).await;
}

#[tokio::test]
async fn a_caller_whom_any_layer_trusts_or_the_seller_names_is_served() {
    let w = small();
    let (bob, carol) = (w.party(), w.party());
    let strict = w.app(hello).layer(w.id_for(Trust::dids([&bob.did]).unwrap()));
    let nested = w.app(hello).layer(w.id_for(w.by_issuer())).layer(w.id());
    let named = carol.did.clone();
    w.server.add_customers("carol", move |peer| std::future::ready(*peer.did() == named));
    flood(&w, &w.server).await;
    w.serves(&strict, Call::get("/a").signed(&bob)).await;
    w.serves(&nested, Call::get("/a").signed(&w.alice)).await;
    w.serves(&open(&w, &w.server), Call::get("/a").signed(&carol)).await;
}

#[tokio::test]
async fn handshakes_count_by_their_size() {
    let w = small();
    let app = w.app(reply).layer(w.id());
    let _staff = w.id_for(w.by_issuer());
    let greeting = |party: &Party| Call::handshake(&party.jwt(party.greeting()));
    let padded = json!({"padding": "x".repeat(64 * ROOM)});
    let heavy = Party { credential: Some(w.party().jwt(padded)), ..w.party() };
    w.greet(&app, &heavy).await;
    turned_away(&w, &app, greeting(&w.party())).await;
    w.greet(&app, &w.alice).await;
}
