//! Lost answers, late requests, restarts and a full server.

use super::proxy::Fault;
use super::*;

/// One store behind a faulty network, and another server's store beside it.
struct Fleet {
    proxy: Proxy,
    store: RedisStore,
    other: RedisStore,
    _server: Server,
}

async fn fleet() -> Fleet {
    let server = Server::start("");
    let proxy = Proxy::to(server.port);
    let store = RedisStore::builder(&proxy.url).timeout(Duration::from_secs(3)).connect().await;
    Fleet { store: store.unwrap(), other: connect(&server.url()).await, proxy, _server: server }
}

/// Takes all uses that are left of a purchase of `count`.
async fn uses_left(store: &RedisStore, count: u32) -> u32 {
    let mut left = 0;
    while left <= count && store.claim(&uses("a", count)).await.unwrap() == Granted {
        left += 1;
    }
    left
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_step_cut_off_from_its_answer_is_repeated_and_counts_once() {
    let Fleet { proxy, store, .. } = &fleet().await;
    let cut = || proxy.state().fault = Some(Fault::Cut);
    cut();
    assert!(store.mark(key("a"), life()).await.unwrap());
    cut();
    assert!(store.swap(key("a"), None, "1".into(), life()).await.unwrap());
    let (kept, failed) = (uses("a", 3), uses("a", 3));
    for claim in [&kept, &failed] {
        cut();
        assert_eq!(store.claim(claim).await.unwrap(), Granted);
    }
    cut();
    assert!(store.give_back(&failed).await.unwrap());
    assert!(proxy.state().fault.is_none());
    assert_eq!(uses_left(store, 3).await, 2);
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn after_a_lost_answer_the_payers_first_retry_works() {
    let Fleet { proxy, store, other, .. } = &fleet().await;
    proxy.state().fault = Some(Fault::LoseAnswer);
    assert!(store.claim(&uses("a", 1)).await.unwrap_err().to_string().contains("no answer"));
    assert_eq!(other.claim(&uses("a", 1)).await.unwrap(), Exhausted, "the claim did arrive");
    assert!(store.claim(&uses("a", 1)).await.is_err());
    proxy.state().down = false;
    // This may join an attempt to connect that began while the network was down.
    let _ = store.script.link.ready().await;
    assert_eq!(uses_left(store, 1).await, 1);
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_claim_whose_caller_left_is_undone_for_other_servers_too() {
    let Fleet { proxy, store, other, .. } = &fleet().await;
    proxy.state().fault = Some(Fault::LoseAnswer);
    let claim = uses("a", 1);
    tokio::select! {
        _ = store.claim(&claim) => panic!("the answer was to be lost"),
        () = eventually(async || proxy.state().down) => proxy.state().down = false,
    }
    eventually(async || other.claim(&uses("a", 1)).await.unwrap() == Granted).await;
    assert_eq!(uses_left(store, 1).await, 0);
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_claim_that_arrives_after_its_undo_takes_nothing() {
    let Fleet { proxy, store, other, .. } = &fleet().await;
    proxy.state().fault = Some(Fault::Delay);
    assert!(store.claim(&uses("a", 2)).await.is_err());
    assert_eq!(store.claim(&uses("a", 2)).await.unwrap(), Granted);
    proxy.release();
    assert_eq!(uses_left(other, 2).await, 1);
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_give_back_that_failed_is_made_later_and_only_once() {
    let Fleet { proxy, store, other, .. } = &fleet().await;
    let (kept, failed) = (uses("a", 2), uses("a", 2));
    store.claim(&kept).await.unwrap();
    store.claim(&failed).await.unwrap();
    proxy.state().fault = Some(Fault::Delay);
    assert!(store.give_back(&failed).await.is_err());
    eventually(async || other.claim(&uses("a", 2)).await.unwrap() == Granted).await;
    proxy.release();
    assert_eq!(uses_left(other, 2).await, 0);
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_step_with_a_value_is_repeated_and_counts_once() {
    let Fleet { proxy, store, other, .. } = &fleet().await;
    let (claim, write, remove) = (uses("a", 2), beside(None, Some("1")), beside(Some("1"), None));
    store.claim(&uses("a", 2)).await.unwrap();
    proxy.state().fault = Some(Fault::Cut);
    assert_eq!(store.claim_with(&claim, &write).await.unwrap(), Some(Granted));
    proxy.state().fault = Some(Fault::Cut);
    assert_eq!(store.give_back_with(&claim, &remove).await.unwrap(), Some(true));
    assert_eq!(other.give_back_with(&claim, &remove).await.unwrap(), None);
    assert_eq!(uses_left(store, 2).await, 1);
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_lost_claim_is_undone_with_its_value_unless_another_server_built_on_it() {
    for is_taken_over in [false, true] {
        let Fleet { proxy, store, other, .. } = &fleet().await;
        proxy.state().fault = Some(Fault::LoseAnswer);
        assert!(store.claim_with(&uses("a", 1), &beside(None, Some("1"))).await.is_err());
        if is_taken_over {
            assert!(other.apply(&beside(Some("1"), Some("2"))).await.unwrap());
        }
        proxy.state().down = false;
        let _ = store.script.link.ready().await;
        assert_eq!(uses_left(store, 1).await, u32::from(!is_taken_over));
        let value = other.get(key("a").beside(&[]), NOW).await.unwrap();
        assert_eq!(value, is_taken_over.then(|| "2".into()));
    }
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_restart_keeps_records_and_needs_no_new_store() {
    let mut server = Server::start("");
    let store = connect(&server.url()).await;
    assert_eq!(store.claim(&uses("spent", 1)).await.unwrap(), Granted);
    server.restart();
    assert_eq!(store.claim(&uses("spent", 1)).await.unwrap(), Exhausted);
    server.kill();
    assert!(store.claim(&uses("a", 1)).await.is_err());
    assert!(RedisStore::connect(server.url()).await.is_err());
    server.restart();
    eventually(async || store.get(key("a"), NOW).await.is_ok()).await;
    assert_eq!(uses_left(&store, 1).await, 1);
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_full_server_refuses_and_loses_nothing() {
    let server = Server::start("");
    let store = connect(&server.url()).await;
    store.mark(key("seen"), life()).await.unwrap();
    server.run::<()>("CONFIG SET maxmemory 1");
    assert!(store.claim(&uses("a", 1)).await.unwrap_err().to_string().contains("maxmemory"));
    assert!(store.mark(key("new"), life()).await.is_err());
    assert!(!store.mark(key("seen"), life()).await.unwrap());
    server.run::<()>("CONFIG SET maxmemory 0");
    assert_eq!(uses_left(&store, 1).await, 1);
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn no_claim_is_sent_while_too_many_wait_for_repair() {
    let server = Server::start("");
    let store = connect(&server.url()).await;
    for n in 0..100_000 {
        drop(store.repairs.unless_answered(ClaimStep::Undo, &uses(&n.to_string(), 1), None));
    }
    let error = store.claim(&uses("a", 1)).await.unwrap_err();
    assert!(error.to_string().contains("too many claims"), "{error}");
    assert_eq!(uses_left(&connect(&server.url()).await, 1).await, 1);
}
