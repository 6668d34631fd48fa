//! The services under the client's layers.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use tower::ServiceExt;
use tower::util::BoxCloneSyncService;
use tower_service::Service;
use url::{Origin, Url};

use super::{ClientError, ClientErrorKind};
use crate::resolve::clients::{Clients, guard_refusal};
use crate::resolve::{FetchError, FetchErrorKind};
use crate::{Agent, Body, BoxError};

/// How long an attempt waits for the head of its response, unless the user has said.
pub(super) const TIMEOUT: Duration = Duration::from_secs(60);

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

/// In a request's extensions: another party chose the URL, so it must be public or allowed.
#[derive(Clone)]
pub(super) struct Guarded;

/// In a request's extensions: it goes to one of these origins, or else to a public address.
#[derive(Clone)]
pub(super) struct PublicOr(pub(super) Arc<[Origin]>);

/// In a request's extensions: its answer is paid for, and worth waiting this long.
#[derive(Clone)]
pub(super) struct Patience(pub(super) Duration);

/// The network. It follows no redirect.
struct Http {
    timeout: Option<Duration>,
    clients: Clients,
    /// For [`PublicOr`], which what the agent is allowed to fetch does not widen.
    public: Clients,
}

pub(super) fn network(agent: &Agent, timeout: Option<Duration>) -> Next {
    let clients = Clients::new(agent.network(), |builder| builder);
    let public = Clients::new(&agent.network().public_part(), |builder| builder);
    let http = Arc::new(Http { timeout, clients, public });
    Next::new(tower::service_fn(move |request| http.clone().send(request)))
}

fn failed(why: impl fmt::Display) -> ClientError {
    ClientError::new(ClientErrorKind::Transport, why.to_string())
}

fn not_called(why: FetchError) -> ClientError {
    match why.kind() {
        FetchErrorKind::NotAllowed => {
            ClientError::request(format_args!("the URL is not called: {why}"))
        }
        _ => failed(why),
    }
}

impl Http {
    /// The guard that the request has to pass, unless the user has named its URL.
    fn guard(&self, request: &Request<Bytes>, url: &Url) -> Option<&Clients> {
        match request.extensions().get() {
            Some(PublicOr(listed)) => (!listed.contains(&url.origin())).then_some(&self.public),
            None => request.extensions().get::<Guarded>().map(|_| &self.clients),
        }
    }

    async fn send(self: Arc<Self>, request: Request<Bytes>) -> Outcome {
        let url = Url::parse(&request.uri().to_string()).map_err(ClientError::request)?;
        let guard = self.guard(&request, &url);
        let client = match guard {
            Some(guard) => guard.guarded(&url).await,
            None => self.clients.named(&url),
        };
        let client = client.map_err(not_called)?;
        // A URL can hold secrets.
        let explain = |error: reqwest::Error| match guard_refusal(&error) {
            Some(why) => not_called(why),
            None if guard.is_some_and(|guard| guard.ignores_proxy(&url)) => {
                let context = "HTTPS_PROXY counts for this URL only if it is set as the `proxy`";
                ClientError::from_inner(error.without_url())
                    .with_kind(ClientErrorKind::Transport, context)
            }
            None => ClientError::from_inner(error.without_url()),
        };
        let patience =
            request.extensions().get().map_or(TIMEOUT, |Patience(time)| TIMEOUT.max(*time));
        let timeout = self.timeout.unwrap_or(patience);
        let sending = client.execute(request.try_into().map_err(explain)?);
        let response = (tokio::time::timeout(timeout, sending).await)
            .map_err(|_| failed(format!("the server did not answer within {timeout:?}")))?;
        Ok(Response::from(response.map_err(explain)?).map(Body::new))
    }
}

pub(super) fn parse_url(text: &str) -> Result<Url, ClientError> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "https" | "http")
            && url.username().is_empty()
            && url.password().is_none()
    };
    let mut url = Url::parse(text).ok().filter(is_plain).ok_or_else(|| {
        ClientError::request("the URL must look like https://example.com/path, without a user")
    })?;
    url.set_fragment(None);
    Ok(url)
}
