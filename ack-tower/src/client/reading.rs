//! Bodies that the client reads for itself.

use std::time::Duration;

use bytes::Bytes;
use http::Response;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use http_body_util::{BodyExt, LengthLimitError, Limited};

use super::{ClientError, ClientErrorKind};
use crate::body::Peeked;
use crate::coding;
use crate::proto::headers::CONTENT_DIGEST;
use crate::{Body, Code, Refusal};

/// The most that is read of an error or a quote.
pub(super) const MAX_NOTICE_BYTES: usize = 256 * 1024;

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

/// Decompresses a quote or an error. One that cannot be read stays as it came.
pub(super) async fn plain_notice(
    response: Response<Body>,
    limit: Duration,
) -> Result<Response<Body>, ClientError> {
    if response.status().as_u16() < 400 || !response.headers().contains_key(CONTENT_ENCODING) {
        return Ok(response);
    }
    let (mut head, body) = response.into_parts();
    let mut body = in_time(limit, body.peek(MAX_NOTICE_BYTES)).await?;
    if let Peeked::Whole(bytes) = &mut body {
        match coding::decode(&head.headers, bytes, MAX_NOTICE_BYTES) {
            Ok(Some(plain)) => {
                *bytes = plain;
                for name in [CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_DIGEST] {
                    head.headers.remove(name);
                }
            }
            Ok(None) => {}
            Err(why) => tracing::warn!(status = %head.status, "an answer cannot be read: {why}"),
        }
    }
    Ok(Response::from_parts(head, body.into()))
}

/// The error in a response that failed. One without a readable reason still has its status.
pub(super) async fn refusal(response: Response<Body>) -> ClientError {
    let (head, body) = response.into_parts();
    let bytes = read_whole(body, MAX_NOTICE_BYTES).await.unwrap_or_default();
    ClientError::refused(head.status, &serde_json::from_slice(&bytes).unwrap_or_default())
}
