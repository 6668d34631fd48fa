//! Lets an agent do at a server only what its owner has allowed.
//!
//! A grant is an owner's signed statement of what its agent may do, at which server, and until
//! when. What it allows are scopes: words that the server chooses, such as `orders:create`.
//!
//! The owner signs a [`NewGrant`], and its agent sends the [`Grant`] with each request. The server
//! pins the [`Owners`] whose grants count, which means that it lists them with their public keys. A
//! [`GrantLayer`] then asks for a scope, and gives the handler a [`VerifiedGrant`]. Grants follow a
//! draft of ACK's second version, so what travels may still change.
//!
//! # Example
//!
//! ```
//! use ack_tower::grant::{GrantLayer, NewGrant, Owner, Owners};
//! use ack_tower::{Agent, client::Client};
//! # use ack_tower::proto::{Algorithm, PrivateKey};
//! # async fn order(_: http::Request<ack_tower::Body>) -> Result<http::Response<ack_tower::Body>, ack_tower::Refusal> {
//! #     Ok(http::Response::new(ack_tower::Body::from("ordered")))
//! # }
//!
//! # #[tokio::main] async fn main() -> Result<(), ack_tower::BoxError> {
//! # let new_key = || PrivateKey::generate(Algorithm::EdDsa);
//! # let (owners_key, agents_key) = (new_key()?, new_key()?);
//! let owner = Agent::builder(owners_key.clone()).build()?;
//! let agent = Agent::builder(agents_key.clone()).build()?;
//!
//! // The shop takes orders from the agents of one owner.
//! let shop = Agent::builder(new_key()?).origin("https://shop.example").build()?;
//! let owners = Owners::new();
//! owners.pin(Owner::new(owner.did().clone(), owners_key.public_key().clone())?);
//! let granted = GrantLayer::new(&shop, &owners).scope("orders:create");
//! let app = tower::ServiceBuilder::new().layer(granted).service_fn(order);
//!
//! let client = Client::builder(&agent).transport(app).build()?;
//! assert_eq!(client.post("https://shop.example/orders").send().await?.status(), 403);
//!
//! // The owner allows it, and the agent shows the grant from then on.
//! let terms = NewGrant::to(agent.did(), agents_key.public_key())
//!     .audience("https://shop.example")
//!     .scope("orders:create");
//! agent.hold_grant(owner.issue_grant(&terms).await?)?;
//! assert_eq!(client.post("https://shop.example/orders").send().await?.status(), 200);
//! # Ok(()) }
//! ```
//!
//! A grant can also be an [intermediate](NewGrant::intermediate), under which its holder signs
//! narrower grants for others. Each signed step from the owner down is a [`Link`].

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
