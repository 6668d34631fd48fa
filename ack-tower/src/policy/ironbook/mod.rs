//! The Iron Book extension of A2A, and the API behind it.

mod activation;
#[cfg(feature = "ironbook")]
pub(super) mod api;
pub(super) mod book;
pub(super) mod client;
pub(super) mod fields;
pub(super) mod grpc;
pub(super) mod layer;
pub(crate) mod protobuf;

const URI: &str = "https://github.com/identitymachines/ironbook-a2a-extension/v1";
