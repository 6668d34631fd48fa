//! A disk that is full, fails or is slow.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use redb::backends::FileBackend;
use redb::{BackendError, Database, StorageBackend};
use tempfile::TempDir;

use super::tests::{NOW, assert_holds_the_fixture, fixture, holding, key, life, once};
use super::*;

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

fn writer_on_faulty_disk(access: Access) -> (Writer, Arc<Faults>, TempDir) {
    let (dir, faults) = (holding(&fixture()), Arc::<Faults>::default());
    let (path, shared) = (dir.path().join("store.redb"), faults.clone());
    let open = move || {
        let file = File::options().read(true).write(true).open(&path).unwrap();
        let disk = FaultyDisk(FileBackend::new(file), shared.clone());
        Database::builder().create_with_backend(disk).map_err(|e| Error::invalid(e.to_string()))
    };
    (Writer::new(Box::new(open), access).unwrap(), faults, dir)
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
    let (writer, faults, _dir) = writer_on_faulty_disk(Access::Alone);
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
        let (writer, faults, _dir) = writer_on_faulty_disk(Access::Alone);
        let store = FileStore::start(writer).unwrap();
        store.mark(key("grows the file"), life()).await.unwrap();
        faults.failing_sync.store(faults.syncs.load(SeqCst) + phase, SeqCst);
        assert!(store.claim(&once("new")).await.is_err());
        wait_until_open(&store).await;
        assert_eq!(store.claim(&once("new")).await.unwrap(), Claimed::Granted);
        assert_eq!(store.claim(&once("new")).await.unwrap(), Claimed::Exhausted);
    }
}

#[tokio::test]
async fn a_shared_store_repeats_no_step_after_a_failed_commit() {
    let (writer, faults, _dir) = writer_on_faulty_disk(Access::Shared);
    let (store, paid) = (FileStore::start(writer).unwrap(), once("paid"));
    store.claim(&paid).await.unwrap();
    faults.full.store(true, SeqCst);
    assert!(store.give_back(&paid).await.is_err());
    faults.full.store(false, SeqCst);
    wait_until_open(&store).await;
    assert_eq!(store.claim(&once("paid")).await.unwrap(), Claimed::Exhausted);
}

#[test]
fn waiting_calls_share_a_commit_and_an_abandoned_claim_takes_nothing() {
    let (writer, faults, _dir) = writer_on_faulty_disk(Access::Alone);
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
