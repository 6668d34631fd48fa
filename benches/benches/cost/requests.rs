//! The cost of one request beside its signatures, in microseconds of CPU.

use std::hint::black_box;

use ack_axum::balance::Balances;
use ack_axum::books::MemoryBooks;
use ack_axum::proto::{Algorithm, PrivateKey, Signer};
use ack_benches::table::{self, Target::AtMost};
use ack_benches::{Caller, Comparison, Req, Server, bare_app, cpu_time};
use axum::body::Body;
use tower::Service;

use crate::{BATCH, OK, batch, cost, seller};

pub(crate) const QUESTION: &str = "Please check the balance of account 12345.";
/// About the sizes of what is signed, in bytes.
pub(crate) const REQUEST_BASE: usize = 350;
const REPLY: usize = 750;

/// One bare signature operation: a verification, or else a signing, of this many bytes.
pub(crate) struct Operation<'a> {
    key: &'a PrivateKey,
    bytes: usize,
    verifies: bool,
}

pub(crate) fn verifying(key: &PrivateKey, bytes: usize) -> Operation<'_> {
    Operation { key, bytes, verifies: true }
}

impl Operation<'_> {
    /// Each message differs, since verifying one signature again and again trains the CPU on it.
    pub(crate) async fn cost(&self) -> f64 {
        let signed = batch(BATCH, async || {
            let mut message = uuid::Uuid::new_v4().into_bytes().to_vec();
            message.resize(self.bytes, b'a');
            (self.key.sign(&message).await.expect("a signature"), message)
        });
        let (signed, public) = (signed.await, self.key.public_key());
        let started = cpu_time();
        for (signature, message) in &signed {
            match self.verifies {
                true => assert!(public.verifies(message, signature)),
                false => drop(black_box(self.key.sign(message).await)),
            }
        }
        (cpu_time() - started).as_secs_f64() * 1e6 / BATCH as f64
    }
}

/// Beside the same route without layers, plus these operations.
async fn against(
    operations: &[Operation<'_>],
    server: &Server,
    make: impl AsyncFn() -> Req,
) -> Comparison {
    let bare = bare_app();
    Comparison::of(async || {
        let requests = batch(BATCH, &make).await;
        let mut baseline = cost(&bare, requests.clone(), OK).await;
        let ours = cost(&server.app, requests, OK).await;
        for operation in operations {
            baseline += operation.cost().await;
        }
        (ours, baseline)
    })
    .await
}

pub(crate) async fn signed(algorithm: Algorithm) {
    let caller = Caller::new(algorithm);
    let server = Server::new(algorithm, &caller);
    let request = async || caller.get("/whoami", None).await;
    let comparison = against(&[verifying(&caller.key, REQUEST_BASE)], &server, request).await;
    let job = format!("Signed request, {algorithm} (µs)");
    table::compare(&job, "1 verification and Axum", comparison, AtMost(1.15));
}

pub(crate) async fn message(algorithm: Algorithm) {
    let caller = Caller::new(algorithm);
    let server = Server::new(algorithm, &caller);
    caller.greet(&server).await;
    let message = async || caller.message(server.agent.did(), QUESTION).await;
    let signing = Operation { key: &server.key, bytes: REPLY, verifies: false };
    let operations = [verifying(&caller.key, message().await.1), signing];
    let comparison = against(&operations, &server, async || message().await.0).await;
    let job = format!("Signed message with reply, {algorithm} (µs)");
    table::compare(&job, "1 verification, 1 signature and Axum", comparison, AtMost(1.15));
}

/// Verifying the request, its receipt, and the quote, which is a little over half of the receipt.
fn of_payment<'a>(key: &'a PrivateKey, paid: &Req) -> [Operation<'a>; 3] {
    let receipt = paid.headers()["ack-receipt"].len();
    [REQUEST_BASE + receipt, receipt, receipt / 2].map(|bytes| verifying(key, bytes))
}

/// A server knows the quotes that it has just made, so it verifies two signatures.
pub(crate) async fn paid(algorithm: Algorithm) {
    let (caller, receipts) = (Caller::new(algorithm), Caller::new(algorithm));
    let books = MemoryBooks::new();
    let server = seller(algorithm, &receipts, |agent| agent.books(books.clone()));
    let request = async || caller.keyed_get(&server, &receipts).await;
    let first = request().await;
    cost(&server.app, vec![first.clone()], OK).await;
    assert_eq!(books.entries().len(), 2, "the sale and its answer are recorded");
    let operations = of_payment(&caller.key, &first);
    let again = server.app.clone().call(caller.sign(first).await.map(Body::from)).await;
    assert_eq!(again.expect("infallible").headers()["idempotent-replayed"], "true");

    let comparison = against(&operations[..2], &server, request).await;
    let job = format!("Paid request, answer kept and sale recorded, {algorithm} (µs)");
    table::compare(&job, "Its 2 verifications and Axum", comparison, AtMost(1.35));
}

/// What a fleet pays, or a server after a restart.
pub(crate) async fn quoted_elsewhere() {
    let [caller, receipts] = [Algorithm::EdDsa; 2].map(Caller::new);
    let server = Server::new(Algorithm::EdDsa, &receipts);
    let twin = server.twin(&receipts);
    let request = async || caller.paid_get(&twin, &receipts).await;
    let comparison = against(&of_payment(&caller.key, &request().await), &server, request).await;
    let job = "Paid request without a key or books, quoted by another server (µs)";
    table::compare(job, "Its 3 verifications and Axum", comparison, AtMost(1.25));
}

pub(crate) async fn metered() {
    let [caller, receipts] = [Algorithm::EdDsa; 2].map(Caller::new);
    let (server, mut calls) = (Server::new(Algorithm::EdDsa, &receipts), 1);
    caller.top_up(&server, &receipts).await;
    for (has_key, job) in
        [(false, "Metered call without a key (µs)"), (true, "Metered call, answer kept (µs)")]
    {
        let metered = async || match has_key {
            true => caller.keyed_call().await,
            false => caller.get("/complete", None).await,
        };
        let comparison = Comparison::of(async || {
            calls += BATCH as u64;
            let signed = batch(BATCH, async || caller.get("/whoami", None).await).await;
            let metered = batch(BATCH, &metered).await;
            (cost(&server.app, metered, OK).await, cost(&server.app, signed, OK).await)
        });
        table::compare(job, "A signed request", comparison.await, AtMost(1.3));
    }
    let balances = Balances::new(&server.agent);
    let statement = balances.statement(caller.agent.did(), "default", "USD").await;
    let newest = statement.expect("a statement").lines()[0].number();
    assert_eq!(newest, 1 + calls, "the top-up and each charge have a line");
}
