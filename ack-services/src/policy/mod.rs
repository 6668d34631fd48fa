//! A service that decides, in one place for many servers, what agents may do.
//!
//! An agent is registered with the [`PolicyService`], and gets a one-shot token for each thing that
//! it wants to do. The server that is shown the token has the service judge it by a policy in the
//! language Rego. That uses the token up, and goes into an audit log.
//!
//! The service has the API of Iron Book, a vendor's policy service, so the layers in
//! [`ack_axum::policy`] work with either.
//!
//! # Example
//!
//! ```
//! use ack_axum::policy::{DecisionRequest, IronBook, NewAgent, TokenRequest};
//! use ack_services::Database;
//! use ack_services::policy::{PolicyService, PolicySettings};
//!
//! # #[tokio::main] async fn main() -> Result<(), ack_axum::BoxError> {
//! let settings = PolicySettings::new("did:web:policy.example.com".parse()?);
//! let service = PolicyService::new(&Database::temporary().await?, settings).await?;
//! let policy = service.upload_policy("package p\nallow if input.action == \"read\"").await?;
//! let agent = service.register(&NewAgent::new("triage", ["read", "delete"])).await?;
//!
//! let question = DecisionRequest::new(agent.did().clone(), policy);
//! for (action, is_allowed) in [("read", true), ("delete", false)] {
//!     let token = service.token(&TokenRequest::new(&agent, action, "cases://17")).await?;
//!     assert_eq!(service.decide(&token, &question).await?.is_allowed(), is_allowed);
//! }
//! # Ok(()) }
//! ```

mod agents;
mod audit;
mod page;
mod policies;
mod routes;
mod settings;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex};

use ack_axum::policy::Rego;
use ack_axum::proto::{Clock, SystemClock};
use aws_lc_rs::digest::{SHA256, digest};
use axum::Router;
use uuid::Uuid;

use crate::database::Schema;
use crate::guesses::Guesses;
use crate::{Database, Error};

pub use settings::PolicySettings;

pub(crate) const SCHEMA: Schema =
    Schema { name: "policy", steps: &[include_str!("migrations/0001_policy.sql")] };

/// Registers agents, issues one-shot tokens and decides on them with Rego.
///
/// It is an [`IronBook`](ack_axum::policy::IronBook), so a layer can use it in process, and its
/// [`router`](Self::router) serves the Iron Book API. Clones share their state, and so do
/// instances on one database.
///
/// ```
/// # use ack_axum::policy::{DecisionRequest, IronBook, NewAgent, TokenRequest};
/// # use ack_services::Database;
/// # use ack_services::policy::{PolicyService, PolicySettings};
/// # #[tokio::main] async fn main() -> Result<(), ack_axum::BoxError> {
/// let settings = PolicySettings::new("did:web:policy.example.com".parse()?);
/// let service = PolicyService::new(&Database::temporary().await?, settings).await?;
/// let policy = service.upload_policy("package p\nallow if input.trust >= 45").await?;
/// let agent = service.register(&NewAgent::new("triage", ["delegate"])).await?;
/// service.set_trust(agent.did(), 60).await?;
///
/// let token = service.token(&TokenRequest::new(&agent, "delegate", "llm://responses")).await?;
/// let question = DecisionRequest::new(agent.did().clone(), policy);
/// assert!(service.decide(&token, &question).await?.is_allowed());
/// assert!(!service.decide(&token, &question).await?.is_allowed());
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct PolicyService {
    database: Database,
    settings: Arc<PolicySettings>,
    clock: Arc<dyn Clock>,
    /// The policies that the settings name.
    files: Arc<BTreeMap<String, Rego>>,
    /// Uploaded policies that have been compiled. They never change.
    compiled: Arc<Mutex<HashMap<String, Rego>>>,
    guesses: Arc<Guesses>,
}

impl PolicyService {
    /// Checks the settings, compiles their policies, and creates or upgrades the tables.
    pub async fn new(database: &Database, settings: PolicySettings) -> Result<Self, Error> {
        settings.check()?;
        let open = |(id, path): (&String, _)| match Rego::open(path) {
            Ok(policy) => Ok((id.clone(), policy)),
            Err(error) => Err(Error::invalid(format!("policies.{id}: {error}"))),
        };
        let files = settings.policies.iter().map(open).collect::<Result<_, _>>()?;
        database.migrate(&SCHEMA).await?;
        Ok(Self {
            database: database.clone(),
            settings: Arc::new(settings),
            clock: Arc::new(SystemClock::default()),
            files: Arc::new(files),
            compiled: Arc::default(),
            guesses: Arc::default(),
        })
    }

    /// Tells the time by another clock.
    #[must_use]
    pub fn with_clock(self, clock: impl Clock) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// The Iron Book API. Every route needs one of the API keys in the settings.
    pub fn router<S>(&self) -> Router<S> {
        routes::all(self).with_state(self.clone())
    }

    fn now(&self) -> i64 {
        self.clock.now().unix().cast_signed()
    }
}

impl fmt::Debug for PolicyService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PolicyService").field("settings", &self.settings).finish_non_exhaustive()
    }
}

fn sha256(text: &str) -> String {
    hex::encode(digest(&SHA256, text.as_bytes()))
}

fn new_secret(prefix: &str) -> String {
    format!("{prefix}_{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

/// Checks a short text that will be stored or searched for.
fn label<'a>(name: &str, text: &'a str) -> Result<&'a str, Error> {
    if text.is_empty() || text.len() > 2048 || text.contains(char::is_control) {
        return Err(Error::invalid(format!("`{name}` must be one line of 1 to 2048 bytes")));
    }
    Ok(text)
}
