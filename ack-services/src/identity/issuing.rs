//! Issuing, renewing and revoking. An agent has one owner, and one credential that is in force.
//!
//! A credential is judged twice: before it takes a place in the register, and again under the
//! agent's lock, where it takes the place of the earlier ones.

use ack_axum::proto::{Did, NewCredential, Token};
use axum::http::StatusCode;
use sqlx::AnyConnection;

use super::IdentityProvider;
use super::consent::{Consent, bad_grant};
use crate::Error;
use crate::digest::digest;
use crate::error::QueryResult;
use crate::problem::Problem;
use crate::roster::halt::Halt;
use crate::roster::{self, Member, Standing, credentials};

/// On what ground an agent asks for a credential.
pub(super) enum Ground {
    Consent(Consent),
    /// The id of the credential that it holds.
    Renewal(String),
}

impl IdentityProvider {
    /// Returns the credential's id as a URN, and the credential.
    pub(super) async fn issue(
        &self,
        agent: &Did,
        ground: &Ground,
    ) -> Result<(String, Token), Problem> {
        let register = &self.register;
        let used_up = || match ground {
            Ground::Consent(_) => bad_grant("it is used up"),
            Ground::Renewal(_) => Halt::revoked(agent).into(),
        };
        let mut reader = self.database.pool().reader().await.db()?;
        let (Member { owner, .. }, basis) = self.admit(&mut reader, agent, ground).await?;
        drop(reader);
        let entry = register.reserve(&basis, &credentials::terms(agent), &[agent, &owner]).await?;
        let entry = entry.filter(|entry| !entry.is_revoked).ok_or_else(used_up)?;
        let (id, urn, now) = (entry.id.clone(), entry.urn(), register.agent.now());
        let new = NewCredential::new(agent, &owner)
            .id(&urn)
            .expires_at(now + self.lifetime)
            .status(register.status_of(&entry)?);
        let token = register.token(entry, register.agent.issue_credential(&new)).await?;

        let mut transaction = roster::lock(&self.database, agent).await?;
        let (mut member, _) = self.admit(&mut transaction, agent, ground).await?;
        member.credential = Some(id.clone());
        if let Ground::Consent(_) = ground {
            member.enrolled_with = Some(id.clone());
        }
        credentials::current(&mut transaction, &member).await?.ok_or_else(used_up)?;
        credentials::revoke_all(&mut transaction, agent, Some(&id), now).await?;
        member.save(&mut transaction).await?;
        transaction.commit().await.db()?;
        Ok((urn, token))
    }

    /// The agent as it will stand, and what backs its credential.
    async fn admit(
        &self,
        db: &mut AnyConnection,
        agent: &Did,
        ground: &Ground,
    ) -> Result<(Member, String), Problem> {
        let known = roster::find(db, agent).await?;
        if known.as_ref().is_some_and(|known| known.standing == Standing::Stopped) {
            return Err(Halt::stopped(agent).into());
        }
        let id = match ground {
            Ground::Consent(consent) => return self.admit_by_consent(agent, known, consent),
            Ground::Renewal(id) => id,
        };
        let member = known.ok_or_else(|| self.register.not_found())?;
        self.check_served(&member.owner)?;
        let basis = credentials::renewal_basis(&member, id);
        // One who has missed the answer, or shares the key, gets the same renewal again.
        let current = credentials::current(db, &member).await?;
        if !current.is_some_and(|current| current.id == *id || current.basis == basis) {
            return Err(Halt::revoked(agent).into());
        }
        Ok((member, basis))
    }

    fn admit_by_consent(
        &self,
        agent: &Did,
        known: Option<Member>,
        Consent { owner, id, given_at, name }: &Consent,
    ) -> Result<(Member, String), Problem> {
        let mut member = Member::new(agent, owner, self.register.agent.now());
        if let Some(known) = known {
            if !known.is_open_to(owner) {
                let detail = format!("{agent} has another owner, who must release it first");
                return Err(Problem::new(StatusCode::FORBIDDEN, "agent_has_owner", detail));
            }
            if known.standing == Standing::Revoked && *given_at < known.changed_at {
                return Err(bad_grant("it is from before the credential was revoked"));
            }
            member.name = known.name;
        }
        member.name = name.clone().or(member.name);
        Ok((member, digest(&[owner.canonical(), id])))
    }

    /// `by` is `None` for the provider itself. When it or the owner revokes, the consent ends, and
    /// with it what the agent has renewed since.
    pub(super) async fn revoke_as(&self, by: Option<&Did>, id: &str) -> Result<(), Error> {
        let register = &self.register;
        let entry = Some(register.get(id).await?);
        let entry = entry.filter(|entry| by.is_none_or(|by| entry.is_kept_by(by)));
        let entry = entry.ok_or_else(|| register.not_found())?;
        register.revoke(&entry).await?;

        let issued =
            credentials::find(&mut *self.database.pool().reader().await.db()?, &entry.id).await?;
        let Some(issued) = issued else { return Ok(()) };
        let mut transaction = roster::lock(&self.database, &issued.agent).await?;
        if let Some(member) = roster::find(&mut transaction, &issued.agent).await?
            && by.is_none_or(|by| *by == member.owner && *by != member.agent)
            && (issued.stems_from_consent_of(&member)
                || credentials::are_all_revoked(&mut transaction, &issued.agent).await?)
        {
            roster::stop(&mut transaction, member, Standing::Revoked, register.agent.now()).await?;
        }
        transaction.commit().await.db()
    }
}
