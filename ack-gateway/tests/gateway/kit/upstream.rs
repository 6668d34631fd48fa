//! A server behind the proxy, which notes what it gets.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use ack_axum::{Body, BoxError};
use bytes::Bytes;
use http::{HeaderMap, Request, Response, request};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::sync::mpsc;

#[derive(Clone)]
pub(crate) struct Seen {
    pub(crate) head: request::Parts,
    pub(crate) body: Bytes,
    pub(crate) trailers: HeaderMap,
}

impl Seen {
    /// All lines of the header.
    pub(crate) fn header(&self, name: &str) -> Vec<&str> {
        self.head.headers.get_all(name).iter().map(|value| value.to_str().unwrap()).collect()
    }
}

pub(crate) struct Upstream {
    pub(crate) url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Upstream {
    pub(crate) async fn new<F>(answer: impl Fn(Seen) -> F + Clone + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        let (listener, address) = super::bind().await;
        let seen = Arc::<Mutex<Vec<Seen>>>::default();
        let notes = seen.clone();
        let service = service_fn(move |request: Request<Incoming>| {
            let (answer, notes) = (answer.clone(), notes.clone());
            async move {
                let (head, body) = request.into_parts();
                let body = body.collect().await.unwrap_or_default();
                let trailers = body.trailers().cloned().unwrap_or_default();
                let seen = Seen { head, body: body.to_bytes(), trailers };
                notes.lock().unwrap().push(seen.clone());
                Ok::<_, Infallible>(answer(seen).await)
            }
        });
        tokio::spawn(async move {
            loop {
                let stream = TokioIo::new(listener.accept().await.unwrap().0);
                let (http, service) = (auto::Builder::new(TokioExecutor::new()), service.clone());
                tokio::spawn(async move {
                    http.serve_connection_with_upgrades(stream, service).await.ok();
                });
            }
        });
        Self { url: format!("http://{address}"), seen }
    }

    pub(crate) fn runs(&self) -> usize {
        self.seen.lock().unwrap().len()
    }

    pub(crate) fn last(&self) -> Seen {
        self.seen.lock().unwrap().last().expect("a request has come through").clone()
    }
}

pub(crate) fn reply(
    status: u16,
    headers: &[(&str, &str)],
    body: impl Into<Body>,
) -> Response<Body> {
    let response = Response::builder().status(status);
    let response = headers.iter().fold(response, |to, (name, value)| to.header(*name, *value));
    response.body(body.into()).unwrap()
}

/// A body that holds what is sent into it, and ends when the sender is dropped.
pub(crate) fn stream() -> (mpsc::Sender<Result<Frame<Bytes>, BoxError>>, Body) {
    let (sender, mut receiver) = mpsc::channel(8);
    let frames = futures_util::stream::poll_fn(move |context| receiver.poll_recv(context));
    (sender, Body::new(StreamBody::new(frames)))
}
