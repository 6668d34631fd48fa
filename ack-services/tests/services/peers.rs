//! The TypeScript SDK, and Stripe's events.

use std::process::Stdio;
use std::time::Duration;

use ack_axum::proto::PaymentRequest;
use serde_json::{Value, json};

use crate::identity::enrol;
use crate::support::chain::{ACCOUNTS, NETWORK, pkh};
use crate::support::network::Network;
use crate::support::proxy::Lose;
use crate::support::world::{World, key, post, text};
use crate::support::{env, eventually, listen, serve, stripe};

pub(crate) async fn node(script: &str, input: Value) -> Value {
    let mut command = tokio::process::Command::new("node");
    command.arg(format!("{}/{script}", env("ACK_TEST_SCRIPTS"))).arg(input.to_string());
    let output = command.stdout(Stdio::piped()).spawn().unwrap().wait_with_output().await.unwrap();
    assert!(output.status.success(), "{script} failed");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[tokio::test]
#[ignore = "needs the TypeScript SDK"]
async fn the_sdk_verifies_our_receipts_and_credentials_and_sees_our_revocations() {
    let (world, _services) = World::running().await;
    let owner = world.stranger();
    let hire = async || {
        let (listener, origin) = listen().await;
        let agent = world.agent(key()).origin(origin).controller(owner.did().clone());
        let agent = agent.build().unwrap();
        serve(listener, ack_axum::well_known(&agent));
        enrol(&world, &owner, &agent).await
    };
    let credentials = [hire().await, hire().await];

    let option = json!({"id": "one", "amount": 250, "decimals": 2, "currency": "USD", "recipient": world.shop.did()});
    let quote = node("sdk.mjs", json!({"command": "quote", "option": option})).await;
    let order =
        json!({"paymentRequestToken": quote["paymentRequestToken"], "paymentOptionId": "one"});
    let payments = [world.outcome(&order).await, world.pay("1 USD").await];
    let receipts = payments.each_ref().map(|payment| &payment["receipt"]);
    let question = json!({"command": "verify", "issuer": world.service.did(), "credentials": credentials, "receipts": receipts});
    assert_eq!(
        node("sdk.mjs", question.clone()).await,
        json!(["valid", "valid", "valid", "valid"])
    );

    ack_services::identity::revoke_credential(&owner, &credentials[1]).await.unwrap();
    world.decide(&payments[0], "refund").await;
    assert_eq!(world.outcome(&order).await["state"], "refunded");
    let revoked = "CredentialRevokedError";
    assert_eq!(node("sdk.mjs", question).await, json!(["valid", revoked, revoked, "valid"]));
}

#[tokio::test]
#[ignore = "needs the TypeScript SDK and anvil"]
async fn the_sdks_client_pays_on_chain_and_gets_one_receipt() {
    let (world, network) = (World::new().await, Network::evm().await);
    let Network::Evm(chain) = &network else { unreachable!() };
    world.start(network.settings(&world)).await;
    let claim = async |request: &PaymentRequest, hash: &str| {
        let mut claims = world.order_for(request).await;
        (claims["payerDid"], claims["metadata"]) =
            (json!(pkh(0)), json!({"txHash": hash, "network": NETWORK}));
        let call = node(
            "sdk.mjs",
            json!({"command": "payload", "privateKey": ACCOUNTS[0].1, "claims": claims}),
        )
        .await;
        let answer = post(&world.url("/receipts"), &call).await;
        assert_eq!(post(&world.url("/receipts"), &call).await, answer);
        answer
    };
    let request = |dollars| world.request(network.option(&world, dollars));
    let hash = chain.pay(&chain.token, 0, 1, 2_000_000).await;
    assert_eq!(claim(&request(3), &hash).await.1["code"], "not_paid");
    let (_, answer) = claim(&request(2), &hash).await;
    let receipts = [&answer["receipt"], &answer["details"]];
    let question = json!({"command": "verify", "issuer": world.service.did(), "credentials": [], "receipts": receipts});
    assert_eq!(node("sdk.mjs", question).await, json!(["valid", "valid"]));
    assert_eq!(claim(&request(2), &hash).await.1["code"], "conflict");

    let early = chain.pay(&chain.token, 0, 1, 2_000_000).await;
    world.clock.advance(Duration::from_secs(3600));
    assert!(text(&claim(&request(2), &early).await.1["detail"]).contains("older"));
}

/// The clock stands, so no retry comes due, and only the event can move the payment on.
#[tokio::test]
#[ignore = "needs localstripe"]
async fn an_event_from_stripe_settles_a_payment_whose_answer_was_lost() {
    let (world, network) = (World::new().await, Network::stripe().await);
    let Network::Stripe(_, proxy) = &network else { unreachable!() };
    let mut settings = network.settings(&world);
    settings["stripe"]["webhook_secret"] = json!("whsec_test");
    world.start(settings).await;
    let url = world.url("/webhooks/stripe");
    assert_eq!(post(&url, &json!({})).await.0, 400);
    let hook = "/_config/webhooks/services";
    stripe::call(hook, &format!("url={url}&secret=whsec_test&events[]=payment_intent.succeeded"))
        .await;

    proxy.lose(Lose::Answer, "/confirm");
    let payment =
        world.place_order(&world.order_for(&world.request(network.option(&world, 1))).await).await;
    let path = format!("/{}", text(&payment["id"]));
    eventually("the event", async || {
        (world.operate(&path, &Value::Null).await.1["state"] == "paid").then_some(())
    })
    .await;
    stripe::call(hook, &format!("url={url}&secret=whsec_test&events[]=none")).await;
    assert_eq!(network.takings(&world).await, 1);
}
