//! Signed offers and receipts, and listings.

use ack_axum::pay::{Listing, catalog};
use ack_axum::proto::Algorithm;
use ack_axum::{AckPayLayer, Code};
use http::Method;
use serde_json::json;

use super::kit::*;
use crate::server::kit::{claims_of, key};

#[tokio::test]
async fn a_signed_receipt_names_the_verified_caller_and_nobody_else() {
    let market = Market::new().await;
    let (world, call) = (&market.world, Call::get("/report"));
    let layer = market.layer(&market.chain.terms().signed_receipts());
    let app = market.app_with(layer).layer(world.id().optional());

    let asked = decode(&call.clone().send(&app).await.header("payment-required"));
    let offer = &asked["extensions"]["offer-receipt"]["info"]["offers"][0];
    let (url, network) = ("https://api.example/report", "eip155:84532");
    assert_eq!((&offer["format"], &offer["acceptIndex"]), (&json!("jws"), &json!(0)));
    assert_eq!(
        claims_of(offer["signature"].as_str().unwrap()),
        json!({
            "version": 1, "resourceUrl": url, "scheme": "exact", "network": network, "payTo": SELLER,
            "asset": asked["accepts"][0]["asset"], "amount": "50000", "validUntil": world.now() + 300,
        })
    );

    for caller in [Some(&world.alice), None] {
        let cheque = market.cheque(&app, &call).await;
        let paid = cheque.on(Wrapper::V2, &call);
        let paid = caller.map_or(paid.clone(), |caller| paid.signed(caller));
        let told = decode(&world.serves(&app, paid).await.header("payment-response"));
        let receipt = &told["extensions"]["offer-receipt"]["info"]["receipt"]["signature"];
        let expected = json!({
            "version": 1, "resourceUrl": url, "network": network, "issuedAt": world.now(),
            "payer": market.buyer.address(), "transaction": cheque.authorization().nonce(),
        });
        let named = json!({"ack": caller.map(|caller| json!({"agent": caller.did}))});
        assert_eq!(claims_of(receipt.as_str().unwrap()), patched(expected, &named));
    }
}

#[tokio::test]
async fn a_key_that_the_draft_does_not_take_sells_nothing() {
    let market = Market::new().await;
    let agent = market.world.agent(key(Algorithm::Es256k)).origin("https://api.example");
    let price = market.price(&market.chain.terms().signed_receipts());
    let app = market.app_with(AckPayLayer::new(&agent.build().unwrap(), price).bearer());
    let paid = market.paid(&market.app(), Wrapper::V2, &Call::get("/report")).await;
    for call in [Call::get("/report"), paid] {
        market.world.turns_away(&app, call, Code::Misconfigured, "").await;
    }
}

#[tokio::test]
async fn a_listed_route_is_in_its_402_the_catalogue_and_what_the_facilitator_gets() {
    let market = Market::new().await;
    let listing = Listing::new(Method::POST, "/weather/{city}").input(json!({"days": 2}));
    let price = market.price(&market.chain.terms()).listed(listing).unwrap().description("Rain?");
    let app = market.app_with(AckPayLayer::new(&market.world.server, price.clone()).bearer());
    let call = Call::post("/weather/oslo?private", "{}");

    let asked = decode(&call.clone().send(&app).await.header("payment-required"));
    let bazaar = &asked["extensions"]["bazaar"];
    let input = json!({"type": "http", "method": "POST", "bodyType": "json", "body": {"days": 2}});
    assert_eq!(bazaar["info"], json!({"input": input}));

    let (url, all) = ("https://api.example/weather/:city", catalog(&market.world.server, [&price]));
    let item = &all.unwrap()["items"][0];
    assert_eq!((&item["resource"], &item["description"]), (&json!(url), &json!("Rain?")));
    assert_eq!((&item["accepts"], &item["extensions"]["bazaar"]), (&asked["accepts"], bazaar));

    market.world.serves(&app, market.paid(&app, Wrapper::V1, &call).await).await;
    let sent = market.chain.ledger().calls[1].2["paymentPayload"].clone();
    assert_eq!((&sent["resource"]["url"], &sent["extensions"]["bazaar"]), (&json!(url), bazaar));
}

#[tokio::test]
async fn a_listing_that_cannot_work_is_refused() {
    let market = Market::new().await;
    let price = market.price(&market.chain.terms());
    let get = |path| Listing::new(Method::GET, path);
    for (price, listing, cause) in [
        (market.world.price(), get("/a"), "or_x402"),
        (price.clone(), get("a"), "not a path"),
        (price.clone(), Listing::new(Method::HEAD, "/a"), "is for GET"),
        (price.clone(), get("/a").input(json!(1)), "JSON object"),
        (price.clone(), get("/a").output(json!("a".repeat(2048))), "over 2048"),
    ] {
        assert!(price.listed(listing).unwrap_err().to_string().contains(cause), "{cause}");
    }
    assert!(catalog(&market.world.server, [&price]).is_err());
}
