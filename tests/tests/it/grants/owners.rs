//! Pinning and unpinning.

use ack_axum::Code::*;
use ack_axum::grant::{GrantLayer, Owner, Owners};
use ack_axum::proto::Algorithm;

use super::kit::*;
use crate::server::kit::key;

#[tokio::test]
async fn unpinning_holds_from_the_next_request() {
    let shop = Shop::new();
    let rotated = Party { did: shop.owner.did.clone(), ..shop.w.party() };
    let (old, new) = (shop.grant(json!({})), link(&rotated, &shop.caller, LEAF, json!({})));
    shop.owners.pin(pin(&shop.owner).key(rotated.key.public_key().clone()).unwrap());
    shop.serves(&[&old]).await;
    shop.serves(&[&new]).await;

    shop.owners.pin(pin(&rotated));
    shop.refuses(&[&old], GrantInvalid, "no key that is pinned").await;
    assert!(shop.owners.unpin(&rotated.did) && !shop.owners.contains(&rotated.did));
    shop.refuses(&[&new], GrantInvalid, "not a pinned owner").await;

    shop.owners.replace([pin(&rotated)]);
    shop.serves(&[&new]).await;
    shop.owners.replace([]);
    shop.refuses(&[&new], GrantInvalid, "not a pinned owner").await;
}

#[tokio::test]
async fn a_did_key_is_its_own_pin_only_when_that_is_asked_for() {
    let shop = Shop::new();
    let grant = link(&shop.w.party(), &shop.caller, LEAF, json!({}));
    shop.refuses(&[&grant], GrantInvalid, "not a pinned owner").await;
    let layer = GrantLayer::new(&shop.w.server, &Owners::any_did_key()).scope("reports:read");
    let app = shop.w.app(tell).layer(layer);
    shop.w.serves(&app, shop.show(&[&grant])).await;
    shop.w.refuses(&app, shop.show(&[&shop.grant(json!({}))]), GrantInvalid, "pinned owner").await;
}

#[tokio::test]
async fn an_owner_is_read_from_settings_in_each_spelling_of_its_key() {
    let shop = Shop::new();
    let (public, did) = (shop.owner.key.public_key(), &shop.owner.did);
    let (jwk, did_key) = (public.to_jwk(), public.to_did_key());
    for table in [
        json!({"did": did, "keys": did_key}),
        json!({"did": "https://Owner.example/", "key": jwk}),
        json!({"did": did, "keys": [shop.w.party().did, jwk.to_string()]}),
    ] {
        shop.owners.replace([serde_json::from_value(table).unwrap()]);
        shop.serves(&[&shop.grant(json!({}))]).await;
    }
    assert_eq!(serde_json::from_value::<Owner>(json!({"did": did_key})).unwrap().did(), &did_key);

    let (private, other) = (shop.owner.key.to_jwk(), shop.w.party().did);
    let list = |url, key| json!({"keys": did_key, "revocation_list": {"url": url, "key": key}});
    for (patch, cause) in [
        (json!({}), "needs `keys`"),
        (json!({"keys": []}), "needs `keys`"),
        (json!({"keys": "owner.jwk"}), "a did:key or a public JWK"),
        (json!({"keys": private}), "it is private"),
        (json!({"keys": key(Algorithm::Es256k).public_key().to_jwk()}), "not ES256K"),
        (json!({"keys": did_key, "revocations": 1}), "unknown field"),
        (list("https://a.example", &did_key), "signs no grants"),
        (list("http://a.example", &other), "https"),
    ] {
        let error = serde_json::from_value::<Owner>(patched(json!({"did": did}), &patch));
        assert!(error.unwrap_err().to_string().contains(cause), "{cause}");
    }
}
