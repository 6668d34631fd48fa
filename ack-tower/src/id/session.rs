//! What a handshake leaves in the store: a version byte, then the credential that was shown.
//!
//! No verdict is kept, so trust and revocation are judged anew for every message.

use crate::agent::store_failed;
use crate::proto::{Did, Token};
use crate::store::{Key, Lifetime};
use crate::{Agent, Refusal, VerifiedPeer};

const FORMAT: u8 = 1;

pub(super) struct Session {
    pub(super) credential: Option<Token>,
}

fn key(agent: &Agent, peer: &Did) -> Key {
    Key::new(&["handshake", agent.did().canonical(), peer.canonical()])
}

impl Session {
    pub(super) async fn start(agent: &Agent, peer: &VerifiedPeer) -> Result<(), Refusal> {
        // Where a credential is ignored, nothing has checked its size.
        let credential = peer.0.credential.iter().find(|t| agent.check_size("", t).is_ok());
        let value = [&[FORMAT], credential.map_or("", Token::as_str).as_bytes()].concat();
        let now = agent.now();
        let life = Lifetime::new(now, now + agent.limits().handshake_lifetime);
        agent.store().put(key(agent, peer.did()), value.into(), life).await.map_err(store_failed)
    }

    /// A record in a format that is not known counts as none, so the peer greets again.
    pub(super) async fn find(agent: &Agent, peer: &Did) -> Result<Option<Self>, Refusal> {
        let value = agent.store().get(key(agent, peer), agent.now()).await.map_err(store_failed)?;
        let read = || std::str::from_utf8(value.as_ref()?.strip_prefix(&[FORMAT])?).ok();
        Ok(read().map(|text| Self { credential: (!text.is_empty()).then(|| Token::new(text)) }))
    }
}
