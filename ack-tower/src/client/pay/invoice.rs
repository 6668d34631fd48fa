//! Paying without a 402. An invoice is known by its id, and paid once.

use super::choice::Choice;
use super::held::{Held, Place};
use super::history;
use super::payer::Payer;
use super::record::{Payment, Record, Step};
use crate::Error;
use crate::client::Purchase;
use crate::client::{ClientError, ClientErrorKind};
use crate::proto::{PaymentRequest, Quote, Timestamp};
use crate::store::{Key, Lifetime};
use crate::ways::ack::buy::AckBuyer;

/// What release 0.1 stored for an invoice that a wallet had declined. Any other value under
/// [`Payer::former_order`] means that a wallet may have paid.
const DECLINED: &str = r#"{"v":1,"declined":true}"#;

fn check_same(earlier: &Quote, request: &PaymentRequest) -> Result<(), ClientError> {
    let earlier = earlier.request();
    if (earlier.options(), earlier.reference()) == (request.options(), request.reference()) {
        return Ok(());
    }
    Err(ClientError::request("another invoice with this id has been given to the wallet"))
}

impl Payer {
    pub(in crate::client) async fn invoice(
        &self,
        request: &PaymentRequest,
    ) -> Result<Purchase, ClientError> {
        let wallet = self.ack.as_ref();
        let wallet = wallet.ok_or_else(|| ClientError::request("the client has no ACK wallet"))?;
        // It is what tells this agent's own payments from its sales, at a callback route.
        if request.reference().is_none_or(str::is_empty) {
            return Err(ClientError::request("an invoice's request must have a `reference`"));
        }
        let (place, blank) = (Place::Invoice { id: request.id() }, Record::new("", String::new()));
        let mut held = Held::acquire(&self.holder, place, &blank).await?;
        let outcome = self.pay_invoice(wallet, &mut held, request).await;
        held.release().await;
        outcome
    }

    async fn pay_invoice(
        &self,
        wallet: &AckBuyer,
        held: &mut Held,
        request: &PaymentRequest,
    ) -> Result<Purchase, ClientError> {
        let (agent, name) = (&self.agent, format!("invoice {}", request.id()));
        if let Some(purchase) = history::read(agent, &name).await? {
            held.record.clear();
            return check_same(purchase.quote(), request).map(|()| purchase);
        }
        if let Some(payment) = &held.record.payment {
            check_same(&payment.order(agent.did())?.quote, request)?;
        }
        let mut outcome = self.resume(held).await;
        if outcome.is_ok() && held.record.payment.is_none() {
            outcome = self.order_invoice(wallet, held, request).await;
        }
        if outcome.as_ref().is_err_and(|error| error.kind() == ClientErrorKind::NotPaid) {
            agent.store().remove(self.former_order(request), agent.now()).await.ok();
        }
        outcome?;
        let Some(Payment { step: Step::Paid { proof, at }, books_from, .. }) = &held.record.payment
        else {
            return Err(ClientError::new(ClientErrorKind::PaymentPending, "the payment is gone"));
        };
        let (receipt, at) = (proof.receipt.clone(), Timestamp::from_unix(*at));
        // The record stays until the books have the payment, under its number and under its id.
        let (key, life) =
            (history::key(agent, &name), Lifetime::new(agent.now(), self.kept_until()));
        if books_from.is_none()
            && agent
                .store()
                .swap(key, None, history::entry(receipt.token(), at), life)
                .await
                .is_ok()
        {
            held.record.clear();
        }
        Ok(Purchase::new(&receipt, at).map_err(Error::from)?)
    }

    async fn order_invoice(
        &self,
        wallet: &AckBuyer,
        held: &mut Held,
        request: &PaymentRequest,
    ) -> Result<(), ClientError> {
        let (agent, now) = (&self.agent, self.agent.now());
        let expires_at = request.expires_at().unwrap_or(now + agent.limits().quote_lifetime);
        let token = agent.issue_quote(&request.clone().with_expires_at(expires_at)).await?;
        let (quote, _) = Quote::parse(token).map_err(Error::from)?;
        quote.check_payable(now).map_err(Error::from)?;
        let mut offer = Choice::new(wallet.options(agent, &quote)).next(self).await?;
        let former = agent.store().get(self.former_order(request), now).await?;
        offer.order.is_repeat = former.is_some_and(|value| value != DECLINED.as_bytes());
        self.order(held, &offer).await
    }

    fn former_order(&self, request: &PaymentRequest) -> Key {
        history::key(&self.agent, &format!("ordered {}", request.id()))
    }
}
