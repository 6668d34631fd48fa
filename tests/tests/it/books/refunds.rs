//! Returning a sale through the payment service.

use std::time::Duration;

use ack_axum::books::{Books, Kind};
use ack_axum::client::ClientErrorKind;
use ack_axum::sales::Sales;
use serde_json::json;

use super::check::differences;
use super::kit::{Market, agent, entry, money};

#[tokio::test]
async fn a_sale_is_recorded_with_its_parties_and_its_receipt() {
    let m = Market::open().await;
    let (payment, receipt) = m.buy("/report/1?secret=1", "answer").await;
    let [sale] = &m.books.of_kind(Kind::Sale)[..] else { panic!("one sale") };
    let buyer = Some(m.buyer.did().as_str());
    assert_eq!((sale.payment(), sale.caller(), sale.payer()), (Some(&*payment), buyer, buyer));
    assert_eq!((sale.route(), sale.protocol()), (Some("GET /report/1"), Some("ack")));
    assert_eq!((sale.amount(), sale.proof()), (&money("0.05 USD"), Some(receipt.as_str())));
    assert_eq!(sale.seller(), Some(m.seller.did().canonical()));
    assert!(sale.settlement().is_some());
}

#[tokio::test]
async fn no_sale_is_served_without_its_record() {
    let m = Market::open().await;
    let (_, receipt) = m.buy("/report/1", "fail").await;
    m.books.fail_once_at(Kind::Sale);
    assert_eq!(m.show("/report/1", &receipt, "answer").await, 503);
    assert_eq!(m.show("/report/1", &receipt, "answer").await, 200);
    assert_eq!(m.books.of_kind(Kind::Sale).len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn refunds_at_once_and_again_return_the_money_once() {
    let m = Market::open().await;
    m.buy("/report/kept", "answer").await;
    let (payment, _) = m.buy("/report/1", "answer").await;
    let refund = || m.sales.refund(&payment, Some("empty"));
    // The service may turn one away while the other is under way.
    let (first, second) = tokio::join!(refund(), refund());
    assert!(first.is_ok() || second.is_ok());
    let again = refund().await.unwrap();
    assert_eq!((again.amount(), again.reason()), (&money("0.05 USD"), Some("empty")));
    assert_ne!(again.settlement(), m.books.of_kind(Kind::Sale)[1].settlement());
    assert_eq!(m.books.of_kind(Kind::Refund).len(), 1);
    assert_eq!(m.buyer_has().await, money("99.95 USD"));
}

#[tokio::test]
async fn no_money_moves_before_the_refund_is_written_and_a_lost_outcome_is_found_again() {
    let m = Market::open().await;
    m.buy("/report/kept", "answer").await;
    let (payment, _) = m.buy("/report/1", "answer").await;
    for (lost, buyer_has) in [(Kind::Refunding, "99.90 USD"), (Kind::Refund, "99.95 USD")] {
        m.books.fail_once_at(lost);
        m.sales.refund(&payment, None).await.unwrap_err();
        assert_eq!(m.buyer_has().await, money(buyer_has));
    }
    m.sales.refund(&payment, None).await.unwrap();
    assert_eq!(m.buyer_has().await, money("99.95 USD"));
}

#[tokio::test]
async fn a_refund_that_fails_closes_the_sale_and_can_be_finished() {
    let m = Market::open().await;
    let (payment, receipt) = m.buy("/pass", "answer").await;
    m.ledger.withdraw("out", m.seller.did(), &money("0.05 USD")).await.unwrap();
    let error = m.sales.refund(&payment, None).await.unwrap_err();
    assert!(error.to_string().contains("could not send the money back"), "{error}");
    // The service has not revoked the receipt, so it is the books that refuse it.
    assert_eq!(m.show("/pass", &receipt, "answer").await, 403);

    m.ledger.deposit("in", m.seller.did(), &money("1 USD")).await.unwrap();
    m.sales.refund(&payment, None).await.unwrap();
    assert_eq!(m.buyer_has().await, money("100 USD"));
}

#[tokio::test]
async fn a_refund_that_has_no_way_to_go_writes_nothing() {
    let m = Market::open().await;
    let (payment, receipt) = m.buy("/report/1", "fail").await;
    let no_service = Sales::new(&m.seller).unwrap();
    for (payment, cause) in [(&*payment, "no payment service"), ("other", "not in the books")] {
        let error = no_service.refund(payment, None).await.unwrap_err();
        assert!(error.kind() == ClientErrorKind::Refused && error.to_string().contains(cause));
    }
    assert_eq!(m.show("/report/1", &receipt, "answer").await, 200);
    assert!(Sales::new(&agent().build().unwrap()).is_err());
}

#[tokio::test]
async fn those_who_got_nothing_are_found_and_only_they_are_refunded() {
    let m = Market::open().await;
    let (served, _) = m.buy("/report/1", "answer").await;
    let (failed, receipt) = m.buy("/report/2", "fail").await;
    assert_eq!(m.unanswered(Duration::from_secs(600)).await, [""; 0]);
    assert_eq!(m.unanswered(Duration::ZERO).await, [format!("{failed} sale open")]);

    let error = m.sales.refund_unanswered(&served, None).await.unwrap_err();
    assert!(error.to_string().contains("has been answered"));
    m.sales.refund_unanswered(&failed, None).await.unwrap();
    assert_eq!(m.show("/report/2", &receipt, "answer").await, 403);
    assert_eq!(m.unanswered(Duration::ZERO).await, [""; 0]);
    assert_eq!(m.buyer_has().await, money("99.95 USD"));
}

#[tokio::test]
async fn a_call_that_is_running_gets_its_money_or_its_answer() {
    for refund_is_first in [true, false] {
        let m = Market::open().await;
        let (payment, receipt) = m.buy("/report/1", "fail").await;
        let retry = m.clone();
        let call = tokio::spawn(async move { retry.show("/report/1", &receipt, "wait").await });
        m.pause.entered.notified().await;
        if refund_is_first {
            m.sales.refund_unanswered(&payment, None).await.unwrap();
            m.pause.released.notify_one();
            assert_eq!((call.await.unwrap(), m.buyer_has().await), (403, money("100 USD")));
            continue;
        }
        // The answer goes out after the refund has read the books, and before it writes.
        let pause = m.pause.clone();
        m.books.before(Kind::Refunding, async move {
            pause.released.notify_one();
            assert_eq!(call.await.unwrap(), 200);
        });
        let error = m.sales.refund_unanswered(&payment, None).await.unwrap_err();
        assert!(error.to_string().contains("has been answered"));
        assert_eq!(m.buyer_has().await, money("99.95 USD"));
    }
}

#[tokio::test]
async fn a_sale_that_paid_another_party_is_closed_only_once_its_money_is_back() {
    let m = Market::open().await;
    let (payment, receipt) = m.buy("/for-another", "fail").await;
    let error = m.sales.refund(&payment, None).await.unwrap_err();
    assert!(error.to_string().contains("did:web:treasury.example"), "{error}");
    assert_eq!(m.show("/for-another", &receipt, "answer").await, 200);

    m.operator_refunds_the_oldest().await;
    m.sales.refund(&payment, None).await.unwrap();
    assert_eq!((m.books.of_kind(Kind::Refund).len(), m.buyer_has().await), (1, money("100 USD")));
}

#[tokio::test]
async fn a_refund_that_the_books_have_and_the_service_has_not_is_sent_again() {
    let m = Market::open().await;
    let (payment, _) = m.buy("/report/1", "answer").await;
    let story = [Kind::Refunding, Kind::Refund].map(|kind| entry(kind, &payment, json!({})));
    m.books.record(&story).await.unwrap();
    m.sales.refund(&payment, None).await.unwrap();
    assert_eq!((m.books.of_kind(Kind::Refund).len(), m.buyer_has().await), (1, money("100 USD")));
}

#[tokio::test]
async fn a_part_that_another_returned_is_entered_and_the_rest_stays_sold() {
    let m = Market::open().await;
    let (payment, receipt) = m.buy("/pass", "fail").await;
    m.service_refunds_part_of_the_oldest("0.02 USD").await;
    assert_eq!(differences(&m.sales).await, [format!("refunded {payment}")]);
    let entered = m.sales.enter_refunds(&payment, None).await.unwrap();
    assert_eq!((entered.len(), entered[0].amount()), (1, &money("0.02 USD")));
    assert!(m.sales.enter_refunds(&payment, None).await.unwrap().is_empty());
    assert_eq!(differences(&m.sales).await, [""; 0]);
    assert_eq!(m.buyer_has().await, money("99.97 USD"));
    assert_eq!(m.unanswered(Duration::ZERO).await, [format!("{payment} sale open")]);
    assert_eq!(m.show("/pass", &receipt, "answer").await, 200);

    m.books.fail_once_at(Kind::Refund);
    m.sales.refund(&payment, None).await.unwrap_err();
    for _ in 0..2 {
        assert_eq!(m.sales.refund(&payment, None).await.unwrap().amount(), &money("0.03 USD"));
    }
    assert_eq!(differences(&m.sales).await, [""; 0]);
    assert_eq!(m.buyer_has().await, money("100 USD"));
}

#[tokio::test]
async fn a_sale_that_an_operator_returned_whole_is_closed_when_it_is_entered() {
    let m = Market::open().await;
    let (payment, _) = m.buy("/report/1", "answer").await;
    m.operator_refunds_the_oldest().await;
    assert_eq!(m.sales.enter_refunds(&payment, None).await.unwrap().len(), 1);
    assert_eq!(m.books.of_kind(Kind::Refunding).len(), 1);
    assert_eq!(differences(&m.sales).await, [""; 0]);
}
