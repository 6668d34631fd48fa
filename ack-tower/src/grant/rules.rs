//! What a route asks of a grant. All that needs no fetch is checked first.

use std::fmt;
use std::sync::Arc;

use http::request::Parts;

use super::revocations::Revocations;
use super::{Owner, Owners};
use crate::proto::Did;
use crate::proto::error::quoted;
use crate::proto::grant::{Constraint, Grant, Lifetimes, Link};
use crate::{Agent, Code, Refusal};

/// Who has signed a request, or says so, and the thumbprint of its key.
#[derive(PartialEq)]
pub(super) struct Presenter {
    pub(super) did: Did,
    pub(super) key: String,
}

#[derive(Clone)]
pub(super) struct Rules {
    pub(super) agent: Agent,
    pub(super) scopes: Vec<String>,
    pub(super) constraints: Vec<Constraint>,
    pub(super) lifetimes: Lifetimes,
    owners: Owners,
    revocations: Arc<Revocations>,
}

impl Rules {
    pub(super) fn new(agent: &Agent, owners: &Owners) -> Self {
        Self {
            agent: agent.clone(),
            scopes: Vec::new(),
            constraints: Vec::new(),
            lifetimes: Lifetimes::default(),
            owners: owners.clone(),
            revocations: agent.part(),
        }
    }

    pub(super) async fn check(
        &self,
        grant: &Grant,
        presenter: &Presenter,
        head: &Parts,
    ) -> Result<(), Refusal> {
        let blame = |code, place| move |why: String| Refusal::new(code, grant.blame(place, &why));
        let (links, last) = (|| grant.links().iter().enumerate(), grant.links().len() - 1);
        let owner = (self.owners.find(grant.owner()))
            .ok_or_else(|| format!("its issuer, {}, is not a pinned owner", grant.owner()))
            .map_err(blame(Code::GrantInvalid, 0))?;
        let mut without_key = Vec::new();
        for (place, (link, parent)) in grant.with_parents().enumerate() {
            let is_verified = self.check_link(link, parent, &owner);
            if !is_verified.map_err(blame(Code::GrantInvalid, place))? {
                without_key.push((place, link));
            }
        }
        self.check_leaf(grant.leaf(), presenter).map_err(blame(Code::GrantInvalid, last))?;
        for (place, link) in links() {
            link.check_dates(&self.agent.window()).map_err(blame(Code::GrantExpired, place))?;
        }
        self.check_scopes(grant.leaf()).map_err(blame(Code::GrantInsufficient, last))?;
        for (place, link) in links() {
            self.check_constraints(link, head).map_err(blame(Code::GrantInsufficient, place))?;
        }

        if let Some(pinned) = &owner.revocations {
            let list = self.revocations.list(&self.agent, owner.did(), pinned).await?;
            if let Some((place, _)) = links().find(|(_, link)| list.lists(link.id())) {
                return Err(blame(Code::GrantRevoked, place)("its owner has revoked it".into()));
            }
        }
        // From the root down, so only a DID that a verified link names is looked up.
        for (place, link) in without_key {
            Box::pin(self.agent.check_link_signature(link)).await.map_err(|why| {
                let code = if why.code().is_outage() { why.code() } else { Code::GrantInvalid };
                blame(code, place)(why.detail().to_owned())
            })?;
        }
        Ok(())
    }

    /// `false` if its signature cannot be checked without its issuer's document.
    fn check_link(
        &self,
        link: &Link,
        parent: Option<&Link>,
        owner: &Owner,
    ) -> Result<bool, String> {
        let key = match parent {
            Some(_) => link.key_at_hand(),
            None => {
                let pinned = owner.keys.iter().find(|key| key.thumbprint() == link.signer_key());
                let unknown = || format!("`kid` names no key that is pinned for {}", owner.did());
                Some(pinned.ok_or_else(unknown)?.clone())
            }
        };
        if key.as_ref().is_some_and(|key| !link.is_signed_by(key)) {
            return Err("its signature is wrong".into());
        }
        if owner.revocations.as_ref().is_some_and(|(_, key)| key.thumbprint() == link.signer_key())
        {
            return Err("it is signed by the key of the revocation list".into());
        }
        parent.map_or(Ok(()), |parent| link.check_under(parent, &self.constraints))?;
        link.check_lifetime(self.lifetimes).map_err(|why| why + " here")?;
        Ok(key.is_some())
    }

    fn check_leaf(&self, leaf: &Link, presenter: &Presenter) -> Result<(), String> {
        let (did, origin) = (self.agent.did(), self.agent.origin());
        if leaf.is_intermediate() {
            return Err("it is an intermediate, which authorises no request by itself".into());
        }
        if !origin.into_iter().chain([did.as_str()]).any(|name| leaf.allows_audience(name)) {
            let origin = origin.map(|origin| format!("{origin} or ")).unwrap_or_default();
            return Err(format!("its audience is not {origin}{did}"));
        }
        if *leaf.subject() != presenter.did {
            return Err(format!("it is for {}, and {} has signed", leaf.subject(), presenter.did));
        }
        if leaf.subject_key() != presenter.key {
            return Err("it is for another key than the one that signed the request".into());
        }
        Ok(())
    }

    fn check_scopes(&self, leaf: &Link) -> Result<(), String> {
        match self.scopes.iter().find(|word| !leaf.scopes().contains(word)) {
            Some(word) => Err(format!("it lacks the scope {}", quoted(word))),
            None => Ok(()),
        }
    }

    fn check_constraints(&self, link: &Link, head: &Parts) -> Result<(), String> {
        for (name, value) in link.constraints() {
            let mut known = self.constraints.iter().filter(|rule| rule.name() == name).peekable();
            if known.peek().is_none() {
                return Err(format!("the constraint {} is not known here", quoted(name)));
            }
            if !known.all(|rule| rule.is_met(value, head)) {
                return Err(format!("the request does not meet the constraint {}", quoted(name)));
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Rules").field("scopes", &self.scopes))
            .field("constraints", &self.constraints)
            .finish_non_exhaustive()
    }
}
