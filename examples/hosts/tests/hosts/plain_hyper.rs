use ack_tower::client::Client;

use crate::{Scene, agent, scene};

#[tokio::test]
async fn a_trusted_caller_buys_once() {
    let (listener, Scene { origin, server, trust, price, alice, paying }) = scene().await;
    tokio::spawn(ack_hosts::plain_hyper::serve(listener, server, trust, price));
    let url = format!("{origin}/report");

    assert_eq!(Client::new(&agent()).get(&url).send().await.unwrap().status(), 403);
    assert_eq!(Client::new(&alice).get(&url).send().await.unwrap().status(), 402);

    let response = paying.get(&url).send().await.unwrap();
    let receipt = response.purchase().unwrap().receipt().clone();
    assert_eq!(response.text().await.unwrap(), format!("{} paid 0.05 USD", alice.did()));
    let again = Client::new(&alice).get(&url).receipt(&receipt).send().await.unwrap();
    assert_eq!(again.status(), 409);
}
