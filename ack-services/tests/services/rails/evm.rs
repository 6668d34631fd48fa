use ack_axum::proto::Money;
use ack_services::ErrorKind;
use ack_services::rail::{Evm, EvmSettings, Outcome, Rail, Transfer};
use axum::Router;
use serde_json::json;

use super::{finish, race};
use crate::support::chain::{ACCOUNTS, Chain, NETWORK, pkh};
use crate::support::proxy::{Lose, Proxy};
use crate::support::{Place, did, eventually, listen, money, serve};

pub(super) fn settings(url: &str, token: &str, confirmations: u64) -> EvmSettings {
    EvmSettings::new(url, 31337, confirmations.try_into().unwrap())
        .token("usdc", token, 6)
        .wallet(did("payer"), ACCOUNTS[0].1)
}

pub(super) async fn open(place: &Place, settings: EvmSettings) -> Evm {
    Evm::open(&place.open().await, settings).await.unwrap()
}

pub(super) fn transfer(id: &str, amount: &str) -> Transfer {
    Transfer::new(id, did("payer"), pkh(1).as_str(), money(amount)).on(NETWORK)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs anvil"]
async fn racing_instances_send_each_transfer_once() {
    let (place, chain) = (Place::new().await, Chain::start().await);
    let settings = settings(&chain.url, &chain.token, 1);
    let instances = [open(&place, settings.clone()).await, open(&place, settings).await];
    // There are a million tokens, so some of these revert or are never sent.
    let transfers: Vec<_> = (0..6).map(|n| transfer(&n.to_string(), "250000 USDC")).collect();
    assert_eq!(race(instances.clone(), &transfers).await, 4);
    assert_eq!(chain.balance(1).await, 1_000_000_000_000);
    assert_eq!(
        finish(&instances[0], &transfer("more", "1 USDC")).await,
        Outcome::InsufficientFunds
    );
}

#[tokio::test]
#[ignore = "needs anvil"]
async fn a_lost_call_is_made_up_for_and_not_paid_twice() {
    let (place, chain) = (Place::new().await, Chain::start().await);
    let proxy = Proxy::to(&chain.url).await;
    let rail = open(&place, settings(&proxy.url, &chain.token, 1)).await;
    for (n, what) in [Lose::Request, Lose::Answer].into_iter().enumerate() {
        proxy.lose(what, "eth_sendRawTransaction");
        proxy.lose(what, "eth_getTransactionByHash");
        proxy.lose(what, "eth_getTransactionReceipt");
        let transfer = transfer(&n.to_string(), "1 USDC");
        rail.execute(&transfer).await.unwrap_err();
        assert!(matches!(finish(&rail, &transfer).await, Outcome::Settled(_)));
    }
    assert_eq!(chain.balance(1).await, 2_000_000);
}

#[tokio::test]
#[ignore = "needs anvil"]
async fn a_transfer_waits_for_its_confirmations_and_outlasts_a_reorganisation() {
    let (place, chain) = (Place::new().await, Chain::start().await);
    let (rail, transfer) =
        (open(&place, settings(&chain.url, &chain.token, 3)).await, transfer("a", "1 USDC"));
    let before = chain.call("evm_snapshot", json!([])).await;
    let mined = async || {
        assert_eq!(rail.execute(&transfer).await.unwrap(), Outcome::Pending);
        (chain.balance(1).await == 1_000_000).then_some(())
    };
    eventually("a block", mined).await;
    chain.call("evm_revert", json!([before])).await;
    assert_eq!(chain.balance(1).await, 0);
    eventually("a block on the new branch", mined).await;
    chain.call("evm_mine", json!([])).await;
    assert_eq!(rail.execute(&transfer).await.unwrap(), Outcome::Pending);
    chain.call("evm_mine", json!([])).await;
    assert!(matches!(rail.execute(&transfer).await.unwrap(), Outcome::Settled(_)));
    assert_eq!(chain.balance(1).await, 1_000_000);
}

#[tokio::test]
#[ignore = "needs anvil"]
async fn a_transfer_is_given_up_only_if_that_leaves_no_gap_in_the_nonces() {
    let (place, chain) = (Place::new().await, Chain::start().await);
    let proxy = Proxy::to(&chain.url).await;
    let rail = open(&place, settings(&proxy.url, &chain.token, 1)).await;
    let [late, dropped, signed, replaced] = ["a", "b", "c", "d"].map(|id| transfer(id, "1 USDC"));
    rail.abandon(&late).await.unwrap();
    assert_eq!(finish(&rail, &late).await, Outcome::Declined("the quote expired".into()));
    rail.write_off(&dropped).await.unwrap();
    assert!(matches!(finish(&rail, &dropped).await, Outcome::Declined(_)));

    for transfer in [&signed, &replaced] {
        proxy.lose(Lose::Request, "eth_sendRawTransaction");
        rail.execute(transfer).await.unwrap_err();
        assert_eq!(rail.write_off(transfer).await.unwrap_err().kind(), ErrorKind::Conflict);
    }
    rail.abandon(&signed).await.unwrap();
    assert!(matches!(finish(&rail, &signed).await, Outcome::Settled(_)));
    rail.write_off(&replaced).await.unwrap_err();
    chain.pay(&chain.token, 0, 0, 0).await;
    rail.write_off(&replaced).await.unwrap();
    assert!(matches!(finish(&rail, &transfer("e", "1 USDC")).await, Outcome::Settled(_)));
    assert_eq!(chain.balance(1).await, 2_000_000);
}

#[tokio::test]
#[ignore = "needs anvil"]
async fn a_refund_needs_the_recipients_key() {
    let (place, chain) = (Place::new().await, Chain::start().await);
    let rail = open(&place, settings(&chain.url, &chain.token, 1)).await;
    let Outcome::Settled(hash) = finish(&rail, &transfer("a", "1 USDC")).await else { panic!() };
    assert!(matches!(
        rail.refund(&transfer("r1", "1 USDC"), &hash).await.unwrap(),
        Outcome::Declined(_)
    ));
    let rail =
        open(&place, settings(&chain.url, &chain.token, 1).wallet(did("shop"), ACCOUNTS[1].1))
            .await;
    let refund = async || {
        matches!(rail.refund(&transfer("r2", "1 USDC"), &hash).await, Ok(Outcome::Settled(_)))
            .then_some(())
    };
    eventually("the refund", refund).await;
    assert_eq!(chain.balance(1).await, 0);
}

#[tokio::test]
async fn a_token_or_a_wallet_cannot_be_listed_twice() {
    let (place, (_listener, url)) = (Place::new().await, listen().await);
    let once = settings(&url, ACCOUNTS[1].0, 1);
    for (twice, cause) in [
        (once.clone().token("USDC", ACCOUNTS[2].0, 6), "USDC is listed twice"),
        (once.wallet(did("payer"), ACCOUNTS[2].1), "payer.example is listed twice"),
    ] {
        let error = Evm::open(&place.open().await, twice).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_node_that_answers_too_much_is_an_outage() {
    let (place, (listener, url)) = (Place::new().await, listen().await);
    serve(listener, Router::new().fallback(async || " ".repeat((8 << 20) + 1)));
    let settings = settings(&url, ACCOUNTS[1].0, 1);
    let error = open(&place, settings).await.execute(&transfer("a", "1 USDC")).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Unavailable && error.to_string().contains("too long"));
}

#[tokio::test]
#[ignore = "needs anvil"]
async fn settings_that_the_node_contradicts_move_nothing() {
    let (place, chain) = (Place::new().await, Chain::start().await);
    for (chain_id, decimals, cause) in [(1, 6, "chain 31337"), (31337, 9, "6 decimals")] {
        let settings = EvmSettings::new(&*chain.url, chain_id, 1.try_into().unwrap());
        let settings =
            settings.token("USDC", &chain.token, decimals).wallet(did("payer"), ACCOUNTS[0].1);
        let transfer = Transfer::new("a", did("payer"), ACCOUNTS[1].0, money("1 USDC"));
        let error =
            open(&place, settings).await.execute(&transfer.on(&format!("eip155:{chain_id}"))).await;
        assert!(error.unwrap_err().to_string().contains(cause));
    }
    assert_eq!(chain.balance(1).await, 0);
}

#[tokio::test]
#[ignore = "needs anvil"]
async fn a_transfer_that_paid_is_not_written_off() {
    let (place, chain) = (Place::new().await, Chain::start().await);
    let proxy = Proxy::to(&chain.url).await;
    let rail = open(&place, settings(&proxy.url, &chain.token, 2)).await;
    let [paid, replaced] = ["a", "b"].map(|id| transfer(id, "1 USDC"));
    let objection = async |transfer| rail.write_off(transfer).await.unwrap_err().to_string();
    assert_eq!(rail.execute(&paid).await.unwrap(), Outcome::Pending);
    eventually("a block", async || (chain.balance(1).await > 0).then_some(())).await;
    assert!(objection(&paid).await.contains("may yet be mined"));
    chain.call("evm_mine", json!([])).await;
    assert!(objection(&paid).await.contains("has charged the payer"));

    // A reorganisation could undo the transaction that took its nonce.
    proxy.lose(Lose::Request, "eth_sendRawTransaction");
    rail.execute(&replaced).await.unwrap_err();
    chain.pay(&chain.token, 0, 0, 0).await;
    assert!(objection(&replaced).await.contains("may yet be mined"));
    chain.call("evm_mine", json!([])).await;
    rail.write_off(&replaced).await.unwrap();
}

#[tokio::test]
#[ignore = "needs anvil"]
async fn a_transfer_that_the_first_release_signed_is_sent_and_holds_its_nonce() {
    let (place, chain) = (Place::new().await, Chain::start().await);
    let rail = open(&place, settings(&chain.url, &chain.token, 1)).await;
    place.run(include_str!("evm-version-1.sql")).await;
    assert!(matches!(finish(&rail, &transfer("next", "2 USDC")).await, Outcome::Settled(_)));
    let hash = "0x1ea25302de016508a14b9d2b129bf9b359e0a69b3a67296e89859215e3687853";
    let stored = transfer("e5d74795-beef-480e-9388-97f910956f6c", "1 USDC");
    assert_eq!(finish(&rail, &stored).await, Outcome::Settled(hash.into()));
    assert_eq!(chain.balance(1).await, 3_000_000);
}

#[tokio::test]
#[ignore = "needs anvil"]
async fn the_recipients_wallet_returns_a_part_that_the_token_can_carry() {
    let (place, chain) = (Place::new().await, Chain::start().await);
    let settings = settings(&chain.url, &chain.token, 1).wallet(did("shop"), ACCOUNTS[1].1);
    let (rail, paid) = (open(&place, settings).await, transfer("a", "1 USDC"));
    let parties = ["shop", "payer", "stranger"].map(|name| rail.is_recipient(&did(name), &paid));
    assert_eq!(parties, [true, false, false]);
    let Outcome::Settled(hash) = finish(&rail, &paid).await else { panic!() };
    let dust = Money::new(1.into(), 7, "USDC").unwrap();
    let dust = Transfer::new("dust", did("payer"), pkh(1).as_str(), dust).on(NETWORK);
    assert!(matches!(rail.refund_part(&dust, &hash).await.unwrap(), Outcome::Declined(_)));
    let refund = async || {
        let outcome = rail.refund_part(&transfer("part", "0.25 USDC"), &hash).await.unwrap();
        matches!(outcome, Outcome::Settled(_)).then_some(())
    };
    eventually("the refund", refund).await;
    assert_eq!(chain.balance(1).await, 750_000);
}
