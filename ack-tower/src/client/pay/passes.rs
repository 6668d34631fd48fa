//! Payments that many calls share: passes, and top-ups of a balance.
//!
//! Each has a record of its own. One call holds that until the seller has honoured the payment, and
//! a call's own record has a copy, so that it can ask for its answer again when the pass is gone.

use super::call::Call;
use super::held::{Found, Held, Place};
use super::record::{PassUse, Record, Stage};
use crate::client::ClientError;
use crate::proto::Quote;
use crate::store::StoreError;

impl Call {
    /// Waits for the pass of this name, unless it `is_settled` as it stands.
    async fn wait_for_pass(
        &self,
        name: &str,
        is_settled: impl Fn(&Record) -> bool,
    ) -> Result<Found, StoreError> {
        let blank = Record::new("", String::new());
        Held::wait_for(&self.payer.holder, Place::Pass { name }, &blank, is_settled).await
    }

    /// Uses the pass for this very request, if there is one that has been honoured.
    pub(super) async fn recall_pass(&mut self) -> Result<(), ClientError> {
        let name = self.wanted.usual_pass();
        match (Place::Pass { name: &name }).read(&self.payer.agent).await? {
            Some((_, pass)) if pass.stage == Stage::Served => {
                self.use_pass((&name, false), &pass).await
            }
            _ => Ok(()),
        }
    }

    /// Writes down that the call makes a use of a pass. A call of the same name may have been
    /// quicker, and then its payment stands.
    pub(super) async fn use_pass(
        &mut self,
        (name, is_top_up): (&str, bool),
        pass: &Record,
    ) -> Result<(), ClientError> {
        let held = self.own_record().await?;
        if let (None, Some(payment)) = (&held.record.payment, &pass.payment) {
            let was_honoured = pass.stage == Stage::Served;
            let used = PassUse { name: name.to_owned(), was_honoured, is_top_up };
            held.record.payment = Some(payment.one_use(used));
            held.save().await?;
        }
        Ok(())
    }

    /// Says whether there is a pass to try. If not, the call now holds the pass's empty record.
    pub(super) async fn find_pass(
        &mut self,
        name: &str,
        is_top_up: bool,
    ) -> Result<bool, ClientError> {
        let used_up = self.used_up.clone();
        let is_good =
            |pass: &Record| pass.stage == Stage::Served && pass.receipt() != used_up.as_ref();
        let pass = match self.wait_for_pass(name, is_good).await? {
            // Another call may have topped up since this one was asked to.
            Found::Shared(pass) if is_top_up => {
                self.used_up = pass.receipt().cloned();
                return Ok(true);
            }
            Found::Shared(pass) => *pass,
            Found::Held(held) => {
                let held = self.pass.insert(*held);
                if held.record.stage == Stage::Served {
                    held.record.clear();
                }
                self.payer.resume(held).await?;
                held.record.clone()
            }
        };
        if pass.payment.is_some() {
            self.use_pass((name, is_top_up), &pass).await?;
        }
        Ok(pass.payment.is_some())
    }

    /// Holds the pass that an earlier call has left unproven, if it still is.
    pub(super) async fn rejoin_pass(&mut self) -> Result<(), ClientError> {
        let used = self.payment().and_then(|payment| payment.pass.as_ref());
        let (None, Some(used)) = (&self.pass, used.filter(|used| !used.was_honoured)) else {
            return Ok(());
        };
        let receipt = self.held.as_ref().and_then(|held| held.record.receipt());
        let is_over = |pass: &Record| pass.stage == Stage::Served || pass.receipt() != receipt;
        let is_top_up = used.is_top_up;
        if let Found::Held(held) = self.wait_for_pass(&used.name, is_over).await? {
            let held = self.pass.insert(*held);
            self.payer.resume(held).await?;
            if held.record.payment.is_none() {
                self.leave_pass().await;
                if is_top_up { self.drop_top_up() } else { self.start_over().await }
            }
        }
        Ok(())
    }

    /// Lets all calls share the pass that this one holds.
    pub(super) async fn share_pass(&mut self, quote: &Quote) {
        if let Some(mut pass) = self.pass.take() {
            pass.record.serve_as_pass(quote);
            pass.keep().await;
        }
    }

    pub(super) async fn leave_pass(&mut self) {
        if let Some(pass) = self.pass.take() {
            pass.release().await;
        }
    }

    /// Gives up the pass that the seller has complained about. Another call may have bought a new
    /// one meanwhile, and that one stays.
    pub(super) async fn forget_pass(&self, name: &str) {
        let Some(receipt) = &self.used_up else { return };
        match self.wait_for_pass(name, |pass| pass.receipt() != Some(receipt)).await {
            Ok(Found::Held(pass)) => pass.remove().await,
            Ok(Found::Shared(_)) => {}
            Err(error) => tracing::warn!(%error, "a pass that was refused will be shown again"),
        }
    }
}
