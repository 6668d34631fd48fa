//! Turns what a program or a model asks for into a request of the paying client.

use ack_axum::client::{Client, ClientError, ClientErrorKind, RequestBuilder};
use ack_axum::{Agent, Error};
use bytes::Bytes;
use http::{HeaderMap, Method};
use url::{Position, Url};

use crate::headers::{remove_hop_by_hop, remove_where};

/// The client writes these itself. It has to be able to read a quote, so nothing is compressed.
const CLIENTS_OWN: [&str; 9] = [
    "accept-encoding",
    "ack-credential",
    "content-digest",
    "content-length",
    "expect",
    "host",
    "signature",
    "signature-agent",
    "signature-input",
];

#[derive(Debug, Clone)]
pub(super) struct Buyer {
    pub(super) agent: Agent,
    pub(super) client: Client,
    /// The origins that need not be public.
    listed: Vec<String>,
}

pub(super) struct Call {
    pub(super) method: Method,
    pub(super) url: String,
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
    /// Whether to pay anew if the seller has turned an earlier payment for this call down.
    pub(super) pays_again: bool,
}

impl Buyer {
    pub(super) fn new(agent: &Agent, client: Client) -> Self {
        Self { agent: agent.clone(), client, listed: Vec::new() }
    }

    pub(super) fn allow(&mut self, url: &str) -> Result<Url, Error> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url[Position::BeforeUsername..Position::BeforeHost].is_empty()
                && url[Position::AfterPath..].is_empty()
        };
        let url = Url::parse(url).ok().filter(is_plain).ok_or_else(|| {
            Error::invalid("a seller looks like https://api.example.com, with no user or query")
        })?;
        self.listed.push(url.origin().ascii_serialization());
        Ok(url)
    }

    pub(super) fn request(&self, mut call: Call) -> RequestBuilder {
        remove_hop_by_hop(&mut call.headers);
        remove_where(&mut call.headers, |name| CLIENTS_OWN.contains(&name));
        let request = self.client.request(call.method, &call.url).public_only(&self.listed);
        let request = call.headers.iter().fold(request, |to, (name, value)| to.header(name, value));
        if call.pays_again { request.pay_again() } else { request }.body(call.body)
    }
}

/// The stable name of what went wrong.
pub(super) fn reason(error: &ClientError) -> &'static str {
    match error.kind() {
        _ if error.needs_pay_again() => "payment_not_honoured",
        ClientErrorKind::Request => "request_not_allowed",
        ClientErrorKind::OverBudget => "over_budget",
        ClientErrorKind::NotPaid => "not_paid",
        ClientErrorKind::PaymentPending => "payment_pending",
        ClientErrorKind::NotHonoured => "payment_not_honoured",
        ClientErrorKind::Unverified => "seller_unverified",
        ClientErrorKind::Refused => "seller_refused",
        ClientErrorKind::Agent => "wallet_unavailable",
        _ => "seller_unavailable",
    }
}
