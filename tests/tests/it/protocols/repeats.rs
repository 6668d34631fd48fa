//! A buyer who has paid, or may have, is never asked again, whatever has changed since.

use std::time::Duration;

use ack_axum::evm::Reason;
use ack_axum::{AckPayLayer, Code, Limits, Price};
use axum::Router;
use axum::body::Body;
use futures_util::stream;
use serde_json::{Value, json};
use tower::ServiceExt;

use super::kit::*;

fn order() -> Call {
    Call::post("/order", "one").header("idempotency-key", SECRET)
}

fn dearer(market: &Market) -> Router {
    let terms = market.chain.terms();
    let price = Price::by_x402("0.10 USD", &terms).unwrap().or_mpp(&terms).unwrap();
    market.app_with(AckPayLayer::new(&market.world.server, price).bearer())
}

/// A new payment with the identifier that all of them have.
async fn identified(market: &Market, app: &Router) -> Call {
    let call = Call::get("/report");
    let named = json!({"extensions": {"payment-identifier": {"info": {"id": SECRET}}}});
    market.cheque(app, &call).await.patched_on(Wrapper::V2, &call, named)
}

#[tokio::test]
async fn a_payment_is_still_spent_when_its_answer_is_forgotten() {
    let limits = Limits::default().kept_answer_time(Duration::from_secs(60));
    let market = Market::of(World::with(|agent| agent.limits(limits))).await;
    let app = market.app();
    let paid = market.paid(&app, Wrapper::Mpp, &order()).await;
    market.world.serves(&app, paid.clone()).await;
    market.world.wait(3600);
    assert_refused(&paid.clone().send(&app).await, Code::ReceiptSpent);
    market.world.wait(2 * 86_400);
    assert_refused(&paid.send(&app).await, Code::ReceiptExpired);
}

#[tokio::test]
async fn one_that_the_facilitator_turned_down_is_not() {
    let market = Market::new().await;
    let app = market.app();
    let paid = identified(&market, &app).await;
    let refusal = json!({"success": false, "errorReason": Reason::BALANCE.as_str()});
    market.chain.fail("settle", Fault::Says(200, refusal));
    assert_eq!(paid.clone().send(&app).await.status, 402);
    market.chain.mend();
    market.world.serves(&app, identified(&market, &app).await).await;
    market.world.wait(300);
    assert_eq!(reason(Wrapper::V2, &paid.send(&app).await), Reason::VALID_BEFORE.as_str());
}

#[tokio::test]
async fn nothing_is_sent_that_the_store_could_not_mark() {
    let market = Market::new().await;
    let app = market.app();
    let paid = identified(&market, &app).await;
    market.world.store.fail("put");
    assert_refused(&paid.send(&app).await, Code::StoreUnavailable);
    assert_eq!(market.chain.calls("settle"), 0);
}

#[tokio::test]
async fn a_new_price_leaves_a_kept_answer_and_an_open_settlement_alone() {
    for wrapper in WRAPPERS {
        let market = Market::new().await;
        let (app, dearer) = (market.app(), dearer(&market));
        let paid = market.paid(&app, wrapper, &order()).await;
        let first = market.world.serves(&app, paid.clone()).await;
        assert_eq!(paid.send(&dearer).await.text, first.text);
    }
    let market = Market::new().await;
    let paid = market.paid(&market.app(), Wrapper::Mpp, &order()).await;
    market.chain.fail("settle", Fault::Says(503, Value::Null));
    assert_refused(&paid.clone().send(&market.app()).await, Code::SettlementUnavailable);
    market.chain.mend();
    assert_eq!(paid.send(&dearer(&market)).await.status, 200);
    assert_eq!(market.sales_and_runs(), (1, 1));
}

#[tokio::test]
async fn a_payment_at_the_old_price_runs_no_handler_at_the_new_one() {
    let market = Market::new().await;
    let app = market.app_with(market.layer(&market.chain.terms()).without_kept_answers());
    let call = Call::get("/report").header("idempotency-key", SECRET);
    let paid = market.paid(&app, Wrapper::V2, &call).await;
    market.world.serves(&app, paid.clone()).await;
    market.world.refuses(&dearer(&market), paid, Code::ReceiptMismatch, "another price").await;
}

#[tokio::test]
async fn a_store_that_fails_just_after_the_settlement_does_not_lose_it() {
    let market = Market::new().await;
    let streams = async || Body::from_stream(stream::iter([Ok::<_, std::io::Error>("done")]));
    let app = market.world.app(streams).layer(market.layer(&market.chain.terms()));
    let cheque = market.cheque(&app, &order()).await;
    let (paid, held) = (cheque.on(Wrapper::V2, &order()), market.chain.hold_settle());
    let (response, ()) = tokio::join!(app.clone().oneshot(paid.clone().request()), async {
        let go = held.await;
        market.chain.cash(&cheque.authorization());
        market.world.store.fail("swap");
        go.notify_one();
    });
    market.world.store.fail("");
    assert_eq!(Seen::read(response.unwrap()).await.text, "done");
    let again = loop {
        let seen = paid.clone().send(&app).await;
        if seen.header("retry-after").is_empty() {
            break seen;
        }
    };
    assert_eq!((again.status, &*again.text), (200, "done"));
}

#[tokio::test]
async fn a_payment_identifier_pays_once() {
    let market = Market::new().await;
    let app = market.app();
    let racing = [identified(&market, &app).await, identified(&market, &app).await];
    let seen = futures_util::future::join_all(racing.map(|paid| paid.send(&app))).await;
    assert_eq!(seen[0].status + seen[1].status, 200 + 409);
    let later = identified(&market, &app).await;
    market.world.refuses(&app, later, Code::ReceiptSpent, "identifier").await;
    assert_eq!(market.sales_and_runs().0, 1);
}

#[tokio::test]
async fn an_identifier_is_free_again_once_its_payment_has_expired_unused() {
    let market = Market::new().await;
    let app = market.app();
    market.chain.fail("settle", Fault::Says(503, Value::Null));
    assert_refused(&identified(&market, &app).await.send(&app).await, Code::SettlementUnavailable);
    market.chain.mend();
    assert_refused(&identified(&market, &app).await.send(&app).await, Code::ReceiptSpent);
    market.world.wait(300);
    market.world.serves(&app, identified(&market, &app).await).await;
}
