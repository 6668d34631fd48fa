//! Signing, narrowing, reading back and explaining.

use std::time::Duration;

use ack_axum::Agent;
use ack_axum::grant::{Constraint, Grant, NewGrant, RevocationList};
use ack_axum::proto::Algorithm;

use super::kit::*;
use crate::server::kit::{claims_of, key};

const HOUR: Duration = Duration::from_secs(3600);

fn agent(shop: &Shop, party: &Party) -> Agent {
    let agent = shop.w.agent(party.key.clone());
    match party.did.base_url() {
        Ok(url) => agent.origin(url.as_str()).build().unwrap(),
        Err(_) => agent.build().unwrap(),
    }
}

fn to(party: &Party) -> NewGrant {
    NewGrant::to(&party.did, party.key.public_key())
}

async fn delegate(shop: &Shop, hub: &Party) -> Grant {
    let terms = to(hub).intermediate().audience("HTTPS://API.example:443/").scope("reports:*");
    agent(shop, &shop.owner).issue_grant(&terms.constraint("most", 5)).await.unwrap()
}

#[tokio::test]
async fn a_narrowed_grant_inherits_what_is_unsaid_and_is_served_without_a_fetch_of_its_hub() {
    let shop = Shop::new();
    let hub = shop.w.web_party("hub.example");
    let parent = delegate(&shop, &hub).await;
    let child = to(&shop.caller).scope("reports:read").lifetime(9 * HOUR);
    let grant = agent(&shop, &hub).narrow_grant(&parent, &child, &[]).await.unwrap();

    let expected = json!({
        "jti": grant.leaf().id(), "exp": shop.w.now() + 3600, "constraints": {"most": 5},
    });
    let expected = patched(terms(&hub, &shop.caller), &under(&parent.to_text(), expected));
    assert_eq!(claims_of(grant.leaf().token().as_str()), expected);
    assert!(grant.leaf().is_for("https://api.example/") && !grant.leaf().is_for(SERVER));
    shop.serves(&[&grant.to_text()]).await;
    assert_eq!(shop.w.documents.lookups(), 1);
    assert!(!format!("{grant:?}").contains("eyJ"));
}

#[tokio::test]
async fn what_a_server_would_refuse_is_not_signed() {
    let shop = Shop::new();
    let hub = shop.w.party();
    let (parent, signer) = (delegate(&shop, &hub).await, agent(&shop, &hub));
    let (reading, known) =
        (to(&hub).scope("reports:read"), [Constraint::for_handler("most").at_most()]);
    for (child, cause) in [
        (to(&hub), "wildcard"),
        (to(&hub).scope("orders:create"), "not within"),
        (reading.clone().audience("https://b.example"), "not among"),
        (reading.clone().audience("api.example"), "neither an origin"),
        (reading.clone().constraint("most", 6), "not as narrow"),
        (reading.clone().lifetime(Duration::ZERO), "must lie after"),
        (NewGrant::to_thumbprint(&hub.did, "key-1").scope("reports:read"), "not the thumbprint"),
    ] {
        let error = signer.narrow_grant(&parent, &child, &known).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    let on_k256 = Agent::builder(key(Algorithm::Es256k)).build().unwrap();
    let mut deep = parent.clone();
    for _ in 0..2 {
        deep = signer.narrow_grant(&deep, &to(&hub).intermediate(), &[]).await.unwrap();
    }
    signer.narrow_grant(&deep, &reading, &[]).await.unwrap();
    for (outcome, cause) in [
        (signer.issue_grant(&reading).await, "exactly one audience"),
        (signer.issue_grant(&to(&hub).audience(ORIGIN)).await, "needs a scope"),
        (on_k256.issue_grant(&reading.clone().audience(ORIGIN)).await, "not ES256K"),
        (agent(&shop, &shop.caller).narrow_grant(&parent, &reading, &[]).await, "its issuer"),
        (signer.narrow_grant(&deep, &to(&hub).intermediate(), &[]).await, "at most 4 links"),
    ] {
        assert!(outcome.unwrap_err().to_string().contains(cause), "{cause}");
    }
    shop.w.wait(3600);
    let late = signer.narrow_grant(&parent, &reading, &[]).await;
    assert!(late.unwrap_err().to_string().contains("expired"));
}

#[tokio::test]
async fn a_chain_is_read_back_and_says_which_link_fails() {
    let shop = Shop::new();
    let hub = shop.w.party();
    let parent = link(&shop.owner, &hub, INTERMEDIATE, json!({}));
    let wider = link(&hub, &shop.caller, LEAF, under(&parent, json!({"scope": "more"})));
    let grant: Grant = format!("\u{feff}{parent}\r\n\r\n{wider},\n{parent}").parse().unwrap();
    assert_eq!((grant.owner(), grant.to_text()), (&shop.owner.did, format!("{wider}, {parent}")));

    let told = |grant: &Grant, keys: &[_]| {
        let findings = grant.explain(shop.w.server.now(), keys, &[]);
        Value::from_iter(findings.iter().map(|it| json!([it.is_signature_checked(), it.fault()])))
    };
    let (keys, fault) =
        ([shop.owner.key.public_key().clone()], "the scope \"more\" is not within its parent's");
    assert_eq!(told(&grant, &[]), json!([[false, null], [true, fault]]));
    assert_eq!(told(&grant, &keys)[0], json!([true, null]));
    let header = json!({"typ": LEAF, "kid": thumbprint(&shop.owner)});
    let forged = hub.jwt_with(&header, &terms(&shop.owner, &hub).to_string());
    assert_eq!(told(&forged.parse().unwrap(), &keys), json!([[true, "its signature is wrong"]]));

    for (text, cause) in [
        (String::new(), "1 to 4 tokens"),
        (wider, "not among the tokens"),
        (format!("{parent} {forged}"), "more than one chain"),
        (format!("{parent} junk"), "token 2"),
    ] {
        assert!(text.parse::<Grant>().unwrap_err().to_string().contains(cause), "{cause}");
    }
}

#[tokio::test]
async fn a_revocation_list_is_read_back_and_is_short_lived() {
    let shop = Shop::new();
    let (signer, owner) = (agent(&shop, &shop.w.alice), &shop.owner.did);
    let token = signer.issue_revocation_list(owner, ["b", "a", "b"], HOUR).await.unwrap();
    let list: RevocationList = token.as_str().parse().unwrap();
    assert_eq!((list.owner(), list.ids().collect::<Vec<_>>()), (owner, vec!["a", "b"]));
    assert!(signer.issue_revocation_list(owner, ["a"], 25 * HOUR).await.is_err());
}
