//! Never more than the owner allowed.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use ack_axum::client::{Budget, Client, ClientErrorKind as Kind, Order};
use ack_axum::proto::{Money, PaymentOption};
use ack_axum::store::FileStore;
use ack_axum::{AckPayLayer, Agent, Error, Price};
use axum::Router;
use futures_util::future::join_all;
use serde_json::json;

use super::kit::{DAY, Fate, Shop, alice, get, payment_id, per_day, resigned, url};
use crate::server::kit::unique;

/// Sells `/CURRENCY/AMOUNT/anything` at that price, to ever new recipients.
fn market(s: &Shop) -> Router {
    let issuer = s.receipts.did.clone();
    let pay = AckPayLayer::dynamic(&s.server, move |request| {
        let (path, issuer) = (request.uri().path().to_owned(), issuer.clone());
        async move {
            let words: Vec<_> = path.split('/').collect();
            let decimals = words[2].split_once('.').map_or(0, |(_, digits)| digits.len() as u8);
            let amount = Money::with_decimals(words[2], decimals, words[1])?;
            Price::from_option(PaymentOption::new("only", amount, unique())?, issuer)
        }
    });
    s.app(payment_id).layer(pay).layer(s.id())
}

/// Buys something new at this price.
async fn buy(client: &Client, price: &str) -> Result<(), Kind> {
    let response = get(client, &format!("/{price}/{}", unique())).await.map_err(|e| e.kind())?;
    assert_eq!(response.status(), 200);
    Ok(())
}

const OVER: Result<(), Kind> = Err(Kind::OverBudget);

fn client_of(s: &Shop, agent: &Agent, budget: Budget) -> Client {
    let client = Client::builder(agent).transport(s.wire.to(market(s)));
    client.custom_wallet(s.purse.clone(), budget).build().unwrap()
}

#[tokio::test]
async fn one_payment_is_limited_by_its_value_whatever_its_decimals() {
    let s = Shop::new();
    let client = s.client_with(market(&s), per_day("9.00 USD").per_payment("1.00 USD").unwrap());
    for price in ["USD/1.01", "USD/2", "usd/1.000001", "USD/0.0000000000000000001"] {
        assert_eq!(buy(&client, price).await, OVER, "{price}");
    }
    assert!(s.purse.orders().is_empty());
    assert_eq!(buy(&client, "usd/1.000000").await, Ok(()));
}

#[tokio::test]
async fn each_currency_has_its_own_limit_and_no_other_is_paid() {
    let s = Shop::new();
    let client = s.client_with(market(&s), per_day("1.00 USD").and(per_day("2.00 EUR")));
    for (price, outcome) in [
        ("USD/1", Ok(())),
        ("usd/0.01", OVER),
        ("EUR/2", Ok(())),
        ("GBP/0.01", OVER),
        ("USDC/0.01", OVER),
    ] {
        assert_eq!(buy(&client, price).await, outcome, "{price}");
    }
}

#[tokio::test]
async fn the_period_slides() {
    let s = Shop::new();
    let client = s.client_with(market(&s), per_day("2.00 USD"));
    for (wait, outcome) in [(0, Ok(())), (43_200, Ok(())), (43_199, OVER), (902, Ok(())), (0, OVER)]
    {
        s.wait(wait);
        assert_eq!(buy(&client, "USD/1").await, outcome, "after {wait} s");
    }
}

#[tokio::test]
async fn all_periods_hold_and_the_lower_of_two_limits() {
    let s = Shop::new();
    let week = Budget::per_period("3.00 USD", 7 * DAY).unwrap();
    let client = s.client_with(market(&s), per_day("9.00 USD").and(per_day("2.00 USD")).and(week));
    for (wait, price, outcome) in
        [(0, "USD/2", Ok(())), (0, "USD/1", OVER), (90_000, "USD/2", OVER), (0, "USD/1", Ok(()))]
    {
        s.wait(wait);
        assert_eq!(buy(&client, price).await, outcome);
    }
}

#[tokio::test]
async fn a_seller_is_one_payee_whichever_recipients_it_names() {
    let s = Shop::new();
    let client = s.client_with(market(&s), per_day("9.00 USD").per_payee("1.00 USD", DAY).unwrap());
    assert_eq!([buy(&client, "USD/1").await, buy(&client, "USD/1").await], [Ok(()), OVER]);
    let other = s.web_party("other.example");
    let (did, patch) = (other.did.clone(), json!({"iss": other.did}));
    s.wire.rewrite(move |_, text| resigned(text, "/paymentRequestToken", &other, &patch));
    assert!(client.get(url("/USD/1")).server(did).send().await.unwrap().purchase().is_some());
}

#[tokio::test]
async fn a_seller_is_one_payee_whichever_did_of_its_host_signs() {
    let s = Shop::new();
    let client = s.client_with(market(&s), per_day("9.00 USD").per_payee("1.00 USD", DAY).unwrap());
    assert_eq!(buy(&client, "USD/1").await, Ok(()));
    let folder = s.web_party("api.example:USD");
    let patch = json!({"iss": folder.did});
    s.wire.rewrite(move |_, text| resigned(text, "/paymentRequestToken", &folder, &patch));
    assert_eq!(buy(&client, "USD/1").await, OVER);
}

#[tokio::test]
async fn of_twenty_payments_at_once_exactly_ten_fit() {
    // Clients of their own share nothing but the store.
    for clients in [1, 20] {
        let s = Shop::new();
        let budget = per_day("100.00 USD").and(Budget::per_period("500.00 USD", 7 * DAY).unwrap());
        let clients: Vec<_> =
            (0..clients).map(|_| client_of(&s, &s.buyer, budget.clone())).collect();
        let outcomes = join_all(clients.iter().cycle().take(20).map(|c| buy(c, "USD/10"))).await;
        assert_eq!(outcomes.iter().filter(|outcome| **outcome == OVER).count(), 10);
        assert_eq!((s.purse.payments(), s.runs()), (10, 10));
        // Those that were turned away hold no part of the week.
        let week = Budget::per_period("110.00 USD", 7 * DAY).unwrap();
        assert_eq!(buy(&client_of(&s, &s.buyer, week), "USD/10").await, Ok(()));
    }
}

#[tokio::test]
async fn a_declined_payment_frees_its_share_and_a_pending_one_keeps_it() {
    let s = Shop::new();
    let client = s.client_with(market(&s), per_day("1.00 USD"));
    s.purse.then(Fate::Decline);
    s.purse.then(Fate::TimeOut);
    for kind in [Kind::NotPaid, Kind::PaymentPending, Kind::OverBudget] {
        assert_eq!(buy(&client, "USD/1").await, Err(kind));
    }
}

#[tokio::test]
async fn an_order_that_goes_on_later_counts_from_then() {
    let s = Shop::new();
    let minute = Budget::per_period("1.00 USD", Duration::from_secs(60)).unwrap();
    let client = s.client_with(market(&s), minute);
    s.purse.then(Fate::TimeOut);
    get(&client, "/USD/1").await.unwrap_err();
    s.wait(70);
    assert_eq!(buy(&client, "USD/1").await, Ok(()));
    assert_eq!(get(&client, "/USD/1").await.unwrap_err().kind(), Kind::PaymentPending);
    s.wait(70);
    s.purse.then(Fate::TimeOut);
    get(&client, "/USD/1").await.unwrap_err();
    s.wait(50);
    assert_eq!(get(&client, "/USD/1").await.unwrap().status(), 200);
    s.wait(50);
    assert_eq!((buy(&client, "USD/1").await, s.purse.payments()), (OVER, 2));
}

#[tokio::test]
async fn a_restart_resets_nothing() {
    let (s, folder) = (Shop::new(), tempfile::tempdir().unwrap());
    for (outcome, wait) in [(Ok(()), 0), (OVER, 90_000), (Ok(()), 0)] {
        let agent = alice(&s).store(FileStore::open(&folder).unwrap()).build().unwrap();
        assert_eq!(buy(&client_of(&s, &agent, per_day("1.00 USD")), "USD/1").await, outcome);
        let booked = ack_axum::client::purchases(&agent, 0..9).await.unwrap();
        assert_eq!(booked.len(), s.purse.payments());
        s.wait(wait);
    }
}

#[tokio::test]
async fn the_store_is_free_as_soon_as_the_client_is_gone() {
    let (s, folder) = (Shop::new(), tempfile::tempdir().unwrap());
    let agent = alice(&s).store(FileStore::open(&folder).unwrap()).build().unwrap();
    assert_eq!(buy(&client_of(&s, &agent, per_day("1.00 USD")), "USD/1").await, Ok(()));
    drop(agent);
    FileStore::open(&folder).unwrap();
}

#[tokio::test]
async fn nothing_is_paid_while_the_store_is_down() {
    let s = Shop::new();
    let client = s.client(market(&s));
    for method in ["get", "swap"] {
        s.buyer_store.fail(method);
        assert_eq!(buy(&client, "USD/1").await, Err(Kind::Agent));
    }
    assert!(s.purse.orders().is_empty());
}

#[tokio::test]
async fn the_owner_is_asked_above_the_threshold_and_within_the_limits() {
    let (s, asked) = (Shop::new(), Arc::new(Mutex::new(Vec::new())));
    let questions = asked.clone();
    let owner = move |order: Order| {
        let amount = order.option().amount().to_string();
        questions.lock().unwrap().push(amount.clone());
        async move { amount != "3.00 USD" }
    };
    let client =
        s.client_with(market(&s), per_day("5.00 USD").ask_above("1.00 USD", owner).unwrap());
    for (price, outcome) in
        [("USD/1.00", Ok(())), ("USD/3.00", OVER), ("USD/4.00", Ok(())), ("USD/2.00", OVER)]
    {
        assert_eq!(buy(&client, price).await, outcome, "{price}");
    }
    assert_eq!(*asked.lock().unwrap(), ["3.00 USD", "4.00 USD"]);
}

#[tokio::test]
async fn a_quote_that_expires_while_the_owner_thinks_is_not_paid() {
    let s = Shop::new();
    let clock = s.clock.clone();
    let slow = move |_| {
        clock.advance(Duration::from_secs(900));
        async { true }
    };
    let client =
        s.client_with(market(&s), per_day("5.00 USD").ask_above("1.00 USD", slow).unwrap());
    assert_eq!((buy(&client, "USD/2").await, s.purse.payments()), (Err(Kind::Unverified), 0));
}

#[test]
fn a_rule_that_could_have_no_effect_is_an_error() {
    let wrong: [Result<Budget, Error>; 5] = [
        Budget::per_day("five dollars"),
        Budget::per_period("5.00 USD", Duration::from_millis(10)),
        per_day("5.00 USD").per_payment("1.00 EUR"),
        per_day("5.00 USD").per_payee("1.00 EUR", DAY),
        per_day("5.00 USD").ask_above("1.00 EUR", async |_| true),
    ];
    assert!(wrong.iter().all(Result::is_err), "{wrong:?}");
}
