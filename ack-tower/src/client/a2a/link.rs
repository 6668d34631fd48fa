//! One A2A server: where it is, how requests to it are written, and the handshake with it.

use std::sync::{Arc, PoisonError, RwLock};

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, Request};
use serde_json::Value;
use url::Url;

use super::moved;
use super::reader::Reader;
use crate::body::events;
use crate::client::sign::ProofInBody;
use crate::client::transport::{Guarded, Next};
use crate::client::{ClientError, ExpectedServer};
use crate::proto::a2a::call::{Call, Frame};
use crate::proto::a2a::operation::Operation;
use crate::proto::a2a::tokens::{self, Greeting};
use crate::proto::a2a::{Dialect, Message};
use crate::proto::headers::A2A_VERSION;
use crate::proto::json::{self, Json, Object};
use crate::proto::jwt::Kind;
use crate::proto::{Did, Token, random};
use crate::{Agent, Refusal, Trust, VerifiedPeer};

const MAX_REDIRECTS: usize = 3;

#[derive(Debug)]
pub(super) struct Address {
    pub(super) url: Url,
    pub(super) dialect: Dialect,
    pub(super) tenant: Option<String>,
    pub(super) is_from_card: bool,
}

/// What the server showed in the last handshake.
#[derive(Debug, Clone)]
pub(super) struct Introduction {
    pub(super) peer: VerifiedPeer,
    pub(super) credential: Option<Token>,
    pub(super) reply_nonce: String,
}

enum Greeted {
    Met(Box<Introduction>),
    /// The endpoint is at this URL.
    Moved(Url),
}

#[derive(Debug)]
pub(super) struct Link {
    pub(super) to: Party,
    met: RwLock<Introduction>,
}

#[derive(Debug)]
pub(super) struct Party {
    pub(super) agent: Agent,
    pub(super) server: Did,
    pub(super) trust: Trust,
    pub(super) address: Address,
    pub(super) allows_unaddressed: bool,
    signing: Next,
}

impl Link {
    pub(super) async fn open(
        agent: Agent,
        signing: Next,
        (server, trust): (Did, Trust),
        address: Address,
        allows_unaddressed: bool,
    ) -> Result<Self, ClientError> {
        let mut to = Party { agent, server, trust, address, allows_unaddressed, signing };
        // Signatures and quotes name the URL, so the conversation stays where its handshake ended.
        for _ in 0..=MAX_REDIRECTS {
            match to.greet().await? {
                Greeted::Met(met) => return Ok(Self { met: RwLock::new(*met), to }),
                Greeted::Moved(url) => to.address.url = url,
            }
        }
        Err(moved::not_followed("too often"))
    }

    pub(super) async fn greet_again(&self) -> Result<(), ClientError> {
        let Greeted::Met(met) = self.to.greet().await? else {
            return Err(moved::not_followed("since the conversation began"));
        };
        *self.met.write().unwrap_or_else(PoisonError::into_inner) = *met;
        Ok(())
    }

    pub(super) fn met(&self) -> Introduction {
        self.met.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Party {
    pub(super) fn call(
        &self,
        operation: Operation,
        message: Option<Message>,
        mut params: Object,
    ) -> Call {
        let Address { dialect, tenant, .. } = &self.address;
        if let Some(tenant) = tenant.as_deref().filter(|_| dialect.is_json_rpc()) {
            params.insert("tenant".into(), tenant.into());
        }
        // One request goes on each HTTP exchange, and a quote for a task is bound to the body.
        let frame = Frame { dialect: *dialect, streams: operation.streams(), id: 1.into() };
        Call { frame, operation, message: message.map(Arc::new), params }
    }

    pub(super) fn request(&self, call: &Call) -> Result<Request<Bytes>, ClientError> {
        let Address { url, dialect, tenant, is_from_card } = &self.address;
        let (mut url, mut method, mut body) = (url.clone(), Method::POST, call.to_body());
        if !dialect.is_json_rpc() {
            let task = call.params.get("id").and_then(Value::as_str).unwrap_or_default();
            if call.message.is_none() && matches!(task, "" | "." | "..") {
                return Err(ClientError::request("that cannot be a task's id"));
            }
            let route = match call.operation {
                Operation::Send => vec!["message:send".into()],
                Operation::Stream => vec!["message:stream".into()],
                Operation::CancelTask => vec!["tasks".into(), format!("{task}:cancel")],
                Operation::Subscribe => vec!["tasks".into(), format!("{task}:subscribe")],
                _ => vec!["tasks".into(), task.to_owned()],
            };
            if call.message.is_none() {
                let reads = call.operation == Operation::GetTask;
                (method, body) =
                    if reads { (Method::GET, Vec::new()) } else { (method, b"{}".into()) };
            }
            if let Ok(mut path) = url.path_segments_mut() {
                path.pop_if_empty()
                    .extend(tenant)
                    .extend((*dialect == Dialect::Rest03).then_some("v1"));
                path.extend::<Vec<String>>(route);
            }
        }
        let accept = if call.frame.streams { events::MEDIA_TYPE } else { "application/json" };
        let mut request = (Request::builder().method(method).uri(url.as_str()))
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, accept)
            .extension(ExpectedServer::new(self.server.clone()));
        if matches!(dialect, Dialect::JsonRpc1 | Dialect::Rest1) {
            request = request.header(A2A_VERSION, "1.0");
        }
        if *is_from_card {
            request = request.extension(Guarded);
        }
        request.body(body.into()).map_err(ClientError::request)
    }

    async fn greet(&self) -> Result<Greeted, ClientError> {
        let (agent, identity) = (&self.agent, self.agent.identity());
        let nonce = random::uuid().to_string();
        let mut claims = tokens::fresh_claims(&agent.window(), &self.server);
        let vc = identity.wrapped_credential.clone();
        claims.extend(json::object([("nonce", Some(nonce.as_str().into())), ("vc", vc)]));
        let hello =
            tokens::with_handshake_token(Message::user(), &identity.sign_jwt(claims).await?);
        let call = self.call(Operation::Send, Some(hello), Object::new());
        let mut request = self.request(&call)?;
        request.extensions_mut().insert(ProofInBody);
        let asked = request.uri().clone();
        let response = self.signing.clone().send(request).await?;
        if let Some(url) = moved::new_endpoint(&self.address.url, &asked, &response)? {
            return Ok(Greeted::Moved(url));
        }
        let mut reader = Reader::new(agent, &call.frame, response).await?;
        let answer = reader.next().await?;
        let reply = answer.as_ref().map(|answer| reader.payload(answer)).transpose()?;
        let met = self.check_greeting(reply, &nonce).await.map_err(ClientError::unverified)?;
        Ok(Greeted::Met(Box::new(met)))
    }

    async fn check_greeting(
        &self,
        reply: Option<(&str, Json<'_>)>,
        nonce: &str,
    ) -> Result<Introduction, Refusal> {
        let wrong = |why| Refusal::proof_invalid(format!("the reply to the handshake {why}"));
        let (_, message) =
            reply.filter(|(kind, _)| *kind == "message").ok_or_else(|| wrong("is no message"))?;
        let token = tokens::handshake_token(&Message::read(message)?);
        let (agent, token) = (&self.agent, token.ok_or_else(|| wrong("holds no token"))?);
        let Greeting { jwt, nonce: echoed, credential, .. } =
            Greeting::read(token, Kind::HandshakeReply, agent.did(), &agent.window())?;
        if jwt.issuer != self.server {
            return Err(wrong("is signed by another agent"));
        }
        if echoed != nonce {
            return Err(wrong("repeats another handshake's `nonce`"));
        }
        let reply_nonce = jwt.claims().required_text("replyNonce")?.to_owned();
        let peer =
            self.trust.verify(agent, (&self.server, credential.clone()), jwt.signed()).await?;
        Ok(Introduction { peer, credential, reply_nonce })
    }
}
