//! Sends a paid request until its answer is known, or patience is at an end.

use std::time::Duration;

use bytes::Bytes;
use http::Request;
use tokio::time::{Instant, sleep};

use super::payer::Payer;
use super::verdict::{Judged, Verdict};
use crate::client::transport::{Next, Patience};
use crate::gate::served::ErrorForm;

/// The pauses after attempts in a row that brought no word of the seller.
const PAUSES: [Duration; 3] =
    [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(3)];
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// Every attempt has the same key and payment, so a seller that keeps answers runs its handler
/// once. Unless `is_safe_to_repeat`, the request goes again only when the seller asks for that.
pub(super) async fn until_answered(
    payer: &Payer,
    next: &mut Next,
    (mut request, form): (Request<Bytes>, ErrorForm),
    is_safe_to_repeat: bool,
) -> Judged {
    let (patience, body_time) = (payer.settings.patience, payer.agent.limits().body_time);
    request.extensions_mut().insert(Patience(patience));
    let (started, mut pauses, mut is_retry) = (Instant::now(), PAUSES.iter(), false);
    loop {
        let judged = Judged::of(next.send(request.clone()).await, form, true, body_time).await;
        let pause = match judged.verdict {
            Verdict::InProgress(asked) => {
                pauses = PAUSES.iter();
                Some(asked.unwrap_or(PAUSES[1]).clamp(PAUSES[0], LONGEST_PAUSE))
            }
            Verdict::Unknown if is_safe_to_repeat => pauses.next().copied(),
            _ => None,
        };
        match pause.filter(|pause| started.elapsed() + *pause <= patience) {
            Some(pause) => {
                drop(judged);
                sleep(pause).await;
                is_retry = true;
            }
            None => return Judged { is_retry, ..judged },
        }
    }
}
