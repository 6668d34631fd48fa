//! What the outcome of one attempt means to a buyer.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Response, StatusCode};

use crate::body::{Peeked, events, has_type};
use crate::client::a2a::Replies;
use crate::client::error::Head;
use crate::client::reading::{MAX_NOTICE_BYTES, in_time, plain_notice, read_whole};
use crate::client::transport::Outcome;
use crate::client::{ClientError, ClientErrorKind};
use crate::gate::served::ErrorForm;
use crate::proto::headers::{ACK_BALANCE, ACK_USE};
use crate::proto::json;
use crate::ways::buying::Demand;
use crate::{Body, Code};

pub(super) enum Verdict {
    /// The seller has answered, and keeps the money.
    Served,
    /// It asks for money.
    Asked(Demand),
    /// It is still working on an earlier attempt, and says how long to wait.
    InProgress(Option<Duration>),
    /// No word of the seller has arrived. It may have served the request.
    Unknown,
    /// It has not served the request, and gave this reason if any.
    Failed(Option<Code>),
}

/// An outcome with its meaning. Nothing of the response is lost.
pub(super) struct Judged {
    pub(super) verdict: Verdict,
    pub(super) outcome: Outcome,
    /// Whether nothing of the answer is still on its way.
    pub(super) is_whole: bool,
    /// Whether an earlier attempt went without an answer, and may have been served.
    pub(super) is_retry: bool,
}

impl Judged {
    /// The body of a request that is `is_at_stake` is read at once if it is short, so that one
    /// which breaks off can be asked for again.
    pub(super) async fn of(
        outcome: Outcome,
        form: ErrorForm,
        is_at_stake: bool,
        body_time: Duration,
    ) -> Self {
        let judging = async { of_response(outcome?, form, is_at_stake, body_time).await };
        judging.await.unwrap_or_else(|error| Self {
            verdict: of_error(&error),
            outcome: Err(error),
            is_whole: true,
            is_retry: false,
        })
    }

    pub(super) fn headers(&self) -> Option<&HeaderMap> {
        self.outcome.as_ref().ok().map(Response::headers)
    }

    pub(super) fn status(&self) -> Option<StatusCode> {
        self.outcome.as_ref().map_or_else(ClientError::status, |response| Some(response.status()))
    }

    /// Whether a failure is the handler's own. Any other may hide a request that was served, by
    /// this attempt or an earlier one, so the call has to keep its key.
    pub(super) fn is_from_handler(&self) -> bool {
        let is_rpc_error = matches!(self.verdict, Verdict::Failed(None))
            && self.status().is_some_and(|status| status.is_success());
        match &self.outcome {
            Ok(response) => {
                is_rpc_error
                    || [ACK_USE, ACK_BALANCE].iter().any(|it| response.headers().contains_key(it))
            }
            Err(error) => {
                error.kind() == ClientErrorKind::Refused
                    && (is_rpc_error || error.head().is_spent.is_some())
            }
        }
    }
}

fn of_failure(status: StatusCode, head: Head, code: Option<Code>) -> Verdict {
    match (code, head.is_spent) {
        // The payment was taken and is back. Any code is the handler's, or another seller's.
        (_, Some(false)) => Verdict::Failed(None),
        (Some(Code::RequestInProgress), _) => Verdict::InProgress(head.retry_after),
        (Some(Code::SaleUnanswered), _) => Verdict::Failed(code),
        (_, Some(true)) => Verdict::Served,
        // These are what a gateway says when it has lost the seller or given up on it.
        (_, None) if !head.has_balance && matches!(status.as_u16(), 502 | 504 | 524) => {
            Verdict::Unknown
        }
        _ => Verdict::Failed(code),
    }
}

/// A2A refusals and unsigned responses arrive as errors. A code that was not verified is ignored.
fn of_error(error: &ClientError) -> Verdict {
    match (error.kind(), error.status()) {
        (ClientErrorKind::Transport, _) => Verdict::Unknown,
        (ClientErrorKind::Refused, Some(status)) => of_failure(status, error.head(), error.code()),
        (_, Some(status)) => of_failure(status, Head::default(), None),
        (_, None) => Verdict::Failed(None),
    }
}

async fn of_response(
    response: Response<Body>,
    form: ErrorForm,
    is_at_stake: bool,
    body_time: Duration,
) -> Result<Judged, ClientError> {
    let (head, mut body) = plain_notice(response, body_time).await?.into_parts();
    let (said, status) = (Head::of(&head), head.status);
    let is_stream = has_type(&head.headers, events::MEDIA_TYPE);
    if let Some(replies) = head.extensions.get::<Replies>() {
        let verdict = match replies.offer() {
            Some(offer) => Verdict::Asked(Demand {
                headers: HeaderMap::new(),
                body: json::to_vec(offer).into(),
            }),
            None if said.is_spent == Some(false) => Verdict::Failed(None),
            None => Verdict::Served,
        };
        let is_whole = replies.is_whole();
        let outcome = Ok(Response::from_parts(head, body));
        return Ok(Judged { verdict, outcome, is_whole, is_retry: false });
    }
    let mut whole = None;
    if status == StatusCode::PAYMENT_REQUIRED || (is_at_stake && has_reason(status)) {
        body = match in_time(body_time, body.peek(MAX_NOTICE_BYTES)).await? {
            Peeked::Whole(bytes) => whole.insert(bytes).clone().into(),
            Peeked::Other(body) => body,
        };
    } else if is_at_stake && body.known_size().is_some_and(|size| size <= MAX_NOTICE_BYTES) {
        let bytes = in_time(body_time, read_whole(body, MAX_NOTICE_BYTES)).await??;
        body = whole.insert(bytes).clone().into();
    }
    let (mut response, is_whole) = (Response::from_parts(head, body), whole.is_some());
    let body: Bytes = whole.unwrap_or_default();
    let verdict = if status == StatusCode::PAYMENT_REQUIRED {
        Verdict::Asked(Demand { headers: response.headers().clone(), body })
    } else if status.as_u16() >= 400 {
        let problem = json::parse(&body).unwrap_or_default();
        of_failure(status, said, ClientError::refused(status, &problem).code())
    } else if is_at_stake {
        // Only a stream may take its time.
        let (judging, served);
        judging = form.judge(response);
        (served, response) =
            if is_stream { judging.await } else { in_time(body_time, judging).await? };
        let code = served.error.and_then(|error| ClientError::refused(status, &error).code());
        if served.is_served { Verdict::Served } else { of_failure(status, said, code) }
    } else {
        Verdict::Served
    };
    Ok(Judged { verdict, outcome: Ok(response), is_whole, is_retry: false })
}

/// Whether a seller refuses payments with this status.
fn has_reason(status: StatusCode) -> bool {
    matches!(status.as_u16(), 403 | 409 | 422)
}
