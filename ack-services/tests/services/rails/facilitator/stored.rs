//! What version 1 of the tables holds, beside a node at which each transaction has reverted.

use axum::{Json, Router};
use serde_json::{Value, json};

use super::{PRICE, USED, facilitator};
use crate::support::chain::{ACCOUNTS, NETWORK};
use crate::support::world::{World, post};
use crate::support::{listen, serve};

const TOKEN: &str = "0x5FbDB2315678afecb367f032d93F642f64180aa3";
const FAILED: &str = "invalid_exact_evm_transaction_failed";

fn word(number: u8) -> String {
    format!("0x{number:064x}")
}

/// `is_used` is what the token says of every nonce.
async fn start(is_used: bool) -> World {
    let node = async move |Json(call): Json<Value>| {
        let result = match call["method"].as_str().unwrap() {
            "eth_getTransactionReceipt" => {
                json!({"blockNumber": "0x1", "blockHash": word(1), "status": "0x0"})
            }
            "eth_blockNumber" => json!("0x1"),
            "eth_getBlockByNumber" => json!({"hash": word(1), "timestamp": "0x1"}),
            "eth_call" => json!(word(u8::from(is_used))),
            other => panic!("the node is asked for {other}"),
        };
        Json(json!({"result": result}))
    };
    let (world, (listener, rpc)) = (World::new().await, listen().await);
    serve(listener, Router::new().fallback(node));
    let tables = include_str!("../../../../src/facilitator/migrations/0001_facilitator.sql");
    world.place.run(&[tables, include_str!("version-1.sql")].concat()).await;
    let tokens = json!([{"currency": "USDC", "address": TOKEN, "decimals": 6}]);
    let chain = json!({"rpc": rpc, "chain_id": 31337, "confirmations": 1, "tokens": tokens});
    world.start(json!({"evm": [chain], "facilitator": facilitator()})).await;
    world
}

/// The stored authorisations have the nonces 1 and 2, and the signature `0x01`.
async fn ask(world: &World, route: &str, nonce: u8, signature: &str) -> Value {
    let (from, to, amount) = (ACCOUNTS[0].0, ACCOUNTS[1].0, PRICE.to_string());
    let terms = json!({
        "scheme": "exact", "network": NETWORK, "amount": amount, "asset": TOKEN, "payTo": to,
        "maxTimeoutSeconds": 60, "extra": {"name": "USDC", "version": "2"},
    });
    let authorization = json!({
        "from": from, "to": to, "value": amount,
        "validAfter": "0", "validBefore": "1800000000", "nonce": word(nonce),
    });
    let payload = json!({"signature": signature, "authorization": authorization});
    let payment = json!({"x402Version": 2, "accepted": terms, "payload": payload});
    let body = json!({"x402Version": 2, "paymentPayload": payment, "paymentRequirements": terms});
    let (status, answer) = post(&world.url(route), &body).await;
    assert_eq!(status, 200, "{answer}");
    answer
}

#[tokio::test]
async fn a_stored_settlement_is_known_by_its_nonce_and_its_terms() {
    let world = start(false).await;
    assert_eq!(ask(&world, "/verify", 1, "0x01").await["invalidReason"], USED);
    let same = ask(&world, "/settle", 2, "0x01").await;
    let hash = "0xc61f245d5b97855d020fe9d9e3f30967588135c51a7543282e61dd6151dce807";
    assert_eq!([&same["errorReason"], &same["transaction"]], [FAILED, hash]);
    assert_eq!(ask(&world, "/settle", 2, "0x02").await["errorReason"], USED);
}

#[tokio::test]
async fn an_authorisation_whose_transaction_reverted_is_called_used_only_if_it_is() {
    for (is_used, reason) in [(false, FAILED), (true, USED)] {
        let world = start(is_used).await;
        assert_eq!(ask(&world, "/verify", 2, "0x01").await["invalidReason"], reason);
        assert_eq!(ask(&world, "/verify", 2, "0x02").await["invalidReason"], USED);
    }
}
