//! Whom an agent deals with.

use std::collections::HashSet;
use std::sync::Arc;

use super::VerifiedPeer;
use super::peer::Facts;
use crate::proto::document::Purpose;
use crate::proto::signed::Signed;
use crate::proto::{Did, Token};
use crate::resolve::Standing;
use crate::{Agent, Code, Error, Refusal};

/// Who may call, of those who have proved their DID: anybody, listed DIDs, or agents with a
/// credential from a listed issuer.
///
/// A client uses it in the same way, to say which servers it accepts.
///
/// ```
/// # use ack_tower::Trust;
/// let anybody = Trust::any();
/// let partners = Trust::dids(["did:web:a.example", "did:web:b.example"])?;
/// let staff = Trust::issuers(["did:web:id.example"])?.owners(["did:web:example.com"])?;
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Trust(Rule);

#[derive(Debug, Clone)]
enum Rule {
    Any,
    Dids(Arc<HashSet<Did>>),
    Credential { issuers: Arc<[Did]>, owners: Option<Arc<HashSet<Did>>> },
}

fn list<C: FromIterator<Did>>(dids: impl IntoIterator<Item: AsRef<str>>) -> Result<C, Error> {
    let mut dids = dids.into_iter().peekable();
    if dids.peek().is_none() {
        return Err(Error::invalid("a list of trusted DIDs must not be empty"));
    }
    dids.map(|did| did.as_ref().trim().parse()).collect()
}

impl Trust {
    /// Any DID. Making one costs nothing, so this tells callers apart and keeps nobody out. A
    /// credential is ignored.
    pub fn any() -> Self {
        Self(Rule::Any)
    }

    /// These DIDs alone. A credential is ignored.
    pub fn dids(dids: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        Ok(Self(Rule::Dids(Arc::new(list(dids)?))))
    }

    /// Agents that show a controller credential from one of these issuers.
    pub fn issuers(issuers: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        Ok(Self(Rule::Credential { issuers: list(issuers)?, owners: None }))
    }

    /// Narrows [`issuers`](Self::issuers) to the agents of these owners.
    pub fn owners(self, owners: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        let Rule::Credential { issuers, .. } = self.0 else {
            return Err(Error::invalid("owners are known only under `Trust::issuers`"));
        };
        Ok(Self(Rule::Credential { issuers, owners: Some(Arc::new(list(owners)?)) }))
    }

    pub(super) fn is_any(&self) -> bool {
        matches!(self.0, Rule::Any)
    }

    pub(crate) fn needs_credential(&self) -> bool {
        matches!(self.0, Rule::Credential { .. })
    }

    /// Refuses a DID that no credential could make trusted.
    pub(crate) fn check_listed(&self, did: &Did) -> Result<(), Refusal> {
        match &self.0 {
            Rule::Dids(dids) if !dids.contains(did) => {
                Err(Refusal::new(Code::NotTrusted, format!("{did} is not among the trusted DIDs")))
            }
            _ => Ok(()),
        }
    }

    /// Checks trust and then the signature, so nothing is fetched for a DID that is not trusted.
    /// Freshness is the caller's to check.
    pub(crate) async fn verify(
        &self,
        agent: &Agent,
        (did, credential): (&Did, Option<Token>),
        signed: Signed<'_>,
    ) -> Result<VerifiedPeer, Refusal> {
        let controller = self.controller(agent, did, credential.as_ref()).await?;
        let standing = if self.is_any() { Standing::Stranger } else { Standing::Trusted };
        let (document, _) =
            agent.check_signature(did, signed, Purpose::Authentication, standing).await?;
        let (verifier, did) = (agent.did().clone(), did.clone());
        consistent(Facts { verifier, did, controller, credential, document, signature: None })
    }

    /// Judges a peer that another layer has verified.
    pub(super) async fn reconsider(
        &self,
        agent: &Agent,
        peer: VerifiedPeer,
    ) -> Result<VerifiedPeer, Refusal> {
        match self.controller(agent, peer.did(), peer.0.credential.as_ref()).await? {
            None => Ok(peer),
            controller => consistent(Facts { controller, ..Arc::unwrap_or_clone(peer.0) }),
        }
    }

    async fn controller(
        &self,
        agent: &Agent,
        did: &Did,
        credential: Option<&Token>,
    ) -> Result<Option<Did>, Refusal> {
        self.check_listed(did)?;
        let Rule::Credential { issuers, owners } = &self.0 else { return Ok(None) };
        let credential = credential.ok_or_else(|| {
            let detail = "a controller credential is required, in `ACK-Credential` or in the \
                          handshake's `vc`; have your owner enrol you with an identity provider \
                          that this server trusts";
            Refusal::new(Code::CredentialMissing, detail)
        })?;
        let credential = agent.verify_credential(credential, issuers).await?;
        let (subject, owner) = (credential.subject(), credential.controller());
        if subject != did {
            let detail = format!("the controller credential is about {subject}, not {did}");
            return Err(Refusal::new(Code::CredentialInvalid, detail));
        }
        if owners.as_ref().is_some_and(|owners| !owners.contains(owner)) {
            let detail = format!("{owner} is not among the trusted owners");
            return Err(Refusal::new(Code::NotTrusted, detail));
        }
        Ok(Some(owner.clone()))
    }
}

fn consistent(facts: Facts) -> Result<VerifiedPeer, Refusal> {
    match &facts.controller {
        Some(owner) if !facts.document.allows_controller(owner) => {
            let detail =
                format!("the document of {} names a controller other than {owner}", facts.did);
            Err(Refusal::new(Code::CredentialInvalid, detail))
        }
        _ => Ok(VerifiedPeer(Arc::new(facts))),
    }
}
