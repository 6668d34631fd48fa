//! What the EVM rail offers for gas.

use ack_services::rail::{EvmSettings, Outcome, Rail, Transfer};
use serde_json::json;

use super::evm::{open, settings, transfer};
use super::finish;
use crate::support::chain::{ACCOUNTS, Chain, NETWORK};
use crate::support::proxy::{Lose, Proxy};
use crate::support::{Place, did, money};

const GWEI: u64 = 1_000_000_000;

async fn tip_of(chain: &Chain, outcome: Outcome) -> u64 {
    let Outcome::Settled(hash) = outcome else { panic!("{outcome:?}") };
    let tip = chain.call("eth_getTransactionByHash", json!([hash])).await;
    u64::from_str_radix(&tip["maxPriorityFeePerGas"].as_str().unwrap()[2..], 16).unwrap()
}

#[tokio::test]
#[ignore = "needs anvil"]
async fn a_transfer_is_repriced_with_its_own_nonce_and_key() {
    let (place, chain) = (Place::new().await, Chain::start().await);
    let proxy = Proxy::to(&chain.url).await;
    let (rail, transfer) =
        (open(&place, settings(&proxy.url, &chain.token, 1)).await, transfer("a", "1 USDC"));
    proxy.lose(Lose::Request, "eth_sendRawTransaction");
    rail.execute(&transfer).await.unwrap_err();
    chain.call("anvil_setNextBlockBaseFeePerGas", json!(["0xba43b7400"])).await; // 50 gwei
    chain.call("evm_mine", json!([])).await;

    let other_key = EvmSettings::new(&*chain.url, 31337, 1.try_into().unwrap());
    let other_key = other_key.token("USDC", &chain.token, 6).wallet(did("payer"), ACCOUNTS[2].1);
    let error = open(&place, other_key).await.execute(&transfer).await.unwrap_err();
    assert!(error.to_string().contains("key changed"));

    assert!(matches!(finish(&rail, &transfer).await, Outcome::Settled(_)));
    assert_eq!(chain.balance(1).await, 1_000_000);
    assert_eq!(
        chain.call("eth_getTransactionCount", json!([ACCOUNTS[0].0, "pending"])).await,
        "0x2"
    );

    let thrifty = open(&place, settings(&chain.url, &chain.token, 1).max_fee_gwei(10)).await;
    assert!(matches!(finish(&thrifty, &self::transfer("b", "1 USDC")).await, Outcome::Declined(_)));
}

#[tokio::test]
#[ignore = "needs anvil"]
async fn a_tip_that_the_market_outgrows_is_raised_once_and_within_the_cap() {
    let (place, chain) = (Place::new().await, Chain::start().await);
    let proxy = Proxy::to(&chain.url).await;
    let rail = open(&place, settings(&proxy.url, &chain.token, 1).max_fee_gwei(30)).await;
    chain.call("evm_setAutomine", json!([false])).await;
    let (ten_gwei, hundred_gwei) = (r#"{"result":"0x2540be400"}"#, r#"{"result":"0x174876e800"}"#);
    for (id, market, tip) in [("a", ten_gwei, 10 * GWEI), ("b", hundred_gwei, 30 * GWEI)] {
        let transfer = transfer(id, "1 USDC");
        // The first answer is for a market that asks for no tip.
        for market in [r#"{"result":"0x1"}"#, market, market] {
            proxy.lose(Lose::For(200, market), "eth_maxPriorityFeePerGas");
            assert_eq!(rail.execute(&transfer).await.unwrap(), Outcome::Pending);
        }
        chain.call("evm_mine", json!([])).await;
        assert_eq!(tip_of(&chain, finish(&rail, &transfer).await).await, tip);
    }
    assert_eq!((chain.balance(1).await, chain.nonce(0, "pending").await), (2_000_000, 3));
}

#[tokio::test]
#[ignore = "needs anvil"]
async fn a_fee_that_the_node_turns_away_is_raised_but_a_cancellation_is_not_outbid() {
    let (place, chain) = (Place::new().await, Chain::start().await);
    let proxy = Proxy::to(&chain.url).await;
    let rail = open(&place, settings(&proxy.url, &chain.token, 1)).await;
    let minimum = r#"{"error":{"message":
        "transaction gas price below minimum: gas tip cap 1000000000, minimum needed 25000000000"}}"#;
    let full = r#"{"error":{"message":"transaction underpriced"}}"#;
    let taken = r#"{"error":{"message":"replacement transaction underpriced"}}"#;
    for (id, refusal, tip) in
        [("a", taken, GWEI), ("b", full, 2 * GWEI + 1), ("c", minimum, 25 * GWEI)]
    {
        proxy.lose(Lose::For(200, r#"{"result":"0x3b9aca00"}"#), "eth_maxPriorityFeePerGas");
        proxy.lose(Lose::For(200, refusal), "eth_sendRawTransaction");
        let transfer = transfer(id, "1 USDC");
        assert_eq!(rail.execute(&transfer).await.is_err(), refusal == taken);
        assert_eq!(tip_of(&chain, finish(&rail, &transfer).await).await, tip, "{refusal}");
    }
    assert_eq!(chain.balance(1).await, 3_000_000);
}

#[tokio::test]
#[ignore = "needs anvil"]
async fn a_wallet_without_gas_is_declined_and_holds_up_nothing() {
    let (place, chain) = (Place::new().await, Chain::start().await);
    let rail = open(&place, settings(&chain.url, &chain.token, 1)).await;
    chain.call("anvil_setBalance", json!([ACCOUNTS[0].0, "0x1"])).await;
    assert_eq!(
        rail.execute(&transfer("a", "1 USDC")).await.unwrap(),
        Outcome::Declined("the wallet cannot pay the network's fee".into())
    );
    chain.call("anvil_setBalance", json!([ACCOUNTS[0].0, "0xde0b6b3a7640000"])).await; // 1 ether
    assert!(matches!(finish(&rail, &transfer("b", "2 USDC")).await, Outcome::Settled(_)));
    assert_eq!(chain.balance(1).await, 2_000_000);
}

#[tokio::test]
#[ignore = "needs anvil"]
async fn a_rollups_l1_fee_counts_when_the_wallet_is_checked_for_gas() {
    let (place, chain) = (Place::new().await, Chain::start().await);
    // Code that answers every call with 1 ether.
    let oracle =
        ["0x420000000000000000000000000000000000000F", "0x670de0b6b3a764000060005260206000f3"];
    chain.call("anvil_setCode", json!(oracle)).await;
    let rail = open(&place, settings(&chain.url, &chain.token, 1)).await;
    for (ethers, is_enough) in [(1_u64, false), (3, true)] {
        let wei = format!("{:#x}", ethers * GWEI * GWEI);
        chain.call("anvil_setBalance", json!([ACCOUNTS[0].0, wei])).await;
        let outcome = finish(&rail, &transfer(&wei, "1 USDC")).await;
        assert_eq!(matches!(outcome, Outcome::Settled(_)), is_enough, "{outcome:?}");
    }
}

#[tokio::test]
#[ignore = "needs anvil"]
async fn an_invalid_opcode_is_the_tokens_refusal_and_a_nodes_trouble_is_not() {
    let (place, chain) = (Place::new().await, Chain::start().await);
    let proxy = Proxy::to(&chain.url).await;
    let rail = open(&place, settings(&proxy.url, &chain.token, 1)).await;
    let refused = Outcome::Declined("the token refuses this transfer".into());
    let to_token = Transfer::new("anvil", did("payer"), &chain.token, money("1 USDC")).on(NETWORK);
    assert_eq!(rail.execute(&to_token).await.unwrap(), refused);
    for (answer, is_refusal) in [
        (r#"{"error":{"message":"invalid opcode: INVALID"}}"#, true),
        (r#"{"error":{"message":"VM execution error","data":"revert"}}"#, true),
        (r#"{"error":{"message":"header not found"}}"#, false),
    ] {
        proxy.lose(Lose::For(200, answer), "eth_estimateGas");
        let outcome = rail.execute(&transfer(answer, "1 USDC")).await.ok();
        assert_eq!(outcome, is_refusal.then(|| refused.clone()));
    }
    assert_eq!(chain.nonce(0, "pending").await, 1);
}
