//! The A2A message that a handler gets, and its reply.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use futures_util::{Stream, StreamExt, stream};
use http::{Extensions, Response};

use super::VerifiedPeer;
use crate::body::events;
use crate::gate::endpoint::A2aCall;
use crate::gate::whole;
use crate::proto::a2a::call::Frame;
use crate::proto::a2a::progress::Progress;
use crate::proto::a2a::sse::Event;
use crate::proto::a2a::{Dialect, Message};
use crate::{Body, Code, Refusal};

/// The A2A message that a [`VerifiedPeer`] signed. It dereferences to the [`Message`].
///
/// As an `Option` it is `None` for an anonymous caller, and for an operation without a message.
/// The TypeScript SDK's signature leaves the message's metadata out, so do not rely on that.
///
/// As a handler's argument it needs the feature `axum`, which `ack-axum` always has.
///
/// ```
/// # use ack_tower::{Reply, VerifiedMessage, VerifiedPeer};
/// async fn teller(peer: VerifiedPeer, message: VerifiedMessage) -> Reply {
///     message.reply_text(format!("{} said {}", peer.did(), message.text()))
/// }
/// ```
#[derive(Clone)]
pub struct VerifiedMessage(Arc<Message>, A2aCall);

impl VerifiedMessage {
    /// The message of the request that has these extensions.
    pub fn from_extensions(extensions: &Extensions) -> Result<Self, Refusal> {
        VerifiedPeer::from_extensions(extensions)?;
        Self::find(extensions)?.ok_or_else(|| {
            Refusal::new(
                Code::UnknownOperation,
                "this endpoint serves only the sending of messages",
            )
        })
    }

    pub(crate) fn find(extensions: &Extensions) -> Result<Option<Self>, Refusal> {
        VerifiedPeer::find(extensions)?;
        if extensions.get::<A2aCall>().is_none() {
            let detail = "this path is not an A2A endpoint: declare it with `AckIdLayer::a2a`";
            return Err(Refusal::new(Code::Misconfigured, detail));
        }
        Ok(extensions.get().cloned())
    }

    /// Marks the request's present call as verified.
    pub(crate) fn publish(extensions: &mut Extensions) {
        let call = extensions.get::<A2aCall>();
        if let Some(verified) = call.and_then(|c| Some(Self(c.0.message.clone()?, c.clone()))) {
            extensions.insert(verified);
        }
    }

    /// The dialect in which the message came.
    pub fn dialect(&self) -> Dialect {
        self.frame().dialect
    }

    /// Whether the caller asked for a stream.
    pub fn wants_stream(&self) -> bool {
        self.frame().streams
    }

    fn frame(&self) -> &Frame {
        &self.1.0.frame
    }

    /// Answers with a message, in the caller's dialect. Start it with [`Message::reply`].
    pub fn reply_with(&self, message: &Message) -> Reply {
        let frame = self.frame();
        Reply(frame.respond(frame.answer(message)))
    }

    /// Answers with text, in the caller's conversation.
    pub fn reply_text(&self, text: impl Into<String>) -> Reply {
        self.reply_with(&self.reply().with_text(text))
    }

    /// Answers a caller that [wants a stream](Self::wants_stream) with messages as they come.
    ///
    /// A2A allows one bare message in a stream, so these are the status updates of a task, which
    /// completes after the last. The task is not kept.
    pub fn reply_stream(&self, messages: impl Stream<Item = Message> + Send + 'static) -> Reply {
        let task = Progress::new(self.frame(), self);
        let (first, last) = (task.started(), task.completed());
        let updates = messages.map(move |message| task.said(message));
        let events = stream::iter([first])
            .chain(updates)
            .chain(stream::iter([last]))
            .map(|json| Ok(http_body::Frame::data(Event::with_data(json).into_bytes())));
        Reply(whole(events::MEDIA_TYPE, "").map(|_| Body::from_frames(events)))
    }
}

impl Deref for VerifiedMessage {
    type Target = Message;

    fn deref(&self) -> &Message {
        &self.0
    }
}

#[cfg(feature = "axum")]
crate::gate::extractor!(VerifiedMessage);

impl fmt::Debug for VerifiedMessage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("VerifiedMessage").field(&self.0).finish()
    }
}

/// A handler's answer to a [`VerifiedMessage`]. The identity layer signs it on its way out.
///
/// ```
/// # use ack_tower::{Body, VerifiedMessage};
/// // In Axum, return the `Reply` itself.
/// fn answer(message: &VerifiedMessage) -> http::Response<Body> {
///     message.reply_text("Done.").into()
/// }
/// ```
#[derive(Debug)]
#[must_use]
pub struct Reply(Response<Body>);

impl From<Reply> for Response<Body> {
    fn from(reply: Reply) -> Self {
        reply.0
    }
}

#[cfg(feature = "axum")]
impl axum::response::IntoResponse for Reply {
    fn into_response(self) -> axum::response::Response {
        self.0.into_response()
    }
}
