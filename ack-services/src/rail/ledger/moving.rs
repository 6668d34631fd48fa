//! Moving an account to another DID.

use ack_axum::proto::{Amount, Did};

use super::draft::Entry;
use super::{Ledger, books, check_line, posting};
use crate::error::QueryResult;
use crate::rail::decision::Decision;
use crate::roster::moves;
use crate::{Error, ErrorKind};

impl Ledger {
    /// Moves all that `from` has to `to`. From then on, deposits, payments and refunds for `from`
    /// are booked there, and `from` can order nothing. Repeating it changes nothing, and the
    /// reverse move takes it back.
    pub async fn move_account(&self, reference: &str, from: &Did, to: &Did) -> Result<(), Error> {
        check_line("a reference", reference)?;
        let (id, from, to) = (format!("move/{reference}"), from.canonical(), to.canonical());
        let conflict = |why: String| Err(Error::new(ErrorKind::Conflict, why));
        if from == to {
            return Err(Error::invalid("an account moves to another DID than its own"));
        }
        let mut transaction = books::lock(&self.database).await?;
        match moves::find(&mut transaction, from).await? {
            Some(present) if present == to => return Ok(()),
            Some(present) => return conflict(format!("{from} has moved to {present}")),
            None => {}
        }
        if let Some(present) = moves::find(&mut transaction, to).await?.filter(|it| it != from) {
            return conflict(format!("{to} has moved to {present}"));
        }
        if Decision::read(&mut transaction, &id).await?.is_some() {
            return conflict(format!("{reference:?} was used for another move"));
        }
        let mut balances = books::balances_in(&mut transaction, from).await?;
        if balances.is_empty() {
            return Err(Error::new(ErrorKind::NotFound, format!("{from} has no account")));
        }
        balances.retain(|balance| balance.subunits() > Amount::ZERO);
        let entries: Vec<_> = balances.iter().map(|money| Entry::new(from, to, money)).collect();
        moves::add(&mut transaction, from, to).await?;
        posting::insist(&mut transaction, self.stamp(&self.operator), &id, &entries).await?;
        transaction.commit().await.db()
    }

    /// Where the account of `did` is now, if it has moved.
    pub async fn moved_to(&self, did: &Did) -> Result<Option<Did>, Error> {
        let mut db = self.database.pool().reader().await.db()?;
        Ok(moves::find(&mut db, did.canonical()).await?.map(|did| did.parse()).transpose()?)
    }
}
