//! What a response means to a payer.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use http::{Response, StatusCode};
use http_body_util::{BodyExt, BodyStream};
use serde_json::Value;

use crate::body::{Peeked, events, has_type};
use crate::client::ClientError;
use crate::client::a2a::Replies;
use crate::client::response::{MAX_NOTICE_BYTES, in_time};
use crate::proto::a2a::sse::Decoder;
use crate::proto::{Token, json};
use crate::{Body, Code};

pub(super) enum Verdict {
    Quoted(Token),
    Served(Response<Body>),
    /// It failed, with this code if the server gave one.
    Failed(Response<Body>, Option<Code>),
}

fn quote_in(offer: &Value) -> Option<Token> {
    offer["paymentRequestToken"].as_str().map(Token::new)
}

impl Verdict {
    /// A 402 without a quote is some other protocol's, and is just a failure. With `is_json_rpc`,
    /// so is an error in a 200, for which the server gives the use back.
    pub(super) async fn of(
        response: Response<Body>,
        is_json_rpc: bool,
        body_time: Duration,
    ) -> Result<Self, ClientError> {
        if let Some(replies) = response.extensions().get::<Replies>() {
            let quote = replies.offer().and_then(quote_in);
            return Ok(quote.map_or(Self::Served(response), Self::Quoted));
        }
        let status = response.status();
        match status.as_u16() {
            402 | 403 | 409 => {}
            400.. => return Ok(Self::Failed(response, None)),
            _ if is_json_rpc => {}
            _ => return Ok(Self::Served(response)),
        }
        let (head, body) = response.into_parts();
        let (said, body) = match has_type(&head.headers, events::MEDIA_TYPE) {
            true if status.is_success() => first_event(body).await,
            true => in_time(body_time, first_event(body)).await?,
            false => match in_time(body_time, body.peek(MAX_NOTICE_BYTES)).await? {
                Peeked::Whole(bytes) => (json::parse(&bytes).unwrap_or_default(), bytes.into()),
                Peeked::Other(body) => (Value::Null, body),
            },
        };
        let response = Response::from_parts(head, body);
        let is_rpc_error = said["error"].is_object() && said["result"].is_null();
        Ok(match quote_in(&said) {
            Some(token) if status == StatusCode::PAYMENT_REQUIRED => Self::Quoted(token),
            _ if status.as_u16() < 400 && !is_rpc_error => Self::Served(response),
            _ => Self::Failed(response, ClientError::refused(status, &said).code()),
        })
    }
}

/// The JSON of the first event that has data, and the stream with nothing lost.
async fn first_event(mut body: Body) -> (Value, Body) {
    let (mut decoder, mut frames) = (Decoder::new(MAX_NOTICE_BYTES), Vec::new());
    let (mut data, mut size) = (None, 0);
    while data.is_none() && size <= MAX_NOTICE_BYTES {
        let Some(frame) = body.frame().await else {
            body = Body::default();
            break;
        };
        let chunk = frame.as_ref().ok().and_then(|frame| frame.data_ref().cloned());
        frames.push(frame);
        let Some(chunk) = chunk else { break };
        size += chunk.len().max(1);
        decoder.push(&chunk);
        let mut events = std::iter::from_fn(|| decoder.next().ok().flatten());
        data = events.find_map(|event| event.data.filter(|data| !data.is_empty()));
    }
    let said = data.and_then(|data| json::parse(&data).ok()).unwrap_or_default();
    (said, Body::from_frames(stream::iter(frames).chain(BodyStream::new(body))))
}
