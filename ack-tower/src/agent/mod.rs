//! One party: its DID and keys, and what it needs to judge others.

mod builder;
mod folder;
mod grant;
mod held;
mod identity;
mod issue;
mod key_directory;
mod origin;
mod record;
mod verify;
mod worker;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once, PoisonError, RwLock};

use crate::body::Reader;
use crate::books::Books;
use crate::proto::freshness::Window;
use crate::proto::{Clock, Did, DidDocument, PublicKey, Signer, Timestamp, Token};
use crate::resolve::{Directory, Fetcher, Network};
use crate::store::{Store, StoreError};
use crate::{Code, Error, Limits, Refusal};

pub use builder::AgentBuilder;
pub use folder::KeyFolder;
pub(crate) use held::Destination;
pub(crate) use identity::Identity;
pub(crate) use issue::target_of;
use origin::Origin;
pub(crate) use origin::{blame_url, sent_uri};
pub use verify::VerifiedJwt;

/// One party, whether it buys, sells or runs a service: its key, the DID that names it, and its
/// store.
///
/// Every layer and client works for an agent, so make one at start-up. Clones are cheap, and share
/// the keys, resolver, clock and store.
///
/// ```
/// # use ack_tower::Agent;
/// # let folder = tempfile::tempdir()?;
/// let agent = Agent::open("https://api.example.com", &folder)?;
/// assert_eq!(agent.did().as_str(), "did:web:api.example.com");
/// # Ok::<(), ack_tower::BoxError>(())
/// ```
#[derive(Clone)]
pub struct Agent(Arc<Shared>);

struct Shared {
    did: Did,
    origin: Option<Origin>,
    identity: RwLock<Arc<Identity>>,
    /// The key folder, and the keys that are listed beside those in it.
    folder: Option<(PathBuf, Vec<PublicKey>)>,
    clock: Arc<dyn Clock>,
    store: Arc<dyn Store>,
    books: Option<Arc<dyn Books>>,
    limits: Limits,
    reader: Reader,
    directory: Arc<Directory>,
    warned_of_memory: Once,
    parts: Mutex<http::Extensions>,
}

impl Agent {
    /// The agent that serves at `origin`, with its key and its store in the folder `dir`. Both are
    /// made on first use. Its DID is the did:web of `origin`.
    ///
    /// This blocks on the disk. For more settings, start from [`AgentBuilder::from_folder`].
    pub fn open(origin: &str, dir: impl AsRef<Path>) -> Result<Self, Error> {
        AgentBuilder::from_folder(dir).origin(origin).build()
    }

    /// Starts an agent that signs with `signer`. Unless told otherwise, its DID is the key's
    /// did:key and its store is in memory.
    pub fn builder(signer: impl Signer) -> AgentBuilder {
        AgentBuilder::from_signer(Arc::new(signer))
    }

    /// The name by which others know the agent, and look up its public keys.
    pub fn did(&self) -> &Did {
        &self.0.did
    }

    /// The public URL at which the agent serves, without a slash at the end.
    pub fn origin(&self) -> Option<&str> {
        self.0.origin.as_ref().map(Origin::as_str)
    }

    /// The DID document as it now stands: what the agent publishes of its keys and services.
    pub fn document(&self) -> DidDocument {
        self.identity().document.clone()
    }

    /// The controller credential that the agent shows.
    pub fn credential(&self) -> Option<Token> {
        self.identity().credential.clone()
    }

    /// The time by the agent's clock.
    pub fn now(&self) -> Timestamp {
        self.0.clock.now()
    }

    /// Where the agent remembers what was spent and bought.
    pub fn store(&self) -> &dyn Store {
        &*self.0.store
    }

    /// The fetcher for URLs that strangers choose.
    pub fn fetcher(&self) -> &Fetcher {
        &self.0.directory.strangers
    }

    /// The private hosts, certificate authorities and proxy that the agent was built with.
    pub fn network(&self) -> &Network {
        self.fetcher().network()
    }

    /// Reads a body whole as the layers do, within the agent's [`Limits`] on its size, its time and
    /// the memory of all bodies together. It is for a layer of your own that has to look inside.
    pub async fn read_body(
        &self,
        headers: &http::HeaderMap,
        body: crate::Body,
    ) -> Result<bytes::Bytes, Refusal> {
        self.reader().read(headers, body).await
    }

    /// Replaces the controller credential that the agent shows, as when it has been renewed.
    pub fn set_credential(&self, credential: Token) -> Result<(), Error> {
        self.change(|profile| profile.credential = Some(credential))
    }

    /// Signs with `signer` from now on, and lists `others` beside it in the DID document.
    ///
    /// To rotate without downtime, first list the new key among `others`. Once peers' caches have
    /// run out, sign with it. Keep the old key listed for as long as anything that it signed
    /// matters: a quote for [`Limits::quote_lifetime`], [`Limits::redeemable`] and the longest
    /// period that you sell, together, and a credential until it expires.
    pub fn set_keys(
        &self,
        signer: impl Signer,
        others: impl IntoIterator<Item = PublicKey>,
    ) -> Result<(), Error> {
        let others = others.into_iter().collect();
        self.change(|profile| (profile.signer, profile.other_keys) = (Arc::new(signer), others))
    }

    /// Reads the keys and the credential again from the agent's [`KeyFolder`].
    pub fn reload(&self) -> Result<(), Error> {
        let no_folder = || Error::invalid("the agent was not opened from a folder");
        let (dir, extra_keys) = self.0.folder.as_ref().ok_or_else(no_folder)?;
        let folder = KeyFolder::open(dir)?;
        let credential = folder.credential()?;
        self.change(|profile| {
            profile.signer = Arc::new(folder.signer());
            profile.other_keys = [extra_keys.clone(), folder.other_keys()].concat();
            profile.credential = credential.or(profile.credential.take());
        })
    }

    /// Lists a service in the DID document, in place of any of that type.
    pub fn set_service(&self, kind: &str, url: &str) -> Result<(), Error> {
        self.change(|profile| profile.set_service(kind, url))
    }

    fn change(&self, edit: impl FnOnce(&mut identity::Profile)) -> Result<(), Error> {
        let mut identity = self.0.identity.write().unwrap_or_else(PoisonError::into_inner);
        let mut profile = identity.profile.clone();
        edit(&mut profile);
        *identity = Arc::new(Identity::new(self.did(), profile)?);
        Ok(())
    }

    pub(crate) fn identity(&self) -> Arc<Identity> {
        self.0.identity.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.0.limits
    }

    /// The one `T` that all layers of this agent share. It must not hold the agent.
    pub(crate) fn part<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut parts = self.0.parts.lock().unwrap_or_else(PoisonError::into_inner);
        parts.get_or_insert_default::<Arc<T>>().clone()
    }

    pub(crate) fn reader(&self) -> &Reader {
        &self.0.reader
    }

    pub(crate) fn window(&self) -> Window {
        let Limits { clock_skew, proof_lifetime, .. } = self.0.limits;
        Window { now: self.now(), skew: clock_skew, lifetime: proof_lifetime }
    }

    /// The URL that the sender of a request meant. No header has a say in it.
    pub(crate) fn target_uri(&self, head: &http::request::Parts) -> Result<String, Refusal> {
        let detail = "the server's agent has no origin; set one with `AgentBuilder::origin`";
        let origin =
            self.0.origin.as_ref().ok_or_else(|| Refusal::new(Code::Misconfigured, detail));
        Ok(origin?.target(sent_uri(head)))
    }

    /// Names the cause of a proof that fails because the server was called by another name.
    pub(crate) fn blame_host(&self, head: &http::request::Parts, refusal: Refusal) -> Refusal {
        let could_be = matches!(refusal.code(), Code::SignatureInvalid | Code::WrongAudience);
        let Some(origin) = self.0.origin.as_ref().filter(|_| could_be) else { return refusal };
        let Some(host) = origin.other_local_name(head) else { return refusal };
        let detail = format!(
            "the request was sent to {host}, and a signature counts only for the server's own URL; \
             call {} instead ({})",
            origin.as_str(),
            refusal.detail()
        );
        Refusal::new(refusal.code(), detail)
    }

    /// Refuses a credential or a receipt that is over the limit.
    pub(crate) fn check_size(&self, what: &str, token: &Token) -> Result<(), Refusal> {
        let max = self.0.limits.token_bytes;
        if token.as_str().len() > max {
            return Err(Refusal::new(Code::TooLarge, format!("the {what} is over {max} bytes")));
        }
        Ok(())
    }

    pub(crate) fn warn_if_forgetful(&self) {
        if !self.0.store.is_durable() {
            self.0.warned_of_memory.call_once(|| {
                tracing::warn!(
                    "selling on a store that a restart empties: every spent receipt will then \
                     work again; use `Agent::open` or Redis"
                );
            });
        }
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent").field("did", self.did()).finish_non_exhaustive()
    }
}

/// Logs the cause, which the caller does not get to see.
pub(crate) fn store_failed(error: StoreError) -> Refusal {
    tracing::error!(%error, "the store failed");
    Refusal::new(Code::StoreUnavailable, "the server's store is down or full; try again")
}

/// Logs the cause, which the caller does not get to see.
pub(crate) fn signer_failed(error: Error) -> Refusal {
    let cause = std::error::Error::source(&error).map(tracing::field::display);
    tracing::error!(%error, cause, "cannot sign");
    Refusal::new(Code::SignerUnavailable, "the server cannot sign its answer; try again")
}
