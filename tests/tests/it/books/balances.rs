//! Returning what is left of a balance.

use std::sync::atomic::Ordering;
use std::time::Duration;

use ack_axum::balance::Balances;
use ack_axum::books::{Books, Entry, Kind};
use ack_axum::client::{ClientError, ClientErrorKind};
use ack_axum::proto::Money;
use serde_json::json;

use super::check::differences;
use super::kit::{Market, entry, money};

async fn refund(m: &Market) -> Result<Vec<Money>, ClientError> {
    let refunds = m.sales.refund_balance(m.buyer.did(), "default", None).await?;
    Ok(refunds.iter().map(Entry::amount).cloned().collect())
}

async fn left(m: &Market) -> Money {
    let balances = Balances::new(&m.seller);
    balances.statement(m.buyer.did(), "default", "USD").await.unwrap().balance()
}

async fn all_agree(m: &Market) {
    assert_eq!(m.sales.check_balances(|found| panic!("{found}")).await.unwrap(), 1);
    assert_eq!(differences(&m.sales).await, [""; 0]);
}

#[tokio::test]
async fn what_is_left_goes_back_through_the_newest_top_ups() {
    let m = Market::open().await;
    // The first call leaves less than the next one reserves, so there are two top-ups.
    m.chat(5000).await;
    m.chat(1234).await;
    assert_eq!(refund(&m).await.unwrap(), [money("1 USD"), money("0.37 USD")]);
    assert_eq!(refund(&m).await.unwrap(), []);
    assert_eq!(left(&m).await, Money::with_decimals("0.0066", 4, "USD").unwrap());
    assert_eq!(m.buyer_has().await, money("99.37 USD"));
    all_agree(&m).await;

    let top_up = m.books.of_kind(Kind::TopUp).remove(0);
    let error = m.sales.refund(top_up.payment().unwrap(), None).await.unwrap_err();
    assert!(error.to_string().contains("is a top-up"));
}

#[tokio::test]
async fn a_refund_that_is_cut_off_at_any_write_is_finished_by_the_next() {
    for lost in [Kind::Refunding, Kind::Withdrawal, Kind::Refund] {
        let m = Market::open().await;
        m.chat(1000).await;
        m.books.fail_once_at(lost);
        let first = refund(&m).await;
        assert!(first.is_err() || lost == Kind::Withdrawal, "{lost}");
        refund(&m).await.unwrap();
        assert_eq!((m.buyer_has().await, left(&m).await), (money("99.90 USD"), money("0 USD")));
        all_agree(&m).await;
    }
}

#[tokio::test]
async fn money_that_is_spent_meanwhile_is_not_returned_too() {
    let m = Market::open().await;
    m.chat(1000).await;
    let caller = m.clone();
    m.books.before(Kind::Refunding, async move { caller.chat(2000).await });
    assert!(refund(&m).await.unwrap_err().to_string().contains("spent from the balance"));
    assert_eq!(m.buyer_has().await, money("99 USD"));
    assert_eq!(refund(&m).await.unwrap(), [money("0.70 USD")]);
    all_agree(&m).await;
}

#[tokio::test]
async fn the_wrong_store_does_not_call_off_money_that_is_owed() {
    let m = Market::open().await;
    m.chat(1000).await;
    m.ledger.withdraw("out", m.seller.did(), &money("1 USD")).await.unwrap();
    refund(&m).await.unwrap_err();
    let elsewhere = m.with_books(m.books.clone());
    let error = elsewhere.refund_balance(m.buyer.did(), "default", None).await.unwrap_err();
    assert!(error.to_string().contains("not in this store"), "{error}");

    m.ledger.deposit("in", m.seller.did(), &money("1 USD")).await.unwrap();
    assert_eq!(refund(&m).await.unwrap(), [money("0.90 USD")]);
}

#[tokio::test]
async fn a_top_up_that_an_operator_returned_does_not_go_back_again() {
    // Of two top-ups 1.40 USD are left, and of one 0.50 USD.
    for (calls, entered, buyer_has) in [
        (&[5000, 1000][..], ["1 USD", "0.40 USD"], "99.40 USD"),
        (&[5000], ["0.50 USD", "0.50 USD"], "100 USD"),
    ] {
        let m = Market::open().await;
        for tokens in calls {
            m.chat(*tokens).await;
        }
        m.operator_refunds_the_oldest().await;
        assert_eq!(differences(&m.sales).await.len(), 1);
        assert_eq!(refund(&m).await.unwrap(), entered.map(money));
        assert_eq!(refund(&m).await.unwrap(), []);
        assert_eq!((m.buyer_has().await, left(&m).await), (money(buyer_has), money("0 USD")));
        all_agree(&m).await;
    }
}

#[tokio::test]
async fn a_part_of_a_top_up_that_another_returned_does_not_go_back_again() {
    // Of the top-up 0.90 USD are left, or 0.40 USD.
    for (tokens, part, entered, buyer_has) in [
        (1000, "0.40 USD", ["0.40 USD", "0.50 USD"], "99.90 USD"),
        (6000, "0.60 USD", ["0.40 USD", "0.20 USD"], "99.60 USD"),
        (1000, "0.0042 USD", ["0.0042 USD", "0.8958 USD"], "99.90 USD"),
    ] {
        let m = Market::open().await;
        m.chat(tokens).await;
        m.service_refunds_part_of_the_oldest(part).await;
        assert_eq!(refund(&m).await.unwrap(), entered.map(|it| Money::from_input(it).unwrap()));
        assert_eq!(refund(&m).await.unwrap(), []);
        assert_eq!((m.buyer_has().await, left(&m).await), (money(buyer_has), money("0 USD")));
        all_agree(&m).await;
    }
}

#[tokio::test]
async fn entering_a_returned_part_of_a_top_up_sends_no_money() {
    let m = Market::open().await;
    m.chat(1000).await;
    m.service_refunds_part_of_the_oldest("0.40 USD").await;
    let top_up = m.books.of_kind(Kind::TopUp).remove(0);
    let enter = || m.sales.enter_refunds(top_up.payment().unwrap(), None);
    assert_eq!(enter().await.unwrap().len(), 1);
    assert_eq!((m.buyer_has().await, left(&m).await), (money("99.40 USD"), money("0.50 USD")));
    all_agree(&m).await;

    // A refund of the rest fails, and could now be sent.
    m.ledger.withdraw("out", m.seller.did(), &money("0.60 USD")).await.unwrap();
    refund(&m).await.unwrap_err();
    m.ledger.deposit("in", m.seller.did(), &money("1 USD")).await.unwrap();
    assert!(enter().await.unwrap_err().to_string().contains("has not ended"));
    assert_eq!(m.buyer_has().await, money("99.40 USD"));
}

#[tokio::test]
async fn nothing_goes_back_while_an_operators_refund_of_a_top_up_is_under_way() {
    let mut m = Market::open().await;
    m.chat(5000).await;
    m.chat(1000).await;
    m.has_slow_refunds.store(true, Ordering::SeqCst);
    m.operator_refunds_the_oldest().await;
    m.sales = m.sales.patience(Duration::ZERO);
    assert_eq!(refund(&m).await.unwrap_err().kind(), ClientErrorKind::PaymentPending);
    assert_eq!(left(&m).await, money("1.40 USD"));
}

#[tokio::test]
async fn what_a_running_call_holds_of_a_returned_top_up_is_not_entered_as_spent() {
    let m = Market::open().await;
    m.chat(5000).await;
    m.chat(1000).await;
    m.operator_refunds_the_oldest().await;
    // Of the 1.40 USD that are left, the call holds 0.60 USD and uses nothing.
    let meanwhile = async {
        m.pause.entered.notified().await;
        let refunded = refund(&m).await;
        m.pause.released.notify_one();
        refunded
    };
    let ((), refunded) = tokio::join!(m.chat(0), meanwhile);
    assert!(refunded.unwrap_err().to_string().contains("has reserved"));
    assert_eq!(refund(&m).await.unwrap(), [money("1 USD"), money("0.40 USD")]);
    assert_eq!((m.buyer_has().await, left(&m).await), (money("99.40 USD"), money("0 USD")));
    all_agree(&m).await;
}

#[tokio::test]
async fn nothing_is_returned_from_an_old_copy_of_the_store() {
    for kind in [Kind::Charge, Kind::Withdrawal] {
        let m = Market::open().await;
        m.chat(1000).await;
        let later = json!({"payment": null, "caller": m.buyer.did(), "balance": "default"});
        m.books.record(&[entry(kind, "in another store", later)]).await.unwrap();
        let error = refund(&m).await.unwrap_err();
        assert!(error.to_string().contains("not in this store"), "{error}");
        assert_eq!(m.buyer_has().await, money("99 USD"));
    }
}
