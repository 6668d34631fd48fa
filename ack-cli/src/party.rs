//! Other parties, as the user names them.

use ack_axum::proto::{Algorithm, Did, PrivateKey};
use ack_axum::resolve::Network;
use ack_axum::{Agent, AgentBuilder, Error};
use url::{Host, Url};

use crate::failure::Failure;
use crate::network;

pub(crate) fn did(text: &str) -> Result<Did, Error> {
    Did::from_input(text)
}

pub(crate) fn is_local_url(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

pub(crate) fn is_local(did: &Did) -> bool {
    did.base_url().is_ok_and(|url| is_local_url(&url))
}

pub(crate) fn build(builder: AgentBuilder, allows_loopback: bool) -> Result<Agent, Failure> {
    build_in(network::of_user()?, builder, allows_loopback)
}

pub(crate) fn build_in(
    network: Network,
    builder: AgentBuilder,
    allows_loopback: bool,
) -> Result<Agent, Failure> {
    let builder = builder.network(network);
    Ok(if allows_loopback { builder.allow_loopback() } else { builder }.build()?)
}

/// An agent for looking and checking, whose key nobody sees.
pub(crate) fn onlooker() -> Result<AgentBuilder, Failure> {
    Ok(Agent::builder(PrivateKey::generate(Algorithm::EdDsa)?))
}
