//! The services under the client's layers.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use tower::ServiceExt;
use tower::util::BoxCloneSyncService;
use tower_layer::Layer;
use tower_service::Service;

use super::response::read_whole;
use super::{ClientError, ClientErrorKind, SignLayer};
use crate::resolve::network::{GuardedDns, guard_refusal};
use crate::{Agent, Body, BoxError};

pub(crate) type Outcome = Result<Response<Body>, ClientError>;

/// The response future of the client's layers.
#[must_use = "futures do nothing unless polled"]
pub struct ResponseFuture(pub(super) BoxFuture<'static, Outcome>);

impl Future for ResponseFuture {
    type Output = Outcome;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Outcome> {
        self.0.as_mut().poll(context)
    }
}

impl fmt::Debug for ResponseFuture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ResponseFuture(..)")
    }
}

/// The rest of a client's stack, as a layer given to [`ClientBuilder::layer`] sees it.
///
/// [`ClientBuilder::layer`]: super::ClientBuilder::layer
#[derive(Debug, Clone)]
pub struct Next(BoxCloneSyncService<Request<Bytes>, Response<Body>, ClientError>);

impl Next {
    pub(crate) fn new<S, In, Out>(service: S) -> Self
    where
        S: Service<Request<In>, Response = Response<Out>> + Clone + Send + Sync + 'static,
        S::Future: Send + 'static,
        S::Error: Into<BoxError>,
        In: From<Bytes> + 'static,
        Out: http_body::Body<Data = Bytes> + Send + 'static,
        Out::Error: Into<BoxError>,
    {
        let service = (service.map_request(|request: Request<Bytes>| request.map(In::from)))
            .map_response(|response: Response<Out>| response.map(Body::new))
            .map_err(ClientError::from_inner);
        Self(BoxCloneSyncService::new(service))
    }

    /// Waits until the service is ready, and calls it.
    pub(crate) async fn send(&mut self, request: Request<Bytes>) -> Outcome {
        self.0.ready().await?.call(request).await
    }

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

    /// Takes the service that was polled ready, and leaves a clone.
    pub(super) fn take_ready<S: Clone>(service: &mut S) -> S {
        let clone = service.clone();
        std::mem::replace(service, clone)
    }
}

impl Service<Request<Bytes>> for Next {
    type Response = Response<Body>;
    type Error = ClientError;
    type Future = ResponseFuture;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), ClientError>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, request: Request<Bytes>) -> ResponseFuture {
        ResponseFuture(self.0.call(request))
    }
}

/// In a request's extensions: another party chose the URL, so it must be a public one.
#[derive(Clone)]
pub(super) struct Guarded;

/// The network. It follows no redirect.
struct Network {
    agent: Agent,
    timeout: Duration,
    /// For the user's URLs, and for guarded ones. Making a client is slow.
    clients: [OnceLock<reqwest::Result<reqwest::Client>>; 2],
}

pub(super) fn network(agent: &Agent, timeout: Duration) -> Next {
    let network = Arc::new(Network { agent: agent.clone(), timeout, clients: Default::default() });
    Next::new(tower::service_fn(move |request| network.clone().send(request)))
}

impl Network {
    async fn send(self: Arc<Self>, request: Request<Bytes>) -> Outcome {
        let not_allowed = |why| ClientError::request(format_args!("the URL is not called: {why}"));
        let is_guarded = request.extensions().get::<Guarded>().is_some();
        if is_guarded {
            self.agent.fetcher().check(&request.uri().to_string()).map_err(not_allowed)?;
        }
        let client = self.clients[usize::from(is_guarded)].get_or_init(|| {
            let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
            if is_guarded { GuardedDns::default().guard(builder) } else { builder }.build()
        });
        let failed = |why: String| ClientError::new(ClientErrorKind::Transport, why);
        let client = client.as_ref().map_err(|e| failed(format!("no HTTP client: {e:?}")))?;
        // A URL can hold secrets.
        let explain = |error: reqwest::Error| match guard_refusal(&error) {
            Some(why) => not_allowed(why),
            None => ClientError::from_inner(error.without_url()),
        };
        let sending = client.execute(request.try_into().map_err(explain)?);
        let response = (tokio::time::timeout(self.timeout, sending).await)
            .map_err(|_| failed(format!("the server did not answer within {:?}", self.timeout)))?;
        Ok(Response::from(response.map_err(explain)?).map(Body::new))
    }
}
