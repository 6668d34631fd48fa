//! What lies between a client and a server.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use ack_axum::{Body, BoxError};
use axum::Router;
use axum::response::Response;
use bytes::Bytes;
use http::Request;
use http::response::Parts;
use http_body_util::BodyExt;
use tower::ServiceExt;
use tower::util::BoxCloneSyncService;

/// What happens to a request that carries a payment or a key.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Fault {
    LoseRequest,
    LoseResponse,
    /// The server answers, and a gateway sends this status in its place.
    Gateway(u16),
    /// The head of the response arrives, and its body breaks off.
    LoseBody,
    /// The head of the response arrives, and its body never does.
    StallBody,
    Hang,
}

/// A body of which nothing ever arrives.
pub(crate) fn stalled() -> axum::body::Body {
    axum::body::Body::from_stream(futures_util::stream::pending::<Result<Bytes, BoxError>>())
}

type Rewrite = Arc<dyn Fn(&mut Parts, String) -> String + Send + Sync>;

#[derive(Default)]
pub(crate) struct Wire {
    sent: Mutex<Vec<Request<Bytes>>>,
    faults: Mutex<VecDeque<Fault>>,
    rewrite: Mutex<Option<Rewrite>>,
}

impl Wire {
    pub(crate) fn then(&self, fault: Fault) {
        self.faults.lock().unwrap().push_back(fault);
    }

    /// Changes each response from now on.
    pub(crate) fn rewrite(
        &self,
        edit: impl Fn(&mut Parts, String) -> String + Send + Sync + 'static,
    ) {
        *self.rewrite.lock().unwrap() = Some(Arc::new(edit));
    }

    pub(crate) fn sent(&self) -> Vec<Request<Bytes>> {
        self.sent.lock().unwrap().clone()
    }

    /// This header of each request that had it.
    pub(crate) fn headers(&self, name: &str) -> Vec<String> {
        let value =
            |sent: &Request<_>| Some(sent.headers().get(name)?.to_str().unwrap().to_owned());
        self.sent().iter().filter_map(value).collect()
    }

    pub(crate) fn to(
        self: &Arc<Self>,
        app: Router,
    ) -> BoxCloneSyncService<Request<Body>, Response, BoxError> {
        let wire = self.clone();
        BoxCloneSyncService::new(tower::service_fn(move |request| {
            wire.clone().carry(request, app.clone())
        }))
    }

    async fn carry(
        self: Arc<Self>,
        request: Request<Body>,
        app: Router,
    ) -> Result<Response, BoxError> {
        let (head, body) = request.into_parts();
        let request = Request::from_parts(head, body.collect().await?.to_bytes());
        self.sent.lock().unwrap().push(request.clone());
        let is_paid =
            ["ack-receipt", "idempotency-key"].iter().any(|it| request.headers().contains_key(*it))
                || String::from_utf8_lossy(request.body()).contains("ack.payment.receipt");
        let fault = if is_paid { self.faults.lock().unwrap().pop_front() } else { None };
        match fault {
            Some(Fault::LoseRequest) => return Err("connection reset".into()),
            Some(Fault::Hang) => std::future::pending::<()>().await,
            _ => tokio::task::yield_now().await,
        }
        let response = app.oneshot(request.map(Body::from)).await?;
        let (mut head, mut body) = response.into_parts();
        head.extensions.clear();
        let rewrite = self.rewrite.lock().unwrap().clone();
        if let Some(rewrite) = rewrite {
            let text = String::from_utf8(body.collect().await?.to_bytes().into())?;
            body = rewrite(&mut head, text).into();
        }
        match fault {
            Some(Fault::LoseResponse) => return Err("connection reset".into()),
            Some(Fault::Gateway(status)) => {
                return Ok(Response::builder().status(status).body(Default::default())?);
            }
            Some(Fault::LoseBody) => {
                let broken = futures_util::stream::iter([Err::<Bytes, _>("connection reset")]);
                body = axum::body::Body::from_stream(broken);
            }
            Some(Fault::StallBody) => body = stalled(),
            _ => {}
        }
        Ok(Response::from_parts(head, body))
    }
}
