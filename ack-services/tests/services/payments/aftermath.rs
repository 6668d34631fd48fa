//! From the charge on: unknown outcomes, callbacks and refunds.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ack_axum::{Code, async_trait};
use ack_services::payment::{Action, Listing, State};
use ack_services::rail::{Ledger, Outcome, Rail, Transfer};
use ack_services::{Error, ErrorKind};
use axum::http::StatusCode;
use axum::{Json, Router, routing};
use serde_json::{Value, json};

use crate::support::world::{CACHE, World, text};
use crate::support::{eventually, listen, money, serve};

/// The ledger behind a connection that is down: before the charge, or after it.
#[derive(Clone)]
struct FlakyRail {
    ledger: Ledger,
    is_down: Arc<AtomicBool>,
    charges_first: bool,
}

#[async_trait]
impl Rail for FlakyRail {
    fn name(&self) -> &str {
        "flaky"
    }

    async fn currencies(&self, transfer: &Transfer) -> Result<Vec<String>, Error> {
        self.ledger.currencies(transfer).await
    }

    async fn execute(&self, transfer: &Transfer) -> Result<Outcome, Error> {
        if !self.is_down.load(SeqCst) {
            return self.ledger.execute(transfer).await;
        }
        if self.charges_first {
            self.ledger.execute(transfer).await?;
        }
        Err(Error::new(ErrorKind::Unavailable, "the line is down"))
    }

    async fn abandon(&self, transfer: &Transfer) -> Result<(), Error> {
        self.ledger.abandon(transfer).await
    }

    async fn write_off(&self, transfer: &Transfer) -> Result<(), Error> {
        if self.charges_first {
            return Err(Error::new(ErrorKind::Conflict, format!("{} has begun", transfer.id())));
        }
        Ok(())
    }
}

fn flaky_rail(world: &World, charges_first: bool) -> FlakyRail {
    FlakyRail { ledger: world.ledger.clone(), is_down: Arc::new(true.into()), charges_first }
}

#[tokio::test]
async fn an_unknown_outcome_stays_pending_until_it_is_reconciled() {
    let world = World::new().await;
    let rail = flaky_rail(&world, true);
    let service = world.build(|service| service.rail(rail.clone())).await;
    let order = world.order("1 USD").await;
    let (status, payment) = world.call(&world.buyer, "/payments", &order).await;
    assert_eq!((status, text(&payment["state"])), (202, "pending"));
    let exceptions = async || service.payments(Listing::Exceptions, None, 9).await.unwrap();
    let exception = eventually("an exception", async || exceptions().await.pop()).await;
    assert_eq!(exception.exception(), Some("charging: the line is down"));

    let refusal = service.decide(exception.id(), Action::WriteOff, "treasury", "").await;
    assert!(refusal.unwrap_err().to_string().contains("has begun"));

    // Neither the quote's end nor the payer's wish makes it "not charged".
    world.clock.advance(Duration::from_secs(3600));
    let cancel = format!("/payments/{}/cancel", exception.id());
    assert_eq!(world.call(&world.buyer, &cancel, &json!({})).await.1["state"], "pending");
    rail.is_down.store(false, SeqCst);
    world.verify(&world.outcome(&order).await["receipt"]).await.unwrap();
    assert_eq!(world.balance(world.buyer.did()).await, "99.00 USD");
    assert!(exceptions().await.is_empty());
}

#[tokio::test]
async fn a_rail_that_comes_back_after_the_quote_has_expired_charges_nothing() {
    let world = World::new().await;
    let rail = flaky_rail(&world, false);
    let service = world.build(|service| service.rail(rail.clone())).await;
    let order = world.order("1 USD").await;
    world.place_order(&order).await;
    let exception = async || service.payments(Listing::Exceptions, None, 1).await.unwrap().pop();
    eventually("an exception", exception).await;
    world.clock.advance(Duration::from_secs(900));
    rail.is_down.store(false, SeqCst);
    let payment = world.outcome(&order).await;
    assert_eq!([&payment["state"], &payment["detail"]], ["failed", "the quote expired"]);
    assert_eq!(world.balance(world.buyer.did()).await, "100.00 USD");
}

#[tokio::test]
async fn an_operator_can_write_off_only_what_the_rail_cannot_tell() {
    let world = World::new().await;
    let rail = flaky_rail(&world, false);
    let service = world.build(|service| service.rail(rail.clone())).await;
    let order = world.order("1 USD").await;
    let stuck = world.place_order(&order).await;
    let write_off = async |payment: &Value| {
        service.decide(text(&payment["id"]), Action::WriteOff, "treasury", "").await
    };
    eventually("an exception", async || write_off(&stuck).await.ok()).await;
    rail.is_down.store(false, SeqCst);
    assert_eq!(write_off(&world.pay("2 USD").await).await.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(world.outcome(&order).await["state"], "failed");
    assert_eq!(world.balance(world.buyer.did()).await, "98.00 USD");
}

#[tokio::test]
async fn the_rail_does_not_hear_of_a_write_off_that_does_not_apply() {
    let world = World::new().await;
    let rail = flaky_rail(&world, true);
    rail.is_down.store(false, SeqCst);
    let service = world.build(|service| service.rail(rail)).await;
    let paid = world.pay("1 USD").await;
    let error = service.decide(text(&paid["id"]), Action::WriteOff, "treasury", "").await;
    assert!(error.unwrap_err().to_string().contains("nothing to write off"));
}

#[tokio::test]
async fn a_callback_is_repeated_with_growing_waits_until_it_is_taken() {
    let (world, services) = World::running().await;
    let (posts, (listener, url)) = (Arc::new(Mutex::new(Vec::new())), listen().await);
    let (seen, shop) = (posts.clone(), world.shop.clone());
    let take = async move |Json(body): Json<Value>| {
        let mut seen = seen.lock().unwrap();
        seen.push((shop.now().unix(), body));
        if seen.len() < 4 { StatusCode::BAD_GATEWAY } else { StatusCode::OK }
    };
    serve(listener, Router::new().route("/", routing::post(take)));
    let request = world.request(world.option("1 USD")).with_service_callback(url);
    let payment = world.outcome(&world.order_for(&request).await).await;
    assert_eq!(payment["state"], "paid");
    let path = format!("/{}", text(&payment["id"]));
    eventually("the delivery", async || {
        world.clock.advance(Duration::from_secs(1));
        (world.operate(&path, &Value::Null).await.1["step"] == "paid").then_some(())
    })
    .await;
    services.shut_down().await;
    let posts = posts.lock().unwrap();
    assert!(posts.iter().all(|(_, body)| *body == json!({"receipt": payment["receipt"]})));
    assert!(posts.len() >= 4 && posts[3].0 - posts[0].0 >= 1 + 2 + 4, "{posts:?}");
}

#[tokio::test]
async fn a_callback_that_the_fetcher_refuses_is_given_up_and_shown_to_operators() {
    let (world, _services) = World::running().await;
    let request = world
        .request(world.option("1 USD"))
        .with_service_callback(world.origin.replace("http", "ftp"));
    let payment = world.outcome(&world.order_for(&request).await).await;
    let listed = async || {
        world.operate("?list=exceptions", &Value::Null).await.1["payments"].get(0).cloned()
    };
    let exception = eventually("an exception", listed).await;
    assert_eq!([&exception["id"], &exception["step"]], [&payment["id"], &json!("paid")]);
    world.decide(&payment, "dismiss").await;
    assert_eq!(listed().await, None);
}

#[tokio::test]
async fn the_recipient_alone_refunds_once_and_the_receipt_is_revoked() {
    let (world, _services) = World::running().await;
    let (kept, order) = (world.pay("3 USD").await, world.order("1 USD").await);
    let payment = world.outcome(&order).await;
    world.verify(&payment["receipt"]).await.unwrap();
    let (refund, nothing) = (format!("/payments/{}/refund", text(&payment["id"])), json!({}));
    assert_eq!(world.call(&world.buyer, &refund, &nothing).await.0, 404);
    for _ in 0..2 {
        assert_eq!(world.call(&world.shop, &refund, &nothing).await.0, 200);
        let after = world.outcome(&order).await;
        assert_eq!([&after["state"], &after["receipt"]], [&json!("refunded"), &Value::Null]);
    }
    assert_eq!(world.balance(world.buyer.did()).await, "97.00 USD");
    world.clock.advance(CACHE);
    assert_eq!(world.verify(&payment["receipt"]).await.unwrap_err().code(), Code::ReceiptRevoked);
    world.verify(&kept["receipt"]).await.unwrap();

    let held = world.pay("11 USD").await;
    let refund = format!("/payments/{}/refund", text(&held["id"]));
    assert_eq!(world.call(&world.shop, &refund, &nothing).await.0, 409);
}

#[tokio::test]
async fn a_refund_that_fails_leaves_the_receipt_good_and_can_be_tried_again() {
    let (world, services) = World::running().await;
    let order = world.order("1 USD").await;
    let payment = world.outcome(&order).await;
    world.ledger.withdraw("payout", world.shop.did(), &money("1 USD")).await.unwrap();
    world.decide(&payment, "refund").await;
    assert_eq!(world.outcome(&order).await, payment);
    let stored = services.payments().unwrap().payment(text(&payment["id"])).await.unwrap();
    assert_eq!(stored.state(), State::Paid);
    assert!(stored.exception().unwrap().starts_with("the refund failed: the balance is too low"));
    world.verify(&payment["receipt"]).await.unwrap();

    world.ledger.deposit("back", world.shop.did(), &money("1 USD")).await.unwrap();
    world.decide(&payment, "refund").await;
    assert_eq!(world.outcome(&order).await["state"], "refunded");
    assert_eq!(world.balance(world.buyer.did()).await, "100.00 USD");
}
