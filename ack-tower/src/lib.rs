//! Agent Commerce Kit layers for any Tower service.
//!
//! [`AckIdLayer`] tells a service which agent is calling and who owns it, and [`AckPayLayer`] that
//! it has paid, exactly once. Both work for an [`Agent`]. With Axum, depend on `ack-axum`, which
//! has all of this.
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod agent;
pub mod balance;
mod body;
pub mod books;
pub mod client;
mod coding;
#[cfg(feature = "evm")]
pub mod evm;
#[cfg(any(fuzzing, test))]
#[doc(hidden)]
pub mod fuzzing;
mod gate;
pub mod grant;
pub mod id;
#[doc(hidden)]
pub mod inspect;
mod limits;
pub mod pay;
pub mod policy;
pub mod proto;
pub mod resolve;
#[cfg(feature = "books")]
pub mod sales;
#[cfg(feature = "books")]
#[doc(hidden)]
pub mod sql;
pub mod store;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
mod ways;

/// The attribute for implementing this crate's traits.
pub use async_trait::async_trait;

pub use agent::{Agent, AgentBuilder, KeyFolder, VerifiedJwt};
pub use balance::{AckMeterLayer, Meter, Rate};
pub use body::Body;
#[cfg(feature = "axum")]
pub use gate::Rejection;
pub use gate::ResponseFuture;
pub use grant::{GrantLayer, VerifiedGrant};
pub use id::{AckIdLayer, Reply, Trust, VerifiedMessage, VerifiedPeer};
pub use limits::Limits;
pub use pay::{AckPayLayer, Charge, PaidReceipt, Price};
pub use proto::error::{BoxError, Error, ErrorKind};
pub use proto::refusal::{Code, Refusal};
