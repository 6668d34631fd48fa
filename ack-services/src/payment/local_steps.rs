//! The steps that a new payment takes inside the transaction that stores it.
//!
//! A step whose work is a write to this very database need not be stored before that work, since
//! both stand or fall together, and nobody learns of either before the commit. Only a step that
//! goes well is taken here. A payment that is to be held, denied or refused stays where it is, and
//! the [machine](super::machine) finds that out.

use std::sync::atomic::Ordering::Relaxed;

use ack_axum::proto::{Did, Timestamp};
use sqlx::AnyConnection;

use super::compliance::Verdict;
use super::issuer::{Issuer, settlement};
use super::machine::{StepResult, apply};
use super::processor::Processor;
use super::record::Record;
use super::step::Step;
use super::view::Payment;
use crate::Error;
use crate::rail::{Rail, ledger};
use crate::roster::halt::Halt;

impl Processor {
    /// The locks under which this payment is stored and takes its local steps. A refusal waits for
    /// that of the one who ordered it.
    pub(super) fn locks_for<'a>(
        &self,
        record: &'a Record,
    ) -> impl Iterator<Item = &'a str> + use<'a> {
        let ledger = self.is_on_local_ledger(record).then_some(ledger::LOCK);
        ledger.into_iter().chain([record.transfer.payer(), record.ordered_by()].map(Did::canonical))
    }

    fn is_on_local_ledger(&self, record: &Record) -> bool {
        self.local.ledger.as_ref().is_some_and(|ledger| ledger.name() == record.rail)
    }

    /// For payments that were just admitted, which has checked their allowances.
    pub(super) async fn take_local_steps(
        &self,
        db: &mut AnyConnection,
        records: &mut [&mut Record],
    ) -> Result<(), Error> {
        if self.local.has_other_checks {
            return Ok(());
        }
        let now = self.agent.now();
        self.screen(db, records, now).await?;
        self.charge(db, records, now).await?;
        self.issue_receipts(db, records, now).await
    }

    async fn screen(
        &self,
        db: &mut AnyConnection,
        records: &mut [&mut Record],
        now: Timestamp,
    ) -> Result<(), Error> {
        let payers: Vec<_> = records.iter().map(|record| record.transfer.payer()).collect();
        let halts = Halt::of_each(db, &payers).await?;
        for (record, halt) in records.iter_mut().zip(halts) {
            if halt.is_none()
                && !record.has_expired(now)
                && self.review(&Payment(record.clone())).await? == Verdict::Allow
            {
                apply(record, Ok(StepResult::Verdict(Verdict::Allow)), now);
            }
        }
        Ok(())
    }

    async fn charge(
        &self,
        db: &mut AnyConnection,
        records: &mut [&mut Record],
        now: Timestamp,
    ) -> Result<(), Error> {
        let Some(ledger) = &self.local.ledger else { return Ok(()) };
        let is_due =
            |record: &Record| record.step == Step::Charging && self.is_on_local_ledger(record);
        let due: Vec<_> = records.iter_mut().filter(|record| is_due(record)).collect();
        let transfers: Vec<_> = due.iter().map(|record| &record.transfer).collect();
        let settlements = ledger.execute_new(db, &transfers).await?;
        for (record, settlement) in due.into_iter().zip(settlements) {
            if let Some(settlement) = settlement {
                apply(record, Ok(StepResult::Settled(settlement)), now);
            }
        }
        Ok(())
    }

    async fn issue_receipts(
        &self,
        db: &mut AnyConnection,
        records: &mut [&mut Record],
        now: Timestamp,
    ) -> Result<(), Error> {
        for issuer in &self.issuers.0 {
            let Issuer::Local(service) = issuer else { continue };
            let is_due = |record: &Record| {
                record.step == Step::Receipting
                    && self.issuers.of(record).is_ok_and(|wanted| std::ptr::eq(wanted, issuer))
            };
            let due: Vec<_> = records.iter_mut().filter(|record| is_due(record)).collect();
            let is_local =
                service.is_in(&self.table.0) && !self.local.has_slow_signer.load(Relaxed);
            if due.is_empty() || !is_local {
                continue;
            }
            let paid: Vec<_> = due.iter().map(|record| settlement(record)).collect();
            let Some(receipts) = service.issue_new(db, self.agent.did(), &paid).await? else {
                self.local.has_slow_signer.store(true, Relaxed);
                continue;
            };
            for (record, (entry, receipt)) in due.into_iter().zip(receipts) {
                apply(record, Ok(StepResult::Receipt(receipt)), now);
                record.receipt_entry = Some(entry);
            }
        }
        Ok(())
    }
}
