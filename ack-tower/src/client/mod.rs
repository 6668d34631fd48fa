//! The caller's side: signs requests, pays quotes within a budget, and speaks A2A.
//!
//! [`Client`] does all of it. [`SignLayer`] and [`PayLayer`] are its parts, for any Tower client.

mod a2a;
mod builder;
mod error;
mod fate;
mod handle;
mod marks;
mod pay;
mod purchase;
mod reading;
mod redirects;
mod request;
mod response;
mod server;
mod sign;
mod transport;

pub use a2a::{Answer, Connect, Conversation, Event, EventStream};
pub use builder::ClientBuilder;
pub use error::{ClientError, ClientErrorKind};
pub use handle::Client;
pub use marks::PayAgain;
pub use pay::{Budget, Pay, PayLayer, RemoteWallet, purchase_count, purchases};
pub use purchase::Purchase;
pub use request::RequestBuilder;
pub use response::Response;
pub use server::ExpectedServer;
pub use sign::{Sign, SignLayer};
pub use transport::{Next, ResponseFuture};

pub use crate::ways::ack::wallet::Wallet;
#[cfg(any(feature = "x402", feature = "mpp"))]
pub use crate::ways::eip3009::wallet::EvmWallet;
pub use crate::ways::order::{Order, PayError};
