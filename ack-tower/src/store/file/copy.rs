//! Copying a store that may be in use, for `ack backup`.

use std::fmt;
use std::path::Path;

use redb::{ReadTransaction, ReadableDatabase, ReadableTable};

use super::folder::{self, Access, Folder};
use super::step::RECORDS;
use crate::{Error, ErrorKind};

/// How many bytes of records go into one commit of the copy.
const COMMIT_BYTES: usize = 16 << 20;

/// A file store that is open for reading, whoever else uses it. It is no part of the stable API.
pub struct FileReader {
    // The order matters: the file closes before the folder is given up.
    database: Box<dyn ReadableDatabase + Send + Sync>,
    _folder: Option<Folder>,
}

/// The records of a file store at one moment.
pub struct FileSnapshot(ReadTransaction);

impl FileReader {
    /// Checks the whole file. It makes none.
    pub fn open(dir: &Path) -> Result<Self, Error> {
        if !folder::has_file(dir) {
            return Err(Error::new(ErrorKind::Store, format!("{} has no store", dir.display())));
        }
        // Unless a process has the folder to itself, this one shares it, and so can repair the file
        // after a crash.
        Ok(match Folder::lock(dir, Access::Shared) {
            Ok(folder) => Self { database: Box::new(folder.open()?), _folder: Some(folder) },
            Err(_) => {
                Self { database: Box::new(folder::open_beside_its_writer(dir)?), _folder: None }
            }
        })
    }

    /// The records as they are now.
    pub fn snapshot(&self) -> Result<FileSnapshot, Error> {
        self.database.begin_read().map(FileSnapshot).map_err(failed)
    }
}

impl FileSnapshot {
    /// Makes a store with these records in `dir`, which has none.
    pub fn write_to(self, dir: &Path) -> Result<(), Error> {
        let folder = Folder::lock(dir, Access::Alone)?;
        let copy = folder.open()?;
        let write = || -> Result<(), redb::Error> {
            let table = self.0.open_table(RECORDS)?;
            let mut records = table.iter()?.peekable();
            while records.peek().is_some() {
                let mut commit = copy.begin_write()?;
                commit.set_two_phase_commit(true);
                let (mut written, mut bytes) = (commit.open_table(RECORDS)?, 0);
                while let Some(record) = records.next_if(|_| bytes < COMMIT_BYTES) {
                    let (slot, record) = record?;
                    bytes += slot.value().len() + record.value().1.len();
                    written.insert(slot.value(), record.value())?;
                }
                drop(written);
                commit.commit()?;
            }
            Ok(())
        };
        write().map_err(failed)?;
        copy.close().map_err(failed)
    }
}

fn failed(cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Store, format!("cannot copy the store: {cause}"))
}

impl fmt::Debug for FileReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileReader").finish_non_exhaustive()
    }
}

impl fmt::Debug for FileSnapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileSnapshot").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::super::FileStore;
    use super::super::tests::{assert_holds_the_fixture, fixture, holding, once};
    use super::*;
    use crate::store::{Claimed, Store};

    #[tokio::test]
    async fn a_store_in_use_is_copied_as_it_stood() {
        for access in [Access::Alone, Access::Shared] {
            let (dir, copy) = (holding(&fixture()), tempfile::tempdir().unwrap());
            let store = FileStore::open_with(dir.path(), access).unwrap();
            let reader = FileReader::open(dir.path()).unwrap();
            store.claim(&once("before")).await.unwrap();
            let snapshot = reader.snapshot().unwrap();
            assert_eq!(store.claim(&once("after")).await.unwrap(), Claimed::Granted);
            snapshot.write_to(copy.path()).unwrap();

            let copy = FileStore::open(&copy).unwrap();
            assert_holds_the_fixture(&copy).await;
            assert_eq!(copy.claim(&once("before")).await.unwrap(), Claimed::Exhausted);
            assert_eq!(copy.claim(&once("after")).await.unwrap(), Claimed::Granted);
        }
    }

    #[test]
    fn a_missing_or_damaged_store_is_not_copied() {
        let empty = tempfile::tempdir().unwrap();
        assert!(FileReader::open(empty.path()).unwrap_err().to_string().contains("no store"));
        let cut = holding(&fixture()[..8192]);
        assert!(FileReader::open(cut.path()).unwrap_err().to_string().contains("damaged"));
    }
}
