//! Keeping an agent's credential in date.

use std::time::Duration;

use ack_axum::proto::{Timestamp, Token};
use ack_axum::{Agent, KeyFolder};
use serde_json::json;

use super::client::issuer_and_id;
use crate::Error;
use crate::call::Remote;

const LOOK_EVERY: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_secs(300);

/// Renews the credential that an agent has from an [`IdentityProvider`](super::IdentityProvider),
/// for as long as its owner's consent stands. A renewal revokes the credential that it replaces.
///
/// ```no_run
/// # use ack_axum::{Agent, KeyFolder};
/// # use ack_services::identity::Renewal;
/// # async fn start() -> Result<(), ack_axum::BoxError> {
/// let agent = Agent::open("https://agent.example.com", "./agent")?;
/// tokio::spawn(Renewal::new(&agent).store_in(KeyFolder::open("./agent")?).run());
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Renewal {
    agent: Agent,
    folder: Option<KeyFolder>,
}

fn time(credential: &Token, claim: &str) -> Option<Timestamp> {
    credential.unverified_claims().ok()?[claim].as_u64().map(Timestamp::from_unix)
}

/// When the last third of its life begins, if a provider of this kind issued it.
fn due_at(credential: &Token) -> Option<Timestamp> {
    let lists =
        format!("{}credentials/status/", issuer_and_id(credential).ok()?.0.base_url().ok()?);
    let claims = credential.unverified_claims().ok()?;
    claims["vc"]["credentialStatus"]["statusListCredential"].as_str()?.strip_prefix(&lists)?;
    let (from, until) = (time(credential, "nbf")?, time(credential, "exp")?);
    Some(until - until.since(from) / 3)
}

impl Renewal {
    /// Renews what `agent` shows. Without [`store_in`](Self::store_in), store each result yourself.
    pub fn new(agent: &Agent) -> Self {
        Self { agent: agent.clone(), folder: None }
    }

    /// Writes each new credential to the agent's folder, and takes up one that another process has
    /// written there.
    pub fn store_in(self, folder: KeyFolder) -> Self {
        Self { folder: Some(folder), ..self }
    }

    fn held(&self) -> Result<Option<Token>, Error> {
        let shown = self.agent.credential();
        let start = |credential: &Token| time(credential, "nbf");
        if let Some(stored) = self.folder.as_ref().map(KeyFolder::credential).transpose()?.flatten()
            && shown.as_ref().is_none_or(|shown| *shown != stored && start(shown) <= start(&stored))
        {
            self.agent.set_credential(stored)?;
        }
        Ok(self.agent.credential())
    }

    /// Renews the credential whatever its age, also one that has expired.
    pub async fn now(&self) -> Result<Token, Error> {
        let held = self.held()?.ok_or_else(|| Error::invalid("the agent has no credential"))?;
        let (issuer, id) = issuer_and_id(&held)?;
        let (provider, path) =
            (Remote::new(&self.agent, &issuer)?, format!("credentials/{id}/renew"));
        let renewed = provider.obtain("credential", &path, &json!({})).await?;
        self.agent.set_credential(renewed.clone())?;
        self.folder.iter().try_for_each(|folder| folder.set_credential(&renewed))?;
        Ok(renewed)
    }

    /// Renews the credential if two thirds of its life are over, and otherwise sends nothing.
    pub async fn if_due(&self) -> Result<Option<Token>, Error> {
        match self.held()?.as_ref().and_then(due_at) {
            Some(due) if due <= self.agent.now() => self.now().await.map(Some),
            _ => Ok(None),
        }
    }

    /// Renews the credential each time that it is due, until the future is dropped. A failure is
    /// logged, and tried again five minutes later.
    pub async fn run(self) {
        loop {
            let outcome = self.if_due().await;
            if let Err(error) = &outcome {
                tracing::warn!(%error, "the controller credential was not renewed");
            }
            tokio::time::sleep(if outcome.is_ok() { LOOK_EVERY } else { RETRY_AFTER }).await;
        }
    }
}
