//! How a balance reaches the seller's books, and how what is left is returned.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use ack_axum::Code;
use ack_axum::balance::Balances;
use ack_axum::books::Kind;
use ack_axum::proto::{Money, Standing};
use futures_util::TryStreamExt;
use futures_util::future::join_all;

use super::kit::{Shop, events, uses};

#[tokio::test(start_paused = true)]
async fn the_books_have_each_top_up_and_charge_before_the_answer() {
    let shop = Shop::new();
    let paid = uses(7).header("ack-receipt", shop.receipt().await);
    let seen = shop.call(paid.clone()).await;
    let [charge] = &shop.entries(Kind::Charge)[..] else { panic!("not one charge") };
    let call = Standing::from_headers(&seen.headers).unwrap().unwrap();
    assert!(charge.id().ends_with(call.call().unwrap()));
    assert_eq!(charge.amount().to_string(), "0.0014 USD");
    assert_eq!((charge.route(), charge.balance()), (Some("GET /work"), Some("default")));
    assert_eq!(charge.caller(), Some(shop.w.alice.did.as_str()));
    assert_eq!(charge.units().collect::<Vec<_>>(), [("unit", 7)]);

    shop.call(paid.header("x-status", "500")).await;
    let [top_up] = &shop.entries(Kind::TopUp)[..] else { panic!("not one top-up") };
    assert_eq!(top_up.credited().unwrap().to_string(), "0.10 USD");
    assert!(top_up.proof().is_some() && top_up.balance() == Some("default"));
    assert_eq!((shop.entries(Kind::Charge).len(), shop.entries(Kind::Sale).len()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn charges_wait_for_books_that_are_down_and_then_calls_stop() {
    let shop = Shop::funded().await;
    shop.link.are_books_down.store(true, SeqCst);
    for _ in 0..256 {
        assert_eq!(shop.call(uses(1)).await.status, 200);
    }
    shop.w.refuses(&shop.app, uses(1).signed(&shop.w.alice), Code::BooksUnavailable, "").await;
    shop.link.are_books_down.store(false, SeqCst);
    assert_eq!(shop.call(uses(1)).await.status, 200);
    assert_eq!(shop.entries(Kind::Charge).len(), 257);
}

#[tokio::test(start_paused = true)]
async fn a_restart_books_what_the_crash_kept_back_even_if_its_caller_never_returns() {
    let shop = Shop::funded().await;
    shop.link.are_books_down.store(true, SeqCst);
    shop.call(uses(7)).await;
    assert_eq!(shop.entries(Kind::Charge).len(), 0);
    for _ in 0..2 {
        let _restarted = shop.twin();
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert_eq!(shop.entries(Kind::Charge).len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn what_is_free_can_be_withdrawn_once_for_each_id() {
    let shop = Shop::funded().await;
    let (balances, alice) = (Balances::new(&shop.twin().agent), &shop.w.alice.did);
    let withdraw = async |amount: &str, id: &str| {
        balances.withdraw(alice, "default", &amount.parse::<Money>().unwrap(), id).await.unwrap()
    };
    let call = uses(0).header("x-events", "0").header("x-stall", "1");
    let running = shop.open(&shop.selling(shop.rate(), events), call).await;
    assert!(!withdraw("0.09 USD", "a").await);
    assert!(!withdraw("0.01 EUR", "a").await);
    assert_eq!(join_all([withdraw("0.03 USD", "a"), withdraw("0.03 USD", "a")]).await, [true; 2]);
    assert_eq!(shop.left().await, ["0.07 USD", "0.02 USD"]);
    drop(running);
    for _ in 0..6 {
        shop.top_up().await;
    }
    shop.w.wait(400 * 86_400);
    assert!(withdraw("0.03 USD", "a").await);
    assert!(withdraw("0.67 USD", "b").await);
    assert_eq!(shop.statement().await.refunded().to_string(), "0.70 USD");
    assert_eq!(shop.entries(Kind::Withdrawal).len(), 2);
    assert_eq!(shop.call(uses(1)).await.status, 402);
}

#[tokio::test(start_paused = true)]
async fn an_id_that_has_withdrawn_one_amount_does_not_vouch_for_another() {
    let shop = Shop::funded().await;
    let (balances, alice) = (Balances::new(&shop.agent), &shop.w.alice.did);
    let withdraw = async |amount: &str| {
        balances.withdraw(alice, "default", &amount.parse::<Money>().unwrap(), "closing").await
    };
    assert!(!withdraw("0 USD").await.unwrap());
    assert!(withdraw("0.10 USD").await.unwrap());
    // First the record lists it, and then only its marker knows.
    for _ in 0..6 {
        for other in ["0 USD", "0.20 USD"] {
            assert!(withdraw(other).await.unwrap_err().to_string().contains("taken 0.10 USD"));
        }
        shop.top_up().await;
    }
}

#[tokio::test(start_paused = true)]
async fn one_id_on_two_balances_is_in_the_books_twice() {
    let shop = Shop::new();
    let (w, amount) = (&shop.w, "0.10 USD".parse().unwrap());
    for caller in [w.party(), w.party()] {
        let receipt = w.receipt(&w.quote(&shop.app, uses(0).signed(&caller)).await);
        w.serves(&shop.app, uses(0).header("ack-receipt", receipt).signed(&caller)).await;
        let balances = Balances::new(&shop.agent);
        assert!(balances.withdraw(&caller.did, "default", &amount, "closing").await.unwrap());
    }
    assert_eq!(shop.entries(Kind::Withdrawal).len(), 2);
}

#[tokio::test(start_paused = true)]
async fn every_balance_is_listed_once() {
    let shop = Shop::new();
    let (w, servers) = (&shop.w, [&shop, &shop.twin()]);
    let mut calls = Vec::new();
    for caller in (0..70).map(|_| w.party()) {
        let receipt = w.receipt(&w.quote(&shop.app, uses(0).signed(&caller)).await);
        let call = uses(0).header("ack-receipt", receipt);
        calls.extend(servers.map(|server| call.signed(&caller).send(&server.app)));
    }
    assert!(join_all(calls).await.iter().all(|seen| seen.status == 200));
    let all: Vec<_> = Balances::new(&shop.agent).statements().try_collect().await.unwrap();
    assert_eq!(all.len(), 70);
    assert!(all.iter().all(|statement| statement.balance().to_string() == "0.10 USD"));
}
