//! RFC 9421 signatures on ordinary requests.

use ack_axum::Code::*;
use ack_axum::{Agent, Limits};
use aws_lc_rs::digest::{SHA512, digest};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::kit::{ALGORITHMS, Call, ORIGIN, Party, Signing, World, key};
use super::whoami;

#[tokio::test]
async fn each_algorithm_signs_a_request_and_its_body() {
    let w = World::new();
    let app = w.app(whoami).layer(w.id());
    for (algorithm, name) in
        ALGORITHMS.into_iter().zip(["ed25519", "ecdsa-secp256k1-sha256", "ecdsa-p256-sha256"])
    {
        let (party, call) = (Party::new(algorithm, &w.clock), Call::post("/notes?a=%20b", "hello"));
        let seen = w.serves(&app, call.signed(&party)).await.json();
        assert_eq!((&seen["did"], &seen["body"]), (&party.did.as_str().into(), &"hello".into()));
        w.serves(&app, call.signed_with(&party, |s| s.set("alg", format!("{name:?}")))).await;
    }
}

#[tokio::test]
async fn an_agent_signs_for_the_url_as_the_server_spells_it() {
    let w = World::new();
    let app = w.app(whoami).layer(w.id());
    for algorithm in ALGORITHMS {
        let caller = w.agent(key(algorithm)).build().unwrap();
        let mut request = http::Request::post("https://API.example:443/x?q").body("hi").unwrap();
        caller.sign_request(&mut request).await.unwrap();
        w.serves(&app, Call { headers: request.headers().clone(), ..Call::post("/x?q", "hi") })
            .await;
        let mut relative = http::Request::get("/x").body("").unwrap();
        assert!(caller.sign_request(&mut relative).await.is_err());
    }
}

#[tokio::test]
async fn a_signature_must_cover_and_state_what_identifies_the_call() {
    let w = World::new();
    let app = w.app(whoami).layer(w.id());
    let call = Call::post("/notes", "hello");
    let components =
        ["@method", "@target-uri", "signature-agent", "content-digest", "ack-credential"];
    for name in components.into_iter().chain(["created", "nonce", "keyid"]) {
        w.turns_away(&app, call.signed_with(&w.alice, |s| s.omit(name)), ProofInvalid, name).await;
    }
    let (long, other) = (format!("{:?}", "n".repeat(257)), w.party());
    let other = format!("{:?}", other.key.public_key().thumbprint());
    for (name, value, code, cause) in [
        ("nonce", "\"\"", ProofInvalid, "1 to 256"),
        ("nonce", &long, ProofInvalid, "1 to 256"),
        ("nonce", "5", ProofInvalid, "`nonce`"),
        ("created", "-1", ProofInvalid, "`created`"),
        ("created", "\"now\"", ProofInvalid, "`created`"),
        ("expires", "\"soon\"", ProofInvalid, "`expires`"),
        ("keyid", "\"key-1\"", SignatureInvalid, "thumbprint"),
        ("keyid", &other, SignatureInvalid, "thumbprint"),
        ("alg", "\"hmac-sha256\"", SignatureInvalid, "`alg`"),
        ("alg", "\"ecdsa-p256-sha256\"", SignatureInvalid, ""),
    ] {
        w.turns_away(&app, call.signed_with(&w.alice, |s| s.set(name, value)), code, cause).await;
    }
    for (component, cause) in [
        (r#""@method""#, "twice"),
        (r#""x-absent""#, "does not have"),
        (r#""@status""#, "does not have"),
        (r#""Content-Digest""#, "lower case"),
        (r#""content-digest";bs"#, "not supported"),
        (r#""@path";sf"#, "not supported"),
        (r#""content-digest";sf=?0"#, "not supported"),
        (r#""@path";req"#, "not supported"),
    ] {
        let add = |s: &mut Signing| s.components.push((component.into(), "POST".into()));
        w.turns_away(&app, call.signed_with(&w.alice, add), ProofInvalid, cause).await;
    }
    let many = |s: &mut Signing| (0..32).for_each(|n| s.cover(&format!("x-{n}"), ""));
    w.turns_away(&app, call.signed_with(&w.alice, many), ProofInvalid, "over 32").await;
}

#[tokio::test]
async fn a_request_that_was_changed_on_the_way_is_refused() {
    let w = World::new();
    let app = w.app(whoami).layer(w.id());
    let good = Call::post("/notes?n=1", "hello").signed(&w.alice);
    let at = |path: &str| Call { path: path.into(), ..good.clone() };
    let with_body = |call: &Call, body: &str| Call { body: body.into(), ..call.clone() };
    let bodiless = Call::post("/notes", "").signed(&w.party());
    let orphan = Call::get("/notes").header("signature", "sig1=:AAAA:");
    let impostor = Party { did: w.alice.did.clone(), ..w.party() };
    let elsewhere = |s: &mut Signing| s.cover("@target-uri", "https://other.example/notes");
    for (call, code, cause) in [
        (Call { method: "PUT", ..good.clone() }, SignatureInvalid, "not made by"),
        (at("/notes?n=2"), SignatureInvalid, "not made by"),
        (at("/notes/?n=1"), SignatureInvalid, "not made by"),
        (good.header("ack-credential", "a.b.c"), SignatureInvalid, "not made by"),
        (with_body(&good, "hellO"), ProofInvalid, "Content-Digest"),
        (with_body(&good, ""), ProofInvalid, "Content-Digest"),
        (with_body(&bodiless, "added"), ProofInvalid, "content-digest"),
        (bodiless.header("ack-credential", "a.b.c"), ProofInvalid, "ack-credential"),
        (Call::get("/notes").signed(&impostor), SignatureInvalid, "thumbprint"),
        (Call::get("/notes").signed_with(&w.alice, elsewhere), SignatureInvalid, "not made by"),
        (good.header("signature", "other=:AAAA:"), ProofInvalid, "label"),
        (good.header("signature", "sig1=::"), SignatureInvalid, "not made by"),
        (good.header("signature-input", "sig1=(\""), Unreadable, "signature-input"),
        (orphan.clone(), ProofMissing, "Signature-Agent"),
        (orphan.header("signature-agent", "\"did:web:a.example\""), ProofInvalid, "no signature"),
        (Call::get("/notes"), ProofMissing, "RFC 9421"),
    ] {
        w.turns_away(&app, call, code, cause).await;
    }
    w.serves(&app, good).await;
}

#[tokio::test]
async fn every_known_digest_must_match_and_there_must_be_one() {
    let w = World::new();
    let app = w.app(whoami).layer(w.id());
    let sha512 = format!("sha-512=:{}:", BASE64_STANDARD.encode(digest(&SHA512, b"hello")));
    let call =
        |value: &str| Call::post("/x", "hello").header("content-digest", value).signed(&w.alice);
    w.serves(&app, call(&format!("md5=:AAAA:, {sha512}"))).await;
    w.turns_away(&app, call(&format!("{sha512}, sha-256=:AAAA:")), ProofInvalid, "not match").await;
    w.turns_away(&app, call("md5=:AAAA:"), ProofInvalid, "no sha-256").await;
}

#[tokio::test]
async fn the_agent_is_named_by_a_string_or_a_dictionary() {
    let w = World::new();
    let (app, bob) = (w.app(whoami).layer(w.id()), w.web_party("bob.example"));
    let call = |agent: &str| Call::get("/x").header("signature-agent", agent);
    for agent in [
        r#""https://bob.example""#,
        r#""https://Bob.example:443/""#,
        r#""did:web:BOB.example""#,
        r#"any="https://bob.example""#,
        r#"proxy="https://proxy.example", sig1="did:web:bob.example""#,
    ] {
        w.serves(&app, call(agent).signed(&bob)).await;
    }
    let two = call(r#"sig1="https://proxy.example", me="https://bob.example""#);
    let by_key = two.signed_with(&bob, |s| {
        s.omit("signature-agent");
        s.components
            .push((r#""signature-agent";key="me""#.into(), r#""https://bob.example""#.into()));
    });
    w.serves(&app, by_key).await;
    for (agent, code) in [
        ("bob.example", Unreadable),
        (r#"a="https://bob.example", b="https://bob.example""#, Unreadable),
        (r#""http://bob.example""#, ProofInvalid),
        (r#""https://user@bob.example""#, ProofInvalid),
    ] {
        w.turns_away(&app, call(agent).signed(&bob), code, "Signature-Agent").await;
    }
}

#[tokio::test]
async fn a_proxy_may_add_its_own_signature() {
    let w = World::new();
    let mut call = Call::get("/x").signed(&w.alice);
    for (name, line) in
        [("signature-input", r#"cdn=("@path");created=1"#), ("signature", "cdn=:AAAA:")]
    {
        let ours = call.headers.insert(name, line.parse().unwrap()).unwrap();
        call.headers.append(name, ours);
    }
    w.serves(&w.app(whoami).layer(w.id()), call).await;
}

#[tokio::test]
async fn a_signature_is_good_for_its_lifetime_give_or_take_the_skew() {
    let w = World::new();
    let (app, now) = (w.app(whoami).layer(w.id()), w.now());
    let dated = |created: u64, expires: u64| {
        Call::get("/x").signed_with(&w.alice, |s| {
            s.set("created", created);
            s.set("expires", expires);
        })
    };
    for (created, expires) in [(now + 60, now + 99), (now - 360, now), (now - 99, now - 60)] {
        w.serves(&app, dated(created, expires)).await;
    }
    for (created, expires) in [(now + 61, now + 99), (now - 361, now + 9999), (now - 99, now - 61)]
    {
        w.turns_away(&app, dated(created, expires), ProofExpired, "it is now").await;
    }
}

#[tokio::test]
async fn large_headers_and_bodies_are_refused() {
    let w = World::with(|server| server.limits(Limits::default().body_bytes(10).token_bytes(999)));
    let (app, bob) = (w.app(whoami).layer(w.id()), w.party());
    w.serves(&app, Call::post("/x", "0123456789").signed(&bob)).await;
    w.turns_away(&app, Call::post("/x", "0123456789a").signed(&bob), TooLarge, "10 bytes").await;
    for name in ["signature", "signature-input", "signature-agent", "ack-credential"] {
        let call = Call::get("/x").signed(&bob).header(name, "a".repeat(1000));
        w.turns_away(&app, call, TooLarge, name).await;
    }
}

#[tokio::test]
async fn a_response_is_signed_over_its_body_and_its_request() {
    let w = World::new();
    let app = w.app(async || "hello").layer(w.id().sign_responses());
    let call = Call::get("/x?y").signed(&w.alice);
    let seen = w.serves(&app, call.clone()).await;
    let asked = call.headers["signature-input"].to_str().unwrap().replace("sig1=", "");
    let base = format!(
        "\"@status\": 200\n\"@method\";req: GET\n\"@target-uri\";req: {ORIGIN}/x?y\n\
         \"signature-input\";req;key=\"sig1\": {asked}\n\"signature-agent\": \"did:web:api.example\"\n\
         \"content-digest\": sha-256=:LPJNul+wow4m6DsqxbninhsWHlwfp0JecwQzYpOLmCQ=:\n\
         \"content-type\": text/plain; charset=utf-8\n\"@signature-params\": {}",
        &seen.header("signature-input")["ack=".len()..],
    );
    let signature =
        BASE64_STANDARD.decode(seen.header("signature")[4..].trim_matches(':')).unwrap();
    assert!(w.key.public_key().verifies(base.as_bytes(), &signature));
}

#[tokio::test]
async fn a_server_without_an_origin_says_so() {
    let w = World::new();
    let server = Agent::builder(w.key.clone()).build().unwrap();
    let app = w.app(whoami).layer(ack_axum::AckIdLayer::new(&server, ack_axum::Trust::any()));
    let call = Call::get("/x").header("host", "api.example").signed(&w.alice);
    w.refuses(&app, call, Misconfigured, "AgentBuilder::origin").await;
}
