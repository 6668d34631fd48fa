//! The markup of the operators' page. `html!` escapes every value that is not markup itself.

use ack_axum::proto::Timestamp;
use axum::response::Html;
use maud::{DOCTYPE, Markup, html};
use serde_json::json;

use super::login::Session;
use crate::payment::{Action, Listing, Payment};

const LISTS: [(Listing, &str, &str); 3] = [
    (Listing::Held, "held", "Waiting for a decision"),
    (Listing::Exceptions, "exceptions", "Exceptions"),
    (Listing::All, "all", "History"),
];

const BUTTONS: [(Action, &str, &str); 6] = [
    (Action::Approve, "approve", "Approve"),
    (Action::Deny, "deny", "Deny"),
    (Action::Retry, "retry", "Try again now"),
    (Action::Dismiss, "dismiss", "Dismiss the exception"),
    (Action::Refund, "refund", "Refund"),
    (Action::WriteOff, "write-off", "Write off as not charged"),
];

pub(super) struct Site<'a> {
    /// The path under which the service is published, without a closing slash.
    pub(super) base: &'a str,
    pub(super) session: Option<&'a Session>,
}

fn time(seconds: u64) -> String {
    Timestamp::from_unix(seconds).to_string().replace('T', " ").replace('Z', " UTC")
}

/// A stranger's words, cut short and kept from reordering the text around them.
fn words(text: &str) -> Markup {
    let is_bidi = |c: &char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let shown: String = text.chars().filter(|c| !is_bidi(c)).take(600).collect();
    html! { bdi { (shown) @if text.chars().nth(600).is_some() { "…" } } }
}

fn state(payment: &Payment) -> Markup {
    let state = json!(payment.state());
    let name = state.as_str().unwrap_or_default();
    html! { span.state.(name) { (name) } }
}

fn amount(payment: &Payment) -> Markup {
    let transfer = payment.transfer();
    html! {
        strong { (transfer.amount()) }
        @if transfer.charge() != transfer.amount() { small { "for a charge of " (transfer.charge()) } }
    }
}

impl Site<'_> {
    fn url(&self, path: &str) -> String {
        format!("{}/operator{path}", self.base)
    }

    fn token(&self) -> Markup {
        html! { input type="hidden" name="token" value=[self.session.map(Session::form_token)]; }
    }

    fn page(&self, title: &str, content: Markup) -> Html<String> {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (title) " · Payment service" }
                    link rel="stylesheet" href=(self.url("/style.css"));
                }
                body {
                    header {
                        strong { "Payment service" }
                        @if let Some(session) = self.session {
                            nav { @for (_, name, label) in LISTS {
                                a href={ (self.url("?list=")) (name) } aria-current=[(label == title).then_some("page")] { (label) }
                            } }
                            form method="post" action=(self.url("/logout")) {
                                (session.operator) (self.token()) button { "Log out" }
                            }
                        }
                    }
                    main { h1 { (title) } (content) }
                }
            }
        };
        Html(page.into_string())
    }

    pub(super) fn notice(&self, text: &str) -> Html<String> {
        self.page("Not done", html! { p role="alert" { (text) } })
    }

    pub(super) fn login(&self, has_failed: bool) -> Html<String> {
        let form = html! {
            @if has_failed { p role="alert" { "The name or the key is wrong." } }
            form.login method="post" action=(self.url("/login")) {
                label { "Name" input name="name" autocomplete="username" required autofocus; }
                label { "Key" input name="key" type="password" autocomplete="current-password" required; }
                button.approve { "Log in" }
            }
        };
        self.page("Log in", form)
    }

    fn actions(&self, payment: &Payment) -> Markup {
        let buttons: Vec<_> =
            BUTTONS.iter().filter(|(action, ..)| action.applies_to(&payment.0)).collect();
        html! { @if !buttons.is_empty() {
            form.actions method="post" action={ (self.url("/payments/")) (payment.id()) } {
                (self.token())
                // Enter in the note would press the form's first button, unless that is disabled.
                button disabled hidden {}
                input name="note" maxlength="1000" placeholder="Note" aria-label="Note";
                @for (_, name, label) in buttons { button.(name) name="action" value=(name) { (label) } }
            }
        } }
    }

    fn row(&self, listing: Listing, payment: &Payment) -> Markup {
        let transfer = payment.transfer();
        html! { tr {
            td { a href={ (self.url("/payments/")) (payment.id()) } { (time(payment.0.created_at)) } }
            td.name { (transfer.payer()) }
            td.name { @if let Some(owner) = payment.owner() { (owner) } @else { small { "not shown" } } }
            td.name { (words(transfer.recipient())) small { (words(payment.description().unwrap_or_default())) } }
            td.amount { (amount(payment)) }
            td { (words(payment.exception().or(payment.reason()).unwrap_or_default())) }
            td { @if listing == Listing::Held {
                (self.actions(payment)) small { "until " (time(payment.0.expires_at)) }
            } @else {
                (state(payment))
            } }
        } }
    }

    pub(super) fn list(
        &self,
        listing: Listing,
        payments: &[Payment],
        next: Option<String>,
    ) -> Html<String> {
        let (_, name, title) = LISTS.into_iter().find(|list| list.0 == listing).unwrap_or(LISTS[0]);
        let last = if listing == Listing::Held { "Decision" } else { "State" };
        let content = html! {
            @if payments.is_empty() { p { "There are none." } } @else {
                table {
                    thead { tr { @for column in ["Asked", "Payer", "Owner", "Payee", "Amount", "Reason", last] { th { (column) } } } }
                    tbody { @for payment in payments { (self.row(listing, payment)) } }
                }
            }
            @if let Some(next) = next { p { a href={ (self.url("?list=")) (name) "&before=" (next) } { "Older" } } }
        };
        self.page(title, content)
    }

    pub(super) fn details(&self, payment: &Payment) -> Html<String> {
        let (record, transfer) = (&payment.0, payment.transfer());
        let facts = [
            ("Payer", Some(transfer.payer().as_str())),
            ("Owner", payment.owner().map(|owner| owner.as_str())),
            ("Payee", Some(transfer.recipient())),
            ("Requested by", Some(payment.issuer().as_str())),
            ("For", payment.description()),
            ("Reference", record.request.reference.as_deref()),
            ("Rate", record.conversion.as_ref().map(|conversion| conversion.rate.as_str())),
            ("Rail", Some(record.rail.as_str())),
            ("Reason", payment.reason()),
            ("Exception", payment.exception()),
        ];
        let content = html! {
            dl {
                dt { "State" } dd { (state(payment)) }
                dt { "Amount" } dd { (amount(payment)) }
                @for (name, value) in facts { @if let Some(value) = value { dt { (name) } dd { (words(value)) } } }
            }
            (self.actions(payment))
            h2 { "History" }
            table {
                thead { tr { th { "When" } th { "Who" } th { "What" } th { "Note" } } }
                tbody { @for event in &record.progress.history { tr {
                    td { (time(event.at)) }
                    td.name { (words(&event.by)) }
                    td { (event.action) }
                    td.name { (words(event.note.as_deref().unwrap_or_default())) }
                } } }
            }
        };
        self.page(&format!("Payment {}", payment.id()), content)
    }
}
