//! What a facilitator is sent, and one that is down, hangs or answers nonsense.

use std::time::Duration;

use ack_axum::Code;
use ack_axum::evm::{Chain, Facilitator, Reason};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use axum::Router;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use futures_util::future::join_all;
use serde_json::json;

use super::kit::*;

fn app_by(market: &Market, facilitator: Facilitator) -> Router {
    let terms = Chain::base_sepolia().usdc().pay_to(SELLER).unwrap().settled_by(facilitator);
    market.app_with(market.layer(&terms))
}

#[tokio::test]
async fn it_gets_the_sellers_own_terms_in_version_2_and_no_url() {
    let market = Market::new().await;
    let facilitator = Facilitator::new(&format!("{}/", market.chain.url)).unwrap();
    let app = app_by(&market, facilitator.header("X-Api-Key", " key\n").unwrap());
    let call = Call::get("/report?private");
    let offered = decode(&call.clone().send(&app).await.header("payment-required"));
    for wrapper in WRAPPERS {
        let lie = json!({"accepted": {"amount": "1", "extra": {"name": "Other"}}});
        market
            .world
            .serves(&app, market.cheque(&app, &call).await.patched_on(wrapper, &call, lie))
            .await;
    }
    let ledger = market.chain.ledger();
    assert_eq!(ledger.calls.len(), 6);
    for (_, headers, body) in &ledger.calls {
        assert_eq!(
            (&headers["x-api-key"], &body["x402Version"]),
            (&"key".parse::<http::HeaderValue>().unwrap(), &json!(2))
        );
        assert_eq!(body["paymentRequirements"], offered["accepts"][0]);
        assert_eq!(body["paymentPayload"]["accepted"], offered["accepts"][0]);
        assert!(!body.to_string().contains("private"));
    }
}

#[tokio::test]
async fn each_call_has_its_own_cdp_token_by_either_kind_of_key() {
    let edwards = Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap();
    let ec = EcdsaKeyPair::generate(&signature::ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
    let der = BASE64_STANDARD.encode(ec.to_pkcs8v1().unwrap());
    let pem = format!(
        "-----BEGIN PRIVATE KEY-----\\n{}\r\n{}\\n-----END PRIVATE KEY-----\\n",
        &der[..64],
        &der[64..]
    );
    let sec1 = BASE64_STANDARD.encode(ec.private_key().as_der().unwrap().as_ref());
    let sec1 = format!("-----BEGIN EC PRIVATE KEY-----\\n{sec1}\\n-----END EC PRIVATE KEY-----\\n");
    let by_ec =
        || UnparsedPublicKey::new(&signature::ECDSA_P256_SHA256_FIXED, ec.public_key().as_ref());
    let pair = BASE64_STANDARD.encode([&[7; 32], edwards.public_key().as_ref()].concat());
    for (secret, name, key) in [
        (pair, "EdDSA", UnparsedPublicKey::new(&signature::ED25519, edwards.public_key().as_ref())),
        (pem, "ES256", by_ec()),
        (sec1, "ES256", by_ec()),
    ] {
        let market = Market::new().await;
        let facilitator = Facilitator::new(&market.chain.url).unwrap().cdp_key("id", &secret);
        let app = app_by(&market, facilitator.unwrap());
        market.world.serves(&app, market.paid(&app, Wrapper::V2, &Call::get("/a")).await).await;

        let (host, now) = (market.chain.url.trim_start_matches("http://"), market.world.now());
        for (route, headers, _) in &market.chain.ledger().calls {
            let token = headers["authorization"].to_str().unwrap().strip_prefix("Bearer ").unwrap();
            let (text, signature) = token.rsplit_once('.').unwrap();
            key.verify(text.as_bytes(), &BASE64_URL_SAFE_NO_PAD.decode(signature).unwrap())
                .unwrap();
            let (header, claims) = text.split_once('.').unwrap();
            let (header, uris) = (decode(header), [format!("POST {host}/{route}")]);
            assert_eq!((&header["alg"], &header["kid"]), (&json!(name), &json!("id")));
            assert_eq!(header["nonce"].as_str().unwrap().len(), 32);
            assert_eq!(
                decode(claims),
                json!({"iss": "cdp", "sub": "id", "uris": uris, "iat": now, "nbf": now, "exp": now + 120})
            );
        }
    }
}

#[tokio::test]
async fn trouble_at_verify_is_a_503_after_which_the_same_payment_works() {
    let market = Market::new().await;
    let app = market.app();
    let paid = market.paid(&app, Wrapper::V2, &Call::get("/report")).await;
    let no = |reason: &str| json!({"isValid": false, "invalidReason": reason});
    for (status, answer) in [
        (503, json!("down")),
        (401, no("unauthorized")),
        (500, no(Reason::BALANCE.as_str())),
        (400, json!({"isValid": true})),
        (200, json!({"isValid": "true"})),
        (200, json!([])),
        (200, json!({"isValid": true, "invalidReason": "no"})),
        (200, json!({"isValid": true, "payer": SELLER})),
        (200, json!({"isValid": true, "more": "a".repeat(64 << 10)})),
        (200, no("RPC error at https://node.example/key")),
        (200, no(Reason::SIMULATION.as_str())),
        (200, no(Reason::NETWORK.as_str())),
        (200, no("amount_too_low")),
    ] {
        market.chain.fail("verify", Fault::Says(status, answer));
        let seen =
            market.world.turns_away(&app, paid.clone(), Code::SettlementUnavailable, "").await;
        assert!(seen.headers.contains_key("retry-after") && !seen.text.contains("node.example"));
    }
    market.chain.fail("verify", Fault::Says(400, no("kyt_risk_detected")));
    assert_eq!(reason(Wrapper::V2, &paid.clone().send(&app).await), "kyt_risk_detected");
    market.chain.mend();
    market.world.serves(&app, paid).await;
}

#[tokio::test]
async fn one_that_hangs_is_given_up_on() {
    for route in ["verify", "settle"] {
        let market = Market::new().await;
        let facilitator = Facilitator::new(&market.chain.url).unwrap();
        let app = app_by(&market, facilitator.timeout(Duration::from_millis(200)));
        market.chain.fail(route, Fault::Hangs);
        let paid = market.paid(&app, Wrapper::Mpp, &Call::get("/report")).await;
        assert_refused(&paid.send(&app).await, Code::SettlementUnavailable);
    }
}

#[tokio::test]
async fn a_success_of_the_wrong_shape_delivers_nothing() {
    let good = json!({"success": true, "transaction": keccak(""), "network": "eip155:84532"});
    let lies = [
        (200, json!({"transaction": ""})),
        (200, json!({"transaction": format!("0x{:064}", 0)})),
        (200, json!({"success": 1})),
        (200, json!({"errorReason": "but"})),
        (200, json!({"network": "eip155:1"})),
        (200, json!({"payer": SELLER})),
        (500, json!({})),
    ];
    join_all(lies.map(async |(status, lie)| {
        let market = Market::new().await;
        let app = market.app();
        market.chain.fail("settle", Fault::Says(status, patched(good.clone(), &lie)));
        let paid = market.paid(&app, Wrapper::V1, &Call::get("/report")).await;
        assert_refused(&paid.send(&app).await, Code::SettlementUnavailable);
    }))
    .await;
}

#[tokio::test]
async fn a_settlement_that_was_turned_away_leaves_the_payment_usable() {
    let reverted = json!({
        "success": false, "errorReason": Reason::TRANSACTION.as_str(), "transaction": keccak(""),
    });
    for fault in [Fault::Says(429, json!(null)), Fault::Says(200, reverted)] {
        let market = Market::new().await;
        let app = market.app();
        let paid = market.paid(&app, Wrapper::V2, &Call::get("/report")).await;
        market.chain.fail("settle", fault);
        assert_refused(&paid.clone().send(&app).await, Code::SettlementUnavailable);
        market.chain.mend();
        market.world.serves(&app, paid).await;
        assert_eq!((market.sales_and_runs(), market.chain.calls("settle")), ((1, 2), 2));
    }
}

#[tokio::test]
async fn a_reverted_payment_that_is_not_sent_again_is_asked_for_anew_once_it_has_expired() {
    let market = Market::new().await;
    let app = market.app();
    let paid = market.paid(&app, Wrapper::V2, &Call::get("/report")).await;
    let failed = Reason::TRANSACTION.to_string();
    let reverted = json!({"success": false, "errorReason": failed, "transaction": keccak("")});
    market.chain.fail("settle", Fault::Says(200, reverted));
    assert_refused(&paid.clone().send(&app).await, Code::SettlementUnavailable);
    let verdict = json!({"isValid": false, "invalidReason": failed});
    market.chain.fail("verify", Fault::Says(200, verdict));
    assert_refused(&paid.clone().send(&app).await, Code::SettlementUnavailable);
    market.world.wait(300);
    assert_eq!(reason(Wrapper::V2, &paid.send(&app).await), Reason::VALID_BEFORE.as_str());
    assert_eq!(market.chain.calls("settle"), 1);
}

#[tokio::test]
async fn a_transaction_that_reverted_behind_a_strangers_is_never_called_free() {
    let market = Market::new().await;
    let call = Call::get("/report");
    let cheque = market.cheque(&market.app(), &call).await;
    let (chain, it) = (market.chain.clone(), cheque.authorization());
    let app = market.world.app(async move || chain.cash(&it));
    let app = app.layer(market.layer(&market.chain.terms()));
    let reverted = json!({
        "success": false, "errorReason": Reason::TRANSACTION.as_str(), "transaction": keccak(""),
    });
    market.chain.fail("settle", Fault::Says(200, reverted));
    for _now_and_expired in 0..2 {
        assert_refused(&cheque.on(Wrapper::V2, &call).send(&app).await, Code::ReceiptSpent);
        market.world.wait(300);
    }
}
