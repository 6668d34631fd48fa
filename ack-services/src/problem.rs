//! Errors as responses.

use std::fmt::Display;
use std::time::Duration;

use ack_axum::Refusal;
use axum::body::{Bytes, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Error, ErrorKind};

const MAX_BODY: usize = 64 << 10;
const BODY_TIME: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(crate) struct Problem {
    pub(crate) status: StatusCode,
    code: &'static str,
    pub(crate) detail: String,
    members: Vec<(&'static str, Value)>,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, code: &'static str, detail: impl Display) -> Self {
        Self { status, code, detail: detail.to_string(), members: Vec::new() }
    }

    /// Adds a member to the problem document.
    pub(crate) fn with(mut self, name: &'static str, value: Value) -> Self {
        self.members.push((name, value));
        self
    }

    pub(crate) fn unreadable(cause: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", cause)
    }

    /// The request was understood, and cannot be granted.
    pub(crate) fn refused(code: &'static str, detail: impl Display) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, code, detail)
    }

    /// A token in the body failed a check, or could not be checked for now.
    pub(crate) fn of(code: &'static str, refusal: &Refusal) -> Self {
        if refusal.code().is_outage() {
            Self::unavailable(refusal.detail())
        } else {
            Self::refused(code, refusal.detail())
        }
    }

    pub(crate) fn unavailable(detail: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", detail)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Invalid => Self::unreadable(error),
            ErrorKind::NotFound => Self::new(StatusCode::NOT_FOUND, "not_found", error),
            ErrorKind::Conflict => Self::new(StatusCode::CONFLICT, "conflict", error),
            ErrorKind::Unavailable => {
                tracing::error!(%error, "a request could not be served");
                Self::unavailable("the service cannot do this now; try again")
            }
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self { status, code, detail, members } = self;
        let mut body = json!({"title": status.canonical_reason(), "status": status.as_u16(), "code": code, "detail": detail});
        for (name, value) in members {
            body[name] = value;
        }
        let headers = [
            (header::CONTENT_TYPE, "application/problem+json"),
            (header::CACHE_CONTROL, "no-store"),
        ];
        let mut response = (status, headers, body.to_string()).into_response();
        let (name, value) = match status {
            StatusCode::SERVICE_UNAVAILABLE => (header::RETRY_AFTER, "2"),
            StatusCode::TOO_MANY_REQUESTS => (header::RETRY_AFTER, "6"),
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}

/// A small JSON body, whatever its content type. An empty one counts as `{}`.
pub(crate) struct Body<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let bytes = read_small(request.into_body()).await?;
        let json = if bytes.is_empty() { b"{}" } else { &*bytes };
        serde_json::from_slice(json).map(Self).map_err(Problem::unreadable)
    }
}

/// Goes outside an identity layer, which would read a far larger body to check its digest.
pub(crate) async fn keep_small(request: Request) -> Result<Request, Problem> {
    let (head, body) = request.into_parts();
    Ok(Request::from_parts(head, read_small(body).await?.into()))
}

async fn read_small(body: axum::body::Body) -> Result<Bytes, Problem> {
    let too_large = || {
        let detail = "the body is over 64 KiB, or broke off";
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "invalid_request", detail)
    };
    if body.size_hint().lower() > MAX_BODY as u64 {
        return Err(too_large());
    }
    in_time(axum::body::to_bytes(body, MAX_BODY)).await?.map_err(|_| too_large())
}

/// Another extractor of the body, with the same time limit.
pub(crate) struct InTime<E>(pub(crate) E);

impl<E: FromRequest<S>, S: Send + Sync> FromRequest<S> for InTime<E> {
    type Rejection = Response;

    async fn from_request(request: Request, state: &S) -> Result<Self, Response> {
        let read = in_time(E::from_request(request, state)).await;
        read.map_err(Problem::into_response)?.map(Self).map_err(IntoResponse::into_response)
    }
}

async fn in_time<T>(read: impl Future<Output = T>) -> Result<T, Problem> {
    tokio::time::timeout(BODY_TIME, read).await.map_err(|_| {
        let detail = "the body did not arrive within 30 s";
        Problem::new(StatusCode::REQUEST_TIMEOUT, "invalid_request", detail)
    })
}
