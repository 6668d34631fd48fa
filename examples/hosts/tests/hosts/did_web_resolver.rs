use ack_hosts::did_web_resolver::DidWebCrate;
use ack_tower::client::Client;
use ack_tower::proto::Algorithm;
use ack_tower::{AckIdLayer, Code, Trust, VerifiedPeer};
use axum::Router;
use axum::routing::get;

use crate::{agent, builder, port, serve};

#[tokio::test]
async fn our_documents_resolve_whole_and_their_keys_verify() {
    for algorithm in [Algorithm::EdDsa, Algorithm::Es256k, Algorithm::Es256] {
        for path in ["", "/agents/alice"] {
            let (listener, origin) = port().await;
            let alice = builder(algorithm).origin(format!("{origin}{path}"));
            let alice = alice.controller(agent().did().clone()).build().unwrap();
            alice.set_service("AgentCard", &format!("{origin}/card")).unwrap();
            serve(listener, ack_axum::well_known(&alice));

            let (listener, origin) = port().await;
            let server = builder(Algorithm::EdDsa).origin(&origin).resolver(DidWebCrate);
            let server = server.build().unwrap();
            let found = server.resolve(alice.did()).await.unwrap();
            assert_eq!(found.to_json(), alice.document().to_json());

            let whoami = get(async |peer: VerifiedPeer| peer.did().to_string());
            let identity = AckIdLayer::new(&server, Trust::dids([alice.did()]).unwrap());
            serve(listener, Router::new().route("/", whoami).layer(identity));
            let response = Client::new(&alice).get(&origin).send().await.unwrap();
            assert_eq!(response.text().await.unwrap(), alice.did().as_str());
        }
    }
}

#[tokio::test]
async fn a_missing_document_is_not_an_outage() {
    let (listener, origin) = port().await;
    let absent = builder(Algorithm::EdDsa).origin(origin).build().unwrap();
    serve(listener, Router::new());
    let reader = builder(Algorithm::EdDsa).resolver(DidWebCrate).build().unwrap();
    assert_eq!(reader.resolve(absent.did()).await.unwrap_err().code(), Code::DidNotFound);
}
