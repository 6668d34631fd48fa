//! The receipt services from which the payment service gets receipts.

use ack_axum::Agent;
use ack_axum::proto::{Did, Quote, Token};
use serde_json::json;

use super::record::Record;
use crate::call::Remote;
use crate::receipt::Settlement;
use crate::{Error, ReceiptService};

pub(super) enum Issuer {
    Local(ReceiptService),
    Remote(Remote),
}

impl Issuer {
    pub(super) fn did(&self) -> &Did {
        match self {
            Self::Local(service) => service.did(),
            Self::Remote(service) => &service.did,
        }
    }

    pub(super) async fn issue(&self, agent: &Agent, record: &Record) -> Result<Token, Error> {
        let paid = settlement(record);
        match self {
            Self::Local(service) => service.issue(agent.did(), &paid).await,
            Self::Remote(service) => {
                service.obtain("receipt", "receipts/settled", &json!(paid)).await
            }
        }
    }

    pub(super) async fn revoke(&self, agent: &Agent, record: &Record) -> Result<(), Error> {
        let paid = settlement(record);
        match self {
            Self::Local(service) => service.revoke(agent.did(), &paid).await,
            Self::Remote(service) => {
                service.post("receipts/refunded", &json!(paid)).await.map(drop)
            }
        }
    }
}

pub(super) fn settlement(record: &Record) -> Settlement {
    Settlement {
        payment_request_token: Token::new(&record.request.token),
        payment_option_id: record.request.option_id.clone(),
        payer_did: record.ordered_by().clone(),
        network: record.rail.clone(),
        settlement: record.progress.settlement.clone().unwrap_or_default(),
        payment_id: Some(record.id().to_owned()),
    }
}

/// Whether `text` is the service's DID, its base URL, or the URL of its main route.
pub(super) fn names(text: &str, service: &Did) -> bool {
    let url = text.trim_end_matches('/');
    let bases = [Some(url), url.strip_suffix("/receipts"), url.strip_suffix("/payments")];
    let dids = bases.into_iter().flatten().map(Did::from_url);
    dids.chain([text.parse()]).flatten().any(|did| did == *service)
}

pub(super) struct Issuers(pub(super) Vec<Issuer>);

impl Issuers {
    /// The one of our receipt services whose receipt the seller will take.
    pub(super) fn wanted_by(&self, quote: &Quote, option_id: &str) -> Option<&Did> {
        let wanted = quote.receipt_issuer(option_id);
        let named = quote.request().option(option_id)?.receipt_service();
        let named = wanted.as_ref().map(Did::as_str).or(named);
        self.0.iter().map(Issuer::did).find(|did| named.is_none_or(|named| names(named, did)))
    }

    pub(super) fn of(&self, record: &Record) -> Result<&Issuer, Error> {
        let did = &record.receipt_service;
        let issuer = self.0.iter().find(|issuer| issuer.did() == did);
        issuer
            .ok_or_else(|| Error::unavailable(format!("{did} is no longer a receipt service here")))
    }
}
