//! [`RemoteWallet`], against a stand-in for the payment API.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ack_axum::client::{Client, ClientErrorKind as Kind, RemoteWallet};
use ack_axum::proto::{Algorithm, PaymentOption};
use ack_axum::{AckIdLayer, Agent, Trust, VerifiedPeer};
use ack_tests::Port;
use axum::routing::post;
use axum::{Json, Router};
use http::StatusCode;
use serde_json::{Value, json};

use super::kit::{Shop, get, payment_id, per_day, status};
use crate::server::kit::{Call, SERVER, key};

const SERVICE: &str = "https://pay.example";
/// The status of an answer that never comes.
const SILENCE: u16 = 0;

/// Gives the answers in its script, and after them `paid`.
#[derive(Clone)]
struct Service {
    agent: Agent,
    script: Arc<Mutex<VecDeque<(u16, Value)>>>,
    orders: Arc<Mutex<Vec<Value>>>,
}

impl Service {
    fn new(s: &Shop, origin: &str, script: impl IntoIterator<Item = (u16, Value)>) -> Self {
        let agent = s.agent(key(Algorithm::Es256)).origin(origin).build().unwrap();
        agent.set_service("PaymentService", &format!("{origin}/")).unwrap();
        s.documents.publish(agent.document().to_json());
        Self {
            agent,
            script: Arc::new(Mutex::new(script.into_iter().collect())),
            orders: Arc::default(),
        }
    }

    fn routes(&self, s: &Shop) -> Router {
        let (service, issuer) = (self.clone(), s.receipts.clone());
        let pay = async move |payer: VerifiedPeer, Json(order): Json<Value>| {
            service.orders.lock().unwrap().push(order.clone());
            let claims =
                issuer.receipt(order["paymentRequestToken"].as_str().unwrap(), payer.did());
            let paid =
                json!({"id": "p-1", "state": "paid", "receipt": issuer.jwt(claims), "new": 1});
            let (code, answer) = service.script.lock().unwrap().pop_front().unwrap_or((200, paid));
            if code == SILENCE {
                std::future::pending::<()>().await;
            }
            (StatusCode::from_u16(code).unwrap(), Json(answer))
        };
        let preview = async |Json(order): Json<Value>| match order["paymentOptionId"] == "usd" {
            true => (StatusCode::OK, Json(json!({}))),
            false => (StatusCode::UNPROCESSABLE_ENTITY, Json(json!({"detail": "no such rail"}))),
        };
        Router::new().route("/payments", post(pay)).route("/payments/preview", post(preview))
    }

    fn app(&self, s: &Shop) -> Router {
        self.routes(s).layer(AckIdLayer::new(&self.agent, Trust::any()).sign_responses())
    }

    /// How many orders came, and how many different ones.
    fn counts(&self) -> (usize, usize) {
        let mut orders = self.orders.lock().unwrap().clone();
        let all = orders.len();
        orders.dedup();
        (all, orders.len())
    }
}

/// The budget has room for one payment, so a second shows whether the first was freed.
fn client(s: &Shop, service: Router, name: &str) -> Client {
    s.builder(s.stall().merge(service)).wallet(name, per_day("0.05 USD")).build().unwrap()
}

fn state(code: u16, state: &str) -> (u16, Value) {
    (code, json!({"id": "p-1", "state": state, "detail": "because"}))
}

fn problem(code: u16, name: &str) -> (u16, Value) {
    (code, json!({"code": name, "detail": "because"}))
}

#[tokio::test]
async fn the_service_is_found_by_url_or_did() {
    for name in [SERVICE, "https://pay.example/", " did:web:pay.example\n"] {
        let s = Shop::new();
        let service = Service::new(&s, SERVICE, []);
        let response = get(&client(&s, service.app(&s), name), "/a").await.unwrap();
        let token = response.purchase().unwrap().quote().token();
        let order = json!({"paymentRequestToken": token, "paymentOptionId": "usd"});
        assert_eq!(
            (response.status().as_u16(), &*service.orders.lock().unwrap()),
            (200, &vec![order])
        );
    }
}

#[tokio::test]
async fn a_service_that_cannot_be_found_has_not_paid() {
    let s = Shop::new();
    assert!(RemoteWallet::new(&s.buyer, "pay.example").is_err());
    for (name, cause) in
        [("did:web:nobody.example", "no such document"), (SERVER, "lists no PaymentService")]
    {
        let error = get(&client(&s, Router::new(), name), "/a").await.unwrap_err();
        assert!(error.kind() == Kind::NotPaid && error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_same_order_is_sent_until_it_ends() {
    let s = Shop::new();
    let outage = problem(503, "unavailable");
    let script = [
        outage.clone(),
        state(202, "held"),
        (SILENCE, Value::Null),
        outage.clone(),
        outage,
        state(202, "pending"),
        state(200, "new state"),
        state(200, "paid"),
    ];
    let service = Service::new(&s, SERVICE, script);
    assert_eq!(status(&client(&s, service.app(&s), SERVICE), "/a").await, 200);
    assert_eq!(service.counts(), (9, 1));
}

#[tokio::test(start_paused = true)]
async fn an_order_that_ends_uncharged_frees_the_budget() {
    let ends =
        ["denied", "expired", "cancelled", "failed", "refunded"].map(|end| vec![state(200, end)]);
    let refusals = [
        vec![state(202, "held"), problem(422, "quote_expired")],
        vec![problem(403, "policy_denied")],
        vec![problem(503, "unavailable"), (403, json!({"detail": "because", "charged": false}))],
    ];
    for script in ends.into_iter().chain(refusals) {
        let s = Shop::new();
        let service = Service::new(&s, SERVICE, script);
        let client = client(&s, service.app(&s), SERVICE);
        let error = get(&client, "/a").await.unwrap_err();
        assert!(error.kind() == Kind::NotPaid && error.to_string().contains("because"), "{error}");
        assert_eq!((status(&client, "/a").await, service.counts().1), (200, 2));
    }
}

#[tokio::test(start_paused = true)]
async fn an_unknown_outcome_stays_pending_and_is_picked_up() {
    let (outage, denial) = (problem(503, "unavailable"), problem(403, "policy_denied"));
    for (script, failures) in [
        (vec![outage.clone(); 4], 1),
        (vec![problem(409, "conflict")], 1),
        (vec![outage, denial.clone(), denial], 2),
    ] {
        let s = Shop::new();
        let service = Service::new(&s, SERVICE, script);
        let client = client(&s, service.app(&s), SERVICE);
        for _ in 0..failures {
            assert_eq!(get(&client, "/a").await.unwrap_err().kind(), Kind::PaymentPending);
        }
        assert_eq!(get(&client, "/b").await.unwrap_err().kind(), Kind::OverBudget);
        assert_eq!((status(&client, "/a").await, service.counts().1), (200, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_services_signature_is_believed() {
    for is_signed in [false, true] {
        for answer in [state(200, "failed"), problem(422, "invalid_quote")] {
            let s = Shop::new();
            let service = Service::new(&s, SERVICE, vec![answer; 9]);
            let other = s.agent(s.alice.key.clone()).did(s.alice.did.clone()).origin(SERVICE);
            let id = AckIdLayer::new(&other.build().unwrap(), Trust::any());
            let app = service.routes(&s).layer(if is_signed { id.sign_responses() } else { id });
            let error = get(&client(&s, app, SERVICE), "/a").await.unwrap_err();
            assert!(error.kind() == Kind::PaymentPending && service.counts().0 > 0, "{error}");
        }
    }
}

#[tokio::test]
async fn the_service_is_asked_which_option_it_can_pay() {
    let s = Shop::new();
    let service = Service::new(&s, SERVICE, []);
    let option = |id| PaymentOption::new(id, "0.05 USD".parse().unwrap(), SERVER).unwrap();
    let price = ack_axum::Price::from_option(option("card"), &s.receipts.did).unwrap();
    let app = s.selling(price.or(option("usd"), &s.receipts.did).unwrap(), payment_id);
    let client = s.builder(app.merge(service.app(&s))).wallet(SERVICE, per_day("1.00 USD"));
    assert_eq!((status(&client.build().unwrap(), "/a").await, service.counts()), (200, (1, 1)));

    let price = ack_axum::Price::from_option(option("card"), &s.receipts.did).unwrap();
    let app = s.selling(price.or(option("cash"), &s.receipts.did).unwrap(), payment_id);
    let client = s.builder(app.merge(service.app(&s))).wallet(SERVICE, per_day("1.00 USD"));
    let error = get(&client.build().unwrap(), "/a").await.unwrap_err();
    assert!(error.kind() == Kind::NotPaid && error.to_string().contains("no such rail"), "{error}");
}

#[tokio::test]
async fn patience_ends_and_the_payment_does_not() {
    let (s, port) = (Shop::new(), Port::bind().await);
    let service = Service::new(&s, &port.origin(), [state(202, "held")]);
    let wallet = RemoteWallet::new(&s.buyer, port.origin()).unwrap().patience(Duration::ZERO);
    port.serve(service.app(&s));
    let client = s.builder(s.stall()).custom_wallet(wallet, per_day("0.05 USD")).build().unwrap();
    let error = get(&client, "/a").await.unwrap_err();
    assert!(error.kind() == Kind::PaymentPending && error.to_string().contains("p-1 is held"));
    assert_eq!((status(&client, "/a").await, service.counts()), (200, (2, 1)));
}

#[tokio::test]
async fn a_url_that_others_chose_cannot_be_the_wallet() {
    let s = Shop::new();
    let client =
        s.builder(s.app(async || "reached")).wallet("https://pay.example/v1", per_day("1 USD"));
    let client = client.build().unwrap();
    let call = |listed: &[&str]| {
        client.post("https://PAY.example:443/payments").public_only(listed).send()
    };
    assert!(call(&[]).await.unwrap_err().to_string().contains("wallet"));
    assert_eq!(s.wire.sent().len(), 0);
    assert_eq!(call(&["https://pay.example"]).await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_request_that_others_chose_orders_no_payment_at_any_service() {
    let s = Shop::new();
    let quote = s.quote(&s.stall(), Call::get("/a").signed(&s.alice)).await;
    let client = s.builder(s.app(async || "reached")).wallet(SERVICE, per_day("1 USD"));
    let client = client.build().unwrap();
    let call = |body: String| {
        client.post("https://other.example/payments").body(body).public_only([""; 0]).send()
    };
    let order = json!({"paymentRequestToken": quote, "paymentOptionId": "usd"}).to_string();
    let escaped = order.replace("paymentRequestToken", r"\u0070aymentRequestToken");
    for body in [order, escaped, json!([quote, "usd", null]).to_string()] {
        assert!(call(body).await.unwrap_err().to_string().contains("orders a payment"));
    }
    assert_eq!(s.wire.sent().len(), 0);
    assert_eq!(call(json!(["paymentRequestToken"]).to_string()).await.unwrap().status(), 200);
}
