//! Turns what a program or a model asks for into a request of the paying client.

use std::sync::Arc;

use ack_axum::client::{Client, RequestBuilder};
use ack_axum::proto::Did;
use ack_axum::{Agent, Error};
use bytes::Bytes;
use http::{HeaderMap, Method};
use url::Url;

use super::failure::{Failure, NOT_ALLOWED};
use super::payment_service::PaymentService;
use crate::base_url;
use crate::headers::{remove_hop_by_hop, remove_where};

/// The client writes these itself. It has to be able to read a quote, so nothing is compressed.
const CLIENTS_OWN: [&str; 10] = [
    "accept-encoding",
    "ack-credential",
    "ack-price",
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
    service: Option<Arc<PaymentService>>,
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
    pub(super) fn new(agent: &Agent, client: Client, service: Option<&Did>) -> Self {
        let service = service.cloned().map(PaymentService::new).map(Arc::new);
        Self { agent: agent.clone(), client, service, listed: Vec::new() }
    }

    pub(super) fn allow(&mut self, url: &str) -> Result<Url, Error> {
        let url = base_url::parse(url).ok_or_else(|| {
            Error::invalid("a seller looks like https://api.example.com, with no user or query")
        })?;
        self.listed.push(url.origin().ascii_serialization());
        Ok(url)
    }

    pub(super) async fn request(&self, mut call: Call) -> Result<RequestBuilder, Failure> {
        let url = Url::parse(&call.url)
            .map_err(|why| Failure::new(NOT_ALLOWED, format_args!("the URL is wrong: {why}")))?;
        if let Some(service) = &self.service {
            service.check(&self.agent, &url).await?;
        }
        remove_hop_by_hop(&mut call.headers);
        remove_where(&mut call.headers, |name| CLIENTS_OWN.contains(&name));
        let request = self.client.request(call.method, url).public_only(&self.listed);
        let request = call.headers.iter().fold(request, |to, (name, value)| to.header(name, value));
        Ok(if call.pays_again { request.pay_again() } else { request }.body(call.body))
    }
}
