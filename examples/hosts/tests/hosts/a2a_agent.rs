use ack_tower::client::{Client, Event};
use ack_tower::proto::a2a::{Dialect, Message};
use ack_tower::{Code, Trust};
use futures_util::TryStreamExt;

use crate::{Scene, agent, scene, serve};

async fn converse(dialect: Dialect) {
    let (listener, Scene { server, price, alice, paying, .. }) = scene().await;
    serve(listener, ack_hosts::a2a_agent::app(&server, Trust::any(), price).unwrap());
    let connect =
        |client: &Client| client.a2a(server.did(), Trust::any()).dialect(dialect).connect();
    let (hello, greeting) =
        (|| Message::user().with_text("Hello"), format!("Hello, {}", alice.did()));

    let greeter = connect(&paying).await.unwrap();
    let answer = greeter.send(hello()).await.unwrap();
    assert_eq!(answer.purchase().unwrap().amount().to_string(), "0.05 USD");
    let Event::Task(task) = answer.event() else { panic!("{answer:?}") };
    assert_eq!(task["artifacts"][0]["parts"][0]["text"], greeting);

    let events: Vec<_> = greeter.stream(hello()).await.unwrap().try_collect().await.unwrap();
    let [.., Event::ArtifactUpdate(piece), Event::StatusUpdate(end)] = &events[..] else {
        panic!("{events:?}")
    };
    assert_eq!(piece["artifact"]["parts"][0]["text"], greeting);
    assert_eq!(end["status"]["state"], "TASK_STATE_COMPLETED");

    let id = task["id"].as_str().unwrap();
    let without_wallet = connect(&Client::new(&alice)).await.unwrap();
    assert_eq!(without_wallet.send(hello()).await.unwrap_err().code(), Some(Code::PaymentRequired));
    assert_eq!(without_wallet.get_task(id).await.unwrap()["artifacts"], task["artifacts"]);

    let error = connect(&Client::new(&agent())).await.unwrap().get_task(id).await.unwrap_err();
    assert!(error.to_string().contains("not found"), "{error}");
}

#[tokio::test]
async fn over_json_rpc() {
    converse(Dialect::JsonRpc1).await;
}

#[tokio::test]
async fn over_http_json() {
    converse(Dialect::Rest1).await;
}

#[tokio::test]
async fn the_card_offers_no_version_that_the_server_lacks() {
    let (listener, Scene { server, trust, price, paying, .. }) = scene().await;
    serve(listener, ack_hosts::a2a_agent::app(&server, trust, price).unwrap());
    let connect = paying.a2a(server.did(), Trust::any()).dialect(Dialect::JsonRpc03);
    let error = connect.connect().await.unwrap_err();
    assert!(error.to_string().contains("offers no such"), "{error}");
}
