use std::time::Duration;

use ack_axum::evm::{Authorization, Bytes32};
use serde_json::{Value, json};

use super::{Bench, PRICE, key};
use crate::support::chain::ACCOUNTS;
use crate::support::proxy::Lose;
use crate::support::world::post;

/// Both routes give this reason, after `invalid_exact_evm_` or by itself.
async fn assert_refused(bench: &Bench, body: &Value, reason: &str) {
    for (route, flag, field) in
        [("/verify", "isValid", "invalidReason"), ("/settle", "success", "errorReason")]
    {
        let answer = bench.ask(route, body).await;
        let given = answer[field].as_str().map(|it| it.trim_start_matches("invalid_exact_evm_"));
        assert_eq!((&answer[flag], given), (&json!(false), Some(reason)), "{route}");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs anvil"]
async fn a_payment_that_is_wrong_or_not_served_gets_its_reason_and_costs_nothing() {
    let bench = Bench::start().await;
    let (usdc, now, nonce) = (bench.asset(), bench.world.service.now(), Bytes32::random().unwrap());
    let of = |to, amount| bench.unsigned(ACCOUNTS[0].0, to, amount, nonce);
    let (from, to, soon) = (key(0).address(), key(1).address(), now + Duration::from_secs(5));
    let lapsing = Authorization::new(from, to, PRICE.into(), soon, nonce);
    for (signer, unsigned, reason) in [
        (0, of(2, PRICE), "recipient_not_allowed"),
        (0, of(1, 999), "amount_too_low"),
        (0, of(1, u64::MAX), "insufficient_balance"),
        (1, of(1, PRICE), "signature"),
        (0, lapsing, "payload_authorization_valid_before"),
        (0, of(1, PRICE).with_valid_after(soon), "payload_authorization_valid_after"),
    ] {
        assert_refused(&bench, &bench.body(&key(signer).authorize(&usdc, unsigned)), reason).await;
    }

    let (good, other_token) = (bench.body(&bench.signed(PRICE)), bench.chain.deploy().await);
    for (name, value, reason) in [
        ("amount", json!("10001"), "payload_authorization_value_mismatch"),
        ("payTo", json!(ACCOUNTS[2].0), "recipient_mismatch"),
        ("asset", json!(other_token), "asset_mismatch"),
        ("network", json!("eip155:8453"), "invalid_network"),
        ("extra", json!({}), "missing_eip712_domain"),
    ] {
        let mut body = good.clone();
        body["paymentRequirements"][name] = value;
        assert_refused(&bench, &body, reason).await;
    }
    for (name, version, reason) in
        [("USD Coin", "2", "token_name_mismatch"), ("USDC", "1", "token_version_mismatch")]
    {
        let misnamed = usdc.clone().with_domain(name, version);
        let mut body = bench.body(&key(0).authorize(&misnamed, of(1, PRICE)));
        body["paymentRequirements"]["extra"] = json!({"name": name, "version": version});
        assert_refused(&bench, &body, reason).await;
    }
    bench.set("max_gas", json!(30_000)).await;
    assert_refused(&bench, &good, "gas_limit_exceeded").await;
    // Code that takes every call and returns nothing, as a fallback function does.
    bench.chain.call("anvil_setCode", json!([bench.chain.token, "0x00"])).await;
    assert_refused(&bench, &good, "eip3009_not_supported").await;
    assert_eq!(bench.chain.nonce(2, "pending").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs anvil"]
async fn a_dead_node_or_an_empty_gas_wallet_is_no_verdict_on_the_payment() {
    let bench = Bench::start().await;
    let body = bench.body(&bench.signed(PRICE));
    let fund =
        async |wei: &str| bench.chain.call("anvil_setBalance", json!([ACCOUNTS[2].0, wei])).await;
    for route in ["/verify", "/settle"] {
        bench.proxy.lose(Lose::Request, "eth_estimateGas");
        let no_node = post(&bench.world.url(route), &body).await;
        fund("0x1").await;
        for (status, answer) in [no_node, post(&bench.world.url(route), &body).await] {
            assert!(status == 503 && answer["isValid"].is_null() && answer["success"].is_null());
        }
        fund("0xde0b6b3a7640000").await;
    }
    assert_eq!(bench.ask("/settle", &body).await["success"], true);
    assert_eq!(bench.totals().await, (PRICE, 1));
}
