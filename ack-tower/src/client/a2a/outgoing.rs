//! A call of a conversation on its way down the client's stack, and where it carries a payment.

use std::sync::Arc;

use bytes::Bytes;

use super::link::Link;
use crate::gate::served::ErrorForm;
use crate::proto::a2a::call::Call;
use crate::proto::a2a::tokens::{PAYMENT_KEY, PAYMENT_RECEIPT};
use crate::proto::{Token, quote};

/// In a request's extensions: it is a call of a conversation.
#[derive(Clone)]
pub(in crate::client) struct Outgoing {
    /// As it was before any layer changed the body.
    pub(super) call: Call,
    pub(super) link: Arc<Link>,
}

impl Outgoing {
    pub(in crate::client) const ERROR_FORM: ErrorForm = ErrorForm::A2a;

    /// Whether key and receipt travel in the body. Otherwise they are headers.
    pub(in crate::client) fn has_message(&self) -> bool {
        self.call.message.is_some()
    }

    /// The name that a quote gives its message.
    pub(in crate::client) fn resource(&self, target: &str) -> Option<String> {
        let (message, tenant) = (self.call.message.as_ref()?, self.call.params.get("tenant"));
        Some(quote::message_resource(target, tenant, message))
    }

    /// The idempotency key that the caller has given its message.
    pub(in crate::client) fn key(&self) -> Option<&str> {
        self.call.message.as_ref()?.metadata().get(PAYMENT_KEY)?.as_str()
    }

    pub(in crate::client) fn has_receipt(&self) -> bool {
        self.call.message.as_ref().is_some_and(|it| it.metadata().contains_key(PAYMENT_RECEIPT))
    }

    /// The request's body, with these in its message.
    pub(in crate::client) fn body_with(&self, key: &str, receipt: Option<&Token>) -> Bytes {
        let mut call = self.call.clone();
        call.message = call.message.map(|message| {
            let message = Arc::unwrap_or_clone(message).with_metadata(PAYMENT_KEY, key);
            match receipt {
                Some(receipt) => message.with_metadata(PAYMENT_RECEIPT, receipt.as_str()).into(),
                None => message.into(),
            }
        });
        call.to_body().into()
    }
}
