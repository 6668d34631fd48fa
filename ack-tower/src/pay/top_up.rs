//! Takes a payment for a balance: the money is collected at once, and no handler runs for it.

use http::HeaderMap;
use serde_json::{Value, json};

use super::admission::first_run;
use super::checkout::Checkout;
use super::journal::Credit;
use super::kept::{Keeping, Record, Stage, in_progress};
use super::settlement::Unpaid;
use super::sweep;
use super::verified::Verified;
use crate::proto::Timestamp;
use crate::ways::selling::{Rejected, Transfer};
use crate::{Code, Refusal};

/// Money that has moved. The same caller gets this again for the same payment, so credit it once.
pub(crate) struct TopUp {
    pub(crate) payment: String,
    pub(crate) credit: Credit,
    /// After this the payment is refused.
    pub(crate) shown_until: Timestamp,
    /// For the answer.
    pub(crate) headers: HeaderMap,
}

impl Checkout {
    /// Collects the payment that the request shows, if it shows one, and writes it to the books.
    /// `credit` gets what the payment itself says of its balance, before any money moves.
    pub(crate) async fn top_up(
        &mut self,
        headers: &HeaderMap,
        credit: impl FnOnce(Option<&Value>) -> Result<Credit, Refusal>,
    ) -> Result<Option<TopUp>, Rejected> {
        sweep::when_due(&self.agent, self.price.ways());
        let Some(shown) = self.verify(headers).await? else { return Ok(None) };
        let credit = credit(shown.0.balance.as_ref())?;
        let payment = Verified::new(self, shown, None, Some(&credit));
        let (mut shown_until, mut headers) = (payment.end_by, HeaderMap::new());
        if let Some(transfer) = payment.transfer.as_deref() {
            shown_until = shown_until + self.agent.limits().redeemable;
            if self.agent.now() > shown_until {
                return Err(Refusal::new(Code::ReceiptExpired, "the payment is too old").into());
            }
            self.collect(&payment, transfer, &credit).await?;
            let settlement = payment.paid.settlement().ok_or_else(in_progress)?;
            headers = transfer.acknowledge(settlement).await.headers;
        }
        payment.journal.taken().await?;
        let payment = payment.paid.request_id().to_owned();
        Ok(Some(TopUp { payment, credit, shown_until, headers }))
    }

    async fn collect(
        &self,
        payment: &Verified,
        transfer: &dyn Transfer,
        credit: &Credit,
    ) -> Result<(), Rejected> {
        let terms = json!(["top-up", credit.balance, credit.amount.to_string()]);
        let intent = payment.intent(self, (None, terms), Keeping::default());
        let run = match intent.find().await? {
            None => {
                self.call.granted.check_unspent()?;
                first_run(payment, &intent).await?
            }
            Some(old) => match (&old.record.settlement, old.record.stage) {
                (Some(settlement), _) => {
                    payment.note_settlement(settlement);
                    return Ok(());
                }
                (None, Stage::Settling) => {
                    let plan = (true, Stage::Paid);
                    return payment.resume_settling((&intent, &old), transfer, plan).await;
                }
                (None, Stage::Running) => intent.take_over(&old, |_| {}).await?,
                (None, _) => return Err(Rejected::declined("this payment was not charged")),
            },
        };
        let run = run.ok_or_else(in_progress)?;
        let settled = match self.call.granted.spend().await {
            Ok(()) => payment.settle(&run, None).await,
            Err(refusal) => Err(Unpaid::No(refusal.into())),
        };
        match &settled {
            Ok(()) => drop(run.release(|record: &mut Record| record.stage = Stage::Paid).await),
            Err(Unpaid::No(_)) if matches!(run.cancel(Some(&payment.claim)).await, Ok(true)) => {}
            Err(Unpaid::No(_)) => drop(run.end(Err("it was not settled")).await),
            Err(Unpaid::Unknown) => {}
        }
        Ok(settled?)
    }
}
