//! The services at an origin of their own, with a buyer and a shop who share their clock.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use ack_axum::proto::{Algorithm, Did, PaymentOption, PaymentRequest, PrivateKey, Receipt, Token};
use ack_axum::testing::TestClock;
use ack_axum::{Agent, AgentBuilder, Refusal, Trust};
use ack_services::payment::Builder;
use ack_services::rail::Ledger;
use ack_services::{Database, PaymentService, ReceiptService, Services};
use axum::Router;
use axum::extract::Request;
use serde_json::{Value, json};
use tower::ServiceExt;

use super::{Place, eventually, http, listen, money, serve};

pub(crate) const OPERATOR_KEY: &str = "0123456789abcdef0123456789abcdef";
/// Long enough for cached documents and status lists to go stale.
pub(crate) const CACHE: Duration = Duration::from_secs(61);

pub(crate) struct World {
    pub(crate) clock: TestClock,
    pub(crate) place: Place,
    pub(crate) database: Database,
    pub(crate) ledger: Ledger,
    pub(crate) origin: String,
    pub(crate) key: PrivateKey,
    pub(crate) service: Agent,
    /// Has 100 USD.
    pub(crate) buyer: Agent,
    pub(crate) shop: Agent,
    routes: Arc<Mutex<Router>>,
}

pub(crate) fn key() -> PrivateKey {
    PrivateKey::generate(Algorithm::EdDsa).unwrap()
}

fn agent(key: PrivateKey, clock: &TestClock) -> AgentBuilder {
    Agent::builder(key).clock(clock.clone()).allow_loopback()
}

/// Every service, on the ledger. A payment above 10 USD is held.
pub(crate) fn settings() -> Value {
    json!({
        "identity": {},
        "receipts": {},
        "ledger": {},
        "payments": {
            "payers": "any",
            "limits": {"hold_above": ["10 USD"]},
            "operators": [{"name": "treasury", "key": OPERATOR_KEY}],
        },
    })
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

pub(crate) async fn read(request: reqwest::RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    let status = response.status().as_u16();
    (status, serde_json::from_slice(&response.bytes().await.unwrap()).unwrap_or_default())
}

pub(crate) async fn post(url: &str, body: &Value) -> (u16, Value) {
    read(http().post(url).body(body.to_string())).await
}

impl World {
    /// Serves the DID document alone.
    pub(crate) async fn new() -> Self {
        Self::with_clock(TestClock::new()).await
    }

    pub(crate) async fn with_clock(clock: TestClock) -> Self {
        let (place, (listener, origin)) = (Place::new().await, listen().await);
        let (database, routes) = (place.open().await, Arc::new(Mutex::new(Router::new())));
        let service_key = key();
        let world = Self {
            ledger: Ledger::open(&database).await.unwrap(),
            service: agent(service_key.clone(), &clock).origin(&origin).build().unwrap(),
            buyer: agent(key(), &clock).build().unwrap(),
            shop: agent(key(), &clock).build().unwrap(),
            routes: routes.clone(),
            key: service_key,
            clock,
            place,
            database,
            origin,
        };
        let front = ack_axum::well_known(&world.service).fallback(async move |request: Request| {
            let routes = routes.lock().unwrap().clone();
            routes.oneshot(request).await
        });
        serve(listener, front);
        world.ledger.deposit("opening", world.buyer.did(), &money("100 USD")).await.unwrap();
        world
    }

    /// With the usual [`settings`].
    pub(crate) async fn running() -> (Self, Services) {
        let world = Self::new().await;
        let services = world.start(settings()).await;
        (world, services)
    }

    pub(crate) async fn open(&self, settings: Value) -> Services {
        let settings = serde_json::from_value(settings).unwrap();
        Services::open(&self.service, &self.place.open().await, settings).await.unwrap()
    }

    pub(crate) async fn start(&self, settings: Value) -> Services {
        let services = self.open(settings).await;
        self.publish(services.router());
        services
    }

    /// Starts a payment service that has only receipts until `set_up` adds more.
    pub(crate) async fn build(&self, set_up: impl FnOnce(Builder) -> Builder) -> PaymentService {
        let receipts = ReceiptService::open(&self.service, &self.database).await.unwrap();
        let builder = PaymentService::builder(&self.service, &self.database, Trust::any());
        let payments = set_up(builder).receipts(&receipts).build().await.unwrap();
        self.publish(payments.router().merge(receipts.router()));
        payments
    }

    pub(crate) fn publish(&self, routes: Router) {
        *self.routes.lock().unwrap() = routes;
    }

    pub(crate) fn agent(&self, key: PrivateKey) -> AgentBuilder {
        agent(key, &self.clock)
    }

    pub(crate) fn stranger(&self) -> Agent {
        self.agent(key()).build().unwrap()
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    /// A request that is signed for the origin, and goes to the instance at `address`. A GET if
    /// the body is null.
    pub(crate) async fn signed(
        &self,
        caller: &Agent,
        address: &str,
        path: &str,
        body: &Value,
    ) -> reqwest::RequestBuilder {
        let (method, body) =
            if body.is_null() { ("GET", String::new()) } else { ("POST", body.to_string()) };
        let mut request = Request::builder().method(method).uri(self.url(path)).body(body).unwrap();
        caller.sign_request(&mut request).await.unwrap();
        let (head, body) = request.into_parts();
        http().request(head.method, format!("{address}{path}")).headers(head.headers).body(body)
    }

    pub(crate) async fn call(&self, caller: &Agent, path: &str, body: &Value) -> (u16, Value) {
        read(self.signed(caller, &self.origin, path, body).await).await
    }

    pub(crate) fn option(&self, amount: &str) -> PaymentOption {
        PaymentOption::new("one", money(amount), self.shop.did().as_str()).unwrap()
    }

    /// A request with a new id, which lasts 15 minutes.
    pub(crate) fn request(&self, option: PaymentOption) -> PaymentRequest {
        let request = PaymentRequest::new(uuid::Uuid::new_v4().to_string(), [option]).unwrap();
        request.with_expires_at(self.shop.now() + Duration::from_secs(900))
    }

    pub(crate) async fn order_for(&self, request: &PaymentRequest) -> Value {
        let token = self.shop.issue_quote(request).await.unwrap();
        json!({"paymentRequestToken": token, "paymentOptionId": "one"})
    }

    pub(crate) async fn order(&self, amount: &str) -> Value {
        self.order_for(&self.request(self.option(amount))).await
    }

    /// The payment that the buyer's order comes to for now.
    pub(crate) async fn place_order(&self, order: &Value) -> Value {
        let (status, payment) = self.call(&self.buyer, "/payments", order).await;
        assert!(matches!(status, 200 | 202), "{status} {payment}");
        payment
    }

    /// Lets time pass until the payment is neither pending nor refunding.
    pub(crate) async fn outcome(&self, order: &Value) -> Value {
        eventually("the payment's outcome", async || {
            let payment = self.place_order(order).await;
            let is_open = matches!(text(&payment["state"]), "pending" | "refunding");
            self.clock.advance(Duration::from_secs(is_open.into()));
            (!is_open).then_some(payment)
        })
        .await
    }

    pub(crate) async fn pay(&self, amount: &str) -> Value {
        self.outcome(&self.order(amount).await).await
    }

    /// As the shop checks it.
    pub(crate) async fn verify(&self, receipt: &Value) -> Result<Receipt, Refusal> {
        self.shop.verify_receipt(&Token::new(text(receipt)), &[self.service.did().clone()]).await
    }

    /// After an audit of the whole ledger.
    pub(crate) async fn balance(&self, owner: &Did) -> String {
        self.ledger.audit().await.unwrap();
        let balances = self.ledger.balances(owner).await.unwrap();
        balances.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
    }

    /// Calls the operators' API. A GET if the body is null.
    pub(crate) async fn operate(&self, path: &str, body: &Value) -> (u16, Value) {
        let url = self.url(&format!("/operator/api/payments{path}"));
        let request =
            if body.is_null() { http().get(url) } else { http().post(url).body(body.to_string()) };
        read(request.bearer_auth(OPERATOR_KEY)).await
    }

    pub(crate) async fn decide(&self, payment: &Value, action: &str) -> (u16, Value) {
        self.operate(&format!("/{}/{action}", text(&payment["id"])), &json!({})).await
    }

    /// The payment as operators see it, once the service has no more work on it.
    pub(crate) async fn settled(&self, payment: &Value) -> Value {
        eventually("the end of the work", async || {
            let (_, shown) =
                self.operate(&format!("/{}", text(&payment["id"])), &Value::Null).await;
            (!text(&shown["step"]).ends_with("ing")).then_some(shown)
        })
        .await
    }

    /// Stores copies of a payment under new ids, as the first release would have. The next service
    /// that starts takes them into its lists.
    pub(crate) async fn copy(&self, payment: &Value, copies: u32) {
        let id = text(&payment["id"]);
        let new_id = format!("(CAST(n AS TEXT) || '{}')", &id[8..]);
        let copy = format!(
            "WITH RECURSIVE copies(n) AS (SELECT 10000001 UNION ALL SELECT n + 1 FROM copies WHERE n < 10000000 + {copies})
             INSERT INTO payments (id, request_key, step, uncharged, exception, receipt, record)
             SELECT {new_id}, {new_id}, step, uncharged, exception, receipt, REPLACE(record, '{id}', {new_id})
             FROM payments, copies WHERE id = '{id}'"
        );
        self.place.run(&copy).await;
    }
}
