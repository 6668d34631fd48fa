//! A paid answer that is lost on the way is asked for again, under the same key.

use std::sync::Arc;
use std::time::Duration;

use ack_axum::client::{Client, ClientErrorKind as Kind};
use ack_axum::{Charge, Code, PaidReceipt};
use axum::Json;
use futures_util::future::join_all;
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::kit::{Fault, Shop, abandon, get, payment_id, per_day, status, url};
use crate::server::kit::SERVER;

async fn text(client: &Client, path: &str) -> String {
    get(client, path).await.unwrap().text().await.unwrap()
}

#[tokio::test]
async fn each_call_has_a_signed_key_of_its_own_also_on_a_pass() {
    let s = Shop::new();
    let client = s.client(s.selling(s.price().uses(2).unwrap(), payment_id));
    assert_eq!([status(&client, "/a").await, status(&client, "/a").await], [200, 200]);
    let keys = s.wire.headers("idempotency-key");
    assert!(keys.len() == 2 && keys[0] != keys[1] && keys[0].starts_with('"'), "{keys:?}");
    assert!(s.wire.headers("signature-input")[1].contains(r#""idempotency-key""#));
}

#[tokio::test(start_paused = true)]
async fn a_broken_connection_or_a_gateway_that_gives_up_ends_in_the_kept_answer() {
    let gateways = [502, 504, 524].map(Fault::Gateway);
    for fault in gateways.into_iter().chain([Fault::LoseResponse]) {
        let s = Shop::new();
        s.wire.then(fault);
        s.wire.then(fault);
        let response = s.patient(s.stall()).post(url("/a")).send().await.unwrap();
        assert_eq!(response.headers()["idempotent-replayed"], "true");
        let id = response.purchase().unwrap().quote().request().id().to_owned();
        assert_eq!((response.text().await.unwrap(), s.purse.payments(), s.runs()), (id, 1, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_handlers_own_502_is_not_sent_again() {
    let s = Shop::new();
    let client = s.patient(s.selling(s.price(), async || StatusCode::BAD_GATEWAY));
    assert_eq!((status(&client, "/a").await, s.runs()), (502, 1));
}

#[tokio::test(start_paused = true)]
async fn a_post_is_not_sent_again_to_a_server_that_would_run_it_twice() {
    let s = Shop::new();
    let option =
        json!({"id": "usd", "amount": 5, "decimals": 2, "currency": "USD", "recipient": SERVER});
    let quote =
        s.seller.jwt(json!({"iss": SERVER, "sub": "1", "id": "1", "paymentOptions": [option]}));
    let client = s.patient(s.app(async move |headers: HeaderMap| {
        let code = if headers.contains_key("ack-receipt") { 200 } else { 402 };
        (StatusCode::from_u16(code).unwrap(), Json(json!({"paymentRequestToken": quote})))
    }));
    s.wire.then(Fault::LoseResponse);
    assert_eq!(client.post(url("/a")).send().await.unwrap_err().kind(), Kind::Transport);
    assert_eq!(s.wire.headers("ack-receipt").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_is_still_being_made_is_waited_for() {
    let s = Shop::new();
    let done = Arc::new(Notify::new());
    let slow = {
        let done = done.clone();
        async move || {
            done.notified().await;
            "at last"
        }
    };
    let app = s.selling(s.price(), slow);
    abandon(s.client(app.clone()).post(url("/a")).send()).await;
    let hasty = s.client(app.clone()).post(url("/a")).send().await.unwrap();
    let error = hasty.error_for_status().await.unwrap_err();
    assert_eq!((error.code(), error.needs_pay_again()), (Some(Code::RequestInProgress), false));
    tokio::spawn(async move {
        tokio::time::sleep(Duration::from_secs(65)).await;
        done.notify_one();
    });
    let response = s.patient(app).post(url("/a")).send().await.unwrap();
    assert_eq!(response.text().await.unwrap(), "at last");
    assert_eq!((s.purse.payments(), s.runs()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_body_that_breaks_off_or_is_given_up_is_fetched_by_the_repeated_call() {
    for fault in [Fault::LoseBody, Fault::StallBody] {
        let s = Shop::new();
        let client = s.client(s.stall());
        s.wire.then(fault);
        let response = get(&client, "/a").await.unwrap();
        let id = response.purchase().unwrap().quote().request().id().to_owned();
        let read = tokio::time::timeout(Duration::from_secs(1), response.bytes()).await;
        assert!(
            read.is_err() || read.is_ok_and(|read| read.unwrap_err().kind() == Kind::Incomplete)
        );
        assert_eq!((text(&client, "/a").await, s.runs()), (id.clone(), 1));
        assert_ne!(text(&client, "/a").await, id);
    }
}

#[tokio::test]
async fn a_long_answer_that_the_caller_does_not_read_ends_its_call() {
    let s = Shop::new();
    let client = s.client(s.selling(s.price(), async || vec![0_u8; 300_000]));
    assert_eq!([status(&client, "/a").await, status(&client, "/a").await], [200, 200]);
    assert_eq!((s.purse.payments(), s.runs()), (2, 2));
}

#[tokio::test]
async fn a_client_that_waits_for_confirmation_gets_its_answer_until_then() {
    let s = Shop::new();
    let client = s.builder(s.stall()).custom_wallet(s.purse.clone(), per_day("1.00 USD"));
    let client = client.wait_for_confirmation().build().unwrap();
    let first = text(&client, "/a").await;
    let again = get(&client, "/a").await.unwrap();
    again.purchase().unwrap().confirm().await;
    assert_eq!(again.text().await.unwrap(), first);
    assert_ne!(text(&client, "/a").await, first);
}

#[tokio::test]
async fn the_seller_says_whether_a_use_is_spent_whatever_the_status() {
    for (code, charge, payments) in [(200, Charge::GiveBack, 1), (404, Charge::Keep, 2)] {
        let s = Shop::new();
        let answer = (StatusCode::from_u16(code).unwrap(), charge, "an answer");
        let client = s.client(s.selling(s.price(), async move || answer));
        assert_eq!([status(&client, "/a").await, status(&client, "/a").await], [code; 2]);
        let keys = s.wire.headers("idempotency-key");
        assert_eq!((s.purse.payments(), s.runs(), keys[0] == keys[1]), (payments, 2, false));
    }
}

#[tokio::test]
async fn a_tool_call_is_the_same_under_another_id() {
    let s = Shop::new();
    let tool = async |paid: PaidReceipt, Json(call): Json<Value>| {
        Json(json!({"jsonrpc": "2.0", "id": call["id"], "result": paid.request_id()}))
    };
    let client = s.client(s.selling(s.price(), tool));
    let call = |id: u32, city: &str| {
        let params = json!({"name": "weather", "arguments": {"city": city}});
        let call = json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
        client.post(url("/mcp")).json(&call).send()
    };
    s.wire.then(Fault::LoseResponse);
    call(1, "Oslo").await.unwrap_err();
    assert_eq!((call(2, "Rome").await.unwrap().status().as_u16(), s.purse.payments()), (200, 2));
    let answer: Value = call(3, "Oslo").await.unwrap().json().await.unwrap();
    assert_eq!((&answer["id"], s.purse.payments(), s.runs()), (&json!(3), 2, 2));
}

#[tokio::test]
async fn a_callers_own_key_is_paid_once_also_after_it_was_served() {
    for (uses, payments) in [(1, 2), (2, 1)] {
        let s = Shop::new();
        let app = s.selling(s.price().uses(uses).unwrap(), async || crate::server::kit::unique());
        let client = s.client(app.clone());
        let call = async |client: &Client, key: &str| {
            let request = client.post(url("/a")).header("idempotency-key", key);
            request.send().await.unwrap().text().await.unwrap()
        };
        let answers = join_all((0..3).map(|_| call(&client, "one"))).await;
        assert_eq!(answers, [answers[0].as_str(); 3]);
        assert_ne!(call(&client, "two").await, answers[0]);
        assert_eq!(call(&s.client(app), "\"one\"").await, answers[0]);
        assert_eq!((s.purse.payments(), s.runs()), (payments, 2));
    }
}

#[tokio::test]
async fn a_callers_own_key_stands_for_one_request() {
    let s = Shop::new();
    let client = s.client(s.stall());
    let call = |path| client.get(url(path)).header("idempotency-key", "one").send();
    call("/a").await.unwrap();
    assert_eq!(call("/b").await.unwrap_err().code(), Some(Code::IdempotencyKeyReused));
    assert_eq!((call("/a").await.unwrap().status().as_u16(), s.purse.payments()), (200, 1));
}
