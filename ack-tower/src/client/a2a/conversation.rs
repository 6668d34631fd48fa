//! Talking to one A2A server after the handshake.

use std::sync::Arc;

use http::{Response, response};
use serde_json::Value;

use super::link::Link;
use super::reader::Reader;
use super::{Answer, EventStream, Outgoing, Replies};
use crate::client::fate::blame;
use crate::client::reading::{in_time, refusal};
use crate::client::transport::Next;
use crate::client::{ClientError, PayAgain};
use crate::proto::Standing;
use crate::proto::a2a::operation::Operation;
use crate::proto::a2a::{Dialect, Message};
use crate::proto::json::{self, Object};
use crate::{Body, Code, VerifiedPeer};

/// A link to one A2A server, with which a handshake has been made.
///
/// Each message is signed, paid for if need be, and its answer checked. When the server has
/// forgotten the handshake, it is made again.
///
/// ```no_run
/// # use ack_tower::{Trust, client::Client, proto::a2a::Message};
/// # async fn example(client: Client) -> Result<(), ack_tower::BoxError> {
/// let trust = Trust::issuers(["did:web:id.example.com"])?;
/// let bank = client.a2a("did:web:bank.example.com", trust).connect().await?;
/// let answer = bank.send(Message::user().with_text("What is my balance?")).await?;
/// println!("{} says {}", bank.peer().did(), answer.text());
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Conversation {
    pub(super) stack: Next,
    pub(super) link: Arc<Link>,
    pub(super) may_pay_again: bool,
}

impl Conversation {
    /// The server, as the last handshake showed it.
    pub fn peer(&self) -> VerifiedPeer {
        self.link.met().peer
    }

    /// The fresh nonce that the server added in the last handshake.
    pub fn reply_nonce(&self) -> String {
        self.link.met().reply_nonce
    }

    /// The dialect that is spoken.
    pub fn dialect(&self) -> Dialect {
        self.link.to.address.dialect
    }

    /// The same conversation, whose calls have the user's word to pay anew. See
    /// [`RequestBuilder::pay_again`](crate::client::RequestBuilder::pay_again).
    #[must_use]
    pub fn pay_again(&self) -> Self {
        Self { may_pay_again: true, ..self.clone() }
    }

    /// Sends a message, and waits for the answer.
    pub async fn send(&self, message: Message) -> Result<Answer, ClientError> {
        self.send_with(message, Value::Null).await
    }

    /// Like [`send`](Self::send), with A2A's `configuration`, written in the conversation's
    /// dialect.
    pub async fn send_with(
        &self,
        message: Message,
        configuration: Value,
    ) -> Result<Answer, ClientError> {
        let params =
            json::object([("configuration", Some(configuration).filter(|c| !c.is_null()))]);
        let (replies, head) = self.replies(Operation::Send, Some(message), params).await?;
        let balance = Standing::from_headers(&head.headers).ok().flatten();
        Ok(Answer {
            event: replies.first().clone(),
            purchase: head.extensions.get().cloned(),
            balance,
        })
    }

    /// Sends a message, and asks for the answer as a stream.
    pub async fn stream(&self, message: Message) -> Result<EventStream, ClientError> {
        let (replies, head) = self.replies(Operation::Stream, Some(message), Object::new()).await?;
        Ok(EventStream { events: replies.into_stream(), purchase: head.extensions.get().cloned() })
    }

    /// Follows a task that is running.
    pub async fn subscribe(&self, task_id: &str) -> Result<EventStream, ClientError> {
        let (replies, head) = self.replies(Operation::Subscribe, None, task(task_id)).await?;
        Ok(EventStream { events: replies.into_stream(), purchase: head.extensions.get().cloned() })
    }

    /// Reads a task. The answer is signed only if the client
    /// [requires that](crate::client::ClientBuilder::require_signed_responses).
    pub async fn get_task(&self, task_id: &str) -> Result<Value, ClientError> {
        self.plain(Operation::GetTask, task_id).await
    }

    /// Cancels a task, and yields it. The answer is signed as that of [`get_task`](Self::get_task).
    pub async fn cancel_task(&self, task_id: &str) -> Result<Value, ClientError> {
        self.plain(Operation::CancelTask, task_id).await
    }

    async fn call(&self, outgoing: Outgoing) -> Result<Response<Body>, ClientError> {
        let mut request = self.link.to.request(&outgoing.call)?;
        request.extensions_mut().insert(outgoing);
        if self.may_pay_again {
            request.extensions_mut().insert(PayAgain::new());
        }
        self.stack.clone().send(request).await
    }

    async fn replies(
        &self,
        operation: Operation,
        message: Option<Message>,
        params: Object,
    ) -> Result<(Replies, response::Parts), ClientError> {
        let call = self.link.to.call(operation, message, params);
        let mut response = self.call(Outgoing { call, link: self.link.clone() }).await?;
        let extensions = response.extensions().clone();
        let error = match response.extensions_mut().remove::<Replies>() {
            Some(replies) if replies.offer().is_none() => {
                return Ok((replies, response.into_parts().0));
            }
            Some(_) => {
                let detail = "the message has a price, and this call does not pay it";
                let problem =
                    serde_json::json!({"code": Code::PaymentRequired.as_str(), "detail": detail});
                ClientError::refused(response.status(), &problem)
            }
            None => {
                let body_time = self.link.to.agent.limits().body_time;
                in_time(body_time, refusal(response)).await.unwrap_or_else(|late| late)
            }
        };
        Err(blame(&extensions, error))
    }

    async fn plain(&self, operation: Operation, task_id: &str) -> Result<Value, ClientError> {
        let call = self.link.to.call(operation, None, task(task_id));
        let frame = call.frame.clone();
        let response = self.call(Outgoing { call, link: self.link.clone() }).await?;
        let extensions = response.extensions().clone();
        let read = async { Reader::new(&self.link.to.agent, &frame, response).await?.next().await };
        let answer = read.await.map_err(|error| blame(&extensions, error))?.unwrap_or_default();
        let answer = answer.root();
        Ok(if frame.dialect.is_json_rpc() { answer.get("result") } else { answer }.to_value())
    }
}

fn task(id: &str) -> Object {
    json::object([("id", Some(id.into()))])
}
