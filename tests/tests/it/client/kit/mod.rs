//! A caller in the server's [`World`], with a wallet and a wire that can be watched and broken.

mod purse;
mod wire;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use ack_axum::client::{Budget, Client, ClientBuilder, ClientError, Response};
use ack_axum::proto::Token;
use ack_axum::{AckPayLayer, Agent, AgentBuilder, PaidReceipt, Price};
use axum::Router;
use axum::handler::Handler;
use serde_json::Value;

use crate::server::kit::{ORIGIN, Party, SERVER, SpyStore, World, claims_of, did, patched};

pub(crate) use purse::{Fate, Purse};
pub(crate) use wire::{Fault, Wire, stalled};

pub(crate) const DAY: Duration = Duration::from_secs(86_400);

pub(crate) struct Shop {
    world: World,
    /// The caller, which is the world's Alice.
    pub(crate) buyer: Agent,
    pub(crate) buyer_store: Arc<SpyStore>,
    /// Signs anything with the server's key.
    pub(crate) seller: Party,
    pub(crate) purse: Arc<Purse>,
    pub(crate) wire: Arc<Wire>,
}

impl Deref for Shop {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Shop {
    pub(crate) fn new() -> Self {
        let world = World::new();
        world.documents.publish(world.server.document().to_json());
        let credential = world.issuer.jwt(world.issuer.vouch(&did(SERVER)));
        world.server.set_credential(Token::new(credential)).unwrap();
        let seller = Party { key: world.key.clone(), did: did(SERVER), ..world.party() };
        let (purse, buyer_store) = (Purse::new(&world.receipts), Arc::<SpyStore>::default());
        let buyer = alice(&world).store(buyer_store.clone()).build().unwrap();
        Self { world, buyer, buyer_store, seller, purse, wire: Arc::default() }
    }

    /// Sells every path at this price.
    pub(crate) fn selling<T: 'static>(&self, price: Price, handler: impl Handler<T, ()>) -> Router {
        self.app(handler).layer(AckPayLayer::new(&self.server, price)).layer(self.id())
    }

    /// Sells every path for 0.05 USD, and answers with the payment's id.
    pub(crate) fn stall(&self) -> Router {
        self.selling(self.price(), payment_id)
    }

    /// A client without a wallet, whose requests go over the wire to `app`.
    pub(crate) fn builder(&self, app: Router) -> ClientBuilder {
        Client::builder(&self.buyer).transport(self.wire.to(app))
    }

    /// A client that sends each paid request once, so that a fault ends its call.
    pub(crate) fn client_with(&self, app: Router, budget: Budget) -> Client {
        let client = self.builder(app).patience(Duration::ZERO);
        client.custom_wallet(self.purse.clone(), budget).build().unwrap()
    }

    /// A client that asks again for a paid answer, as clients do unless told otherwise.
    pub(crate) fn patient(&self, app: Router) -> Client {
        self.builder(app).custom_wallet(self.purse.clone(), per_day("5.00 USD")).build().unwrap()
    }

    pub(crate) fn client(&self, app: Router) -> Client {
        self.client_with(app, per_day("5.00 USD"))
    }
}

pub(crate) fn alice(world: &World) -> AgentBuilder {
    let credential = Token::new(world.alice.credential.as_ref().unwrap());
    world.agent(world.alice.key.clone()).credential(credential)
}

pub(crate) async fn payment_id(paid: PaidReceipt) -> String {
    paid.request_id().to_owned()
}

pub(crate) fn per_day(amount: &str) -> Budget {
    Budget::per_day(amount).unwrap()
}

pub(crate) fn url(path: &str) -> String {
    format!("{ORIGIN}{path}")
}

pub(crate) async fn get(client: &Client, path: &str) -> Result<Response, ClientError> {
    client.get(url(path)).send().await
}

pub(crate) async fn status(client: &Client, path: &str) -> u16 {
    get(client, path).await.unwrap().status().as_u16()
}

/// Runs a future until nothing more can happen, and drops it. The test's time must be paused.
pub(crate) async fn abandon(future: impl Future) {
    assert!(tokio::time::timeout(Duration::from_secs(1), future).await.is_err());
}

/// The JSON `text`, with the token at `pointer` patched and signed anew. Other text is kept.
pub(crate) fn resigned(text: String, pointer: &str, signer: &Party, patch: &Value) -> String {
    let json: Value = serde_json::from_str(&text).unwrap_or_default();
    match json.pointer(pointer).and_then(Value::as_str) {
        Some(token) => text.replace(token, &signer.jwt(patched(claims_of(token), patch))),
        None => text,
    }
}
