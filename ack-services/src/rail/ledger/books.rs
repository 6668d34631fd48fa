//! The ledger's tables. Each entry debits one account and credits another by the same amount.

use std::collections::BTreeMap;

use ack_axum::proto::{Amount, Money, Timestamp};
use sqlx::AnyConnection;

use crate::database::Transaction;
use crate::error::QueryResult;
use crate::money::tidy;
use crate::rail::Outcome;
use crate::rail::decision::Decision;
use crate::roster::moves;
use crate::{Database, Error, ErrorKind};

/// The operator's own accounts, which alone may be overdrawn. No DID has these names.
pub(super) const CASH: &str = "house:cash";
pub(super) const EXCHANGE: &str = "house:exchange";
/// Before a DID, the account in which its payouts wait.
pub(super) const PAYOUTS: &str = "house:payouts:";

/// Fixed, so that no payment can leave a balance at a scale where sums overflow.
pub(super) const DECIMALS: u8 = 18;

/// When entries are booked, and on whose word.
#[derive(Clone, Copy)]
pub(super) struct Stamp<'a> {
    pub(super) at: Timestamp,
    pub(super) operator: &'a str,
}

#[derive(Clone)]
pub(super) struct Entry {
    debit: String,
    credit: String,
    money: Money,
    is_refund: bool,
}

impl Entry {
    pub(super) fn new(debit: &str, credit: &str, money: &Money) -> Self {
        let (debit, credit) = (debit.to_owned(), credit.to_owned());
        Self { debit, credit, money: tidy(money.clone()), is_refund: false }
    }

    pub(super) fn reversed(self) -> Self {
        Self { debit: self.credit, credit: self.debit, money: self.money, is_refund: true }
    }

    /// Money follows an account that has moved. Only a refund is taken from there.
    async fn forwarded(mut self, db: &mut AnyConnection) -> Result<Self, Error> {
        self.credit = moves::find(db, &self.credit).await?.unwrap_or(self.credit);
        if self.is_refund {
            self.debit = moves::find(db, &self.debit).await?.unwrap_or(self.debit);
        }
        Ok(self)
    }
}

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
    database.lock("ledger").await
}

/// [`post`], where a refusal is an error. Drop the transaction after one, and `id` stays free.
pub(super) async fn insist(
    db: &mut AnyConnection,
    stamp: Stamp<'_>,
    id: &str,
    entries: &[Entry],
) -> Result<(), Error> {
    match (post(db, stamp, id, entries).await?, entries) {
        (Outcome::Settled(_), _) => Ok(()),
        (Outcome::Declined(reason), _) => Err(Error::invalid(reason)),
        (_, [Entry { debit, money, .. }, ..]) => {
            let mut held = balances_in(db, debit).await?.into_iter();
            let held = held.find(|held| held.currency() == money.currency());
            let held = held.map_or_else(|| format!("no {}", money.currency()), |it| it.to_string());
            let why = format!(
                "the balance is too low: {debit} has {held}, and this takes {money}; ask for less, \
                 which can have the same reference"
            );
            Err(Error::new(ErrorKind::Conflict, why))
        }
        (_, []) => Err(broken(id)),
    }
}

/// Books all of the entries or none, once per `id`, for a caller who holds the [`lock`].
pub(super) async fn post(
    db: &mut AnyConnection,
    stamp: Stamp<'_>,
    id: &str,
    entries: &[Entry],
) -> Result<Outcome, Error> {
    let terms = entries.iter().map(|e| format!("{} from {} to {}", e.money, e.debit, e.credit));
    let terms = terms.collect::<Vec<_>>().join("; ");
    let decision = match Decision::read(db, id).await? {
        Some(decision) => decision,
        None => {
            let refusal = write(db, stamp, id, entries).await?;
            refusal.unwrap_or(Decision::Go(terms.clone())).propose(db, id).await?
        }
    };
    match decision.note() {
        Ok(booked) if by_value(&booked).eq(by_value(&terms)) => Ok(Outcome::Settled(id.to_owned())),
        Ok(booked) => Err(Error::new(ErrorKind::Conflict, format!("{id:?} was used for {booked}"))),
        Err(outcome) => Ok(outcome),
    }
}

/// The words of some terms, without the zeros that releases have printed differently.
fn by_value(terms: &str) -> impl Iterator<Item = &str> {
    terms.split(' ').map(|word| match word.split_once('.') {
        Some((whole, _)) if whole.bytes().all(|byte| byte.is_ascii_digit()) => {
            word.trim_end_matches('0').trim_end_matches('.')
        }
        _ => word,
    })
}

/// Records a refusal unless the transfer has a decision, and returns the one that stands.
/// Takes the lock, since [`post`] writes its entries before its decision.
pub(super) async fn refuse(
    database: &Database,
    id: &str,
    refusal: Decision,
) -> Result<Decision, Error> {
    let mut transaction = lock(database).await?;
    let decision = refusal.propose(&mut transaction, id).await?;
    transaction.commit().await.db().map(|()| decision)
}

async fn write(
    db: &mut AnyConnection,
    stamp: Stamp<'_>,
    id: &str,
    asked: &[Entry],
) -> Result<Option<Decision>, Error> {
    let mut entries = Vec::new();
    for entry in asked {
        entries.push(entry.clone().forwarded(db).await?);
    }
    // It would back a receipt for money that nobody has, or collect the exchange's rounding.
    let is_credited =
        |owner: &str| owner != EXCHANGE && entries.iter().any(|it| it.credit == owner);
    if entries.iter().any(|entry| is_credited(&entry.debit)) {
        return Ok(Some(Decision::Refuse("the payer is the recipient".into())));
    }
    let mut accounts = Accounts::new();
    for entry in &entries {
        for owner in [&entry.debit, &entry.credit] {
            let held = accounts_of(db, owner).await?;
            accounts.extend(held.into_iter().filter(|(key, _)| key.1 == entry.money.currency()));
        }
    }
    let mut amounts = Vec::new();
    for Entry { debit, credit, money, .. } in &entries {
        let amount = money.rescale(DECIMALS).map(|money| money.subunits());
        let amount = amount.filter(|amount| *amount > Amount::ZERO);
        let names = [debit, credit, money.currency()];
        let Some(amount) = amount.filter(|amount| book(&mut accounts, names, *amount).is_some())
        else {
            return Ok(Some(Decision::Refuse(format!("the ledger cannot book {money}"))));
        };
        amounts.push(amount);
    }
    if accounts.iter().any(|((owner, _), totals)| totals.is_overdrawn(owner)) {
        return Ok(Some(Decision::Short));
    }
    for (entry, amount) in entries.iter().zip(amounts) {
        sqlx::query(
            "INSERT INTO ledger_entries (transfer, debit, credit, currency, amount, booked_at, operator)
             VALUES ($1, $2, $3, $4, $5, $6, $7)",
        )
        .bind(id)
        .bind(&entry.debit)
        .bind(&entry.credit)
        .bind(entry.money.currency())
        .bind(amount.to_string())
        .bind(stamp.at.unix().cast_signed())
        .bind(stamp.operator)
        .execute(&mut *db)
        .await
        .db()?;
    }
    for ((owner, currency), totals) in accounts {
        sqlx::query(
            "INSERT INTO ledger_accounts (owner, currency, debits, credits) VALUES ($1, $2, $3, $4)
             ON CONFLICT (owner, currency)
             DO UPDATE SET debits = excluded.debits, credits = excluded.credits",
        )
        .bind(owner)
        .bind(currency)
        .bind(totals.debits.to_string())
        .bind(totals.credits.to_string())
        .execute(&mut *db)
        .await
        .db()?;
    }
    Ok(None)
}

fn read_accounts(rows: Vec<(String, String, String, String)>) -> Result<Accounts, Error> {
    let read = |(owner, currency, debits, credits): (_, _, String, String)| {
        Ok(((owner, currency), Totals::read(&debits, &credits)?))
    };
    rows.into_iter().map(read).collect()
}

async fn accounts_of(db: &mut AnyConnection, owner: &str) -> Result<Accounts, Error> {
    let query = "SELECT owner, currency, debits, credits FROM ledger_accounts WHERE owner = $1";
    read_accounts(sqlx::query_as(query).bind(owner).fetch_all(db).await.db()?)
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
    left_in(accounts_of(db, owner).await?)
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

#[cfg(test)]
mod tests {
    use super::by_value;

    #[test]
    fn stored_terms_are_compared_by_value() {
        let same = |a: &str, b: &str| by_value(a).eq(by_value(b));
        assert!(same("50 THB from a to b", "50.00 THB from a to b"));
        assert!(same("1.234 EUR from a to b", "1.2340 EUR from a to b"));
        assert!(!same("5 THB from a to b", "50.00 THB from a to b"));
        assert!(!same("5 THB from a to did:web:b.c0", "5 THB from a to did:web:b.c"));
    }
}
