//! Prepaid balances in the services' own database.

mod books;

use ack_axum::proto::{Did, Money};
use async_trait::async_trait;

use self::books::{CASH, EXCHANGE, Entry};
use super::decision::{Decision, has_charged};
use super::{Outcome, Rail, SCHEMA, Transfer};
use crate::{Database, Error, ErrorKind};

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
}

impl Ledger {
    /// Opens the ledger in this database.
    pub async fn open(database: &Database) -> Result<Self, Error> {
        database.migrate(&SCHEMA).await?;
        Ok(Self { database: database.clone(), play_money: Vec::new() })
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

    /// Debits money that is paid out. Repeating a `reference` gives the first result again.
    pub async fn withdraw(&self, reference: &str, from: &Did, money: &Money) -> Result<(), Error> {
        self.move_cash("withdrawal", reference, Entry::new(from.canonical(), CASH, money)).await
    }

    async fn move_cash(&self, kind: &str, reference: &str, entry: Entry) -> Result<(), Error> {
        if !(1..=1024).contains(&reference.len()) || reference.contains(char::is_control) {
            return Err(Error::invalid("a reference is one line of 1 to 1024 bytes"));
        }
        match books::post(&self.database, &format!("{kind}/{reference}"), &[entry]).await? {
            Outcome::Settled(_) => Ok(()),
            Outcome::Declined(reason) => Err(Error::invalid(reason)),
            _ => Err(Error::new(ErrorKind::Conflict, "the balance was too low for this reference")),
        }
    }

    /// What `owner` has, in each currency that it ever held.
    pub async fn balances(&self, owner: &Did) -> Result<Vec<Money>, Error> {
        books::balances(&self.database, owner.canonical()).await
    }

    /// Adds up every entry, and fails unless each account holds what its entries say and none is
    /// overdrawn. Payments wait while it runs.
    pub async fn audit(&self) -> Result<(), Error> {
        books::audit(&self.database).await
    }

    async fn post(&self, transfer: &Transfer, backwards: bool) -> Result<Outcome, Error> {
        let Ok(recipient) = transfer.recipient().parse::<Did>() else {
            return Ok(Outcome::Declined("the recipient is not a DID".into()));
        };
        let (payer, recipient) = (transfer.payer().canonical(), recipient.canonical());
        // It would back a receipt for money that nobody has, or collect the exchange's rounding.
        if payer == recipient {
            return Ok(Outcome::Declined("the payer is the recipient".into()));
        }
        let mut entries = if transfer.charge() == transfer.amount() {
            vec![Entry::new(payer, recipient, transfer.amount())]
        } else {
            let bought = Entry::new(EXCHANGE, recipient, transfer.amount());
            vec![Entry::new(payer, EXCHANGE, transfer.charge()), bought]
        };
        if backwards {
            entries = entries.into_iter().map(Entry::reversed).collect();
        }
        books::post(&self.database, transfer.id(), &entries).await
    }
}

#[async_trait]
impl Rail for Ledger {
    fn name(&self) -> &str {
        "ledger"
    }

    async fn currencies(&self, transfer: &Transfer) -> Result<Vec<String>, Error> {
        let is_ours = transfer.network().is_none() || transfer.is_on("ledger");
        if !is_ours || transfer.recipient().parse::<Did>().is_err() {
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

    async fn covers(&self, transfer: &Transfer) -> Result<bool, Error> {
        let balances = self.balances(transfer.payer()).await?;
        Ok(balances.iter().any(|balance| balance >= transfer.charge()))
    }

    async fn abandon(&self, transfer: &Transfer) -> Result<(), Error> {
        books::refuse(&self.database, transfer.id(), Decision::expired()).await.map(drop)
    }

    async fn write_off(&self, transfer: &Transfer) -> Result<(), Error> {
        match books::refuse(&self.database, transfer.id(), Decision::written_off()).await? {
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
