//! What needs no node.

use ack_services::Services;
use serde_json::{Value, json};

use super::facilitator;
use crate::support::chain::ACCOUNTS;
use crate::support::http;
use crate::support::world::{OPERATOR_KEY, World, post, read};

fn settings(world: &World, name: &str, value: Value) -> Value {
    let chain = |id: u64| {
        let tokens = json!([{"currency": "USDC", "address": ACCOUNTS[0].0, "decimals": 6}]);
        json!({"rpc": world.url("/no-node"), "chain_id": id, "confirmations": 1, "tokens": tokens})
    };
    let mut settings = json!({"evm": [chain(8453), chain(31337)], "facilitator": facilitator()});
    match name {
        "evm" => {
            settings[name] =
                value.as_array().unwrap().iter().map(|id| chain(id.as_u64().unwrap())).collect()
        }
        _ => settings["facilitator"][name] = value,
    }
    settings
}

#[tokio::test]
async fn a_wrong_setting_is_named_and_no_key_is_shown() {
    let world = World::new().await;
    for (name, value, named) in [
        ("evm", json!([]), "add an [[evm]] table"),
        ("evm", json!([1, 1]), "chain 1 has two"),
        ("key", json!(&ACCOUNTS[2].1[..60]), "`key` needs 64 hex digits"),
        ("recipients", json!([]), "no chain has both"),
        ("recipients", json!([ACCOUNTS[1].0, ACCOUNTS[2].1]), "recipient 2 is not"),
        ("recipients", json!([format!("eip155:1:{}", ACCOUNTS[1].0)]), "recipient 1 is not"),
        ("recipients", json!([ACCOUNTS[1].0.replace('C', "D")]), "checksum"),
        ("minimum", json!([]), "no chain has both"),
        ("minimum", json!(["1 USD"]), "has the token USD"),
        ("minimum", json!(["0 USDC"]), "a transfer of nothing"),
        ("minimum", json!(["1 USDC", "2 USDC"]), "the second for its token"),
        ("minimum", json!([{"amount": "1", "decimals": 7, "currency": "USDC"}]), "is finer"),
        ("api_keys", json!([]), "leave it out"),
        ("api_keys", json!([""]), "24 characters"),
    ] {
        let settings = serde_json::from_value(settings(&world, name, value)).unwrap();
        let error = Services::open(&world.service, &world.database, settings).await.unwrap_err();
        let error = error.to_string();
        assert!(error.starts_with("facilitator: ") && error.contains(named), "{error}");
        assert!(!error.contains(&ACCOUNTS[2].1[2..20]));
    }
}

#[tokio::test]
async fn only_chains_with_a_recipient_are_supported() {
    let world = World::new().await;
    let recipient = format!("eip155:8453:{}", ACCOUNTS[1].0.to_lowercase());
    let services = world.start(settings(&world, "recipients", json!([recipient]))).await;
    let kind =
        |version, network| json!({"x402Version": version, "scheme": "exact", "network": network});
    let supported = json!({
        "kinds": [kind(2, "eip155:8453"), kind(1, "base")],
        "extensions": [],
        "signers": {"eip155:*": [ACCOUNTS[2].0]},
    });
    assert_eq!(read(http().get(world.url("/supported"))).await, (200, supported));
    assert!(!format!("{services:?}").contains(&ACCOUNTS[2].1[2..20]));
}

#[tokio::test]
async fn a_caller_needs_a_listed_key_and_a_small_readable_body() {
    let world = World::new().await;
    world.start(settings(&world, "api_keys", json!([OPERATOR_KEY]))).await;
    for (route, field) in [("/verify", "invalidReason"), ("/settle", "errorReason")] {
        let ask = |key: &str, body: String| {
            read(http().post(world.url(route)).bearer_auth(key).body(body))
        };
        assert_eq!(post(&world.url(route), &json!({})).await.0, 401);
        assert_eq!(ask(&OPERATOR_KEY[1..], "{}".into()).await.0, 401);
        for body in ["", "{}", "null", "[", r#"{"paymentPayload":{"x402Version":2}}"#] {
            let (status, answer) = ask(OPERATOR_KEY, body.into()).await;
            assert_eq!((status, &answer[field]), (400, &json!("invalid_payload")), "{body}");
        }
        assert_eq!(ask(OPERATOR_KEY, " ".repeat((64 << 10) + 1)).await.0, 413);
    }
}

#[tokio::test]
async fn guesses_at_a_key_are_slowed_and_a_long_key_is_never_shut_out() {
    let (world, long) = (World::new().await, "k".repeat(40));
    world.start(settings(&world, "api_keys", json!([OPERATOR_KEY, long]))).await;
    let ask = async |route: &str, key: &str| {
        read(http().post(world.url(route)).bearer_auth(key).body("{}")).await.0
    };
    for route in ["/verify", "/settle"].repeat(5) {
        assert_eq!(ask(route, "a guess").await, 401);
    }
    // On a slow machine, a few of the guesses have been forgiven by now.
    let mut statuses = Vec::new();
    for _ in 0..20 {
        statuses.push(ask("/settle", "a guess").await);
    }
    assert!(statuses.contains(&429), "{statuses:?}");
    assert_eq!(ask("/verify", &long).await, 400);
}
