//! What happens to one payment, written to the books, the log and the metrics.

use std::sync::Arc;

use super::PaidReceipt;
use super::checkout::Checkout;
use crate::books::{Entry, Kind};
use crate::proto::{Money, random};
use crate::store::Uses;
use crate::ways::selling::Payment;
use crate::{Agent, Refusal};

#[derive(Clone)]
pub(super) struct Journal {
    agent: Agent,
    paid: PaidReceipt,
    /// The entry for the money itself. `None` without books.
    taken: Option<Arc<Entry>>,
}

/// The balance that a payment tops up, and what it adds.
pub(crate) struct Credit {
    pub(crate) balance: String,
    pub(crate) amount: Money,
}

impl Journal {
    /// The entry for the money, if the agent keeps books.
    pub(super) fn entry(
        checkout: &Checkout,
        (payment, protocol): (&Payment, &str),
        credit: Option<&Credit>,
    ) -> Option<Entry> {
        let Checkout { agent, peer, .. } = checkout;
        agent.books()?;
        let (kind, option) = (credit.map_or(Kind::Sale, |_| Kind::TopUp), &payment.option);
        let entry = Entry::of_payment(kind, &payment.id, agent.now(), option.amount().clone())
            .with_seller(agent.did())
            .with_parties(checkout.caller(), peer.as_ref().and_then(|peer| peer.controller()))
            .with_grant(checkout.call.granted.name().as_ref())
            .with_payer(&payment.payer)
            .with_route(&checkout.route())
            .with_protocol(protocol)
            .with_recipient(option.recipient())
            .with_proof(payment.proof.as_str());
        let entry = option.network().into_iter().fold(entry, Entry::with_network);
        let entry = payment.asset.as_deref().into_iter().fold(entry, Entry::with_asset);
        Some(match (credit, payment.uses) {
            (Some(credit), _) => {
                entry.with_balance(&credit.balance).with_credited(credit.amount.clone())
            }
            (None, Uses::Period(period)) => entry.with_units("second", period.as_secs()),
            (None, Uses::Count(count)) if count.get() > 1 => {
                entry.with_units("use", count.get().into())
            }
            (None, _) => entry,
        })
    }

    pub(super) fn new(agent: &Agent, paid: &PaidReceipt, taken: Option<Entry>) -> Self {
        Self { agent: agent.clone(), paid: paid.clone(), taken: taken.map(Arc::new) }
    }

    async fn write(&self, entry: impl FnOnce(&Entry) -> Entry) -> Result<(), Refusal> {
        let Some(taken) = &self.taken else { return Ok(()) };
        let entry = self.paid.settlement().into_iter().fold(entry(taken), Entry::with_settlement);
        self.agent.record(&[entry]).await
    }

    async fn then(&self, kind: Kind, edit: impl FnOnce(Entry) -> Entry) -> Result<(), Refusal> {
        self.write(|taken| edit(taken.then(kind, self.agent.now()))).await
    }

    /// The money is the seller's. This is refused if the seller has refunded it.
    pub(super) async fn taken(&self) -> Result<(), Refusal> {
        self.write(Entry::clone).await
    }

    pub(super) async fn settling(&self, attempt: &str) -> Result<(), Refusal> {
        let proof = self.paid.token().as_str();
        self.then(Kind::Settling, |entry| entry.repeated(attempt).with_proof(proof)).await
    }

    pub(super) async fn not_settled(&self, attempt: &str, why: &str) {
        let (payment, payer, amount) = self.facts();
        tracing::info!(payment, payer, %amount, why, "not settled");
        self.then(Kind::NotSettled, |entry| entry.repeated(attempt).with_reason(why)).await.ok();
    }

    pub(super) fn settlement_unknown(&self) {
        let (payment, payer, amount) = self.facts();
        tracing::error!(payment, payer, %amount, "a settlement's outcome is unknown");
        count("unknown");
    }

    pub(super) fn spent(&self) {
        let (payment, payer, amount) = self.facts();
        tracing::info!(payment, payer, %amount, "use spent");
        count("spent");
    }

    /// An answer is about to go out. This is refused if the seller has refunded the payment.
    pub(super) async fn answered(&self) -> Result<(), Refusal> {
        // The sale is in the books, so their outage is no reason to hold its answer back.
        let written = self.then(Kind::Answered, |entry| entry).await;
        written.or_else(|refusal| if refusal.code().is_outage() { Ok(()) } else { Err(refusal) })
    }

    /// `has_paid` is whether any money had moved.
    pub(super) async fn given_back(&self, has_paid: bool) {
        let (payment, payer, amount) = self.facts();
        tracing::info!(payment, payer, %amount, "use given back");
        count("given_back");
        if has_paid {
            self.then(Kind::GiveBack, |entry| entry.repeated(random::uuid())).await.ok();
        }
    }

    /// `error` is the store's, if that is the reason.
    pub(super) fn not_given_back(&self, error: Option<&dyn std::fmt::Display>) {
        let (payment, payer, amount) = self.facts();
        match error {
            None => tracing::warn!(payment, payer, %amount, "use kept: it failed too often"),
            Some(error) => tracing::error!(payment, payer, %amount, %error, "use not given back"),
        }
        count("not_given_back");
    }

    /// Logs at once, and yields the writing of the entry. There is one for each `call`.
    pub(super) fn unanswered(
        &self,
        call: &str,
        why: &str,
    ) -> impl Future<Output = Result<(), Refusal>> + use<> {
        let (payment, payer, amount) = self.facts();
        tracing::warn!(payment, payer, %amount, why, "use spent without an answer");
        count("unanswered");
        let (journal, call, why) = (self.clone(), call.to_owned(), why.to_owned());
        async move { journal.then(Kind::Unanswered, |e| e.repeated(call).with_reason(&why)).await }
    }

    /// Showing a spent receipt and hanging up gets here too, so it is no ground for a refund.
    pub(super) fn abandoned(&self) {
        let (payment, payer, amount) = self.facts();
        tracing::info!(payment, payer, %amount, "caller left while a use was being taken");
        count("abandoned");
    }

    pub(super) fn repeated(&self, event: &'static str) {
        let (payment, payer, amount) = self.facts();
        tracing::info!(payment, payer, %amount, event, "call repeated");
        count(event);
    }

    fn facts(&self) -> (&str, &str, &Money) {
        (self.paid.request_id(), self.paid.payer().as_str(), self.paid.amount())
    }
}

fn count(event: &'static str) {
    metrics::counter!("ack_uses_total", "event" => event).increment(1);
}
