//! Decides by a rule of your own whether a caller may do what it asks.
//!
//! Once the identity layer knows who is calling, [`PolicyLayer`] describes the request as a
//! [`PolicyInput`] and asks a [`Policy`]. That is a closure, a type of your own, or with the
//! feature `rego` a file in the language Rego. A denial is a 403 with the policy's reason.
//!
//! # Example
//!
//! ```
//! use ack_tower::policy::{Decision, PolicyInput, PolicyLayer};
//! use ack_tower::{AckIdLayer, Agent, Trust, client::Client};
//! # use ack_tower::proto::{Algorithm, PrivateKey};
//! # async fn report(_: http::Request<ack_tower::Body>) -> Result<http::Response<ack_tower::Body>, ack_tower::Refusal> {
//! #     Ok(http::Response::new(ack_tower::Body::from("the report")))
//! # }
//!
//! # #[tokio::main] async fn main() -> Result<(), ack_tower::BoxError> {
//! # let new_key = || PrivateKey::generate(Algorithm::EdDsa);
//! # let caller = Agent::builder(new_key()?).build()?;
//! let server = Agent::builder(new_key()?).origin("https://api.example.com").build()?;
//! let read_only = PolicyLayer::new(&server, |input: &PolicyInput| match input.action() {
//!     "GET" => Decision::allow(),
//!     _ => Decision::deny("agents may only read"),
//! });
//! let app = tower::ServiceBuilder::new()
//!     .layer(AckIdLayer::new(&server, Trust::any()))
//!     .layer(read_only)
//!     .service_fn(report);
//!
//! let client = Client::builder(&caller).transport(app).build()?;
//! assert_eq!(client.get("https://api.example.com/report").send().await?.status(), 200);
//! assert_eq!(client.post("https://api.example.com/report").send().await?.status(), 403);
//! # Ok(()) }
//! ```
//!
//! # Iron Book
//!
//! Iron Book is a vendor's policy service for agents. In its extension to the Agent2Agent protocol
//! (A2A), each message brings a one-shot token, which is good for one decision of that service.
//! [`IronBookClientLayer`] adds the token at the caller, and [`IronBookLayer`] has it judged at the
//! server. The feature `ironbook` adds `IronBookApi`, which reaches the service over HTTP.

mod allowed;
mod common;
mod decision;
mod input;
pub(crate) mod ironbook;
mod layer;
#[cfg(feature = "rego")]
mod rego;
mod target;

pub use allowed::Allowed;
pub use decision::{Decision, Policy};
pub use input::PolicyInput;
#[cfg(feature = "ironbook")]
pub use ironbook::api::{IronBookApi, IronBookError};
pub use ironbook::book::{DecisionRequest, IronBook, NewAgent, Registration, TokenRequest};
pub use ironbook::client::{IronBookClient, IronBookClientLayer};
pub use ironbook::layer::{IronBookCheck, IronBookLayer};
pub use layer::{PolicyCheck, PolicyLayer};
#[cfg(feature = "rego")]
pub use rego::Rego;
pub use target::plain_path;
