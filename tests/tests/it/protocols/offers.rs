//! One 402 for every buyer, and a sale by each protocol.

use ack_axum::evm::Chain;
use ack_axum::proto::headers;
use ack_axum::{AckPayLayer, Code, Price, VerifiedPeer};
use serde_json::json;

use super::kit::*;

#[tokio::test]
async fn one_402_carries_every_offer_and_stores_nothing() {
    let market = Market::new().await;
    let price = market.price(&market.chain.terms()).description("A \"fine\" report");
    let app = market.app_with(AckPayLayer::new(&market.world.server, price).bearer());
    let asked = market.world.turns_away(&app, Call::get("/a?b"), Code::PaymentRequired, "").await;

    let (usdc, url) = ("0x036CbD53842c5426634e7929541eC2318f3dCF7e", "https://api.example/a?b");
    let terms = json!({
        "scheme": "exact", "asset": usdc, "payTo": SELLER, "maxTimeoutSeconds": 300,
        "extra": {"name": "USDC", "version": "2"},
    });
    let v2 = decode(&asked.header("payment-required"));
    let entry = patched(terms.clone(), &json!({"network": "eip155:84532", "amount": "50000"}));
    assert_eq!((&v2["x402Version"], &v2["accepts"]), (&json!(2), &json!([entry])));
    assert_eq!(v2["resource"]["url"], url);

    let body = asked.json();
    let v1 = json!({
        "network": "base-sepolia", "maxAmountRequired": "50000", "resource": url,
        "description": "A \"fine\" report", "mimeType": "",
    });
    assert_eq!(
        (&body["x402Version"], &body["accepts"]),
        (&json!(1), &json!([patched(terms, &v1)]))
    );
    assert!(body["paymentRequestToken"].is_string());
    assert_eq!(asked.header("content-type"), "application/json");

    let details = json!({"chainId": 84532, "decimals": 6, "credentialTypes": ["authorization"]});
    assert_eq!(
        decode(challenge(&asked)["request"].as_str().unwrap()),
        json!({"amount": "50000", "currency": usdc, "recipient": SELLER, "methodDetails": details})
    );
    assert!(asked.header("www-authenticate").contains(r#"description="A \"fine\" report""#));
    assert!(market.chain.ledger().calls.is_empty());
}

#[tokio::test]
async fn each_protocol_buys_and_is_told_of_its_settlement() {
    let market = Market::new().await;
    let (app, call) = (market.app(), Call::post("/report", "{}"));
    for (wrapper, protocol, header, member) in [
        (Wrapper::V2, "x402", "payment-response", "transaction"),
        (Wrapper::V1, "x402", "x-payment-response", "transaction"),
        (Wrapper::Mpp, "mpp", "payment-receipt", "reference"),
    ] {
        let cheque = market.cheque(&app, &call).await;
        let served = market.world.serves(&app, cheque.on(wrapper, &call)).await;
        let facts = served.json();
        assert_eq!(facts["payer"], format!("did:pkh:eip155:84532:{}", market.buyer.address()));
        assert_eq!(facts["amount"], "0.050000 USDC");
        assert_eq!(facts["protocol"], protocol);
        assert_eq!(decode(&served.header(header))[member], json!(cheque.authorization().nonce()));
        assert!(served.header("cache-control").contains("private"));
        assert!(headers::exposed().iter().any(|name| name == header));
    }
    market.world.serves(&app, market.world.buy(&app, call).await).await;
    assert_eq!(market.sales_and_runs(), (3, 4));
}

#[tokio::test]
async fn a_wallet_is_no_identity() {
    let market = Market::new().await;
    let (world, call) = (&market.world, Call::get("/report"));
    let paid = market.paid(&market.app(), Wrapper::V2, &call).await;

    let strict = AckPayLayer::new(&world.server, market.price(&market.chain.terms()));
    let app = market.app_with(strict).layer(world.id().optional());
    world.turns_away(&app, paid.clone(), Code::ProofMissing, "").await;

    let handler = async |peer: Option<VerifiedPeer>| peer.is_some().to_string();
    let app = world.app(handler).layer(market.layer(&market.chain.terms()));
    assert_eq!(world.serves(&app.layer(world.id().optional()), paid).await.text, "false");
}

#[tokio::test]
async fn both_spellings_of_the_mpp_nonce_pay_and_no_other() {
    let market = Market::new().await;
    let (app, call) = (market.app(), Call::get("/report"));
    let mut cheque = market.cheque(&app, &call).await;
    let id = cheque.challenge["id"].as_str().unwrap().to_owned();

    cheque.signed = market.sign(market.authorization(PRICE, 300, keccak(&id)));
    let refused = cheque.on(Wrapper::Mpp, &call).send(&app).await;
    assert_eq!(reason(Wrapper::Mpp, &refused), "invalid-challenge");

    cheque.signed = market.sign(market.authorization(PRICE, 300, keccak(&(id + "api.example"))));
    market.world.serves(&app, cheque.on(Wrapper::Mpp, &call)).await;
}

#[tokio::test]
async fn an_mpp_challenge_is_good_for_its_request_on_any_server_of_the_agent() {
    let market = Market::new().await;
    let (world, terms) = (&market.world, market.chain.terms());
    let (app, call) = (market.app().layer(world.id().optional()), Call::post("/doc/1", "a"));
    let cheque = market.cheque(&app, &call).await;
    let variant = AckPayLayer::new(&world.server, market.price(&terms).variant("large")).bearer();
    for (other, app) in [
        (cheque.on(Wrapper::Mpp, &Call::post("/doc/2", "a")), &app),
        (cheque.on(Wrapper::Mpp, &Call::post("/doc/1", "b")), &app),
        (cheque.on(Wrapper::Mpp, &call).signed(&world.alice), &app),
        (cheque.on(Wrapper::Mpp, &call), &market.app_with(variant)),
    ] {
        assert_eq!(reason(Wrapper::Mpp, &other.send(app).await), "invalid-challenge");
    }
    for patch in [json!({"expires": "2999-01-01T00:00:00Z"}), json!({"realm": "other.example"})] {
        let other = cheque.patched_on(Wrapper::Mpp, &call, json!({"challenge": patch}));
        assert_eq!(reason(Wrapper::Mpp, &other.send(&app).await), "invalid-challenge");
    }

    let key = crate::server::kit::key(ack_axum::proto::Algorithm::Es256);
    let restarted = world.agent(key).origin("https://api.example").build().unwrap();
    let app = market.app_with(AckPayLayer::new(&restarted, market.price(&terms)).bearer());
    world.serves(&app, cheque.on(Wrapper::Mpp, &call)).await;
}

#[tokio::test]
async fn an_expired_mpp_challenge_is_refused() {
    let market = Market::new().await;
    let (app, call) = (market.app(), Call::get("/report"));
    let challenge = challenge(&call.clone().send(&app).await);
    market.world.wait(301);
    let late = market.cheque_for(challenge).on(Wrapper::Mpp, &call).send(&app).await;
    assert_eq!(reason(Wrapper::Mpp, &late), "payment-expired");
}

#[tokio::test]
async fn a_callers_own_authorization_header_is_left_to_it() {
    let market = Market::new().await;
    let (app, call) = (market.app(), Call::get("/report").header("authorization", "Bearer key"));
    let cheque = market.cheque(&app, &call).await;
    assert_eq!(cheque.challenge["header"], "Payment-Authorization");
    let credential = format!("payment  {}", encode(&cheque.message(Wrapper::Mpp)));
    market.world.serves(&app, call.header("payment-authorization", credential)).await;
}

#[tokio::test]
async fn several_chains_are_offered_and_version_1_gets_only_those_it_knows() {
    let market = Market::new().await;
    let arbitrum = "arbitrum".parse::<Chain>().unwrap().usdc().pay_to(SELLER).unwrap();
    let (arbitrum, base) = (arbitrum.facilitator(&market.chain.url).unwrap(), market.chain.terms());
    let price = Price::by_x402("0.05 USDC", &arbitrum).unwrap().or_x402(&base).unwrap();
    let price = price.or_mpp(&base).unwrap().or_mpp(&arbitrum).unwrap();
    let app = market.app_with(AckPayLayer::new(&market.world.server, price).bearer());

    let asked = Call::get("/report").send(&app).await;
    let offered = decode(&asked.header("payment-required"));
    assert_eq!(offered["accepts"][0]["network"], "eip155:42161");
    assert_eq!(offered["accepts"][1]["network"], "eip155:84532");
    assert_eq!(asked.headers.get_all("www-authenticate").iter().count(), 2);
    assert_eq!(asked.json()["accepts"].as_array().unwrap().len(), 1);
    assert!(asked.json().get("paymentRequestToken").is_none());
    for wrapper in WRAPPERS {
        market.world.serves(&app, market.paid(&app, wrapper, &Call::get("/report")).await).await;
    }
}

#[tokio::test]
async fn a_long_url_or_description_does_not_swell_the_headers() {
    let market = Market::new().await;
    let terms = market.chain.terms().signed_receipts();
    let price = Price::by_x402("0.05 USD", &terms).unwrap().or_mpp(&terms).unwrap();
    let price = price.description("é\r\n".repeat(9000));
    let app = market.app_with(AckPayLayer::new(&market.world.server, price).bearer());
    let asked = Call::get(&format!("/report?q={}", "a".repeat(9000))).send(&app).await;
    assert_eq!(asked.status, 402);
    assert!(asked.headers.values().map(|value| value.len()).sum::<usize>() < 4096);
}
