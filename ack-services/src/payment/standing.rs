//! Whether a payer is still in good standing: when it orders, and when an operator approves.

use std::sync::Arc;

use ack_axum::proto::{Did, Token};
use ack_axum::{Code, VerifiedPeer};
use uuid::Uuid;

use super::processor::Processor;
use super::record::{Record, SERVICE};
use super::step::Step;
use crate::Error;
use crate::error::QueryResult;
use crate::problem::Problem;
use crate::roster::halt::Halt;
use crate::roster::{self, Member, credentials};

fn issuer_of(credential: &Token) -> Option<Did> {
    credential.unverified_claims().ok()?["iss"].as_str()?.parse().ok()
}

fn id_of(credential: &Token) -> Option<Uuid> {
    Uuid::try_parse(credential.unverified_claims().ok()?["jti"].as_str()?).ok()
}

impl Processor {
    /// Refuses an order on the account of `payer`, if that may not be charged. The identity layer has
    /// read a cached status list, so a credential that this database holds is looked up here.
    ///
    /// Returns the peer's credential if only its issuer can tell of a revocation.
    pub(super) async fn admit(
        &self,
        peer: &VerifiedPeer,
        payer: &Did,
    ) -> Result<Option<Token>, Problem> {
        let database = &self.table.0;
        Halt::check(database, payer).await?;
        let Some((credential, owner)) = peer.credential().zip(peer.controller()) else {
            return Ok(None);
        };
        let id = id_of(credential).unwrap_or_default().to_string();
        let issued = credentials::find(&mut *database.pool().reader().await.db()?, &id).await?;
        match issued.filter(|issued| issued.agent == *peer.did()) {
            Some(issued) if issued.is_revoked => Err(Halt::revoked(peer.did()).into()),
            Some(_) => Ok(None),
            None => {
                roster::adopt(database, Member::new(peer.did(), owner, self.agent.now())).await?;
                Ok(Some(credential.clone()))
            }
        }
    }

    /// Denies a held payment if its payer has lost the credential with which it ordered, and could
    /// so be charged and not collect.
    pub(super) async fn deny_if_revoked(&self, seen: &Record) -> Result<Option<Record>, Error> {
        if seen.step != Step::Held || seen.owner.is_none() || !self.is_revoked(seen).await? {
            return Ok(None);
        }
        let deny = |record: &mut Record| {
            let (now, is_held) = (self.agent.now(), record.step == Step::Held);
            if is_held {
                record.deny(now, SERVICE, Halt::revoked(seen.ordered_by()).into());
            }
            Ok::<_, Error>(is_held.then_some(now))
        };
        Ok(Some(self.table.update(seen, deny).await?).filter(|it| it.step == Step::Denied))
    }

    async fn is_revoked(&self, record: &Record) -> Result<bool, Error> {
        let Some(credential) = &record.credential else {
            let mut db = self.table.0.pool().reader().await.db()?;
            return credentials::are_all_revoked(&mut db, record.ordered_by()).await;
        };
        match self.agent.verify_credential(credential, issuer_of(credential).as_slice()).await {
            Err(refusal) if refusal.code().is_outage() => Err(Error::unavailable(refusal.detail())),
            checked => Ok(checked.is_err_and(|it| it.code() == Code::CredentialRevoked)),
        }
    }

    /// Has the rails give up what they have not yet charged of these payments, which are marked as
    /// cut off. Returns those that did not end uncharged within a few seconds.
    pub(crate) async fn abandon(self: &Arc<Self>, ids: Vec<String>) -> Vec<String> {
        let ends = ids.iter().map(|id| self.abandon_one(id)).collect::<Vec<_>>();
        let ends = futures_util::future::join_all(ends).await;
        let is_uncharged =
            |end: &Result<Step, Error>| end.as_ref().is_ok_and(|it| it.is_uncharged());
        ids.into_iter().zip(ends).filter(|(_, end)| !is_uncharged(end)).map(|(id, _)| id).collect()
    }

    async fn abandon_one(self: &Arc<Self>, id: &str) -> Result<Step, Error> {
        let record = self.table.get(id).await?;
        self.rail(&record.rail)?.abandon(&record.transfer).await?;
        Ok(self.drive(id).await?.step)
    }
}
