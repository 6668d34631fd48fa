//! The cost of one request, in microseconds of CPU.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use ack_axum::proto::{
    Algorithm, Clock, Did, DidDocument, NewCredential, PrivateKey, Signer, SystemClock,
};
use ack_axum::resolve::{Fetcher, Resolver};
use ack_axum::testing::TestClock;
use ack_axum::{Agent, Code, Refusal, Trust, async_trait};
use ack_benches::{Caller, Comparison, Req, Server, bare_app, cpu_time};
use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use http::StatusCode;
use jsonwebtoken::{DecodingKey, Validation};
use serde_json::json;
use tower::Service;

use crate::{BATCH, batch, cost, report};

const OK: StatusCode = StatusCode::OK;
const QUESTION: &str = "Please check the balance of account 12345.";
/// About the sizes of what is signed, in bytes.
const REQUEST_BASE: usize = 350;
const REPLY: usize = 750;

/// One bare signature operation: a verification, or else a signing, of this many bytes.
struct Operation<'a> {
    key: &'a PrivateKey,
    bytes: usize,
    verifies: bool,
}

fn verifying(key: &PrivateKey, bytes: usize) -> Operation<'_> {
    Operation { key, bytes, verifies: true }
}

impl Operation<'_> {
    /// Each message differs, since verifying one signature again and again trains the CPU on it.
    async fn cost(&self) -> f64 {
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

pub(crate) async fn against_signatures() {
    for algorithm in [Algorithm::EdDsa, Algorithm::Es256k, Algorithm::Es256] {
        let (caller, receipts) = (Caller::new(algorithm), Caller::new(algorithm));
        let server = Server::new(algorithm, &receipts);
        let compare =
            async |job: &str, make: &mut dyn FnMut() -> _, operations: &[Operation<'_>]| {
                let bare = bare_app();
                let comparison = Comparison::of(async || {
                    let making: std::pin::Pin<Box<dyn Future<Output = Vec<Req>>>> = make();
                    let requests = making.await;
                    let mut baseline = cost(&bare, requests.clone(), OK).await;
                    let ours = cost(&server.app, requests, OK).await;
                    for operation in operations {
                        baseline += operation.cost().await;
                    }
                    (ours, baseline)
                });
                let comparison = comparison.await;
                report(
                    &format!("{job}, {algorithm} (µs)"),
                    comparison,
                    "≤ 1.25",
                    comparison.ratio <= 1.25,
                );
            };
        let key = &caller.key;

        let mut make = || Box::pin(batch(BATCH, async || caller.get("/whoami", None).await)) as _;
        compare("Signed request", &mut make, &[verifying(key, REQUEST_BASE)]).await;

        caller.greet(&server).await;
        let message = async || caller.message(server.agent.did(), QUESTION).await;
        let signing = Operation { key: &server.key, bytes: REPLY, verifies: false };
        let operations = [verifying(key, message().await.1), signing];
        let mut make = || Box::pin(batch(BATCH, async || message().await.0)) as _;
        compare("Signed message with reply", &mut make, &operations).await;

        let receipt = caller.paid_get(&server, &receipts).await.headers()["ack-receipt"].len();
        // A quote is a little over half of its receipt.
        let sizes = [REQUEST_BASE + receipt, receipt, receipt / 2];
        let operations = sizes.map(|bytes| verifying(key, bytes));
        // A server knows the quotes that it has just made, and its twin in a fleet does not.
        let twin = server.twin(&receipts);
        for (job, quoter, operations) in [
            ("Paid request, against 3 verifications", &server, &operations[..]),
            ("Paid request, against the 2 that it makes", &server, &operations[..2]),
            ("Paid, quoted by another server", &twin, &operations[..]),
        ] {
            let mut make =
                || Box::pin(batch(BATCH, async || caller.paid_get(quoter, &receipts).await)) as _;
            compare(job, &mut make, operations).await;
        }
    }
}

async fn decode(
    State(check): State<Arc<(DecodingKey, Validation)>>,
    request: Request,
    next: Next,
) -> Result<Response, StatusCode> {
    #[derive(Clone, serde::Deserialize)]
    struct Claims {
        iss: String,
    }
    let token = request.headers().get("authorization").and_then(|value| value.as_bytes().get(7..));
    let decoded = jsonwebtoken::decode::<Claims>(token.unwrap_or_default(), &check.0, &check.1);
    black_box(decoded.map_err(|_| StatusCode::UNAUTHORIZED)?.claims.iss);
    Ok(next.run(request).await)
}

pub(crate) async fn against_jsonwebtoken() {
    let caller = Caller::new(Algorithm::EdDsa);
    let server = Server::new(Algorithm::EdDsa, &caller);
    let jwk = caller.key.public_key().to_jwk();
    let key = DecodingKey::from_ed_components(jwk["x"].as_str().expect("x")).expect("a key");
    let mut validation = Validation::new(jsonwebtoken::Algorithm::EdDSA);
    validation.set_audience(&[server.agent.did()]);
    let theirs = bare_app().layer(from_fn_with_state(Arc::new((key, validation)), decode));
    let comparison = Comparison::of(async || {
        let signed = batch(BATCH, async || caller.get("/whoami", None).await).await;
        let bearing = batch(BATCH, async || {
            let token = format!("Bearer {}", caller.jwt(server.agent.did(), json!({})).await);
            let request = http::Request::get("/whoami").header("authorization", token);
            request.body(Default::default()).expect("a request")
        });
        let bearing = bearing.await;
        (cost(&server.app, signed, OK).await, cost(&theirs, bearing, OK).await)
    });
    let comparison = comparison.await;
    let measure = "Signed request, EdDSA, against `jsonwebtoken::decode` (µs)";
    report(measure, comparison, "≤ 1.2", comparison.ratio <= 1.2);
}

pub(crate) async fn with_credential() {
    let [plain, vouched, issuer] = [Algorithm::EdDsa; 3].map(Caller::new);
    let credential = NewCredential::new(vouched.agent.did(), issuer.agent.did());
    let credential = issuer.agent.issue_credential(&credential).await.expect("a credential");
    vouched.agent.set_credential(credential).expect("its own credential");
    let trust = Trust::issuers([issuer.agent.did()]).expect("a DID");
    let strict = Server::with(Algorithm::EdDsa, issuer.agent.did().as_str(), trust, |agent| agent);
    let open = Server::new(Algorithm::EdDsa, &issuer);
    let comparison = Comparison::of(async || {
        let with = batch(BATCH, async || vouched.get("/whoami", None).await).await;
        let without = batch(BATCH, async || plain.get("/whoami", None).await).await;
        (cost(&strict.app, with, OK).await, cost(&open.app, without, OK).await)
    });
    let comparison = comparison.await;
    report("With a credential, against without (µs)", comparison, "≤ 1.1", comparison.ratio <= 1.1);
}

struct CountLookups(Arc<AtomicUsize>);

#[async_trait]
impl Resolver for CountLookups {
    async fn resolve(&self, _: &Did, _: &Fetcher) -> Result<DidDocument, Refusal> {
        self.0.fetch_add(1, Ordering::Relaxed);
        Err(Refusal::new(Code::DidNotFound, "nobody is known"))
    }
}

/// The callers are did:webs whose keys nobody has looked up, so no lookup means no signature work.
pub(crate) async fn refusals() {
    let (lookups, key) = (Arc::new(AtomicUsize::new(0)), Caller::new(Algorithm::EdDsa).key);
    let server =
        Server::with(Algorithm::EdDsa, "did:web:receipts.example", Trust::any(), |agent| {
            agent.resolver(CountLookups(lookups.clone()))
        });
    let caller = |late: u64| {
        let clock = TestClock::at(SystemClock::default().now() - Duration::from_secs(late));
        let agent = Agent::builder(key.clone()).origin("https://caller.example").clock(clock);
        Caller { agent: agent.build().expect("an agent"), key: key.clone() }
    };
    let other = "did:web:other.example".parse().expect("a DID");
    let unsigned = http::Request::get("/whoami").body(Default::default()).expect("a request");
    let (misaddressed, _) = caller(0).message(&other, QUESTION).await;
    for (what, request, code) in [
        ("an unsigned request", unsigned, Code::ProofMissing),
        ("an expired request", caller(3600).get("/whoami", None).await, Code::ProofExpired),
        ("a misaddressed message", misaddressed, Code::WrongAudience),
    ] {
        let answer = server.app.clone().call(request.clone().map(Body::from)).await;
        assert_eq!(answer.expect("infallible").extensions().get().map(Refusal::code), Some(code));
        let comparison = Comparison::of(async || {
            let ours =
                cost(&server.app, vec![request.clone(); BATCH], StatusCode::UNAUTHORIZED).await;
            (ours, verifying(&key, REQUEST_BASE).cost().await)
        });
        let (comparison, lookups) = (comparison.await, lookups.load(Ordering::Relaxed));
        let measure = format!("Refusing {what}, against one verification (µs)");
        report(
            &measure,
            format_args!("{comparison}; {lookups} lookups"),
            "no lookup",
            lookups == 0,
        );
    }
}
