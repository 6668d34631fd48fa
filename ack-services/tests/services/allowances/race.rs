//! Many workers at once, on two payment services with one database.

use std::sync::Arc;

use ack_axum::Agent;
use ack_services::Services;
use ack_services::payment::Spender;
use tokio::task::JoinSet;

use super::{account, agent, outcome, running, send, settings, spent};
use crate::support::world::{World, read};
use crate::support::{listen, money, serve};

/// Each has its own connections, and an address of its own beside the origin.
async fn two_services(world: &World) -> ([String; 2], [Services; 2]) {
    let services = [world.start(settings(world)).await, world.open(settings(world)).await];
    let (listener, second) = listen().await;
    serve(listener, services[1].router());
    ([world.origin.clone(), second], services)
}

/// Each worker sends three orders at once, each of them to both services.
async fn race(
    world: &Arc<World>,
    addresses: &[String; 2],
    workers: &[Agent],
    amount: &str,
) -> JoinSet<String> {
    let mut orders = Vec::new();
    for worker in workers.iter().cycle().take(3 * workers.len()) {
        let order = world.order(amount).await;
        let first = world.signed(worker, &addresses[0], "/payments", &order).await;
        let second = world.signed(worker, &addresses[1], "/payments", &order).await;
        orders.push((world.clone(), worker.clone(), order, first, second));
    }
    (orders.into_iter())
        .map(|(world, worker, order, first, second)| async move {
            let (first, second) = tokio::join!(read(first), read(second));
            assert!(
                [first.0, second.0].iter().all(|it| matches!(it, 200 | 202 | 422)),
                "{first:?} {second:?}"
            );
            outcome(&send(&world, &worker, &order).await).to_owned()
        })
        .collect()
}

async fn twenty_workers(world: &World, in_all: &str, each: &str) -> (Agent, Vec<Agent>) {
    let ((agent, grant), mut workers) = (agent(world, in_all, |grant| grant).await, Vec::new());
    for _ in 0..20 {
        workers.push(agent.worker(&grant, |grant| grant.max_total(&money(each))).await.unwrap());
    }
    (agent, workers)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn twenty_workers_on_two_services_never_pass_their_owners_allowance() {
    let world = Arc::new(World::new().await);
    let (addresses, _services) = two_services(&world).await;
    let (_, workers) = twenty_workers(&world, "25 USD", "2 USD").await;
    let outcomes = race(&world, &addresses, &workers, "1 USD").await.join_all().await;
    let count = |wanted: &str| outcomes.iter().filter(|outcome| *outcome == wanted).count();
    assert_eq!((count("paid"), count("allowance_exceeded")), (25, 35));
    assert_eq!(world.balance(world.buyer.did()).await, "75.00 USD");
    let totals: Vec<_> = spent(&world).await.iter().map(|total| money(total)).collect();
    assert!(totals[1..].iter().all(|total| *total <= money("2 USD")));
    let of_workers = totals[1..].iter().try_fold(money("0 USD"), |sum, it| sum.checked_add(it));
    assert_eq!([totals[0].clone(), of_workers.unwrap()], [money("25 USD"), money("25 USD")]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn no_order_that_races_with_a_cut_off_stays_held() {
    let world = Arc::new(World::new().await);
    let (addresses, _services) = two_services(&world).await;
    let (agent, workers) = twenty_workers(&world, "1000 USD", "33 USD").await;
    let mut racing = race(&world, &addresses, &workers[..8], "11 USD").await;
    racing.join_next().await.unwrap().unwrap();
    let cut_off = account(&world).cut_off(&Spender::Agent(agent.did().clone())).await.unwrap();
    racing.join_all().await;
    assert!(!cut_off.denied().is_empty());
    assert_eq!(spent(&world).await[0], "0.00 USD");
}

/// A refusal of the agent's next try waits for that lock, and knows no owner.
#[tokio::test]
async fn a_payment_is_stored_under_its_agents_lock_too() {
    let (world, _services) = running().await;
    let ((agent, _), order) = (agent(&world, "5 USD", |it| it).await, world.order("1 USD").await);
    let database = ack_axum::sql::Database::open(&world.place.location).await.unwrap();
    let lock = database.lock(agent.did().canonical()).await.unwrap();
    let mut paying = std::pin::pin!(send(&world, &agent, &order));
    tokio::time::timeout(std::time::Duration::from_millis(500), &mut paying).await.unwrap_err();
    lock.rollback().await.unwrap();
    assert_eq!(outcome(&paying.await), "paid");
}
