//! Tests against real servers, which `tests/interop/run store` installs.

mod failover;
mod faults;
mod proxy;
mod server;

use std::num::NonZeroU32;
use std::time::Duration;

use self::proxy::Proxy;
use self::server::{Certificate, Server, eventually};
use super::*;
use crate::store::Claimed::{Exhausted, Granted};
use crate::store::{Uses, check};

const NOW: Timestamp = Timestamp::from_unix(1_800_000_000);
const PATIENT: Duration = Duration::from_secs(30);

fn key(name: &str) -> Key {
    Key::new(&[name])
}

fn life() -> Lifetime {
    Lifetime::new(NOW, NOW + Duration::from_secs(1000))
}

fn uses(name: &str, count: u32) -> Claim {
    Claim::new(key(name), Uses::Count(NonZeroU32::new(count).unwrap()), NOW, 3, life())
}

/// Changes the value beside the purchase "a".
fn beside(from: Option<&'static str>, to: Option<&'static str>) -> Swap {
    Swap::new(key("a").beside(&[]), from.map(Bytes::from), to.map(Bytes::from), life())
}

async fn connect(url: &str) -> RedisStore {
    RedisStore::builder(url).timeout(PATIENT).connect().await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a Redis server"]
async fn one_node_passes_the_suite() {
    let server = Server::start("");
    check(connect(&server.url()).await).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a Redis server"]
async fn a_cluster_passes_the_suite_and_outlives_a_node() {
    let mut nodes = Server::cluster("cluster-require-full-coverage no").await;
    let store = connect(&nodes[0].url()).await;
    assert_eq!(settings::info(&store.script.link).await.len(), 3);
    check(store.clone()).await.unwrap();
    assert!(nodes.iter().all(|node| node.run::<u32>("DBSIZE") > 0));

    let names = Vec::from_iter((0..12).map(|n| n.to_string()));
    for name in &names {
        assert_eq!(store.claim(&uses(name, 1)).await.unwrap(), Granted);
    }
    nodes[0].kill();
    let seeds = RedisStore::builder(nodes[0].url()).cluster_node(nodes[1].url());
    for store in [&store, &seeds.timeout(PATIENT).connect().await.unwrap()] {
        let mut answered = 0;
        for name in &names {
            answered += store.claim(&uses(name, 1)).await.map_or(0, |claimed| {
                assert_eq!(claimed, Exhausted);
                1
            });
        }
        assert!((1..names.len()).contains(&answered), "{answered} answers");
    }
    nodes[0].restart();
    for name in &names {
        eventually(async || store.get(key(name), NOW).await.is_ok()).await;
        assert_eq!(store.claim(&uses(name, 1)).await.unwrap(), Exhausted);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a Redis server and openssl"]
async fn tls_checks_both_sides_on_a_node_and_on_a_cluster() {
    let (ours, other) = (Certificate::new(), Certificate::new());
    let node = Server::start(&ours.settings());
    let cluster = Server::cluster(&format!("{}\ntls-cluster yes", ours.settings())).await;
    for server in [&node, &cluster[0]] {
        let plain = RedisStore::builder(format!("rediss://127.0.0.1:{}", server.tls_port));
        let plain = plain.timeout(PATIENT);
        let known = plain.clone().tls_identity(ours.read("cert.pem"), ours.read("key.pem"));
        let store = known.clone().tls_roots(ours.read("cert.pem")).connect().await;
        check(store.unwrap()).await.unwrap();

        let error = known.tls_roots(other.read("cert.pem")).connect().await.unwrap_err();
        assert!(error.to_string().contains("certificate"), "{error}");
        assert!(plain.tls_roots(ours.read("cert.pem")).connect().await.is_err());
    }
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_user_with_the_documented_rights_works_and_no_password_shows() {
    let server = Server::start("");
    server.run::<()>("ACL SETUSER agent on >hunter2/@ ~shop:* +eval +evalsha +get +set");
    let url = |password| format!("redis://agent:{password}@127.0.0.1:{}", server.port);
    let builder = |password| RedisStore::builder(url(password)).timeout(PATIENT);

    let store = builder("hunter2%2F%40").prefix("shop:").connect().await.unwrap();
    assert_eq!(store.claim(&uses("a", 1)).await.unwrap(), Granted);
    store.remove(key("a"), NOW).await.unwrap();
    let wrong_password = builder("hunter2").prefix("shop:").connect().await.unwrap_err();
    let wrong_prefix = builder("hunter2%2F%40").connect().await.unwrap_err();
    assert!(wrong_password.to_string().contains("WRONGPASS"), "{wrong_password}");
    assert!(!format!("{store:?} {wrong_password:?} {wrong_prefix:?}").contains("hunter2"));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a Redis server"]
async fn the_documented_rights_are_enough_for_a_cluster_and_for_another_database() {
    const USER: &str =
        "ACL SETUSER agent on >secret ~ack:* +eval +evalsha +get +set +info +config|get";
    let (cluster, node) = (Server::cluster("").await, Server::start(""));
    cluster.iter().for_each(|node| node.run::<()>(&format!("{USER} +cluster|slots")));
    node.run::<()>(&format!("{USER} +select"));
    for (port, database, primaries) in [(cluster[0].port, 0, 3), (node.port, 1, 1)] {
        let store = connect(&format!("redis://agent:secret@127.0.0.1:{port}/{database}")).await;
        assert_eq!(settings::info(&store.script.link).await.len(), primaries);
        for name in ["a", "b", "c", "d", "e", "f"] {
            assert_eq!(store.claim(&uses(name, 1)).await.unwrap(), Granted);
        }
    }
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn each_step_is_one_round_trip_and_every_key_expires() {
    let server = Server::start("");
    let proxy = Proxy::to(server.port);
    let (store, claim) = (connect(&proxy.url).await, uses("a", 1));
    proxy.state().requests = 0;
    store.mark(key("a"), life()).await.unwrap();
    store.put(key("a"), "1".into(), life()).await.unwrap();
    store.swap(key("a"), Some("1".into()), "2".into(), life()).await.unwrap();
    store.get(key("a"), NOW).await.unwrap();
    store.claim(&claim).await.unwrap();
    store.give_back(&claim).await.unwrap();
    assert_eq!(proxy.state().requests, 6);

    let keys: Vec<String> = server.run("KEYS *");
    assert_eq!(keys.len(), 6);
    for key in keys {
        let (ttl, is_record) = (server.run::<i64>(&format!("TTL {key}")), key.ends_with('}'));
        let least = if is_record { 1000 } else { 1 };
        assert!(key.starts_with("ack:") && (least..=1060).contains(&ttl), "{key}: {ttl}");
    }
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn a_step_with_a_large_value_is_one_round_trip_and_removal_frees_its_key() {
    let server = Server::start("");
    let proxy = Proxy::to(server.port);
    let (store, claim) = (connect(&proxy.url).await, uses("a", 1));
    proxy.state().requests = 0;
    assert_eq!(store.claim_with(&claim, &beside(None, Some("1"))).await.unwrap(), Some(Granted));
    assert_eq!(store.give_back_with(&claim, &beside(Some("1"), None)).await.unwrap(), Some(true));
    assert!(store.apply(&beside(None, None)).await.unwrap());
    store.remove(key("a"), NOW).await.unwrap();
    assert_eq!(proxy.state().requests, 4);

    let large = Bytes::from(vec![7; 1_200_000]);
    store.put(key("a"), large.clone(), life()).await.unwrap();
    assert!(store.apply(&Swap::new(key("a"), Some(large), None, life())).await.unwrap());
    eventually(async || server.run::<Vec<String>>("KEYS ack:v:*}").is_empty()).await;
}

#[tokio::test]
#[ignore = "needs a Redis server"]
async fn format_1_is_read_and_a_newer_one_is_refused() {
    let server = Server::start("");
    for line in include_str!("format-1.txt").lines() {
        server.run::<()>(line);
    }
    let store = connect(&server.url()).await;
    assert!(!store.mark(key("a"), life()).await.unwrap());
    assert_eq!(store.get(key("a"), NOW).await.unwrap().unwrap(), "7:kept");
    let last_use = uses("a", 3);
    assert_eq!(store.claim(&last_use).await.unwrap(), Granted);
    assert!(!store.give_back(&last_use).await.unwrap());
    assert_eq!(store.claim(&uses("a", 3)).await.unwrap(), Exhausted);

    for record in server.run::<Vec<String>>("KEYS *}") {
        server.run::<()>(&format!("SETRANGE {record} 0 2"));
    }
    assert!(store.mark(key("a"), life()).await.unwrap_err().to_string().contains("newer format"));
    assert!(store.claim(&uses("a", 9)).await.is_err());
}
