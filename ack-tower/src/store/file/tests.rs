use std::fs::{self, File};
use std::io::{self, Read};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use redb::backends::FileBackend;
use redb::{BackendError, Database, ReadableDatabase, ReadableTableMetadata, StorageBackend};
use tempfile::{TempDir, tempdir};

use super::*;
use crate::store::Uses;

const NOW: Timestamp = Timestamp::from_unix(1_800_000_000);

fn key(name: impl ToString) -> Key {
    Key::new(&[&name.to_string()])
}

fn life() -> Lifetime {
    Lifetime::new(NOW, NOW + Duration::from_secs(1000))
}

fn claim(name: &str, uses: Uses, now: Timestamp) -> Claim {
    Claim::new(key(name), uses, now, 1, Lifetime::new(now, life().until()))
}

fn once(name: &str) -> Claim {
    claim(name, Uses::Count(NonZeroU32::MIN), NOW)
}

fn holding(bytes: &[u8]) -> TempDir {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("store.redb"), bytes).unwrap();
    dir
}

/// Written by release 0.1.0 at `NOW`; the test below says what it holds.
fn fixture() -> Vec<u8> {
    let mut bytes = Vec::new();
    let packed = include_bytes!("format-1.redb.gz");
    flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut bytes).unwrap();
    bytes
}

async fn assert_holds_the_fixture(store: &FileStore) {
    assert!(!store.mark(key("seen"), life()).await.unwrap());
    assert_eq!(store.get(key("value"), NOW).await.unwrap().unwrap(), "kept");
    assert_eq!(store.get(key("value"), life().until()).await.unwrap(), None);
    assert_eq!(store.claim(&once("spent")).await.unwrap(), Claimed::Exhausted);

    let given_back_once = once("returned");
    assert_eq!(store.claim(&given_back_once).await.unwrap(), Claimed::Granted);
    assert!(!store.give_back(&given_back_once).await.unwrap());

    let minute = Duration::from_secs(60);
    let pass = |now| claim("pass", Uses::Period(minute), now);
    assert_eq!(store.claim(&pass(NOW + minute / 2)).await.unwrap(), Claimed::Granted);
    assert_eq!(store.claim(&pass(NOW + minute)).await.unwrap(), Claimed::Exhausted);
}

#[tokio::test]
async fn format_1_opens_whole() {
    let dir = holding(&fixture());
    assert_holds_the_fixture(&FileStore::open(&dir).unwrap()).await;
}

#[tokio::test]
async fn one_store_holds_a_folder_until_it_is_dropped() {
    let root = tempdir().unwrap();
    let dir = root.path().join("a new/folder");
    assert!(!FileStore::exists(&dir));
    let store = FileStore::open(&dir).unwrap();
    assert!(FileStore::exists(&dir));
    assert!(store.mark(key(1), life()).await.unwrap());
    assert!(FileStore::open(&dir).unwrap_err().to_string().contains("in use"));
    drop(store);
    assert!(!FileStore::open(&dir).unwrap().mark(key(1), life()).await.unwrap());
}

#[test]
fn the_folder_stays_locked_while_the_file_is_closed() {
    let dir = tempdir().unwrap();
    let _held = Folder::lock(dir.path()).unwrap();
    assert!(FileStore::open(&dir).unwrap_err().to_string().contains("in use"));
}

#[test]
fn an_empty_short_or_foreign_file_is_refused_and_kept() {
    let whole = fixture();
    for bytes in [&[][..], b"notes", &[0; 9000], &whole[..100], &whole[..4096], &whole[..8192]] {
        let dir = holding(bytes);
        let error = FileStore::open(&dir).unwrap_err().to_string();
        assert!(error.contains("damaged") && error.contains("store.redb"), "{error}");
        assert_eq!(fs::read(dir.path().join("store.redb")).unwrap().len(), bytes.len());
    }
    let dir = tempdir().unwrap();
    Database::create(dir.path().join("store.redb")).unwrap();
    assert!(FileStore::open(&dir).unwrap_err().to_string().contains("not a store"));
}

#[tokio::test]
async fn damage_is_refused_unless_it_missed_every_record() {
    let whole = fixture();
    let mut refused = 0;
    let in_pages = (4096..whole.len()).step_by(4096).map(|page| page + 40);
    for at in (0..320).step_by(9).chain(in_pages) {
        let mut bytes = whole.clone();
        bytes[at] ^= 0x55;
        let dir = holding(&bytes);
        match FileStore::open(&dir) {
            Ok(store) => assert_holds_the_fixture(&store).await,
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 0);
}

#[test]
fn a_newer_format_is_refused() {
    let dir = holding(&fixture());
    let database = Database::open(dir.path().join("store.redb")).unwrap();
    let write = database.begin_write().unwrap();
    write.open_table(folder::META).unwrap().insert("format", 2).unwrap();
    write.commit().unwrap();
    drop(database);
    assert!(FileStore::open(&dir).unwrap_err().to_string().contains("format 2"));
}

#[tokio::test]
async fn the_file_stops_growing_under_steady_load() {
    let dir = tempdir().unwrap();
    let (store, file) = (FileStore::open(&dir).unwrap(), dir.path().join("store.redb"));
    let (minute, mut sizes) = (Duration::from_secs(60), Vec::new());
    store.mark(key("for good"), Lifetime::new(NOW, Timestamp::MAX)).await.unwrap();
    for round in 0..60 {
        let life = Lifetime::new(NOW + minute * round, NOW + minute * (round + 4));
        let marks = (0..100).map(|n| store.mark(key(round * 100 + n), life));
        assert!(join_all(marks).await.into_iter().all(Result::unwrap));
        sizes.push(fs::metadata(&file).unwrap().len());
    }
    assert!(!store.mark(key("for good"), life()).await.unwrap());
    drop(store);

    let database = Database::open(file).unwrap();
    let records = database.begin_read().unwrap().open_table(step::RECORDS).unwrap().len().unwrap();
    assert!((500..=700).contains(&records), "{records} records");
    assert!(sizes[59] <= 2 * sizes[..15].iter().max().unwrap(), "{sizes:?}");
}

/// Switches that break a disk.
#[derive(Debug, Default)]
struct Faults {
    full: AtomicBool,
    /// The sync with this number fails, though what was written before it stays.
    failing_sync: AtomicUsize,
    syncs: AtomicUsize,
}

#[derive(Debug)]
struct FaultyDisk(FileBackend, Arc<Faults>);

impl StorageBackend for FaultyDisk {
    fn len(&self) -> Result<u64, BackendError> {
        self.0.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.0.read(offset, out)
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.0.set_len(len)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        if self.1.syncs.fetch_add(1, SeqCst) + 1 == self.1.failing_sync.load(SeqCst) {
            return Err(io::Error::other("sync failed").into());
        }
        self.0.sync_data()
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        if self.1.full.load(SeqCst) {
            return Err(io::Error::from(io::ErrorKind::StorageFull).into());
        }
        self.0.write(offset, data)
    }
}

fn writer_on_faulty_disk() -> (Writer, Arc<Faults>, TempDir) {
    let (dir, faults) = (holding(&fixture()), Arc::<Faults>::default());
    let (path, shared) = (dir.path().join("store.redb"), faults.clone());
    let open = move || {
        let file = File::options().read(true).write(true).open(&path).unwrap();
        let disk = FaultyDisk(FileBackend::new(file), shared.clone());
        Database::builder().create_with_backend(disk).map_err(|e| Error::invalid(e.to_string()))
    };
    (Writer::new(Box::new(open)).unwrap(), faults, dir)
}

async fn wait_until_open(store: &FileStore) {
    for _ in 0..600 {
        if store.get(key(0), NOW).await.is_ok() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("the store did not recover");
}

#[tokio::test]
async fn a_full_disk_refuses_and_loses_nothing() {
    let (writer, faults, _dir) = writer_on_faulty_disk();
    let store = FileStore::start(writer).unwrap();
    let failed_response = once("failed");
    store.claim(&failed_response).await.unwrap();

    faults.full.store(true, SeqCst);
    assert!(store.claim(&once("new")).await.unwrap_err().to_string().contains("no storage space"));
    assert!(store.give_back(&failed_response).await.is_err());
    tokio::time::sleep(Duration::from_millis(600)).await;
    assert!(store.mark(key("new"), life()).await.is_err());

    faults.full.store(false, SeqCst);
    wait_until_open(&store).await;
    assert_eq!(store.claim(&once("new")).await.unwrap(), Claimed::Granted);
    assert_eq!(store.claim(&once("failed")).await.unwrap(), Claimed::Granted);
    assert_holds_the_fixture(&store).await;
}

#[tokio::test]
async fn a_failed_commit_that_reached_the_disk_is_undone() {
    for phase in [1, 2] {
        let (writer, faults, _dir) = writer_on_faulty_disk();
        let store = FileStore::start(writer).unwrap();
        store.mark(key("grows the file"), life()).await.unwrap();
        faults.failing_sync.store(faults.syncs.load(SeqCst) + phase, SeqCst);
        assert!(store.claim(&once("new")).await.is_err());
        wait_until_open(&store).await;
        assert_eq!(store.claim(&once("new")).await.unwrap(), Claimed::Granted);
        assert_eq!(store.claim(&once("new")).await.unwrap(), Claimed::Exhausted);
    }
}

#[test]
fn waiting_calls_share_a_commit_and_an_abandoned_claim_takes_nothing() {
    let (writer, faults, _dir) = writer_on_faulty_disk();
    let (jobs, queue) = sync_channel(QUEUE);
    let send = |claim: Claim| {
        let (reply, answer) = oneshot::channel();
        let step = Step::Claim(claim, None);
        jobs.send(Job { step, reply }).unwrap();
        answer
    };
    drop(send(once("0")));
    let answers: Vec<_> = (0..200).map(|n| send(once(&n.to_string()))).collect();
    drop(jobs);
    writer.run(&queue);
    assert!(
        answers
            .into_iter()
            .all(|answer| answer.blocking_recv().unwrap().unwrap() == Outcome::Written)
    );
    assert!(faults.syncs.load(SeqCst) < 20);
}

#[tokio::test]
async fn a_full_queue_refuses_a_claim_and_lets_a_give_back_wait() {
    use futures_util::FutureExt;

    let (jobs, queue) = sync_channel(1);
    let (store, claim) = (FileStore { jobs, _thread: JoinOnDrop(None) }, once("paid"));
    assert!(store.mark(key("first"), life()).now_or_never().is_none());
    assert!(store.claim(&claim).await.is_err());
    let mut giving_back = store.give_back(&claim);
    assert!((&mut giving_back).now_or_never().is_none());
    let writer = thread::spawn(move || {
        let job = queue.iter().nth(1).unwrap();
        assert!(matches!(job.step, Step::GiveBack(..)));
        job.reply.send(Ok(Outcome::Written)).unwrap();
    });
    assert!(giving_back.await.unwrap());
    writer.join().unwrap();
}
