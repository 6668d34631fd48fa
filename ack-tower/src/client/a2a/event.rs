//! What an A2A server answers, once its signature has been checked.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt};
use serde_json::Value;

use crate::client::fate::incomplete;
use crate::client::{ClientError, Purchase};
use crate::proto::Standing;
use crate::proto::a2a::Message;

/// One signed answer of an A2A server. Tasks and updates are JSON in the conversation's dialect.
///
/// ```
/// # use ack_tower::client::{Event, EventStream};
/// # async fn example(mut stream: EventStream) -> Result<(), ack_tower::BoxError> {
/// while let Some(event) = stream.event().await? {
///     if let Event::StatusUpdate(update) = event {
///         println!("{}", update["status"]["state"]);
///     }
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A message.
    Message(Box<Message>),
    /// A task.
    Task(Value),
    /// A change of a task's status.
    StatusUpdate(Value),
    /// An artifact of a task, or a piece of one.
    ArtifactUpdate(Value),
}

impl Event {
    /// The message, if it is one.
    pub fn message(&self) -> Option<&Message> {
        if let Self::Message(message) = self { Some(message) } else { None }
    }
}

/// A task's history can hold a receipt, so only the kind and the id are shown.
impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, id) = match self {
            Self::Message(message) => ("Message", Some(message.id())),
            Self::Task(task) => ("Task", task["id"].as_str()),
            Self::StatusUpdate(update) => ("StatusUpdate", update["taskId"].as_str()),
            Self::ArtifactUpdate(update) => ("ArtifactUpdate", update["taskId"].as_str()),
        };
        f.debug_tuple(kind).field(&id.unwrap_or_default()).finish()
    }
}

/// The answer to [`Conversation::send`](super::Conversation::send).
///
/// ```
/// # use ack_tower::client::{Answer, Event};
/// # async fn example(answer: Answer) -> Result<(), ack_tower::BoxError> {
/// match answer.event() {
///     Event::Task(task) => println!("started {}", task["id"]),
///     _ => println!("{}", answer.text()),
/// }
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Answer {
    pub(super) event: Event,
    pub(super) purchase: Option<Purchase>,
    pub(super) balance: Option<Standing>,
}

impl Answer {
    /// What the message was charged and what is left, if it drew on a balance.
    pub fn balance(&self) -> Option<&Standing> {
        self.balance.as_ref()
    }

    /// The message or the task.
    pub fn event(&self) -> &Event {
        &self.event
    }

    /// The message, unless the server answered with a task.
    pub fn message(&self) -> Option<&Message> {
        self.event.message()
    }

    /// The text of the message. It is empty for a task.
    pub fn text(&self) -> String {
        self.message().map(Message::text).unwrap_or_default()
    }

    /// What the message was paid with, if it had a price.
    pub fn purchase(&self) -> Option<&Purchase> {
        self.purchase.as_ref()
    }
}

/// The events of a stream, each checked as it arrives. It ends after an error.
///
/// Events that were dropped or reordered on the way are an error. A stream that was cut short is
/// not, so go by the task's last status.
///
/// ```
/// # use ack_tower::client::{Event, EventStream};
/// # async fn example(mut events: EventStream) -> Result<(), ack_tower::BoxError> {
/// while let Some(event) = events.event().await? {
///     if let Event::StatusUpdate(update) = event {
///         println!("{}", update["status"]["state"]);
///     }
/// }
/// # Ok(()) }
/// ```
#[must_use = "streams do nothing unless polled"]
pub struct EventStream {
    pub(super) events: BoxStream<'static, Result<Event, ClientError>>,
    pub(super) purchase: Option<Purchase>,
}

impl EventStream {
    /// The next event.
    pub async fn event(&mut self) -> Result<Option<Event>, ClientError> {
        self.next().await.transpose()
    }

    /// What the message was paid with, if it had a price.
    pub fn purchase(&self) -> Option<&Purchase> {
        self.purchase.as_ref()
    }
}

impl Stream for EventStream {
    type Item = Result<Event, ClientError>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let polled = self.events.poll_next_unpin(context);
        polled.map_err(|error| match self.purchase() {
            Some(purchase) => incomplete(error.with_purchase(Some(purchase))),
            None => error,
        })
    }
}

impl fmt::Debug for EventStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("EventStream(..)")
    }
}
