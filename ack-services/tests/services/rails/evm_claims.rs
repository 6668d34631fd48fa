//! Receipts for transfers that payers made themselves.

use std::time::Duration;

use ack_axum::Agent;
use ack_axum::proto::{Algorithm, Clock, PaymentOption, PrivateKey, SystemClock, Timestamp};
use ack_services::rail::{Outcome, Rail, Transfer};
use alloy_primitives::U256;
use serde_json::{Value, json};

use super::evm::{open, settings, transfer};
use super::finish;
use crate::receipts::claim;
use crate::support::chain::{ACCOUNTS, Chain, NETWORK, pkh, transferTwiceCall};
use crate::support::world::World;
use crate::support::{Place, money};

/// The first account, as the signer of a claim.
pub(super) fn payer(world: &World) -> Agent {
    let key = hex::decode(&ACCOUNTS[0].1[2..]).unwrap();
    let key = PrivateKey::from_bytes(Algorithm::Es256k, &key).unwrap();
    world.agent(key).did(pkh(0)).build().unwrap()
}

pub(super) async fn order(world: &World, amount: &str) -> Value {
    let option = PaymentOption::new("one", money(amount), pkh(1).as_str()).unwrap();
    world.order_for(&world.request(option.with_network(NETWORK))).await
}

#[tokio::test]
#[ignore = "needs anvil"]
async fn a_payers_own_transfer_is_checked_in_every_part() {
    let (place, chain) = (Place::new().await, Chain::start().await);
    let rail = open(&place, settings(&chain.url, &chain.token, 2)).await;
    let start = SystemClock::default().now() - Duration::from_secs(600);
    let claim = |from: usize, to: usize, amount| {
        Transfer::new("", pkh(from), ACCOUNTS[to].0, money(amount)).on(NETWORK)
    };
    let verify = async |transfer: &Transfer, hash: &str, since: Timestamp| {
        rail.verify(transfer, json!({"txHash": hash}).as_object().unwrap(), since).await.unwrap()
    };
    let (good, other_token) = (claim(0, 1, "1 USDC"), chain.deploy().await);
    let counterfeit = chain.pay(&other_token, 0, 1, 1_000_000).await;
    let reverted = chain.pay(&chain.token, 2, 1, 1_000_000).await;
    let one_block = open(&place, settings(&chain.url, &chain.token, 1)).await;
    let Outcome::Settled(ours) = finish(&one_block, &transfer("a", "1 USDC")).await else {
        panic!()
    };
    let hash = chain.pay(&chain.token, 0, 1, 1_000_000).await;

    assert_eq!(verify(&good, &hash, start).await, Some(Outcome::Pending));
    chain.call("evm_mine", json!([])).await;
    assert_eq!(
        verify(&good, &hash.to_uppercase(), start).await,
        Some(Outcome::Settled(hash.clone()))
    );
    assert_eq!(verify(&good.clone().on("eip155:1"), &hash, start).await, None);
    let elsewhere = format!("eip155:1:{}", ACCOUNTS[1].0);
    for (transfer, hash, since) in [
        (claim(2, 1, "1 USDC"), &*hash, start),
        (claim(0, 2, "1 USDC"), &hash, start),
        (claim(0, 1, "1.000001 USDC"), &hash, start),
        (claim(0, 1, "1 USDT"), &hash, start),
        (Transfer::new("", pkh(0), &elsewhere, money("1 USDC")).on(NETWORK), &hash, start),
        (claim(2, 1, "1 USDC"), &reverted, start),
        (good.clone(), &counterfeit, start),
        (good.clone(), &ours, start),
        (good.clone(), "0x12", start),
        (good.clone(), &hash, start + Duration::from_secs(3600)),
    ] {
        assert!(
            matches!(verify(&transfer, hash, since).await, Some(Outcome::Declined(_))),
            "{transfer:?}"
        );
    }
}

#[tokio::test]
#[ignore = "needs anvil"]
async fn each_transfer_of_a_batch_backs_one_receipt_unless_the_whole_backs_one() {
    let (world, chain) = (World::new().await, Chain::start().await);
    let (witness, payer) = (world.stranger(), payer(&world));
    world.start(json!({"receipts": {"payment_services": [witness.did()]}, "evm": [chain.settings(&chain.url)]})).await;
    let (to, value) = (ACCOUNTS[1].0.parse().unwrap(), U256::from(1_000_000));
    let batch = async || chain.ask_token(transferTwiceCall { to, value }).await;
    let ask = async |signer: &Agent, order: &Value, name: &str| {
        claim(&world, signer, order, &payer, json!({"txHash": name})).await
    };
    let mut orders = Vec::new();
    for _ in 0..3 {
        orders.push(order(&world, "1 USDC").await);
    }

    let hash = batch().await;
    for (place, order) in orders[..2].iter().enumerate() {
        let answer = ask(&payer, order, &hash).await;
        let metadata = &answer.1["details"]["credentialSubject"]["metadata"];
        assert_eq!(metadata["settlement"], format!("{hash}#{place}"), "{answer:?}");
        assert_eq!(ask(&payer, order, &hash).await, answer);
    }
    assert_eq!(ask(&payer, &orders[2], &hash).await.0, 409);
    for name in [hash.clone(), format!("{hash}#0"), format!("{}#01", hash[2..].to_uppercase())] {
        assert_eq!(ask(&witness, &orders[2], &name).await.0, 409, "{name}");
    }

    // As the first release stored a receipt for a batch: under the hash alone.
    let hash = batch().await;
    let whole = ask(&witness, &orders[0], &hash).await;
    assert_eq!((whole.0, ask(&payer, &orders[0], &hash).await.1), (200, whole.1));
    assert_eq!(ask(&payer, &orders[1], &hash).await.0, 409);
}
