//! The ledger's tables. Each entry debits one account and credits another by the same amount.

use std::collections::BTreeMap;

use ack_axum::proto::{Amount, Money};
use sqlx::AnyConnection;

use crate::error::QueryResult;
use crate::money::tidy;
use crate::rail::Outcome;
use crate::rail::decision::Decision;
use crate::{Database, Error, ErrorKind};

/// The operator's own accounts, which alone may be overdrawn. No DID has these names.
pub(super) const CASH: &str = "house:cash";
pub(super) const EXCHANGE: &str = "house:exchange";

/// Fixed, so that no payment can leave a balance at a scale where sums overflow.
const DECIMALS: u8 = 18;

pub(super) struct Entry {
    debit: String,
    credit: String,
    money: Money,
}

impl Entry {
    pub(super) fn new(debit: &str, credit: &str, money: &Money) -> Self {
        Self { debit: debit.to_owned(), credit: credit.to_owned(), money: tidy(money.clone()) }
    }

    pub(super) fn reversed(self) -> Self {
        Self { debit: self.credit, credit: self.debit, money: self.money }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Totals {
    debits: Amount,
    credits: Amount,
}

impl Totals {
    fn read(debits: &str, credits: &str) -> Result<Self, Error> {
        Ok(Self { debits: debits.parse()?, credits: credits.parse()? })
    }

    fn is_overdrawn(self, owner: &str) -> bool {
        self.debits > self.credits && ![CASH, EXCHANGE].contains(&owner)
    }
}

/// By owner and currency.
type Accounts = BTreeMap<(String, String), Totals>;

fn book(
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

/// Books all of the entries or none, once per `id`.
pub(super) async fn post(
    database: &Database,
    id: &str,
    entries: &[Entry],
) -> Result<Outcome, Error> {
    let terms = entries.iter().map(|e| format!("{} from {} to {}", e.money, e.debit, e.credit));
    let terms = terms.collect::<Vec<_>>().join("; ");
    let mut transaction = database.lock("ledger").await?;
    let decision = match Decision::read(&mut transaction, id).await? {
        Some(decision) => decision,
        None => {
            let refusal = write(&mut transaction, id, entries).await?;
            refusal.unwrap_or(Decision::Go(terms.clone())).propose(&mut transaction, id).await?
        }
    };
    transaction.commit().await.db()?;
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
    let mut transaction = database.lock("ledger").await?;
    let decision = refusal.propose(&mut transaction, id).await?;
    transaction.commit().await.db().map(|()| decision)
}

async fn write(
    db: &mut AnyConnection,
    id: &str,
    entries: &[Entry],
) -> Result<Option<Decision>, Error> {
    let mut accounts = Accounts::new();
    for entry in entries {
        for owner in [&entry.debit, &entry.credit] {
            let held = accounts_of(db, owner).await?;
            accounts.extend(held.into_iter().filter(|(key, _)| key.1 == entry.money.currency()));
        }
    }
    let mut amounts = Vec::new();
    for Entry { debit, credit, money } in entries {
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
            "INSERT INTO ledger_entries (transfer, debit, credit, currency, amount)
             VALUES ($1, $2, $3, $4, $5)",
        )
        .bind(id)
        .bind(&entry.debit)
        .bind(&entry.credit)
        .bind(entry.money.currency())
        .bind(amount.to_string())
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

pub(super) async fn balances(database: &Database, owner: &str) -> Result<Vec<Money>, Error> {
    let accounts = accounts_of(&mut *database.pool().reader().await.db()?, owner).await?;
    let balance = |((_, currency), totals): ((_, String), Totals)| {
        let left = totals.credits.checked_sub(totals.debits).ok_or_else(|| broken(owner))?;
        Ok(tidy(Money::new(left, DECIMALS, &currency)?))
    };
    accounts.into_iter().map(balance).collect()
}

pub(super) async fn owners(
    database: &Database,
    from: &str,
    limit: u16,
) -> Result<Vec<String>, Error> {
    let query = sqlx::query_scalar(
        "SELECT DISTINCT owner FROM ledger_accounts WHERE owner >= $1 AND owner NOT IN ($2, $3)
         ORDER BY owner LIMIT $4",
    );
    let query = query.bind(from).bind(CASH).bind(EXCHANGE).bind(i64::from(limit));
    query.fetch_all(database.pool()).await.db()
}

fn broken(owner: &str) -> Error {
    Error::new(
        ErrorKind::Conflict,
        format!("the ledger does not balance at the account of {owner}"),
    )
}

pub(super) async fn audit(database: &Database) -> Result<(), Error> {
    let mut transaction = database.lock("ledger").await?;
    let (mut summed, mut last) = (Accounts::new(), 0);
    loop {
        let page: Vec<(i64, String, String, String, String)> = sqlx::query_as(
            "SELECT number, debit, credit, currency, amount FROM ledger_entries
             WHERE number > $1 ORDER BY number LIMIT 1000",
        )
        .bind(last)
        .fetch_all(&mut *transaction)
        .await
        .db()?;
        if page.is_empty() {
            break;
        }
        for (number, debit, credit, currency, amount) in page {
            book(&mut summed, [&debit, &credit, &currency], amount.parse()?)
                .ok_or_else(|| broken(&debit))?;
            last = number;
        }
    }
    let query = "SELECT owner, currency, debits, credits FROM ledger_accounts";
    let stored = read_accounts(sqlx::query_as(query).fetch_all(&mut *transaction).await.db()?)?;
    let wrong = stored
        .iter()
        .chain(&summed)
        .find(|(key, totals)| stored.get(key) != summed.get(key) || totals.is_overdrawn(&key.0));
    wrong.map_or(Ok(()), |((owner, _), _)| Err(broken(owner)))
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
