//! Telling the operator what a restore undoes, and what to do about it.

use ack_services::state::{Lost, Recovery};

use super::manifest::Kind;
use crate::serve::state::Places;

/// Which parts go back to the time of the backup.
#[derive(Clone, Copy)]
pub(super) struct Parts {
    pub(super) database: bool,
    pub(super) store: bool,
    pub(super) keys: bool,
}

pub(super) fn undone(kind: Kind, parts: Parts) -> Vec<String> {
    let is_service = kind == Kind::Service;
    let all = [
        (
            is_service && parts.database,
            "deposits and payouts since then are undone: enter them again from the bank's \
             statement, with the same references, before anybody pays",
        ),
        (
            is_service && parts.database,
            "a payout that waited then waits again, though it may have been sent: look at the bank's \
             statement before you send one",
        ),
        (
            is_service && parts.database,
            "an account that was moved since then is back under its old DID: move it again before \
             you start the service",
        ),
        (
            is_service && parts.database,
            "payments, refunds and operators' decisions since then are undone on the ledger, while \
             their receipts stay good; `ack sales check` shows a seller which",
        ),
        (
            is_service && parts.database,
            "what went over a chain or a card stays paid: look there before you approve, retry or \
             refund a payment from before the restore; one that was pending then goes on by itself, \
             and may be paid a second time",
        ),
        (!is_service && parts.database, "sales and refunds since then are not in the books"),
        (
            !is_service && parts.store,
            "for a seller, receipts and passes spent since then work again until they run out, and \
             prepaid balances are as they were; a new key, with the old one retired, voids the receipts",
        ),
        (
            kind == Kind::Identity && parts.store,
            "for a buyer, purchases since then are forgotten: the budget does not count them, and \
             repeating one of those calls pays again",
        ),
        (
            parts.keys,
            "the keys are those of the backup: one that was retired since then is back, and what a \
             newer one signed does not verify",
        ),
    ];
    all.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.to_owned()).collect()
}

pub(super) const SETTINGS: &str = "the settings and secrets that were put back are those of the \
    backup: replace again any key that you have replaced since then, and block again whom you blocked";

pub(super) const TRUSTED: &str = "any stop, cut-off or revocation since then is undone";

pub(crate) fn of_distrust(recovery: &Recovery, places: &Places) -> Vec<String> {
    let Recovery { stopped, cut_off } = recovery;
    let mut lines = vec![
        "who was stopped in the meantime is not known, so every earlier credential is revoked"
            .into(),
    ];
    if *stopped > 0 {
        lines.push(format!(
            "agents stopped: {stopped}. Their owners let them in again with `ack agents resume \
             AGENT` and a new consent; `{}` lists them",
            places.command("agents")
        ));
    }
    if *cut_off > 0 {
        lines.push(format!(
            "allowances cut off: {cut_off}. Their owners take that back with `ack grant restore AGENT`"
        ));
    }
    lines
}

pub(super) fn of_lost(lost: &Lost) -> Vec<String> {
    let kept = "stops, cut-offs and revocations since then are kept, from the former database";
    let mut lines = vec![kept.into(), format!("payments lost: {}", lost.payments)];
    lines.extend(
        lost.movements.iter().map(|(name, terms)| format!("to enter again: {name}: {terms}")),
    );
    lines
}
