//! The last step: answers a handshake, or lets the caller in.

use http::Response;
use http::request::Parts;
use tracing::Span;

use super::caller::Caller;
use super::peer::Anonymous;
use super::proof::{InBody, Proved};
use super::replay::Fresh;
use super::session::Session;
use super::signing::Signing;
use super::{VerifiedBot, VerifiedMessage, VerifiedPeer};
use crate::agent::signer_failed;
use crate::gate::{Entry, SignedKey};
use crate::proto::a2a::call::Call;
use crate::proto::a2a::{Message, tokens};
use crate::proto::{json, random};
use crate::{Body, Refusal};

pub(super) async fn admit(
    Fresh(caller): Fresh,
    head: &mut Parts,
) -> Result<Entry<Signing>, Refusal> {
    // Another layer may have verified somebody, but not by this layer's rules.
    head.extensions.remove::<VerifiedBot>();
    let bot = match caller {
        Caller::Peer(proved) => return admit_peer(*proved, head).await,
        Caller::Bot { proved, .. } => Some(proved.bot),
        Caller::Anonymous => None,
    };
    head.extensions.remove::<VerifiedPeer>();
    head.extensions.remove::<VerifiedMessage>();
    head.extensions.insert(Anonymous);
    let Some(bot) = bot else { return Ok(Entry::Pass(Signing::default(), Span::none())) };
    let span = tracing::info_span!("ack_id", bot = bot.origin());
    head.extensions.insert(bot);
    Ok(Entry::Pass(Signing::personal(), span))
}

async fn admit_peer(proved: Proved, head: &mut Parts) -> Result<Entry<Signing>, Refusal> {
    if let (Some(InBody::Handshake { nonce, .. }), Some(call)) = (&proved.in_body, &proved.call) {
        let reply = Box::pin(greet(&proved, nonce, &call.0)).await?;
        let signing = Signing::new(Proved { call: None, ..proved }, head);
        return Ok(Entry::Answer(signing.finish(reply).await));
    }
    let span = tracing::info_span!("ack_id", did = %proved.peer.did());
    head.extensions.insert(proved.peer.clone());
    if proved.in_head.as_ref().is_some_and(|in_head| in_head.covers_key) {
        head.extensions.insert(SignedKey);
    }
    if proved.call.is_some() {
        VerifiedMessage::publish(&mut head.extensions);
    }
    Ok(Entry::Pass(Signing::new(proved, head), span))
}

async fn greet(proved: &Proved, nonce: &str, call: &Call) -> Result<Response<Body>, Refusal> {
    let Proved { agent, peer, .. } = proved;
    Session::start(agent, peer).await?;
    let identity = agent.identity();
    let mut claims = tokens::fresh_claims(&agent.window(), peer.did());
    claims.extend(json::object([
        ("nonce", Some(nonce.into())),
        ("replyNonce", Some(random::uuid().to_string().into())),
        ("vc", identity.wrapped_credential.clone()),
    ]));
    let token = identity.sign_jwt(claims).await.map_err(signer_failed)?;
    tracing::debug!(did = %peer.did(), "handshake made");
    let reply = call.message.as_deref().map_or_else(Message::agent, Message::reply);
    Ok(call.frame.respond(call.frame.answer(&tokens::with_handshake_token(reply, &token))))
}
