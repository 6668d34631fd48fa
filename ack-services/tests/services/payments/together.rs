//! Orders that share a commit, and what may happen between an order's checks and its storing.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use ack_axum::proto::{PrivateKey, PublicKey, Signer};
use ack_axum::{Agent, BoxError, Trust, async_trait, sql};
use ack_services::payment::{Builder, Compliance, Payment, Rate, Rates, Rounding, Verdict};
use ack_services::rail::Ledger;
use ack_services::{Error, Operator, PaymentService, ReceiptService};
use axum::extract::Request;
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tower::ServiceExt;

use crate::operators::api;
use crate::support::world::{OPERATOR_KEY, World, settings, text};
use crate::support::{Place, did, money};

/// Long enough for a call that waits for nothing to end.
const A_WHILE: Duration = Duration::from_millis(300);

/// A euro costs a dollar. The rate is the last thing that an order asks for, and waits for the test.
#[derive(Clone)]
struct LateRate {
    asked: Arc<Semaphore>,
    told: Arc<Semaphore>,
}

#[async_trait]
impl Rates for LateRate {
    async fn rate(&self, _: &str, _: &str) -> Result<Option<Rate>, Error> {
        self.asked.add_permits(1);
        drop(self.told.acquire().await);
        Ok(Some("1 EUR = 1 USD".parse().unwrap()))
    }
}

impl LateRate {
    async fn start(world: &World) -> (Self, PaymentService) {
        let rate = Self { asked: Semaphore::new(0).into(), told: Semaphore::new(0).into() };
        let set_up = |service: Builder| {
            let service = service.rail(world.ledger.clone()).rates(rate.clone(), Rounding::Up);
            service.operator(Operator::new("treasury", OPERATOR_KEY))
        };
        let service = world.build(set_up).await;
        world.publish(service.router().merge(service.operator_router()));
        (rate, service)
    }

    /// Lets the orders pass their checks, does something meanwhile, and has all stored at once.
    async fn place(&self, world: &World, orders: &[Value], meanwhile: impl Future) -> Vec<Value> {
        let placing = join_all(orders.iter().map(|order| world.place_order(order)));
        let telling = async {
            self.asked.acquire_many(orders.len() as u32).await.unwrap().forget();
            meanwhile.await;
            self.told.close();
        };
        tokio::join!(placing, telling).0
    }
}

async fn hold_locks(world: &World) -> sql::Transaction {
    let database = sql::Database::open(&world.place.location).await.unwrap();
    database.lock(world.buyer.did().canonical()).await.unwrap()
}

#[tokio::test]
async fn orders_in_one_commit_spend_no_more_than_there_is_and_none_twice() {
    let world = World::new().await;
    let (rate, service) = LateRate::start(&world).await;
    let orders = join_all((0..13).map(|_| world.order("9 EUR"))).await;
    let answers = rate.place(&world, &[orders.clone(), orders.clone()].concat(), async {}).await;
    assert_eq!(answers.iter().map(|it| text(&it["id"])).collect::<HashSet<_>>().len(), 13);

    let (mut totals, mut receipts) = (HashSet::new(), HashSet::new());
    for order in &orders {
        let payment = world.outcome(order).await;
        if payment["code"] != "insufficient_funds" {
            totals.insert(
                service.payment(text(&payment["id"])).await.unwrap().day_total().to_string(),
            );
            receipts.insert(text(&payment["receipt"]).to_owned());
        }
    }
    assert_eq!([totals.len(), receipts.len()], [11, 11]);
    assert_eq!(world.balance(world.buyer.did()).await, "1.00 USD");
    assert_eq!(world.balance(world.shop.did()).await, "99.00 EUR");
    let day = &api(&world, "/totals").await.1["days"][0];
    assert_eq!((day["payments"].as_u64(), text(&day["paid"]["amount"])), (Some(11), "9900"));
}

#[tokio::test]
async fn an_order_that_the_database_refuses_fails_no_other() {
    let world = World::new().await;
    let (rate, _service) = LateRate::start(&world).await;
    world.place.run("CREATE UNIQUE INDEX once ON ledger_entries (currency, amount)").await;
    let orders = join_all(["1 EUR", "2 EUR", "2 EUR", "3 EUR"].map(|it| world.order(it))).await;
    let answers = rate.place(&world, &orders, async {}).await;
    let states: Vec<_> = answers.iter().map(|payment| text(&payment["state"])).collect();
    assert!(
        matches!(
            *states,
            ["paid", "paid", "pending", "paid"] | ["paid", "pending", "paid", "paid"]
        ),
        "{states:?}"
    );
    assert_eq!(world.balance(world.buyer.did()).await, "94.00 USD");
}

#[tokio::test]
async fn an_order_that_expires_before_it_is_stored_is_not_charged() {
    let world = World::new().await;
    let (rate, service) = LateRate::start(&world).await;
    let request = world.request(world.option("1 EUR"));
    let request = request.with_expires_at(world.shop.now() + Duration::from_secs(5));
    let expire = async { world.clock.advance(Duration::from_secs(6)) };
    let answers = rate.place(&world, &[world.order_for(&request).await], expire).await;
    assert_eq!(answers[0]["state"], "expired");
    let next = world.pay("2 EUR").await;
    assert_eq!(*service.payment(text(&next["id"])).await.unwrap().day_total(), money("2 USD"));
    assert_eq!(world.balance(world.buyer.did()).await, "98.00 USD");
}

#[tokio::test]
async fn a_payer_who_is_halted_before_the_order_is_stored_is_not_charged() {
    let world = World::new().await;
    let (rate, _service) = LateRate::start(&world).await;
    let stop = format!(
        "INSERT INTO agents (agent, owner, standing, changed_at) VALUES ('{}', '{}', 'stopped', 0)",
        world.buyer.did(),
        did("owner")
    );
    let answers = rate.place(&world, &[world.order("1 EUR").await], world.place.run(&stop)).await;
    assert_eq!([&answers[0]["state"], &answers[0]["code"]], ["denied", "agent_stopped"]);
    assert_eq!(world.balance(world.buyer.did()).await, "100.00 USD");
}

#[tokio::test]
async fn an_order_whose_payer_hangs_up_while_it_waits_for_the_lock_is_not_stored() {
    let world = World::new().await;
    let (rate, service) = LateRate::start(&world).await;
    let order = world.order("1 EUR").await.to_string();
    let mut request = Request::post(world.url("/payments")).body(order).unwrap();
    world.buyer.sign_request(&mut request).await.unwrap();
    let locks = hold_locks(&world).await;
    let call = tokio::spawn(service.router().oneshot(request));
    rate.asked.acquire().await.unwrap().forget();
    rate.told.close();
    tokio::time::sleep(A_WHILE).await;
    call.abort();
    call.await.unwrap_err();
    locks.rollback().await.unwrap();
    world.pay("2 EUR").await;
    assert_eq!(world.balance(world.buyer.did()).await, "98.00 USD");
}

#[tokio::test]
async fn a_refusal_waits_for_a_payment_that_is_being_stored() {
    let (world, mut for_others) = (World::new().await, settings());
    for_others["payments"]["payers"] = json!({"dids": [did("other")]});
    let in_euros = world.order("1 EUR").await;
    let unreadable = json!({"paymentRequestToken": "a.b.c", "paymentOptionId": "usd"});
    for (settings, order, status) in
        [(settings(), &in_euros, 422), (settings(), &unreadable, 422), (for_others, &in_euros, 403)]
    {
        let (_services, locks) = (world.start(settings).await, hold_locks(&world).await);
        let mut call = std::pin::pin!(world.call(&world.buyer, "/payments", order));
        timeout(A_WHILE, &mut call).await.unwrap_err();
        locks.rollback().await.unwrap();
        assert_eq!(call.await.0, status);
    }
}

/// Holds a payment that another connection can see.
struct HoldStored(sql::Database);

#[async_trait]
impl Compliance for HoldStored {
    async fn review(&self, payment: &Payment) -> Result<Verdict, Error> {
        let query = sqlx::query("SELECT 1 FROM payments WHERE id = $1").bind(payment.id());
        let found = query.fetch_optional(self.0.pool()).await.unwrap();
        Ok(found.map_or(Verdict::Allow, |_| Verdict::Hold("it is stored".into())))
    }
}

#[tokio::test]
async fn a_check_of_ones_own_is_asked_only_about_a_stored_payment() {
    let world = World::new().await;
    let check = HoldStored(sql::Database::open(&world.place.location).await.unwrap());
    world.build(|service| service.rail(world.ledger.clone()).compliance(check)).await;
    assert_eq!(world.pay("1 USD").await["state"], "held");
}

/// A key service, which answers a little later.
struct Elsewhere(PrivateKey);

#[async_trait]
impl Signer for Elsewhere {
    fn public_key(&self) -> PublicKey {
        self.0.public_key().clone()
    }

    async fn sign(&self, message: &[u8]) -> Result<Vec<u8>, BoxError> {
        tokio::time::sleep(Duration::from_millis(5)).await;
        self.0.sign(message).await
    }
}

/// Pays twice through a service with these parts, and checks that the register knows the receipts.
async fn pay_through(world: &World, ledger: &Ledger, receipts: ReceiptService) {
    let builder = PaymentService::builder(&world.service, &world.database, Trust::any());
    let service = builder.rail(ledger.clone()).receipts(&receipts).build().await.unwrap();
    world.publish(service.router().merge(receipts.router()));
    for _ in 0..2 {
        let receipt = json!({"receipt": world.pay("1 USD").await["receipt"]});
        assert_eq!(world.call(&world.shop, "/receipts/verify", &receipt).await.1["valid"], true);
    }
    assert_eq!(ledger.balances(world.shop.did()).await.unwrap(), [money("2 USD")]);
}

#[tokio::test]
async fn a_receipt_is_signed_elsewhere_after_the_charge_is_stored() {
    let world = World::new().await;
    let agent = Agent::builder(Elsewhere(world.key.clone())).origin(&world.origin);
    let agent = agent.clock(world.clock.clone()).allow_loopback().build().unwrap();
    let receipts = ReceiptService::open(&agent, &world.database).await.unwrap();
    pay_through(&world, &world.ledger, receipts).await;
}

#[tokio::test]
async fn a_register_in_another_database_gets_the_receipts() {
    let (world, place) = (World::new().await, Place::new().await);
    let receipts = ReceiptService::open(&world.service, &place.open().await).await.unwrap();
    pay_through(&world, &world.ledger, receipts).await;
}

#[tokio::test]
async fn a_ledger_in_another_database_is_the_one_that_is_charged() {
    let (world, place) = (World::new().await, Place::new().await);
    let ledger = Ledger::open(&place.open().await).await.unwrap();
    ledger.deposit("opening", world.buyer.did(), &money("5 USD")).await.unwrap();
    let receipts = ReceiptService::open(&world.service, &world.database).await.unwrap();
    pay_through(&world, &ledger, receipts).await;
    assert_eq!(world.balance(world.buyer.did()).await, "100.00 USD");
}
