//! What an owner sees, and cutting an agent off.

use ack_services::account::Account;
use ack_services::payment::{OwnerAccount, Spender};
use ack_services::{ErrorKind, identity};
use serde_json::json;

use super::{account, agent, pay, running, send, settings, spent};
use crate::support::world::{World, text};

#[tokio::test]
async fn cutting_an_agent_off_stops_its_workers_and_their_held_payments_and_no_others() {
    let (world, _services) = running().await;
    let (other, _) = agent(&world, "50 USD", |grant| grant).await;
    let (agent, grant) = agent(&world, "50 USD", |grant| grant).await;
    let worker = agent.worker(&grant, |grant| grant).await.unwrap();
    let (order, others_order) = (world.order("11 USD").await, world.order("12 USD").await);
    assert_eq!(pay(&world, &worker, "1 USD").await, "paid");
    let held = send(&world, &worker, &order).await;
    send(&world, &other, &others_order).await;

    let spender = Spender::Agent(agent.did().clone());
    let cut_off = account(&world).cut_off(&spender).await.unwrap();
    assert!(cut_off.denied() == [text(&held["id"])] && cut_off.has_ordered(), "{cut_off:?}");
    assert_eq!(world.decide(&held, "approve").await.0, 409);
    let denied = send(&world, &worker, &order).await;
    assert_eq!([&denied["state"], &denied["code"]], ["denied", "allowance_cut_off"]);
    assert!(text(&denied["detail"]).contains("cut off"));
    let newcomer = agent.worker(&grant, |grant| grant).await.unwrap();
    for payer in [&agent, &worker, &newcomer] {
        assert_eq!(pay(&world, payer, "1 USD").await, "allowance_cut_off");
    }
    assert_eq!(send(&world, &other, &others_order).await["state"], "held");

    let all = account(&world).spending().await.unwrap();
    let seen: Vec<_> =
        all.iter().map(|it| (it.granted_by(), it.agent(), it.is_cut_off())).collect();
    let (owner, middle) = (world.buyer.did(), agent.did());
    assert_eq!(
        seen,
        [(owner, middle, true), (middle, worker.did(), true), (owner, other.did(), false)]
    );
    assert_eq!(spent(&world).await, ["1.00 USD", "1.00 USD", "12.00 USD"]);

    assert!(account(&world).restore(&spender).await.unwrap());
    assert!(!account(&world).restore(&spender).await.unwrap());
    assert_eq!(pay(&world, &worker, "1 USD").await, "paid");
}

#[tokio::test]
async fn a_grant_is_cut_off_before_its_first_use_and_by_its_owner_alone() {
    let world = World::new().await;
    let mut settings = settings(&world);
    settings["payments"]["allowances"] =
        json!({"owners": [{"did": world.buyer.did()}, {"did": world.shop.did()}]});
    let _services = world.start(settings).await;
    let (agent, grant) = agent(&world, "5 USD", |grant| grant).await;
    let spender = Spender::Grant(grant.leaf().id().into());
    assert!(!account(&world).cut_off(&spender).await.unwrap().has_ordered());

    let of = |party| OwnerAccount::new(party, world.service.did()).unwrap();
    assert_eq!(of(&agent).restore(&spender).await.unwrap_err().kind(), ErrorKind::Invalid);
    assert!(of(&agent).cut_off(&spender).await.is_err());
    assert!(!of(&world.shop).restore(&spender).await.unwrap());
    assert_eq!(pay(&world, &agent, "1 USD").await, "allowance_cut_off");

    account(&world).restore(&spender).await.unwrap();
    of(&world.shop).cut_off(&spender).await.unwrap();
    assert_eq!(pay(&world, &agent, "1 USD").await, "paid");
    assert!(of(&world.shop).spending().await.unwrap().is_empty());
    let unwritable = account(&world).cut_off(&Spender::Grant("a\0b".into())).await;
    assert_eq!(unwritable.unwrap_err().kind(), ErrorKind::Invalid);
}

#[tokio::test]
async fn an_owner_who_is_no_longer_pinned_reads_every_page() {
    let (world, _services) = running().await;
    let (agent, _) = agent(&world, "5 USD", |grant| grant).await;
    assert_eq!(pay(&world, &agent, "1 USD").await, "paid");
    let copies =
        "WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 199)
        INSERT INTO allowance_totals (link_key, currency, owner, agent, grant_id, links, spent)
        SELECT CAST(n AS TEXT), currency, owner, agent, grant_id, links, spent
        FROM allowance_totals, copies";
    world.place.run(copies).await;
    let _services = world.start(crate::support::world::settings()).await;
    assert_eq!(spent(&world).await.len(), 200);
}

#[tokio::test]
async fn a_held_payment_that_a_restore_brings_back_is_not_charged_once_it_is_cut_off() {
    let (world, _services) = running().await;
    let (agent, _) = agent(&world, "50 USD", |grant| grant).await;
    let order = world.order("11 USD").await;
    let held = send(&world, &agent, &order).await;
    // A restore takes the cut-offs from the former database, and the payments from the backup.
    let kept = "INSERT INTO allowance_cut_offs (owner, name, cut_off_at)
        SELECT owner, 'agent ' || agent, 0 FROM allowance_totals";
    world.place.run(kept).await;
    assert_eq!(world.decide(&held, "approve").await.0, 409);
    let denied = send(&world, &agent, &order).await;
    assert_eq!([&denied["state"], &denied["code"]], ["denied", "allowance_cut_off"]);
    assert_eq!(spent(&world).await, ["0.00 USD"]);
}

#[tokio::test]
async fn an_agent_that_another_owner_has_stopped_spends_no_allowance() {
    let (world, _services) = running().await;
    let (agent, grant) = agent(&world, "50 USD", |grant| grant).await;
    let worker = agent.worker(&grant, |grant| grant).await.unwrap();
    let (owner, service) = (world.stranger(), world.service.did());
    let consent = identity::grant(&owner, agent.did(), service).await.unwrap();
    identity::request_credential(&agent, service, &consent).await.unwrap();
    let held = send(&world, &worker, &world.order("11 USD").await).await;

    let owner = Account::new(&owner, service).unwrap();
    owner.stop(agent.did()).await.unwrap();
    for payer in [&agent, &worker] {
        assert_eq!(pay(&world, payer, "1 USD").await, "agent_stopped");
    }
    assert_eq!(world.decide(&held, "approve").await.0, 409);
    assert_eq!(world.balance(world.buyer.did()).await, "100.00 USD");
    owner.resume(agent.did()).await.unwrap();
    assert_eq!(pay(&world, &worker, "1 USD").await, "paid");
}
