//! What an owner lets its agent do, where, and until when.
//!
//! An owner signs a [`NewGrant`], and its agent sends the [`Grant`] with each request. A server
//! pins the [`Owners`] whose grants count, and a [`GrantLayer`] asks for a scope. Grants follow a
//! draft of ACK's second version, so what travels may still change.
//!
//! ```
//! # use ack_tower::{Agent, proto::{Algorithm, PrivateKey}};
//! use ack_tower::grant::{GrantLayer, Owner, Owners};
//!
//! # let folder = tempfile::tempdir()?;
//! # let acmes_key = PrivateKey::generate(Algorithm::EdDsa)?.public_key().clone();
//! let agent = Agent::open("https://shop.example", &folder)?;
//! let owners = Owners::new();
//! owners.pin(Owner::new("did:web:acme.example".parse()?, acmes_key)?);
//! let layer = GrantLayer::new(&agent, &owners).scope("orders:create");
//! # Ok::<(), ack_tower::BoxError>(())
//! ```

mod check;
mod layer;
mod owner;
mod owners;
mod revocations;
mod rules;
mod verified;

pub use crate::proto::grant::{Constraint, Finding, Grant, Link, NewGrant, RevocationList};
pub use layer::{GrantCheck, GrantLayer, SingleUse, SingleUseLayer};
pub use owner::Owner;
pub use owners::Owners;
pub use verified::VerifiedGrant;

#[doc(hidden)]
pub use crate::proto::grant::Allowance;
