//! Policy sees the grant, and the books and the signed receipt name it.

use std::sync::Arc;

use ack_axum::Code::PolicyDenied;
use ack_axum::books::{Books, Kind, MemoryBooks, Query};
use ack_axum::policy::{PolicyInput, PolicyLayer};
use ack_axum::{AckPayLayer, Meter};

use super::kit::*;
use crate::protocols::kit::{Market, Wrapper, decode};
use crate::server::kit::claims_of;

#[tokio::test]
async fn a_policy_sees_the_grant() {
    let shop = Shop::new();
    let expected = json!({
        "owner": shop.owner.did, "id": "g", "scopes": ["reports:read"], "constraints": {"team": "a"},
    });
    let policy = move |input: &PolicyInput| input.to_json()["grant"] == expected;
    let app = shop.w.app(tell).layer(PolicyLayer::new(&shop.w.server, policy)).layer(shop.layer());
    let of = |team| shop.show(&[&shop.grant(json!({"jti": "g", "constraints": {"team": team}}))]);
    shop.w.serves(&app, of("a")).await;
    shop.w.refuses(&app, of("b"), PolicyDenied, "").await;
}

#[tokio::test]
async fn the_books_name_it_on_a_sale_a_top_up_and_a_charge() {
    let books = Arc::new(MemoryBooks::default());
    let shop = Shop::of(World::with(|server| server.books(books.clone())));
    let (w, grant) = (&shop.w, shop.grant(json!({"jti": "g"})));
    let metered = w
        .app(async |meter: Meter| {
            meter.add(1);
        })
        .layer(shop.meter());
    for app in [w.app(tell).layer(w.pay()), metered] {
        let app = app.layer(shop.layer());
        let paid = shop.buy(&app, &Call::get("/report"), &grant).await;
        w.serves(&app, showing(&paid, &shop.caller, &[&grant])).await;
    }
    let query = Query::new().of_kinds([Kind::Sale, Kind::TopUp, Kind::Charge]);
    let mut entries = Vec::new();
    // A charge reaches the books in the background.
    for _ in 0..6000 {
        entries = books.read(&query).await.unwrap();
        if entries.len() == 3 {
            break;
        }
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    let named: Vec<_> = entries.iter().map(|entry| (entry.grant(), entry.grantor())).collect();
    assert_eq!(named, [(Some("g"), Some("did:web:owner.example")); 3]);
}

#[tokio::test]
async fn the_signed_receipt_has_its_hash() {
    let (shop, market) = (Shop::new(), Market::new().await);
    let price = market.price(&market.chain.terms().signed_receipts());
    let app = shop.w.app(tell).layer(AckPayLayer::new(&shop.w.server, price)).layer(shop.layer());
    let grant = shop.grant(json!({}));
    let cheque = market.cheque(&app, &shop.show(&[&grant])).await;
    let seen = shop.w.serves(&app, cheque.on(Wrapper::V2, &shop.show(&[&grant]))).await;
    let told = decode(&seen.header("payment-response"));
    let receipt = told["extensions"]["offer-receipt"]["info"]["receipt"]["signature"].as_str();
    let expected = json!({"agent": shop.caller.did, "grant": reference(&grant)});
    assert_eq!(claims_of(receipt.unwrap())["ack"], expected);
}
