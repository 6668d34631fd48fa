//! From an offer to a proof of payment: chosen, ordered, paid. Each step is stored before it is
//! taken, and is safe to take twice.

use super::held::Held;
use super::history;
use super::payer::Payer;
use super::record::{Payment, Step};
use super::spending::Share;
use crate::client::Purchase;
use crate::client::{ClientError, ClientErrorKind};
use crate::proto::{Timestamp, random};
use crate::store::Key;
use crate::ways::buying::{Cashing, Means, Offer};
use crate::ways::order::Order;

fn pending(why: impl Into<String>) -> ClientError {
    ClientError::new(ClientErrorKind::PaymentPending, why)
}

impl Payer {
    /// Pays an offer into a record that has no payment. After `OverBudget` and `NotPaid` it still
    /// has none.
    pub(super) async fn order(&self, held: &mut Held, offer: &Offer) -> Result<(), ClientError> {
        let (order, id) = (&offer.order, random::uuid().to_string());
        let mut payment = Payment::chosen(offer, id.clone());
        held.record.payment = Some(payment.clone());
        let placing = async {
            held.save().await?;
            self.reserve(order, &id).await?;
            let (quote, option) = (order.quote.token().clone(), order.option.id().into());
            payment.step = Step::Ordered { quote, option };
            held.record.payment = Some(payment);
            Ok(held.save().await?)
        };
        if let Err(error) = placing.await {
            self.undo(held, order).await;
            return Err(error);
        }
        self.pay(held, &*offer.means, order).await
    }

    /// Goes on with the record's payment from where it was left. Afterwards it is paid, or gone
    /// because it has cost nothing.
    pub(super) async fn resume(&self, held: &mut Held) -> Result<(), ClientError> {
        let Some(payment) = held.record.payment.clone() else { return Ok(()) };
        let order = payment.order(self.agent.did())?;
        let means = match payment.step {
            Step::Chosen { .. } => None,
            Step::Ordered { .. } => self.way(payment.protocol)?.resumes(),
            Step::Paid { .. } if self.reconcile(&payment).await? == Cashing::Lapsed => None,
            Step::Paid { .. } if self.way(payment.protocol)?.resumes().is_none() => return Ok(()),
            Step::Paid { .. } => {
                self.book(held).await;
                return Ok(());
            }
        };
        let Some(means) = means else {
            self.undo(held, &order).await;
            return Ok(());
        };
        if let Some(wallet) = payment.wallet.filter(|name| Some(name.as_str()) != means.name()) {
            let why = "an earlier payment has not ended; repeat the call with its wallet";
            return Err(pending(format!("{why}, {wallet}")));
        }
        if let Some(id) =
            payment.share.filter(|_| order.quote.check_payable(self.agent.now()).is_ok())
        {
            let context = "an earlier payment has not ended, and cannot go on";
            let renewed = self.reserve(&order, &id).await;
            renewed.map_err(|error| error.with_kind(ClientErrorKind::PaymentPending, context))?;
        }
        self.pay(held, &*means, &order).await
    }

    async fn reserve(&self, order: &Order, id: &str) -> Result<(), ClientError> {
        let share = Share::of(&self.agent, &self.budget, order)?;
        // Without it, a reservation that is about to be undone could turn another away.
        let _lock = self.holder.lock(Key::new(&["budget"])).await;
        share.reserve(&self.agent, id).await
    }

    /// Frees the share of an order that has cost nothing, and takes it out of the record.
    pub(super) async fn undo(&self, held: &mut Held, order: &Order) {
        if let Some(id) = held.record.payment.as_ref().and_then(|payment| payment.share.as_ref()) {
            let _lock = self.holder.lock(Key::new(&["budget"])).await;
            Share::counted(&self.agent, &self.budget, order).release(&self.agent, id).await;
        }
        held.record.clear();
    }

    async fn pay(
        &self,
        held: &mut Held,
        means: &dyn Means,
        order: &Order,
    ) -> Result<(), ClientError> {
        let proof = match means.pay(order).await {
            Ok(proof) => proof,
            Err(error) if error.is_pending() => {
                let why = format!("the payment has not ended: {error}");
                return Err(pending(why + "; the same call goes on with the same payment"));
            }
            Err(error) => {
                self.undo(held, order).await;
                return Err(ClientError::new(
                    ClientErrorKind::NotPaid,
                    format!("not paid: {error}"),
                ));
            }
        };
        // For an invoice, the service may answer with the receipt of an earlier signing.
        let is_for_order = |paid: Purchase| {
            (paid.quote().issuer(), paid.quote().request().id(), paid.option())
                == (order.quote.issuer(), order.quote.request().id(), &order.option)
        };
        let (now, receipt) = (self.agent.now(), proof.receipt.token().clone());
        if !Purchase::new(&proof.receipt, now).is_ok_and(is_for_order) {
            let error = pending("the wallet's receipt is not for this order");
            return Err(error.with_receipt(Some(&receipt)));
        }
        let (id, amount) = (order.quote.request().id(), order.option.amount());
        tracing::info!(payment = id, payee = order.payee(), %amount, "paid");
        let books_from = history::next_number(&self.agent).await.unwrap_or(0);
        if let Some(payment) = &mut held.record.payment {
            payment.step = Step::Paid { proof, at: now.unix() };
            payment.books_from = Some(books_from);
        }
        held.save().await.map_err(|error| ClientError::from(error).with_receipt(Some(&receipt)))?;
        if self.way(order.protocol).is_ok_and(|way| way.resumes().is_none()) {
            return Ok(());
        }
        self.book(held).await;
        Ok(())
    }

    /// Enters the record's payment in the books, once, and makes its share of the budget final. A
    /// failure does not cost the answer.
    pub(super) async fn book(&self, held: &mut Held) {
        let Some(payment) = &mut held.record.payment else { return };
        let (Step::Paid { proof, at }, Some(from)) = (&payment.step, payment.books_from) else {
            return;
        };
        let (payer, share) = (self.clone(), payment.share.take());
        let (receipt, at) = (proof.receipt.clone(), Timestamp::from_unix(*at));
        let order = payment.order(self.agent.did());
        // In a task of its own, so that a caller who gives up now still leaves an entry.
        let booking = tokio::spawn(async move {
            let (agent, until) = (&payer.agent, payer.kept_until());
            let finalising = async {
                if let (Some(id), Ok(order)) = (share, order) {
                    Share::counted(agent, &payer.budget, &order).make_final(agent, &id).await;
                }
            };
            let entering = history::enter(agent, (&receipt, at), from, until);
            futures_util::future::join(entering, finalising).await.0
        });
        match booking.await {
            Ok(Ok(())) => payment.books_from = None,
            Ok(Err(error)) => tracing::error!(%error, "a payment is not in the books"),
            Err(error) => tracing::error!(%error, "a payment may not be in the books"),
        }
    }
}
