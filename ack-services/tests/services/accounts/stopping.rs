//! An owner stops its agent.

use std::sync::Arc;

use ack_axum::async_trait;
use ack_axum::grant::NewGrant;
use ack_services::Error;
use ack_services::account::{AccountService, Standing};
use ack_services::identity::{Renewal, grant, named_grant};
use ack_services::rail::{Ledger, Outcome, Rail, Transfer};
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::{account, buy, by_credential, enrol, enrolled, present, refused};
use crate::support::money;
use crate::support::world::{CACHE, World, key, settings, text};

#[tokio::test]
async fn a_stopped_agent_moves_no_money_until_its_owner_resumes_it() {
    let (world, _services, owner) = enrolled().await;
    let (agent, provider) = (world.buyer.did(), [world.service.did().clone()]);
    let spare = grant(&owner, agent, &provider[0]).await.unwrap();
    assert_eq!(buy(&world).await, "paid");
    let held = world.pay("11 USD").await;

    let stopped = account(&world, &owner).stop(agent).await.unwrap();
    assert!(stopped.denied() == [text(&held["id"])] && stopped.charging().is_empty());
    assert_eq!(buy(&world).await, "agent_stopped");
    assert_eq!(world.decide(&held, "approve").await.0, 409);
    for other in [&world.buyer, &world.shop, &owner] {
        refused(enrol(&world, other).await, "is stopped");
    }
    refused(present(&world, &spare).await, "is stopped");
    refused(Renewal::new(&world.buyer).now().await, "is stopped");
    let own = account(&world, &world.buyer);
    refused(own.ask_payout("a", &money("1 USD"), "elsewhere").await, "is stopped");
    refused(own.resume(agent).await, "as no agent of");
    refused(own.release(agent).await, "as no agent of");
    assert_eq!(own.balances().await.unwrap(), [money("99 USD")]);
    world.clock.advance(CACHE);
    let shown = world.buyer.credential().unwrap();
    refused(world.shop.verify_credential(&shown, &provider).await, "revoked");

    account(&world, &owner).resume(agent).await.unwrap();
    assert_eq!(buy(&world).await, "credential_revoked");
    enrol(&world, &owner).await.unwrap();
    assert_eq!(buy(&world).await, "paid");
}

#[tokio::test]
async fn an_owner_sees_and_stops_its_own_agents_alone() {
    let (world, _services, owner) = enrolled().await;
    let (agent, mine) = (world.buyer.did(), account(&world, &owner));
    let consent = named_grant(&owner, agent, world.service.did(), " buyer ").await.unwrap();
    present(&world, &consent).await.unwrap();
    enrol(&world, &owner).await.unwrap();
    let [listed] = &mine.agents().await.unwrap()[..] else { panic!() };
    assert_eq!((listed.did(), listed.name()), (agent, Some("buyer")));
    assert!(listed.to_string().contains("100.00 USD  credential until 2"), "{listed}");

    let theirs = account(&world, &world.shop);
    assert!(theirs.agents().await.unwrap().is_empty());
    refused(theirs.stop(agent).await, "as no agent of");
    refused(theirs.set_name(agent, "mine").await, "as no agent of");
    refused(mine.set_name(agent, "did:web:a").await, "without a colon");
    assert_eq!(buy(&world).await, "paid");

    let copies =
        "WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 200)
        INSERT INTO agents (agent, owner, standing, changed_at)
        SELECT 'did:web:a' || CAST(n AS TEXT), owner, 'stopped', 0 FROM agents, copies";
    world.place.run(copies).await;
    let all = mine.agents().await.unwrap();
    assert_eq!(all.iter().filter(|it| it.standing() == Standing::Stopped).count(), 200);
    assert_eq!(all.len(), 201);
}

#[tokio::test]
async fn a_stop_also_ends_allowances_and_refunds() {
    let mut world = World::new().await;
    let (owner, own_key, workers_key) = (world.stranger(), key(), key());
    world.buyer = world.agent(own_key.clone()).build().unwrap();
    for (reference, holder) in [("a", &owner), ("b", &world.buyer), ("c", &world.shop)] {
        world.ledger.deposit(reference, holder.did(), &money("9 USD")).await.unwrap();
    }
    let mut settings = settings();
    settings["payments"]["allowances"] = json!({"any_did_key": true});
    let _services = world.start(settings).await;
    enrol(&world, &owner).await.unwrap();
    let allowance = |to: &ack_axum::Agent, key: &ack_axum::proto::PrivateKey| {
        NewGrant::to(to.did(), key.public_key()).allowance(&world.origin, &money("5 USD"))
    };
    let worker = world.agent(workers_key.clone()).build().unwrap();
    let of_agent = world.buyer.issue_grant(&allowance(&worker, &workers_key)).await.unwrap();
    worker.hold_grant(of_agent).unwrap();
    let of_owner = owner.issue_grant(&allowance(&world.buyer, &own_key)).await.unwrap();
    std::mem::swap(&mut world.buyer, &mut world.shop);
    let sale = world.pay("1 USD").await;
    std::mem::swap(&mut world.buyer, &mut world.shop);

    account(&world, &owner).stop(world.buyer.did()).await.unwrap();
    let refund = format!("/payments/{}/refund", text(&sale["id"]));
    assert_eq!(world.call(&world.buyer, &refund, &json!({})).await.1["code"], "agent_stopped");
    let order = world.order("1 USD").await;
    assert_eq!(world.call(&worker, "/payments", &order).await.1["code"], "agent_stopped");
    world.buyer.hold_grant(of_owner).unwrap();
    assert_eq!(buy(&world).await, "allowance_cut_off");
    account(&world, &owner).resume(world.buyer.did()).await.unwrap();
    assert_eq!(buy(&world).await, "paid");

    // The worker has no credential, and is known by what it has spent.
    refused(account(&world, &world.buyer).stop(worker.did()).await, "as no agent of");
    world.call(&worker, "/payments", &order).await;
    account(&world, &world.buyer).stop(worker.did()).await.unwrap();
    let order = world.order("1 USD").await;
    assert_eq!(world.call(&worker, "/payments", &order).await.1["code"], "allowance_cut_off");
}

/// A ledger that charges only once it has been told to give up.
#[derive(Clone)]
struct Late {
    ledger: Ledger,
    has_begun: Arc<Notify>,
    may_go_on: Arc<Notify>,
}

#[async_trait]
impl Rail for Late {
    fn name(&self) -> &str {
        "late"
    }

    async fn currencies(&self, transfer: &Transfer) -> Result<Vec<String>, Error> {
        self.ledger.currencies(transfer).await
    }

    async fn execute(&self, transfer: &Transfer) -> Result<Outcome, Error> {
        self.has_begun.notify_one();
        self.may_go_on.notified().await;
        self.may_go_on.notify_one();
        self.ledger.execute(transfer).await
    }

    async fn abandon(&self, transfer: &Transfer) -> Result<(), Error> {
        self.ledger.abandon(transfer).await.inspect(|()| self.may_go_on.notify_one())
    }
}

#[tokio::test]
async fn a_charge_that_is_under_way_does_not_land_after_the_answer() {
    let (world, services, owner) = enrolled().await;
    services.shut_down().await;
    let (has_begun, may_go_on) = Default::default();
    let rail = Late { ledger: world.ledger.clone(), has_begun, may_go_on };
    let payments = world.build(|service| service.rail(rail.clone())).await;
    let accounts = AccountService::open(&world.service, &world.database).await.unwrap();
    world.publish(payments.router().merge(accounts.payments(&payments).router()));

    let order = world.order("1 USD").await;
    let stop = async {
        rail.has_begun.notified().await;
        account(&world, &owner).stop(world.buyer.did()).await.unwrap()
    };
    let (_, stopped) = tokio::join!(world.place_order(&order), stop);
    assert_eq!(stopped.denied().len() + stopped.charging().len(), 1);
    let payment = world.outcome(&order).await;
    assert_eq!([&payment["state"], &payment["code"]], ["failed", "agent_stopped"]);
    assert_eq!(world.balance(world.buyer.did()).await, "100.00 USD");
}

#[tokio::test]
async fn a_payment_service_apart_from_the_provider_learns_the_owner_and_asks_before_approving() {
    let mut provider = World::new().await;
    let _identity = provider.start(json!({"identity": {}})).await;
    let world = World::with_clock(provider.clock.clone()).await;
    let mut settings = by_credential(&provider);
    settings["identity"] = Value::Null;
    let (_services, owner) = (world.start(settings).await, world.stranger());
    provider.buyer = world.buyer.clone();
    enrol(&provider, &owner).await.unwrap();
    let (agent, held) = (world.buyer.did(), world.pay("11 USD").await);

    account(&provider, &owner).stop(agent).await.unwrap();
    world.clock.advance(CACHE);
    let (status, problem) = world.decide(&held, "approve").await;
    assert!(status == 409 && text(&problem["detail"]).contains("revoked"), "{problem}");

    account(&provider, &owner).release(agent).await.unwrap();
    enrol(&provider, &world.shop).await.unwrap();
    assert_eq!(buy(&world).await, "paid");
    account(&world, &owner).stop(agent).await.unwrap();
    assert_eq!(buy(&world).await, "agent_stopped");
    assert_eq!(world.balance(agent).await, "99.00 USD");
}
