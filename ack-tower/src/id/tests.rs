//! What the identity layer hands to the crate's own layers.

use std::convert::Infallible;

use http::{HeaderMap, Method, Request, Response};
use tower::{Layer, ServiceExt, service_fn};

use super::{AckIdLayer, Trust, VerifiedPeer, accept_signatures_without_nonce};
use crate::proto::encoding::base64;
use crate::proto::headers::{GRANT, SIGNATURE, SIGNATURE_AGENT, SIGNATURE_INPUT};
use crate::proto::{Algorithm, PrivateKey, Signer};
use crate::{Agent, Body, Code, Refusal};

const URL: &str = "https://api.example/x";

fn key(algorithm: Algorithm) -> PrivateKey {
    PrivateKey::generate(algorithm).unwrap()
}

fn server() -> (Agent, AckIdLayer) {
    let agent = Agent::builder(key(Algorithm::EdDsa)).origin("https://api.example");
    let agent = agent.build().unwrap();
    let layer = AckIdLayer::new(&agent, Trust::any());
    (agent, layer)
}

async fn send(layer: &AckIdLayer, headers: &HeaderMap) -> Result<VerifiedPeer, Refusal> {
    let handler = service_fn(async |request: Request<Body>| {
        let mut response = Response::new(Body::default());
        *response.extensions_mut() = request.extensions().clone();
        Ok::<_, Infallible>(response)
    });
    let mut request = Request::get("/x").body(Body::default()).unwrap();
    *request.headers_mut() = headers.clone();
    let mut response = layer.layer(handler).oneshot(request).await.unwrap();
    response.extensions_mut().remove().ok_or_else(|| response.extensions_mut().remove().unwrap())
}

#[tokio::test]
async fn grants_are_covered_however_a_proxy_joins_their_lines() {
    let ((_, layer), key) = (server(), key(Algorithm::EdDsa));
    let caller = Agent::builder(key.clone()).build().unwrap();
    let request = Request::get(URL).header(GRANT, "a.b.c").header(GRANT, "d.e.f");
    let mut request = request.body("").unwrap();
    caller.sign_request(&mut request).await.unwrap();
    let with = |grants: &str| {
        let mut headers = request.headers().clone();
        headers.insert(GRANT, grants.parse().unwrap());
        headers
    };
    for (changed, code) in [("a.b.c", Code::SignatureInvalid), ("a.b.c,,", Code::ProofInvalid)] {
        assert_eq!(send(&layer, &with(changed)).await.unwrap_err().code(), code);
    }
    let peer = send(&layer, &with("a.b.c,d.e.f")).await.unwrap();
    let signature = peer.request_signature().unwrap();
    assert!(signature.covers(&GRANT));
    assert_eq!(signature.thumbprint(), key.public_key().thumbprint());

    let mut request = Request::get(URL).body("").unwrap();
    caller.sign_request(&mut request).await.unwrap();
    request.headers_mut().insert(GRANT, "a.b.c".parse().unwrap());
    let peer = send(&layer, request.headers()).await.unwrap();
    assert!(!peer.request_signature().unwrap().covers(&GRANT));
}

#[tokio::test]
async fn a_signature_without_a_nonce_needs_the_switch_and_counts_once_in_any_spelling() {
    let ((server, layer), key) = (server(), key(Algorithm::Es256));
    let did = format!("\"{}\"", Agent::builder(key.clone()).build().unwrap().did());
    // ECDSA signs the same text differently each time.
    let signed = async |created: u64| {
        let input = format!(
            r#"("@method" "@target-uri" "signature-agent" "grant";key="a");created={created};keyid="{}""#,
            key.public_key().thumbprint()
        );
        let base = format!(
            "\"@method\": {}\n\"@target-uri\": {URL}\n\"signature-agent\": {did}\n\
             \"grant\";key=\"a\": 1\n\"@signature-params\": {input}",
            Method::GET
        );
        let signature = base64(key.sign(base.as_bytes()).await.unwrap());
        let lines = [
            (GRANT, "a=1".to_owned()),
            (SIGNATURE_AGENT, did.clone()),
            (SIGNATURE_INPUT, format!("s={input}")),
            (SIGNATURE, format!("s=:{signature}:")),
        ];
        HeaderMap::from_iter(lines.map(|(name, value)| (name, value.parse().unwrap())))
    };
    let now = server.now().unix();
    let (first, second) = (signed(now).await, signed(now).await);
    assert_ne!(first[SIGNATURE], second[SIGNATURE]);
    assert!(send(&layer, &first).await.unwrap_err().detail().contains("`nonce`"));

    accept_signatures_without_nonce(&server);
    let mut without_grant = first.clone();
    without_grant.remove(GRANT);
    assert!(send(&layer, &without_grant).await.unwrap_err().detail().contains("`nonce`"));
    let peer = send(&layer, &first).await.unwrap();
    assert!(!peer.request_signature().unwrap().covers(&GRANT), "one member is not the field");
    assert_eq!(send(&layer, &second).await.unwrap_err().code(), Code::ProofReplayed);
    send(&layer, &signed(now - 1).await).await.unwrap();
}
