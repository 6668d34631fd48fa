//! The second check: each proof counts once.

use std::time::Duration;

use super::caller::Caller;
use super::proof::Proved;
use crate::agent::store_failed;
use crate::proto::Did;
use crate::proto::freshness::Once;
use crate::store::{Key, Lifetime};
use crate::{Agent, Code, Refusal};

/// A caller whose proofs hold and have not been seen before.
#[derive(Clone)]
pub(super) struct Fresh(pub(super) Caller);

impl Caller {
    pub(super) async fn spend(self) -> Result<Fresh, Refusal> {
        match &self {
            Self::Peer(proved) => proved.spend().await?,
            Self::Bot { proved, may_be_anonymous } => {
                if let Err(refusal) = proved.spend().await {
                    return Self::unproved_bot(refusal, *may_be_anonymous).map(Fresh);
                }
            }
            Self::Anonymous => {}
        }
        Ok(Fresh(self))
    }
}

impl Proved {
    async fn spend(&self) -> Result<(), Refusal> {
        if let Some(in_head) = &self.in_head {
            mark_once(&self.agent, self.peer.did(), "nonce", &in_head.once).await?;
        }
        if let Some(in_body) = &self.in_body {
            mark_once(&self.agent, self.peer.did(), "jti", in_body.once()).await?;
        }
        Ok(())
    }
}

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
    // The second skew is for another server of this agent whose clock is behind.
    let until = once.valid_until + agent.limits().clock_skew + Duration::from_secs(1);
    let key = Key::new(&[name, agent.did().canonical(), sender.canonical(), &once.id]);
    if agent.store().mark(key, Lifetime::new(now, until)).await.map_err(store_failed)? {
        return Ok(());
    }
    let detail = format!("this `{name}` has been used; sign each attempt anew");
    Err(Refusal::new(Code::ProofReplayed, detail))
}
