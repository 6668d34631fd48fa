//! Picks the grant that lets a request in, and then has its caller prove that it is the subject.

use std::sync::Arc;

use http::Response;
use http::request::Parts;
use tracing::Span;

use super::rules::{Presenter, Rules};
use super::verified::{NoGrant, VerifiedGrant};
use crate::gate::granted::Granted;
use crate::gate::{Entry, Guard};
use crate::id::{AllChecks, Signing};
use crate::pay::Priced;
use crate::proto::grant::Grant;
use crate::proto::headers::{GRANT, SIGNATURE_AGENT};
use crate::proto::httpsig::{HttpSignature, Nonce, RequestView};
use crate::{Body, Code, Refusal, VerifiedPeer};

/// When a grant is spent.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Spending {
    Never,
    AtOnce,
    /// By a payment layer further in, or else just before the handler.
    Later,
}

#[derive(Debug, Clone)]
pub(super) struct GrantGuard {
    pub(super) rules: Rules,
    pub(super) identity: Arc<AllChecks>,
    pub(super) is_optional: bool,
    pub(super) spending: Spending,
}

impl Guard for GrantGuard {
    const NAME: &'static str = "grant";
    type Ticket = Signing;

    async fn enter(&self, head: &mut Parts, body: &mut Body) -> Result<Entry<Signing>, Refusal> {
        self.check_place(head)?;
        if !head.headers.contains_key(GRANT) {
            if !self.is_optional {
                return Err(self.missing());
            }
            head.extensions.insert(NoGrant);
            return match VerifiedPeer::find(&head.extensions) {
                Ok(_) => Ok(Entry::Pass(Signing::default(), Span::none())),
                Err(_) => Box::pin(self.identity.enter(head, body)).await,
            };
        }
        let presenter = match head.extensions.get() {
            Some(peer) => signer_of(peer)?,
            None => self.claimed_signer(head)?,
        };
        let (grant, granted) = self.choose(&presenter, head).await?;
        // Only now may the caller's document be fetched, and its signature be marked as seen.
        let entry = Box::pin(self.identity.enter(head, body)).await?;
        if signer_of(&VerifiedPeer::from_extensions(&head.extensions)?)? != presenter {
            return Err(Refusal::proof_invalid("the request has two signers"));
        }
        if self.spending == Spending::AtOnce {
            granted.spend().await?;
        }
        tracing::debug!(owner = %grant.owner(), id = grant.leaf().id(), "grant accepted");
        head.extensions.insert(granted);
        head.extensions.insert(VerifiedGrant(grant));
        Ok(entry)
    }

    async fn leave(&self, signing: Signing, response: Response<Body>) -> Response<Body> {
        self.identity.leave(signing, response).await
    }
}

impl GrantGuard {
    fn check_place(&self, head: &Parts) -> Result<(), Refusal> {
        let why = if self.rules.scopes.is_empty() {
            "this route would take any grant: name what it needs with `GrantLayer::scope`"
        } else if head.extensions.get::<Priced>().is_some() {
            "a caller would pay and then be refused: put `GrantLayer` outside `AckPayLayer`"
        } else {
            return Ok(());
        };
        Err(Refusal::new(Code::Misconfigured, why))
    }

    fn missing(&self) -> Refusal {
        let scope = self.rules.scopes.join(" ");
        let detail = format!("this route needs a grant with the scope {scope:?}, in `Grant`");
        Refusal::new(Code::GrantMissing, detail)
    }

    /// Who says that it has signed. That is enough to refuse on.
    fn claimed_signer(&self, head: &Parts) -> Result<Presenter, Refusal> {
        if !head.headers.contains_key(SIGNATURE_AGENT) {
            return Err(unsigned());
        }
        let agent = &self.rules.agent;
        let (target, max_bytes) = (agent.target_uri(head)?, agent.limits().token_bytes);
        let view =
            RequestView { method: &head.method, target_uri: &target, headers: &head.headers };
        let read =
            HttpSignature::read_with(view.into(), &agent.window(), max_bytes, Nonce::Optional)?;
        if !read.fields().any(|name| name == GRANT) {
            return Err(uncovered());
        }
        Ok(Presenter { key: read.keyid().to_owned(), did: read.signer })
    }

    /// The first grant that passes. A spent one is the last resort, since it may still fetch an
    /// answer that was kept.
    async fn choose(
        &self,
        presenter: &Presenter,
        head: &Parts,
    ) -> Result<(Grant, Granted), Refusal> {
        let agent = &self.rules.agent;
        let (mut refusals, mut spent) = (Vec::new(), None);
        for read in Grant::from_headers(&head.headers, agent.limits().token_bytes)? {
            let checked = match read {
                Ok(grant) => self.rules.check(&grant, presenter, head).await.map(|()| grant),
                Err(why) => Err(Refusal::new(Code::GrantInvalid, why)),
            };
            let Ok(grant) = checked.map_err(|refusal| refusals.push(refusal)) else { continue };
            let granted = Granted::of(&head.extensions);
            let granted = match self.spending {
                Spending::Never => granted.with(&grant),
                _ => granted.with_single_use(agent, &grant).await?,
            };
            match granted.check_unspent() {
                Ok(()) => return Ok((grant, granted)),
                Err(refusal) if self.spending == Spending::AtOnce => refusals.push(refusal),
                Err(_) => spent = spent.or(Some((grant, granted))),
            }
        }
        spent.ok_or_else(|| refusals.into_iter().min_by_key(rank).unwrap_or_else(|| self.missing()))
    }
}

/// Of several refusals, the caller gets that of the grant which came closest.
fn rank(refusal: &Refusal) -> u8 {
    match refusal.code() {
        code if code.is_outage() => 0,
        Code::GrantSpent => 1,
        Code::GrantRevoked => 2,
        Code::GrantExpired => 3,
        Code::GrantInsufficient => 4,
        _ => 5,
    }
}

fn signer_of(peer: &VerifiedPeer) -> Result<Presenter, Refusal> {
    let signature = peer.request_signature().ok_or_else(unsigned)?;
    if !signature.covers(&GRANT) {
        return Err(uncovered());
    }
    Ok(Presenter { did: peer.did().clone(), key: signature.thumbprint().to_owned() })
}

fn unsigned() -> Refusal {
    Refusal::new(
        Code::ProofMissing,
        "a grant needs an RFC 9421 `Signature` with a `Signature-Agent`",
    )
}

fn uncovered() -> Refusal {
    Refusal::proof_invalid("the signature does not cover `\"grant\";sf`")
}
