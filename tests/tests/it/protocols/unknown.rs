//! A settlement that gets no clear answer is found out, and is never a new 402 meanwhile.

use ack_axum::Code;
use ack_axum::evm::Reason;
use axum::Router;
use serde_json::json;

use super::kit::*;

const DOWN: Fault = Fault::Says(503, serde_json::Value::Null);

/// Sends a payment with a secret, while `settle` and the node misbehave.
async fn left_open(market: &Market, app: &Router, settle: Fault) -> (Cheque, Call) {
    let call = Call::post("/order", "one").header("idempotency-key", SECRET);
    let cheque = market.cheque(app, &call).await;
    let paid = cheque.on(Wrapper::V2, &call);
    market.chain.fail("settle", settle);
    market.chain.fail("node", DOWN);
    assert_refused(&paid.clone().send(app).await, Code::SettlementUnavailable);
    (cheque, paid)
}

#[tokio::test]
async fn a_lost_settlement_is_found_on_the_chain_and_served_at_once() {
    let market = Market::new().await;
    let (app, call) = (market.app(), Call::get("/report"));
    market.chain.fail("settle", Fault::Lost);
    let cheque = market.cheque(&app, &call).await;
    let served = market.world.serves(&app, cheque.on(Wrapper::V2, &call)).await;
    let told = decode(&served.header("payment-response"));
    assert_eq!(told["transaction"], json!(cheque.authorization().nonce()));
    assert_eq!((market.sales_and_runs(), market.chain.calls("settle")), ((1, 1), 1));
}

#[tokio::test]
async fn it_is_still_found_hours_later_by_another_server() {
    let market = Market::new().await;
    let (_, paid) = left_open(&market, &market.app(), Fault::Lost).await;
    assert_refused(&paid.clone().send(&market.app()).await, Code::SettlementUnavailable);
    market.chain.mend();
    market.world.wait(20 * 3600);
    assert_eq!(paid.send(&market.app()).await.status, 200);
    assert_eq!(market.sales_and_runs(), (1, 1));
}

#[tokio::test]
async fn one_that_never_reached_the_chain_is_sent_again() {
    let market = Market::new().await;
    let app = market.app();
    let pending = json!({"success": false, "errorReason": "settlement_pending"});
    let (_, paid) = left_open(&market, &app, Fault::Says(200, pending)).await;
    market.chain.mend();
    assert_eq!(paid.send(&app).await.status, 200);
    assert_eq!(market.sales_and_runs(), (1, 1));
}

#[tokio::test]
async fn one_that_expired_unused_is_asked_for_anew() {
    let market = Market::new().await;
    let app = market.app();
    let (_, paid) = left_open(&market, &app, DOWN).await;
    market.chain.mend();
    // A transaction that is on its way could still land, though the facilitator now refuses.
    market.world.wait(299);
    assert_refused(&paid.clone().send(&app).await, Code::SettlementUnavailable);
    market.world.wait(1);
    assert_eq!(reason(Wrapper::V2, &paid.send(&app).await), Reason::VALID_BEFORE.as_str());
    assert_eq!(market.sales_and_runs(), (0, 1));
}

#[tokio::test]
async fn a_cancelled_nonce_is_no_payment() {
    let market = Market::new().await;
    let app = market.app();
    let (cheque, paid) = left_open(&market, &app, DOWN).await;
    market.chain.mend();
    market.chain.cancel(&cheque.authorization());
    assert_eq!(reason(Wrapper::V2, &paid.send(&app).await), Reason::NONCE_USED.as_str());
}

#[tokio::test]
async fn a_nonce_that_went_to_a_smaller_transfer_is_no_payment() {
    let market = Market::new().await;
    let app = market.app();
    let (cheque, paid) = left_open(&market, &app, DOWN).await;
    market.chain.mend();
    market.chain.cash(&market.authorization(1, 300, cheque.authorization().nonce()));
    assert_eq!(reason(Wrapper::V2, &paid.send(&app).await), Reason::NONCE_USED.as_str());
}

#[tokio::test]
async fn a_transfer_is_told_from_its_neighbours_in_either_order_of_logs() {
    use super::kit::chain::Log::{Moved, OtherUse, Use};
    let (all, little) = (Moved(PRICE), Moved(1));
    for (logs, status) in [
        (&[all, Use][..], 200),
        (&[OtherUse, little, Use, all], 200),
        (&[all, Use, little, OtherUse], 200),
        (&[OtherUse, all, Use, little], 402),
        (&[little, Use, all, OtherUse], 402),
        (&[little, Use, all], 503),
        (&[Use], 503),
    ] {
        let market = Market::new().await;
        let (app, call) = (market.app(), Call::get("/report"));
        let cheque = market.cheque(&app, &call).await;
        let held = market.chain.hold_settle();
        let (seen, ()) = tokio::join!(cheque.on(Wrapper::V2, &call).send(&app), async {
            let go = held.await;
            market.chain.take_with(&cheque.authorization(), logs);
            go.notify_one();
        });
        assert_eq!(seen.status, status, "{logs:?}");
    }
}

#[tokio::test]
async fn a_node_of_another_chain_is_not_believed() {
    let market = Market::new().await;
    let base = ack_axum::evm::Chain::base().usdc();
    let terms = base.clone().pay_to(SELLER).unwrap().facilitator(&market.chain.url).unwrap();
    let app =
        market.app_with(market.layer(&terms.node(&format!("{}/node", market.chain.url)).unwrap()));
    let mut cheque = market.cheque(&app, &Call::get("/report")).await;
    cheque.signed = market.buyer.authorize(&base, cheque.authorization());
    let paid = cheque.on(Wrapper::Mpp, &Call::get("/report"));
    market.chain.fail("settle", DOWN);
    assert_refused(&paid.clone().send(&app).await, Code::SettlementUnavailable);
    market.world.wait(600);
    assert_refused(&paid.send(&app).await, Code::SettlementUnavailable);
}

#[tokio::test]
async fn without_a_node_only_a_facilitator_that_names_the_transaction_ends_the_doubt() {
    let market = Market::new().await;
    let app = market.app_with(market.layer(&market.chain.terms_without_node()));
    let (cheque, paid) = left_open(&market, &app, Fault::Lost).await;
    market.chain.mend();
    assert_refused(&paid.clone().send(&app).await, Code::SettlementUnavailable);

    let (reason, hash) = (Reason::NONCE_USED, cheque.authorization().nonce());
    let named = json!({"success": false, "errorReason": reason.as_str(), "transaction": hash});
    market.chain.fail("settle", Fault::Says(200, named));
    assert_eq!(paid.send(&app).await.status, 200);
    assert_eq!(market.sales_and_runs(), (1, 1));
}
