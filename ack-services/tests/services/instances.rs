//! Real processes, killed in the middle of a payment or racing for it.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::{Json, Router, routing};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use tokio::task::JoinSet;

use crate::support::network::Network;
use crate::support::world::{OPERATOR_KEY, World, read, text};
use crate::support::{env, eventually, http, listen, money, serve};

struct Instance {
    address: String,
    process: Child,
    says: Lines<BufReader<ChildStdout>>,
}

impl Instance {
    async fn start(world: &World, settings: &Value, freeze_at: Option<u64>) -> Self {
        let mut command = Command::new(env("ACK_TEST_INSTANCE"));
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let input = json!({
            "origin": world.origin,
            "key": world.key.to_jwk(),
            "now": world.service.now().unix(),
            "database": world.place.location,
            "settings": settings,
            "freezeAt": freeze_at,
        });
        process.stdin.as_mut().unwrap().write_all(format!("{input}\n").as_bytes()).await.unwrap();
        let mut says = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { address: says.next_line().await.unwrap().unwrap(), process, says }
    }

    async fn get(&self, route: &str) -> Value {
        let url = format!("{}/operator/api/{route}", self.address);
        read(http().get(url).bearer_auth(OPERATOR_KEY)).await.1
    }

    fn decide(&self, id: &str, action: &str) -> reqwest::RequestBuilder {
        http()
            .post(format!("{}/operator/api/payments/{id}/{action}", self.address))
            .bearer_auth(OPERATOR_KEY)
    }
}

type Receipts = Arc<Mutex<BTreeSet<String>>>;

/// A shop's callback, and every receipt that reached it.
async fn callback() -> (String, Receipts) {
    let (receipts, (listener, url)) = (Receipts::default(), listen().await);
    let seen = receipts.clone();
    let take = async move |Json(body): Json<Value>| {
        seen.lock().unwrap().insert(text(&body["receipt"]).to_owned());
    };
    serve(listener, Router::new().route("/", routing::post(take)));
    (url, receipts)
}

/// The payment for a request as operators see it, or null.
async fn stored(world: &World, request_id: &str) -> Value {
    let (_, list) = world.operate("?list=all", &Value::Null).await;
    let mut payments = list["payments"].as_array().unwrap().iter();
    payments.find(|payment| payment["paymentRequestId"] == request_id).cloned().unwrap_or_default()
}

async fn reaches(world: &World, request_id: &str, step: &str, tick: Duration) {
    eventually(step, async || {
        world.clock.advance(tick);
        (stored(world, request_id).await["step"] == step).then_some(())
    })
    .await;
}

/// Kills an instance after the first SQL statement of an order, or of an operator's `action`, then
/// one after the second, and so on until one gets through. Each time another instance has to finish
/// the work unasked. Payments must have been left at just these `steps`, besides their last.
async fn kill_at_each_statement(network: Network, action: Option<&str>, steps: &[&str]) {
    let (world, (url, receipts)) = (World::new().await, callback().await);
    let (settings, mut left_at) = (network.settings(&world), BTreeSet::new());
    let (dollars, before, goal) = match action {
        None => (1, "", "paid"),
        Some("approve") => (11, "held", "paid"),
        Some(_) => (1, "paid", "refunded"),
    };
    let refunds = goal == "refunded";
    world.ledger.deposit("more", world.buyer.did(), &money("9000 USD")).await.unwrap();
    let mut survivor = world.start(settings.clone()).await;
    for n in 0.. {
        let request = world.request(network.option(&world, dollars)).with_service_callback(&url);
        let (id, order) = (request.id(), world.order_for(&request).await);
        if action.is_some() {
            world.place_order(&order).await;
            reaches(&world, id, before, Duration::from_secs(1)).await;
        }
        survivor.shut_down().await;
        let mut victim = Instance::start(&world, &settings, Some(n)).await;
        let call = match action {
            Some(action) => victim.decide(text(&stored(&world, id).await["id"]), action),
            None => world.signed(&world.buyer, &victim.address, "/payments", &order).await,
        };
        tokio::spawn(call.send());
        let got_through = tokio::select! {
            said = victim.says.next_line() => said.unwrap().unwrap() != "frozen",
            () = reaches(&world, id, goal, Duration::ZERO) => true,
        };
        victim.process.kill().await.unwrap();

        let left = stored(&world, id).await;
        let step = left["step"].as_str().unwrap_or_default();
        left_at.insert(step.to_owned());
        world.clock.advance(Duration::from_secs(40));
        survivor = world.start(settings.clone()).await;
        if step == before {
            match action {
                Some(action) => drop(world.decide(&left, action).await),
                None => drop(world.place_order(&order).await),
            }
        }
        reaches(&world, id, goal, Duration::from_secs(1)).await;
        assert_eq!(network.takings(&world).await, if refunds { 0 } else { (n + 1) * dollars });
        assert_eq!(receipts.lock().unwrap().len() as u64, n + 1);
        let issued = if refunds { "issued WHERE revoked_at IS NOT NULL" } else { "issued" };
        assert_eq!(world.place.count(issued).await, n + 1);
        if let Some(receipt) = world.place_order(&order).await["receipt"].as_str() {
            assert!(receipts.lock().unwrap().contains(receipt));
        }
        if got_through {
            break;
        }
    }
    left_at.remove(goal);
    assert_eq!(left_at, steps.iter().map(|step| step.to_string()).collect());
}

/// The order, the charge and the receipt are one transaction.
async fn a_killed_payment_is_stored_whole_or_not_at_all(network: Network) {
    kill_at_each_statement(network, None, &["", "notifying"]).await;
}

async fn a_killed_payment_has_one_charge_and_one_receipt(network: Network) {
    kill_at_each_statement(network, None, &["", "charging", "receipting", "notifying"]).await;
}

async fn a_killed_approval_has_one_charge_and_one_receipt(network: Network) {
    let steps = ["held", "charging", "receipting", "notifying"];
    kill_at_each_statement(network, Some("approve"), &steps).await;
}

async fn a_killed_refund_is_made_once(network: Network) {
    kill_at_each_statement(network, Some("refund"), &["paid", "refunding", "revoking"]).await;
}

async fn racing_instances_make_one_charge_and_one_receipt(network: Network) {
    let (world, (url, receipts)) = (World::new().await, callback().await);
    let settings = network.settings(&world);
    world.start(settings.clone()).await.shut_down().await;
    let start = || Instance::start(&world, &settings, None);
    let instances: [_; 2] = tokio::join!(start(), start()).into();
    let twice_each = || instances.iter().chain(&instances);
    let requests = [1, 2, 4, 11]
        .map(|dollars| world.request(network.option(&world, dollars)).with_service_callback(&url));

    let mut calls = JoinSet::new();
    for request in &requests {
        let order = world.order_for(request).await;
        for instance in twice_each() {
            calls.spawn(read(
                world.signed(&world.buyer, &instance.address, "/payments", &order).await,
            ));
        }
    }
    let answers = calls.join_all().await;
    assert_eq!(
        answers.iter().map(|(_, payment)| text(&payment["id"])).collect::<BTreeSet<_>>().len(),
        4
    );

    for (request, from, action, to) in
        [(3, "held", "approve", "paid"), (1, "paid", "refund", "refunded")]
    {
        let request = requests[request].id();
        reaches(&world, request, from, Duration::ZERO).await;
        let payment = stored(&world, request).await;
        let calls: JoinSet<_> = twice_each()
            .map(|instance| read(instance.decide(text(&payment["id"]), action)))
            .collect();
        assert!(calls.join_all().await.iter().all(|(status, _)| *status == 200));
        reaches(&world, request, to, Duration::ZERO).await;
        let history = stored(&world, request).await["history"].to_string();
        assert_eq!(history.matches("treasury").count(), 1, "{history}");
    }
    for request in [0, 2] {
        reaches(&world, requests[request].id(), "paid", Duration::ZERO).await;
    }
    assert_eq!(network.takings(&world).await, 1 + 4 + 11);
    assert_eq!(world.place.count("issued").await, 4);
    let receipts = receipts.lock().unwrap();
    let mut answered = answers.iter().filter_map(|(_, payment)| payment["receipt"].as_str());
    assert!(receipts.len() == 4 && answered.all(|receipt| receipts.contains(receipt)));
}

/// Each call goes to the instance that did not take the one before.
async fn the_operators_api_works_across_two_instances(network: Network) {
    let world = World::new().await;
    let settings = network.settings(&world);
    world.start(settings.clone()).await.shut_down().await;
    let start = || Instance::start(&world, &settings, None);
    let instances: [_; 2] = tokio::join!(start(), start()).into();
    let mut turns = instances.iter().cycle();
    let mut next = || turns.next().unwrap();

    let mut ids = Vec::new();
    for dollars in [11, 12] {
        let request = world.request(network.option(&world, dollars));
        let order = world.order_for(&request).await;
        read(world.signed(&world.buyer, &next().address, "/payments", &order).await).await;
        reaches(&world, request.id(), "held", Duration::ZERO).await;
        ids.push((request.id().to_owned(), stored(&world, request.id()).await));
    }
    let [(request, held), (_, denied)] = &ids[..] else { unreachable!() };
    let (id, currency) = (text(&held["id"]), text(&held["amount"]["currency"]));
    assert_eq!(next().get("payments").await["payments"].as_array().unwrap().len(), 2);
    for (id, action, status) in [
        (text(&denied["id"]), "deny", 200),
        (id, "approve", 200),
        (id, "approve", 200),
        (id, "deny", 409),
    ] {
        assert_eq!(read(next().decide(id, action)).await.0, status, "{action}");
    }
    reaches(&world, request, "paid", Duration::ZERO).await;
    let found = next().get(&format!("payments?q=11+{currency}&state=paid")).await;
    assert_eq!(found["payments"][0]["id"], id);

    // The seller returns a part, at both instances at once, and an operator the rest.
    let (path, part) =
        (format!("/payments/{id}/refunds"), json!({"key": "a", "amount": format!("4 {currency}")}));
    let ask = async |instance: &Instance| {
        read(world.signed(&world.shop, &instance.address, &path, &part).await).await.0
    };
    assert_eq!(tokio::join!(ask(next()), ask(next())), (200, 200));
    reaches(&world, request, "paid", Duration::ZERO).await;
    assert_eq!(network.takings(&world).await, 7);
    let received = world.signed(&world.shop, &next().address, "/payments/received", &Value::Null);
    assert_eq!(read(received.await).await.1["payments"][0]["refunds"][0]["state"], "done");
    assert_eq!(read(next().decide(id, "refund")).await.0, 200);
    reaches(&world, request, "refunded", Duration::ZERO).await;
    assert_eq!(network.takings(&world).await, 0);

    let day = &next().get("totals").await["days"][0];
    assert_eq!(
        [&day["payments"], &day["paid"], &day["refunded"]],
        [&json!(1), &held["amount"], &held["amount"]]
    );
    let rows = next().get("export?format=json").await;
    assert_eq!([&rows[0]["state"], &rows[1]["state"]], ["denied", "refunded"]);
    assert_eq!(next().get("accounts").await["rails"][0]["rail"], "ledger");
}

macro_rules! on {
    ($($test:ident: $($rail:ident),*;)*) => {$(
        mod $test {$(
            #[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs the program services-instance, anvil and localstripe"]
            async fn $rail() {
                super::$test(super::Network::$rail().await).await;
            }
        )*}
    )*};
}

on! {
    a_killed_payment_is_stored_whole_or_not_at_all: ledger;
    a_killed_payment_has_one_charge_and_one_receipt: evm, stripe;
    a_killed_approval_has_one_charge_and_one_receipt: ledger;
    a_killed_refund_is_made_once: ledger;
    racing_instances_make_one_charge_and_one_receipt: ledger, evm, stripe;
    the_operators_api_works_across_two_instances: ledger, evm, stripe;
}
