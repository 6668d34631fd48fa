//! What an allowance lets through, and what frees it again.

use std::time::Duration;

use ack_axum::grant::NewGrant;
use ack_axum::proto::{Money, PaymentOption};
use ack_services::payment::Spender;
use serde_json::{Value, json};

use super::{account, agent, outcome, pay, running, send, settings, spent};
use crate::support::world::{World, key, text};
use crate::support::{did, eventually, money};

#[tokio::test]
async fn the_owner_is_charged_within_each_limit_and_the_receipt_names_the_agent() {
    let (world, _services) = running().await;
    let limits = |grant: NewGrant| grant.max_payment(&money("3 USD")).payees([world.shop.did()]);
    let (agent, _) = agent(&world, "5 USD", limits).await;
    let order = world.order("3 USD").await;
    let paid = send(&world, &agent, &order).await;
    assert_eq!(world.verify(&paid["receipt"]).await.unwrap().payer(), agent.did());
    assert_eq!(send(&world, &agent, &order).await["id"], paid["id"]);
    let path = format!("/payments/{}", text(&paid["id"]));
    assert_eq!(world.call(&agent, &path, &Value::Null).await.0, 200);
    assert_eq!(world.call(&world.buyer, &path, &Value::Null).await.0, 404);

    let elsewhere = PaymentOption::new("one", money("1 USD"), did("other").as_str()).unwrap();
    for (order, code, detail) in [
        (world.order("3.01 USD").await, "allowance_exceeded", "3.00 USD at once"),
        (world.order("2.01 USD").await, "allowance_exceeded", "has spent 3.00 USD of its 5.00"),
        (world.order_for(&world.request(elsewhere)).await, "payee_not_allowed", "other.example"),
    ] {
        let (status, problem) = world.call(&agent, "/payments", &order).await;
        assert_eq!((status, text(&problem["code"])), (422, code));
        assert!(text(&problem["detail"]).contains(detail), "{problem}");
    }
    assert_eq!(pay(&world, &agent, "2 USD").await, "paid");
    assert_eq!(world.balance(world.buyer.did()).await, "95.00 USD");
    assert_eq!(spent(&world).await, ["5.00 USD"]);
    let listed = world.operate(&format!("?list=all&q={}", agent.did()), &Value::Null).await.1;
    assert_eq!(listed["payments"].as_array().unwrap().len(), 2);
    assert_eq!(listed["payments"][0]["agent"], agent.did().as_str());
}

#[tokio::test]
async fn a_workers_payment_counts_against_each_ancestor_or_against_none() {
    let (world, _services) = running().await;
    let (agent, grant) = agent(&world, "5 USD", |grant| grant).await;
    let three = |grant: NewGrant| grant.max_total(&money("3 USD"));
    let (one, two) =
        (agent.worker(&grant, three).await.unwrap(), agent.worker(&grant, three).await.unwrap());
    for (payer, amount, expected) in [
        (&one, "2 USD", "paid"),
        (&one, "2 USD", "allowance_exceeded"),
        (&agent, "1 USD", "paid"),
        (&two, "3 USD", "allowance_exceeded"),
        (&two, "2 USD", "paid"),
        (&agent, "0.01 USD", "allowance_exceeded"),
    ] {
        assert_eq!(pay(&world, payer, amount).await, expected);
    }
    assert_eq!(spent(&world).await, ["5.00 USD", "2.00 USD", "2.00 USD"]);
}

#[tokio::test]
async fn a_child_that_claims_more_than_its_parent_is_refused() {
    let (world, _services) = running().await;
    let (agent, grant) = agent(&world, "5 USD", |grant| grant).await;
    assert!(agent.worker(&grant, |grant| grant.max_total(&money("6 USD"))).await.is_err());
    let key = key();
    let worker = world.agent(key.clone()).build().unwrap();
    let wider = NewGrant::to(worker.did(), key.public_key()).max_total(&money("6 USD"));
    worker.hold_grant(agent.narrow_grant(&grant, &wider, &[]).await.unwrap()).unwrap();
    assert_eq!(pay(&world, &worker, "1 USD").await, "grant_invalid");
}

#[tokio::test]
async fn a_payment_that_is_not_charged_or_comes_back_frees_its_share() {
    let (world, _services) = running().await;
    let (agent, grant) = agent(&world, "200 USD", |grant| grant).await;
    let worker = agent.worker(&grant, |grant| grant.lifetime(Duration::from_secs(3000)));
    let worker = worker.await.unwrap();
    for (amount, end) in [
        ("11 USD", "denied"),
        ("12 USD", "cancelled"),
        ("101 USD", "failed"),
        ("13 USD", "expired"),
    ] {
        let order = world.order(amount).await;
        let held = send(&world, &worker, &order).await;
        assert_eq!(spent(&world).await, vec![money(amount).to_string(); 2]);
        let cancel = format!("/payments/{}/cancel", text(&held["id"]));
        match end {
            "denied" => drop(world.decide(&held, "deny").await),
            "cancelled" => drop(world.call(&worker, &cancel, &json!({})).await),
            "failed" => drop(world.decide(&held, "approve").await),
            _ => world.clock.advance(Duration::from_secs(901)),
        }
        let ended = async || (outcome(&send(&world, &worker, &order).await) == end).then_some(());
        eventually(end, ended).await;
        assert_eq!(spent(&world).await, ["0.00 USD"; 2], "{end}");
    }

    let paid = send(&world, &worker, &world.order("4 USD").await).await;
    let refunds = format!("/payments/{}/refunds", text(&paid["id"]));
    for (part, left) in
        [(json!({"key": "a", "amount": "1.50 USD"}), "2.50 USD"), (json!({"key": "b"}), "0.00 USD")]
    {
        let (_, answer) = world.call(&world.shop, &refunds, &part).await;
        assert_eq!(answer["payer"], worker.did().as_str(), "{answer}");
        world.settled(&paid).await;
        assert_eq!(spent(&world).await, [left; 2]);
    }
    assert_eq!(world.balance(world.buyer.did()).await, "100.00 USD");
}

#[tokio::test]
async fn a_hold_ends_with_the_grant_and_its_agent_still_learns_that() {
    let (world, _services) = running().await;
    let (agent, _) = agent(&world, "50 USD", |it| it.lifetime(Duration::from_secs(100))).await;
    let invoice = world.request(world.option("1 USD")).with_reference("INV-7");
    let sign = async || {
        let token = agent.issue_quote(&invoice).await.unwrap();
        json!({"paymentRequestToken": token, "paymentOptionId": "one"})
    };
    let paid = send(&world, &agent, &sign().await).await;
    let order = world.order("11 USD").await;
    let held = send(&world, &agent, &order).await;
    world.clock.advance(Duration::from_secs(200));
    assert_eq!(world.decide(&held, "approve").await.0, 409);
    let expired = async || (send(&world, &agent, &order).await["state"] == "expired").then_some(());
    eventually("the expiry", expired).await;
    assert_eq!(send(&world, &agent, &sign().await).await["receipt"], paid["receipt"]);
    let (status, problem) = world.call(&agent, "/payments", &world.order("1 USD").await).await;
    assert_eq!((status, &problem["charged"]), (403, &json!(false)), "{problem}");
    assert_eq!(world.balance(world.buyer.did()).await, "99.00 USD");
}

#[tokio::test]
async fn an_agent_whose_grant_fails_is_never_charged_itself() {
    let world = World::new().await;
    let (agent, _) = agent(&world, "5 USD", |grant| grant).await;
    world.ledger.deposit("own", agent.did(), &money("9 USD")).await.unwrap();
    for allowances in [Value::Null, json!({"owners": [{"did": world.shop.did()}]})] {
        let mut settings = settings(&world);
        (settings["payments"]["payers"], settings["payments"]["allowances"]) =
            (json!("any"), allowances);
        let _services = world.start(settings).await;
        for path in ["/payments", "/payments/preview"] {
            let (status, problem) = world.call(&agent, path, &world.order("1 USD").await).await;
            assert_eq!((status, text(&problem["code"])), (403, "grant_invalid"), "{path}");
        }
    }
    assert_eq!(world.balance(agent.did()).await, "9.00 USD");
}

#[tokio::test]
async fn a_blocked_agent_cannot_pay_through_a_worker() {
    let world = World::new().await;
    let (agent, grant) = agent(&world, "5 USD", |grant| grant).await;
    let mut settings = settings(&world);
    settings["payments"]["limits"] = json!({"blocked": [agent.did()]});
    let _services = world.start(settings).await;
    let worker = agent.worker(&grant, |grant| grant).await.unwrap();
    assert_eq!(pay(&world, &worker, "1 USD").await, "denied");
}

#[tokio::test]
async fn a_wide_grant_that_names_no_total_is_no_allowance() {
    let ((world, _services), key) = (running().await, key());
    let agent = world.agent(key.clone()).build().unwrap();
    let wide = NewGrant::to(agent.did(), key.public_key()).intermediate().scope("*");
    let wide = world.buyer.issue_grant(&wide).await.unwrap();
    let unlimited = |grant: NewGrant| grant.audience(&world.origin).scope("pay");
    let own_limit = |grant: NewGrant| grant.allowance(&world.origin, &money("100 USD"));
    for worker in [agent.worker(&wide, unlimited).await, agent.worker(&wide, own_limit).await] {
        assert_eq!(pay(&world, &worker.unwrap(), "1 USD").await, "allowance_unenforceable");
    }
    assert_eq!(world.balance(world.buyer.did()).await, "100.00 USD");
}

#[tokio::test]
async fn no_spelling_of_an_amount_jams_the_totals_or_a_cut_off() {
    let (world, _services) = running().await;
    let (agent, _) = agent(&world, "500 USD", |grant| grant).await;
    let pay_finely = async |number: &str| {
        let amount = Money::with_decimals(number, 75, "USD").unwrap();
        let option = PaymentOption::new("one", amount, world.shop.did().as_str()).unwrap();
        let order = world.order_for(&world.request(option)).await;
        outcome(&send(&world, &agent, &order).await).to_owned()
    };
    assert_eq!(pay_finely(&format!("11.{:075}", 1)).await, "allowance_unenforceable");
    assert_eq!(pay_finely("11").await, "held");
    // With 75 decimals, 256 bits hold about 115 USD.
    assert_eq!(pay(&world, &agent, "200 USD").await, "held");
    assert_eq!(pay_finely("12").await, "held");
    let cut_off = account(&world).cut_off(&Spender::Agent(agent.did().clone())).await.unwrap();
    assert_eq!((cut_off.denied().len(), spent(&world).await), (3, vec!["0.00 USD".into()]));
}
