//! What all of the server's layers share: a check before the handler, and a step after it.

pub(crate) mod buffered;
pub(crate) mod caching;
pub(crate) mod call;
pub(crate) mod endpoint;
#[cfg(feature = "axum")]
mod extract;
mod framing;
pub(crate) mod granted;
pub(crate) mod grpc;
pub(crate) mod last_event;
pub(crate) mod offer;
pub(crate) mod presence;
pub(crate) mod served;

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Instant;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::request::Parts;
use http::{Request, Response};
use tower_service::Service;
use tracing::{Instrument, Span};

use self::presence::Presence;
use crate::{Body, BoxError, Refusal};

pub(crate) use crate::agent::sent_uri;
#[cfg(feature = "axum")]
pub use extract::Rejection;
#[cfg(feature = "axum")]
pub(crate) use extract::extractor;
pub(crate) use framing::{Framing, whole};

/// What a layer does. It is not generic, so it is compiled once for all services.
pub(crate) trait Guard: Send + Sync + 'static {
    /// The layer's label in metrics.
    const NAME: &'static str;

    /// Whether requests get a [`Presence`], by which they can go on without their caller.
    const OUTLASTS_CALLER: bool = false;

    /// What the check leaves for the step after the handler.
    type Ticket: Send;

    /// Checks a request. It may change the head and replace the body.
    fn enter(
        &self,
        head: &mut Parts,
        body: &mut Body,
    ) -> impl Future<Output = Result<Entry<Self::Ticket>, Refusal>> + Send;

    /// Sees the handler's response.
    fn leave(
        &self,
        _: Self::Ticket,
        response: Response<Body>,
    ) -> impl Future<Output = Response<Body>> + Send {
        async { response }
    }

    /// Learns that the inner service returned an error.
    fn fail(&self, _: Self::Ticket) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// The outcome of a check that did not refuse.
pub(crate) enum Entry<T> {
    /// The inner service runs, in this span.
    Pass(T, Span),
    /// The layer answers by itself.
    Answer(Response<Body>),
}

/// In a paid response's extensions: gives the use back, if an outer layer must fail the response.
#[derive(Clone)]
pub(crate) struct Undo(pub(crate) Arc<dyn Fn() -> BoxFuture<'static, ()> + Send + Sync>);

/// In a request's extensions: the caller's signature covers its `Idempotency-Key`.
#[derive(Clone)]
pub(crate) struct SignedKey;

/// The response future of the server's layers.
#[must_use = "futures do nothing unless polled"]
pub struct ResponseFuture<E>(BoxFuture<'static, Result<Response<Body>, E>>);

impl<E> Future for ResponseFuture<E> {
    type Output = Result<Response<Body>, E>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.as_mut().poll(context)
    }
}

impl<E> fmt::Debug for ResponseFuture<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ResponseFuture(..)")
    }
}

pub(crate) fn call<G, S, B>(
    guard: Arc<G>,
    inner: &mut S,
    request: Request<Body>,
) -> ResponseFuture<S::Error>
where
    G: Guard,
    S: Service<Request<Body>, Response = Response<B>> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Send,
    B: http_body::Body<Data = Bytes> + Send + 'static,
    B::Error: Into<BoxError>,
{
    // Only the service that was polled is known to be ready, so the clone stays behind.
    let clone = inner.clone();
    let mut ready = std::mem::replace(inner, clone);
    let (mut head, mut body) = request.into_parts();
    let presence = G::OUTLASTS_CALLER.then(Presence::default);
    if let Some(presence) = &presence {
        head.extensions.insert(presence.clone());
    }
    let work: BoxFuture<'static, _> = Box::pin(async move {
        let started = Instant::now();
        let entry = guard.enter(&mut head, &mut body).await;
        metrics::histogram!("ack_check_seconds", "layer" => G::NAME).record(started.elapsed());
        let (ticket, span) = match entry {
            Ok(Entry::Pass(ticket, span)) => (ticket, span),
            Ok(Entry::Answer(response)) => return Ok(response),
            Err(refusal) => return Ok(Framing::of(&head.extensions).refuse(refusal)),
        };
        match ready.call(Request::from_parts(head, body)).instrument(span).await {
            Ok(response) => Ok(guard.leave(ticket, response.map(Body::new)).await),
            Err(error) => {
                guard.fail(ticket).await;
                Err(error)
            }
        }
    });
    ResponseFuture(match presence {
        Some(presence) => Box::pin(presence.attend(work)),
        None => work,
    })
}

/// Defines the service of a layer, which keeps its [`Guard`] in the field `guard: Arc<_>`.
macro_rules! service {
    ($layer:ident, $service:ident, $guard:ty) => {
        $crate::gate::service!($layer, $service, $guard, $layer);
    };
    ($layer:ident, $service:ident, $guard:ty, $public_layer:ident) => {
        #[doc = concat!("The service that [`", stringify!($public_layer), "`] makes.")]
        #[derive(Debug, Clone)]
        pub struct $service<S> {
            inner: S,
            guard: std::sync::Arc<$guard>,
        }

        impl<S> tower_layer::Layer<S> for $layer {
            type Service = $service<S>;

            fn layer(&self, inner: S) -> Self::Service {
                $service { inner, guard: self.guard.clone() }
            }
        }

        impl<S, ReqBody, ResBody> tower_service::Service<http::Request<ReqBody>> for $service<S>
        where
            S: tower_service::Service<
                    http::Request<$crate::Body>,
                    Response = http::Response<ResBody>,
                >,
            S: Clone + Send + 'static,
            S::Future: Send,
            S::Error: Send,
            ReqBody: http_body::Body<Data = bytes::Bytes> + Send + 'static,
            ReqBody::Error: Into<$crate::BoxError>,
            ResBody: http_body::Body<Data = bytes::Bytes> + Send + 'static,
            ResBody::Error: Into<$crate::BoxError>,
        {
            type Response = http::Response<$crate::Body>;
            type Error = S::Error;
            type Future = $crate::ResponseFuture<S::Error>;

            fn poll_ready(
                &mut self,
                context: &mut std::task::Context<'_>,
            ) -> std::task::Poll<Result<(), S::Error>> {
                self.inner.poll_ready(context)
            }

            fn call(&mut self, request: http::Request<ReqBody>) -> Self::Future {
                let request = request.map($crate::Body::new);
                $crate::gate::call(self.guard.clone(), &mut self.inner, request)
            }
        }
    };
}

pub(crate) use service;
