use std::time::Duration;

use ack_axum::proto::Token;
use ack_axum::{Agent, Code};
use ack_services::identity::{grant, request_credential, revoke_credential};
use serde_json::{Value, json};

use crate::support::world::{CACHE, World, post, read, text};
use crate::support::{did, http};

pub(crate) async fn enrol(world: &World, owner: &Agent, agent: &Agent) -> Token {
    let grant = grant(owner, agent.did(), world.service.did()).await.unwrap();
    request_credential(agent, world.service.did(), &grant).await.unwrap()
}

#[tokio::test]
async fn one_grant_gives_one_credential_that_either_party_can_revoke() {
    let (world, services) = World::running().await;
    let (owner, agent, provider) = (world.stranger(), &world.buyer, [world.service.did().clone()]);
    let grant = grant(&owner, agent.did(), &provider[0]).await.unwrap();
    let first = request_credential(agent, &provider[0], &grant).await.unwrap();
    assert_eq!(request_credential(agent, &provider[0], &grant).await.unwrap(), first);
    let verified = world.shop.verify_credential(&first, &provider).await.unwrap();
    assert_eq!((verified.subject(), verified.controller()), (agent.did(), owner.did()));

    let others = [world.stranger(), world.stranger(), world.stranger()];
    let [second, third, kept] = [
        enrol(&world, &owner, &others[0]).await,
        enrol(&world, &owner, &others[1]).await,
        enrol(&world, &owner, &others[2]).await,
    ];
    revoke_credential(&world.shop, &kept).await.unwrap_err();
    revoke_credential(&owner, &first).await.unwrap();
    revoke_credential(&others[0], &second).await.unwrap();
    services
        .identity()
        .unwrap()
        .revoke(text(&third.unverified_claims().unwrap()["jti"]))
        .await
        .unwrap();
    let again = request_credential(agent, &provider[0], &grant).await.unwrap_err();
    assert!(again.to_string().contains("used up"), "{again}");
    world.clock.advance(CACHE);
    for revoked in [first, second, third] {
        assert_eq!(
            world.shop.verify_credential(&revoked, &provider).await.unwrap_err().code(),
            Code::CredentialRevoked
        );
    }
    world.shop.verify_credential(&kept, &provider).await.unwrap();
    world.clock.advance(Duration::from_secs(91 * 86_400));
    assert_eq!(
        world.shop.verify_credential(&kept, &provider).await.unwrap_err().code(),
        Code::CredentialInvalid
    );
}

#[tokio::test]
async fn owner_and_agent_must_both_prove_their_keys() {
    let world = World::new().await;
    let (owner, stranger) = (world.stranger(), world.stranger());
    world.start(json!({"identity": {"owners": [owner.did()]}})).await;
    let good = grant(&owner, world.buyer.did(), world.service.did()).await.unwrap();
    let now = owner.now().unix();
    let with = async |name: &str, value: Value| {
        let mut claims = good.unverified_claims().unwrap();
        claims[name] = value;
        owner.sign_jwt(claims).await.unwrap()
    };
    let by_stranger = grant(&stranger, world.buyer.did(), world.service.did()).await.unwrap();
    let forged = format!(
        "{}.{}",
        good.as_str().rsplit_once('.').unwrap().0,
        by_stranger.as_str().rsplit_once('.').unwrap().1
    );
    for (grant, status) in [
        (by_stranger, 403),
        (Token::new(forged), 422),
        (with("sub", json!(world.shop.did())).await, 422),
        (with("aud", json!(did("other"))).await, 422),
        (with("aud", Value::Null).await, 422),
        (with("purpose", json!("login")).await, 422),
        (with("exp", json!(now - 120)).await, 422),
        (with("exp", json!(now + 3600)).await, 422),
    ] {
        let (got, problem) =
            world.call(&world.buyer, "/credentials", &json!({"grant": grant})).await;
        assert_eq!(got, status, "{problem}");
    }
    let application = json!({"grant": good});
    assert_eq!(post(&world.url("/credentials"), &application).await.0, 401);
    assert_eq!(world.call(&world.buyer, "/credentials", &application).await.0, 200);
}

#[tokio::test]
async fn a_status_list_can_have_the_w3c_form() {
    let world = World::new().await;
    world.start(json!({"identity": {"w3c_status_lists": true, "credential_days": 1}})).await;
    let credential = enrol(&world, &world.shop, &world.buyer).await;
    let verified =
        world.shop.verify_credential(&credential, &[world.service.did().clone()]).await.unwrap();
    assert_eq!(verified.expires_at(), Some(world.shop.now() + Duration::from_secs(86_400)));
    let (_, list) = read(http().get(world.url("/credentials/status/0"))).await;
    assert!(text(&list["credentialSubject"]["encodedList"]).starts_with("uH4sI"));
}
