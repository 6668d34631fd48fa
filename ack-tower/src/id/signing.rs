//! Signs what a verified caller gets back.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::stream;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, ETAG};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Response};

use super::proof::{InBody, InHead, Proved, SignatureWanted};
use crate::agent::signer_failed;
use crate::body::events::{self, Events};
use crate::body::{Peeked, has_type};
use crate::gate::{Framing, Undo, caching};
use crate::proto::a2a::call::Frame;
use crate::proto::a2a::sse::Event;
use crate::proto::a2a::tokens::Binding;
use crate::proto::headers::{CONTENT_DIGEST, SIGNATURE_INPUT};
use crate::proto::httpsig::RequestView;
use crate::proto::json::{self, Json, Tree};
use crate::proto::{Did, random};
use crate::{Agent, Body, BoxError, Code, Refusal};

/// What is still to be done to a response.
#[derive(Default)]
pub(crate) struct Signing {
    is_personal: bool,
    sealer: Option<Box<Sealer>>,
    signer: Option<(Box<ResponseSigner>, SignatureWanted)>,
}

impl Signing {
    /// Signs nothing, and keeps the response out of shared caches.
    pub(super) fn personal() -> Self {
        Self { is_personal: true, ..Self::default() }
    }

    pub(super) fn new(proved: Proved, head: &mut Parts) -> Self {
        let Proved { agent, peer, in_head, in_body, signs_response, call, .. } = proved;
        let call = call.filter(|call| call.0.message.is_some() || call.0.frame.streams);
        let sealer = call.map(|call| {
            let is_unaddressed = matches!(in_body, Some(InBody::Message { addressed: false, .. }));
            let once = in_body.as_ref().map(InBody::once).or(in_head.as_ref().map(|h| &h.once));
            Box::new(Sealer {
                agent: agent.clone(),
                frame: call.0.frame.clone(),
                recipient: (!is_unaddressed).then(|| peer.did().clone()),
                in_reply_to: once.map(|once| once.id.clone()),
                sealed: 0,
            })
        });
        let signer = in_head.map(|InHead { label, target, .. }| {
            let wanted = SignatureWanted(Arc::new(signs_response.into()));
            head.extensions.insert(wanted.clone());
            (Box::new(ResponseSigner::new(agent, head, label, target)), wanted)
        });
        Self { is_personal: true, sealer, signer }
    }

    pub(super) async fn finish(self, mut response: Response<Body>) -> Response<Body> {
        if self.is_personal {
            caching::private_by_default(response.headers_mut());
        }
        let undo = response.extensions().get::<Undo>().cloned();
        if let Some(sealer) = self.sealer.filter(|_| response.status().is_success()) {
            let framing = Framing::A2a(sealer.frame.clone());
            response = match Box::pin(sealer.seal(response, undo.clone())).await {
                Ok(response) => response,
                Err(refusal) => withdraw(undo.as_ref(), &framing, refusal).await,
            };
        }
        let signer = self.signer.filter(|(_, wanted)| wanted.0.load(Ordering::Relaxed));
        let Some((signer, _)) = signer else { return response };
        match Box::pin(signer.sign(response)).await {
            Ok(response) => response,
            Err(refusal) => withdraw(undo.as_ref(), &signer.framing, refusal).await,
        }
    }
}

/// The caller does not get the handler's answer, so it does not pay for it.
async fn withdraw(undo: Option<&Undo>, framing: &Framing, refusal: Refusal) -> Response<Body> {
    if let Some(undo) = undo {
        undo.0().await;
    }
    framing.refuse(refusal)
}

/// Signs the messages, tasks and updates of one A2A call.
struct Sealer {
    agent: Agent,
    frame: Frame,
    recipient: Option<Did>,
    /// The `jti` or `nonce` of the request.
    in_reply_to: Option<String>,
    sealed: u64,
}

fn unsignable(why: &str) -> Refusal {
    Refusal::new(Code::ReplyInvalid, format!("the handler's answer cannot be signed: {why}"))
}

fn is_agent(role: Json<'_>) -> bool {
    matches!(role.as_str(), Some("agent" | "ROLE_AGENT")) || role.as_u64() == Some(2)
}

impl Sealer {
    async fn seal(
        mut self: Box<Self>,
        response: Response<Body>,
        undo: Option<Undo>,
    ) -> Result<Response<Body>, Refusal> {
        let (mut head, body) = response.into_parts();
        for name in [CONTENT_LENGTH, CONTENT_DIGEST, ETAG] {
            head.headers.remove(name);
        }
        let max_bytes = self.agent.limits().body_bytes;
        if has_type(&head.headers, events::MEDIA_TYPE) {
            let body = self.seal_stream(Events::new(body, max_bytes), undo);
            return Ok(Response::from_parts(head, body));
        }
        let Peeked::Whole(bytes) = body.peek(max_bytes).await else {
            return Err(unsignable("it is over the limit on bodies, or broke off"));
        };
        let sealed = self.seal_json(&bytes).await?;
        if !self.frame.streams {
            return Ok(Response::from_parts(head, sealed.into()));
        }
        // Clients read the answer to a stream call only as a stream.
        head.headers.insert(CONTENT_TYPE, HeaderValue::from_static(events::MEDIA_TYPE));
        Ok(Response::from_parts(head, Event::with_data(sealed).into_bytes().into()))
    }

    /// Each event goes out as soon as it is signed. One that cannot be ends the stream with an error.
    fn seal_stream(self: Box<Self>, events: Events, undo: Option<Undo>) -> Body {
        Body::from_frames(stream::try_unfold(Some((self, events, undo)), async |state| {
            let Some((mut sealer, mut events, undo)) = state else { return Ok(None) };
            let (event, is_last) = match sealer.seal_next(&mut events).await {
                Ok(None) => return Ok::<_, BoxError>(None),
                Ok(Some(event)) => (event, false),
                Err(refusal) => {
                    let error = json::to_vec(&sealer.frame.error(&refusal));
                    let undo = undo.as_ref().filter(|_| sealer.sealed == 0);
                    withdraw(undo, &Framing::Http, refusal).await;
                    (Event::with_data(error), true)
                }
            };
            let frame = http_body::Frame::data(event.into_bytes());
            Ok(Some((frame, (!is_last).then_some((sealer, events, undo)))))
        }))
    }

    async fn seal_next(&mut self, events: &mut Events) -> Result<Option<Event>, Refusal> {
        let broken = |_| unsignable("an event is over the limit on bodies, or broke off");
        let Some(mut event) = events.next().await.map_err(broken)? else { return Ok(None) };
        if let Some(data) = event.data.as_mut().filter(|data| !data.is_empty()) {
            *data = self.seal_json(data).await?;
        }
        Ok(Some(event))
    }

    /// An error goes out unsigned.
    async fn seal_json(&mut self, bytes: &[u8]) -> Result<Vec<u8>, Refusal> {
        let answer = Tree::parse(bytes).map_err(|_| unsignable("it is not JSON"))?;
        let answer = answer.root();
        let payload = self.frame.payload(answer).map_err(unsignable)?;
        let sealed = match payload {
            None => json::to_vec(&answer),
            // An echo of the caller's message, signed, would be a request in this agent's name.
            Some(("message", message)) if !is_agent(message.get("role")) => {
                return Err(unsignable("its `role` is not agent"));
            }
            Some((kind, payload)) => {
                let binding = Binding {
                    aud: self.recipient.as_ref(),
                    jti: random::uuid().to_string(),
                    in_reply_to: self.in_reply_to.as_deref(),
                    seq: self.frame.streams.then_some(self.sealed),
                };
                let signed = self.agent.seal((kind, payload), binding).await;
                json::to_vec(&answer.replacing(payload, &signed.map_err(signer_failed)?))
            }
        };
        // A message's signature repeats it, and the caller is taken to have our limit.
        if sealed.len() + "data: \n".len() > self.agent.limits().body_bytes {
            return Err(unsignable("with its signature, it is over the limit on bodies"));
        }
        self.sealed += u64::from(payload.is_some());
        Ok(sealed)
    }
}

/// Makes an RFC 9421 signature that ties a response to its request.
struct ResponseSigner {
    agent: Agent,
    framing: Framing,
    method: Method,
    target: String,
    label: String,
    /// The request's `Signature-Input`.
    headers: HeaderMap,
}

impl ResponseSigner {
    fn new(agent: Agent, head: &Parts, label: String, target: String) -> Self {
        let inputs = head.headers.get_all(SIGNATURE_INPUT).iter();
        let headers = inputs.map(|line| (SIGNATURE_INPUT, line.clone())).collect();
        let (framing, method) = (Framing::of(&head.extensions).clone(), head.method.clone());
        Self { agent, framing, method, target, label, headers }
    }

    /// The body is covered if its size is known and within the limit. A stream is not held back.
    async fn sign(&self, response: Response<Body>) -> Result<Response<Body>, Refusal> {
        let Self { agent, method, target, label, headers, .. } = self;
        let (mut head, body) = response.into_parts();
        let max_bytes = agent.limits().body_bytes;
        let body = match body.known_size() {
            Some(size) if size <= max_bytes && method != Method::HEAD => body.peek(max_bytes).await,
            _ => Peeked::Other(body),
        };
        let covered = if let Peeked::Whole(bytes) = &body { Some(&bytes[..]) } else { None };
        let request = (RequestView { method, target_uri: target, headers }, label.as_str());
        let identity = agent.identity();
        let base = (identity.unsigned(agent.now()))
            .response(request, head.status, &mut head.headers, covered)
            .map_err(signer_failed)?;
        identity.sign_http(&base, &mut head.headers).await.map_err(signer_failed)?;
        Ok(Response::from_parts(head, body.into()))
    }
}
