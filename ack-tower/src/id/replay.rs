//! The second check: each proof counts once.

use http::request::Parts;

use super::caller::Caller;
use super::marks::mark_once;
use super::proof::{InBody, Proved};
use super::strangers::{Record, Strangers};
use crate::Refusal;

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
