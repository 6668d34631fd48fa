//! Looks up the public keys of a DID, and safely fetches URLs that strangers choose.
//!
//! To check a signature, an agent needs the signer's DID document, which lists its keys. A
//! `did:key` contains its key, but `did:web:example.com` keeps its document at
//! `https://example.com/.well-known/did.json`. So any caller can make a server fetch a URL. The
//! [`Fetcher`] therefore goes only to public addresses, over HTTPS.
//!
//! The defaults suit the public internet. Give the agent a [`Network`] to allow private hosts or to
//! use a proxy, and a [`Resolver`] to look DIDs up in another way.
//!
//! # Example
//!
//! ```
//! use ack_tower::{Agent, resolve::Network};
//! # use ack_tower::proto::{Algorithm, PrivateKey};
//!
//! # #[tokio::main] async fn main() -> Result<(), ack_tower::BoxError> {
//! # let new_key = || PrivateKey::generate(Algorithm::EdDsa);
//! let agent = Agent::builder(new_key()?).network(Network::new().allow("10.20.0.0/16")?).build()?;
//!
//! // A did:key needs no network.
//! let did = new_key()?.public_key().to_did_key();
//! assert_eq!(agent.resolve(&did).await?.id(), &did);
//!
//! // `check` judges a URL without fetching it. Of private addresses, only those allowed pass.
//! assert!(agent.fetcher().check("https://10.20.3.4/did.json").is_ok());
//! assert!(agent.fetcher().check("https://10.21.3.4/did.json").is_err());
//! # Ok(()) }
//! ```

mod address;
mod cache;
pub(crate) mod clients;
mod directory;
mod dns;
mod error;
mod fetcher;
mod hosts;
mod key_directory;
mod network;
#[cfg(test)]
mod tests;
mod transport;
mod web;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use crate::Refusal;
use crate::proto::{Did, DidDocument};

pub(crate) use cache::Entry;
pub(crate) use directory::{Directory, Source, Standing};
pub use error::{FetchError, FetchErrorKind};
pub use fetcher::Fetcher;
pub use network::Network;
pub(crate) use transport::Transport;
pub use web::WebResolver;

/// How many fetches one fetcher makes at a time.
const AT_ONCE: usize = 64;

/// How long a failed lookup is remembered, and so how long callers are told to wait.
pub(crate) const FAILURE_LASTS: Duration = Duration::from_secs(2);

/// Looks up the document of a DID. The default is [`WebResolver`].
///
/// The agent caches the answers, limits their time and checks their `id`. It reads did:key,
/// did:pkh and its own DID without asking. Methods that later releases add will have a default.
///
/// ```
/// # use ack_tower::{Refusal, async_trait};
/// # use ack_tower::proto::{Did, DidDocument};
/// # use ack_tower::resolve::{Fetcher, Resolver, WebResolver};
/// /// Knows one partner without asking the network.
/// struct Pinned(DidDocument);
///
/// #[async_trait]
/// impl Resolver for Pinned {
///     async fn resolve(&self, did: &Did, fetcher: &Fetcher) -> Result<DidDocument, Refusal> {
///         if did == self.0.id() {
///             return Ok(self.0.clone());
///         }
///         WebResolver::new().resolve(did, fetcher).await
///     }
/// }
/// ```
#[async_trait]
pub trait Resolver: Send + Sync + 'static {
    /// The document of `did`. Refuse with [`DidNotFound`](crate::Code::DidNotFound) if there is
    /// none, and with [`DidUnavailable`](crate::Code::DidUnavailable) if you cannot tell. The
    /// caller sees the refusal, and may have chosen the DID.
    async fn resolve(&self, did: &Did, fetcher: &Fetcher) -> Result<DidDocument, Refusal>;
}

#[async_trait]
impl<R: Resolver + ?Sized> Resolver for Arc<R> {
    async fn resolve(&self, did: &Did, fetcher: &Fetcher) -> Result<DidDocument, Refusal> {
        (**self).resolve(did, fetcher).await
    }
}
