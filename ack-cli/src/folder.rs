//! The user's identity on disk: the library's key folder, and the DID that goes with it.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use ack_axum::proto::{Algorithm, Did, PrivateKey};
use ack_axum::store::MemoryStore;
use ack_axum::{AgentBuilder, KeyFolder};
use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::files::{self, Draft};
use crate::output;

const PROFILE: &str = "identity.json";
pub(crate) const STORE: &str = "store.redb";
pub(crate) const STORE_LOCK: &str = "store.lock";
const VERSION: u32 = 1;

/// A folder under the command's own, which only its owner can enter.
pub(crate) fn home(name: &str) -> Result<PathBuf, Failure> {
    let named = std::env::var_os("ACK_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let home = named.or_else(|| Some(std::env::home_dir()?.join(".ack")));
    Ok(home.ok_or_else(|| Failure::usage("there is no home folder; set ACK_HOME"))?.join(name))
}

pub(crate) fn create(dir: &Path) -> Result<(), Failure> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(dir).map_err(|cause| Failure::file(dir, cause))
}

/// The folder that holds `path`.
pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."))
}

#[derive(clap::Args)]
pub(crate) struct Choice {
    /// The identity's folder [default: ~/.ack/agent]
    #[arg(long, global = true, env = "ACK_AGENT", value_name = "DIR", display_order = 99)]
    agent: Option<PathBuf>,
}

impl Choice {
    pub(crate) fn folder(&self) -> Result<Folder, Failure> {
        let dir = self.agent.clone().map_or_else(|| home("agent"), Ok)?;
        Ok(Folder { dir, is_default: self.agent.is_none() })
    }
}

/// What a server says in its code, and the command has to remember.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Profile {
    version: u32,
    pub(crate) did: Option<Did>,
    pub(crate) controller: Option<Did>,
}

impl Profile {
    pub(crate) fn apply(&self, builder: AgentBuilder) -> AgentBuilder {
        let builder = self.did.iter().cloned().fold(builder, AgentBuilder::did);
        self.controller.iter().cloned().fold(builder, AgentBuilder::controller)
    }
}

pub(crate) struct Folder {
    pub(crate) dir: PathBuf,
    is_default: bool,
}

impl Folder {
    pub(crate) fn at(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), is_default: false }
    }

    pub(crate) fn has_store(&self) -> bool {
        self.dir.join(STORE).symlink_metadata().is_ok()
    }

    pub(crate) fn has_profile(&self) -> bool {
        self.dir.join(PROFILE).symlink_metadata().is_ok()
    }

    pub(crate) fn has_keys(&self) -> bool {
        self.dir.join("keys.json").symlink_metadata().is_ok()
    }

    /// Makes the default identity on first use. A folder that was named may be a slip of the hand.
    pub(crate) fn ensure(&self) -> Result<(), Failure> {
        if self.is_default && !self.has_keys() {
            let _turn = self.take_turn()?;
            if !self.has_keys() {
                let key = PrivateKey::generate(Algorithm::EdDsa)?;
                let did = key.public_key().to_did_key();
                KeyFolder::create(&self.dir, key)?;
                output::note(format_args!("made the identity {did} in {}", self.dir.display()));
            }
        }
        self.keys().map(drop)
    }

    pub(crate) fn keys(&self) -> Result<KeyFolder, Failure> {
        if !self.has_keys() {
            return Err(Failure::file(&self.dir, "no identity is there; see `ack identity new`"));
        }
        Ok(KeyFolder::open(&self.dir)?)
    }

    /// Waits until no other run of the command changes the identity. The file is the lock.
    pub(crate) fn take_turn(&self) -> Result<File, Failure> {
        create(&self.dir)?;
        let path = self.dir.join("command.lock");
        let lock = || -> std::io::Result<_> {
            let file = File::create(&path)?;
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                output::note("waiting for another run of ack with this identity");
            }
            file.lock().map(|()| file)
        };
        lock().map_err(|cause| Failure::file(&path, cause))
    }

    pub(crate) fn profile(&self) -> Result<Profile, Failure> {
        let path = self.dir.join(PROFILE);
        if !self.has_profile() {
            return Ok(Profile::default());
        }
        match serde_json::from_str(&files::text(&path)?) {
            Ok(profile @ Profile { version: VERSION, .. }) => Ok(profile),
            Ok(_) => Err(Failure::file(&path, "this release reads only `version` 1")),
            Err(cause) => Err(Failure::file(&path, cause)),
        }
    }

    pub(crate) fn set_profile(&self, profile: Profile) -> Result<(), Failure> {
        let json = serde_json::json!(Profile { version: VERSION, ..profile });
        Draft::new(&self.dir.join(PROFILE))?.finish(&format!("{json:#}"))
    }

    /// Has commands act as the server that runs from the folder, unless it names a DID already.
    /// A folder that is read-only does not stop the server.
    pub(crate) fn note_did(&self, did: &Did) {
        let note = || -> Result<Did, Failure> {
            if let Some(noted) = self.profile()?.did {
                return Ok(noted);
            }
            let (_turn, mut profile) = (self.take_turn()?, self.profile()?);
            let noted = profile.did.get_or_insert_with(|| did.clone()).clone();
            self.set_profile(profile).map(|()| noted)
        };
        let cause = match note() {
            Ok(noted) if noted == *did => return,
            Ok(noted) => format!("it names {noted}; see `ack identity set --did`"),
            Err(failure) => failure.message,
        };
        tracing::warn!(cause, "commands on the key's folder will not act as this server");
    }

    /// The agent with its store, which other runs of the command can be using.
    pub(crate) fn with_store(&self) -> Result<AgentBuilder, Failure> {
        self.keys()?;
        Ok(self.profile()?.apply(AgentBuilder::from_folder(&self.dir).share_folder()))
    }

    /// The agent without its store, so that a server can be running from the folder.
    pub(crate) fn agent(&self) -> Result<AgentBuilder, Failure> {
        Ok(self.with_store()?.store(MemoryStore::new()))
    }
}
