//! What a server answered.

use std::sync::PoisonError;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;

use super::fate::blame;
use super::marks::LastStanding;
use super::reading::{MAX_NOTICE_BYTES, in_time, read_whole, refusal};
use super::{ClientError, Purchase};
use crate::body::{Peeked, events, has_type};
use crate::gate::served::ErrorForm;
use crate::proto::Standing;
use crate::{Body, Refusal, VerifiedPeer};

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
    form: ErrorForm,
    body_time: Duration,
}

impl Response {
    pub(super) fn new(inner: http::Response<Body>, form: ErrorForm, body_time: Duration) -> Self {
        Self { inner, form, body_time }
    }

    /// The HTTP status. A 4xx or a 5xx is no error until
    /// [`error_for_status`](Self::error_for_status) makes it one.
    pub fn status(&self) -> StatusCode {
        self.inner.status()
    }

    /// The headers of the last response, after any payment and redirect.
    pub fn headers(&self) -> &HeaderMap {
        self.inner.headers()
    }

    /// What the request was paid with, if it had a price. All uses of a pass show the same one.
    pub fn purchase(&self) -> Option<&Purchase> {
        self.inner.extensions().get()
    }

    /// What the call was charged and what is left, if it drew on a balance. A stream has its charge
    /// once it has been read to its end with [`chunk`](Self::chunk), by a client that pays.
    pub fn balance(&self) -> Option<Standing> {
        match self.extension::<LastStanding>() {
            Some(last) => Some(last.0.lock().unwrap_or_else(PoisonError::into_inner).clone()),
            None => Standing::from_headers(self.headers()).ok()?,
        }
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

    /// The failure that the response tells of: a 4xx, a 5xx, or the error with which a JSON-RPC
    /// request was answered. The body can still be read, all of it.
    pub async fn error(&mut self) -> Option<ClientError> {
        let (status, body) = (self.status(), std::mem::take(self.inner.body_mut()));
        let mut response = http::Response::new(body);
        *response.headers_mut() = self.headers().clone();
        let reading = async {
            if status.as_u16() < 400 {
                let (verdict, response) = self.form.judge(response).await;
                return (verdict.error, response.into_body());
            }
            let peeked = response.into_body().peek(MAX_NOTICE_BYTES).await;
            let said = match &peeked {
                Peeked::Whole(bytes) => serde_json::from_slice(bytes).unwrap_or_default(),
                Peeked::Other(_) => Default::default(),
            };
            (Some(said), peeked.into())
        };
        let is_stream = status.is_success() && has_type(self.inner.headers(), events::MEDIA_TYPE);
        let read =
            if is_stream { Ok(reading.await) } else { in_time(self.body_time, reading).await };
        let error = match read {
            Ok((said, body)) => {
                *self.inner.body_mut() = body;
                ClientError::refused(status, &said?)
            }
            Err(late) => late,
        };
        Some(self.blame(error))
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

    pub(super) fn extension<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.inner.extensions().get()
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
