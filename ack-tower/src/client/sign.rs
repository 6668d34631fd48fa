//! Signs requests, and checks the signatures of responses.

use std::task::{Context, Poll};

use bytes::Bytes;
use http::{Extensions, HeaderMap, Method, Request, Response};
use tower_layer::Layer;
use tower_service::Service;

use super::reading::{in_time, plain_notice, read_whole, refusal};
use super::transport::{Next, Outcome, ResponseFuture};
use super::{ClientError, ClientErrorKind, ExpectedServer};
use crate::agent::{Destination, target_of};
use crate::body::has_type;
use crate::proto::httpsig::{self, HttpSignature, RequestView, Unsigned, View};
use crate::{Agent, Body, BoxError, Refusal, Trust};

/// Signs each request by RFC 9421, with a fresh nonce, and shows the agent's credential and the
/// [grants](Agent::hold_grant) that fit the server.
///
/// Put it innermost, so that retries and the [`PayLayer`](super::PayLayer) get a new signature for
/// each attempt. The client under it must not follow redirects. A gRPC request is signed without
/// its body, which streams.
///
/// ```
/// # use ack_tower::{Agent, Body, client::SignLayer, proto::{Algorithm, PrivateKey}};
/// # use tower::Layer;
/// # let agent = Agent::builder(PrivateKey::generate(Algorithm::EdDsa)?).build()?;
/// # let hyper_client = tower::service_fn(async |_: http::Request<Body>| {
/// #     Ok::<_, std::io::Error>(http::Response::new(Body::default()))
/// # });
/// let client = SignLayer::new(&agent).layer(hyper_client);
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct SignLayer {
    agent: Agent,
    responses: Option<Trust>,
    allows_uncovered_bodies: bool,
}

/// In a request's extensions: its proof is in its body.
#[derive(Clone)]
pub(super) struct ProofInBody;

/// In a request's extensions: it orders a payment.
#[derive(Clone)]
pub(super) struct IsOrder;

fn destination<'a>(url: &'a str, extensions: &'a Extensions) -> Destination<'a> {
    let server = extensions.get::<ExpectedServer>().map(ExpectedServer::did);
    Destination { url, server, is_order: extensions.get::<IsOrder>().is_some() }
}

/// In a response's extensions: the nonce of the request's signature.
#[derive(Clone)]
pub(super) struct SentNonce(pub(super) String);

impl SignLayer {
    /// Signs as `agent`.
    pub fn new(agent: &Agent) -> Self {
        Self { agent: agent.clone(), responses: None, allows_uncovered_bodies: false }
    }

    /// Takes only responses that the [server](ExpectedServer) signed for this very request, and
    /// only from a server that `trust` allows. The response's extensions then hold its
    /// [`VerifiedPeer`](crate::VerifiedPeer).
    pub fn require_signed_responses(mut self, trust: Trust) -> Self {
        self.responses = Some(trust);
        self
    }

    /// Also takes a signed response whose signature leaves the body out, as it does for a stream.
    pub fn allow_uncovered_bodies(mut self) -> Self {
        self.allows_uncovered_bodies = true;
        self
    }

    pub(super) fn checks_responses(&self) -> bool {
        self.responses.is_some()
    }

    /// A proof in the body cannot cover a grant.
    fn must_sign(&self, request: &Request<Body>) -> bool {
        let shows_grant =
            |url: String| self.agent.has_grant_for(destination(&url, request.extensions()));
        request.extensions().get::<ProofInBody>().is_none()
            || target_of(request.uri()).is_ok_and(shows_grant)
    }

    async fn sign(&self, request: Request<Body>) -> Result<(Request<Body>, Sent), ClientError> {
        let (mut head, mut body) = request.into_parts();
        let mut whole = None;
        if !has_type(&head.headers, "application/grpc") {
            let bytes = read_whole(body, usize::MAX).await?;
            body = whole.insert(bytes).clone().into();
        }
        let (identity, target) = (self.agent.identity(), target_of(&head.uri)?);
        self.agent.show_grants(destination(&target, &head.extensions), &mut head.headers).await?;
        let unsigned = identity.unsigned(self.agent.now());
        let base = unsigned.request(&head.method, &target, &mut head.headers, whole.as_deref())?;
        identity.sign_http(&base, &mut head.headers).await?;
        let sent = Sent {
            method: head.method.clone(),
            headers: self.responses.as_ref().map(|_| head.headers.clone()).unwrap_or_default(),
            server: head.extensions.get().cloned(),
            nonce: unsigned.nonce.to_string(),
            target,
        };
        Ok((Request::from_parts(head, body), sent))
    }

    async fn check(&self, sent: Sent, mut response: Response<Body>) -> Outcome {
        response.extensions_mut().insert(SentNonce(sent.nonce));
        let Some(trust) = &self.responses else { return Ok(response) };
        let (agent, limits) = (&self.agent, self.agent.limits());
        if !httpsig::is_present(response.headers()) && response.status().as_u16() >= 400 {
            let response = plain_notice(response, limits.body_time).await?;
            let error = in_time(limits.body_time, refusal(response)).await?;
            return Err(error.with_kind(ClientErrorKind::Unverified, "in an unsigned response"));
        }
        let (mut head, mut body) = response.into_parts();
        let (method, target_uri, headers) = (&sent.method, sent.target.as_str(), &sent.headers);
        let request = RequestView { method, target_uri, headers };
        let view = View { request, response: Some((head.status, &head.headers)) };
        let verify = async {
            let signature = HttpSignature::read(view, &agent.window(), limits.token_bytes)?;
            if !signature.answers(Unsigned::LABEL) {
                return Err(Refusal::proof_invalid("its signature is not bound to this request"));
            }
            ExpectedServer::check(sent.server.as_ref(), target_uri, &signature.signer)?;
            let signer = (&signature.signer, signature.credential.clone());
            Ok((trust.verify(agent, signer, signature.signed()).await?, signature))
        };
        let (peer, signature) = verify.await.map_err(ClientError::unverified)?;
        if method != Method::HEAD && (signature.covers_body || !self.allows_uncovered_bodies) {
            // Without a digest there must be no body, and a stream shows that at its first byte.
            let limit = if signature.covers_body { limits.body_bytes } else { 0 };
            let read = in_time(limits.body_time, read_whole(body, limit)).await?;
            let bytes = read.map_err(|error| match error.kind() {
                ClientErrorKind::Unverified if limit == 0 => ClientError::unverified(
                    Refusal::proof_invalid("its signature does not cover its body"),
                ),
                _ => error,
            })?;
            signature.check_body(&head.headers, &bytes).map_err(ClientError::unverified)?;
            body = bytes.into();
        }
        head.extensions.insert(peer);
        Ok(Response::from_parts(head, body))
    }
}

impl Next {
    /// This service with `layer` around it.
    pub(super) fn signed(self, layer: &SignLayer) -> Self {
        let inner = tower::service_fn(move |request: Request<Body>| {
            let mut next = self.clone();
            async move {
                let (head, body) = request.into_parts();
                next.send(Request::from_parts(head, read_whole(body, usize::MAX).await?)).await
            }
        });
        Self::new::<_, Bytes, _>(layer.layer(inner))
    }
}

/// What a response's signature can refer to.
struct Sent {
    method: Method,
    target: String,
    headers: HeaderMap,
    server: Option<ExpectedServer>,
    nonce: String,
}

impl<S> Layer<S> for SignLayer {
    type Service = Sign<S>;

    fn layer(&self, inner: S) -> Sign<S> {
        Sign { inner, layer: self.clone() }
    }
}

/// The service that [`SignLayer`] makes.
#[derive(Debug, Clone)]
pub struct Sign<S> {
    inner: S,
    layer: SignLayer,
}

impl<S, ReqBody, ResBody> Service<Request<ReqBody>> for Sign<S>
where
    S: Service<Request<Body>, Response = Response<ResBody>> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Into<BoxError>,
    ReqBody: Into<Body>,
    ResBody: http_body::Body<Data = Bytes> + Send + 'static,
    ResBody::Error: Into<BoxError>,
{
    type Response = Response<Body>;
    type Error = ClientError;
    type Future = ResponseFuture;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), ClientError>> {
        self.inner.poll_ready(context).map_err(ClientError::from_inner)
    }

    fn call(&mut self, request: Request<ReqBody>) -> ResponseFuture {
        let (mut inner, layer) = (Next::take_ready(&mut self.inner), self.layer.clone());
        let request = request.map(Into::into);
        let mut send = async move |request| -> Outcome {
            Ok(inner.call(request).await.map_err(ClientError::from_inner)?.map(Body::new))
        };
        ResponseFuture(Box::pin(async move {
            let response = if layer.must_sign(&request) {
                let (request, sent) = layer.sign(request).await?;
                layer.check(sent, send(request).await?).await?
            } else {
                send(request).await?
            };
            // A signature covers the body as it was sent, so this comes after its check.
            plain_notice(response, layer.agent.limits().body_time).await
        }))
    }
}
