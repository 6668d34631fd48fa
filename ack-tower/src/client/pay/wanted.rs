//! A request that may have a price: its names, and each attempt at it.

use bytes::Bytes;
use http::{HeaderValue, Request};
use serde_json::json;

use crate::Refusal;
use crate::agent::target_of;
use crate::client::a2a::Outgoing;
use crate::client::marks::HasPaid;
use crate::client::{ClientError, ExpectedServer};
use crate::gate::served::ErrorForm;
use crate::proto::headers::{ACK_RECEIPT, IDEMPOTENCY_KEY};
use crate::proto::mcp::ToolCall;
use crate::proto::{Did, Quote, json, quote};
use crate::ways::buying::{Buying, Carrier, Proof};
use crate::ways::order::Order;

pub(super) struct Wanted {
    pub(super) request: Request<Bytes>,
    target: String,
    pub(super) origin: String,
    /// The name that the server gives it in a quote.
    pub(super) resource: String,
    /// What makes two calls the same. A tool call is the same under any id.
    pub(super) name: String,
    /// The caller's own `Idempotency-Key`.
    pub(super) own_key: Option<String>,
    pub(super) form: ErrorForm,
}

/// The request's message, if it has one. Its key and its receipt travel in that.
fn message_of(request: &Request<Bytes>) -> Option<&Outgoing> {
    request.extensions().get::<Outgoing>().filter(|call| call.has_message())
}

impl Wanted {
    pub(super) fn new(request: Request<Bytes>) -> Result<Self, ClientError> {
        let (target, method, body) = (target_of(request.uri())?, request.method(), request.body());
        let origin = target.splitn(4, '/').take(3).collect::<Vec<_>>().join("/");
        let message = message_of(&request);
        let resource = (message.and_then(|message| message.resource(&target)))
            .unwrap_or_else(|| quote::http_resource(method, &target, body));
        let own_key = match message {
            Some(message) => message.key().map(str::to_owned),
            None => request.headers().get(IDEMPOTENCY_KEY).map(key_in),
        };
        let form = match request.extensions().get::<Outgoing>() {
            Some(_) => Outgoing::ERROR_FORM,
            None => ErrorForm::of_request(body),
        };
        let tool = (form == ErrorForm::JsonRpc).then(|| ToolCall::read(body).ok()?).flatten();
        let name =
            tool.map_or(resource.clone(), |call| quote::tool_resource(method, &target, &call));
        Ok(Self { request, target, origin, resource, name, own_key, form })
    }

    /// Whether the call has paid, or the caller has put a receipt in by itself.
    pub(super) fn is_paid_for(request: &Request<Bytes>) -> bool {
        request.extensions().get::<HasPaid>().is_some()
            || request.headers().contains_key(ACK_RECEIPT)
            || message_of(request).is_some_and(Outgoing::has_receipt)
    }

    pub(super) fn has<Marker: Send + Sync + 'static>(&self) -> bool {
        self.request.extensions().get::<Marker>().is_some()
    }

    /// Its method and path, by which a metered route is known.
    pub(super) fn route(&self) -> String {
        let path: String = self.request.uri().path().chars().take(200).collect();
        format!("{} {path}", self.request.method())
    }

    pub(super) fn check_signer(&self, signer: &Did) -> Result<(), Refusal> {
        ExpectedServer::check(self.request.extensions().get(), &self.target, signer)
    }

    /// The name of the pass that is tried before the seller has said anything.
    pub(super) fn usual_pass(&self) -> String {
        self.pass_name(("request", &self.name), None)
    }

    /// If one payment of the quote serves many calls, the name under which they share it.
    pub(super) fn pass_of(&self, quote: &Quote) -> Option<String> {
        let terms = quote.terms.as_ref()?;
        if let Some(balance) = &terms.balance {
            let account = json!([balance["name"], balance["currency"], quote.issuer()]);
            return Some(self.pass_name(("balance", &account.to_string()), None));
        }
        let scope = match &terms.covers {
            Some(routes) => ("routes", &json!([routes, quote.issuer()]).to_string()),
            None if terms.tool.as_ref() == Some(&self.name) => ("request", &self.name),
            None => ("request", &self.resource),
        };
        let is_pass = terms.uses.is_none_or(|count| count.get() > 1);
        is_pass.then(|| self.pass_name(scope, terms.variant.as_deref()))
    }

    /// The origin is part of it, so that no payment is ever shown to another.
    fn pass_name(&self, (kind, scope): (&str, &String), variant: Option<&str>) -> String {
        json::digest(&json!([self.origin, kind, scope, variant]))
    }

    /// The request with the call's key, and with a payment if there is one.
    pub(super) fn attempt(
        &self,
        key: &str,
        payment: Option<(&dyn Buying, &Order, &Proof)>,
    ) -> Result<Request<Bytes>, ClientError> {
        let (mut request, message) = (self.request.clone(), message_of(&self.request));
        let mut receipt = None;
        if let Some((way, order, proof)) = payment {
            let (headers, in_body) = (request.headers_mut(), message.map(|_| &mut receipt));
            way.present(order, proof, Carrier { headers, in_body })?;
        }
        if let Some(message) = message {
            *request.body_mut() = message.body_with(key, receipt.as_ref());
        } else if self.own_key.is_none() {
            let mut value =
                HeaderValue::try_from(format!("\"{key}\"")).map_err(ClientError::request)?;
            value.set_sensitive(true);
            request.headers_mut().insert(IDEMPOTENCY_KEY, value);
        }
        Ok(request)
    }
}

/// A key is the same as a quoted string and as a bare word.
fn key_in(value: &HeaderValue) -> String {
    let text = String::from_utf8_lossy(value.as_bytes());
    let item = sfv::Parser::new(text.trim()).parse::<sfv::Item>().ok();
    let quoted = item.as_ref().and_then(|item| item.bare_item.as_string());
    quoted.map_or(text.trim(), |key| key.as_str()).to_owned()
}
