//! The three metadata fields. The extension's page puts them in the message, with `https://`. The
//! vendor's code puts them beside the message, without.

use std::sync::Arc;

use http::request::Parts;
use serde_json::Value;

use super::URI;
use crate::gate::call::Call;
use crate::gate::endpoint::A2aCall;
use crate::proto::a2a;
use crate::proto::json::{self, Object};
use crate::proto::{Did, Token};
use crate::{Agent, Body, Code, Refusal, VerifiedMessage};

/// What the policy service takes.
pub(super) const MAX_CONTEXT: usize = 64 << 10;
const SCHEME: &str = "https://";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Field {
    AgentDid,
    AuthToken,
    Context,
}

impl Field {
    pub(super) const ALL: [Self; 3] = [Self::AgentDid, Self::AuthToken, Self::Context];

    fn suffix(self) -> &'static str {
        match self {
            Self::AgentDid => "/agent-did",
            Self::AuthToken => "/auth-token",
            Self::Context => "/context",
        }
    }

    /// The key as the extension's page spells it.
    pub(super) fn key(self) -> String {
        [URI, self.suffix()].concat()
    }

    /// The key as the vendor's code spells it.
    pub(super) fn short_key(self) -> String {
        self.key().split_off(SCHEME.len())
    }

    pub(super) fn named(key: &str) -> Option<Self> {
        let suffix = key.strip_prefix(SCHEME).unwrap_or(key).strip_prefix(&URI[SCHEME.len()..])?;
        Self::ALL.into_iter().find(|field| field.suffix() == suffix)
    }

    fn must_be(self, what: &str) -> Refusal {
        Refusal::unreadable(format!("the metadata field `{}` must be {what}", self.key()))
    }
}

/// What becomes of the token in the request that goes on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::policy) enum TokenIs {
    Left,
    Removed,
}

/// The fields of one call, of which all copies agree.
#[derive(Default)]
pub(in crate::policy) struct Fields {
    agent: Option<Did>,
    token: Option<Token>,
    context: Option<Object>,
}

impl Fields {
    pub(in crate::policy) async fn read(
        agent: &Agent,
        call: &Call,
        token_is: TokenIs,
        head: &mut Parts,
        body: &mut Body,
    ) -> Result<Self, Refusal> {
        let call = match call {
            Call::Http => return Ok(Self::default()),
            Call::Grpc(method) => {
                return Box::pin(Self::from_grpc(method, agent, token_is, head, body)).await;
            }
            Call::Json(call) => call,
        };
        let mut fields = Self::default();
        let beside = call.params.get("metadata").and_then(Value::as_object);
        let inside = call.message.as_ref().map(|message| message.metadata());
        for (key, value) in beside.into_iter().chain(inside).flatten() {
            Field::named(key).map_or(Ok(()), |field| fields.add(field, value))?;
        }
        if token_is == TokenIs::Removed && fields.token.is_some() {
            A2aCall::hand_on(without_token(a2a::call::Call::clone(call)), head, body);
            if head.extensions.get::<VerifiedMessage>().is_some() {
                VerifiedMessage::publish(&mut head.extensions);
            }
        }
        Ok(fields)
    }

    /// Takes one copy of a field. Null and empty text count as absent.
    pub(super) fn add(&mut self, field: Field, value: &Value) -> Result<(), Refusal> {
        fn agrees<T: PartialEq>(known: &mut Option<T>, copy: T) -> bool {
            known.replace(copy).is_none_or(|earlier| Some(&earlier) == known.as_ref())
        }
        let text = value.as_str().map(str::trim);
        if value.is_null() || text == Some("") {
            return Ok(());
        }
        let agrees = match field {
            Field::AgentDid => {
                let did = text.and_then(|text| text.parse().ok());
                agrees(&mut self.agent, did.ok_or_else(|| field.must_be("a DID"))?)
            }
            Field::AuthToken => {
                let token = text.filter(|text| text.bytes().all(|byte| byte.is_ascii_graphic()));
                let token = token.ok_or_else(|| field.must_be("ASCII text without spaces"))?;
                agrees(&mut self.token, Token::new(token))
            }
            Field::Context => {
                let context = value.as_object().ok_or_else(|| field.must_be("an object"))?;
                if json::to_vec(value).len() > MAX_CONTEXT {
                    return Err(Refusal::new(Code::TooLarge, "the context is over 64 KiB"));
                }
                agrees(&mut self.context, context.clone())
            }
        };
        agrees.then_some(()).ok_or_else(|| field.must_be("the same in all its copies"))
    }

    pub(in crate::policy) fn into_context(self) -> Object {
        self.context.unwrap_or_default()
    }

    /// All three, or a refusal that names those that are missing.
    pub(super) fn complete(self) -> Result<(Did, Token, Object), Refusal> {
        let given = [self.agent.is_some(), self.token.is_some(), self.context.is_some()];
        let Self { agent: Some(agent), token: Some(token), context: Some(context) } = self else {
            let missing = Field::ALL.into_iter().zip(given).filter(|(_, is_given)| !is_given);
            let keys: Vec<_> = missing.map(|(field, _)| format!("`{}`", field.key())).collect();
            return Err(Refusal::unreadable(format!("the metadata lacks {}", keys.join(" and "))));
        };
        Ok((agent, token, context))
    }
}

fn without_token(mut call: a2a::call::Call) -> a2a::call::Call {
    let beside = call.params.get_mut("metadata").and_then(Value::as_object_mut);
    let inside = call.message.as_mut().map(|message| &mut Arc::make_mut(message).metadata);
    for metadata in beside.into_iter().chain(inside) {
        metadata.retain(|key, _| Field::named(key) != Some(Field::AuthToken));
    }
    call
}
