//! Checks the signature of each of an A2A server's answers.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::stream::{self, BoxStream, StreamExt};
use serde_json::{Value, json};

use super::Event;
use super::link::Link;
use super::reader::Reader;
use crate::client::ClientError;
use crate::id::mark_once;
use crate::proto::a2a::tokens::{self, PAYMENT_REQUIRED, PAYMENT_STATUS, Recipient, Seal};
use crate::proto::a2a::{Message, Role};
use crate::proto::json::Json;
use crate::{Code, Refusal};

/// Checks the answers to one request, in their order.
pub(super) struct Checker {
    pub(super) link: Arc<Link>,
    pub(super) reader: Reader,
    /// The `jti` or `nonce` of the request.
    pub(super) asked: String,
    pub(super) count: u64,
}

impl Checker {
    async fn next(&mut self) -> Result<Option<Event>, ClientError> {
        let Some(answer) = self.reader.next().await? else { return Ok(None) };
        let (kind, payload) = self.reader.payload(&answer)?;
        let event = self.check(kind, payload).await.map_err(ClientError::unverified)?;
        self.count += 1;
        Ok(Some(event))
    }

    async fn check(&mut self, kind: &str, payload: Json<'_>) -> Result<Event, Refusal> {
        let (to, wrong) = (&self.link.to, |why: &str| Err(Refusal::proof_invalid(why)));
        let (agent, allows_unaddressed) = (&to.agent, to.allows_unaddressed);
        let recipient = Recipient { did: agent.did(), allows_unaddressed, window: agent.window() };
        let (Seal { jwt, once, .. }, event) = if kind == "message" {
            let mut message = Message::read(payload)?;
            if message.role() != Role::Agent {
                return wrong("a server's message must have the role `agent`");
            }
            (Seal::open_message(&mut message, &recipient)?, Event::Message(Box::new(message)))
        } else {
            let seal = Seal::open_event(kind, payload, &recipient)?;
            let event = match kind {
                "task" => Event::Task,
                "statusUpdate" => Event::StatusUpdate,
                _ => Event::ArtifactUpdate,
            };
            (seal, event(json!(payload.with("metadata", tokens::metadata(payload)))))
        };
        let claim = |name| jwt.claims().get(name).given();
        if jwt.issuer != to.server {
            return wrong("it is signed by another agent");
        }
        if claim("inReplyTo").is_some_and(|id| id.as_str() != Some(&self.asked)) {
            return wrong("it is the answer to another request");
        }
        // An answer that is bound to the request and has no number is the only one.
        let seq = claim("seq").map(Json::as_u64).or(claim("inReplyTo").map(|_| Some(0)));
        if seq.is_some_and(|seq| seq != Some(self.count)) {
            return wrong("an event is missing, repeated or out of order");
        }
        let link = &self.link;
        let verify = || to.trust.verify(agent, (&to.server, link.met().credential), jwt.signed());
        if let Err(refusal) = verify().await {
            // The server shows a renewed credential only in a handshake.
            let is_stale =
                matches!(refusal.code(), Code::CredentialInvalid | Code::CredentialRevoked);
            if !is_stale || link.greet_again().await.is_err() {
                return Err(refusal);
            }
            verify().await?;
        }
        if claim("inReplyTo").is_none() {
            mark_once(agent, &to.server, "jti", &once).await?;
        }
        Ok(event)
    }

    /// Waits for the first answer, which tells whether the call was served.
    pub(super) async fn start(mut self) -> Result<Replies, ClientError> {
        let empty = || ClientError::unverified(Refusal::unreadable("it holds no result"));
        let first = self.next().await?.ok_or_else(empty)?;
        let is_stream = self.reader.is_stream();
        let rest = stream::try_unfold(self, async |mut checker| {
            Ok(checker.next().await?.map(|event| (event, checker)))
        });
        Ok(Replies(Arc::new((first, Mutex::new(is_stream.then(|| rest.fuse().boxed()))))))
    }
}

type Rest = BoxStream<'static, Result<Event, ClientError>>;

/// In a response's extensions, in place of its body: the checked answers.
#[derive(Clone)]
pub(in crate::client) struct Replies(Arc<(Event, Mutex<Option<Rest>>)>);

impl Replies {
    pub(super) fn first(&self) -> &Event {
        &self.0.0
    }

    /// The body of a 402, if the server asks to be paid.
    pub(in crate::client) fn offer(&self) -> Option<&Value> {
        let message = self.first().message()?;
        message.metadata().get(PAYMENT_STATUS).filter(|status| *status == PAYMENT_REQUIRED)?;
        message.data()
    }

    fn rest(&self) -> MutexGuard<'_, Option<Rest>> {
        self.0.1.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the first answer is the only one.
    pub(in crate::client) fn is_whole(&self) -> bool {
        self.rest().is_none()
    }

    /// Puts something around the answers that are still to come.
    pub(in crate::client) fn wrap_rest(&self, wrap: impl FnOnce(Rest) -> Rest) {
        let mut rest = self.rest();
        *rest = rest.take().map(wrap);
    }

    pub(super) fn into_stream(self) -> Rest {
        let rest = self.rest().take();
        stream::iter([Ok(self.first().clone())]).chain(stream::iter(rest).flatten()).boxed()
    }
}
