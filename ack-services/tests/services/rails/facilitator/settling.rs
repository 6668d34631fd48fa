use std::time::{Duration, Instant};

use ack_axum::evm::Bytes32;
use ack_services::rail::{Outcome, Rail};
use alloy_primitives::{Address, Bytes, U256};
use alloy_sol_types::{SolCall, SolValue};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::{Bench, PRICE, USED, key};
use crate::rails::evm_claims::{order, payer};
use crate::rails::{evm, finish};
use crate::receipts::claim;
use crate::support::chain::{ACCOUNTS, makeWalletCall, mintCall, walletOfCall};
use crate::support::eventually;
use crate::support::proxy::Lose;
use crate::support::world::{post, text};

/// Asks two instances in turn, all at once.
async fn settle_all(bench: &Bench, bodies: impl IntoIterator<Item = Value>) -> JoinSet<Value> {
    let urls = [bench.instance().await, bench.instance().await].map(|url| url + "/settle");
    let ask = async |(body, url): (Value, String)| post(&url, &body).await.1;
    bodies.into_iter().zip(urls.into_iter().cycle()).map(ask).collect()
}

fn count(answers: &[Value], name: &str, value: impl Into<Value>) -> usize {
    let value = value.into();
    answers.iter().filter(|answer| answer[name] == value).count()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs anvil"]
async fn copies_at_two_instances_cost_one_transaction_and_one_of_them_succeeds() {
    let bench = Bench::start().await;
    let body = bench.body(&bench.signed(PRICE));
    let verdict = bench.ask("/verify", &body).await;
    assert_eq!(verdict, json!({"isValid": true, "payer": ACCOUNTS[0].0}));
    assert_eq!(bench.totals().await, (0, 0));

    let answers = settle_all(&bench, vec![body.clone(); 12]).await.join_all().await;
    assert_eq!((count(&answers, "success", true), count(&answers, "errorReason", USED)), (1, 11));
    assert_eq!(count(&answers, "transaction", text(&answers[0]["transaction"])), 12);
    assert_eq!(bench.ask("/settle", &body).await["errorReason"], USED);
    assert_eq!(bench.ask("/verify", &body).await["invalidReason"], USED);
    assert_eq!(bench.totals().await, (PRICE, 1));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs anvil"]
async fn settlements_and_the_rails_transfers_share_one_wallets_nonces() {
    let bench = Bench::start().await;
    bench.set("key", json!(ACCOUNTS[0].1)).await;
    let settings = evm::settings(&bench.chain.url, &bench.chain.token, 1);
    let (rail, mut calls) = (evm::open(&bench.world.place, settings).await, JoinSet::new());
    for n in 0..6 {
        let (url, body) = (bench.world.url("/settle"), bench.body(&bench.signed(PRICE)));
        calls.spawn(async move { post(&url, &body).await.1["success"] == true });
        let (rail, transfer) = (rail.clone(), evm::transfer(&n.to_string(), "0.01 USDC"));
        calls.spawn(async move { rail.execute(&transfer).await.is_ok() });
    }
    assert_eq!(calls.join_all().await, [true; 12]);
    for n in 0..6 {
        let transfer = evm::transfer(&n.to_string(), "0.01 USDC");
        assert!(matches!(finish(&rail, &transfer).await, Outcome::Settled(_)));
    }
    let totals = (bench.chain.balance(1).await, bench.chain.nonce(0, "pending").await);
    assert_eq!(totals, (12 * PRICE, 1 + 12));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs anvil"]
async fn many_authorisations_on_one_balance_burn_no_gas() {
    let (bench, most) = (Bench::start().await, 600_000_000_000);
    bench.chain.call("evm_setAutomine", json!([false])).await;
    bench.set("wait_seconds", json!(1)).await;
    let [first, second] = [(); 2].map(|()| bench.body(&bench.signed(most)));
    let short = "invalid_exact_evm_insufficient_balance";
    assert_eq!(bench.ask("/settle", &first).await["errorReason"], "settlement_pending");
    assert_eq!(bench.ask("/settle", &second).await["errorReason"], short);
    bench.chain.call("evm_mine", json!([])).await;
    assert_eq!(bench.ask("/settle", &second).await["errorReason"], short);
    assert_eq!(bench.totals().await, (most, 1));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs anvil"]
async fn a_pending_settlement_succeeds_for_its_own_terms_alone_and_only_for_a_while() {
    let bench = Bench::start().await;
    bench.chain.call("evm_setAutomine", json!([false])).await;
    bench.set("wait_seconds", json!(1)).await;
    let (cheap, late) = (bench.signed(PRICE), bench.body(&bench.signed(PRICE)));
    let dear = bench.unsigned(ACCOUNTS[0].0, 1, 100 * PRICE, cheap.authorization().nonce());
    let (cheap, dear) = (bench.body(&cheap), bench.body(&key(0).authorize(&bench.asset(), dear)));
    let (pending, _) = tokio::join!(bench.ask("/settle", &cheap), bench.ask("/settle", &late));
    assert_eq!(pending["errorReason"], "settlement_pending");
    assert_eq!(bench.ask("/verify", &cheap).await["invalidReason"], USED);

    bench.chain.call("evm_mine", json!([])).await;
    bench.set("wait_seconds", json!(45)).await;
    let refusal = bench.ask("/settle", &dear).await;
    assert_eq!((text(&refusal["errorReason"]), text(&refusal["transaction"])), (USED, ""));
    let (asked_at, settled) = (Instant::now(), bench.ask("/settle", &cheap).await);
    assert!(asked_at.elapsed() >= Duration::from_secs(2), "the first request has no head start");
    assert!(settled["success"] == true && settled["transaction"] == pending["transaction"]);
    bench.world.clock.advance(Duration::from_secs(601));
    assert_eq!(bench.ask("/settle", &late).await["errorReason"], USED);
    assert_eq!(bench.totals().await, (2 * PRICE, 2));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs anvil"]
async fn a_settlement_is_pending_until_it_has_the_facilitators_own_confirmations() {
    let bench = Bench::start().await;
    let (mut settings, body) = (bench.settings(), bench.body(&bench.signed(PRICE)));
    (settings["facilitator"]["confirmations"], settings["facilitator"]["wait_seconds"]) =
        (json!(2), json!(1));
    bench.world.start(settings).await;
    assert_eq!(bench.ask("/settle", &body).await["errorReason"], "settlement_pending");
    eventually("a block", async || (bench.totals().await.0 == PRICE).then_some(())).await;
    bench.chain.call("evm_mine", json!([])).await;
    bench.set("confirmations", json!(2)).await;
    assert_eq!(bench.ask("/settle", &body).await["success"], true);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs anvil"]
async fn lost_calls_are_made_up_for_even_when_nobody_waits_for_them() {
    let bench = Bench::start().await;
    let pay = async || bench.ask("/settle", &bench.body(&bench.signed(PRICE))).await;
    for what in [Lose::Request, Lose::Answer] {
        bench.proxy.lose(what, "eth_sendRawTransaction");
        bench.proxy.lose(what, "eth_getTransactionReceipt");
        assert_eq!(pay().await["success"], true);
    }
    // The node takes this one and forgets it, and its seller never asks again.
    bench.chain.call("evm_setAutomine", json!([false])).await;
    bench.set("wait_seconds", json!(1)).await;
    assert_eq!(pay().await["errorReason"], "settlement_pending");
    bench.set("wait_seconds", json!(45)).await;
    bench.chain.call("anvil_dropAllTransactions", json!([])).await;
    bench.chain.call("evm_setAutomine", json!([true])).await;
    assert_eq!(pay().await["success"], true);
    assert_eq!(bench.totals().await, (4 * PRICE, 4));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs anvil"]
async fn a_transaction_that_reverts_is_no_success_and_is_not_sent_again() {
    let bench = Bench::start().await;
    bench.chain.call("evm_setAutomine", json!([false])).await;
    let body = bench.body(&bench.signed(PRICE));
    let lapse = async {
        eventually("the transaction", async || (bench.totals().await.1 == 1).then_some(())).await;
        bench.chain.call("evm_increaseTime", json!([7200])).await;
        bench.chain.call("evm_mine", json!([])).await;
    };
    let (answer, ()) = tokio::join!(bench.ask("/settle", &body), lapse);
    assert_eq!(answer["errorReason"], "invalid_exact_evm_transaction_failed");
    assert_eq!((bench.ask("/settle", &body).await, bench.totals().await), (answer, (0, 1)));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs anvil"]
async fn a_contract_wallet_pays_with_its_owners_signature() {
    let (bench, owner) = (Bench::start().await, ACCOUNTS[0].0.parse().unwrap());
    bench.chain.ask_token(makeWalletCall { owner }).await;
    let question =
        json!({"to": bench.chain.token, "data": Bytes::from(walletOfCall { owner }.abi_encode())});
    let wallet = bench.chain.call("eth_call", json!([question, "latest"])).await;
    let wallet = &text(&wallet)[26..];
    let (to, value) = (wallet.parse().unwrap(), U256::from(9 * PRICE));
    bench.chain.ask_token(mintCall { to, value }).await;

    let signature = Some("invalid_exact_evm_signature");
    for (from, signer, is_wrapped, reason) in [
        (wallet, 0, false, None),
        (wallet, 0, true, None),
        (wallet, 1, false, signature),
        (ACCOUNTS[0].0, 0, false, signature),
        (&"12".repeat(20), 0, true, Some("eip6492_factory_not_allowed")),
    ] {
        let unsigned = bench.unsigned(from, 1, PRICE, Bytes32::random().unwrap());
        let mut bytes =
            [&key(signer).sign_digest(unsigned.digest(&bench.asset()))[..], &[0]].concat();
        if is_wrapped {
            bytes = (Address::ZERO, Bytes::new(), Bytes::from(bytes)).abi_encode_params();
            bytes.extend([0x64, 0x92].repeat(16));
        }
        let answer = bench.ask("/settle", &bench.body(&unsigned.with_signature(bytes))).await;
        assert_eq!(answer["errorReason"].as_str(), reason, "{answer}");
    }
    assert_eq!(bench.totals().await, (2 * PRICE, 2));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs anvil"]
async fn a_sales_transfer_backs_no_receipt_whoever_settled_it() {
    let bench = Bench::start().await;
    let (world, payer, elsewhere) = (&bench.world, payer(&bench.world), bench.signed(PRICE));
    let ours = bench.ask("/settle", &bench.body(&bench.signed(PRICE))).await;
    let theirs = bench.settle_elsewhere(&elsewhere).await;
    let plain = bench.chain.pay(&bench.chain.token, 0, 1, PRICE).await;
    for (hash, status) in [(text(&ours["transaction"]), 422), (&theirs, 422), (&plain, 200)] {
        let order = order(world, "0.01 USDC").await;
        let answer = claim(world, &payer, &order, &payer, json!({"txHash": hash})).await;
        assert_eq!(answer.0, status, "{}", answer.1);
    }
    let again = bench.ask("/settle", &bench.body(&elsewhere)).await;
    assert_eq!((text(&again["errorReason"]), text(&again["transaction"])), (USED, ""));
    assert_eq!(bench.totals().await, (3 * PRICE, 1));
}
