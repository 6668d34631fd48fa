//! The settings of an agent.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once, RwLock};

use super::identity::{Identity, Profile};
use super::origin::warn_of_address;
use super::{Agent, KeyFolder, Origin, Shared};
use crate::body::Reader;
use crate::books::Books;
use crate::proto::httpsig::bot::BotOrigin;
use crate::proto::{Clock, Did, PublicKey, Signer, SystemClock, Token};
use crate::resolve::{Directory, Network, Resolver, Transport, WebResolver};
use crate::store::{FileStore, MemoryStore, Store};
use crate::{Error, Limits};

/// The settings of an [`Agent`].
///
/// ```
/// # use ack_tower::Agent;
/// # use ack_tower::proto::{Algorithm, PrivateKey};
/// let key = PrivateKey::generate(Algorithm::EdDsa)?;
/// let agent = Agent::builder(key).origin("http://localhost:3000").allow_loopback().build()?;
/// assert_eq!(agent.did().as_str(), "did:web:localhost%3A3000");
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[must_use]
pub struct AgentBuilder {
    keys: Keys,
    other_keys: Vec<PublicKey>,
    origin: Option<String>,
    keeps_prefix: bool,
    shares_folder: bool,
    signs_as_bot: bool,
    did: Option<Did>,
    controller: Option<Did>,
    credential: Option<Token>,
    store: Option<Arc<dyn Store>>,
    books: Option<Arc<dyn Books>>,
    resolver: Arc<dyn Resolver>,
    clock: Arc<dyn Clock>,
    limits: Limits,
    network: Network,
    allows_loopback: bool,
    /// Stands in for the network in tests.
    pub(crate) transport: Option<Arc<dyn Transport>>,
}

enum Keys {
    Signer(Arc<dyn Signer>),
    Folder(PathBuf),
}

impl AgentBuilder {
    /// Starts an agent whose keys, credential and store are in a [`KeyFolder`], which
    /// [`build`](Self::build) makes if need be.
    pub fn from_folder(dir: impl AsRef<Path>) -> Self {
        Self::new(Keys::Folder(dir.as_ref().to_owned()))
    }

    pub(super) fn from_signer(signer: Arc<dyn Signer>) -> Self {
        Self::new(Keys::Signer(signer))
    }

    fn new(keys: Keys) -> Self {
        Self {
            keys,
            other_keys: Vec::new(),
            origin: None,
            keeps_prefix: false,
            shares_folder: false,
            signs_as_bot: false,
            did: None,
            controller: None,
            credential: None,
            store: None,
            books: None,
            resolver: Arc::new(WebResolver),
            clock: Arc::new(SystemClock),
            limits: Limits::default(),
            network: Network::new(),
            allows_loopback: false,
            transport: None,
        }
    }

    /// The public URL at which the agent serves. Its did:web becomes the agent's DID.
    ///
    /// Signatures and quotes are checked against this URL followed by the request's path; `Host`
    /// and forwarding headers never count. If the URL has a path, a proxy is taken to remove it.
    pub fn origin(mut self, url: impl Into<String>) -> Self {
        self.origin = Some(url.into());
        self
    }

    /// Says that requests arrive with the origin's path still in front.
    pub fn keep_prefix(mut self) -> Self {
        self.keeps_prefix = true;
        self
    }

    /// Uses this DID, such as a did:pkh or a did:web that is hosted elsewhere.
    pub fn did(mut self, did: Did) -> Self {
        self.did = Some(did);
        self
    }

    /// Names the agent's owner in its DID document.
    pub fn controller(mut self, owner: Did) -> Self {
        self.controller = Some(owner);
        self
    }

    /// Shows this credential, which names the agent's owner, to those whom it calls.
    pub fn credential(mut self, credential: Token) -> Self {
        self.credential = Some(credential);
        self
    }

    /// Lists one more key in the DID document. See [`Agent::set_keys`].
    pub fn other_key(mut self, key: PublicKey) -> Self {
        self.other_keys.push(key);
        self
    }

    /// Signs requests so that verifiers of the Web Bot Auth draft accept them, as well as ACK's.
    /// The agent must be the did:web of a whole site, which serves its [`Agent::key_directory`].
    pub fn sign_as_bot(mut self) -> Self {
        self.signs_as_bot = true;
        self
    }

    /// Uses this store. All servers that act as one agent must share it.
    pub fn store(mut self, store: impl Store) -> Self {
        self.store = Some(Arc::new(store));
        self
    }

    /// Writes every sale to these [books](crate::books) before it is served. All servers that act
    /// as one agent must share them.
    pub fn books(mut self, books: impl Books) -> Self {
        self.books = Some(Arc::new(books));
        self
    }

    /// Lets other processes that say the same use the folder's store at the same time. See
    /// [`FileStore::open_shared`].
    pub fn share_folder(mut self) -> Self {
        self.shares_folder = true;
        self
    }

    /// Looks DIDs up with this resolver.
    pub fn resolver(mut self, resolver: impl Resolver) -> Self {
        self.resolver = Arc::new(resolver);
        self
    }

    /// Judges every expiry by this clock.
    pub fn clock(mut self, clock: impl Clock) -> Self {
        self.clock = Arc::new(clock);
        self
    }

    /// Uses these times and sizes.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Makes its requests, and those of its clients, with these private hosts, certificate
    /// authorities and proxy.
    pub fn network(mut self, network: Network) -> Self {
        self.network = network;
        self
    }

    /// Fetches from `localhost` and loopback addresses too, over plain HTTP. This is for
    /// development: it lets any caller make the server send a GET to its own machine.
    pub fn allow_loopback(mut self) -> Self {
        self.allows_loopback = true;
        self
    }

    /// Makes the agent. With a folder, this blocks on the disk.
    pub fn build(mut self) -> Result<Agent, Error> {
        let origin = self.origin.map(|url| Origin::new(&url, self.keeps_prefix)).transpose()?;
        let web_did = origin.as_ref().map(|origin| Did::from_url(origin.as_str()));
        let did = self.did.map(Ok).or(web_did).transpose()?;
        let (signer, folder) = match self.keys {
            Keys::Signer(signer) => (signer, None),
            Keys::Folder(dir) => {
                let folder = KeyFolder::open_or_create(&dir)?;
                if self.store.is_none() {
                    folder.check_store()?;
                    let open =
                        if self.shares_folder { FileStore::open_shared } else { FileStore::open };
                    self.store = Some(Arc::new(open(&dir)?));
                }
                let extra_keys = self.other_keys.clone();
                self.other_keys.extend(folder.other_keys());
                self.credential = self.credential.or(folder.credential()?);
                (Arc::new(folder.signer()) as Arc<dyn Signer>, Some((dir, extra_keys)))
            }
        };
        let did = did.unwrap_or_else(|| signer.public_key().to_did_key());
        warn_of_address(&did);
        let no_site = || Error::invalid("Web Bot Auth needs an origin, and one with no path");
        let bot = self.signs_as_bot.then(|| BotOrigin::of(&did).ok_or_else(no_site)).transpose()?;
        let Self { other_keys, credential, controller, clock, limits, .. } = self;
        let profile =
            Profile { signer, other_keys, credential, controller, services: Vec::new(), bot };
        let (resolver, mut network) = (self.resolver, self.network);
        network.allows_loopback = self.allows_loopback;
        Ok(Agent(Arc::new(Shared {
            identity: RwLock::new(Arc::new(Identity::new(&did, profile)?)),
            store: self.store.unwrap_or_else(|| Arc::new(MemoryStore::new())),
            books: self.books,
            reader: Reader::new(&limits),
            directory: Directory::new(resolver, clock.clone(), &limits, &network, self.transport)
                .into(),
            warned_of_memory: Once::new(),
            parts: Default::default(),
            did,
            origin,
            folder,
            clock,
            limits,
        })))
    }
}

impl fmt::Debug for AgentBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("AgentBuilder").field("did", &self.did).field("limits", &self.limits))
            .finish_non_exhaustive()
    }
}
