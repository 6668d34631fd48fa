//! From a DID to an endpoint.

use ack_axum::client::{Client, ClientError, ClientErrorKind, Conversation};
use ack_axum::proto::Algorithm;
use ack_axum::proto::a2a::Dialect::{self, JsonRpc1, JsonRpc03, Rest1, Rest03};
use ack_axum::testing::TestKit;
use ack_axum::{AckIdLayer, Agent, AgentCard, Code, Trust, well_known};
use ack_tests::Port;
use axum::Router;
use axum::routing::{any, get};
use serde_json::json;

use super::{DIALECTS, assert_unverified, echo, hello};
use crate::client::kit::Shop;
use crate::server::kit::{SERVER, key};

fn endpoints(server: &Agent) -> Router {
    let id = AckIdLayer::new(server, Trust::any()).a2a("/rpc").a2a_rest("/rest");
    Router::new().route("/{*path}", any(echo)).layer(id)
}

fn card() -> AgentCard {
    AgentCard::new("Echo", "Repeats").rest("/rest").json_rpc("rpc").streaming().paid()
}

#[tokio::test]
async fn a_did_is_enough_over_the_network() {
    let port = Port::bind().await;
    let server = Agent::builder(key(Algorithm::Es256k)).origin(port.origin()).build().unwrap();
    port.serve(endpoints(&server).merge(card().serve(&server).unwrap()).merge(well_known(&server)));
    let caller = Agent::builder(key(Algorithm::Es256)).allow_loopback().build().unwrap();
    let client = Client::new(&caller);
    let connect = || client.a2a(server.did(), Trust::any());
    assert_eq!(connect().connect().await.unwrap().dialect(), Rest1);
    for dialect in DIALECTS {
        let talk = connect().dialect(dialect).connect().await.unwrap();
        assert_eq!((talk.dialect(), talk.peer().did()), (dialect, server.did()));
        assert_eq!(talk.send(hello()).await.unwrap().text(), "you said hello");
    }
}

#[tokio::test]
async fn the_card_declares_our_extensions() {
    let kit = TestKit::new().await.unwrap();
    let client = kit.client(card().serve::<()>(kit.server()).unwrap()).unwrap();
    let response = client.get(kit.server().document().service("AgentCard").unwrap()).send().await;
    let card: serde_json::Value = response.unwrap().json().await.unwrap();
    let uri = |index: usize| &card["capabilities"]["extensions"][index]["uri"];
    assert_eq!([uri(0), uri(1)], [AgentCard::ACK_ID, AgentCard::ACK_PAY]);
}

async fn with_card(card: String, wanted: Option<Dialect>) -> Result<Conversation, ClientError> {
    let kit = TestKit::new().await.unwrap();
    kit.server().set_service("AgentCard", &kit.url("/card")).unwrap();
    let app = endpoints(kit.server()).route("/card", get(async move || card));
    let connect = kit.client(app).unwrap().a2a(kit.server().did(), kit.trust());
    wanted.into_iter().fold(connect, |connect, dialect| connect.dialect(dialect)).connect().await
}

#[tokio::test]
async fn cards_of_both_versions_are_read() {
    let (rpc, rest) = ("https://server.example/rpc", "https://server.example/rest/");
    let old = json!({
        "protocolVersion": "0.3.0", "url": "server.example:50051", "preferredTransport": "GRPC",
        "additionalInterfaces": [{"url": rest, "transport": "http+json"}, {"url": rpc, "transport": "JSONRPC"}],
    });
    let new = json!({"supportedInterfaces": [
        {"url": rpc, "protocolBinding": "JSONRPC", "protocolVersion": "2.0"},
        {"url": rpc, "protocolBinding": "JSONRPC", "protocolVersion": "1.0", "tenant": "acme"},
    ]});
    for (card, wanted, dialect) in [
        (format!("\u{feff}{}", json!({"url": rpc})), None, JsonRpc03),
        (old.to_string(), None, Rest03),
        (old.to_string(), Some(JsonRpc03), JsonRpc03),
        (new.to_string(), None, JsonRpc1),
    ] {
        let talk = with_card(card, wanted).await.unwrap();
        assert_eq!((talk.dialect(), talk.send(hello()).await.is_ok()), (dialect, true));
    }
    assert_unverified(
        &with_card(old.to_string(), Some(Rest1)).await.unwrap_err(),
        "offers no such",
    );
    assert_unverified(&with_card("<html>".into(), None).await.unwrap_err(), "is not JSON");
}

#[tokio::test]
async fn a_did_that_is_not_trusted_or_has_no_card_is_not_called() {
    let s = Shop::new();
    let client = s.client(Router::new());
    let error = client.a2a(SERVER, Trust::dids([&s.issuer.did]).unwrap()).connect().await;
    assert_eq!((error.unwrap_err().code(), s.documents.lookups()), (Some(Code::NotTrusted), 0));
    let error = client.a2a(SERVER, Trust::any()).connect().await.unwrap_err();
    assert_unverified(&error, "is not in its document");
    assert!(s.wire.sent().is_empty());
}

#[tokio::test]
async fn a_card_cannot_send_the_client_to_loopback() {
    let (s, port, kit) = (Shop::new(), Port::bind().await, TestKit::new().await.unwrap());
    let card = json!({"url": format!("{}/a2a", port.origin())}).to_string();
    port.serve(s.app(async || "inside"));
    kit.server().set_service("AgentCard", &kit.url("/card")).unwrap();
    kit.client(Router::new().route("/card", get(async move || card))).unwrap();
    let error = Client::new(kit.caller()).a2a(kit.server().did(), kit.trust()).connect().await;
    assert_eq!((error.unwrap_err().kind(), s.runs()), (ClientErrorKind::Request, 0));
}
