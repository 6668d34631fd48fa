//! The buyer as an agent with an owner, and as the holder of an account.

mod credentials;
mod money;
mod moving;
mod stopping;
mod stored;

use ack_axum::Agent;
use ack_axum::proto::Token;
use ack_services::Services;
use ack_services::account::Account;
use ack_services::identity::{grant, request_credential};
use serde_json::{Value, json};

use crate::support::world::{World, settings, text};

fn by_credential(world: &World) -> Value {
    let mut settings = settings();
    settings["payments"]["payers"] = json!({"issuers": [world.service.did()]});
    settings
}

/// Services that want a credential, and the owner who has given the buyer one.
async fn enrolled() -> (World, Services, Agent) {
    let world = World::new().await;
    let (services, owner) = (world.start(by_credential(&world)).await, world.stranger());
    enrol(&world, &owner).await.unwrap();
    (world, services, owner)
}

/// Gives the buyer a new credential, or says why not.
async fn enrol(world: &World, owner: &Agent) -> Result<Token, String> {
    present(world, &grant(owner, world.buyer.did(), world.service.did()).await.unwrap()).await
}

async fn present(world: &World, consent: &Token) -> Result<Token, String> {
    let credential = request_credential(&world.buyer, world.service.did(), consent).await;
    let credential = credential.map_err(|error| error.to_string())?;
    world.buyer.set_credential(credential.clone()).unwrap();
    Ok(credential)
}

fn account(world: &World, holder: &Agent) -> Account {
    Account::new(holder, world.service.did()).unwrap()
}

/// The state of a new payment of the buyer's, or the code of its refusal.
async fn buy(world: &World) -> String {
    let order = world.order("1 USD").await;
    match world.call(&world.buyer, "/payments", &order).await {
        (200 | 202, _) => text(&world.outcome(&order).await["state"]).to_owned(),
        (_, problem) => text(&problem["code"]).to_owned(),
    }
}

#[track_caller]
fn refused<T: std::fmt::Debug>(outcome: Result<T, impl ToString>, cause: &str) {
    let error = outcome.map_err(|error| error.to_string()).unwrap_err();
    assert!(error.contains(cause), "{error}");
}
