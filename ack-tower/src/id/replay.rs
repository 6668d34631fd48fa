//! The second check: each proof counts once.

use http::request::Parts;

use super::caller::Caller;
use super::proof::{InBody, Proved};
use super::strangers::{Record, Strangers};
use crate::agent::store_failed;
use crate::proto::Did;
use crate::proto::freshness::Once;
use crate::store::{Key, Lifetime};
use crate::{Agent, Code, Refusal};

/// A caller whose proofs hold and have not been seen before.
#[derive(Clone)]
pub(super) struct Fresh(pub(super) Caller);

impl Caller {
    pub(super) async fn spend(self, head: &Parts) -> Result<Fresh, Refusal> {
        match &self {
            Self::Peer(proved) => proved.spend(head).await?,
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
    async fn spend(&self, head: &Parts) -> Result<(), Refusal> {
        let Self { agent, peer, in_head, in_body, .. } = self;
        if let Some(InBody::Handshake { .. }) = in_body {
            let bytes = peer.0.credential.as_ref().map_or(0, |token| token.as_str().len());
            let until = agent.now() + agent.limits().handshake_lifetime;
            self.make_room(head, Record::Handshake { bytes, until }).await?;
        }
        let in_head = in_head.as_ref().map(|in_head| ("nonce", &in_head.once));
        let in_body = in_body.as_ref().map(|in_body| ("jti", in_body.once()));
        for (name, once) in [in_head, in_body].into_iter().flatten() {
            self.make_room(head, Record::Mark(once.marked_until(agent.limits().clock_skew)))
                .await?;
            mark_once(agent, peer.did(), name, once).await?;
        }
        Ok(())
    }

    async fn make_room(&self, head: &Parts, record: Record) -> Result<(), Refusal> {
        match self.is_trusted {
            true => Ok(()),
            false => {
                Strangers::of(&self.agent).admit(&self.agent, (&self.peer, head), record).await
            }
        }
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
    let until = once.marked_until(agent.limits().clock_skew);
    let key = Key::new(&[name, agent.did().canonical(), sender.canonical(), &once.id]);
    if agent.store().mark(key, Lifetime::new(now, until)).await.map_err(store_failed)? {
        return Ok(());
    }
    let detail = format!("this `{name}` has been used; sign each attempt anew");
    Err(Refusal::new(Code::ProofReplayed, detail))
}
