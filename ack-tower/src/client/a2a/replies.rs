//! Reads an A2A server's answers, and checks the signature of each.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use http::{Response, StatusCode};
use serde_json::{Value, json};

use super::Event;
use super::link::Link;
use crate::body::events::{self, Events};
use crate::body::has_type;
use crate::client::ClientError;
use crate::client::response::{in_time, read_whole, refusal};
use crate::id::mark_once;
use crate::proto::a2a::call::{Frame, is_error};
use crate::proto::a2a::tokens::{self, PAYMENT_REQUIRED, PAYMENT_STATUS, Recipient, Seal};
use crate::proto::a2a::{Message, Role};
use crate::proto::json::{Json, Tree};
use crate::{Agent, Body, Code, Refusal};

/// The answers in a response: one, or a stream of them. None has been checked.
pub(super) struct Reader {
    frame: Frame,
    whole: Option<Vec<u8>>,
    events: Option<Events>,
    body_time: Duration,
}

impl Reader {
    pub(super) async fn new(
        agent: &Agent,
        frame: &Frame,
        response: Response<Body>,
    ) -> Result<Self, ClientError> {
        let body_time = agent.limits().body_time;
        if !response.status().is_success() {
            return Err(in_time(body_time, refusal(response)).await?);
        }
        let (frame, max_bytes) = (frame.clone(), agent.limits().body_bytes);
        let (head, body) = response.into_parts();
        let (whole, events) = match has_type(&head.headers, events::MEDIA_TYPE) {
            true => (None, Some(Events::new(body, max_bytes))),
            false => (Some(in_time(body_time, read_whole(body, max_bytes)).await??.into()), None),
        };
        Ok(Self { frame, whole, events, body_time })
    }

    async fn next_bytes(&mut self) -> Result<Option<Vec<u8>>, ClientError> {
        let mut bytes = self.whole.take();
        while let (None, Some(events)) = (&bytes, &mut self.events) {
            let Some(event) = events.next().await.map_err(ClientError::from_inner)? else { break };
            bytes = event.data.filter(|data| !data.is_empty());
        }
        Ok(bytes)
    }

    /// The next answer, with its envelope. An error from the server is an error here.
    pub(super) async fn next(&mut self) -> Result<Option<Tree>, ClientError> {
        // Only a stream that was asked for may take its time.
        let bytes = match self.frame.streams {
            true => self.next_bytes().await?,
            false => in_time(self.body_time, self.next_bytes()).await??,
        };
        let unreadable = |_| ClientError::unverified(Refusal::unreadable("it is not usable JSON"));
        match bytes.map(|bytes| Tree::parse(&bytes)).transpose().map_err(unreadable)? {
            Some(answer) if is_error(answer.root()) => {
                Err(ClientError::refused(StatusCode::OK, &answer.root().to_value()))
            }
            answer => Ok(answer),
        }
    }

    /// The message, task or update in an answer, with its name in 1.0.
    pub(super) fn payload<'a>(
        &self,
        answer: &'a Tree,
    ) -> Result<(&'static str, Json<'a>), ClientError> {
        let payload = self.frame.payload(answer.root());
        (payload.and_then(|payload| payload.ok_or("it is an error")))
            .map_err(|why| ClientError::unverified(Refusal::unreadable(why)))
    }
}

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
        let rest = stream::try_unfold(self, async |mut checker| {
            Ok(checker.next().await?.map(|event| (event, checker)))
        });
        Ok(Replies(Arc::new((first, Mutex::new(Some(rest.fuse().boxed()))))))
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

    pub(super) fn into_stream(self) -> Rest {
        let rest = self.0.1.lock().unwrap_or_else(PoisonError::into_inner).take();
        stream::iter([Ok(self.first().clone())]).chain(stream::iter(rest).flatten()).boxed()
    }
}
