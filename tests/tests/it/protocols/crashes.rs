//! A server that dies while it settles, and books that find out what no buyer comes back to ask.

use std::sync::Arc;
use std::time::Duration;

use ack_axum::Code;
use ack_axum::books::{Kind, MemoryBooks};
use axum::Router;
use serde_json::Value;
use tokio::sync::Notify;

use super::kit::*;

async fn market() -> (Market, MemoryBooks) {
    let books = MemoryBooks::new();
    (Market::of(World::with(|agent| agent.books(books.clone()))).await, books)
}

fn count(books: &MemoryBooks, kind: Kind) -> usize {
    books.entries().iter().filter(|entry| entry.kind() == kind).count()
}

/// Sends `paid` to a server whose whole runtime ends once it has called `/settle`.
async fn die_settling(market: &Market, paid: Call) {
    market.chain.fail("settle", Fault::Hangs);
    let (app, chain) = (market.app(), market.chain.clone());
    let server = move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.spawn(async move { paid.send(&app).await });
        runtime.block_on(async {
            while chain.calls("settle") == 0 {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        });
        // Nothing of it is dropped, as after a kill.
        std::mem::forget(runtime);
    };
    tokio::task::spawn_blocking(server).await.unwrap();
    market.chain.mend();
}

/// Other callers come and go until the books have such an entry.
async fn swept(market: &Market, app: &Router, books: &MemoryBooks, kind: Kind) {
    for _ in 0..2000 {
        if count(books, kind) > 0 {
            return;
        }
        market.world.wait(21);
        Call::get("/other").send(app).await;
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("no {kind} among {:?}", books.entries());
}

#[tokio::test]
async fn after_a_crash_the_secret_gets_the_answer_whether_or_not_the_transfer_went_out() {
    for went_out in [true, false] {
        let (market, books) = market().await;
        let (app, call) = (market.app(), Call::post("/order", "one"));
        let cheque = market.cheque(&app, &call).await;
        let paid = cheque.on(Wrapper::V2, &call).header("idempotency-key", SECRET);
        die_settling(&market, paid.clone()).await;
        if went_out {
            market.chain.cash(&cheque.authorization());
        }
        assert_refused(&paid.clone().send(&app).await, Code::RequestInProgress);
        market.world.wait(21);
        assert_eq!(paid.send(&app).await.status, 200);
        assert_eq!((market.sales_and_runs(), count(&books, Kind::Sale)), ((1, 1), 1));
    }
}

#[tokio::test]
async fn without_a_secret_a_paid_call_is_recorded_as_unanswered_and_not_asked_for_again() {
    let (market, books) = market().await;
    let (app, call) = (market.app(), Call::post("/order", "one"));
    let cheque = market.cheque(&app, &call).await;
    let paid = cheque.on(Wrapper::Mpp, &call);
    die_settling(&market, paid.clone()).await;
    market.chain.cash(&cheque.authorization());
    market.world.wait(21);
    assert_refused(&paid.send(&app).await, Code::SaleUnanswered);
    assert_eq!([Kind::Sale, Kind::Unanswered].map(|kind| count(&books, kind)), [1, 1]);
    assert_eq!(market.sales_and_runs(), (1, 1));
}

#[tokio::test]
async fn the_books_learn_the_outcome_though_the_buyer_never_returns() {
    for (fault, kind) in
        [(Fault::Lost, Kind::Sale), (Fault::Says(503, Value::Null), Kind::NotSettled)]
    {
        let (market, books) = market().await;
        let (app, call) = (market.app(), Call::get("/report"));
        let cheque = market.cheque(&app, &call).await;
        market.chain.fail("settle", fault);
        market.chain.fail("node", Fault::Says(503, Value::Null));
        assert_refused(
            &cheque.on(Wrapper::V1, &call).send(&app).await,
            Code::SettlementUnavailable,
        );
        market.chain.mend();

        let sent = market.chain.calls("settle");
        swept(&market, &app, &books, kind).await;
        assert_eq!(count(&books, Kind::Sale) + count(&books, Kind::NotSettled), 1);
        assert_eq!(market.chain.calls("settle"), sent);
        let hash = (kind == Kind::Sale).then(|| cheque.authorization().nonce().to_string());
        let entry = books.entries().into_iter().find(|entry| entry.kind() == kind).unwrap();
        assert_eq!(entry.settlement(), hash.as_deref());
    }
}

#[tokio::test]
async fn what_was_settled_first_and_not_served_is_not_left_to_whoever_reads_the_chain() {
    for has_failed in [true, false] {
        let (market, books) = market().await;
        let app = market.app_with(market.layer(&market.chain.terms()).settle_first());
        let paid = market.paid(&app, Wrapper::V2, &Call::get("/report")).await;
        if !has_failed {
            market.chain.fail("settle", Fault::Lost);
            market.chain.fail("node", Fault::Says(503, Value::Null));
        }
        assert!(paid.header("x-status", "500").send(&app).await.status >= 500);
        market.chain.mend();
        assert_eq!(paid.send(&app).await.status, 409);
        assert_eq!(market.sales_and_runs(), (1, has_failed.into()));
        assert_eq!([Kind::Sale, Kind::Unanswered].map(|kind| count(&books, kind)), [1, 1]);
    }
}

#[tokio::test]
async fn a_call_that_was_taken_over_while_it_settled_first_runs_once() {
    let (market, books) = market().await;
    let app = market.app_with(market.layer(&market.chain.terms()).settle_first());
    let call = Call::post("/order", "one").header("idempotency-key", SECRET);
    let paid = market.paid(&app, Wrapper::V2, &call).await;
    let held = market.chain.hold_settle();
    let (stalled, ()) = tokio::join!(paid.clone().send(&app), async {
        let go = held.await;
        market.world.wait(21);
        market.world.serves(&app, paid.clone()).await;
        go.notify_one();
    });
    assert_refused(&stalled, Code::SettlementUnavailable);
    assert_eq!(market.sales_and_runs(), (1, 1));
    for _ in 0..20 {
        tokio::task::yield_now().await;
    }
    assert_eq!([Kind::Answered, Kind::Unanswered].map(|kind| count(&books, kind)), [1, 0]);
}

#[tokio::test]
async fn a_server_that_only_stalled_does_not_settle_what_was_asked_for_anew() {
    // The POST cannot run again, and the GET's authorization has too little time left for that.
    for (call, stall) in [(Call::post("/order", "one"), 21), (Call::get("/report"), 280)] {
        let market = Market::new().await;
        let (started, go) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
        let (starts, goes) = (started.clone(), go.clone());
        let stalls = async move || {
            starts.notify_one();
            goes.notified().await;
        };
        let app = market.world.app(stalls).layer(market.layer(&market.chain.terms()));
        let paid = market.paid(&app, Wrapper::V2, &call).await.header("idempotency-key", SECRET);
        let (stalled, ()) = tokio::join!(paid.clone().send(&app), async {
            started.notified().await;
            market.world.wait(stall);
            assert_eq!(paid.clone().send(&app).await.status, 402);
            go.notify_one();
        });
        assert_eq!((stalled.status, market.sales_and_runs()), (409, (0, 1)));
    }
}
