//! Entering in the books what others have returned of a payment.

use super::handle::{Sales, refused};
use super::refund::{first, sale_in, unknown};
use super::refund_balance::{RETURNED, is_returned};
use crate::books::{Entry, Kind, State, less_refunds};
use crate::client::ClientError;

impl Sales {
    /// Enters what the payment service has returned of a sale or a top-up at another's order, such
    /// as an operator's, and gives the new `Refund` entries. It sends no money.
    ///
    /// A sale of which something is left keeps its receipt. What went back of a top-up is taken off
    /// its balance, for which the agent needs the store of the servers.
    pub async fn enter_refunds(
        &self,
        payment: &str,
        reason: Option<&str>,
    ) -> Result<Vec<Entry>, ClientError> {
        let before = self.story(payment).await?;
        let paid = first(&before, Kind::TopUp).map_or_else(|| sale_in(&before, payment), Ok)?;
        let (_, at) = self.find_at_service(paid).await?.ok_or_else(|| unknown(payment))?;
        // This is read after the service's answer, so it has each refund of ours that is in there.
        let story = self.story(payment).await?;
        if has_money_to_send(&story) {
            return Err(refused(payment, "has a refund that has not ended; repeat that first"));
        }
        if paid.kind() == Kind::TopUp {
            return self.enter_refunds_of_top_up(paid, reason).await;
        }
        let Some(part) = less_refunds(&at.refunded, &story) else { return Ok(Vec::new()) };
        if at.is_returned() {
            // Nothing is left to send, and the sale is closed like any other that was refunded.
            return Ok(vec![self.refund(payment, reason).await?]);
        }
        let earlier = story.iter().filter(|entry| entry.kind() == Kind::Refund).count();
        let refund = paid.then(Kind::Refund, self.agent.now()).with_amount(part);
        let refund = refund.repeated(format!("{RETURNED}{earlier}"));
        let refund = reason.into_iter().fold(refund, Entry::with_reason);
        self.write(refund.clone()).await?;
        Ok(vec![refund])
    }
}

fn has_money_to_send(story: &[Entry]) -> bool {
    let mut steps = story.iter().filter(|entry| entry.kind() == Kind::Refunding);
    steps.any(|step| State::of(step, story) == Some(State::Refunding) && !is_returned(step))
}
