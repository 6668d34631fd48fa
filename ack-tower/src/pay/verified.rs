//! A payment that a way has verified, as the steps of a sale need it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::{Value, json};

use super::checkout::Checkout;
use super::journal::{Credit, Journal};
use super::kept::{Intent, Keeping};
use super::paid::{Facts, PaidReceipt};
use crate::Agent;
use crate::proto::{Timestamp, json, random};
use crate::store::{Claim, Key, Lifetime};
use crate::ways::selling::{Funds, Payment, SellingWay, Transfer, is_single};

/// Anybody can read a settled transfer on its chain, so only a key that cannot be guessed tells its
/// anonymous payer from them.
const MIN_SECRET_BYTES: usize = 16;

pub(super) struct Verified {
    pub(super) agent: Agent,
    pub(super) paid: PaidReceipt,
    pub(super) claim: Claim,
    pub(super) journal: Journal,
    pub(super) way: Arc<dyn SellingWay>,
    /// `None` if the money had moved before the request came.
    pub(super) transfer: Option<Box<dyn Transfer>>,
    /// Tells this call from the payment's other calls, in the books.
    pub(super) call_id: String,
    pub(super) end_by: Timestamp,
    /// The protocol's own key, which goes with one payment.
    pub(super) identifier: Option<String>,
    /// Whether anybody who reads the chain can make this very request, once it is settled.
    pub(super) is_public: bool,
    /// Whether a transfer is settled before the handler runs.
    pub(super) settles_first: bool,
}

impl Verified {
    pub(super) fn new(
        checkout: &Checkout,
        (payment, way): (Payment, Arc<dyn SellingWay>),
        key: Option<String>,
        credit: Option<&Credit>,
    ) -> Self {
        let (agent, protocol) = (checkout.agent.clone(), way.protocol());
        let entry = Journal::entry(checkout, (&payment, protocol), credit);
        let Payment { id, payer, issuer, option, metadata, proof, uses, end_by, .. } = payment;
        let (transfer, settlement, place) = match payment.money {
            Funds::Received(settlement) => {
                (None, settlement, Key::new(&["purchase", agent.did().canonical(), &id]))
            }
            // It names no seller, so agents that share a store share its one use.
            Funds::Promised(transfer) => (Some(transfer), None, Key::new(&["transfer", &id])),
        };
        let (needs_secret, identifier) =
            (transfer.is_some() && checkout.peer.is_none(), payment.key);
        let mut keys = key.into_iter().chain(identifier.clone());
        let key = keys.find(|key| !needs_secret || key.len() >= MIN_SECRET_BYTES);
        let is_public = needs_secret && key.is_none();
        let call_id = match &key {
            _ if is_single(uses) || entry.is_none() => "1".to_owned(),
            Some(key) => json::digest(&json!(key)),
            None => random::uuid().to_string(),
        };
        let settlement = settlement.map_or_else(OnceLock::new, OnceLock::from);
        let facts = Facts { id, payer, issuer, option, metadata, proof, protocol, settlement, key };
        let paid = PaidReceipt(Arc::new(facts));
        // The record outlasts the payment on a server whose clock is behind, too.
        let until = end_by + agent.limits().clock_skew + Duration::from_secs(1);
        let life = Lifetime::new(agent.now(), until);
        let claim = Claim::new(place, uses, payment.start_by, agent.limits().give_backs, life);
        let journal = Journal::new(&agent, &paid, entry);
        Self {
            agent,
            paid,
            claim,
            journal,
            way,
            transfer,
            call_id,
            end_by,
            identifier,
            is_public,
            settles_first: false,
        }
    }

    /// The transfer, while its money has not moved.
    pub(super) fn unsettled(&self) -> Option<&dyn Transfer> {
        self.transfer.as_deref().filter(|_| self.paid.settlement().is_none())
    }

    pub(super) fn note_settlement(&self, settlement: &str) {
        self.paid.0.settlement.get_or_init(|| settlement.to_owned());
    }

    /// The call that this payment is for. A single use has one record, and a pass one for each key.
    pub(super) fn intent<'a>(
        &self,
        checkout: &'a Checkout,
        (key, terms): (Option<&str>, Value),
        keeping: Keeping,
    ) -> Intent<'a> {
        let place = |secret: &str| {
            self.claim
                .key()
                .beside(&["call", if is_single(self.claim.uses()) { "" } else { secret }])
        };
        // A payer can sign one transfer's id twice, with two amounts.
        let signed = self.transfer.as_ref().map(|_| self.paid.token().as_str());
        let terms = json!([terms, checkout.price.goods().variant, signed]);
        Intent::new(
            (&checkout.agent, &checkout.call),
            (checkout.caller(), key),
            place,
            terms,
            keeping,
        )
    }
}
