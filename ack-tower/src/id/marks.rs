//! Marks a proof as seen, in the agent's store.

use crate::agent::store_failed;
use crate::proto::Did;
use crate::proto::freshness::Once;
use crate::store::{Key, Lifetime};
use crate::{Agent, Code, Refusal};

/// Refuses a proof of `sender` that has been seen. `name` is the claim that makes it single.
pub(crate) async fn mark_once(
    agent: &Agent,
    sender: &Did,
    name: &str,
    once: &Once,
) -> Result<(), Refusal> {
    let now = agent.now();
    // A slow body could otherwise hold a copy back until the first one's record is gone.
    if now > once.valid_until {
        return Err(Refusal::new(Code::ProofExpired, "the proof expired while it was checked"));
    }
    let until = once.marked_until(agent.limits().clock_skew);
    let key = Key::new(&[name, agent.did().canonical(), sender.canonical(), &once.id]);
    if agent.store().mark(key, Lifetime::new(now, until)).await.map_err(store_failed)? {
        return Ok(());
    }
    let detail = format!("this `{name}` has been used; sign each attempt anew");
    Err(Refusal::new(Code::ProofReplayed, detail))
}
