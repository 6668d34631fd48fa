//! Gives agents credentials, which say who owns them.
//!
//! Anybody can make a key, so a signature alone does not tell a seller who stands behind a caller.
//! A credential does: in it an [`IdentityProvider`] that the seller trusts names the agent's owner.
//!
//! The owner signs its consent with [`grant()`], and the agent trades that for a credential with
//! [`request_credential`]. [`Renewal`] keeps the credential in date, and [`revoke_credential`] ends
//! it.
//!
//! # Example
//!
//! ```
//! use ack_axum::Agent;
//! use ack_services::{Database, IdentityProvider, identity};
//! # use ack_axum::proto::{Algorithm, PrivateKey};
//!
//! # #[tokio::main] async fn main() -> Result<(), ack_axum::BoxError> {
//! # let new_key = || PrivateKey::generate(Algorithm::EdDsa);
//! # let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
//! # let origin = format!("http://{}", listener.local_addr()?);
//! # let service = Agent::builder(new_key()?).origin(&origin).allow_loopback().build()?;
//! # let owner = Agent::builder(new_key()?).allow_loopback().build()?;
//! # let agent = Agent::builder(new_key()?).allow_loopback().build()?;
//! # let seller = Agent::builder(new_key()?).allow_loopback().build()?;
//! // `service` is the agent as which the provider acts.
//! let provider = IdentityProvider::open(&service, &Database::temporary().await?).await?;
//! let app = provider.router().merge(ack_axum::well_known(&service));
//! tokio::spawn(async move { axum::serve(listener, app).await });
//!
//! let consent = identity::grant(&owner, agent.did(), service.did()).await?;
//! let credential = identity::request_credential(&agent, service.did(), &consent).await?;
//! agent.set_credential(credential.clone())?;
//!
//! // A seller who trusts the provider now learns whose agent this is.
//! let verified = seller.verify_credential(&credential, &[service.did().clone()]).await?;
//! assert_eq!(verified.controller(), owner.did());
//! # Ok(()) }
//! ```

mod client;
mod consent;
mod forgotten;
mod issuing;
mod renewal;
mod routes;

use std::sync::Arc;
use std::time::Duration;

use ack_axum::Agent;
use ack_axum::proto::{Did, StatusEncoding};
use axum::Router;
use axum::http::StatusCode;

use crate::problem::Problem;
use crate::register::Register;
use crate::{Database, Error, roster};

pub use client::{grant, named_grant, request_credential, revoke_credential};
pub use renewal::Renewal;

/// The `purpose` claim of an owner's grant, which no other token of the owner's has.
const PURPOSE: &str = "ack-controller-grant";
const GRANT_LASTS: Duration = Duration::from_secs(300);

/// Issues a controller credential once owner and agent have both proved their keys.
///
/// It vouches that the two agreed, and not for who the owner is in law. To stand for more, list
/// the owners whom you have vetted. An agent keeps its owner until that one
/// [releases](crate::account::Account::release) it, and a new credential revokes its earlier ones.
///
/// ```
/// # use ack_services::{Database, IdentityProvider};
/// # use ack_axum::{Agent, proto::{Algorithm, PrivateKey}};
/// # #[tokio::main] async fn main() -> Result<(), ack_axum::BoxError> {
/// # let agent = Agent::builder(PrivateKey::generate(Algorithm::EdDsa)?).origin("https://id.example.com").build()?;
/// # let database = Database::temporary().await?;
/// let provider = IdentityProvider::open(&agent, &database).await?;
/// let provider = provider.only_owners(["did:web:example.com".parse()?]);
/// let app = provider.router().merge(ack_axum::well_known(&agent));
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct IdentityProvider {
    register: Register,
    database: Database,
    owners: Option<Arc<[Did]>>,
    lifetime: Duration,
}

impl IdentityProvider {
    /// Issues credentials as `agent`, which must have an origin, for any owner.
    pub async fn open(agent: &Agent, database: &Database) -> Result<Self, Error> {
        let register = Register::open(agent, database, "credentials").await?;
        roster::open(database).await?;
        let (database, lifetime) = (database.clone(), Duration::from_secs(90 * 86_400));
        Ok(Self { register, database, owners: None, lifetime })
    }

    /// Serves these owners alone.
    pub fn only_owners(self, owners: impl IntoIterator<Item = Did>) -> Self {
        Self { owners: Some(owners.into_iter().collect()), ..self }
    }

    /// How long a credential lasts. 90 days by default.
    pub fn lifetime(self, lifetime: Duration) -> Self {
        Self { lifetime, ..self }
    }

    /// How status lists are written. The default is the form that the TypeScript SDK reads.
    pub fn status_encoding(mut self, encoding: StatusEncoding) -> Self {
        self.register.encoding = encoding;
        self
    }

    /// Revokes the credential with this id, its `jti`, on the provider's own account. The agent
    /// then needs a new consent of its owner's.
    pub async fn revoke(&self, id: &str) -> Result<(), Error> {
        self.revoke_as(None, id).await
    }

    fn check_served(&self, owner: &Did) -> Result<(), Problem> {
        if self.owners.as_ref().is_some_and(|owners| !owners.contains(owner)) {
            let detail = format!("{owner} is not served here");
            return Err(Problem::new(StatusCode::FORBIDDEN, "not_trusted", detail));
        }
        Ok(())
    }

    /// The routes under `/credentials`.
    pub fn router(&self) -> Router {
        routes::all(self).merge(self.register.routes())
    }
}
