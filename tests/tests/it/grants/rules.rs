//! A grant that comes straight from its owner, and the request that carries it.

use ack_axum::Code::*;
use ack_axum::grant::{GrantLayer, VerifiedGrant};
use ack_axum::proto::{Algorithm, Token};
use ack_axum::{AckIdLayer, VerifiedMessage, VerifiedPeer};

use super::kit::*;

#[tokio::test]
async fn the_handler_gets_the_owner_scopes_and_constraints() {
    let shop = Shop::new();
    let patch = json!({"jti": "g", "scope": "a  reports:read", "constraints": {"most": 3}, "x": 1});
    let expected = json!({
        "owner": shop.owner.did, "caller": shop.caller.did, "id": "g", "links": 1,
        "scopes": ["a", "reports:read"], "constraints": {"most": 3},
    });
    assert_eq!(shop.serves(&[&shop.grant(patch)]).await, expected);
    assert_eq!(shop.w.documents.lookups(), 1, "only the caller's document is fetched");
}

#[tokio::test]
async fn other_spellings_and_the_edges_of_time_pass() {
    let shop = Shop::new();
    let now = shop.w.now();
    for patch in [
        json!({"aud": SERVER}),
        json!({"aud": "did:web:API.example", "iss": "did:web:Owner.example"}),
        json!({"iat": now - 600, "exp": now - 60}),
        json!({"iat": now + 60, "nbf": now + 60}),
        json!({"iat": now as f64 + 0.5, "exp": now + 86_400}),
    ] {
        shop.serves(&[&shop.grant(patch)]).await;
    }
    let header =
        json!({"alg": "Ed25519", "typ": "application/Grant+JWT", "kid": thumbprint(&shop.owner)});
    let claims = terms(&shop.owner, &shop.caller).to_string();
    shop.serves(&[&shop.owner.jwt_with(&header, &claims)]).await;
}

#[tokio::test]
async fn a_wrong_claim_is_named_and_costs_no_fetch_and_no_write() {
    let shop = Shop::new();
    let (now, other) = (shop.w.now(), shop.w.party());
    for name in ["iss", "sub", "aud", "scope", "iat", "exp", "jti", "cnf"] {
        shop.refuses(&[&shop.grant(json!({name: null}))], GrantInvalid, &format!("`{name}`")).await;
    }
    for (patch, code, cause) in [
        (json!({"iss": other.did}), GrantInvalid, "not a pinned owner"),
        (json!({"sub": other.did}), GrantInvalid, "has signed"),
        (json!({"cnf": {"jkt": thumbprint(&other)}}), GrantInvalid, "another key"),
        (json!({"aud": "https://api.example.org"}), GrantInvalid, "audience"),
        (json!({"aud": [ORIGIN]}), GrantInvalid, "may be a list"),
        (json!({"scope": "reports:read control"}), GrantInvalid, "reserved"),
        (json!({"scope": "register reports:read"}), GrantInvalid, "reserved"),
        (json!({"scope": "reports:read a\tcontrol"}), GrantInvalid, "white space"),
        (json!({"scope": "reports:read ".repeat(65)}), GrantInvalid, "1 to 64 words"),
        (json!({"jti": "a".repeat(257)}), GrantInvalid, "`jti` is over"),
        (json!({"exp": "soon"}), GrantInvalid, "`exp`"),
        (json!({"nbf": "soon"}), GrantInvalid, "`nbf`"),
        (json!({"exp": now}), GrantInvalid, "must lie after"),
        (json!({"nbf": now + 30, "exp": now + 30}), GrantInvalid, "must lie after"),
        (json!({"exp": now + 86_401}), GrantInvalid, "longer than the 86400 s"),
        (json!({"constraints": ["region"]}), GrantInvalid, "must be an object"),
        (json!({"crit": []}), GrantInvalid, "`crit`"),
        (json!({"crit": ["exp"]}), GrantInvalid, "`crit`"),
        (json!({"crit": ["status"], "status": 1}), GrantInvalid, "`crit`"),
        (json!({"crit": ["chain"]}), GrantInvalid, "absent"),
        (json!({"iat": now - 600, "exp": now - 61}), GrantExpired, "expired at"),
        (json!({"iat": now + 61}), GrantExpired, "counts from"),
        (json!({"nbf": now + 61}), GrantExpired, "counts from"),
        (json!({"scope": "reports:reader", "jti": "g"}), GrantInsufficient, "\"g\": it lacks"),
        (json!({"scope": "* reports:*"}), GrantInsufficient, "lacks the scope"),
        (json!({"constraints": {"weekdays": null}}), GrantInsufficient, ""),
        (json!({"constraints": {"weekdays": true}}), GrantInsufficient, "not known"),
        (json!({"constraints": {"region": "us"}}), GrantInsufficient, "does not meet"),
    ] {
        // A merge patch would drop a constraint that is null.
        let mut claims = patched(terms(&shop.owner, &shop.caller), &patch);
        claims["constraints"] = patch["constraints"].clone();
        shop.refuses(&[&sign(&shop.owner, LEAF, &claims)], code, cause).await;
    }
}

#[tokio::test]
async fn only_a_key_pinned_for_this_very_owner_signs() {
    let shop = Shop::new();
    let (other, claims) = (shop.w.party(), terms(&shop.owner, &shop.caller));
    shop.owners.pin(pin(&other));
    shop.refuses(&[&sign(&other, LEAF, &claims)], GrantInvalid, "no key that is pinned").await;
    let usual = json!({"typ": LEAF, "kid": thumbprint(&shop.owner)});
    let own_key = json!({"kid": thumbprint(&other), "jwk": other.key.public_key().to_jwk()});
    for (signer, patch, cause) in [
        (&other, json!({}), "signature is wrong"),
        (&other, own_key, "no key that is pinned"),
        (&shop.owner, json!({"alg": "ES256"}), "signature is wrong"),
        (&shop.owner, json!({"alg": "ES256K"}), "`alg`"),
        (&shop.owner, json!({"alg": "none"}), "`alg`"),
        (&shop.owner, json!({"kid": null}), "`kid`"),
        (&shop.owner, json!({"crit": ["b64"]}), "`crit` headers"),
        (&shop.owner, json!({"typ": "JWT"}), "`typ`"),
        (&shop.owner, json!({"typ": "revocation-list+jwt"}), "`typ`"),
        (&shop.owner, json!({"typ": INTERMEDIATE}), "authorises no request"),
    ] {
        let token = signer.jwt_with(&patched(usual.clone(), &patch), &claims.to_string());
        shop.refuses(&[&token], GrantInvalid, cause).await;
    }
    let on_p256 = Party::new(Algorithm::Es256, &shop.w.clock);
    shop.owners.pin(pin(&on_p256));
    shop.serves(&[&link(&on_p256, &shop.caller, LEAF, json!({}))]).await;
}

#[tokio::test]
async fn a_grant_is_no_other_kind_of_token() {
    let w = World::new();
    let claims = patched(terms(&w.alice, &w.alice), &json!({"aud": SERVER}));
    w.server.verify_jwt(&Token::new(sign(&w.alice, "JWT", &claims))).await.unwrap();
    for kind in [LEAF, INTERMEDIATE, "revocation-list+jwt"] {
        let refusal = w.server.verify_jwt(&Token::new(sign(&w.alice, kind, &claims))).await;
        assert!(refusal.unwrap_err().detail().contains("this is a grant"));
    }
}

#[tokio::test]
async fn each_grant_is_judged_alone_and_the_header_as_a_whole() {
    let shop = Shop::new();
    let (good, narrow) = (shop.grant(json!({})), shop.grant(json!({"scope": "other"})));
    let foreign = shop.grant(json!({"aud": "https://other.example"}));
    let child_of_good = link(&shop.caller, &shop.caller, LEAF, under(&good, json!({})));
    let told = shop.serves(&["junk", &foreign, &narrow, &child_of_good, &good]).await;
    assert_eq!((&told["scopes"], &told["links"]), (&json!(["reports:read"]), &json!(1)));
    shop.refuses(&["junk", &foreign, &narrow], GrantInsufficient, "lacks the scope").await;
    shop.refuses(&["junk"], GrantInvalid, "token 1: it is not a JWT").await;

    shop.serves(&[good.as_str(); 8]).await;
    shop.refuses(&[good.as_str(); 9], GrantInvalid, "more than 8").await;
    shop.refuses(&[&good, "\"quoted\""], GrantInvalid, "bare tokens").await;
    shop.refuses(&[&good, &"a".repeat(16_385)], TooLarge, "a token over").await;
    shop.refuses(&["a".repeat(16_000).as_str(); 5], TooLarge, "is over 65536").await;
    let broken = format!("{good}, ,");
    let call = Call::get("/report").header("grant", &broken);
    let call = call.signed_with(&shop.caller, |signing| signing.cover("grant", &broken));
    shop.refuses_call(call, GrantInvalid, "is not a list").await;

    let mut in_lines = shop.show(&[&foreign, &good]).header("grant", &foreign);
    in_lines.headers.append("grant", good.parse().unwrap());
    shop.w.serves(&shop.app, in_lines).await;
}

#[tokio::test]
async fn the_subject_must_sign_the_request_and_its_grants_once() {
    let shop = Shop::new();
    let (grant, plain) = (shop.grant(json!({})), Call::get("/report"));
    let carrying = plain.header("grant", &grant);
    shop.refuses_call(plain.signed(&shop.caller), GrantMissing, "reports:read").await;
    shop.refuses_call(carrying.clone(), ProofMissing, "RFC 9421").await;
    shop.refuses_call(carrying.signed(&shop.caller), ProofInvalid, "does not cover").await;
    let inside = shop.app.clone().layer(shop.w.id());
    shop.w.refuses(&inside, carrying.signed(&shop.caller), ProofInvalid, "does not cover").await;

    let (thief, keyid) = (shop.w.party(), format!("\"{}\"", thumbprint(&shop.caller)));
    let thief = Party { did: shop.caller.did.clone(), ..thief };
    let forged = carrying.signed_with(&thief, |signing| {
        signing.cover("grant", &grant);
        signing.set("keyid", keyid);
    });
    shop.w.turns_away(&shop.app, forged, SignatureInvalid, "").await;

    for (app, path) in [(&shop.app, "/a"), (&inside, "/b")] {
        let call = Call::get(path).header("grant", &grant).signed_with(&shop.caller, |signing| {
            signing.cover("grant", &grant);
            signing.omit("nonce");
        });
        shop.w.serves(app, call.clone()).await;
        shop.w.turns_away(app, call, ProofReplayed, "").await;
    }
}

#[tokio::test]
async fn an_identity_layer_further_in_still_applies_its_trust() {
    let shop = Shop::new();
    let identity = AckIdLayer::new(&shop.w.server, shop.w.by_issuer());
    let app = shop.w.app(tell).layer(identity).layer(shop.layer());
    shop.w.refuses(&app, shop.show(&[&shop.grant(json!({}))]), CredentialMissing, "").await;
    let grant = link(&shop.owner, &shop.w.alice, LEAF, json!({}));
    shop.w.serves(&app, showing(&Call::get("/report"), &shop.w.alice, &[&grant])).await;
}

#[tokio::test]
async fn over_a2a_a_signed_message_alone_does_not_carry_a_grant() {
    let shop = Shop::new();
    let (w, grant) = (&shop.w, shop.grant(json!({})));
    let echo = async |message: VerifiedMessage| message.reply_text("done");
    let app = w.app(echo).layer(shop.layer()).layer(w.id());
    w.greet(&app, &shop.caller).await;
    let sealed = || {
        let parts = json!([{"kind": "text", "text": "hello"}]);
        let message =
            json!({"kind": "message", "messageId": unique(), "role": "user", "parts": parts});
        Call::message(&shop.caller.seal(&message, &json!({})))
    };
    let seen = w.refuses(&app, sealed().header("grant", &grant), ProofMissing, "RFC 9421").await;
    assert_eq!(seen.json()["error"]["code"], -31401);
    w.serves(&app, showing(&sealed(), &shop.caller, &[&grant])).await;
}

#[tokio::test]
async fn an_optional_layer_serves_a_caller_without_a_grant_and_none_with_a_wrong_one() {
    let shop = Shop::new();
    let handler = async |_: VerifiedPeer, grant: Option<VerifiedGrant>| grant.is_some().to_string();
    let app = shop.w.app(handler).layer(shop.layer().optional());
    assert_eq!(shop.w.serves(&app, Call::get("/a").signed(&shop.caller)).await.text, "false");
    assert_eq!(shop.w.serves(&app, shop.show(&[&shop.grant(json!({}))])).await.text, "true");
    shop.w.refuses(&app, shop.show(&["junk"]), GrantInvalid, "").await;
}

#[tokio::test]
async fn a_stack_that_cannot_work_names_the_fix() {
    let shop = Shop::new();
    let (w, call) = (&shop.w, || shop.show(&[&shop.grant(json!({}))]));
    let without_scope = w.app(tell).layer(GrantLayer::new(&w.server, &shop.owners).scope(" "));
    w.refuses(&without_scope, call(), Misconfigured, "`GrantLayer::scope`").await;
    let spent_early = w.app(tell).layer(w.pay()).layer(shop.layer().single_use());
    w.refuses(&spent_early, call(), Misconfigured, "single_use_around").await;
    let free = ack_axum::AckPayLayer::new(&w.server, ack_axum::Price::free());
    let inside_price = shop.app.clone().layer(free).layer(w.id());
    w.refuses(&inside_price, call(), Misconfigured, "outside `AckPayLayer`").await;
    let unguarded = call().send(&w.app(tell).layer(w.id())).await;
    assert!(unguarded.status == 500 && unguarded.text.contains("add `GrantLayer`"));
}
