//! What a server answered.

use std::time::Duration;

use bytes::Bytes;
use http::{Extensions, HeaderMap, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::DeserializeOwned;

use super::pay::Served;
use super::{ClientError, ClientErrorKind, Purchase};
use crate::{Body, Code, Refusal, VerifiedPeer};

/// The most that is read of an error or a quote.
pub(super) const MAX_NOTICE_BYTES: usize = 256 * 1024;

/// The answer to a request of a [`Client`](super::Client), whatever its status.
///
/// ```
/// # use ack_tower::client::Response;
/// # async fn example(response: Response) -> Result<(), ack_tower::BoxError> {
/// let names: Vec<String> = response.error_for_status().await?.json().await?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Response {
    inner: http::Response<Body>,
    body_time: Duration,
}

impl Response {
    pub(super) fn new(inner: http::Response<Body>, body_time: Duration) -> Self {
        Self { inner, body_time }
    }

    /// The status.
    pub fn status(&self) -> StatusCode {
        self.inner.status()
    }

    /// The headers.
    pub fn headers(&self) -> &HeaderMap {
        self.inner.headers()
    }

    /// What the request was paid with, if it had a price. All uses of a pass show the same one.
    pub fn purchase(&self) -> Option<&Purchase> {
        self.inner.extensions().get()
    }

    /// The server, if the client requires signed responses.
    pub fn peer(&self) -> Option<&VerifiedPeer> {
        self.inner.extensions().get()
    }

    /// Turns a 4xx or a 5xx into an error that holds the server's reason, and any receipt.
    pub async fn error_for_status(self) -> Result<Self, ClientError> {
        if self.status().as_u16() < 400 {
            return Ok(self);
        }
        let extensions = self.inner.extensions().clone();
        let (Ok(error) | Err(error)) = in_time(self.body_time, refusal(self.inner)).await;
        Err(blame(&extensions, error))
    }

    /// The next piece of the body, as it arrives.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, ClientError> {
        while let Some(frame) = self.inner.body_mut().frame().await {
            let frame = frame.map_err(|cause| self.blame(ClientError::from_inner(cause)))?;
            if let Ok(chunk) = frame.into_data() {
                return Ok(Some(chunk));
            }
        }
        Ok(None)
    }

    /// The whole body, however long. Use [`chunk`](Self::chunk) to set a limit.
    pub async fn bytes(mut self) -> Result<Bytes, ClientError> {
        self.read().await
    }

    /// The whole body, which must be UTF-8.
    pub async fn text(mut self) -> Result<String, ClientError> {
        let bytes = self.read().await?;
        String::from_utf8(bytes.into()).map_err(|_| self.unreadable("the body is not UTF-8".into()))
    }

    /// The whole body, read as JSON.
    pub async fn json<T: DeserializeOwned>(mut self) -> Result<T, ClientError> {
        serde_json::from_slice(&self.read().await?)
            .map_err(|error| self.unreadable(format!("the body is not the JSON expected: {error}")))
    }

    async fn read(&mut self) -> Result<Bytes, ClientError> {
        let body = std::mem::take(self.inner.body_mut());
        read_whole(body, usize::MAX).await.map_err(|error| self.blame(error))
    }

    fn unreadable(&self, why: String) -> ClientError {
        self.blame(ClientError::unverified(Refusal::unreadable(why)))
    }

    fn blame(&self, error: ClientError) -> ClientError {
        blame(self.inner.extensions(), error)
    }
}

impl From<Response> for http::Response<Body> {
    fn from(response: Response) -> Self {
        response.inner
    }
}

/// Adds to an error what the extensions of its response say of a payment.
pub(super) fn blame(extensions: &Extensions, error: ClientError) -> ClientError {
    match extensions.get::<Purchase>().map(Purchase::receipt) {
        Some(receipt) if extensions.get::<Served>().is_some() => error.incomplete(receipt),
        receipt => error.with_receipt(receipt),
    }
}

/// Limits the wait for a body that the client reads for itself.
pub(super) async fn in_time<T>(
    limit: Duration,
    reading: impl Future<Output = T>,
) -> Result<T, ClientError> {
    tokio::time::timeout(limit, reading).await.map_err(|_| {
        let why = format!("the body of the response did not arrive within {limit:?}");
        ClientError::new(ClientErrorKind::Transport, why)
    })
}

pub(super) async fn read_whole(body: Body, max_bytes: usize) -> Result<Bytes, ClientError> {
    match Limited::new(body, max_bytes).collect().await {
        Ok(whole) => Ok(whole.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => {
            let detail = format!("its body is over the limit of {max_bytes} bytes");
            Err(ClientError::unverified(Refusal::new(Code::TooLarge, detail)))
        }
        Err(error) => Err(ClientError::from_inner(error)),
    }
}

/// The error in a response that failed. One without a readable reason still has its status.
pub(super) async fn refusal(response: http::Response<Body>) -> ClientError {
    let (head, body) = response.into_parts();
    let bytes = read_whole(body, MAX_NOTICE_BYTES).await.unwrap_or_default();
    ClientError::refused(head.status, &serde_json::from_slice(&bytes).unwrap_or_default())
}
