//! Tests a service that checks and charges its callers, with no network and no real money.
//!
//! A [`TestKit`] has an agent for your server, callers, and an issuer of credentials and receipts.
//! It runs the real protocol, so a test passes through every check that a caller's request would.
//! To let something expire, move its [`TestClock`].
//!
//! Needs the feature `testing`.
//!
//! # Example
//!
//! ```
//! use ack_tower::{AckIdLayer, Code, testing::TestKit};
//! # async fn report(_: http::Request<ack_tower::Body>) -> Result<http::Response<ack_tower::Body>, ack_tower::Refusal> {
//! #     Ok(http::Response::new(ack_tower::Body::from("the report")))
//! # }
//!
//! # #[tokio::main] async fn main() -> Result<(), ack_tower::BoxError> {
//! let kit = TestKit::new().await?;
//! let identity = AckIdLayer::new(kit.server(), kit.trust());
//! let app = tower::ServiceBuilder::new().layer(identity).service_fn(report);
//!
//! // The kit's caller has a credential that `kit.trust()` accepts.
//! let response = kit.client(app.clone())?.get(kit.url("/report")).send().await?;
//! assert_eq!(response.status(), 200);
//!
//! // A stranger has none.
//! let response = kit.client_as(&kit.stranger()?, app)?.get(kit.url("/report")).send().await?;
//! let error = response.error_for_status().await.unwrap_err();
//! assert_eq!(error.code(), Some(Code::CredentialMissing));
//! # Ok(()) }
//! ```

mod clock;
mod kit;
mod stand_ins;

pub use clock::TestClock;
pub use kit::TestKit;
