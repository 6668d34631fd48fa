//! The grants and revocation lists that an agent signs, and what it fetches to check them.

use std::time::Duration;

use bytes::Bytes;
use url::Url;

use super::{Agent, Identity};
use crate::proto::document::Purpose;
use crate::proto::grant::{Constraint, Grant, Link, NewGrant, RevocationList, Unsigned};
use crate::proto::{Did, Token};
use crate::resolve::{FetchError, Standing};
use crate::{Error, Refusal};

impl Agent {
    /// Signs a grant as its owner. The agent's key must be Ed25519 or ES256.
    pub async fn issue_grant(&self, grant: &NewGrant) -> Result<Grant, Error> {
        self.sign_link(None, grant, &[]).await
    }

    /// Signs a child of an intermediate that this agent holds. The audiences, scopes and
    /// constraints that `child` leaves unsaid are the parent's, and it ends no later.
    ///
    /// A child that is wider than its parent is an error. A constraint with a new value is judged
    /// here if it is among `known`, and by the server in any case.
    pub async fn narrow_grant(
        &self,
        parent: &Grant,
        child: &NewGrant,
        known: &[Constraint],
    ) -> Result<Grant, Error> {
        self.sign_link(Some(parent), child, known).await
    }

    /// Signs the list of the links that `owner` has withdrawn, good for at most 24 h. The agent's
    /// key must be the one that servers have pinned for the list, which signs no grants.
    pub async fn issue_revocation_list(
        &self,
        owner: &Did,
        ids: impl IntoIterator<Item: AsRef<str>>,
        lifetime: Duration,
    ) -> Result<Token, Error> {
        let (identity, now) = (self.identity(), self.now());
        let ids = ids.into_iter().map(|id| id.as_ref().to_owned()).collect();
        let unsigned =
            RevocationList::unsigned((owner, &identity.key), &ids, (now, now + lifetime));
        sign(&identity, unsigned?).await
    }

    /// Checks a link against its issuer's document. A verified parent must name that issuer.
    pub(crate) async fn check_link_signature(&self, link: &Link) -> Result<(), Refusal> {
        // A hub deep in a chain can name any DID, so it gets no share of the trusted fetches.
        let checked = self.check_signature(
            link.issuer(),
            link.signed(),
            Purpose::Assertion,
            Standing::Stranger,
        );
        checked.await.map(drop)
    }

    /// Fetches a revocation list from where it is pinned.
    pub(crate) async fn fetch_pinned(&self, url: &Url) -> Result<Bytes, FetchError> {
        self.0.directory.trusted.get_up_to(url.clone(), self.limits().status_list_bytes).await
    }

    async fn sign_link(
        &self,
        parent: Option<&Grant>,
        new: &NewGrant,
        known: &[Constraint],
    ) -> Result<Grant, Error> {
        let identity = self.identity();
        let unsigned =
            new.unsigned((self.did(), &identity.key), parent.map(Grant::leaf), self.now());
        let token = sign(&identity, unsigned?).await?;
        self.check_size("grant", &token)?;
        Grant::extended(parent, token, known)
            .map_err(|why| Error::invalid(format!("the grant would be refused: {why}")))
    }
}

async fn sign(identity: &Identity, unsigned: Unsigned) -> Result<Token, Error> {
    let signature = identity.sign(unsigned.message()).await?;
    Ok(unsigned.signed(&signature))
}
