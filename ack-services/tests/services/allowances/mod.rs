//! Agents that spend from the account of the buyer, who is their owner.

mod client;
mod limits;
mod owner;
mod race;
mod rails;

use ack_axum::Agent;
use ack_axum::grant::{Grant, NewGrant};
use ack_services::Services;
use ack_services::payment::OwnerAccount;
use serde_json::{Value, json};

use crate::support::money;
use crate::support::world::{World, key, text};

fn settings(world: &World) -> Value {
    let mut settings = crate::support::world::settings();
    settings["payments"]["allowances"] = json!({"owners": [{"did": world.buyer.did()}]});
    settings["payments"]["payers"] = json!({"dids": [world.buyer.did()]});
    settings
}

async fn running() -> (World, Services) {
    let world = World::new().await;
    let services = world.start(settings(&world)).await;
    (world, services)
}

/// A new agent that holds a delegable allowance of the buyer's.
async fn agent(
    world: &World,
    max_total: &str,
    more: impl FnOnce(NewGrant) -> NewGrant,
) -> (Agent, Grant) {
    let key = key();
    let agent = world.agent(key.clone()).build().unwrap();
    let terms = NewGrant::to(agent.did(), key.public_key()).intermediate();
    let terms = more(terms.allowance(&world.origin, &money(max_total)));
    let grant = world.buyer.issue_grant(&terms).await.unwrap();
    agent.hold_grant(grant.clone()).unwrap();
    (agent, grant)
}

/// The payment once it is no longer pending, or the problem.
async fn send(world: &World, agent: &Agent, order: &Value) -> Value {
    // With `eventually`, the compiler cannot tell that this future may be spawned.
    for _ in 0..6000 {
        let (_, answer) = world.call(agent, "/payments", order).await;
        if !matches!(answer["state"].as_str(), Some("pending" | "refunding")) {
            return answer;
        }
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    panic!("waited in vain for the payment's outcome");
}

/// The payment's state, or the problem's code.
fn outcome(answer: &Value) -> &str {
    answer["state"].as_str().unwrap_or_else(|| text(&answer["code"]))
}

async fn pay(world: &World, agent: &Agent, amount: &str) -> String {
    outcome(&send(world, agent, &world.order(amount).await).await).to_owned()
}

fn account(world: &World) -> OwnerAccount {
    OwnerAccount::new(&world.buyer, world.service.did()).unwrap()
}

async fn spent(world: &World) -> Vec<String> {
    let all = account(world).spending().await.unwrap();
    all.iter().map(|line| line.spent().to_string()).collect()
}
