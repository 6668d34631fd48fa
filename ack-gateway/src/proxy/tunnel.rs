//! WebSocket connections, which pass as bytes once the upstream has agreed.

use ack_axum::proto::headers::IDEMPOTENCY_KEY;
use ack_axum::server::Connection;
use ack_axum::{Body, BoxError, Refusal};
use http::header::{CONNECTION, UPGRADE};
use http::{HeaderMap, HeaderValue, Method, Request, request, response};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;

use super::upstream;
use crate::headers::lists;

/// The caller's side of an upgrade that it has asked for.
pub(super) struct Tunnel {
    caller: OnUpgrade,
    connection: Connection,
}

impl Tunnel {
    /// No other protocol is passed on: after `h2c`, requests would reach the upstream unchecked.
    pub(super) fn asked_for(head: &mut request::Parts) -> Option<Self> {
        let is_asked = head.method == Method::GET
            && lists(&head.headers, CONNECTION, "upgrade")
            && lists(&head.headers, UPGRADE, "websocket");
        let caller = head.extensions.remove().filter(|_| is_asked)?;
        Some(Self { caller, connection: head.extensions.get().cloned()? })
    }

    pub(super) fn announce(headers: &mut HeaderMap) {
        headers.remove(http::header::TE);
        headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
        headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
    }

    /// Joins the two sides, once the caller has been sent the upstream's 101.
    pub(super) fn open(self, head: &mut response::Parts) -> Result<(), Refusal> {
        let upstream: OnUpgrade = head.extensions.remove().ok_or_else(upstream::failed)?;
        Self::announce(&mut head.headers);
        tokio::spawn(async move {
            let Self { caller, connection: _open } = self;
            if let Err(error) = join(caller, upstream).await {
                tracing::debug!(%error, "a WebSocket ended");
            }
        });
        Ok(())
    }
}

/// A GET whose answer was not kept runs again under its key, which would open a socket for nothing.
pub(super) fn without_idempotency_key(mut request: Request<Body>) -> Request<Body> {
    if lists(request.headers(), UPGRADE, "websocket") {
        request.headers_mut().remove(IDEMPOTENCY_KEY);
    }
    request
}

async fn join(caller: OnUpgrade, upstream: OnUpgrade) -> Result<(), BoxError> {
    let (mut caller, mut upstream) = (TokioIo::new(caller.await?), TokioIo::new(upstream.await?));
    tokio::io::copy_bidirectional(&mut caller, &mut upstream).await?;
    Ok(())
}
