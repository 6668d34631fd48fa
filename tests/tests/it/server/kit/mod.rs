//! A server with no network around it, and callers that can sign anything.
//!
//! Tokens and signatures are written here from the wire format, not by the code under test.

mod call;
mod fakes;
mod party;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use ack_axum::proto::{Algorithm, Clock, Did, PrivateKey, Signer};
use ack_axum::testing::TestClock;
use ack_axum::{AckIdLayer, AckPayLayer, Agent, AgentBuilder, Code, Price, Trust};
use axum::Router;
use axum::extract::Request;
use axum::handler::Handler;
use axum::routing::{MethodRouter, any};
use serde_json::Value;
use tower::util::MapRequestLayer;

pub(crate) use call::{Call, Seen, Signing};
pub(crate) use fakes::{Documents, SpyStore};
pub(crate) use party::{Party, b64, claims_of, unique};

pub(crate) const ORIGIN: &str = "https://api.example";
pub(crate) const SERVER: &str = "did:web:api.example";
pub(crate) const OWNER: &str = "did:web:owner.example";
pub(crate) const ALGORITHMS: [Algorithm; 3] =
    [Algorithm::EdDsa, Algorithm::Es256k, Algorithm::Es256];

pub(crate) fn key(algorithm: Algorithm) -> PrivateKey {
    PrivateKey::generate(algorithm).unwrap()
}

pub(crate) fn did(text: &str) -> Did {
    text.parse().unwrap()
}

/// A JSON merge patch: objects are merged, and `null` removes.
pub(crate) fn patched(mut value: Value, patch: &Value) -> Value {
    let (Some(members), Some(changes)) = (value.as_object_mut(), patch.as_object()) else {
        return patch.clone();
    };
    for (name, change) in changes {
        let old = members.remove(name).unwrap_or_default();
        if !change.is_null() {
            members.insert(name.clone(), patched(old, change));
        }
    }
    value
}

/// The server, the parties around it, and a count of how often its handlers ran.
pub(crate) struct World {
    pub(crate) clock: TestClock,
    pub(crate) documents: Arc<Documents>,
    pub(crate) store: Arc<SpyStore>,
    pub(crate) key: PrivateKey,
    pub(crate) server: Agent,
    /// Issues controller credentials.
    pub(crate) issuer: Party,
    /// Issues receipts.
    pub(crate) receipts: Party,
    /// A caller with a credential from `issuer` that names [`OWNER`].
    pub(crate) alice: Party,
    runs: Arc<AtomicUsize>,
}

impl World {
    pub(crate) fn new() -> Self {
        Self::with(|server| server)
    }

    pub(crate) fn with(set: impl FnOnce(AgentBuilder) -> AgentBuilder) -> Self {
        let (clock, key) = (TestClock::new(), key(Algorithm::EdDsa));
        let (documents, store) = (Arc::<Documents>::default(), Arc::<SpyStore>::default());
        let server = Agent::builder(key.clone()).origin(ORIGIN).clock(clock.clone());
        let server = set(server.resolver(documents.clone()).store(store.clone())).build().unwrap();
        let [issuer, receipts, mut alice] = [(); 3].map(|()| Party::new(Algorithm::EdDsa, &clock));
        alice.credential = Some(issuer.jwt(issuer.vouch(&alice.did)));
        let runs = Arc::default();
        Self { clock, documents, store, key, server, issuer, receipts, alice, runs }
    }

    /// Starts another agent with this world's clock, documents and store.
    pub(crate) fn agent(&self, signer: impl Signer) -> AgentBuilder {
        let agent = Agent::builder(signer).clock(self.clock.clone());
        agent.resolver(self.documents.clone()).store(self.store.clone())
    }

    /// A did:key with no credential.
    pub(crate) fn party(&self) -> Party {
        Party::new(Algorithm::EdDsa, &self.clock)
    }

    /// A did:web whose document the server can look up.
    pub(crate) fn web_party(&self, host: &str) -> Party {
        let party = Party { did: did(&format!("did:web:{host}")), ..self.party() };
        self.documents.publish(party.document());
        party
    }

    pub(crate) fn now(&self) -> u64 {
        self.clock.now().unix()
    }

    pub(crate) fn wait(&self, seconds: u64) {
        self.clock.advance(Duration::from_secs(seconds));
    }

    /// An identity layer that trusts anybody, with A2A at `/a2a`.
    pub(crate) fn id(&self) -> AckIdLayer {
        self.id_for(Trust::any())
    }

    pub(crate) fn id_for(&self, trust: Trust) -> AckIdLayer {
        AckIdLayer::new(&self.server, trust).a2a("/a2a")
    }

    pub(crate) fn by_issuer(&self) -> Trust {
        Trust::issuers([&self.issuer.did]).unwrap()
    }

    pub(crate) fn price(&self) -> Price {
        Price::new("0.05 USD", &self.receipts.did).unwrap()
    }

    pub(crate) fn pay(&self) -> AckPayLayer {
        AckPayLayer::new(&self.server, self.price())
    }

    /// A route for any method that counts each request that reaches it.
    pub(crate) fn counted<T: 'static>(&self, handler: impl Handler<T, ()>) -> MethodRouter {
        let runs = self.runs.clone();
        any(handler).layer(MapRequestLayer::new(move |request: Request| {
            runs.fetch_add(1, Ordering::SeqCst);
            request
        }))
    }

    /// A router that serves every path with a counted handler.
    pub(crate) fn app<T: 'static>(&self, handler: impl Handler<T, ()>) -> Router {
        Router::new().route("/{*path}", self.counted(handler))
    }

    pub(crate) fn runs(&self) -> usize {
        self.runs.load(Ordering::SeqCst)
    }

    /// Asserts a 200 for which the handler ran once.
    pub(crate) async fn serves(&self, app: &Router, call: Call) -> Seen {
        let before = self.runs();
        let seen = call.send(app).await;
        assert_eq!((seen.status, &seen.refusal), (200, &None), "{}", seen.text);
        assert_eq!(self.runs(), before + 1);
        seen
    }

    /// Asserts the code and a piece of the detail, that no handler ran and that no use was taken.
    pub(crate) async fn refuses(&self, app: &Router, call: Call, code: Code, cause: &str) -> Seen {
        let before = (self.runs(), self.store.uses_taken());
        let seen = call.send(app).await;
        let is_it =
            seen.refusal.as_ref().is_some_and(|r| r.code() == code && r.detail().contains(cause));
        assert!(is_it, "expected {code} with {cause:?}, got {} {}", seen.status, seen.text);
        assert_eq!((self.runs(), self.store.uses_taken()), before, "{code}: {cause}");
        seen
    }

    /// As [`Self::refuses`], and nothing at all was written to the store.
    pub(crate) async fn turns_away(
        &self,
        app: &Router,
        call: Call,
        code: Code,
        cause: &str,
    ) -> Seen {
        let before = self.store.written().len();
        let seen = self.refuses(app, call, code, cause).await;
        assert_eq!(self.store.written().len(), before, "{code}: {cause}");
        seen
    }

    /// Makes the A2A handshake, and yields the claims of the reply.
    pub(crate) async fn greet(&self, app: &Router, party: &Party) -> Value {
        let seen = Call::handshake(&party.jwt(party.greeting())).send(app).await;
        assert_eq!(seen.refusal, None);
        claims_of(seen.json()["result"]["parts"][0]["data"]["jwt"].as_str().unwrap())
    }

    /// The `paymentRequestToken` that `call` is answered with.
    pub(crate) async fn quote(&self, app: &Router, call: Call) -> String {
        let answer = self.refuses(app, call, Code::PaymentRequired, "").await.json();
        let offer = answer.pointer("/result/parts/0/data").unwrap_or(&answer);
        offer["paymentRequestToken"].as_str().unwrap().to_owned()
    }

    /// Has Alice get a quote for `call` and pay it. The answer carries the receipt, unsigned.
    pub(crate) async fn buy(&self, app: &Router, call: Call) -> Call {
        let quote = self.quote(app, call.signed(&self.alice)).await;
        call.header("ack-receipt", self.receipt(&quote))
    }

    /// A receipt that says that Alice paid the option `usd`.
    pub(crate) fn receipt(&self, quote: &str) -> String {
        self.receipts.jwt(self.receipts.receipt(quote, &self.alice.did))
    }
}
