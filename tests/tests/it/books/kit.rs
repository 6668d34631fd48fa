//! A shop with books, a buyer with 100 USD, and the payment service between them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ack_axum::books::{Books, BooksError, Entry, Kind, MemoryBooks, Query, Report};
use ack_axum::client::{Budget, Client};
use ack_axum::proto::{Algorithm, Money, PaymentOption, PrivateKey, Token};
use ack_axum::sales::Sales;
use ack_axum::{AckIdLayer, AckMeterLayer, AckPayLayer, Agent, AgentBuilder, Meter, Price, Rate};
use ack_axum::{Trust, async_trait};
use ack_services::payment::{Action, Listing};
use ack_services::rail::{Ledger, Outcome, Rail, Transfer};
use ack_services::{Database, Error, PaymentService, ReceiptService};
use ack_tests::Port;
use axum::Router;
use axum::extract::Path;
use axum::routing::get;
use futures_util::future::BoxFuture;
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use tokio::sync::Notify;

pub(super) fn money(text: &str) -> Money {
    text.parse().unwrap()
}

pub(super) fn agent() -> AgentBuilder {
    Agent::builder(PrivateKey::generate(Algorithm::EdDsa).unwrap()).allow_loopback()
}

/// An entry of 0.05 USD, with `members` in place of the usual ones.
pub(super) fn entry(kind: Kind, payment: &str, members: Value) -> Entry {
    let id = format!("{kind}:{payment}");
    let mut record = json!({
        "v": 1, "id": id, "kind": kind.as_str(), "time": 100, "amount": "0.05 USD", "payment": payment,
    });
    record.as_object_mut().unwrap().extend(members.as_object().cloned().unwrap_or_default());
    Entry::from_record(&record.to_string(), 0).unwrap()
}

/// Each line as its payment, its kind and its state.
pub(super) async fn lines(mut report: Report<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    while let Some(page) = report.next().await.unwrap() {
        lines.extend(page.iter().map(|(entry, state)| {
            let state = state.map(|state| format!(" {state}")).unwrap_or_default();
            format!("{} {}{state}", entry.payment().unwrap_or_default(), entry.kind())
        }));
    }
    lines
}

type Step = BoxFuture<'static, Result<(), BooksError>>;

/// Books that can be interrupted just before a write.
#[derive(Clone, Default)]
pub(super) struct Watched {
    pub(super) kept: MemoryBooks,
    next: Arc<Mutex<Option<(Kind, Step)>>>,
}

impl Watched {
    pub(super) fn before(&self, kind: Kind, step: impl Future<Output = ()> + Send + 'static) {
        let step = async move {
            step.await;
            Ok(())
        };
        *self.next.lock().unwrap() = Some((kind, Box::pin(step)));
    }

    pub(super) fn fail_once_at(&self, kind: Kind) {
        let step = async { Err(BooksError::new("the disk is full")) };
        *self.next.lock().unwrap() = Some((kind, Box::pin(step)));
    }

    pub(super) fn of_kind(&self, kind: Kind) -> Vec<Entry> {
        self.kept.entries().into_iter().filter(|entry| entry.kind() == kind).collect()
    }
}

#[async_trait]
impl Books for Watched {
    async fn record(&self, entries: &[Entry]) -> Result<(), BooksError> {
        let is_due = |(kind, _): &mut (Kind, Step)| entries.iter().any(|e| e.kind() == *kind);
        let due = self.next.lock().unwrap().take_if(is_due);
        if let Some((_, step)) = due {
            step.await?;
        }
        self.kept.record(entries).await
    }

    async fn read(&self, query: &Query) -> Result<Vec<Entry>, BooksError> {
        self.kept.read(query).await
    }
}

/// The ledger, on which the refund of a whole payment stays under way while the flag is set.
struct SlowLedger(Ledger, Arc<AtomicBool>);

#[async_trait]
impl Rail for SlowLedger {
    fn name(&self) -> &str {
        self.0.name()
    }

    async fn currencies(&self, transfer: &Transfer) -> Result<Vec<String>, Error> {
        self.0.currencies(transfer).await
    }

    async fn execute(&self, transfer: &Transfer) -> Result<Outcome, Error> {
        self.0.execute(transfer).await
    }

    async fn refund(&self, transfer: &Transfer, settlement: &str) -> Result<Outcome, Error> {
        if self.1.load(Ordering::SeqCst) {
            return Ok(Outcome::Pending);
        }
        self.0.refund(transfer, settlement).await
    }

    async fn refund_part(&self, part: &Transfer, settlement: &str) -> Result<Outcome, Error> {
        self.0.refund_part(part, settlement).await
    }
}

/// A handler that is sent `wait` says that it has `entered`, and waits until it is `released`.
#[derive(Default)]
pub(super) struct Pause {
    pub(super) entered: Notify,
    pub(super) released: Notify,
}

#[derive(Clone)]
pub(super) struct Market {
    pub(super) books: Watched,
    pub(super) sales: Sales,
    pub(super) seller: Agent,
    pub(super) seller_key: PrivateKey,
    pub(super) buyer: Agent,
    pub(super) client: Client,
    pub(super) ledger: Ledger,
    pub(super) has_slow_refunds: Arc<AtomicBool>,
    pub(super) pause: Arc<Pause>,
    pub(super) service: String,
    pub(super) shop: String,
    payments: PaymentService,
}

impl Market {
    pub(super) async fn open() -> Self {
        let (service_port, shop_port) = (Port::bind().await, Port::bind().await);
        let (service, shop) = (service_port.origin(), shop_port.origin());
        let issuer = agent().origin(&service).build().unwrap();
        let database = Database::temporary().await.unwrap();
        let ledger = Ledger::open(&database).await.unwrap();
        let receipts = ReceiptService::open(&issuer, &database).await.unwrap();
        let payments = PaymentService::builder(&issuer, &database, Trust::any());
        let has_slow_refunds = Arc::<AtomicBool>::default();
        let rail = SlowLedger(ledger.clone(), has_slow_refunds.clone());
        let payments = payments.rail(rail).receipts(&receipts).build().await.unwrap();
        let routes = payments.router().merge(receipts.router());
        service_port.serve(routes.merge(ack_axum::well_known(&issuer)));

        let (books, pause) = (Watched::default(), Arc::<Pause>::default());
        let seller_key = PrivateKey::generate(Algorithm::EdDsa).unwrap();
        let seller = Agent::builder(seller_key.clone()).allow_loopback().origin(&shop);
        let seller = seller.books(books.clone()).build().unwrap();
        shop_port.serve(routes_of(&seller, &issuer, pause.clone()));

        let buyer = agent().build().unwrap();
        ledger.deposit("opening", buyer.did(), &money("100 USD")).await.unwrap();
        let budget = Budget::per_day("50 USD").unwrap();
        let client = Client::builder(&buyer).wallet(&service, budget).build().unwrap();
        let sales = Sales::new(&seller).unwrap().service(&service).unwrap();
        Self {
            books,
            sales,
            seller,
            seller_key,
            buyer,
            client,
            ledger,
            has_slow_refunds,
            pause,
            service,
            shop,
            payments,
        }
    }

    /// The same seller, with other books and an empty store.
    pub(super) fn with_books(&self, books: impl Books) -> Sales {
        let seller = Agent::builder(self.seller_key.clone()).allow_loopback().origin(&self.shop);
        Sales::new(&seller.books(books).build().unwrap()).unwrap().service(&self.service).unwrap()
    }

    /// Pays for `path`, whose handler does `what`. Returns the payment's id and its receipt.
    pub(super) async fn buy(&self, path: &str, what: &str) -> (String, Token) {
        let client =
            Client::builder(&self.buyer).wallet(&self.service, Budget::per_day("50 USD").unwrap());
        let request = client.build().unwrap().get(format!("{}{path}", self.shop));
        let response = request.header("do", what).send().await.unwrap();
        let purchase = response.purchase().unwrap();
        (purchase.quote().request().id().to_owned(), purchase.receipt().clone())
    }

    /// Shows a receipt again, and returns the status.
    pub(super) async fn show(&self, path: &str, receipt: &Token, what: &str) -> u16 {
        let request = Client::new(&self.buyer).get(format!("{}{path}", self.shop));
        request.receipt(receipt).header("do", what).send().await.unwrap().status().as_u16()
    }

    /// Uses this many tokens, of which a thousand cost 0.10 USD. A top-up is 1 USD. A call of
    /// no tokens waits at the [`Pause`].
    pub(super) async fn chat(&self, tokens: u64) {
        let response = self.client.get(format!("{}/chat/{tokens}", self.shop)).send().await;
        response.unwrap().error_for_status().await.unwrap().bytes().await.unwrap();
    }

    /// The service's operator returns the first payment that was made.
    pub(super) async fn operator_refunds_the_oldest(&self) {
        let oldest = self.payments.payments(Listing::All, None, 50).await.unwrap().pop().unwrap();
        self.payments.decide(oldest.id(), Action::Refund, "treasury", "").await.unwrap();
    }

    /// A part of that payment goes back, and the books are not told.
    pub(super) async fn service_refunds_part_of_the_oldest(&self, amount: &str) {
        let oldest = self.payments.payments(Listing::All, None, 50).await.unwrap().pop().unwrap();
        let url = format!("{}/payments/{}/refunds", self.service, oldest.id());
        let order = json!({"key": "by hand", "amount": amount});
        let response = Client::new(&self.seller).post(url).json(&order).send().await.unwrap();
        response.error_for_status().await.unwrap();
    }

    pub(super) async fn buyer_has(&self) -> Money {
        self.ledger.audit().await.unwrap();
        self.ledger.balances(self.buyer.did()).await.unwrap().remove(0)
    }

    pub(super) async fn unanswered(&self, waited: Duration) -> Vec<String> {
        lines(Report::unanswered(&self.books, Query::new(), self.seller.now() - waited)).await
    }
}

fn routes_of(seller: &Agent, issuer: &Agent, pause: Arc<Pause>) -> Router {
    let chat_pause = pause.clone();
    let sell = async move |headers: HeaderMap| {
        if headers["do"] == "wait" {
            pause.entered.notify_one();
            pause.released.notified().await;
        }
        if headers["do"] == "fail" { StatusCode::INTERNAL_SERVER_ERROR } else { StatusCode::OK }
    };
    let chat = async move |Path(tokens): Path<u64>, meter: Meter| {
        if tokens == 0 {
            chat_pause.entered.notify_one();
            chat_pause.released.notified().await;
        }
        meter.add(tokens);
    };
    let price = Price::new("0.05 USD", issuer.did()).unwrap();
    let rate = Rate::per(1000, "token", "0.10 USD").unwrap().at_most(6000);
    let metered = AckMeterLayer::new(seller, rate.top_up("1 USD", issuer.did()).unwrap()).unwrap();
    let option = PaymentOption::new("usd", money("0.05 USD"), "did:web:treasury.example").unwrap();
    let to_another = AckPayLayer::new(seller, Price::from_option(option, issuer.did()).unwrap());
    Router::new()
        .route("/for-another", get(sell.clone()).route_layer(to_another))
        .route(
            "/report/{id}",
            get(sell.clone()).route_layer(AckPayLayer::new(seller, price.clone())),
        )
        .route("/pass", get(sell).route_layer(AckPayLayer::new(seller, price.uses(3).unwrap())))
        .route("/chat/{tokens}", get(chat).route_layer(metered))
        .layer(AckIdLayer::new(seller, Trust::any()))
        .merge(ack_axum::well_known(seller))
}
