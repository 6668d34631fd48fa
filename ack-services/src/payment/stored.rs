//! A payment in its row.
//!
//! A receipt holds its quote, and the two are most of a payment's bytes. So a payment whose receipt
//! was entered in the register with it has the entry's number in place of both.

use ack_axum::proto::{Did, Timestamp, Token};

use super::record::{Record, Refund, RefundOutcome, from_json};
use super::step::Step;
use crate::Error;
use crate::database::rows::Value;
use crate::digest::digest;
use crate::money::Sum;
use crate::receipt::quote_in;

/// What to select from `payments` for a [`Stored`].
macro_rules! columns {
    () => {
        "record, receipt, (SELECT token FROM issued WHERE issued.number = payments.receipt)"
    };
}
pub(super) use columns;

pub(super) type Stored = (String, Option<i64>, Option<String>);

/// The columns that [`Record::row`] fills.
pub(super) const CHANGING: &str = "step, uncharged, exception, due_at, record";

pub(super) fn order_key(payer: &Did, token: &str, option_id: &str) -> String {
    digest(&[payer.canonical(), token, option_id])
}

pub(super) fn request_key(payer: &Did, issuer: &Did, request_id: &str) -> String {
    digest(&[payer.canonical(), issuer.canonical(), request_id])
}

impl Record {
    pub(super) fn order_key(&self) -> String {
        order_key(self.ordered_by(), &self.request.token, &self.request.option_id)
    }

    pub(super) fn request_key(&self) -> String {
        request_key(self.ordered_by(), &self.request.issuer, &self.request.id)
    }

    /// `due` is when to work on the payment next, which counts if there is work.
    pub(super) fn row(&self, due: Timestamp) -> Result<[Value; 5], Error> {
        let due = match self.step {
            Step::Held => Some(self.expires_at),
            step => step.is_active().then_some(due.unix()),
        };
        let mut record = self.clone();
        if self.receipt_entry.is_some() {
            (record.request.token, record.progress.receipt) = (String::new(), None);
        }
        let json = serde_json::to_string(&record)
            .map_err(|error| Error::unavailable(format!("a payment cannot be stored: {error}")))?;
        Ok([
            self.step.name().into(),
            i64::from(self.step.is_uncharged()).into(),
            i64::from(self.progress.exception.is_some()).into(),
            Value::Number(due.map(u64::cast_signed)),
            json.into(),
        ])
    }

    pub(super) fn read((json, receipt_entry, receipt): Stored) -> Result<Self, Error> {
        let mut record = Self { receipt_entry, ..from_json(&json)? };
        if receipt_entry.is_some() {
            let gone = || Error::unavailable("a stored payment's receipt is not in the register");
            let claims = receipt.as_ref().and_then(|it| Token::new(it).unverified_claims().ok());
            record.request.token = claims.as_ref().and_then(quote_in).ok_or_else(gone)?.to_owned();
            record.progress.receipt = receipt;
        }
        if record.progress.refunds_begun > 0 && record.progress.refunds.is_empty() {
            let refund = record.refund_of_version_1();
            record.progress.refunds.push(refund);
            record.progress.is_revoked = record.step == Step::Refunded;
        }
        Ok(record)
    }

    /// Version 1 made whole refunds alone, and noted how they ended in the history.
    fn refund_of_version_1(&self) -> Refund {
        let note = |action| {
            let event = self.progress.history.iter().rfind(|event| event.action == action);
            event.and_then(|event| event.note.clone()).unwrap_or_default()
        };
        Refund {
            key: None,
            amount: Sum(self.transfer.amount().clone()),
            charge: Sum(self.transfer.charge().clone()),
            is_final: true,
            outcome: match self.step {
                Step::Refunding => RefundOutcome::Pending,
                Step::Revoking | Step::Refunded => RefundOutcome::Done(note("money returned")),
                _ => RefundOutcome::Failed(note("refund failed")),
            },
        }
    }
}
