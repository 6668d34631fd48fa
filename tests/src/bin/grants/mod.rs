//! The conformance agent's pinned owners, and its guards for the routes that need a grant.

use std::fs::read_to_string;

use ack_axum::grant::{Constraint, GrantLayer, Owner, Owners};
use ack_axum::proto::PublicKey;
use ack_axum::{Agent, BoxError};

/// The layers for reading and for ordering. Each pin is `DID=FILE`.
pub(crate) fn layers(agent: &Agent, pins: &[String]) -> Result<[GrantLayer; 2], BoxError> {
    let mut pinned = Vec::<Owner>::new();
    for pin in pins {
        let (did, file) = pin.split_once('=').ok_or("--pin-owner takes DID=FILE")?;
        let key = PublicKey::from_jwk(&serde_json::from_str(&read_to_string(file)?)?)?;
        let did = did.parse()?;
        let owner = match pinned.iter().position(|owner| *owner.did() == did) {
            Some(place) => pinned.remove(place).key(key)?,
            None => Owner::new(did, key)?,
        };
        pinned.push(owner);
    }
    let owners = Owners::new();
    owners.replace(pinned);
    let region = Constraint::new("region", |value, _| value == "eu");
    let layer = GrantLayer::new(agent, &owners).constraint(region);
    Ok([layer.clone().scope("reports:read"), layer.scope("orders:create")])
}
