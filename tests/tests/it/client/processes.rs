//! Clients that share nothing but a store, as processes do, and that die at any step.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use ack_axum::client::{Client, ClientErrorKind as Kind, purchase_count, purchases};
use ack_axum::proto::Timestamp;
use ack_axum::store::{Claim, Claimed, Key, Lifetime, MemoryStore, Store, StoreError};
use ack_axum::{Agent, async_trait};
use axum::Router;
use bytes::Bytes;
use futures_util::future::join;

use super::kit::{DAY, Fate, Shop, alice, get, payment_id, per_day, status, url};

/// One process's view of a store. It dies right after a number of writes.
struct Mortal(Arc<MemoryStore>, AtomicI64);

impl Mortal {
    fn check(&self) -> Result<(), StoreError> {
        if self.1.load(Ordering::SeqCst) > 0 { Ok(()) } else { Err(StoreError::new("killed")) }
    }

    async fn write<T>(
        &self,
        step: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        self.check()?;
        let outcome = step.await;
        self.1.fetch_sub(1, Ordering::SeqCst);
        self.check().and(outcome)
    }
}

#[async_trait]
impl Store for Mortal {
    async fn mark(&self, key: Key, life: Lifetime) -> Result<bool, StoreError> {
        self.0.mark(key, life).await
    }

    async fn get(&self, key: Key, now: Timestamp) -> Result<Option<Bytes>, StoreError> {
        self.check()?;
        self.0.get(key, now).await
    }

    async fn put(&self, key: Key, value: Bytes, life: Lifetime) -> Result<(), StoreError> {
        self.write(self.0.put(key, value, life)).await
    }

    async fn swap(
        &self,
        key: Key,
        old: Option<Bytes>,
        new: Bytes,
        life: Lifetime,
    ) -> Result<bool, StoreError> {
        self.write(self.0.swap(key, old, new, life)).await
    }

    async fn claim(&self, claim: &Claim) -> Result<Claimed, StoreError> {
        self.0.claim(claim).await
    }

    async fn give_back(&self, claim: &Claim) -> Result<bool, StoreError> {
        self.0.give_back(claim).await
    }
}

fn process(s: &Shop, app: &Router, store: impl Store) -> (Agent, Client) {
    let agent = alice(s).store(store).build().unwrap();
    let budget = per_day("0.05 USD").per_payee("0.05 USD", DAY).unwrap();
    let client = Client::builder(&agent).transport(s.wire.to(app.clone())).wait_for_confirmation();
    (agent, client.custom_wallet(s.purse.clone(), budget).build().unwrap())
}

/// The budget has room for one payment, so a share that was lost or counted twice shows.
#[tokio::test(start_paused = true)]
async fn a_kill_after_any_write_costs_one_payment_one_share_and_one_entry() {
    for (uses, key) in [(1, None), (1, Some("mine")), (2, None)] {
        for writes in 1.. {
            let (s, store) = (Shop::new(), Arc::new(MemoryStore::new()));
            let app = s.selling(s.price().uses(uses).unwrap(), payment_id);
            let call = |client: &Client| {
                let request = client.post(url("/a"));
                key.iter()
                    .fold(request, |request, key| request.header("idempotency-key", *key))
                    .send()
            };
            let mortal = Arc::new(Mortal(store.clone(), writes.into()));
            drop(call(&process(&s, &app, mortal.clone()).1).await);
            let has_survived = mortal.1.swap(0, Ordering::SeqCst) > 0;

            let (agent, client) = process(&s, &app, store);
            let answer = call(&client).await.unwrap().text().await.unwrap();
            let orders = s.purse.orders();
            let paid: HashSet<_> =
                orders.iter().map(|order| order.quote().request().id()).collect();
            let booked = purchases(&agent, 0..9).await.unwrap().len();
            assert_eq!(
                (paid, booked, s.runs()),
                ([answer.as_str()].into(), 1, 1),
                "write {writes}"
            );
            assert_eq!(client.remaining_budget().await.unwrap()[0].to_string(), "0.00 USD");
            if has_survived {
                assert!(writes > 8);
                break;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_another_process_is_still_making_is_left_to_it() {
    let s = Shop::new();
    s.purse.then(Fate::Hang);
    let (first, second) = (s.client(s.stall()), s.client(s.stall()));
    let held_up = tokio::time::timeout(Duration::from_secs(60), get(&first, "/a"));
    let beside = async {
        tokio::time::sleep(Duration::from_secs(30)).await;
        status(&second, "/a").await
    };
    assert_eq!((join(held_up, beside).await.1, s.purse.payments()), (200, 2));
    let later = get(&second, "/a").await.unwrap();
    assert_eq!((later.purchase().unwrap().is_earlier(), s.purse.payments()), (true, 2));
}

#[tokio::test(start_paused = true)]
async fn processes_buy_one_pass_between_them() {
    let s = Shop::new();
    let app = s.selling(s.price().uses(9).unwrap(), payment_id);
    let clients = [(); 5].map(|()| s.client(app.clone()));
    let calls = clients.iter().map(|client| status(client, "/a"));
    assert_eq!(futures_util::future::join_all(calls).await, [200; 5]);
    assert_eq!(s.purse.payments(), 1);
}

#[tokio::test]
async fn an_order_that_has_not_ended_goes_to_no_other_wallet() {
    struct Named(Arc<super::kit::Purse>, &'static str);
    #[async_trait]
    impl ack_axum::client::Wallet for Named {
        async fn pay(
            &self,
            order: &ack_axum::client::Order,
        ) -> Result<ack_axum::proto::Token, ack_axum::client::PayError> {
            self.0.pay(order).await
        }

        fn name(&self) -> Option<&str> {
            Some(self.1)
        }
    }
    let s = Shop::new();
    let client = |name| {
        let wallet = Named(s.purse.clone(), name);
        s.builder(s.stall()).custom_wallet(wallet, per_day("1.00 USD")).build().unwrap()
    };
    s.purse.then(Fate::TimeOut);
    get(&client("first"), "/a").await.unwrap_err();
    let error = get(&client("second"), "/a").await.unwrap_err();
    assert!(error.kind() == Kind::PaymentPending && error.to_string().contains("first"), "{error}");
    assert_eq!((status(&client("first"), "/a").await, s.purse.orders().len()), (200, 2));
}

#[tokio::test]
async fn a_retention_forgets_old_receipts_and_keys_and_keeps_the_numbers() {
    let s = Shop::new();
    let client = s.builder(s.stall()).custom_wallet(s.purse.clone(), per_day("1.00 USD"));
    let client = client.retention(DAY).build().unwrap();
    for wait in [0, 86_399, 2] {
        s.wait(wait);
        client.get(url("/a")).header("idempotency-key", "one").send().await.unwrap();
        get(&client, "/b").await.unwrap();
    }
    assert_eq!(purchase_count(&s.buyer).await.unwrap(), 4);
    assert_eq!(purchases(&s.buyer, 0..9).await.unwrap().len(), 2);
    s.wait(86_401);
    client.get(url("/a")).header("idempotency-key", "one").send().await.unwrap();
    assert_eq!((s.purse.payments(), purchases(&s.buyer, 0..9).await.unwrap().len()), (5, 1));
}
