//! Locks a store's folder, and makes or opens its file.

use std::fmt::Display;
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind::{AlreadyExists, InvalidData, NotFound, UnexpectedEof};
use std::path::{Path, PathBuf};

use redb::{ConcurrencyMode, Database, DatabaseError, ReadOnlyDatabase};
use redb::{ReadableDatabase, TableDefinition};
use tempfile::NamedTempFile;

use super::step::RECORDS;
use crate::{Error, ErrorKind};

const FILE: &str = "store.redb";
const LOCK: &str = "store.lock";
const CACHE_BYTES: usize = 64 << 20;

/// Holds the version under the key `format`. Every format keeps this table.
pub(super) const META: TableDefinition<&str, u64> = TableDefinition::new("meta");
const FORMAT: u64 = 1;

/// A process that has the folder to itself lets a backup read, where the system has the locks.
const ALONE: ConcurrencyMode = if cfg!(any(target_os = "linux", target_vendor = "apple", windows)) {
    ConcurrencyMode::SingleWriter
} else {
    ConcurrencyMode::ExclusiveWriter
};

/// Whether other processes may use a folder meanwhile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Alone,
    Shared,
}

/// A folder that stays locked, even while its file is closed after a failed write.
pub(super) struct Folder {
    file: PathBuf,
    lock: File,
    access: Access,
}

pub(super) fn has_file(dir: &Path) -> bool {
    !fs::symlink_metadata(dir.join(FILE)).is_err_and(|error| error.kind() == NotFound)
}

impl Folder {
    /// Takes the folder, and gives it an empty store if it has none.
    pub(super) fn lock(dir: &Path, access: Access) -> Result<Self, Error> {
        let file = dir.join(FILE);
        let file = std::path::absolute(&file).map_err(|cause| failure(&file, cause))?;
        let dir = file.parent().unwrap_or(dir);
        let lock = fs::create_dir_all(dir).and_then(|()| File::create(dir.join(LOCK)));
        let lock = lock.map_err(|cause| failure(&file, cause))?;
        let locked = if access == Access::Alone { lock.try_lock() } else { lock.try_lock_shared() };
        locked.map_err(|cause| match cause {
            TryLockError::WouldBlock => in_use(&file),
            TryLockError::Error(cause) => failure(&file, cause),
        })?;
        if !has_file(dir) {
            create(dir).map_err(|cause| failure(&file, cause))?;
        }
        Ok(Self { file, lock, access })
    }

    pub(super) fn open(&self) -> Result<Database, Error> {
        let mode = if self.access == Access::Shared { ConcurrencyMode::MultiWriter } else { ALONE };
        checked(&self.file, builder(mode).open(&self.file))
    }
}

/// Opens the file for reading while another process has the folder to itself.
pub(super) fn open_beside_its_writer(dir: &Path) -> Result<ReadOnlyDatabase, Error> {
    let file = dir.join(FILE);
    checked(&file, builder(ALONE).open_read_only(&file))
}

fn builder(mode: ConcurrencyMode) -> redb::Builder {
    let mut builder = Database::builder();
    builder
        .set_cache_size(CACHE_BYTES)
        .set_check_integrity_on_open(true)
        .set_concurrency_mode(mode);
    builder
}

/// The database, if it opened and is a store of our format.
fn checked<D: ReadableDatabase>(file: &Path, opened: Result<D, DatabaseError>) -> Result<D, Error> {
    let read = || -> Result<_, redb::Error> {
        let database = opened?;
        let read = database.begin_read()?;
        let format = read.open_table(META)?.get_owned("format")?.map(|format| format.value());
        if format == Some(FORMAT) {
            read.open_table(RECORDS)?;
        }
        Ok((database, format))
    };
    match read() {
        Ok((database, Some(FORMAT))) => Ok(database),
        Ok((_, Some(format))) => Err(failure(
            file,
            format!("it is in format {format} and this release reads {FORMAT}; upgrade"),
        )),
        Ok((_, None)) => Err(damaged(file, "no format version")),
        Err(redb::Error::DatabaseAlreadyOpen) => Err(in_use(file)),
        Err(redb::Error::Io(cause)) if !matches!(cause.kind(), InvalidData | UnexpectedEof) => {
            Err(failure(file, cause))
        }
        Err(cause) => Err(damaged(file, cause)),
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // Closing alone would leave the lock with a child process that is just being started.
        let _ = self.lock.unlock();
    }
}

/// The file gets its name only when it is whole, so a file that is empty or short was damaged.
fn create(dir: &Path) -> Result<(), redb::Error> {
    let draft = NamedTempFile::new_in(dir)?;
    let database = Database::create(&draft)?;
    let write = database.begin_write()?;
    write.open_table(META)?.insert("format", FORMAT)?;
    write.open_table(RECORDS)?;
    write.commit()?;
    database.close()?;
    // A process that shares the folder may have been quicker.
    if let Err(refused) = draft.persist_noclobber(dir.join(FILE))
        && refused.error.kind() != AlreadyExists
    {
        return Err(refused.error.into());
    }
    #[cfg(unix)]
    File::open(dir)?.sync_all()?;
    Ok(())
}

fn failure(file: &Path, cause: impl Display) -> Error {
    Error::new(ErrorKind::Store, format!("cannot open the store {}: {cause}", file.display()))
}

fn in_use(file: &Path) -> Error {
    let advice = "to share it, each must use `AgentBuilder::share_folder` or \
        `FileStore::open_shared`, and `ack proxy` the setting `share_folder`; \
        servers on several machines need Redis";
    failure(file, format!("it is in use, by another process or by this one; {advice}"))
}

fn damaged(file: &Path, cause: impl Display) -> Error {
    let advice = "an empty or older store would let spent receipts work again, so none was made";
    failure(file, format!("it is damaged or is not a store ({cause}); {advice}"))
}
