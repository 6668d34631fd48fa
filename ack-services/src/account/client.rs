//! A holder's and an owner's calls to the service.

use std::collections::HashSet;
use std::fmt;

use ack_axum::Agent;
use ack_axum::proto::{Did, Money};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::form_urlencoded;

use super::views::{OwnedAgent, Stopped};
use crate::Error;
use crate::call::Remote;
use crate::money::Sum;
use crate::rail::ledger::{Payout, Statement};

/// Your account at a service, and the agents that you own there.
///
/// ```no_run
/// # use ack_services::account::{Account, PayoutState, Standing};
/// # async fn example(owner: ack_axum::Agent) -> Result<(), ack_axum::BoxError> {
/// let service = "did:web:pay.example.com".parse()?;
/// let account = Account::new(&owner, &service)?;
/// println!("{}", account.statement("2027-01", "2027-01").await?);
/// for agent in account.agents().await? {
///     if agent.name() == Some("intern") && agent.standing() == Standing::Active {
///         println!("{} payments were denied", account.stop(agent.did()).await?.denied().len());
///         let its = Account::new(&owner, &service)?.of(agent.did());
///         let payout = its.ask_payout("intern-1", &"5 USD".parse()?, "our usual account").await?;
///         assert_eq!(payout.state(), PayoutState::Waiting);
///     }
/// }
/// # Ok(()) }
/// ```
pub struct Account {
    service: Remote,
    holder: Did,
}

impl Account {
    /// The account of `holder` at the service with this did:web.
    pub fn new(holder: &Agent, service: &Did) -> Result<Self, Error> {
        Ok(Self { service: Remote::new(holder, service)?, holder: holder.did().clone() })
    }

    /// Switches to the account of an agent that you own, for balances, statements and payouts.
    pub fn of(self, agent: &Did) -> Self {
        Self { holder: agent.clone(), ..self }
    }

    /// Whose money this is about.
    pub fn holder(&self) -> &Did {
        &self.holder
    }

    /// What the account has on the ledger, in each currency that it ever held.
    pub async fn balances(&self) -> Result<Vec<Money>, Error> {
        let balances: Vec<Sum> = self.list("account", "balances").await?;
        Ok(balances.into_iter().map(|sum| sum.0).collect())
    }

    /// The entries of a period. Each bound is a month or a day in UTC, which is included, an
    /// RFC 3339 time, or empty.
    pub async fn statement(&self, from: &str, to: &str) -> Result<Statement, Error> {
        let mut statement = Statement::new(&self.holder);
        for page in self.pages("account/statement", &[("from", from), ("to", to)]).await? {
            statement.add(self.read(page)?)?;
        }
        Ok(statement)
    }

    /// Sets money aside for an operator to send. `to` tells the operator where, such as an IBAN.
    /// Repeating a `reference` gives that payout as it now stands.
    pub async fn ask_payout(
        &self,
        reference: &str,
        amount: &Money,
        to: &str,
    ) -> Result<Payout, Error> {
        let amount = Sum(amount.clone());
        let order = json!({"reference": reference, "amount": amount, "to": to, "of": self.holder});
        self.read(self.service.post("account/payouts", &order).await?)
    }

    /// The account's payouts, oldest first.
    pub async fn payouts(&self) -> Result<Vec<Payout>, Error> {
        self.list("account/payouts", "payouts").await
    }

    /// The agents that you own.
    pub async fn agents(&self) -> Result<Vec<OwnedAgent>, Error> {
        self.list("account/agents", "agents").await
    }

    /// Revokes an agent's credentials, denies its waiting payments, and cuts it off from your
    /// allowances. From the answer on it can move no money, and gets no credential, until you
    /// [resume](Self::resume) it. Repeating it is safe.
    pub async fn stop(&self, agent: &Did) -> Result<Stopped, Error> {
        self.read(self.service.post("account/agents/stop", &json!({"agent": agent})).await?)
    }

    /// Takes a stop back. The agent's credential stays revoked, so give it a new consent.
    pub async fn resume(&self, agent: &Did) -> Result<(), Error> {
        self.service.post("account/agents/resume", &json!({"agent": agent})).await.map(drop)
    }

    /// Gives an agent up, stopped or not, and revokes its credentials. It can then take another
    /// owner, and keeps what its account has.
    pub async fn release(&self, agent: &Did) -> Result<(), Error> {
        self.service.post("account/agents/release", &json!({"agent": agent})).await.map(drop)
    }

    /// Names an agent, in up to 64 characters without a colon.
    pub async fn set_name(&self, agent: &Did, name: &str) -> Result<(), Error> {
        let body = json!({"agent": agent, "name": name});
        self.service.post("account/agents/name", &body).await.map(drop)
    }

    async fn list<T: DeserializeOwned>(&self, path: &str, member: &str) -> Result<Vec<T>, Error> {
        let mut all = Vec::new();
        for page in self.pages(path, &[]).await? {
            all.extend(self.read::<Vec<T>>(page[member].clone())?);
        }
        Ok(all)
    }

    async fn pages(&self, path: &str, filters: &[(&str, &str)]) -> Result<Vec<Value>, Error> {
        let (mut pages, mut seen, mut after) = (Vec::new(), HashSet::new(), None::<String>);
        loop {
            let query = form_urlencoded::Serializer::new(String::new())
                .append_pair("of", self.holder.as_str())
                .extend_pairs(filters)
                .extend_pairs(after.iter().map(|after| ("after", after)))
                .finish();
            let page = self.service.get(&format!("{path}?{query}")).await?;
            let next = &page["next"];
            after = next.as_str().map(str::to_owned).or(next.as_i64().map(|n| n.to_string()));
            pages.push(page);
            if !after.clone().is_some_and(|after| seen.insert(after)) {
                return Ok(pages);
            }
        }
    }

    fn read<T: DeserializeOwned>(&self, answer: Value) -> Result<T, Error> {
        serde_json::from_value(answer).map_err(|error| {
            Error::unavailable(format!(
                "the answer of {} cannot be read: {error}",
                self.service.did
            ))
        })
    }
}

impl fmt::Debug for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Account");
        fields.field("service", &self.service.did).field("holder", &self.holder).finish()
    }
}
