//! One payment: its facts, its history, and the forms that decide on it.

use ack_axum::proto::Money;
use axum::response::Html;
use maud::{Markup, html};

use super::layout::Layout;
use super::text::{charge, expiry, isolated, query, state, time};
use crate::money::tidy;
use crate::payment::{Action, Payment, State, refund};

/// The actions that one click takes.
const AT_ONCE: [(Action, &str, &str); 4] = [
    (Action::Approve, "approve", "Approve"),
    (Action::Deny, "deny", "Deny"),
    (Action::Retry, "retry", "Try again now"),
    (Action::Dismiss, "dismiss", "Dismiss the exception"),
];

/// Those that are [confirmed](sum_to_confirm) first.
const CONFIRMED: [(Action, &str, &str); 2] = [
    (Action::Refund, "refund", "Refund…"),
    (Action::WriteOff, "write-off", "Write off as not charged…"),
];

/// The sum that an operator has to confirm for this action, if it needs a confirmation.
pub(crate) fn sum_to_confirm(action: Action, payment: &Payment) -> Option<String> {
    let whole = payment.transfer().charge().clone();
    let sum = match action {
        Action::Refund => refund::left(&payment.0).map_or(whole, |(_, charge)| charge),
        Action::WriteOff => whole,
        _ => return None,
    };
    Some(tidy(sum).to_string())
}

pub(crate) struct PaymentPage<'a> {
    pub(crate) payment: &'a Payment,
    /// The payer's.
    pub(crate) balances: Option<Vec<Money>>,
    /// Why the operator's decision was not taken.
    pub(crate) refusal: Option<&'a str>,
    /// What the operator has typed.
    pub(crate) note: &'a str,
}

/// It has no `maxlength`, which would cut a pasted note without a word.
fn note_field(note: &str) -> Markup {
    html! { textarea name="note" rows="1" placeholder="Note" aria-label="Note" { (note) } }
}

fn history(payment: &Payment) -> Markup {
    html! { table.history {
        thead { tr { th { "When" } th { "Who" } th { "What" } th { "Note" } } }
        tbody { @for event in &payment.0.progress.history { tr {
            td.when { (time(event.at)) }
            td.party { (isolated(&event.by)) }
            td.what { (event.action) }
            td.note { @if let Some(note) = &event.note { (isolated(note)) } }
        } } }
    } }
}

impl Layout {
    pub(super) fn payment_url(&self, payment: &Payment) -> String {
        self.url(&format!("/payments/{}", payment.id()))
    }

    pub(super) fn actions(&self, payment: &Payment, note: &str) -> Markup {
        let buttons: Vec<_> =
            AT_ONCE.iter().filter(|(action, ..)| action.applies_to(&payment.0)).collect();
        let subject =
            format!("{} from {}", payment.transfer().amount(), payment.transfer().payer());
        html! { @if !buttons.is_empty() {
            form.actions method="post" action=(self.payment_url(payment)) aria-label=(subject) {
                (self.token())
                (note_field(note))
                @for (_, name, label) in buttons { button.(name) name="action" value=(name) { (label) } }
            }
        } }
    }

    /// A party, as a link to its payments.
    pub(super) fn party(&self, party: &str) -> Markup {
        html! { a href=(self.url(&query(&[("list", "all"), ("q", party)]))) { (isolated(party)) } }
    }

    fn facts(&self, PaymentPage { payment, balances, .. }: &PaymentPage<'_>) -> Markup {
        let record = &payment.0;
        let balances = balances
            .as_ref()
            .map(|all| all.iter().map(Money::to_string).collect::<Vec<_>>().join(", "));
        let was_held = record.progress.history.iter().any(|event| event.action == "held");
        let facts = [
            ("For", payment.description()),
            ("Reference", record.request.reference.as_deref()),
            ("Payer's owner", payment.owner().map(|owner| owner.as_str())),
            ("Payer's balance", balances.as_deref()),
            ("Requested by", Some(payment.issuer().as_str())),
            (
                "Was held",
                record
                    .progress
                    .reason
                    .as_deref()
                    .filter(|_| was_held && payment.state() != State::Held),
            ),
            ("Rate", record.conversion.as_ref().map(|conversion| conversion.rate.as_str())),
            ("Rail", Some(record.rail.as_str())),
            ("Settlement", record.progress.settlement.as_deref()),
            ("Id", Some(payment.id())),
        ];
        html! { dl {
            @for (name, value) in facts { @if let Some(value) = value { dt { (name) } dd { (isolated(value)) } } }
            dt { "Ordered" } dd { (time(record.created_at)) }
        } }
    }

    pub(crate) fn details(&self, page: &PaymentPage<'_>) -> Html<String> {
        let PaymentPage { payment, refusal, note, .. } = *page;
        let (transfer, why) = (payment.transfer(), payment.explanation());
        let exception = payment.exception().filter(|exception| Some(*exception) != why.as_deref());
        let content = html! { div #content .payment tabindex="-1" {
            @if let Some(refusal) = refusal { div role="alert" {
                "Not done: " (isolated(refusal)) ". " a href=(self.payment_url(payment)) { "Open the payment" }
                @if !note.trim().is_empty() { p.note { "Your note: " (isolated(note)) } }
            } }
            section.card {
                p.amount { strong { (transfer.amount()) } " " (state(payment)) (charge(payment)) }
                dl {
                    dt { "Payer" } dd { (self.party(transfer.payer().as_str())) }
                    @if let Some(agent) = payment.agent() { dt { "Ordered by" } dd { (self.party(agent.as_str())) } }
                    dt { "Payee" } dd { (self.party(transfer.recipient())) }
                    @if let Some(why) = &why { dt { "Reason" } dd.note { (isolated(why)) } }
                    @if let Some(exception) = exception { dt { "Exception" } dd { (isolated(exception)) } }
                    @if payment.state() == State::Held { dt { "Hold" } dd { (expiry(payment, self.now)) } }
                }
                (self.actions(payment, note))
            }
            (self.facts(page))
            h2 { "History" }
            (history(payment))
            @for (action, name, label) in CONFIRMED { @if action.applies_to(&payment.0) {
                form.actions action=(self.payment_url(payment)) {
                    @if !note.is_empty() && refusal.is_none() { input type="hidden" name="note" value=(note); }
                    button.deny name="confirm" value=(name) { (label) }
                }
            } }
        } };
        self.page(&format!("Payment {}", payment.id().get(..8).unwrap_or_default()), content)
    }

    pub(crate) fn confirmation(
        &self,
        payment: &Payment,
        action: Action,
        sum: &str,
        note: &str,
    ) -> Html<String> {
        let (payer, payee) = (payment.transfer().payer(), isolated(payment.transfer().recipient()));
        let is_refund = action == Action::Refund;
        let (name, verb) =
            if is_refund { ("refund", "Refund") } else { ("write-off", "Write off") };
        let content = html! { div #content .payment tabindex="-1" { section.card {
            @if is_refund {
                p { strong { (sum) } " goes back to " strong { (payer) } "." }
                p { "It is taken from " (payee) ", and the receipt is revoked. What was served stays served." }
            } @else {
                p { strong { (payer) } " is told that it was not charged " strong { (sum) } "." }
                p { "Make sure at the network first that " (payee) " did not get the money." }
            }
            p { "This cannot be undone." }
            form.actions method="post" action=(self.payment_url(payment)) {
                (self.token())
                input type="hidden" name="confirmed" value=(sum);
                (note_field(note))
                button.danger name="action" value=(name) { (verb) " " (sum) }
                a href=(self.payment_url(payment)) { "Cancel" }
            }
        } } };
        self.page(&format!("{verb} {sum}?"), content)
    }
}
