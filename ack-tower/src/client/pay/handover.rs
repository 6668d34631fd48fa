//! Hands a served answer to the caller.

use std::sync::Arc;

use http::Response;
use http_body_util::BodyStream;

use super::delivery::{Delivery, Following};
use crate::Body;
use crate::body::{events, has_type};
use crate::client::a2a::Replies;
use crate::client::{ClientError, ClientErrorKind};

/// An answer that has been served, and whose call has not ended. A redirect has it in its
/// extensions, for whoever follows the redirect.
#[derive(Clone)]
pub(in crate::client) struct Pending {
    pub(super) delivery: Arc<Delivery>,
    /// Whether the call ends with its answer. If not, the caller confirms that.
    pub(super) ends_call: bool,
}

impl Pending {
    /// Ends the call once the caller has the whole of this response.
    pub(in crate::client) async fn hand_over(self, response: &mut Response<Body>, is_whole: bool) {
        let Self { delivery, ends_call } = self;
        let is_event_stream = has_type(response.headers(), events::MEDIA_TYPE);
        if is_whole {
            if ends_call {
                delivery.complete().await;
            }
        } else if let Some(replies) = response.extensions().get::<Replies>() {
            let is_break = |error: &ClientError| error.kind() != ClientErrorKind::Refused;
            let how = Following { ends_call, is_event_stream, is_break };
            replies.wrap_rest(|rest| Box::pin(delivery.follow(rest, how)));
        } else {
            let how = Following { ends_call, is_event_stream, is_break: |_| true };
            let frames = BodyStream::new(std::mem::take(response.body_mut()));
            *response.body_mut() = Body::from_frames(delivery.follow(frames, how));
        }
    }

    /// Leaves the call to be repeated.
    pub(in crate::client) async fn break_off(self) {
        self.delivery.break_off().await;
    }
}
