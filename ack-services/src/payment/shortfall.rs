//! Saying by how much a balance is too low, and what helps.

use ack_axum::proto::{Amount, Did, Money};

use super::record::Record;
use super::step::Step;
use crate::money::tidy;
use crate::rail::Rail;

const TOO_LOW: &str = "the balance is too low";

/// For a charge or a refund that the rail has just turned down for lack of money.
pub(super) async fn explain(rail: &dyn Rail, record: &Record) -> String {
    let transfer = &record.transfer;
    let (holder, needed) = match record.progress.refunds.last() {
        Some(refund) if record.step == Step::Refunding => {
            let recipient = transfer.recipient().parse::<Did>();
            let recipient = recipient.as_ref().map_or(transfer.recipient(), |did| did.canonical());
            (recipient.to_owned(), tidy(refund.amount.0.clone()))
        }
        // The agent is not told what its owner has.
        _ if record.allowance.is_some() => {
            let charge = tidy(transfer.charge().clone());
            return format!("{TOO_LOW}: this takes {charge}; the agent's owner must add money");
        }
        _ => (transfer.payer().canonical().to_owned(), tidy(transfer.charge().clone())),
    };
    let held = balance(rail, &holder, needed.currency()).await;
    match held.and_then(|held| Some((needed.checked_sub(&held)?, held))) {
        Some((missing, held)) if held < needed => format!(
            "{TOO_LOW}: the account has {held}, and this takes {needed}; the service's host \
             adds the rest with `ack ledger deposit {holder} \"{}\" --reference NAME`",
            tidy(missing)
        ),
        _ => format!("{TOO_LOW}: this takes {needed}; add money to the account of {holder}"),
    }
}

/// If the rail keeps the account itself.
async fn balance(rail: &dyn Rail, holder: &str, currency: &str) -> Option<Money> {
    let (_, balances) = rail.accounts(holder, 1).await.ok()?.pop().filter(|it| it.0 == holder)?;
    let held = balances.into_iter().find(|balance| balance.currency() == currency);
    held.or_else(|| Money::new(Amount::ZERO, 0, currency).ok().map(tidy))
}
