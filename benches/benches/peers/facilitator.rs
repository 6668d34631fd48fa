//! Stands in for an x402 facilitator. It checks terms, times and signatures, and takes each nonce
//! once, but has no chain: what a chain costs is not the seller's CPU.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};

use ack_axum::evm::facilitator::{Request, Settlement, Verdict, supported};
use ack_axum::evm::{Address, Bytes32, Chain};
use ack_axum::proto::{Clock, SystemClock};
use axum::extract::State;
use axum::routing::{get, post};
use axum::{Json, Router};
use bytes::Bytes;
use serde_json::Value;
use tokio::net::TcpListener;

pub(crate) const CHAIN: Chain = Chain::base_sepolia();

#[derive(Clone, Default)]
pub(crate) struct Facilitator(Arc<Mutex<Seen>>);

#[derive(Default)]
struct Seen {
    /// Each with its signature.
    verified: HashSet<(Bytes32, Vec<u8>)>,
    settled: HashSet<Bytes32>,
}

impl Facilitator {
    /// Serves on this runtime, and yields its URL.
    pub(crate) async fn start() -> (Self, String) {
        let (listener, facilitator) = (TcpListener::bind("127.0.0.1:0").await, Self::default());
        let listener = listener.expect("a port on loopback");
        let url = format!("http://{}", listener.local_addr().expect("an address"));
        let kinds = async || Json(supported([CHAIN.id()], Address::from_bytes([1; 20])));
        let app = Router::new()
            .route("/supported", get(kinds))
            .route("/verify", post(verify))
            .route("/settle", post(settle));
        tokio::spawn(axum::serve(listener, app.with_state(facilitator.clone())).into_future());
        (facilitator, url)
    }

    /// How many payments were verified and then settled.
    pub(crate) fn settled(&self) -> usize {
        self.seen().settled.len()
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.0.lock().expect("no check has failed")
    }
}

fn read(body: &[u8]) -> (Request, (Bytes32, Vec<u8>)) {
    let request = Request::parse(body).expect("a payment");
    request.check_terms(&CHAIN.usdc()).expect("the seller's terms");
    request.check_time(SystemClock::default().now()).expect("a valid time");
    let name = (request.signed().authorization().nonce(), request.signed().signature().to_vec());
    (request, name)
}

async fn verify(State(facilitator): State<Facilitator>, body: Bytes) -> Json<Value> {
    let (request, name) = read(&body);
    assert!(request.signed().is_signed_by_key(&CHAIN.usdc()), "the payer has signed");
    assert!(facilitator.seen().verified.insert(name), "a payment is verified once");
    Json(Verdict::valid(request.signed().authorization().from()).to_json())
}

async fn settle(State(facilitator): State<Facilitator>, body: Bytes) -> Json<Value> {
    let ((request, name), mut seen) = (read(&body), facilitator.seen());
    assert!(seen.verified.remove(&name), "a payment is verified before it is settled");
    assert!(seen.settled.insert(name.0), "a payment is settled once");
    let payer = request.signed().authorization().from();
    Json(Settlement::settled(name.0, request.network(), payer).to_json())
}
