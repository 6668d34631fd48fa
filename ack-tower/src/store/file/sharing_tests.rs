//! Several handles and several processes on one file.

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStdout, Command, Stdio};

use tempfile::tempdir;

use super::tests::{NOW, assert_holds_the_fixture, fixture, holding, key, life, once};
use super::*;
use crate::AgentBuilder;
use crate::store::check;

#[tokio::test(flavor = "multi_thread")]
async fn a_shared_store_passes_the_suite() {
    let dir = tempdir().unwrap();
    let _other = FileStore::open_shared(&dir).unwrap();
    check(FileStore::open_shared(&dir).unwrap()).await.unwrap();
}

#[tokio::test]
async fn format_1_is_shared_and_then_used_alone_again() {
    let dir = holding(&fixture());
    let [one, two] = [(); 2].map(|()| FileStore::open_shared(&dir).unwrap());
    assert_holds_the_fixture(&one).await;
    assert_eq!(one.claim(&once("new")).await.unwrap(), Claimed::Granted);
    assert_eq!(two.claim(&once("new")).await.unwrap(), Claimed::Exhausted);
    assert!(FileStore::open(&dir).unwrap_err().to_string().contains("in use"));
    drop((one, two));

    let alone = FileStore::open(&dir).unwrap();
    assert_eq!(alone.claim(&once("new")).await.unwrap(), Claimed::Exhausted);
    assert!(FileStore::open_shared(&dir).unwrap_err().to_string().contains("share_folder"));
}

#[test]
fn a_damaged_file_is_not_shared_either() {
    let dir = holding(&fixture()[..8192]);
    assert!(FileStore::open_shared(&dir).unwrap_err().to_string().contains("damaged"));
}

#[test]
fn agents_that_start_together_on_a_new_folder_get_one_key() {
    let dir = tempdir().unwrap();
    let start = || AgentBuilder::from_folder(&dir).share_folder().build().unwrap();
    let agents = thread::scope(|scope| [(); 6].map(|()| scope.spawn(start)).map(|t| t.join()));
    let agents = agents.map(Result::unwrap);
    assert!(agents.iter().all(|agent| agent.did() == agents[0].did()));
}

const FOLDER: &str = "ACK_TEST_SHARED_STORE";

async fn count(store: &FileStore) -> (Option<Bytes>, u64) {
    let stored = store.get(key("count"), NOW).await.unwrap();
    let count = stored.as_deref().map_or(0, |bytes| u64::from_be_bytes(bytes.try_into().unwrap()));
    (stored, count)
}

/// Raises a count, and prints each number that it was the one to write.
async fn count_up(store: FileStore) {
    for _ in 0..2000 {
        let (stored, count) = count(&store).await;
        let next = Bytes::copy_from_slice(&(count + 1).to_be_bytes());
        if store.swap(key("count"), stored, next, life()).await.unwrap() {
            println!("\nwrote {}", count + 1);
        }
    }
}

struct Counter(Child, std::io::Lines<BufReader<ChildStdout>>);

impl Counter {
    fn start(dir: &Path) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["processes_share_a_store_and_outlive_each_other", "--nocapture"]);
        let mut child = command.env(FOLDER, dir).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self(child, lines)
    }

    fn written(&mut self) -> impl Iterator<Item = u64> {
        self.1.by_ref().filter_map(|line| line.unwrap().strip_prefix("wrote ")?.parse().ok())
    }
}

#[tokio::test]
async fn processes_share_a_store_and_outlive_each_other() {
    if let Some(dir) = std::env::var_os(FOLDER) {
        return count_up(FileStore::open_shared(dir).unwrap()).await;
    }
    let (dir, kills) = (tempdir().unwrap(), 12);
    let mut written = Vec::new();
    let mut counters = Vec::from_iter((0..3).map(|_| Counter::start(dir.path())));
    for round in 0..kills {
        let mut counter = counters.remove(0);
        written.push(counter.written().next().expect("a process could not write"));
        counter.0.kill().unwrap();
        assert_ne!(counter.0.wait().unwrap().code(), Some(101), "a process failed");
        written.extend(counter.written());
        counters.extend((round + 3 < kills).then(|| Counter::start(dir.path())));
    }

    written.sort_unstable();
    assert!(written.windows(2).all(|pair| pair[0] < pair[1]), "a number was written twice");
    let (_, count) = count(&FileStore::open(&dir).unwrap()).await;
    assert!(count >= written[written.len() - 1], "a write was lost");
    assert!(count <= (written.len() + kills) as u64, "a kill cuts off one answer at most");
}
