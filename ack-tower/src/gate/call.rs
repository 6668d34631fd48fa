//! A request as the payment and policy layers see it, whichever transport brought it.

use std::mem::take;
use std::sync::Arc;

use http::Extensions;
use http::request::Parts;
use serde_json::Value;

use super::endpoint::{A2aCall, Endpoints};
use super::framing::Framing;
use super::grpc;
use crate::body::Reader;
use crate::proto::a2a::operation::Operation;
use crate::proto::a2a::tokens::PAYMENT_RECEIPT;
use crate::proto::a2a::{self, Dialect};
use crate::proto::json;
use crate::{Body, Refusal};

/// What a caller can send to an agent, besides a plain request.
pub(crate) use crate::proto::a2a::Message;

/// One request. Only an extension of A2A has a reason to tell the kinds apart.
#[derive(Clone, Default)]
pub(crate) enum Call {
    #[default]
    Http,
    Json(Arc<a2a::call::Call>),
    Grpc(grpc::Method),
}

impl Call {
    /// The call as the layers further out have read it.
    pub(crate) fn of(extensions: &Extensions) -> Self {
        extensions.get::<A2aCall>().map_or(Self::Http, |call| Self::Json(call.0.clone()))
    }

    fn operation(&self) -> Option<Operation> {
        match self {
            Self::Http => None,
            Self::Json(call) => Some(call.operation),
            Self::Grpc(method) => Some(method.operation),
        }
    }

    /// `None` for a plain request. An operation has one name in every dialect, and a send has one
    /// whether or not it streams.
    pub(crate) fn action(&self) -> Option<&'static str> {
        let operation = if self.sends_message() { Operation::Send } else { self.operation()? };
        Some(operation.method(Dialect::JsonRpc1))
    }

    pub(crate) fn sends_message(&self) -> bool {
        self.operation().is_some_and(Operation::sends_message)
    }

    /// Whether it reads or steers what an earlier message has started.
    pub(crate) fn is_follow_up(&self) -> bool {
        self.operation().is_some_and(|operation| !operation.sends_message())
    }

    /// The message that is sent, unless it comes over gRPC.
    pub(crate) fn message(&self) -> Option<&Message> {
        let Self::Json(call) = self else { return None };
        call.message.as_deref()
    }

    /// The receipt that a message brings.
    pub(crate) fn receipt(&self) -> Option<&Value> {
        json::member(self.message()?.metadata(), PAYMENT_RECEIPT)
    }
}

/// Where a layer expects other calls than plain requests.
#[derive(Debug, Clone, Default)]
pub(crate) struct Transports {
    pub(crate) endpoints: Endpoints,
    pub(crate) serves_grpc: bool,
}

impl Transports {
    /// Reads the call, unless a layer further out has.
    pub(crate) async fn read(
        &self,
        reader: &Reader,
        head: &mut Parts,
        body: &mut Body,
    ) -> Result<Call, Refusal> {
        if let call @ Call::Json(_) = Call::of(&head.extensions) {
            return Ok(call);
        }
        if let Some(method) = grpc::Method::at(head.uri.path()).filter(|_| self.serves_grpc) {
            head.extensions.insert(Framing::Grpc);
            return method.map(Call::Grpc);
        }
        let Some(endpoint) = self.endpoints.find(head) else { return Ok(Call::Http) };
        let (call, _) = Box::pin(endpoint.read(reader, head, take(body))).await?;
        Ok(Call::Json(A2aCall::hand_on(call, head, body).0))
    }
}
