//! The ledger's tables. Each entry debits one account and credits another by the same amount.

use std::collections::BTreeMap;

use ack_axum::proto::{Amount, Money};
use sqlx::AnyConnection;

use crate::database::{Transaction, rows};
use crate::error::QueryResult;
use crate::money::tidy;
use crate::{Database, Error, ErrorKind};

/// The operator's own accounts, which alone may be overdrawn. No DID has these names.
pub(super) const CASH: &str = "house:cash";
pub(super) const EXCHANGE: &str = "house:exchange";
/// Before a DID, the account in which its payouts wait.
pub(super) const PAYOUTS: &str = "house:payouts:";

/// The name of the lock that every write holds.
pub(crate) const LOCK: &str = "ledger";

/// Fixed, so that no payment can leave a balance at a scale where sums overflow.
pub(super) const DECIMALS: u8 = 18;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Totals {
    pub(super) debits: Amount,
    pub(super) credits: Amount,
}

impl Totals {
    fn read(debits: &str, credits: &str) -> Result<Self, Error> {
        Ok(Self { debits: debits.parse()?, credits: credits.parse()? })
    }

    pub(super) fn plus(self, other: Self) -> Option<Self> {
        let debits = self.debits.checked_add(other.debits)?;
        Some(Self { debits, credits: self.credits.checked_add(other.credits)? })
    }

    pub(super) fn is_overdrawn(self, owner: &str) -> bool {
        self.debits > self.credits && ![CASH, EXCHANGE].contains(&owner)
    }
}

/// By owner and currency.
pub(super) type Accounts = BTreeMap<(String, String), Totals>;

pub(super) fn book(
    accounts: &mut Accounts,
    [debit, credit, currency]: [&str; 3],
    amount: Amount,
) -> Option<()> {
    let debited = accounts.entry((debit.to_owned(), currency.to_owned())).or_default();
    debited.debits = debited.debits.checked_add(amount)?;
    let credited = accounts.entry((credit.to_owned(), currency.to_owned())).or_default();
    credited.credits = credited.credits.checked_add(amount)?;
    Some(())
}

pub(super) async fn lock(database: &Database) -> Result<Transaction, Error> {
    database.lock(LOCK).await
}

fn read_accounts(rows: Vec<(String, String, String, String)>) -> Result<Accounts, Error> {
    let read = |(owner, currency, debits, credits): (_, _, String, String)| {
        Ok(((owner, currency), Totals::read(&debits, &credits)?))
    };
    rows.into_iter().map(read).collect()
}

pub(super) async fn accounts_of(
    db: &mut AnyConnection,
    owners: Vec<&str>,
) -> Result<Accounts, Error> {
    let query =
        "SELECT owner, currency, debits, credits FROM ledger_accounts WHERE owner IN (KEYS)";
    read_accounts(rows::select(db, query, owners).await.db()?)
}

pub(super) async fn all_accounts(db: &mut AnyConnection) -> Result<Accounts, Error> {
    let query = "SELECT owner, currency, debits, credits FROM ledger_accounts";
    read_accounts(sqlx::query_as(query).fetch_all(db).await.db()?)
}

/// The balances of some accounts of holders.
pub(super) fn left_in(accounts: Accounts) -> Result<Vec<Money>, Error> {
    let balance = |((owner, currency), totals): ((String, String), Totals)| {
        let left = totals.credits.checked_sub(totals.debits).ok_or_else(|| broken(&owner))?;
        Ok(tidy(Money::new(left, DECIMALS, &currency)?))
    };
    accounts.into_iter().map(balance).collect()
}

pub(super) async fn balances_in(db: &mut AnyConnection, owner: &str) -> Result<Vec<Money>, Error> {
    left_in(accounts_of(db, vec![owner]).await?)
}

pub(super) async fn balances(database: &Database, owner: &str) -> Result<Vec<Money>, Error> {
    balances_in(&mut *database.pool().reader().await.db()?, owner).await
}

pub(super) async fn owners(
    database: &Database,
    from: &str,
    limit: u16,
) -> Result<Vec<String>, Error> {
    let query = sqlx::query_scalar(
        "SELECT DISTINCT owner FROM ledger_accounts WHERE owner >= $1 AND owner LIKE 'did:%'
         ORDER BY owner LIMIT $2",
    );
    let query = query.bind(from).bind(i64::from(limit));
    query.fetch_all(database.pool()).await.db()
}

pub(super) fn broken(owner: &str) -> Error {
    Error::new(
        ErrorKind::Conflict,
        format!("the ledger does not balance at the account of {owner}"),
    )
}
