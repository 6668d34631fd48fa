//! Holding the ledger's balances against its entries.

use super::books::{self, Accounts, broken};
use super::lines::{Line, Span};
use crate::error::QueryResult;
use crate::{Database, Error};

pub(super) fn add(accounts: &mut Accounts, line: &Line) -> Result<(), Error> {
    let Line { debit, credit, currency, amount, .. } = line;
    books::book(accounts, [debit, credit, currency], *amount).ok_or_else(|| broken(debit))
}

/// Shows each entry to `visit` on the way. Payments wait only while the balances are read.
pub(super) async fn run(
    database: &Database,
    mut visit: impl FnMut(&Line) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut transaction = books::lock(database).await?;
    let stored = books::all_accounts(&mut transaction).await?;
    let last = sqlx::query_scalar("SELECT COALESCE(MAX(number), 0) FROM ledger_entries");
    let last = last.fetch_one(&mut *transaction).await.db()?;
    transaction.commit().await.db()?;

    let (mut summed, all) = (Accounts::new(), Span { account: None, after: 0, last });
    all.for_each(database, |line| add(&mut summed, line).and_then(|()| visit(line))).await?;
    let wrong = stored
        .iter()
        .chain(&summed)
        .find(|(key, totals)| stored.get(key) != summed.get(key) || totals.is_overdrawn(&key.0));
    wrong.map_or(Ok(()), |((owner, _), _)| Err(broken(owner)))
}
