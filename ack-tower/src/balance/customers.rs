//! Knows a caller by its balance, so that a flood of strangers does not keep it from its money.

use std::sync::Arc;

use async_trait::async_trait;
use http::request::Parts;

use super::account::Account;
use crate::id::{Customers, Strangers};
use crate::proto::Tariff;
use crate::{Agent, VerifiedPeer};

struct Holders(Arc<Tariff>);

pub(super) fn add(agent: &Agent, tariff: &Arc<Tariff>) {
    let name = format!("balance {} {}", tariff.zero.currency(), tariff.name);
    Strangers::of(agent).except(name, Holders(tariff.clone()));
}

#[async_trait]
impl Customers for Holders {
    async fn include(&self, agent: &Agent, peer: &VerifiedPeer, _: &Parts) -> bool {
        Account::new(agent, peer.did(), &self.0.name, &self.0.zero).exists().await
    }
}
