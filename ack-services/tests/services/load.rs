//! Many callers at once, and the ways to reach PostgreSQL.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use ack_axum::books::{Books, Kind, Query, SqlBooks};
use ack_axum::client::{Budget, Client};
use ack_axum::store::MemoryStore;
use ack_axum::{AckIdLayer, AckPayLayer, PaidReceipt, Price, Trust};
use ack_services::{Database, Services};
use axum::Router;
use axum::extract::Request;
use axum::routing::get;
use tokio::task::JoinSet;
use tower::ServiceExt;

use crate::support::world::{World, key, settings};
use crate::support::{env, listen, money, serve};

/// `tests/interop/run services` runs this through PgBouncer too.
#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn purchases_through_two_instances_are_each_charged_served_and_booked_once() {
    const BUYERS: usize = 8;
    const CALLS: usize = 5;
    let world = World::new().await;
    let instances = [world.open(settings()).await, world.open(settings()).await];
    let routers = instances.each_ref().map(Services::router).into_iter().cycle();
    let routers = Arc::new(Mutex::new(routers));
    world.publish(Router::new().fallback(async move |request: Request| {
        let instance = routers.lock().unwrap().next().unwrap();
        instance.oneshot(request).await
    }));

    let (listener, origin) = listen().await;
    let books = SqlBooks::open(&world.place.location).await.unwrap();
    let shop = world.agent(key()).origin(&origin).books(books.clone()).build().unwrap();
    let served = Arc::new(Mutex::new(Vec::new()));
    let log = served.clone();
    let sell =
        async move |paid: PaidReceipt| log.lock().unwrap().push(paid.request_id().to_owned());
    let price = Price::new("0.05 USD", world.service.did()).unwrap();
    let app = Router::new().route("/{n}", get(sell).route_layer(AckPayLayer::new(&shop, price)));
    serve(
        listener,
        app.layer(AckIdLayer::new(&shop, Trust::any())).merge(ack_axum::well_known(&shop)),
    );

    let mut buying = JoinSet::new();
    for _ in 0..BUYERS {
        let (buyer, origin) = (world.stranger(), origin.clone());
        world.ledger.deposit(buyer.did().as_str(), buyer.did(), &money("1 USD")).await.unwrap();
        let client =
            Client::builder(&buyer).wallet(&world.origin, Budget::per_day("1 USD").unwrap());
        let client = client.build().unwrap();
        buying.spawn(async move {
            for n in 0..CALLS {
                assert_eq!(client.get(format!("{origin}/{n}")).send().await.unwrap().status(), 200);
            }
            buyer
        });
    }
    for buyer in buying.join_all().await {
        assert_eq!(world.balance(buyer.did()).await, "0.75 USD");
    }
    assert_eq!(world.balance(shop.did()).await, "2.00 USD");
    let sales = books.read(&Query::new().of_kinds([Kind::Sale])).await.unwrap();
    let served = served.lock().unwrap();
    let distinct: HashSet<_> = served.iter().collect();
    assert_eq!([served.len(), distinct.len(), sales.len()], [BUYERS * CALLS; 3]);
}

#[tokio::test]
async fn a_payer_with_money_pays_during_a_flood_of_strangers() {
    let world = World::new().await;
    let small = world.agent(world.key.clone()).store(MemoryStore::with_capacity(40));
    let small = small.origin(&world.origin).build().unwrap();
    let settings = serde_json::from_value(settings()).unwrap();
    let services = Services::open(&small, &world.database, settings).await.unwrap();
    world.publish(services.router());
    let (order, mut status) = (world.order("1 USD").await, 0);
    for _ in 0..41 {
        (status, _) = world.call(&world.stranger(), "/payments", &serde_json::json!({})).await;
    }
    assert_eq!(status, 503);
    assert_eq!(world.outcome(&order).await["state"], "paid");
}

#[tokio::test]
#[ignore = "needs PgBouncer"]
async fn a_pooler_that_is_not_declared_is_refused_with_the_remedy() {
    let error = Database::open(&env("ACK_TEST_PGBOUNCER")).await.unwrap_err();
    assert!(error.to_string().contains("add pgbouncer=true"), "{error}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL with a certificate for localhost from one of the system's CAs"]
async fn a_certificate_is_checked_against_the_systems_cas() {
    let url = format!("{}?sslmode=verify-full", env("ACK_TEST_POSTGRES_TLS"));
    Database::open(&url).await.unwrap();
    let error = Database::open(&url.replace("localhost", "127.0.0.1")).await.unwrap_err();
    assert!(error.to_string().contains("not valid for name"), "{error}");
}
