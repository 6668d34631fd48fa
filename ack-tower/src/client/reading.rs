//! Bodies that the client reads for itself.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};

use super::{ClientError, ClientErrorKind};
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

/// The error in a response that failed. One without a readable reason still has its status.
pub(super) async fn refusal(response: http::Response<Body>) -> ClientError {
    let (head, body) = response.into_parts();
    let bytes = read_whole(body, MAX_NOTICE_BYTES).await.unwrap_or_default();
    ClientError::refused(head.status, &serde_json::from_slice(&bytes).unwrap_or_default())
}
