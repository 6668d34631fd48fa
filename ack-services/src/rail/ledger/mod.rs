//! Prepaid balances in the services' own database.

mod audit;
mod books;
mod draft;
mod lines;
mod moving;
mod payout;
mod payouts;
mod posting;
mod report;
mod statement;

use std::time::SystemTime;

use ack_axum::Agent;
use ack_axum::proto::{Did, Money};
use async_trait::async_trait;
use sqlx::AnyConnection;

use self::books::{CASH, EXCHANGE};
use self::draft::{Entry, Stamp};
use super::decision::{Decision, has_charged};
use super::{Outcome, Rail, Transfer};
use crate::database::Schema;
use crate::error::QueryResult;
use crate::period::Period;
use crate::{Database, Error, roster};

pub(crate) use books::LOCK;
pub use payout::{Payout, PayoutState};
pub use report::Report;
pub use statement::Statement;

/// What the ledger adds to the rails' first tables.
pub(crate) const SCHEMA: Schema =
    Schema { name: "ledger", steps: &[include_str!("migrations/0001_ledger.sql")] };

fn check_line(what: &str, text: &str) -> Result<(), Error> {
    if !(1..=1024).contains(&text.len()) || text.contains(char::is_control) {
        return Err(Error::invalid(format!("{what} is one line of 1 to 1024 bytes")));
    }
    Ok(())
}

fn is_on_ledger(transfer: &Transfer) -> bool {
    (transfer.network().is_none() || transfer.is_on("ledger"))
        && transfer.recipient().parse::<Did>().is_ok()
}

fn entries_of(transfer: &Transfer) -> Option<Vec<Entry>> {
    let recipient = transfer.recipient().parse::<Did>().ok()?;
    let (payer, recipient) = (transfer.payer().canonical(), recipient.canonical());
    Some(if transfer.charge() == transfer.amount() {
        vec![Entry::new(payer, recipient, transfer.amount())]
    } else {
        let bought = Entry::new(EXCHANGE, recipient, transfer.amount());
        vec![Entry::new(payer, EXCHANGE, transfer.charge()), bought]
    })
}

/// A double-entry ledger of prepaid balances, with one account per DID and currency.
///
/// It takes options whose recipient is a DID and whose network is `ledger` or not given.
///
/// ```
/// # use ack_services::{Database, rail::Ledger};
/// # #[tokio::main] async fn main() -> Result<(), ack_axum::BoxError> {
/// let ledger = Ledger::open(&Database::temporary().await?).await?;
/// let agent = "did:web:agent.example.com".parse()?;
/// ledger.deposit("wire-0042", &agent, &"20 USD".parse()?).await?;
/// assert_eq!(ledger.balances(&agent).await?, ["20 USD".parse()?]);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Ledger {
    database: Database,
    play_money: Vec<Money>,
    operator: String,
    /// Whose clock dates the entries, in place of the system's.
    agent: Option<Agent>,
}

impl Ledger {
    /// Opens the ledger in this database.
    pub async fn open(database: &Database) -> Result<Self, Error> {
        database.migrate(&super::SCHEMA).await?;
        database.migrate(&SCHEMA).await?;
        roster::open(database).await?;
        let (database, operator) = (database.clone(), "service".to_owned());
        Ok(Self { database, play_money: Vec::new(), operator, agent: None })
    }

    /// Names who is at work, in the entries that this handle books. The default is `service`.
    pub fn operator(self, name: &str) -> Result<Self, Error> {
        check_line("an operator's name", name)?;
        Ok(Self { operator: name.to_owned(), ..self })
    }

    pub(crate) fn timed_by(self, agent: &Agent) -> Self {
        Self { agent: Some(agent.clone()), ..self }
    }

    /// Call it under the lock, so that times rise with the entries' numbers.
    fn stamp<'a>(&self, operator: &'a str) -> Stamp<'a> {
        let at = self.agent.as_ref().map_or_else(|| SystemTime::now().into(), Agent::now);
        Stamp { at, operator }
    }

    /// Gives every payer this much for nothing, once. For development only: DIDs are free.
    pub fn play_money(mut self, grant: Money) -> Self {
        self.play_money.push(grant);
        self
    }

    /// Credits money that arrived from outside. Repeating a `reference` changes nothing.
    pub async fn deposit(&self, reference: &str, to: &Did, money: &Money) -> Result<(), Error> {
        self.move_cash("deposit", reference, Entry::new(CASH, to.canonical(), money)).await
    }

    /// Debits money that is paid out. Repeating a `reference` changes nothing, and one that was
    /// refused can be used again.
    pub async fn withdraw(&self, reference: &str, from: &Did, money: &Money) -> Result<(), Error> {
        self.move_cash("withdrawal", reference, Entry::new(from.canonical(), CASH, money)).await
    }

    async fn move_cash(&self, kind: &str, reference: &str, entry: Entry) -> Result<(), Error> {
        check_line("a reference", reference)?;
        let mut transaction = books::lock(&self.database).await?;
        let (stamp, id) = (self.stamp(&self.operator), format!("{kind}/{reference}"));
        posting::insist(&mut transaction, stamp, &id, &[entry]).await?;
        transaction.commit().await.db()
    }

    /// What `owner` has, in each currency that it ever held.
    pub async fn balances(&self, owner: &Did) -> Result<Vec<Money>, Error> {
        books::balances(&self.database, owner.canonical()).await
    }

    /// Adds up every entry, and fails unless each account holds what its entries say and none is
    /// overdrawn.
    pub async fn audit(&self) -> Result<(), Error> {
        audit::run(&self.database, |_| Ok(())).await
    }

    /// [Audits](Self::audit) the ledger, and reports on a period. Each bound is a month or a day in
    /// UTC, which is included, an RFC 3339 time, or empty.
    pub async fn report(&self, from: &str, to: &str) -> Result<Report, Error> {
        Report::read(&self.database, Period::read(from, to)?).await
    }

    /// The entries of one account, in a period as for [`report`](Self::report).
    pub async fn statement(&self, holder: &Did, from: &str, to: &str) -> Result<Statement, Error> {
        let (period, mut after) = (Period::read(from, to)?, None);
        let mut statement = Statement::new(holder);
        loop {
            let page = self.page_of_statement(holder, period, after).await?;
            after = page.next;
            statement.add(page)?;
            if after.is_none() {
                return Ok(statement);
            }
        }
    }

    pub(crate) async fn page_of_statement(
        &self,
        holder: &Did,
        period: Period,
        after: Option<i64>,
    ) -> Result<statement::Page, Error> {
        statement::Page::read(&self.database, holder, period, after).await
    }

    pub(crate) fn is_in(&self, database: &Database) -> bool {
        self.database.is(database)
    }

    /// [Executes](Rail::execute) transfers that nobody has asked for before, for a caller who holds
    /// the lock [`LOCK`]. Yields the settlement of each that was booked, and leaves the others open.
    pub(crate) async fn execute_new(
        &self,
        db: &mut AnyConnection,
        transfers: &[&Transfer],
    ) -> Result<Vec<Option<String>>, Error> {
        let asked = transfers.iter().map(|it| (it.id(), entries_of(it).unwrap_or_default()));
        let asked: Vec<_> = asked.collect();
        let are_booked = posting::post_new(db, self.stamp(&self.operator), &asked).await?;
        let outcomes = transfers.iter().zip(are_booked);
        Ok(outcomes.map(|(it, is_booked)| is_booked.then(|| it.id().to_owned())).collect())
    }

    async fn post(&self, transfer: &Transfer, backwards: bool) -> Result<Outcome, Error> {
        let Some(mut entries) = entries_of(transfer) else {
            return Ok(Outcome::Declined("the recipient is not a DID".into()));
        };
        if backwards {
            entries = entries.into_iter().map(Entry::reversed).collect();
        }
        let mut transaction = books::lock(&self.database).await?;
        let stamp = self.stamp(transfer.decided_by.as_deref().unwrap_or(&self.operator));
        let outcome = posting::post(&mut transaction, stamp, transfer.id(), &entries).await?;
        transaction.commit().await.db().map(|()| outcome)
    }
}

#[async_trait]
impl Rail for Ledger {
    fn name(&self) -> &str {
        "ledger"
    }

    async fn currencies(&self, transfer: &Transfer) -> Result<Vec<String>, Error> {
        if !is_on_ledger(transfer) {
            return Ok(Vec::new());
        }
        let payer = transfer.payer();
        for grant in &self.play_money {
            let reference = format!("play money/{}/{grant}", payer.canonical());
            self.deposit(&reference, payer, grant).await?;
        }
        let mut balances = self.balances(payer).await?;
        balances.sort_by_key(|balance| balance.currency() != transfer.amount().currency());
        Ok(balances.iter().map(|balance| balance.currency().to_owned()).collect())
    }

    fn objection(&self, transfer: &Transfer) -> Option<String> {
        let amount = transfer.amount();
        is_on_ledger(transfer).then(|| {
            format!(
                "the payer has no account here that can pay {amount}; the service's host \
                 opens one with `ack ledger deposit {} \"{amount}\" --reference NAME`",
                transfer.payer()
            )
        })
    }

    async fn covers(&self, transfer: &Transfer) -> Result<bool, Error> {
        let balances = self.balances(transfer.payer()).await?;
        Ok(balances.iter().any(|balance| balance >= transfer.charge()))
    }

    async fn abandon(&self, transfer: &Transfer) -> Result<(), Error> {
        posting::refuse(&self.database, transfer.id(), Decision::expired()).await.map(drop)
    }

    async fn write_off(&self, transfer: &Transfer) -> Result<(), Error> {
        match posting::refuse(&self.database, transfer.id(), Decision::written_off()).await? {
            Decision::Go(_) => Err(has_charged("the ledger")),
            _ => Ok(()),
        }
    }

    async fn execute(&self, transfer: &Transfer) -> Result<Outcome, Error> {
        self.post(transfer, false).await
    }

    async fn refund(&self, transfer: &Transfer, _: &str) -> Result<Outcome, Error> {
        self.post(transfer, true).await
    }

    async fn refund_part(&self, part: &Transfer, _: &str) -> Result<Outcome, Error> {
        self.post(part, true).await
    }

    async fn accounts(&self, from: &str, limit: u16) -> Result<Vec<(String, Vec<Money>)>, Error> {
        let mut accounts = Vec::new();
        for owner in books::owners(&self.database, from, limit).await? {
            let balances = books::balances(&self.database, &owner).await?;
            accounts.push((owner, balances));
        }
        Ok(accounts)
    }
}
