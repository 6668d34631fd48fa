//! A payment as it is stored. Fields that are added later need a default.

use ack_axum::proto::{Amount, Did, Money, Timestamp, Token};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::conversion::Conversion;
use super::grant_chain::Chain;
use super::step::{State, Step};
use crate::Error;
use crate::money::{Sum, tidy};
use crate::rail::Transfer;
use crate::roster::halt::Halt;

/// Who is named in the history when no person or peer decided.
pub(crate) const SERVICE: &str = "service";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) step: Step,
    pub(crate) transfer: Transfer,
    pub(crate) rail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) conversion: Option<Conversion>,
    pub(crate) day_total: Sum,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) owner: Option<Did>,
    /// The payer's controller credential, if another database than this one holds its status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) credential: Option<Token>,
    /// If an agent ordered the payment on the account of the transfer's payer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) allowance: Option<Chain>,
    pub(crate) request: Request,
    pub(crate) receipt_service: Did,
    pub(crate) created_at: u64,
    /// The last time at which charging may begin.
    pub(crate) expires_at: u64,
    #[serde(default)]
    pub(crate) progress: Progress,
    /// The receipt's number in the register, if that is where it is kept.
    #[serde(skip)]
    pub(super) receipt_entry: Option<i64>,
}

/// What is paid for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Request {
    pub(crate) token: String,
    pub(crate) issuer: Did,
    pub(crate) id: String,
    pub(crate) option_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reference: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) callback: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Progress {
    /// Why it was held or denied, for operators.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) failure: Option<Failure>,
    pub(crate) settlement: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) receipt: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) notified: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_revoked: bool,
    /// The payer was stopped while the payment was being charged.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_cut_off: bool,
    /// How many refunds were begun. The last one's id at the rail ends in this number.
    #[serde(rename = "refunds")]
    pub(crate) refunds_begun: u32,
    /// Only the last one can be pending.
    #[serde(rename = "refund_list", skip_serializing_if = "Vec::is_empty")]
    pub(crate) refunds: Vec<Refund>,
    /// How often the present step was tried in vain.
    pub(crate) attempts: u32,
    /// What an operator should look at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) exception: Option<String>,
    /// The ids of the rail's setbacks that the history holds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) setbacks: Vec<String>,
    pub(crate) history: Vec<Event>,
}

/// The return of a payment, or of a part of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Refund {
    /// The recipient's name for it.
    pub(crate) key: Option<String>,
    /// What the recipient gives back.
    pub(crate) amount: Sum,
    /// What the payer gets back.
    pub(crate) charge: Sum,
    /// Once it is made, nothing is left of the payment.
    pub(crate) is_final: bool,
    pub(crate) outcome: RefundOutcome,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RefundOutcome {
    Pending,
    /// With the network's name for it.
    Done(String),
    /// With the reason.
    Failed(String),
}

/// Why the rail did not pay, for the payer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub(crate) code: String,
    pub(crate) detail: String,
}

impl Failure {
    pub(crate) fn declined(detail: &str) -> Self {
        Self { code: "declined".into(), detail: detail.into() }
    }
}

impl From<Halt> for Failure {
    fn from(Halt { code, detail }: Halt) -> Self {
        Self { code: code.into(), detail }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Event {
    pub(crate) at: u64,
    pub(crate) by: String,
    pub(crate) action: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) note: Option<String>,
}

pub(super) fn from_json<T: DeserializeOwned>(json: &str) -> Result<T, Error> {
    serde_json::from_str(json)
        .map_err(|error| Error::unavailable(format!("a stored payment cannot be read: {error}")))
}

impl Record {
    /// A payment stays as it was while a part of it goes back.
    pub(crate) fn state(&self) -> State {
        match self.progress.refunds.last() {
            Some(refund) if self.step == Step::Refunding && !refund.is_final => {
                self.step_after_charge().state()
            }
            _ => self.step.state(),
        }
    }

    pub(crate) fn refunds_done(&self) -> impl Iterator<Item = &Refund> {
        let refunds = self.progress.refunds.iter();
        refunds.filter(|refund| matches!(refund.outcome, RefundOutcome::Done(_)))
    }

    /// How much of the amount has gone back.
    pub(crate) fn refunded(&self) -> Result<Money, Error> {
        let nothing = Money::new(Amount::ZERO, 0, self.transfer.amount().currency())?;
        let sum =
            self.refunds_done().try_fold(nothing, |sum, done| sum.checked_add(&done.amount.0));
        sum.map(tidy).ok_or_else(|| Error::unavailable("a payment's refunds do not add up"))
    }

    /// Who may see the payment among those that it received: its recipient, and the seller.
    pub(crate) fn payees(&self) -> impl Iterator<Item = Did> {
        let seller = Some(self.request.issuer.clone()).filter(|did| did != self.ordered_by());
        self.transfer.recipient().parse().ok().into_iter().chain(seller)
    }

    /// Whose order it is, and so whom the receipt names.
    pub(crate) fn ordered_by(&self) -> &Did {
        self.allowance.as_ref().map_or(self.transfer.payer(), Chain::agent)
    }

    /// Each agent through which the allowance came, if there is one.
    pub(crate) fn agents(&self) -> impl Iterator<Item = &Did> {
        self.allowance.iter().flat_map(|chain| &chain.links).map(|link| &link.agent)
    }

    pub(crate) fn id(&self) -> &str {
        self.transfer.id()
    }

    pub(crate) fn has_expired(&self, now: Timestamp) -> bool {
        now.unix() >= self.expires_at
    }

    pub(crate) fn log(&mut self, now: Timestamp, by: &str, action: &str, note: Option<&str>) {
        let (by, action, note) = (by.to_owned(), action.to_owned(), note.map(str::to_owned));
        self.progress.history.push(Event { at: now.unix(), by, action, note });
    }

    pub(crate) fn enter(&mut self, step: Step) {
        (self.step, self.progress.attempts, self.progress.exception) = (step, 0, None);
    }

    /// Enters a step on the service's own account.
    pub(crate) fn reach(&mut self, step: Step, now: Timestamp, action: &str, note: Option<&str>) {
        self.enter(step);
        self.log(now, SERVICE, action, note);
    }

    /// Ends the payment uncharged, for a reason that the payer is told.
    pub(crate) fn deny(&mut self, now: Timestamp, by: &str, failure: Failure) {
        self.enter(Step::Denied);
        self.log(now, by, "denied", Some(&failure.detail));
        self.progress.failure = Some(failure);
    }

    /// The transfer, on the word of whoever last took this action, or else of the service.
    pub(crate) fn transfer_on(&self, action: &str) -> Transfer {
        let event = self.progress.history.iter().rfind(|event| event.action == action);
        self.transfer.clone().decided_by(event.map(|event| event.by.clone()))
    }

    /// What is left to do for a payment that was charged.
    pub(crate) fn step_after_charge(&self) -> Step {
        match &self.progress {
            Progress { is_revoked: true, .. } => Step::Refunded,
            Progress { receipt: None, .. } => Step::Receipting,
            Progress { notified: false, .. } if self.request.callback.is_some() => Step::Notifying,
            _ => Step::Paid,
        }
    }
}
