//! Revocation lists, served from loopback. One that cannot be had is an outage.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ack_axum::Code::*;
use ack_axum::Limits;
use ack_tests::Port;
use axum::Router;
use http::StatusCode;

use super::kit::*;

const LIST: &str = "revocation-list+jwt";

struct Host {
    shop: Shop,
    signer: Party,
    answer: Arc<Mutex<(StatusCode, String)>>,
    fetches: Arc<AtomicUsize>,
}

impl Host {
    async fn open() -> Self {
        let limits = Limits::default().fetch_time(Duration::from_secs(60));
        let shop = Shop::of(World::with(|server| server.allow_loopback().limits(limits)));
        let (port, signer) = (Port::bind().await, shop.w.party());
        let owner =
            pin(&shop.owner).revocation_list(&port.origin(), signer.key.public_key().clone());
        shop.owners.pin(owner.unwrap());
        let host = Self { shop, signer, answer: Arc::default(), fetches: Arc::default() };
        let (served, counter) = (host.answer.clone(), host.fetches.clone());
        port.serve(Router::new().fallback(async move || -> (StatusCode, String) {
            counter.fetch_add(1, Ordering::SeqCst);
            Clone::clone(&*served.lock().unwrap())
        }));
        host
    }

    fn claims(&self, patch: Value) -> Value {
        let (owner, now) = (&self.shop.owner.did, self.shop.w.now());
        patched(json!({"iss": owner, "iat": now, "exp": now + 300, "revoked": []}), &patch)
    }

    fn list(&self, patch: Value) -> String {
        sign(&self.signer, LIST, &self.claims(patch))
    }

    /// Replaces the list, and waits until the old one is out of the cache.
    fn serve(&self, status: u16, body: &str) {
        *self.answer.lock().unwrap() = (status.try_into().unwrap(), format!("{body}\r\n"));
        self.shop.w.wait(60);
    }

    fn fetches(&self) -> usize {
        self.fetches.load(Ordering::SeqCst)
    }
}

#[tokio::test]
async fn a_revoked_link_voids_all_below_it_and_an_older_list_does_not_undo_that() {
    let host = Host::open().await;
    let (shop, hub) = (&host.shop, host.shop.w.party());
    let parent = link(&shop.owner, &hub, INTERMEDIATE, json!({"jti": "hub"}));
    let leaf = link(&hub, &shop.caller, LEAF, under(&parent, json!({"jti": "worker"})));
    let empty = host.list(json!({}));
    host.serve(200, &empty);
    shop.refuses(&[&shop.grant(json!({"scope": "other"}))], GrantInsufficient, "").await;
    assert_eq!(host.fetches(), 0);
    let calls = (0..5).map(|_| shop.show(&[&leaf, &parent]).send(&shop.app));
    assert!(futures_util::future::join_all(calls).await.iter().all(|seen| seen.status == 200));
    assert_eq!(host.fetches(), 1);

    host.serve(200, &host.list(json!({"revoked": ["worker"]})));
    shop.refuses(&[&leaf, &parent], GrantRevoked, "link 2 of 2").await;
    let signer = shop.w.agent(host.signer.key.clone()).build().unwrap();
    let ours = signer.issue_revocation_list(&shop.owner.did, ["hub"], Duration::from_secs(300));
    host.serve(200, ours.await.unwrap().as_str());
    shop.refuses(&[&leaf, &parent], GrantRevoked, "link 1 of 2").await;
    host.serve(200, &empty);
    shop.refuses(&[&leaf, &parent], GrantRevoked, "link 1 of 2").await;
    shop.serves(&[&shop.grant(json!({}))]).await;
}

#[tokio::test]
async fn of_two_lists_from_one_second_the_longer_holds() {
    let host = Host::open().await;
    let (empty, longer) = (host.list(json!({})), host.list(json!({"revoked": ["a"]})));
    for list in [longer, empty] {
        host.serve(200, &list);
        host.shop.refuses(&[&host.shop.grant(json!({"jti": "a"}))], GrantRevoked, "").await;
    }
}

#[tokio::test]
async fn a_list_that_cannot_be_relied_on_is_an_outage() {
    let host = Host::open().await;
    let (shop, now) = (&host.shop, host.shop.w.now());
    for (status, body, cause) in [
        (200, host.list(json!({"iat": now - 300, "exp": now - 1})), "expired"),
        (502, host.list(json!({})), "failing"),
        (404, String::new(), "does not serve"),
        (200, "<html>".into(), "not such a list"),
        (200, sign(&host.signer, LEAF, &host.claims(json!({}))), "not such a list"),
        (200, host.list(json!({"revoked": null})), "not such a list"),
        (200, host.list(json!({"revoked": [1]})), "not such a list"),
        (200, host.list(json!({"exp": null})), "not such a list"),
        (200, host.list(json!({"exp": now + 86_401})), "not such a list"),
        (200, sign(&shop.owner, LIST, &host.claims(json!({}))), "not signed by the key"),
        (200, host.list(json!({"iss": shop.caller.did})), "another owner's"),
        (200, host.list(json!({"iat": now + 9000, "exp": now + 9001})), "in the future"),
    ] {
        host.serve(status, &body);
        shop.refuses(&[&shop.grant(json!({}))], RevocationsUnavailable, cause).await;
    }
    // This one ends, with its skew, before the cache would.
    host.serve(200, &host.list(json!({"exp": shop.w.now() + 10})));
    shop.serves(&[&shop.grant(json!({}))]).await;
    shop.w.wait(11);
    shop.refuses(&[&shop.grant(json!({}))], RevocationsUnavailable, "expired").await;
}

#[tokio::test]
async fn the_key_of_the_list_signs_no_link() {
    let host = Host::open().await;
    let parent = link(&host.shop.owner, &host.signer, INTERMEDIATE, json!({}));
    let leaf = link(&host.signer, &host.shop.caller, LEAF, under(&parent, json!({})));
    host.shop.refuses(&[&leaf, &parent], GrantInvalid, "key of the revocation list").await;
}
