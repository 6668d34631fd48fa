//! The caller's side: signs requests, pays quotes within a budget, and speaks A2A.
//!
//! [`Client`] does all of it. [`SignLayer`] and [`PayLayer`] are its parts, for any Tower client.

mod a2a;
mod builder;
mod error;
mod handle;
mod pay;
mod request;
mod response;
mod server;
mod sign;
mod transport;

pub use a2a::{Answer, Connect, Conversation, Event, EventStream};
pub use builder::ClientBuilder;
pub use error::{ClientError, ClientErrorKind};
pub use handle::Client;
pub use pay::{Budget, Order, Pay, PayError, PayLayer, Purchase, RemoteWallet, Wallet, purchases};
pub use request::RequestBuilder;
pub use response::Response;
pub use server::ExpectedServer;
pub use sign::{Sign, SignLayer};
pub use transport::{Next, ResponseFuture};
