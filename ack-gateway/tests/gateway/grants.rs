//! Routes that ask for a grant, and the owners that the file pins.

use std::time::Duration;

use ack_axum::Agent;
use ack_axum::grant::{Grant, NewGrant};
use ack_gateway::ProxySettings;
use serde_json::{Value, json};

use crate::kit::{Buyer, Shop, agent};

const ROUTES: &str = "
[[route]]
path = '/read'
price = 'free'
grant = 'reports:read'

[[route]]
path = '/order'
price = '0.05 USD'
[route.grant]
scope = 'orders:create'
single_use = true
max_lifetime_seconds = 3600
constraints = { region = { one_of = ['eu'] }, most = { upstream_enforces = true } }
";

async fn shop_of(owner: &Agent) -> Shop {
    Shop::new(&format!("[[owner]]\ndid = '{}'\n{ROUTES}", owner.did())).await
}

fn terms(shop: &Shop, buyer: &Buyer, scope: &str) -> NewGrant {
    NewGrant::to(buyer.agent.did(), &buyer.key).audience(shop.url("")).scope(scope)
}

/// The upstream's `ok`, or the code of the refusal.
async fn call(buyer: &Buyer, url: String, grant: &Grant) -> String {
    let request = buyer.client.get(url).header("grant", grant.to_text().as_str());
    let body = request.header("ack-grant", "forged").send().await.unwrap().bytes().await.unwrap();
    let code = serde_json::from_slice(&body).map(|problem: Value| problem["code"].clone());
    code.map_or(String::from_utf8_lossy(&body).into(), |code| code.as_str().unwrap().to_owned())
}

#[tokio::test]
async fn the_upstream_is_told_the_grant_until_a_reload_unpins_its_owner() {
    let owner = agent();
    let shop = shop_of(&owner).await;
    let buyer = shop.buyer();
    assert_eq!(buyer.status(shop.url("/read")).await, 403);
    let grant = owner.issue_grant(&terms(&shop, &buyer, "reports:read")).await.unwrap();
    assert_eq!(call(&buyer, shop.url("/order"), &grant).await, "grant_insufficient");
    assert_eq!(call(&buyer, shop.url("/read"), &grant).await, "ok");

    let seen = shop.upstream.last();
    let expected = json!({
        "owner": owner.did(), "id": grant.leaf().id(), "scopes": ["reports:read"], "constraints": {},
    });
    let told = seen.header("ack-grant").into_iter().map(|text| text.parse::<Value>().unwrap());
    assert_eq!(Value::from_iter(told), json!([expected]));
    let assertion = ack_axum::proto::Token::new(seen.header("ack-assertion")[0]);
    assert_eq!(assertion.unverified_claims().unwrap()["grant"], expected);

    shop.reload(ROUTES).unwrap();
    assert_eq!(call(&buyer, shop.url("/read"), &grant).await, "grant_invalid");
}

#[tokio::test]
async fn a_single_use_grant_within_the_routes_terms_buys_once() {
    let owner = agent();
    let shop = shop_of(&owner).await;
    let buyer = shop.buyer();
    let usual = terms(&shop, &buyer, "orders:create").constraint("most", 3);
    for (terms, answers) in [
        (usual.clone().constraint("region", "us"), ["grant_insufficient"; 2]),
        (usual.clone().lifetime(Duration::from_secs(3601)), ["grant_invalid"; 2]),
        (usual.constraint("region", "eu"), ["ok", "grant_spent"]),
    ] {
        let grant = owner.issue_grant(&terms).await.unwrap();
        for answer in answers {
            assert_eq!(call(&buyer, shop.url("/order"), &grant).await, answer);
        }
    }
    assert_eq!(buyer.payments(), 1);
}

#[test]
fn a_mistake_in_an_owner_or_a_grant_is_named() {
    let owner = format!("[[owner]]\ndid = '{}'\n", agent().did());
    for (rest, cause) in [
        ("open = true\ngrant = 'a'", "`open` route"),
        ("price = 'free'\nanonymous = true\ngrant = 'a'", "`anonymous`"),
        ("price = 'free'\ngrant = ' '", "needs a scope"),
        ("price = 'free'\ngrant = { scope = 'a', singleuse = true }", "unknown field"),
        ("price = 'free'\ngrant = { scope = 'a', constraints = { b = {} } }", "`one_of`"),
        ("open = true\n[[owner]]\ndid = 'did:web:a.example'", "needs `keys`"),
        (&format!("open = true\n{owner}{owner}"), "an earlier [[owner]]"),
    ] {
        let top = "origin = 'https://a.example'\nupstream = 'http://127.0.0.1:1'\ntrust = 'any'";
        let error = ProxySettings::parse(&format!("{top}\n[[route]]\npath = '/'\n{rest}"));
        assert!(error.unwrap_err().to_string().contains(cause), "{cause}");
    }
}
