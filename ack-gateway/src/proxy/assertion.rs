//! Tells the upstream what the layers have verified: in plain headers, and in a JWT.

use ack_axum::id::VerifiedBot;
use ack_axum::proto::{Did, PublicKey};
use ack_axum::{Agent, Code, PaidReceipt, Refusal, VerifiedGrant, VerifiedPeer};
use http::request::Parts;
use http::{HeaderName, HeaderValue};
use serde_json::{Map, Value, json};

const CALLER: &str = "ack-caller";
const OWNER: &str = "ack-owner";
const GRANT: &str = "ack-grant";
const BOT: &str = "ack-bot";
const PAYMENT: &str = "ack-payment";
const ASSERTION: &str = "ack-assertion";
const LIFETIME_SECONDS: u64 = 60;

/// Whether only the proxy may write this header.
pub(super) fn is_ours(name: &str) -> bool {
    [CALLER, OWNER, GRANT, BOT, PAYMENT, ASSERTION].contains(&name)
}

/// Adds nothing to a request that has neither a verified caller nor a payment.
pub(super) async fn write(agent: &Agent, audience: &str, head: &mut Parts) -> Result<(), Refusal> {
    let peer = head.extensions.get::<VerifiedPeer>();
    let did = |did: &Did| Value::from(did.canonical());
    let facts = [
        (CALLER, "sub", peer.map(VerifiedPeer::did).map(did)),
        (OWNER, "owner", peer.and_then(VerifiedPeer::controller).map(did)),
        (GRANT, "grant", head.extensions.get().map(VerifiedGrant::to_json)),
        (BOT, "bot", head.extensions.get().map(|bot: &VerifiedBot| bot.origin().into())),
        (PAYMENT, "payment", head.extensions.get().map(payment)),
    ];
    let mut claims = Map::new();
    for (header, claim, fact) in facts {
        let Some(fact) = fact else { continue };
        let text = fact.as_str().map_or_else(|| fact.to_string(), str::to_owned);
        head.headers.insert(HeaderName::from_static(header), value(&text)?);
        claims.insert(claim.into(), fact);
    }
    if claims.is_empty() {
        return Ok(());
    }
    let now = agent.now().unix();
    let about: [(_, Value); 6] = [
        ("aud", audience.into()),
        ("iat", now.into()),
        ("exp", (now + LIFETIME_SECONDS).into()),
        ("jti", uuid::Uuid::new_v4().to_string().into()),
        ("method", head.method.as_str().into()),
        ("path", head.uri.path().into()),
    ];
    claims.extend(about.map(|(name, value)| (name.to_owned(), value)));
    let token = agent.sign_jwt(claims.into()).await.map_err(|error| {
        tracing::error!(%error, "cannot sign");
        Refusal::new(Code::SignerUnavailable, "the proxy cannot sign; try again")
    })?;
    let mut token = value(token.as_str())?;
    token.set_sensitive(true);
    head.headers.insert(HeaderName::from_static(ASSERTION), token);
    Ok(())
}

fn payment(paid: &PaidReceipt) -> Value {
    let money = paid.amount();
    json!({
        "id": paid.request_id(),
        "payer": paid.payer().canonical(),
        "amount": money.subunits().to_string(),
        "decimals": money.decimals(),
        "currency": money.currency(),
    })
}

fn value(text: &str) -> Result<HeaderValue, Refusal> {
    let unfit = |_| Refusal::new(Code::Unreadable, "the caller or payment does not fit a header");
    HeaderValue::from_bytes(text.as_bytes()).map_err(unfit)
}

/// The keys of the agent's DID document as a JWK set, under the ids that its tokens name.
pub(super) fn key_set(agent: &Agent) -> Value {
    let document = agent.document().to_json();
    let methods = document["verificationMethod"].as_array().into_iter().flatten();
    let keys = methods.filter_map(|method| {
        let mut key = method["publicKeyJwk"].as_object()?.clone();
        let algorithm = PublicKey::from_jwk(&method["publicKeyJwk"]).ok()?.algorithm();
        key.insert("kid".into(), method["id"].clone());
        key.insert("alg".into(), algorithm.to_string().into());
        key.insert("use".into(), "sig".into());
        Some(key)
    });
    json!({"keys": keys.collect::<Vec<_>>()})
}
