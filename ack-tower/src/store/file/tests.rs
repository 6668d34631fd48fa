use std::fs;
use std::io::Read;
use std::num::NonZeroU32;

use futures_util::future::join_all;
use redb::{Database, ReadableDatabase, ReadableTableMetadata};
use tempfile::{TempDir, tempdir};

use super::*;
use crate::store::Uses;

pub(super) const NOW: Timestamp = Timestamp::from_unix(1_800_000_000);

pub(super) fn key(name: impl ToString) -> Key {
    Key::new(&[&name.to_string()])
}

pub(super) fn life() -> Lifetime {
    Lifetime::new(NOW, NOW + Duration::from_secs(1000))
}

fn claim(name: &str, uses: Uses, now: Timestamp) -> Claim {
    Claim::new(key(name), uses, now, 1, Lifetime::new(now, life().until()))
}

pub(super) fn once(name: &str) -> Claim {
    claim(name, Uses::Count(NonZeroU32::MIN), NOW)
}

pub(super) fn holding(bytes: &[u8]) -> TempDir {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("store.redb"), bytes).unwrap();
    dir
}

/// Written by release 0.1.0 at `NOW`; the test below says what it holds.
pub(super) fn fixture() -> Vec<u8> {
    let mut bytes = Vec::new();
    let packed = include_bytes!("format-1.redb.gz");
    flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut bytes).unwrap();
    bytes
}

pub(super) async fn assert_holds_the_fixture(store: &FileStore) {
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
    let _held = Folder::lock(dir.path(), Access::Alone).unwrap();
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

#[tokio::test]
async fn large_values_that_are_replaced_or_removed_free_their_room() {
    let dir = tempdir().unwrap();
    let (store, large) = (FileStore::open(&dir).unwrap(), Bytes::from(vec![7; 1_200_000]));
    for n in 0..20 {
        store.put(key("replaced"), large.clone(), life()).await.unwrap();
        store.put(key(n), large.clone(), life()).await.unwrap();
        store.remove(key(n), NOW).await.unwrap();
    }
    assert_eq!(store.get(key("replaced"), NOW).await.unwrap(), Some(large));
    let size = fs::metadata(dir.path().join("store.redb")).unwrap().len();
    assert!(size < 20 << 20, "{size} bytes");
}
