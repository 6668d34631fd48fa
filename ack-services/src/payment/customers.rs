//! Keeps those who have money here from being turned away in a flood of strangers.

use std::sync::Arc;

use ack_axum::proto::{Amount, Did};

use super::processor::Processor;

pub(super) fn add(service: &Arc<Processor>) {
    let weak = Arc::downgrade(service);
    service.agent.add_customers("payment service", move |peer| {
        let service = weak.upgrade();
        async move {
            let Some(service) = service else { return false };
            has_money(&service, peer.did()).await
        }
    });
}

async fn has_money(service: &Processor, party: &Did) -> bool {
    for rail in &service.rails {
        let first = rail.accounts(party.canonical(), 1).await.unwrap_or_default();
        let own = first.iter().filter(|(owner, _)| owner == party.canonical());
        if own.flat_map(|(_, balances)| balances).any(|it| it.subunits() != Amount::from(0_u64)) {
            return true;
        }
    }
    false
}
