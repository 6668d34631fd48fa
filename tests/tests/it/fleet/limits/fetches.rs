//! Limits on what is fetched, against hosts on loopback.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use ack_axum::proto::{Did, DidDocument};
use ack_axum::resolve::{FetchErrorKind, Fetcher, Resolver, WebResolver};
use ack_axum::{AgentBuilder, Code, Limits, Refusal, Trust, async_trait};
use ack_tests::Port;
use axum::Router;
use axum::body::Body;
use axum::extract::Path;
use axum::response::{IntoResponse, Redirect};
use axum::routing::get;
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compress, Compression, FlushCompress};
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

use super::worlds_with;
use crate::fleet::hello;
use crate::server::kit::{Call, Party, World, did, patched};

/// Where time is not what is tested, a busy machine must not run out of it.
fn patient(server: AgentBuilder, limits: Limits) -> AgentBuilder {
    server.allow_loopback().limits(limits.fetch_time(Duration::from_secs(600)))
}

async fn host(app: Router) -> String {
    let port = Port::bind().await;
    let origin = port.origin();
    port.serve(app);
    origin
}

/// Finds the document of `did:web:N` after N milliseconds.
#[derive(Default)]
struct Slow(AtomicUsize);

#[async_trait]
impl Resolver for Slow {
    async fn resolve(&self, did: &Did, _: &Fetcher) -> Result<DidDocument, Refusal> {
        self.0.fetch_add(1, Ordering::Relaxed);
        sleep(Duration::from_millis(did.as_str()["did:web:".len()..].parse().unwrap())).await;
        Ok(DidDocument::from_json(&json!({"id": did})).unwrap())
    }
}

#[tokio::test(start_paused = true)]
async fn fetch_time() {
    let build = |server: AgentBuilder, limits| {
        server.allow_loopback().resolver(Slow::default()).limits(limits)
    };
    let times = (Duration::from_secs(5), Duration::from_secs(1));
    for (w, limit) in worlds_with(build, Limits::fetch_time, times) {
        let resolve = async |millis| w.server.resolve(&did(&format!("did:web:{millis}"))).await;
        assert!(resolve(limit.as_millis() - 1).await.is_ok());
        for millis in [limit.as_millis() + 1, 86_400_000] {
            assert_eq!(resolve(millis).await.unwrap_err().code(), Code::DidUnavailable);
        }

        let (silent, started) = (Port::bind().await, Instant::now());
        let error = w.server.fetcher().get(&silent.origin()).await.unwrap_err();
        assert_eq!((error.kind(), started.elapsed()), (FetchErrorKind::Unavailable, limit));
    }
}

#[tokio::test(start_paused = true)]
async fn one_lookup_at_a_time_for_a_did() {
    let resolver = Arc::new(Slow::default());
    let (w, did) = (World::with(|server| server.resolver(resolver.clone())), did("did:web:100"));
    let found = join_all((0..1000).map(|_| w.server.resolve(&did))).await;
    assert!(found.iter().all(Result::is_ok));
    assert_eq!(resolver.0.load(Ordering::Relaxed), 1);
}

#[tokio::test]
async fn silent_hosts_get_64_connections_and_hold_up_no_known_caller() {
    let w = World::with(|server| patient(server.resolver(WebResolver::new()), Limits::default()));
    let (app, port) = (w.app(hello).layer(w.id()), Port::bind().await);
    let bob = Party { did: Did::from_url(&port.origin()).unwrap(), ..w.party() };
    port.serve(Router::new().fallback(get(bob.document().to_string())));
    w.serves(&app, Call::get("/a").signed(&bob)).await;
    let listed = w.app(hello).layer(w.id_for(Trust::dids([&bob.did]).unwrap()));

    let waiting = Arc::new(Semaphore::new(0));
    let arrivals = waiting.clone();
    let silent = host(Router::new().fallback(async move || {
        arrivals.add_permits(1);
        std::future::pending::<()>().await
    }))
    .await;
    for n in 0..500 {
        let (server, did) = (w.server.clone(), Did::from_url(&format!("{silent}/{n}")).unwrap());
        tokio::spawn(async move { server.resolve(&did).await });
    }
    waiting.acquire_many(64).await.unwrap().forget();

    for app in [app, listed] {
        // Bob's document has to be fetched again.
        w.wait(60);
        let served = w.serves(&app, Call::get("/a").signed(&bob));
        timeout(Duration::from_secs(120), served).await.expect("Bob waits behind the strangers");
    }
    assert_eq!(waiting.available_permits(), 0);
}

#[tokio::test]
async fn redirects() {
    let count_down = async |Path(left): Path<u32>| match left {
        0 => "here".into_response(),
        _ => Redirect::temporary(&format!("/{}", left - 1)).into_response(),
    };
    let origin = host(Router::new().route("/{left}", get(count_down))).await;
    for (w, most) in worlds_with(patient, Limits::redirects, (3, 0)) {
        let fetch = async |hops| w.server.fetcher().get(&format!("{origin}/{hops}")).await;
        assert_eq!(fetch(most).await.unwrap(), "here");
        for hops in [most + 1, u32::MAX] {
            assert!(fetch(hops).await.unwrap_err().to_string().contains("redirects too often"));
        }
    }
}

#[tokio::test]
async fn document_bytes() {
    let stated = async |Path(size): Path<usize>| vec![b' '; size];
    let streamed = async |Path(size): Path<usize>| {
        let chunk = move |at: usize| Ok::<_, Infallible>(vec![b' '; (size - at).min(4096)]);
        Body::from_stream(stream::iter((0..size).step_by(4096)).map(chunk))
    };
    let app = Router::new().route("/stated/{n}", get(stated)).route("/streamed/{n}", get(streamed));
    let never = || Body::from_stream(stream::pending::<Result<Vec<u8>, Infallible>>());
    let promised = async move || ([("content-length", "1000000")], never());
    let origin = host(app.route("/promised", get(promised))).await;
    for (w, most) in worlds_with(patient, Limits::document_bytes, (256 << 10, 100)) {
        let refusal = w.server.fetcher().get(&format!("{origin}/promised")).await.unwrap_err();
        assert_eq!(refusal.kind(), FetchErrorKind::TooLarge);
        for (way, far) in [("stated", 64 * most), ("streamed", 1 << 30)] {
            let fetch =
                async |size| w.server.fetcher().get(&format!("{origin}/{way}/{size}")).await;
            assert_eq!(fetch(most).await.unwrap().len(), most);
            for size in [most + 1, far] {
                assert_eq!(fetch(size).await.unwrap_err().kind(), FetchErrorKind::TooLarge);
            }
        }
    }
}

/// That many zero bytes in zlib. One block is compressed and then repeated, which is quick.
fn packed_zeros(size: usize) -> Vec<u8> {
    const BLOCK: usize = 1 << 16;
    let mut block = Vec::with_capacity(BLOCK);
    let mut deflate = Compress::new(Compression::best(), false);
    deflate.compress_vec(&[0; BLOCK], &mut block, FlushCompress::Full).unwrap();
    let rest = (size % BLOCK) as u16;
    let last = [&[1][..], &rest.to_le_bytes(), &(!rest).to_le_bytes(), &vec![0; rest.into()]];
    let adler = (((size % 65_521) as u32) << 16 | 1).to_be_bytes();
    [&[0x78, 0x9c][..], &block.repeat(size / BLOCK), &last.concat(), &adler].concat()
}

/// A request whose credential has the last place in a list of this size.
async fn listed_in(w: &World, size: usize) -> Call {
    let port = Port::bind().await;
    let url = format!("{}/list", port.origin());
    let bits = BASE64_STANDARD.encode(packed_zeros(size));
    let subject = json!({"statusPurpose": "revocation", "encodedList": bits});
    let list = w.issuer.states("BitstringStatusListCredential", &url, subject);
    port.serve(
        Router::new().route("/list", get(w.issuer.jwt(patched(list, &json!({"jti": url}))))),
    );
    let status = json!({"vc": {"credentialStatus": {
        "type": "BitstringStatusListEntry",
        "statusPurpose": "revocation",
        "statusListIndex": (size * 8 - 1).to_string(),
        "statusListCredential": url,
    }}});
    let credential = Some(w.issuer.jwt(patched(w.issuer.vouch(&w.alice.did), &status)));
    Call::get("/a").signed(&Party { credential, ..w.alice.clone() })
}

#[tokio::test]
async fn status_list_bytes() {
    for (w, most) in worlds_with(patient, Limits::status_list_bytes, (16 << 20, 1 << 16)) {
        let app = w.app(hello).layer(w.id_for(w.by_issuer()));
        w.serves(&app, listed_in(&w, most).await).await;
        for size in [most + 1, 64 * most] {
            let call = listed_in(&w, size).await;
            w.turns_away(&app, call, Code::StatusUnavailable, "inflates past").await;
        }
    }
}
