//! What an owner, or the host, does with an agent. `by` is the owner, or `None` for the host.

use ack_axum::proto::{Did, Timestamp};
use sqlx::AnyConnection;

use super::service::AccountService;
use super::views::{OwnedAgent, Stopped};
use crate::error::QueryResult;
use crate::money::Sum;
use crate::payment::Spender;
use crate::payment::allowance::spending;
use crate::payment::cut_off::end_payments_of;
use crate::roster::{self, Member, Standing, credentials};
use crate::{Error, ErrorKind};

const PAGE: u16 = 200;
/// Who is named in a payment's history when the host has stopped its payer.
const HOST: &str = "host";

fn not_owned(agent: &Did, by: Option<&Did>) -> Error {
    let whose = by.map(|owner| format!(" of {owner}")).unwrap_or_default();
    Error::new(ErrorKind::NotFound, format!("this service knows {agent} as no agent{whose}"))
}

async fn find(
    db: &mut AnyConnection,
    by: Option<&Did>,
    agent: &Did,
) -> Result<Option<Member>, Error> {
    Ok(roster::find(db, agent).await?.filter(|member| by.is_none_or(|by| *by == member.owner)))
}

pub(super) async fn owned(
    db: &mut AnyConnection,
    by: Option<&Did>,
    agent: &Did,
) -> Result<Member, Error> {
    find(db, by, agent).await?.ok_or_else(|| not_owned(agent, by))
}

impl AccountService {
    /// The agents of all owners.
    pub async fn agents(&self) -> Result<Vec<OwnedAgent>, Error> {
        let (mut all, mut after) = (Vec::new(), Some(String::new()));
        while let Some(start) = after {
            let (agents, next) = self.page_of_agents(None, &start).await?;
            all.extend(agents);
            after = next;
        }
        Ok(all)
    }

    /// Stops any owner's agent, as whoever runs the service. See
    /// [`Account::stop`](super::Account::stop).
    pub async fn stop(&self, agent: &Did) -> Result<Stopped, Error> {
        self.stop_as(None, agent).await
    }

    /// Takes back the stop of any owner's agent. See [`Account::resume`](super::Account::resume).
    pub async fn resume(&self, agent: &Did) -> Result<(), Error> {
        self.resume_as(None, agent).await
    }

    /// Frees any agent from its owner. See [`Account::release`](super::Account::release).
    pub async fn release(&self, agent: &Did) -> Result<(), Error> {
        self.release_as(None, agent).await
    }

    /// Names any owner's agent. See [`Account::set_name`](super::Account::set_name).
    pub async fn set_name(&self, agent: &Did, name: &str) -> Result<(), Error> {
        self.set_name_as(None, agent, name).await
    }

    /// With the `after` of the next page, if there may be one.
    pub(super) async fn page_of_agents(
        &self,
        by: Option<&Did>,
        after: &str,
    ) -> Result<(Vec<OwnedAgent>, Option<String>), Error> {
        let mut db = self.database().pool().reader().await.db()?;
        let mut agents = Vec::new();
        for member in roster::page(&mut db, by, after, PAGE).await? {
            let token = credentials::current(&mut db, &member).await?.and_then(|it| it.token);
            let end = token.and_then(|token| token.unverified_claims().ok()?["exp"].as_u64());
            let credential_expires_at = end.map(|end| Timestamp::from_unix(end).to_string());
            let Member { agent: did, name, owner, standing, .. } = member;
            let balances = Vec::new();
            agents.push(OwnedAgent { did, name, owner, standing, credential_expires_at, balances });
        }
        drop(db);
        if let Some(ledger) = &self.ledger {
            for agent in &mut agents {
                agent.balances = ledger.balances(&agent.did).await?.into_iter().map(Sum).collect();
            }
        }
        let next = agents.get(usize::from(PAGE) - 1).map(|last| last.did.canonical().to_owned());
        Ok((agents, next))
    }

    /// For an agent that has spent `by`'s money under an allowance, and has no credential of theirs.
    async fn as_spender_of<'a>(&self, by: Option<&'a Did>, agent: &Did) -> Result<&'a Did, Error> {
        let spender = Spender::Agent(agent.clone());
        match by {
            Some(owner) if spending::knows(self.database(), owner, &spender).await? => Ok(owner),
            _ => Err(not_owned(agent, by)),
        }
    }

    pub(super) async fn stop_as(&self, by: Option<&Did>, agent: &Did) -> Result<Stopped, Error> {
        let now = self.agent.now();
        let mut transaction = roster::lock(self.database(), agent).await?;
        let (owner, (mut denied, mut charging)) = match find(&mut transaction, by, agent).await? {
            Some(member) => {
                let (owner, name) = (member.owner.clone(), by.map_or(HOST, Did::as_str));
                roster::stop(&mut transaction, member, Standing::Stopped, now).await?;
                let open = end_payments_of(&mut transaction, agent, name, now).await?;
                transaction.commit().await.db()?;
                (owner, open)
            }
            None => {
                transaction.rollback().await.db()?;
                (self.as_spender_of(by, agent).await?.clone(), Default::default())
            }
        };
        denied.extend(self.table.cut_off(&owner, &Spender::Agent(agent.clone()), now).await?);
        if let Some(payments) = &self.payments {
            let left = payments.0.abandon(charging.clone()).await;
            denied.extend(charging.into_iter().filter(|id| !left.contains(id)));
            charging = left;
        }
        Ok(Stopped { did: agent.clone(), denied, charging })
    }

    pub(super) async fn resume_as(&self, by: Option<&Did>, agent: &Did) -> Result<(), Error> {
        let mut transaction = roster::lock(self.database(), agent).await?;
        let member = find(&mut transaction, by, agent).await?;
        if let Some(member) = member.clone() {
            let (standing, changed_at) = (Standing::Active, self.agent.now());
            Member { standing, changed_at, ..member }.save(&mut transaction).await?;
        }
        transaction.commit().await.db()?;
        let owner = match &member {
            Some(member) => &member.owner,
            None => self.as_spender_of(by, agent).await?,
        };
        tracing::info!(%agent, %owner, "an agent was resumed");
        self.table.restore(owner, &Spender::Agent(agent.clone())).await.map(drop)
    }

    pub(super) async fn release_as(&self, by: Option<&Did>, agent: &Did) -> Result<(), Error> {
        let mut transaction = roster::lock(self.database(), agent).await?;
        let Member { owner, .. } = owned(&mut transaction, by, agent).await?;
        roster::release(&mut transaction, agent, self.agent.now()).await?;
        tracing::info!(%agent, %owner, "an agent was released");
        transaction.commit().await.db()
    }

    pub(super) async fn set_name_as(
        &self,
        by: Option<&Did>,
        agent: &Did,
        name: &str,
    ) -> Result<(), Error> {
        let name = Some(roster::checked_name(name)?);
        let mut transaction = roster::lock(self.database(), agent).await?;
        let member = owned(&mut transaction, by, agent).await?;
        Member { name, ..member }.save(&mut transaction).await?;
        transaction.commit().await.db()
    }
}
