//! Buying over x402 and MPP, from a stand-in seller that writes what the official ones do.

use std::sync::{Arc, Mutex};

use ack_axum::client::{
    Budget, Client, ClientBuilder, ClientErrorKind as Kind, EvmWallet, Order, purchases,
};
use ack_axum::evm::{Address, Asset, Authorization, Chain, EvmKey, EvmSigner};
use ack_axum::{BoxError, async_trait};
use axum::Router;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use super::kit::{DAY, Fate, Fault, Shop, get, per_day, status, url};
use crate::server::kit::{ORIGIN, SERVER, did, patched};

pub(super) const PAY_TO: &str = "0x71C7656EC7ab88b098defB751B7401B5f6d8976F";
pub(super) const TRANSACTION: &str =
    "0x1111111111111111111111111111111111111111111111111111111111111111";

pub(super) fn usdc() -> Asset {
    Chain::base_sepolia().usdc()
}

pub(super) fn wallet() -> EvmWallet {
    EvmWallet::new(EvmKey::generate().unwrap(), usdc())
}

/// An x402 offer of 0.01 USDC, with a patch on its one entry.
fn x402(patch: Value, extensions: Value) -> (&'static str, String) {
    let entry = json!({
        "scheme": "exact", "network": "eip155:84532", "amount": "10000", "asset": usdc().address(),
        "payTo": PAY_TO, "maxTimeoutSeconds": 60, "extra": {"name": "Not USDC", "version": "9"},
    });
    let offer =
        json!({"x402Version": 2, "accepts": [patched(entry, &patch)], "extensions": extensions});
    ("payment-required", BASE64_STANDARD.encode(offer.to_string()))
}

pub(super) fn plain() -> (&'static str, String) {
    x402(json!({}), json!({}))
}

/// An MPP challenge for the same, which claims that the token has 18 decimals.
fn mpp() -> (&'static str, String) {
    let details = json!({"chainId": 84532, "decimals": 18, "credentialTypes": ["authorization"]});
    let request = json!({"amount": "10000", "currency": usdc().address(), "recipient": PAY_TO, "methodDetails": details});
    let request = BASE64_URL_SAFE_NO_PAD.encode(request.to_string());
    let challenge =
        format!(r#"Payment id="c", realm="r", method="evm", intent="charge", request="{request}""#);
    ("www-authenticate", challenge)
}

/// Adds these offers to a 402, and serves any request with a payment unless it has `x-fail`.
fn seller(ack: Router, offers: &[(&'static str, String)]) -> Router {
    let offers = offers.to_vec();
    ack.layer(axum::middleware::from_fn(
        move |request: axum::extract::Request, next: axum::middleware::Next| {
            let offers = offers.clone();
            async move {
                if let Some(response) = serve(request.headers()) {
                    return response;
                }
                let mut response = next.run(request).await;
                for (name, value) in offers {
                    response.headers_mut().append(name, value.parse().unwrap());
                }
                response
            }
        },
    ))
}

fn serve(headers: &HeaderMap) -> Option<Response> {
    headers.get("payment-signature").or(headers.get("authorization"))?;
    let result = json!({"success": true, "transaction": TRANSACTION, "network": "eip155:84532"});
    match headers.get("x-fail") {
        Some(code) => Some(StatusCode::from_bytes(code.as_bytes()).unwrap().into_response()),
        None => {
            Some([("payment-response", BASE64_STANDARD.encode(result.to_string()))].into_response())
        }
    }
}

pub(super) fn stock(offers: &[(&'static str, String)]) -> Router {
    seller(Router::new().fallback(async || StatusCode::PAYMENT_REQUIRED), offers)
}

pub(super) fn buyer(s: &Shop, app: Router, wallet: EvmWallet, budget: &str) -> ClientBuilder {
    s.builder(app).evm_wallet(wallet, per_day(budget))
}

pub(super) fn payments(s: &Shop) -> Vec<Value> {
    let read =
        |text: &String| serde_json::from_slice(&BASE64_STANDARD.decode(text).unwrap()).unwrap();
    s.wire.headers("payment-signature").iter().map(read).collect()
}

pub(super) async fn failing(client: &Client, path: &str, code: &str) -> Option<Kind> {
    client.get(url(path)).header("x-fail", code).send().await.err().map(|error| error.kind())
}

#[tokio::test]
async fn each_protocol_is_paid_within_the_budget_and_booked() {
    for (offer, protocol, header) in
        [(plain(), "x402", "payment-signature"), (mpp(), "mpp", "authorization")]
    {
        let s = Shop::new();
        let client = buyer(&s, stock(&[offer]), wallet(), "0.015 USDC").build().unwrap();
        assert_eq!(status(&client, "/a").await, 200);
        assert_eq!(get(&client, "/a").await.unwrap_err().kind(), Kind::OverBudget);
        let books = purchases(&s.buyer, 0..9).await.unwrap();
        let paid = &books[0];
        assert_eq!((books.len(), paid.protocol(), paid.seller()), (1, protocol, ORIGIN));
        assert_eq!(
            (paid.amount(), paid.option().recipient()),
            (&"0.01 USDC".parse().unwrap(), PAY_TO)
        );
        assert_eq!(paid.settlement(), (protocol == "x402").then_some(TRANSACTION));
        assert!(s.wire.headers("signature-input")[1].contains(header));
    }
}

#[tokio::test]
async fn only_listed_tokens_and_chains_are_paid_and_only_over_https() {
    let s = Shop::new();
    for patch in [
        json!({"network": "eip155:8453"}),
        json!({"asset": PAY_TO}),
        json!({"scheme": "upto"}),
        json!({"amount": "0"}),
    ] {
        let client =
            buyer(&s, stock(&[x402(patch, json!({}))]), wallet(), "1 USDC").build().unwrap();
        let error = get(&client, "/a").await.unwrap_err();
        assert_eq!(error.kind(), Kind::NotPaid);
        assert!(error.to_string().contains("token, chain and scheme"), "{error}");
    }
    let client = buyer(&s, stock(&[plain()]), wallet(), "1 USDC").build().unwrap();
    for request in [client.get("http://api.example/a"), client.get(url("/a")).server(did(SERVER))] {
        assert_eq!(request.send().await.unwrap_err().kind(), Kind::Unverified);
    }
    assert!(payments(&s).is_empty());
}

#[tokio::test]
async fn an_x402_offer_that_cannot_be_read_is_named_and_leaves_the_others() {
    let s = Shop::new();
    for patch in [json!({"amount": "1e3"}), json!({"payTo": "me"})] {
        let offers = [x402(patch, json!({})), mpp()];
        let client = buyer(&s, stock(&offers[..1]), wallet(), "1 USDC").build().unwrap();
        let error = get(&client, "/a").await.unwrap_err();
        assert!(error.to_string().contains("cannot be read"), "{error}");
        assert_eq!(protocol_of(buyer(&s, stock(&offers), wallet(), "1 USDC")).await, "mpp");
    }
    assert!(payments(&s).is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_call_signs_once_for_a_bounded_time_and_counts_whatever_the_answer() {
    let s = Shop::new();
    let app = stock(&[x402(json!({"maxTimeoutSeconds": 999_999}), json!({}))]);
    let client = buyer(&s, app, wallet(), "0.01 USDC").build().unwrap();
    assert_eq!(failing(&client, "/a", "500").await, None);
    assert_eq!(failing(&client, "/a", "402").await, Some(Kind::NotHonoured));
    s.wait(1000);
    assert_eq!(get(&client, "/b").await.unwrap_err().kind(), Kind::OverBudget);
    assert!(purchases(&s.buyer, 0..9).await.unwrap().is_empty());
    s.wire.then(Fault::LoseResponse);
    assert_eq!(status(&client, "/a").await, 200);
    let sent = payments(&s);
    assert_eq!(sent, vec![sent[0].clone(); 4]);
    assert_eq!(sent[0]["payload"]["authorization"]["validBefore"], (s.now() - 100).to_string());
}

#[tokio::test]
async fn a_payment_that_is_refused_without_a_reason_can_be_replaced_on_the_word() {
    let s = Shop::new();
    let client = buyer(&s, stock(&[plain()]), wallet(), "1 USDC").build().unwrap();
    let call = || client.get(url("/a")).header("x-fail", "400");
    for needs_the_word in [false, true] {
        let error = call().send().await.unwrap().error_for_status().await.unwrap_err();
        assert_eq!(error.needs_pay_again(), needs_the_word);
    }
    call().pay_again().send().await.unwrap();
    let sent = payments(&s);
    assert!(sent.len() == 4 && sent[2] == sent[0] && sent[3] != sent[0]);
}

#[tokio::test(start_paused = true)]
async fn a_post_is_sent_again_only_to_a_seller_that_serves_a_payment_once() {
    for (has_quote, code) in [(true, 200), (false, 504)] {
        let s = Shop::new();
        let app = if has_quote { seller(s.stall(), &[mpp()]) } else { stock(&[mpp()]) };
        let client = buyer(&s, app, wallet(), "1 USDC").build().unwrap();
        s.wire.then(Fault::Gateway(504));
        assert_eq!(client.post(url("/a")).send().await.unwrap().status(), code);
    }
}

async fn protocol_of(client: ClientBuilder) -> String {
    get(&client.build().unwrap(), "/a").await.unwrap().purchase().unwrap().protocol().to_owned()
}

#[tokio::test]
async fn the_buyer_orders_the_protocols_and_a_declined_one_falls_through() {
    let s = Shop::new();
    let all = |offer, dollars| {
        buyer(&s, seller(s.stall(), &[offer, mpp()]), wallet(), "1 USDC")
            .custom_wallet(s.purse.clone(), per_day(dollars))
    };
    assert_eq!(protocol_of(all(plain(), "1 USD")).await, "ack");
    assert_eq!(protocol_of(all(plain(), "1 USD").protocols(["MPP", "ack"]).unwrap()).await, "mpp");
    assert_eq!(protocol_of(all(plain(), "0.01 USD")).await, "x402");
    assert_eq!(protocol_of(all(x402(json!({}), json!({"mppx": {}})), "0.01 USD")).await, "mpp");
    s.purse.then(Fate::Decline);
    assert_eq!(protocol_of(all(plain(), "1 USD")).await, "x402");
    s.purse.then(Fate::TimeOut);
    let error = get(&all(plain(), "1 USD").build().unwrap(), "/a").await.unwrap_err();
    assert_eq!(error.kind(), Kind::PaymentPending);
    assert!(all(plain(), "1 USD").protocols(["x403"]).is_err());
}

#[tokio::test]
async fn the_owner_is_asked_once_and_a_seller_is_one_payee() {
    let (s, asked) = (Shop::new(), Arc::new(Mutex::new(Vec::new())));
    let questions = asked.clone();
    let owner = move |order: Order| {
        let mut questions = questions.lock().unwrap();
        questions.push(order.seller().to_owned());
        std::future::ready(questions.len() > 1)
    };
    let budget: Budget = per_day("1 USDC").per_payee("0.01 USDC", DAY).unwrap();
    let client = s
        .builder(stock(&[plain(), mpp()]))
        .evm_wallet(wallet(), budget.ask_above("0.001 USDC", owner).unwrap());
    let client = client.build().unwrap();
    for is_paid in [false, true, false] {
        assert_eq!(get(&client, "/a").await.is_ok(), is_paid);
    }
    assert_eq!(*asked.lock().unwrap(), [ORIGIN; 2]);
}

#[tokio::test]
async fn a_signer_is_given_the_listed_token_and_its_refusal_costs_nothing() {
    struct Refusing;
    #[async_trait]
    impl EvmSigner for Refusing {
        fn address(&self) -> Address {
            PAY_TO.parse().unwrap()
        }

        async fn sign(&self, asset: &Asset, _: &Authorization) -> Result<Vec<u8>, BoxError> {
            Err(format!("not for {}", asset.domain().0).into())
        }
    }
    let s = Shop::new();
    let client = buyer(&s, stock(&[plain()]), EvmWallet::new(Refusing, usdc()), "0.01 USDC")
        .build()
        .unwrap();
    for _ in 0..2 {
        let error = get(&client, "/a").await.unwrap_err();
        assert!(
            error.kind() == Kind::NotPaid && error.to_string().ends_with("not for USDC"),
            "{error}"
        );
    }
}
