//! An agent's keys and credential on disk.

use std::fmt::Display;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use tempfile::NamedTempFile;
use zeroize::Zeroizing;

use crate::proto::{Algorithm, ControllerCredential, PrivateKey, PublicKey, Token};
use crate::store::FileStore;
use crate::{Error, ErrorKind};

const KEYS: &str = "keys.json";
const CREDENTIAL: &str = "credential.jwt";
const VERSION: u64 = 1;

/// The folder that [`Agent::open`](crate::Agent::open) uses: `keys.json`, which only its owner can
/// read, `credential.jwt` if the agent has one, and the store.
///
/// A rotation has three steps, with time between them for peers to catch up. After each, restart
/// the agent or call [`Agent::reload`](crate::Agent::reload).
///
/// ```
/// # use ack_tower::KeyFolder;
/// # use ack_tower::proto::{Algorithm, PrivateKey};
/// # let dir = tempfile::tempdir()?;
/// let mut folder = KeyFolder::create(&dir, PrivateKey::generate(Algorithm::EdDsa)?)?;
/// folder.stage(PrivateKey::generate(Algorithm::Es256)?)?; // published, not yet used
/// folder.promote()?; // signs; the old key stays published
/// folder.retire()?; // the old key is gone
/// assert!(folder.other_keys().is_empty());
/// # Ok::<(), ack_tower::BoxError>(())
/// ```
#[derive(Debug, Clone)]
pub struct KeyFolder {
    dir: PathBuf,
    signing: PrivateKey,
    staged: Option<PrivateKey>,
    former: Vec<PublicKey>,
}

#[derive(Deserialize)]
struct Stored {
    signing: Value,
    staged: Option<Value>,
    #[serde(default)]
    former: Vec<Value>,
}

impl KeyFolder {
    /// Makes the folder, with `key` and an empty store. It never replaces a key.
    pub fn create(dir: impl AsRef<Path>, key: PrivateKey) -> Result<Self, Error> {
        let dir = dir.as_ref().to_owned();
        if has_keys(&dir) {
            return Err(failure(&dir.join(KEYS), "it already holds a key"));
        }
        // The store comes first, so keys without a store always mean that the store was lost.
        FileStore::create(&dir)?;
        let folder = Self { dir, signing: key, staged: None, former: Vec::new() };
        write(&folder.dir, KEYS, &folder.to_text(), false)?;
        Ok(folder)
    }

    /// Reads the keys of a folder. The agent may be running.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, Error> {
        let (dir, file) = (dir.as_ref().to_owned(), dir.as_ref().join(KEYS));
        let wrong = |why: &dyn Display| failure(&file, why);
        let text = Zeroizing::new(fs::read_to_string(&file).map_err(|cause| wrong(&cause))?);
        let json: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|cause| wrong(&format_args!("it is not JSON: {cause}")))?;
        if json["version"] != VERSION {
            return Err(wrong(&format_args!("this release reads only `version` {VERSION}")));
        }
        // serde's message could quote a secret.
        let stored = Stored::deserialize(json).map_err(|_| wrong(&"it is not a file of keys"))?;
        let private = |jwk: Value| PrivateKey::from_jwk(&Zeroizing::new(jwk.to_string()));
        let read = || -> Result<_, Error> {
            Ok(Self {
                dir,
                signing: private(stored.signing)?,
                staged: stored.staged.map(private).transpose()?,
                former: stored.former.iter().map(PublicKey::from_jwk).collect::<Result<_, _>>()?,
            })
        };
        read().map_err(|cause| wrong(&cause))
    }

    pub(super) fn open_or_create(dir: &Path) -> Result<Self, Error> {
        if has_keys(dir) {
            return Self::open(dir);
        }
        // Of several processes that start together, one writes the key.
        Self::create(dir, PrivateKey::generate(Algorithm::EdDsa)?)
            .or_else(|error| if has_keys(dir) { Self::open(dir) } else { Err(error) })
    }

    pub(super) fn check_store(&self) -> Result<(), Error> {
        if FileStore::exists(&self.dir) {
            return Ok(());
        }
        let detail = format!(
            "{} has keys and no store; an empty one would let spent receipts work again, so \
             restore it, or make one on purpose with `FileStore::open`",
            self.dir.display()
        );
        Err(Error::new(ErrorKind::Store, detail))
    }

    /// The key that signs.
    pub fn signer(&self) -> PrivateKey {
        self.signing.clone()
    }

    /// The keys that are published beside it: a staged one, and former ones.
    pub fn other_keys(&self) -> Vec<PublicKey> {
        self.staged.iter().map(PrivateKey::public_key).chain(&self.former).cloned().collect()
    }

    /// Publishes the next key.
    pub fn stage(&mut self, key: PrivateKey) -> Result<(), Error> {
        self.change(|keys| match keys.staged.replace(key) {
            None => Ok(()),
            Some(_) => Err(Error::invalid("a key is already staged; promote it first")),
        })
    }

    /// Signs with the staged key. The old key stays published, and its secret is erased.
    pub fn promote(&mut self) -> Result<(), Error> {
        self.change(|keys| {
            let staged = keys.staged.take().ok_or_else(|| Error::invalid("no key is staged"))?;
            keys.former.insert(0, keys.signing.public_key().clone());
            keys.signing = staged;
            Ok(())
        })
    }

    /// Stops publishing former keys. What they signed no longer verifies, paid passes included;
    /// [`Agent::set_keys`](crate::Agent::set_keys) says how long to wait.
    pub fn retire(&mut self) -> Result<(), Error> {
        self.change(|keys| {
            keys.former.clear();
            Ok(())
        })
    }

    /// The controller credential, if the folder has one.
    pub fn credential(&self) -> Result<Option<Token>, Error> {
        let file = self.dir.join(CREDENTIAL);
        match fs::read_to_string(&file) {
            Ok(text) => {
                match ControllerCredential::parse(Token::new(text.trim_start_matches('\u{feff}'))) {
                    Ok((_, jwt)) => Ok(Some(jwt.token)),
                    Err(refusal) => Err(failure(&file, refusal.detail())),
                }
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(failure(&file, cause)),
        }
    }

    /// Stores a controller credential.
    pub fn set_credential(&self, credential: &Token) -> Result<(), Error> {
        ControllerCredential::parse(credential.clone())?;
        write(&self.dir, CREDENTIAL, &format!("{}\n", credential.as_str()), true)
    }

    /// Starts from what is on disk, which another handle may have changed.
    fn change(&mut self, edit: impl FnOnce(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        let mut next = Self::open(&self.dir)?;
        edit(&mut next)?;
        write(&next.dir, KEYS, &next.to_text(), true)?;
        *self = next;
        Ok(())
    }

    fn to_text(&self) -> Zeroizing<String> {
        let signing = Zeroizing::new(self.signing.to_jwk());
        let staged = Zeroizing::new(self.staged.as_ref().map_or("null".into(), PrivateKey::to_jwk));
        let former: Value = self.former.iter().map(PublicKey::to_jwk).collect();
        Zeroizing::new(format!(
            "{{\n  \"version\": {VERSION},\n  \"signing\": {},\n  \"staged\": {},\n  \"former\": {former}\n}}\n",
            *signing, *staged,
        ))
    }
}

fn has_keys(dir: &Path) -> bool {
    !fs::symlink_metadata(dir.join(KEYS)).is_err_and(|e| e.kind() == io::ErrorKind::NotFound)
}

/// Writes a file whole or not at all. A temporary file is made with mode 0600.
fn write(dir: &Path, name: &str, text: &str, replace: bool) -> Result<(), Error> {
    let file = dir.join(name);
    let write = || -> io::Result<()> {
        let mut draft = NamedTempFile::new_in(dir)?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        if replace { draft.persist(&file) } else { draft.persist_noclobber(&file) }?;
        #[cfg(unix)]
        fs::File::open(dir)?.sync_all()?;
        Ok(())
    };
    write().map_err(|cause| failure(&file, cause))
}

fn failure(file: &Path, cause: impl Display) -> Error {
    Error::new(ErrorKind::Io, format!("cannot use {}: {cause}", file.display()))
}
