//! Limits that a rail can enforce, and those that it cannot.

use ack_axum::async_trait;
use ack_axum::grant::{NewGrant, Owners};
use ack_axum::proto::{Did, PaymentOption};
use ack_services::Error;
use ack_services::payment::Allowances;
use ack_services::rail::{Outcome, Rail, Transfer};
use serde_json::json;

use super::{agent, outcome, pay, running, send, settings, spent};
use crate::support::money;
use crate::support::world::World;

#[tokio::test]
async fn the_charge_counts_and_it_is_made_in_the_currency_of_the_limit() {
    let world = World::new().await;
    let mut settings = settings(&world);
    settings["payments"]["rates"] = json!(["100 EUR = 110 USD"]);
    let _services = world.start(settings).await;
    world.ledger.deposit("euros", world.buyer.did(), &money("50 EUR")).await.unwrap();
    let (in_dollars, _) = agent(&world, "2.10 USD", |grant| grant).await;
    assert_eq!(pay(&world, &in_dollars, "2 EUR").await, "allowance_exceeded");
    assert_eq!(pay(&world, &in_dollars, "1 EUR").await, "paid");
    assert_eq!(spent(&world).await, ["1.10 USD"]);
    let (in_euros, _) = agent(&world, "9 EUR", |grant| grant).await;
    assert_eq!(pay(&world, &in_euros, "1 USD").await, "allowance_unenforceable");
}

#[tokio::test]
async fn a_limit_that_is_not_known_or_cannot_be_read_refuses_the_payment() {
    let (world, _services) = running().await;
    for (name, value, code) in [
        ("maxPerDay", json!("1 USD"), "grant_insufficient"),
        ("maxTotal", json!(5), "allowance_unenforceable"),
        ("maxPayment", json!("1 EUR"), "allowance_unenforceable"),
        ("payees", json!(world.shop.did()), "allowance_unenforceable"),
        ("maxPayment", json!("0.999 USD"), "allowance_exceeded"),
        ("payees", json!([]), "payee_not_allowed"),
    ] {
        let (agent, _) = agent(&world, "5 USD", |grant| grant.constraint(name, value)).await;
        assert_eq!(pay(&world, &agent, "1 USD").await, code, "{name}");
    }
    assert_eq!(world.balance(world.buyer.did()).await, "100.00 USD");
}

struct WithGas;

#[async_trait]
impl Rail for WithGas {
    fn name(&self) -> &str {
        "eip155:1"
    }

    async fn currencies(&self, _: &Transfer) -> Result<Vec<String>, Error> {
        Ok(vec!["USDC".into()])
    }

    fn adds_fees(&self) -> bool {
        true
    }

    async fn execute(&self, transfer: &Transfer) -> Result<Outcome, Error> {
        Ok(Outcome::Settled(transfer.id().to_owned()))
    }
}

#[tokio::test]
async fn a_rail_with_fees_needs_the_operators_leave_and_pays_an_address_by_its_did() {
    let (world, address) = (World::new().await, "0x70997970C51812dc3A010C7d01b50e0d17dc79C8");
    let payee: Did = format!("did:pkh:eip155:1:{}", address.to_lowercase()).parse().unwrap();
    let (agent, _) = agent(&world, "5 USDC", |grant: NewGrant| grant.payees([&payee])).await;
    let strict = Allowances::new(&Owners::any_did_key());
    for (allowances, network, expected) in [
        (strict.clone(), "eip155:1", "allowance_unenforceable"),
        (strict.clone().allow_uncounted_fees(), "eip155:2", "payee_not_allowed"),
        (strict.allow_uncounted_fees(), "eip155:1", "paid"),
    ] {
        let _service = world.build(|service| service.rail(WithGas).allowances(allowances)).await;
        let option = PaymentOption::new("one", money("1 USDC"), address).unwrap();
        let order = world.order_for(&world.request(option.with_network(network))).await;
        assert_eq!(outcome(&send(&world, &agent, &order).await), expected);
    }
}
