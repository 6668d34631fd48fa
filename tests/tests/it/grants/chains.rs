//! Grants that reach their caller through intermediates.

use ack_axum::Code::*;

use super::kit::*;

#[tokio::test]
async fn a_child_has_no_more_than_its_parent() {
    let shop = Shop::new();
    let (hub, now) = (shop.w.party(), shop.w.now());
    let chain = |above: Value, below: Value| {
        let parent = link(&shop.owner, &hub, INTERMEDIATE, above);
        [link(&hub, &shop.caller, LEAF, under(&parent, below)), parent]
    };
    let limits = |value: Value| json!({"constraints": value});
    for (above, below) in [
        (json!({"scope": "*", "aud": null, "exp": now + 90 * 86_400}), json!({})),
        (json!({"scope": "reports:*", "aud": ["https://b.example", ORIGIN]}), json!({})),
        (limits(json!({"most": 5})), limits(json!({"most": 4, "team": "a"}))),
    ] {
        let [leaf, parent] = chain(above, below);
        let told = shop.serves(&[&parent, &leaf]).await;
        assert_eq!((&told["owner"], &told["links"]), (&json!(shop.owner.did), &json!(2)));
    }
    let hash = reference("other");
    for (above, below, cause) in [
        (json!({}), json!({"exp": now + 601, "jti": "c"}), "link 2 of 2, \"c\": it outlasts"),
        (json!({"aud": "https://b.example"}), json!({}), "audience"),
        (json!({"aud": []}), json!({}), "`aud` must list"),
        (json!({"scope": "report*"}), json!({}), "not within"),
        (json!({}), json!({"scope": "reports:read more"}), "not within"),
        (json!({"scope": "* control"}), json!({}), "reserved"),
        (json!({"exp": now + 90 * 86_400 + 1, "jti": "p"}), json!({}), "link 1 of 2, \"p\""),
        (limits(json!({"most": 5})), json!({}), "left out"),
        (limits(json!({"most": 5})), limits(json!({"most": 6})), "not as narrow"),
        (limits(json!({"team": "a"})), limits(json!({"team": "b"})), "not as narrow"),
        (json!({"sub": shop.caller.did}), json!({}), "its issuer is not"),
        (json!({"cnf": {"jkt": thumbprint(&shop.caller)}}), json!({}), "another key than the one"),
        (json!({"iss": hub.did}), json!({}), "not a pinned owner"),
        (json!({}), json!({"crit": null}), "does not name"),
        (json!({}), json!({"crit": ["chain", "chain"]}), "`crit`"),
        (json!({}), json!({"chain": [hash, hash]}), "exactly one"),
        (json!({}), json!({"chain": hash}), "exactly one"),
        (json!({}), json!({"chain": [hash]}), "not among the tokens"),
    ] {
        let [leaf, parent] = chain(above, below);
        shop.refuses(&[&leaf, &parent], GrantInvalid, cause).await;
    }
    let [leaf, parent] = chain(json!({"nbf": now + 61}), json!({}));
    shop.refuses(&[&leaf, &parent], GrantExpired, "link 1 of 2").await;
    // The server calls any region narrower, and still the parent's must be met.
    let [leaf, parent] = chain(limits(json!({"region": "us"})), limits(json!({"region": "eu"})));
    shop.refuses(&[&leaf, &parent], GrantInsufficient, "link 1 of 2").await;
}

#[tokio::test]
async fn only_an_intermediate_has_children_and_four_links_are_the_most() {
    let shop = Shop::new();
    let hub = shop.w.party();
    let child = |kind, parent: &str, to| link(&hub, to, kind, under(parent, json!({})));
    let plain = link(&shop.owner, &hub, LEAF, json!({}));
    let leaf = child(LEAF, &plain, &shop.caller);
    shop.refuses(&[&leaf, &plain], GrantInvalid, "not an intermediate").await;

    let first = link(&shop.owner, &hub, INTERMEDIATE, json!({}));
    let second = child(INTERMEDIATE, &first, &hub);
    let third = child(INTERMEDIATE, &second, &hub);
    let fourth = child(INTERMEDIATE, &third, &hub);
    let leaf = child(LEAF, &third, &shop.caller);
    assert_eq!(shop.serves(&[&second, &leaf, &first, &third]).await["links"], 4);
    let leaf = child(LEAF, &fourth, &shop.caller);
    shop.refuses(&[&leaf, &first, &second, &third, &fourth], GrantInvalid, "more than 4").await;
}

#[tokio::test]
async fn a_hubs_key_comes_from_the_link_or_last_of_all_from_its_document() {
    let shop = Shop::new();
    let (hub, thief) = (shop.w.web_party("hub.example"), shop.w.party());
    let parent = link(&shop.owner, &hub, INTERMEDIATE, json!({}));
    let leaf = |signer: &Party, enclosed: Option<&Party>, patch| {
        let jwk = enclosed.map(|party| party.key.public_key().to_jwk());
        let claims = patched(terms(&hub, &shop.caller), &under(&parent, patch));
        let header = json!({"typ": LEAF, "kid": thumbprint(&hub), "jwk": jwk});
        signer.jwt_with(&header, &claims.to_string())
    };
    shop.serves(&[&leaf(&hub, Some(&hub), json!({})), &parent]).await;
    assert_eq!(shop.w.documents.lookups(), 1);
    let forged = leaf(&thief, Some(&hub), json!({}));
    shop.refuses(&[&forged, &parent], GrantInvalid, "signature is wrong").await;
    let wider = leaf(&hub, None, json!({"scope": "reports:read more"}));
    shop.refuses(&[&wider, &parent], GrantInvalid, "not within").await;

    let bare = leaf(&hub, None, json!({}));
    shop.w.documents.set_down(true);
    shop.w.turns_away(&shop.app, shop.show(&[&bare, &parent]), DidUnavailable, "link 2").await;
    shop.w.documents.set_down(false);
    shop.w.wait(2);
    shop.serves(&[&bare, &parent]).await;
    for enclosed in [None, Some(&thief)] {
        shop.refuses(&[&leaf(&thief, enclosed, json!({})), &parent], GrantInvalid, "link 2").await;
    }
}

#[tokio::test]
async fn inspecting_looks_a_hubs_key_up_as_a_server_does() {
    use ack_axum::inspect::{Expected, Outcome, inspect};
    let shop = Shop::new();
    let hub = shop.w.web_party("hub.example");
    let second_link = async |parent: String| {
        let text =
            format!("{}, {parent}", link(&hub, &shop.caller, LEAF, under(&parent, json!({}))));
        let report = inspect(&shop.w.server, &text, &Expected::default()).await.unwrap();
        report.checks.into_iter().find(|(name, _)| *name == "link_2").unwrap().1
    };
    let forged = sign(&shop.w.party(), INTERMEDIATE, &terms(&shop.owner, &hub));
    assert!(matches!(second_link(forged).await, Outcome::Skip(_)));
    let outcome = second_link(link(&shop.owner, &hub, INTERMEDIATE, json!({}))).await;
    assert!(matches!(outcome, Outcome::Pass(_)), "{outcome:?}");
}
