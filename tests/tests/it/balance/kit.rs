//! A seller with one metered route, whose store and books can be made to fail.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ack_axum::balance::Balances;
use ack_axum::books::{Books, BooksError, Entry, Kind, MemoryBooks, Query};
use ack_axum::proto::{Standing, Statement, Timestamp};
use ack_axum::store::{Claim, Claimed, Key, Lifetime, MemoryStore, Store, StoreError, Swap};
use ack_axum::{AckIdLayer, AckMeterLayer, Agent, Meter, Rate, Trust, async_trait};
use axum::Router;
use axum::body::Body;
use axum::handler::Handler;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{HeaderMap, StatusCode};
use http_body_util::BodyExt;
use tower::ServiceExt;

pub(super) use crate::server::kit::{Call, ORIGIN, Seen, World};

/// One server's way to the store and the books that all share.
#[derive(Default)]
pub(super) struct Link {
    store: Arc<MemoryStore>,
    books: MemoryBooks,
    pub(super) is_store_down: AtomicBool,
    pub(super) are_books_down: AtomicBool,
    /// So many of the next swaps are made, and then answered with an error.
    pub(super) lost_answers: AtomicUsize,
    /// Whether the server dies as soon as it has made a charge: the store is down from then on.
    pub(super) dies_on_charging: AtomicBool,
    /// Whether balances cannot be written, while all else can.
    pub(super) are_balances_down: AtomicBool,
    /// Reads and writes of values.
    pub(super) trips: AtomicUsize,
    pub(super) largest_value: AtomicUsize,
}

impl Link {
    async fn trip(&self) -> Result<(), StoreError> {
        self.trips.fetch_add(1, SeqCst);
        // Lets other requests in between, as a real store does.
        tokio::time::sleep(Duration::from_millis(1)).await;
        if self.is_store_down.load(SeqCst) { Err(StoreError::new("down")) } else { Ok(()) }
    }
}

#[async_trait]
impl Store for Link {
    async fn mark(&self, key: Key, life: Lifetime) -> Result<bool, StoreError> {
        self.store.mark(key, life).await
    }

    async fn get(&self, key: Key, now: Timestamp) -> Result<Option<Bytes>, StoreError> {
        self.trip().await?;
        self.store.get(key, now).await
    }

    async fn put(&self, key: Key, value: Bytes, life: Lifetime) -> Result<(), StoreError> {
        self.trip().await?;
        self.store.put(key, value, life).await
    }

    async fn swap(
        &self,
        key: Key,
        expected: Option<Bytes>,
        value: Bytes,
        life: Lifetime,
    ) -> Result<bool, StoreError> {
        self.trip().await?;
        let is_account = value.windows(8).any(|word| word == b"toppedUp");
        if is_account && self.are_balances_down.load(SeqCst) {
            return Err(StoreError::new("down"));
        }
        let has_charge = value.windows(8).any(|word| word == br#""charge""#);
        self.is_store_down.fetch_or(has_charge && self.dies_on_charging.load(SeqCst), SeqCst);
        self.largest_value.fetch_max(value.len(), SeqCst);
        let is_made = self.store.swap(key, expected, value, life).await?;
        let lose = || self.lost_answers.try_update(SeqCst, SeqCst, |n| n.checked_sub(1)).is_ok();
        if is_made && is_account && lose() {
            Err(StoreError::new("no answer"))
        } else {
            Ok(is_made)
        }
    }

    async fn apply(&self, swap: &Swap) -> Result<bool, StoreError> {
        self.trip().await?;
        self.store.apply(swap).await
    }

    async fn remove(&self, key: Key, now: Timestamp) -> Result<(), StoreError> {
        self.trip().await?;
        self.store.remove(key, now).await
    }

    async fn claim(&self, claim: &Claim) -> Result<Claimed, StoreError> {
        self.store.claim(claim).await
    }

    async fn give_back(&self, claim: &Claim) -> Result<bool, StoreError> {
        self.store.give_back(claim).await
    }
}

#[async_trait]
impl Books for Link {
    async fn record(&self, entries: &[Entry]) -> Result<(), BooksError> {
        if self.are_books_down.load(SeqCst) {
            return Err(BooksError::new("down"));
        }
        self.books.record(entries).await
    }

    async fn read(&self, query: &Query) -> Result<Vec<Entry>, BooksError> {
        self.books.read(query).await
    }
}

/// One server. A unit costs 0.0002 USD, a call uses 100 at most, and a top-up buys 500.
pub(super) struct Shop {
    pub(super) w: Arc<World>,
    pub(super) agent: Agent,
    pub(super) link: Arc<Link>,
    pub(super) app: Router,
}

impl Shop {
    pub(super) fn new() -> Self {
        Self::on(Arc::new(World::new()), Link::default())
    }

    /// One where Alice has topped up, with a call that used nothing.
    pub(super) async fn funded() -> Self {
        let shop = Self::new();
        shop.top_up().await;
        shop
    }

    /// Another server of the same fleet, or the same one after a restart.
    pub(super) fn twin(&self) -> Self {
        let (store, books) = (self.link.store.clone(), self.link.books.clone());
        Self::on(self.w.clone(), Link { store, books, ..Link::default() })
    }

    fn on(w: Arc<World>, link: Link) -> Self {
        let link = Arc::new(link);
        let agent = w.agent(w.key.clone()).origin(ORIGIN).store(link.clone()).books(link.clone());
        let mut shop = Self { agent: agent.build().unwrap(), w, link, app: Router::new() };
        shop.app = shop.selling(shop.rate(), work);
        shop
    }

    pub(super) fn rate(&self) -> Rate {
        self.topped_up(Rate::per(1, "unit", "0.0002 USD").unwrap().at_most(100))
    }

    pub(super) fn topped_up(&self, rate: Rate) -> Rate {
        rate.top_up("0.10 USD", &self.w.receipts.did).unwrap()
    }

    pub(super) fn id(&self) -> AckIdLayer {
        AckIdLayer::new(&self.agent, Trust::any()).a2a("/a2a")
    }

    pub(super) fn layer(&self, rate: Rate) -> AckMeterLayer {
        AckMeterLayer::new(&self.agent, rate).unwrap()
    }

    pub(super) fn selling<T: 'static>(&self, rate: Rate, handler: impl Handler<T, ()>) -> Router {
        self.w.app(handler).layer(self.layer(rate)).layer(self.id())
    }

    /// A receipt for a top-up that has not been shown.
    pub(super) async fn receipt(&self) -> String {
        // A caller with money gets no quote, so ask a server with an empty store.
        let empty = Self::on(self.w.clone(), Link::default());
        self.w.receipt(&self.w.quote(&empty.app, uses(0).signed(&self.w.alice)).await)
    }

    pub(super) async fn top_up(&self) {
        let seen = self.call(uses(0).header("ack-receipt", self.receipt().await)).await;
        assert_eq!(seen.status, 200, "{}", seen.text);
    }

    pub(super) async fn call(&self, call: Call) -> Seen {
        call.signed(&self.w.alice).send(&self.app).await
    }

    /// Starts a call, and leaves its body unread.
    pub(super) async fn open(&self, app: &Router, call: Call) -> (HeaderMap, Body) {
        let response = app.clone().oneshot(call.signed(&self.w.alice).request()).await.unwrap();
        assert_eq!(response.status(), 200);
        let (head, body) = response.into_parts();
        (head.headers, body)
    }

    /// Alice's statement, once the work in the background is done. Time must be paused.
    pub(super) async fn statement(&self) -> Statement {
        tokio::time::sleep(Duration::from_millis(500)).await;
        Balances::new(&self.agent).statement(&self.w.alice.did, "default", "USD").await.unwrap()
    }

    /// Her balance, and what is reserved of it.
    pub(super) async fn left(&self) -> [String; 2] {
        let statement = self.statement().await;
        [statement.balance(), statement.reserved()].map(|money| money.to_string())
    }

    pub(super) fn entries(&self, kind: Kind) -> Vec<Entry> {
        self.link.books.entries().into_iter().filter(|entry| entry.kind() == kind).collect()
    }
}

pub(super) fn uses(units: u64) -> Call {
    Call::get("/work").header("x-units", units.to_string())
}

pub(super) fn number(headers: &HeaderMap, name: &str) -> Option<u64> {
    headers.get(name).map(|value| value.to_str().unwrap().parse().unwrap())
}

/// Uses `x-units`, waits `x-seconds`, and answers with `x-status` or else panics if that is 0.
pub(super) async fn work(meter: Meter, headers: HeaderMap) -> StatusCode {
    meter.add(number(&headers, "x-units").unwrap_or(0));
    tokio::time::sleep(Duration::from_secs(number(&headers, "x-seconds").unwrap_or(0))).await;
    StatusCode::from_u16(number(&headers, "x-status").unwrap_or(200) as u16).unwrap()
}

/// Streams `x-events` events of `x-units` each. With `x-stall`, the stream then stays open.
pub(super) async fn events(meter: Meter, headers: HeaderMap) -> Response {
    let units = number(&headers, "x-units").unwrap();
    let events = stream::iter(0..number(&headers, "x-events").unwrap()).map(move |n| {
        meter.add(units);
        Ok::<_, Infallible>(format!("data: {n}\n\n"))
    });
    let stall = stream::pending().take(usize::from(headers.contains_key("x-stall")));
    event_stream(Body::from_stream(events.chain(stall)))
}

pub(super) fn event_stream(body: Body) -> Response {
    ([("content-type", "text/event-stream")], body).into_response()
}

pub(super) async fn next_text(body: &mut Body) -> String {
    String::from_utf8(body.frame().await.unwrap().unwrap().into_data().unwrap().into()).unwrap()
}

/// The charge and the balance that an answer's head tells.
pub(super) fn told(seen: &Seen) -> (Option<String>, String) {
    let standing = Standing::from_headers(&seen.headers).unwrap().expect("no ACK-Balance");
    (standing.charge().map(|charge| charge.to_string()), standing.balance().to_string())
}

pub(super) fn charged(charge: &str, balance: &str) -> (Option<String>, String) {
    (Some(charge.to_owned()), balance.to_owned())
}

/// Something that a handler hands to its test.
pub(super) type Slot<T> = Arc<Mutex<Option<T>>>;
