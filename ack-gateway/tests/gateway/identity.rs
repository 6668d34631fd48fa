//! What the upstream learns of the caller, and who is let in.

use ack_axum::proto::NewCredential;
use jsonwebtoken::jwk::JwkSet;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::{Value, json};

use crate::kit::{OPEN, PRICED, Shop, Upstream, reply};

const OWNER: &str = "did:web:owner.example";

#[tokio::test]
async fn the_upstream_gets_caller_owner_and_payment_in_headers_and_in_a_jwt() {
    let shop = Shop::new(&format!("{PRICED}trust = {{ issuers = ['ISSUER'] }}")).await;
    let buyer = shop.buyer();
    assert_eq!(buyer.status(shop.url("/report")).await, 403);
    let credential = NewCredential::new(buyer.agent.did(), &OWNER.parse().unwrap());
    buyer.agent.set_credential(shop.issuer.issue_credential(&credential).await.unwrap()).unwrap();
    let request = buyer.client.get(shop.url("/report?a=b")).header("connection", "ack-caller");
    let response = request.header("ack-owner", "did:web:forged.example").send().await.unwrap();

    let (seen, did) = (shop.upstream.last(), buyer.agent.did().as_str());
    assert_eq!((seen.header("ack-caller"), seen.header("ack-owner")), (vec![did], vec![OWNER]));
    let id = response.purchase().unwrap().quote().request().id();
    let payment = json!({"id": id, "payer": did, "amount": "5", "decimals": 2, "currency": "USD"});
    assert_eq!(serde_json::from_str::<Value>(seen.header("ack-payment")[0]).unwrap(), payment);
    assert!(seen.header("ack-receipt").is_empty());

    let keys = shop.raw("GET /.well-known/jwks.json", &[], "").await.json();
    let keys: JwkSet = serde_json::from_str(&keys.to_string()).unwrap();
    let token = seen.header("ack-assertion")[0];
    let key = keys.find(&jsonwebtoken::decode_header(token).unwrap().kid.unwrap()).unwrap();
    let mut rules = Validation::new(Algorithm::ES256);
    rules.set_audience(&[&shop.upstream.url]);
    rules.set_issuer(&[shop.proxy.agent().did()]);
    let key = DecodingKey::from_jwk(key).unwrap();
    let claims = jsonwebtoken::decode::<Value>(token, &key, &rules).unwrap().claims;
    let facts = ["sub", "owner", "payment", "method", "path"].map(|name| claims[name].clone());
    assert_eq!(json!(facts), json!([did, OWNER, payment, "GET", "/report"]));
    assert_eq!(claims["exp"].as_u64().unwrap() - claims["iat"].as_u64().unwrap(), 60);
}

#[tokio::test]
async fn the_same_headers_from_outside_are_removed_in_every_spelling() {
    let shop = Shop::new(OPEN).await;
    let headers = [
        "ACK-Caller: x",
        "ack_caller: x",
        "Ack.Owner: x",
        "ACK_PAYMENT: x",
        "aCk-aSSertion: x",
        "ACK-Charge: give-back",
        "ACK_Units: 0",
        "Transfer-Encoding: chunked",
        "Trailer: ack-caller, x-sum",
    ];
    let answer =
        shop.raw("POST /", &headers, "1\r\na\r\n0\r\nACK-Caller: x\r\nX-Sum: 1\r\n\r\n").await;
    let seen = shop.upstream.last();
    assert_eq!((answer.status(), &seen.body[..]), (200, &b"a"[..]));
    assert!(
        !seen.head.headers.keys().any(|name| name.as_str().starts_with("ack")),
        "{:?}",
        seen.head
    );
    assert_eq!(seen.trailers.keys().collect::<Vec<_>>(), ["x-sum"]);
}

#[tokio::test]
async fn a_free_route_wants_a_caller_whom_its_policy_allows() {
    let shop = Shop::new(OPEN).await;
    let policy = shop.folder.path().join("a.rego");
    std::fs::write(&policy, "package a\nallow if input.resource == \"/yes\"").unwrap();
    let route = "[[route]]\npath = '/*'\nprice = 'free'\npolicy = 'FOLDER/a.rego'";
    shop.reload(route).unwrap();
    let buyer = shop.buyer();
    assert_eq!(shop.raw("GET /yes", &[], "").await.status(), 401);
    assert_eq!(
        (buyer.status(shop.url("/yes")).await, buyer.status(shop.url("/no")).await),
        (200, 403)
    );
    assert_eq!((buyer.payments(), shop.upstream.runs()), (0, 1));
    assert!(shop.upstream.last().header("ack-payment").is_empty());
}

#[tokio::test]
async fn the_agent_card_names_the_proxy_and_only_what_it_serves() {
    let card = json!({
        "name": "Teller",
        "url": "http://inner/grpc",
        "preferredTransport": "GRPC",
        "signatures": [{}],
        "capabilities": {"streaming": true},
        "supportedInterfaces": [
            {"url": "http://inner/grpc", "protocolBinding": "GRPC"},
            {"url": "http://inner/a2a", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"},
        ],
    });
    let upstream = Upstream::new(move |_| std::future::ready(reply(200, &[], card.to_string())));
    let route = "[[route]]\npath = '/a2a'\na2a = 'json-rpc'\nprice = '1 USD'";
    let shop = Shop::before(upstream.await, route).await;
    let card = shop.raw("GET /.well-known/agent-card.json", &[], "").await.json();
    let extensions = ["id", "pay"]
        .map(|name| json!({"uri": format!("urn:ack:a2a:{name}:v1"), "required": false}));
    let expected = json!({
        "name": "Teller",
        "url": shop.url("/a2a"),
        "preferredTransport": "JSONRPC",
        "capabilities": {"streaming": true, "extensions": extensions},
        "supportedInterfaces": [
            {"url": shop.url("/a2a"), "protocolBinding": "JSONRPC", "protocolVersion": "1.0"},
        ],
    });
    assert_eq!(card, expected);
    let document = shop.raw("GET /.well-known/did.json", &[], "").await.json();
    assert_eq!(document["service"][0]["serviceEndpoint"], shop.url("/.well-known/agent-card.json"));
}
