//! An authorization that has bought no answer: what the budget and the books make of it.

use std::sync::{Arc, Mutex};

use ack_axum::client::{Client, ClientErrorKind as Kind, purchases};
use ack_axum::proto::Timestamp;
use ack_tests::Port;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::evm::{PAY_TO, TRANSACTION, buyer, failing, payments, plain, stock, usdc, wallet};
use super::kit::{Shop, get, status, url};

/// The topics of `AuthorizationUsed` and `Transfer`.
const USED: &str = "0x98de503528ee59b575ef0c0a2576a82497bfc029a5685b209e9ec333479b10a5";
const MOVED: &str = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef";

#[derive(Clone)]
enum Ledger {
    /// The chain has not reached the end of any authorization.
    Behind,
    Unused,
    Cashed(Value),
}

fn answer(ledger: &Ledger, method: &str) -> Value {
    let topic = |address: &str| format!("0x{:0>64}", address[2..].to_lowercase());
    match (method, ledger) {
        ("eth_chainId", _) => json!("0x14a34"),
        ("eth_call", _) => {
            json!(format!("0x{:064x}", u8::from(matches!(ledger, Ledger::Cashed(_)))))
        }
        ("eth_getLogs", _) => json!([{"transactionHash": TRANSACTION}]),
        ("eth_getTransactionReceipt", Ledger::Cashed(signed)) => {
            let (token, from) =
                (usdc().address().to_string(), topic(signed["from"].as_str().unwrap()));
            json!({"status": "0x1", "blockNumber": "0x1", "logs": [
                {"address": token, "topics": [USED, from, signed["nonce"]]},
                {"address": token, "topics": [MOVED, from, topic(PAY_TO)], "data": format!("0x{:064x}", 10_000)},
            ]})
        }
        (_, Ledger::Behind) => json!({"number": "0x1", "timestamp": "0x1"}),
        _ => json!({"number": "0x1", "timestamp": format!("{:#x}", Timestamp::MAX.unix())}),
    }
}

/// A client whose wallet has a node.
async fn client(s: &Shop, budget: &str) -> (Client, Arc<Mutex<Ledger>>) {
    let (port, ledger) = (Port::bind().await, Arc::new(Mutex::new(Ledger::Behind)));
    let (wallet, shared) = (wallet().node(&port.origin()).unwrap(), ledger.clone());
    port.serve(Router::new().fallback(async move |Json(call): Json<Value>| {
        let result = answer(&shared.lock().unwrap(), call["method"].as_str().unwrap());
        Json(json!({"jsonrpc": "2.0", "id": call["id"], "result": result}))
    }));
    (buyer(s, stock(&[plain()]), wallet, budget).build().unwrap(), ledger)
}

async fn left(client: &Client) -> ack_axum::proto::Money {
    client.remaining_budget().await.unwrap().remove(0)
}

#[tokio::test]
async fn it_is_freed_when_the_chain_says_that_it_expired_unused() {
    for path in ["/a", "/b"] {
        let s = Shop::new();
        let (client, ledger) = client(&s, "0.01 USDC").await;
        assert_eq!(failing(&client, "/a", "500").await, None);
        s.wait(61);
        assert_eq!(get(&client, "/b").await.unwrap_err().kind(), Kind::OverBudget);
        *ledger.lock().unwrap() = Ledger::Unused;
        assert_eq!(status(&client, path).await, 200);
        assert_ne!(payments(&s)[0], payments(&s)[1]);
        assert_eq!(get(&client, "/c").await.unwrap_err().kind(), Kind::OverBudget);
    }
}

#[tokio::test]
async fn one_that_was_given_up_counts_until_it_has_expired_unused() {
    let s = Shop::new();
    let (client, ledger) = client(&s, "0.02 USDC").await;
    assert_eq!(failing(&client, "/a", "402").await, Some(Kind::NotHonoured));
    client.get(url("/a")).header("x-fail", "402").pay_again().send().await.unwrap_err();
    assert_eq!(left(&client).await, "0 USDC".parse().unwrap());
    s.wait(61);
    *ledger.lock().unwrap() = Ledger::Unused;
    assert_eq!(left(&client).await, "0.02 USDC".parse().unwrap());
}

#[tokio::test]
async fn one_that_was_cashed_enters_the_books_at_the_next_payment_and_once() {
    let s = Shop::new();
    let (client, ledger) = client(&s, "0.03 USDC").await;
    assert_eq!(failing(&client, "/a", "500").await, None);
    s.wait(61);
    *ledger.lock().unwrap() = Ledger::Cashed(payments(&s)[0]["payload"]["authorization"].clone());
    for path in ["/b", "/a"] {
        assert_eq!(status(&client, path).await, 200);
        let books = purchases(&s.buyer, 0..9).await.unwrap();
        assert_eq!((books.len(), books[0].settlement()), (2, Some(TRANSACTION)));
        s.wait(1);
    }
    assert_eq!(left(&client).await, "0.01 USDC".parse().unwrap());
}

#[tokio::test]
async fn an_answer_that_is_fetched_again_is_booked_once() {
    let s = Shop::new();
    let client = buyer(&s, stock(&[plain()]), wallet(), "1 USDC").wait_for_confirmation();
    let client = client.build().unwrap();
    for _ in 0..2 {
        assert_eq!(status(&client, "/a").await, 200);
        s.wait(1);
    }
    assert_eq!(payments(&s)[0], payments(&s)[1]);
    assert_eq!(purchases(&s.buyer, 0..9).await.unwrap().len(), 1);
}
