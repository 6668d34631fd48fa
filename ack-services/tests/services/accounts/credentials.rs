//! One owner and one credential for each agent: renewing, revoking and handing over.

use std::time::Duration;

use ack_axum::KeyFolder;
use ack_services::KeyUse;
use ack_services::identity::{Renewal, grant, revoke_credential};
use serde_json::json;

use super::{account, buy, by_credential, enrol, enrolled, present, refused};
use crate::support::world::{World, key, text};

const DAY: Duration = Duration::from_secs(86_400);

#[tokio::test]
async fn an_agent_keeps_its_owner_until_it_is_released() {
    let world = World::new().await;
    let (_services, owner) = (world.start(by_credential(&world)).await, world.stranger());
    enrol(&world, &world.buyer).await.unwrap();
    enrol(&world, &owner).await.unwrap();
    for other in [&world.buyer, &world.shop] {
        refused(enrol(&world, other).await, "has another owner");
    }
    account(&world, &owner).release(world.buyer.did()).await.unwrap();
    assert_eq!(buy(&world).await, "credential_revoked");
    enrol(&world, &world.shop).await.unwrap();
    refused(account(&world, &owner).stop(world.buyer.did()).await, "as no agent of");
    assert_eq!(buy(&world).await, "paid");
}

#[tokio::test]
async fn a_new_credential_ends_the_old_one_at_once() {
    let (world, _services, owner) = enrolled().await;
    let old = world.buyer.credential().unwrap();
    assert_eq!(buy(&world).await, "paid");
    let new = enrol(&world, &owner).await.unwrap();
    world.buyer.set_credential(old.clone()).unwrap();
    assert_eq!(buy(&world).await, "credential_revoked");
    refused(Renewal::new(&world.buyer).now().await, "revoked");

    revoke_credential(&owner, &old).await.unwrap();
    world.buyer.set_credential(new).unwrap();
    assert_eq!(buy(&world).await, "paid");
}

#[tokio::test]
async fn a_credential_renews_in_its_last_third_and_after_its_end() {
    let (world, _services, _) = enrolled().await;
    let (first, dir) = (world.buyer.credential().unwrap(), tempfile::tempdir().unwrap());
    let folder = KeyFolder::create(&dir, key()).unwrap();
    let renewal = Renewal::new(&world.buyer).store_in(folder.clone());
    world.clock.advance(DAY * 59);
    assert_eq!(renewal.if_due().await.unwrap(), None);
    world.clock.advance(DAY);
    let second = renewal.if_due().await.unwrap().unwrap();
    assert_eq!(folder.credential().unwrap().as_ref(), Some(&second));

    world.buyer.set_credential(first.clone()).unwrap();
    assert_eq!(buy(&world).await, "credential_revoked");
    assert_eq!(Renewal::new(&world.buyer).now().await.unwrap(), second);
    world.buyer.set_credential(first).unwrap();
    assert_eq!(renewal.if_due().await.unwrap(), None);
    assert_eq!(buy(&world).await, "paid");

    world.clock.advance(DAY * 400);
    assert_eq!(buy(&world).await, "credential_invalid");
    let running = tokio::spawn(renewal.run());
    let is_renewed = async || (world.buyer.credential() != Some(second.clone())).then_some(());
    crate::support::eventually("the renewal", is_renewed).await;
    running.abort();
    assert_eq!(buy(&world).await, "paid");

    let id = world.buyer.credential().unwrap().unverified_claims().unwrap()["jti"].clone();
    let path = format!("/credentials/{}/renew", text(&id));
    assert_eq!(world.call(&world.shop, &path, &json!({})).await.0, 404);
    world.start(json!({"identity": {"owners": [world.shop.did()]}})).await;
    refused(Renewal::new(&world.buyer).now().await, "is not served here");
}

#[tokio::test]
async fn an_owner_who_revokes_ends_its_consent_with_all_renewals() {
    let (world, _services, owner) = enrolled().await;
    let first = world.buyer.credential().unwrap();
    let spare = grant(&owner, world.buyer.did(), world.service.did()).await.unwrap();
    let held = [world.pay("11 USD").await, world.pay("12 USD").await];
    Renewal::new(&world.buyer).now().await.unwrap();
    world.clock.advance(Duration::from_secs(1));
    revoke_credential(&owner, &first).await.unwrap();

    assert_eq!(buy(&world).await, "credential_revoked");
    refused(Renewal::new(&world.buyer).now().await, "revoked");
    refused(present(&world, &spare).await, "from before the credential was revoked");
    refused(enrol(&world, &world.buyer).await, "has another owner");
    let (status, problem) = world.decide(&held[0], "approve").await;
    assert!(status == 409 && text(&problem["detail"]).contains("revoked"), "{problem}");
    assert_eq!(world.settled(&held[0]).await["state"], "denied");

    let own = enrol(&world, &owner).await.unwrap();
    assert_eq!(buy(&world).await, "paid");
    revoke_credential(&world.buyer, &own).await.unwrap();
    assert_eq!(world.decide(&held[1], "approve").await.0, 409);
    assert_eq!(world.balance(world.buyer.did()).await, "99.00 USD");
}

#[tokio::test]
async fn a_revocation_holds_where_payers_need_no_credential() {
    let (world, _services) = World::running().await;
    let owner = world.stranger();
    let credential = enrol(&world, &owner).await.unwrap();
    let held = world.pay("11 USD").await;
    revoke_credential(&owner, &credential).await.unwrap();
    assert_eq!(buy(&world).await, "credential_revoked");
    assert_eq!(world.decide(&held, "approve").await.0, 409);
    assert_eq!(world.balance(world.buyer.did()).await, "100.00 USD");
}

#[tokio::test]
async fn what_a_key_has_signed_counts_while_it_is_good() {
    let (world, _services, owner) = enrolled().await;
    enrol(&world, &owner).await.unwrap();
    buy(&world).await;
    let count = async |key: &ack_axum::proto::PrivateKey| {
        let keys = [key.public_key().clone()];
        let signed = KeyUse::count(&world.database, &keys, world.service.now()).await.unwrap();
        (signed.credentials(), signed.receipts())
    };
    assert_eq!((count(&world.key).await, count(&key()).await), ((1, 1), (0, 0)));
    world.clock.advance(DAY * 2);
    assert_eq!(count(&world.key).await, (1, 0));
    world.clock.advance(DAY * 90);
    assert_eq!(count(&world.key).await, (0, 0));
}
