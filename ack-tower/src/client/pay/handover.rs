//! Hands a served answer to the caller.

use std::sync::Arc;

use http::Response;
use http::header::LOCATION;
use http_body_util::BodyStream;

use super::call::Call;
use super::delivery::{Delivery, Following};
use super::record::Stage;
use crate::Body;
use crate::body::{events, has_type};
use crate::client::a2a::Replies;
use crate::client::fate::{Fate, tell};
use crate::client::marks::FollowsRedirects;
use crate::client::transport::Outcome;
use crate::client::{ClientError, ClientErrorKind, Purchase};

/// An answer that has been served, and whose call has not ended. A redirect has it in its
/// extensions, for whoever follows the redirect.
#[derive(Clone)]
pub(in crate::client) struct Pending {
    pub(super) delivery: Arc<Delivery>,
    /// Whether the call ends with its answer. If not, the caller confirms that.
    pub(super) ends_call: bool,
}

impl Call {
    /// The seller has served the call. `purchase` is what it showed, unless it drew on a balance.
    pub(super) async fn deliver(
        &mut self,
        outcome: Outcome,
        mut purchase: Option<Purchase>,
        is_whole: bool,
    ) -> Outcome {
        let Some(mut held) = self.held.take() else { return outcome };
        if held.record.stage == Stage::TurnedDown {
            held.record.stage = if purchase.is_some() { Stage::Open } else { Stage::Sent };
        }
        let delivery = Delivery::new(held, self.payer.kept_until());
        let is_success = outcome.as_ref().is_ok_and(|response| response.status().as_u16() < 400);
        let waits = is_success && self.payer.settings.waits_for_confirmation;
        let ends_call = !(waits && purchase.is_some());
        if let Some(purchase) = purchase.as_mut().filter(|_| waits) {
            let delivery = delivery.clone();
            purchase.on_confirm(move || {
                let delivery = delivery.clone();
                Box::pin(async move { delivery.complete().await })
            });
        }
        let may_redirect = purchase.is_some() && self.wanted.has::<FollowsRedirects>();
        let mut outcome =
            tell(outcome, purchase, if is_success { Fate::Served } else { Fate::Ended });
        let pending = Pending { delivery, ends_call };
        match &mut outcome {
            Ok(response)
                if may_redirect
                    && response.status().is_redirection()
                    && response.headers().contains_key(LOCATION) =>
            {
                response.extensions_mut().insert(pending);
            }
            Ok(response) => pending.hand_over(response, is_whole).await,
            Err(_) => pending.delivery.complete().await,
        }
        outcome
    }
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
