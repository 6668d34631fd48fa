//! From a checked quote to a receipt: the option, the budget, the owner, the wallet, the books.

use std::fmt;
use std::sync::Arc;

use super::budget::{Scope, units};
use super::pocket::{InHand, Payment, Pocket, Shelf};
use super::spending::Share;
use super::{Budget, Order, Purchase, Wallet, books};
use crate::client::{ClientError, ClientErrorKind};
use crate::proto::{PaymentRequest, Quote};
use crate::{Agent, Error};

pub(in crate::client) struct Payer {
    pub(super) agent: Agent,
    pub(super) pocket: Pocket,
    wallet: Box<dyn Wallet>,
    budget: Budget,
    /// Without it, a reservation that is about to be undone could turn another away.
    reserving: tokio::sync::Mutex<()>,
}

impl Payer {
    pub(super) fn new(agent: &Agent, wallet: impl Wallet, budget: Budget) -> Self {
        let (agent, wallet) = (agent.clone(), Box::new(wallet));
        Self { agent, pocket: Pocket::default(), wallet, budget, reserving: Default::default() }
    }

    /// Picks the first option that the budget and the wallet allow, and takes its share.
    pub(super) async fn start(
        &self,
        quote: Quote,
        shelf: &Arc<Shelf>,
    ) -> Result<InHand, ClientError> {
        let order = self.choose(&quote).await?;
        let money = order.option.amount();
        for rule in self.budget.rules_for(money.currency()) {
            if let Scope::Ask(owner) = &rule.scope
                && units(money).is_none_or(|amount| amount > rule.units)
                && !owner.0(order.clone()).await
            {
                let why = format!("the owner did not approve paying {money}");
                return Err(ClientError::new(ClientErrorKind::OverBudget, why));
            }
        }
        // The owner may have taken long.
        quote.check_payable(self.agent.now()).map_err(ClientError::unverified)?;
        let share = Share::of(&self.agent, &self.budget, &order)?;
        let _turn = self.reserving.lock().await;
        share.reserve(&self.agent).await?;
        let payment = Payment { order, share, purchase: None, maybe_used: 0, last_refusal: None };
        Ok(InHand { shelf: shelf.clone(), payment: Some(payment) })
    }

    async fn choose(&self, quote: &Quote) -> Result<Order, ClientError> {
        let options = quote.request().options();
        let mut refusal = None;
        for option in options {
            let (payer, option) = (self.agent.did().clone(), option.clone());
            let order = Order { payer, quote: quote.clone(), option, is_repeat: false };
            let check =
                async { Share::of(&self.agent, &self.budget, &order)?.check(&self.agent).await };
            match check.await {
                Ok(()) if options.len() == 1 || self.wallet.supports(&order).await => {
                    return Ok(order);
                }
                Ok(()) => {}
                Err(error) if error.kind() == ClientErrorKind::OverBudget => {
                    refusal.get_or_insert(error);
                }
                Err(error) => return Err(error),
            }
        }
        let why = "the wallet supports none of the quote's options";
        Err(refusal.unwrap_or_else(|| ClientError::new(ClientErrorKind::NotPaid, why)))
    }

    /// The receipt of a payment, from the wallet unless it is there already.
    pub(super) async fn finish(&self, hand: &mut InHand) -> Result<Purchase, ClientError> {
        let pending = |why| ClientError::new(ClientErrorKind::PaymentPending, why);
        let payment = hand.payment.as_mut().ok_or_else(|| pending("the payment is gone".into()))?;
        if let Some(purchase) = &payment.purchase {
            return Ok(purchase.clone());
        }
        let order = payment.order.clone();
        if order.is_repeat && order.quote.check_payable(self.agent.now()).is_ok() {
            let context = "an earlier payment has not ended, and cannot go on";
            let renewed = payment.share.renew(&self.agent).await;
            renewed.map_err(|error| error.with_kind(ClientErrorKind::PaymentPending, context))?;
        }
        payment.order.is_repeat = true;
        let receipt = match self.wallet.pay(&order).await {
            Ok(receipt) => receipt,
            Err(error) if error.is_pending() => {
                return Err(pending(format!("the payment has not ended: {error}")));
            }
            Err(error) => {
                if let Some(payment) = hand.payment.take() {
                    payment.share.release(&self.agent).await;
                }
                return Err(ClientError::new(
                    ClientErrorKind::NotPaid,
                    format!("not paid: {error}"),
                ));
            }
        };
        // For an invoice, the service may answer with the receipt of an earlier signing.
        let is_for_order = |paid: &Purchase| {
            (paid.quote().issuer(), paid.quote().request().id(), paid.option())
                == (order.quote.issuer(), order.quote.request().id(), &order.option)
        };
        let purchase = Purchase::new(receipt.clone(), self.agent.now()).ok().filter(is_for_order);
        let purchase = purchase.ok_or_else(|| {
            pending("the wallet's receipt is not for this order".into())
                .with_receipt(Some(&receipt))
        })?;
        payment.purchase = Some(purchase.clone());
        let (id, amount) = (order.quote.request().id(), purchase.amount());
        tracing::info!(payment = id, payee = order.payee(), %amount, "paid");
        // In a task of its own, so that a caller who gives up now still leaves a record.
        let (agent, paid) = (self.agent.clone(), purchase.clone());
        let recording = tokio::spawn(async move {
            if let Err(error) = books::record(&agent, &paid).await {
                tracing::error!(payment = paid.quote().request().id(), %error, "not in the books");
            }
        });
        recording
            .await
            .map_err(|error| ClientError::from_inner(error).with_receipt(Some(&receipt)))?;
        Ok(purchase)
    }

    pub(in crate::client) async fn invoice(
        &self,
        request: &PaymentRequest,
    ) -> Result<Purchase, ClientError> {
        // It is what tells this agent's own payments from its sales, at a callback route.
        if request.reference().is_none_or(str::is_empty) {
            return Err(ClientError::request("an invoice's request must have a `reference`"));
        }
        let agent = &self.agent;
        let shelf = self.pocket.shelf(&format!("invoice {}", request.id()), agent.now());
        let _turn = shelf.buying.lock().await;
        let now = agent.now();
        let check_same = |earlier: &Quote| {
            let earlier = earlier.request();
            if (earlier.options(), earlier.reference()) == (request.options(), request.reference())
            {
                return Ok(());
            }
            Err(ClientError::request("another invoice with this id has been given to the wallet"))
        };
        let paid = match shelf.pass(&None, now) {
            None => books::invoice(agent, request.id()).await?,
            paid => paid,
        };
        if let Some(purchase) = paid {
            return check_same(purchase.quote()).map(|()| purchase);
        }
        let mut hand = match shelf.take_unfinished(&None, now) {
            Some(hand) => {
                hand.payment.iter().try_for_each(|payment| check_same(&payment.order.quote))?;
                hand
            }
            None => {
                let expires_at =
                    request.expires_at().unwrap_or(now + agent.limits().quote_lifetime);
                let token = agent.issue_quote(&request.clone().with_expires_at(expires_at)).await?;
                let (quote, _) = Quote::parse(token).map_err(Error::from)?;
                quote.check_payable(now).map_err(Error::from)?;
                self.start_invoice(quote, &shelf).await?
            }
        };
        let outcome = self.finish(&mut hand).await;
        if outcome.as_ref().is_err_and(|error| error.kind() == ClientErrorKind::NotPaid) {
            books::note_declined(agent, request.id()).await;
        }
        let purchase = outcome?;
        hand.payment = None;
        // In case the books could not be written.
        shelf.keep_pass(purchase.clone());
        Ok(purchase)
    }

    /// Starts an order that this agent may have given to the wallet before a restart.
    async fn start_invoice(&self, quote: Quote, shelf: &Arc<Shelf>) -> Result<InHand, ClientError> {
        let mut hand = self.start(quote, shelf).await?;
        // Out of hand meanwhile, so that no order gets on the shelf without its record.
        if let Some(mut payment) = hand.payment.take() {
            match books::note_ordered(&self.agent, payment.order.quote.request().id()).await {
                Ok(is_repeat) => payment.order.is_repeat = is_repeat,
                Err(error) => {
                    payment.share.release(&self.agent).await;
                    return Err(Error::from(error).into());
                }
            }
            hand.payment = Some(payment);
        }
        Ok(hand)
    }
}

impl fmt::Debug for Payer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Payer").field("budget", &self.budget).finish_non_exhaustive()
    }
}
