//! Decides what a verified payment gets: a run of the handler, its kept answer, or a refusal.

use std::sync::Arc;

use http::Response;

use super::checkout::Checkout;
use super::journal::Journal;
use super::kept::{Begun, Intent, Keeping, Repeat, Run, Stage, Stored, in_progress};
use super::sale::{Attempt, Sale};
use super::verified::Verified;
use crate::agent::store_failed;
use crate::gate::presence::Presence;
use crate::store::Claimed;
use crate::ways::selling::{Rejected, is_single};
use crate::{Body, Code, Refusal};

/// How often a request looks again at a record that others keep changing.
const LOOKS: usize = 4;

pub(super) enum Admitted {
    Run(Arc<Sale>),
    Replay(Response<Body>),
}

enum Step {
    Run(Run, Attempt),
    Replay(Response<Body>),
    LookAgain,
}

pub(super) async fn admit(
    checkout: &Checkout,
    payment: Verified,
    keeping: Keeping,
    presence: Presence,
) -> Result<Admitted, Rejected> {
    let (call, key) = (&checkout.call, payment.paid.idempotency_key());
    if let Err(spent) = call.granted.check_unspent() {
        let intent = payment.intent(checkout, (key, Intent::terms_of(call)), keeping);
        if Box::pin(intent.find()).await?.is_none_or(|old| would_run(&intent, &old)) {
            return Err(spent.into());
        }
    }
    if payment.transfer.is_none() {
        payment.journal.taken().await?;
    }
    if payment.transfer.is_none() && key.is_none() {
        take_use(&payment).await?;
        let sale = Sale::new(payment, None, Attempt::First, false, presence);
        spend_grant(checkout, &sale).await?;
        return Ok(Admitted::Run(sale));
    }
    presence.go_on_without_caller(payment.agent.limits().unattended_time);
    let intent = payment.intent(checkout, (key, Intent::terms_of(call)), keeping);
    for look in 0..LOOKS {
        // Most receipts are new, and `begin` tells if one is not.
        let is_likely_new = look == 0 && payment.transfer.is_none();
        let step = match if is_likely_new { None } else { intent.find().await? } {
            None => begin(&payment, &intent).await?,
            Some(stored) => Box::pin(resume(&payment, &intent, &stored)).await?,
        };
        match step {
            Step::LookAgain => {}
            Step::Replay(response) => {
                payment.journal.answered().await?;
                payment.journal.repeated("replayed");
                return Ok(Admitted::Replay(payment.acknowledge(call, response).await));
            }
            Step::Run(run, attempt) => {
                let can_run_again = intent.has_key() && intent.is_repeatable();
                let sale = Sale::new(payment, Some(run), attempt, can_run_again, presence);
                spend_grant(checkout, &sale).await?;
                if sale.payment.settles_first {
                    Box::pin(sale.settle(None)).await?;
                }
                return Ok(Admitted::Run(sale));
            }
        }
    }
    Err(in_progress().into())
}

/// Whether a repeat of the call needs the handler, and so a grant that is not spent.
fn would_run(intent: &Intent<'_>, old: &Stored) -> bool {
    match old.record.stage {
        Stage::Paid => true,
        Stage::Settling => false,
        _ => old.record.answer.is_none() && intent.may_run_again(&old.record),
    }
}

/// A use can be given back and a grant cannot, so the grant goes second.
async fn spend_grant(checkout: &Checkout, sale: &Sale) -> Result<(), Refusal> {
    let spent = checkout.call.granted.spend().await;
    if spent.is_err() {
        Box::pin(sale.give_back(true)).await;
    }
    spent
}

/// For a call without a key, of which nothing is kept.
async fn take_use(payment: &Verified) -> Result<(), Rejected> {
    /// Logs a caller who hangs up while the store works.
    struct Waiting<'a>(Option<&'a Journal>);
    impl Drop for Waiting<'_> {
        fn drop(&mut self) {
            self.0.inspect(|journal| journal.abandoned());
        }
    }
    let mut waiting = Waiting(Some(&payment.journal));
    let claimed = payment.agent.store().claim(&payment.claim).await;
    waiting.0 = None;
    match claimed.map_err(store_failed)? {
        Claimed::Granted => Ok(()),
        Claimed::Exhausted => Err(exhausted(payment)),
    }
}

fn exhausted(payment: &Verified) -> Rejected {
    match is_single(payment.claim.uses()) {
        true => Refusal::new(Code::ReceiptSpent, "the payment has been used").into(),
        false => Rejected::declined("the pass has run out"),
    }
}

/// `None` if another request has made a record meanwhile.
pub(super) async fn first_run(
    payment: &Verified,
    intent: &Intent<'_>,
) -> Result<Option<Run>, Rejected> {
    if let Some(transfer) = &payment.transfer
        && let Err(rejected) = payment.authorise(&**transfer).await
    {
        // A copy of it may just have been settled, and then its payer must not be asked again.
        return intent.find().await?.map(|_| None).ok_or(rejected);
    }
    match intent.begin(Some(&payment.claim)).await? {
        Begun::Started(run) => Ok(Some(run)),
        Begun::Known => Ok(None),
        // The default of `Store::claim_with` takes the use before it looks at the record.
        Begun::Exhausted => intent.find().await?.map(|_| None).ok_or_else(|| exhausted(payment)),
    }
}

async fn begin(payment: &Verified, intent: &Intent<'_>) -> Result<Step, Rejected> {
    let run = first_run(payment, intent).await?;
    Ok(run.map_or(Step::LookAgain, |run| Step::Run(run, Attempt::First)))
}

/// Goes on with a call whose earlier run is over.
async fn resume(payment: &Verified, intent: &Intent<'_>, old: &Stored) -> Result<Step, Rejected> {
    let record = &old.record;
    let step =
        |run: Option<Run>, attempt| run.map_or(Step::LookAgain, |run| Step::Run(run, attempt));
    // A payment at a former price gets the answer that it bought, and no run at the present one.
    let may_run = payment.transfer.as_ref().is_none_or(|transfer| transfer.meets_price());
    let has_answer = intent.has_key() && record.answer.is_some();
    match (&payment.transfer, &record.settlement) {
        (None, _) => {}
        (Some(_), Some(settlement)) => {
            payment.note_settlement(settlement);
            payment.journal.taken().await?;
        }
        (Some(transfer), None) if record.stage == Stage::Settling => {
            let may_run_again = may_run && intent.has_key() && intent.may_run_again(record);
            let plan = match payment.settles_first && !payment.is_public {
                true => (may_run, Stage::Paid),
                false => (has_answer || may_run_again, Stage::Running),
            };
            payment.resume_settling((intent, old), &**transfer, plan).await?;
            return Ok(Step::LookAgain);
        }
        // No money has moved, and so the transfer is not public yet.
        (Some(transfer), None)
            if record.stage == Stage::Running && intent.may_run_again(record) =>
        {
            return match payment.authorise(&**transfer).await {
                Ok(()) => Ok(step(intent.run_again(old).await?, Attempt::First)),
                Err(rejected) => turn_down(intent, old, rejected).await,
            };
        }
        (Some(_), None) => {
            let detail = "this payment was not charged, and is no longer taken";
            return turn_down(intent, old, Rejected::declined(detail)).await;
        }
    }
    if !may_run && !has_answer {
        let detail = "the payment was charged at another price, and no answer to it is kept";
        return Err(Refusal::new(Code::ReceiptMismatch, detail).into());
    }
    if record.stage == Stage::Paid {
        let run = intent.take_over(old, |record| record.stage = Stage::Running).await?;
        return Ok(step(run, Attempt::First));
    }
    match intent.repeat(old).await? {
        Repeat::Answer(response) => Ok(Step::Replay(response)),
        Repeat::Again(run) => Ok(Step::Run(run, Attempt::Again)),
        Repeat::Overtaken => Ok(Step::LookAgain),
        Repeat::Lost(_) if !intent.has_key() && record.stage == Stage::Ended => {
            Err(exhausted(payment))
        }
        Repeat::Lost(why) => {
            payment.journal.unanswered(&payment.call_id, &why).await?;
            let detail = format!("the call was paid for and {why}; ask the seller for a refund");
            Err(Refusal::new(Code::SaleUnanswered, detail).into())
        }
    }
}

/// A run whose lease is over may only have stalled. It loses its record before the buyer is asked
/// to pay anew, so that it can no longer settle.
async fn turn_down(intent: &Intent<'_>, old: &Stored, why: Rejected) -> Result<Step, Rejected> {
    if matches!(why, Rejected::Declined(_)) && old.record.stage == Stage::Running {
        let Some(run) = intent.take_over(old, |_| {}).await? else { return Ok(Step::LookAgain) };
        run.release(|_| {}).await.ok();
    }
    Err(why)
}
