//! What the identity layer costs beside a plain check of a token, with a credential, and when it
//! refuses.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use ack_axum::proto::{Algorithm, Clock, Did, DidDocument, NewCredential, SystemClock};
use ack_axum::resolve::{Fetcher, Resolver};
use ack_axum::testing::TestClock;
use ack_axum::{Agent, Code, Refusal, Trust, async_trait};
use ack_benches::table::{self, Target::AtMost};
use ack_benches::{Caller, Comparison, Server, bare_app};
use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use http::StatusCode;
use jsonwebtoken::{DecodingKey, Validation};
use serde_json::json;
use tower::Service;

use crate::requests::{QUESTION, REQUEST_BASE, verifying};
use crate::{BATCH, OK, batch, cost};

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
    let beside = "A middleware that only calls `jsonwebtoken::decode`";
    table::compare("Signed request (µs)", beside, comparison.await, AtMost(1.2));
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
    let job = "Signed request with a credential (µs)";
    table::compare(job, "Without one", comparison.await, AtMost(1.1));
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
        let (job, figure) =
            (format!("Refusing {what} (µs)"), format!("{comparison}; {lookups} lookups"));
        table::row(&job, "One verification", figure, "no lookup", lookups == 0);
    }
}
