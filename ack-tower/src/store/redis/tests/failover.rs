//! Replicas, and servers that forbid commands. `tests/interop/store/crashes.mjs` has Sentinel.

use super::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a Redis server"]
async fn a_primary_that_became_a_replica_is_left() {
    let (old, other) = (Server::start(""), Server::start(""));
    let store = connect(&old.url()).await;
    let id = async || store.script.link.send::<u64>(redis::cmd("CLIENT").arg("ID")).await.unwrap();
    let before = id().await;
    old.run::<()>(&format!("REPLICAOF 127.0.0.1 {}", other.port));
    store.mark(key("a"), life()).await.unwrap_err();
    assert_ne!(id().await, before);
}

#[test]
fn redis_6_says_readonly_inside_a_scripts_error() {
    let said = b"-ERR Error running script (call to f_0): @user_script:1: @user_script: 1: \
        -READONLY You can't write against a read only replica.\r\n";
    let error = redis::parse_redis_value(said).unwrap().extract_error().unwrap_err();
    assert!(link::is_demoted(&error));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a Redis server"]
async fn with_wait_a_change_counts_only_once_a_replica_has_it() {
    let primary = Server::start("");
    primary.run::<()>("ACL SETUSER agent on >a ~ack:* +eval +evalsha +get +set +wait");
    let url = format!("redis://agent:a@127.0.0.1:{}?wait=1", primary.port);
    let store = RedisStore::connect(url).await.unwrap();
    let error = store.claim(&uses("a", 1)).await.unwrap_err();
    assert!(error.to_string().contains("replicas"), "{error}");

    let replica = Server::start(&format!("replicaof 127.0.0.1 {}", primary.port));
    eventually(async || store.claim(&uses("a", 1)).await.is_ok_and(|got| got == Granted)).await;
    drop(primary);
    replica.run::<()>("REPLICAOF NO ONE");
    assert_eq!(connect(&replica.url()).await.claim(&uses("a", 1)).await.unwrap(), Exhausted);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a Redis server"]
async fn a_cluster_that_forbids_questions_works_behind_one_address_or_says_what_it_needs() {
    const USER: &str = "ACL SETUSER agent on >a ~ack:* +eval +evalsha +get +set +info";
    let url = |node: &Server| format!("redis://agent:a@127.0.0.1:{}", node.port);
    let whole = Server::start("cluster-enabled yes\ncluster-port BUS_PORT");
    whole.run::<()>("CLUSTER ADDSLOTSRANGE 0 16383");
    whole.run::<()>(USER);
    let nodes = Server::cluster("").await;
    eventually(async || whole.run::<String>("CLUSTER INFO").contains("cluster_state:ok")).await;
    assert_eq!(connect(&url(&whole)).await.claim(&uses("a", 1)).await.unwrap(), Granted);

    nodes[0].run::<()>(USER);
    let error = RedisStore::connect(url(&nodes[0])).await.unwrap_err();
    assert!(error.to_string().contains("+cluster|slots"), "{error}");
}
