//! How values read, the same on every page.

use ack_axum::proto::Timestamp;
use maud::{Markup, html};

use crate::payment::{Payment, State};

/// In a list, a peer's text is cut after so many characters.
const SHORT: usize = 200;

/// A query string of the pairs that have a value, with its `?`. Empty if there are none.
pub(crate) fn query(pairs: &[(&str, &str)]) -> String {
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    let query = query.extend_pairs(pairs.iter().filter(|(_, value)| !value.is_empty())).finish();
    if query.is_empty() { query } else { format!("?{query}") }
}

pub(super) fn time(seconds: u64) -> Markup {
    let time = Timestamp::from_unix(seconds).to_string();
    html! { time datetime=(time) { (time.replace('T', " ").replace('Z', " UTC")) } }
}

/// When a hold runs out.
pub(super) fn expiry(payment: &Payment, now: Timestamp) -> Markup {
    let minutes = payment.0.expires_at.saturating_sub(now.unix()) / 60;
    html! {
        span {
            @match minutes {
                0 => "Expires within a minute",
                1..120 => { "Expires in " (minutes) " min" }
                _ => { "Expires in " (minutes / 60) " h" }
            }
        }
        " at " (time(payment.0.expires_at))
    }
}

/// Text from outside, whole, and kept from reordering the text around it.
pub(super) fn isolated(text: &str) -> Markup {
    let is_bidi = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    html! { bdi { (text.replace(is_bidi, "")) } }
}

/// The start of a text from outside.
pub(super) fn shortened(text: &str) -> Markup {
    match text.char_indices().nth(SHORT) {
        Some((end, _)) => html! { (isolated(&text[..end])) "…" },
        None => isolated(text),
    }
}

/// The state, which is green only if all is well.
pub(super) fn state(payment: &Payment) -> Markup {
    let name = payment.state().name();
    let is_troubled = payment.exception().is_some();
    html! {
        @if payment.refund_failure().is_some() {
            span.state.failed { "refund failed" }
        } @else if is_troubled && payment.state().was_paid() {
            span.state.held { (name) ", with an exception" }
        } @else {
            span.state.(name) { (name) }
        }
        @if let Some(refunded) = payment.refunded().filter(|_| payment.state() == State::Paid) {
            " " span.state { (refunded) " refunded" }
        }
    }
}

pub(super) fn charge(payment: &Payment) -> Markup {
    let transfer = payment.transfer();
    html! { @if transfer.charge() != transfer.amount() { small { "for a charge of " (transfer.charge()) } } }
}
