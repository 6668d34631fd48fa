//! Controller credentials: an issuer's word on who owns an agent.

use super::json::{self, Object};
use super::jwt::Jwt;
use super::refusal::{Code, Refusal};
use super::vc::{self, Envelope, Validity};
use super::{Did, StatusEntry, Timestamp, Token};

const TYPE: &str = "ControllerCredential";

/// A controller credential to be issued.
///
/// ```
/// # use ack_tower::{Agent, proto::NewCredential};
/// # async fn example(issuer: Agent) -> Result<(), ack_tower::BoxError> {
/// let (subject, owner) = ("did:web:bot.example".parse()?, "did:web:example.com".parse()?);
/// let token = issuer.issue_credential(&NewCredential::new(&subject, &owner)).await?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct NewCredential {
    subject: Did,
    controller: Did,
    envelope: Envelope,
}

impl NewCredential {
    /// Says that `controller` owns the agent `subject`.
    pub fn new(subject: &Did, controller: &Did) -> Self {
        let envelope = Envelope::default();
        Self { subject: subject.clone(), controller: controller.clone(), envelope }
    }

    /// Names the credential.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.envelope.id = Some(id.into());
        self
    }

    /// Lets the credential expire.
    pub fn expires_at(mut self, time: Timestamp) -> Self {
        self.envelope.expires_at = Some(time);
        self
    }

    /// Makes the credential revocable.
    pub fn status(mut self, entry: StatusEntry) -> Self {
        self.envelope.status = Some(entry);
        self
    }

    pub(crate) fn claims(&self, now: Timestamp) -> Object {
        let subject = json::object([("controller", Some(self.controller.as_str().into()))]);
        self.envelope.claims(TYPE, self.subject.as_str(), subject, now)
    }
}

/// A controller credential whose signature, dates and status have been checked.
///
/// ```
/// # use ack_tower::{Agent, proto::Token};
/// # async fn example(agent: Agent, token: Token) -> Result<(), ack_tower::BoxError> {
/// let credential = agent.verify_credential(&token, &["did:web:id.example".parse()?]).await?;
/// println!("{} owns {}", credential.controller(), credential.subject());
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct ControllerCredential {
    issuer: Did,
    subject: Did,
    controller: Did,
    pub(crate) validity: Validity,
    pub(crate) status: Vec<StatusEntry>,
}

impl ControllerCredential {
    pub(crate) fn parse(token: Token) -> Result<(Self, Jwt), Refusal> {
        let read = || {
            let credential = vc::Credential::parse(token, TYPE)?;
            let controller = credential.subject().get("controller").as_str();
            let controller = (controller.unwrap_or_default().parse())
                .map_err(|error| Refusal::proof_invalid(format!("its controller: {error}")))?;
            let (issuer, subject) = (credential.jwt.issuer.clone(), credential.subject_did()?);
            let vc::Credential { jwt, validity, status, .. } = credential;
            Ok((Self { issuer, subject, controller, validity, status }, jwt))
        };
        read().map_err(Self::blame)
    }

    pub(crate) fn blame(refusal: Refusal) -> Refusal {
        refusal.about("the controller credential", Code::CredentialInvalid)
    }

    /// Who signed it.
    pub fn issuer(&self) -> &Did {
        &self.issuer
    }

    /// The agent that it is about.
    pub fn subject(&self) -> &Did {
        &self.subject
    }

    /// The agent's owner.
    pub fn controller(&self) -> &Did {
        &self.controller
    }

    /// When it expires, if ever.
    pub fn expires_at(&self) -> Option<Timestamp> {
        self.validity.until
    }
}
