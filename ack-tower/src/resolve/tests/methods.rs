//! did:web and did:jwks.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Web, document, refusal};
use crate::Code::*;
use crate::proto::{Algorithm, Did, PrivateKey};

#[tokio::test(start_paused = true)]
async fn a_did_web_maps_to_one_url_and_back() {
    let web = Web::new();
    for (did, site, rest) in [
        ("did:web:a.example", "https://a.example", ".well-known/did.json"),
        ("did:web:A.example%3a8443", "https://a.example:8443", ".well-known/did.json"),
        ("did:web:a.example%3A8443:u:Bob", "https://a.example:8443/u/Bob", "did.json"),
        ("did:web:a.example:8443", "https://a.example/8443", "did.json"),
        ("did:web:a.example:b%20c", "https://a.example/b%20c", "did.json"),
    ] {
        let url = format!("{site}/{rest}");
        web.serve(&url, 200, format!("\u{feff}{}\r\n", document(did)));
        assert_eq!((refusal(&web.agent(), did).await, web.asked()), (None, vec![url]));
        assert_eq!(Did::from_url(site).unwrap(), did.parse().unwrap());
    }
}

#[tokio::test(start_paused = true)]
async fn a_missing_or_wrong_document_is_a_401_and_a_failing_host_a_503() {
    let web = Web::new();
    let did = "did:web:a.example";
    let good = document(did).to_string();
    for (status, text, code) in [
        (404, good.clone(), DidNotFound),
        (403, "secret".into(), DidNotFound),
        (200, "secret".into(), DidNotFound),
        (200, document("did:web:secret.example").to_string(), DidNotFound),
        (200, document("secret").to_string(), DidNotFound),
        (200, good.replacen('{', r#"{"secret":1,"secret":2,"#, 1), DidNotFound),
        (200, json!({"id": did, "controller": {"secret": 1}}).to_string(), DidNotFound),
        (200, json!({"id": did, "authentication": vec!["#k"; 101]}).to_string(), DidNotFound),
        (429, "secret".into(), DidUnavailable),
        (500, good.clone(), DidUnavailable),
        (0, good.clone(), DidUnavailable),
    ] {
        web.serve("https://a.example/.well-known/did.json", status, &text);
        assert_eq!(refusal(&web.agent(), did).await, Some(code), "{status} {text}");
    }
}

/// A web with nothing on it, a key set, and a check of a token that `did` has signed with its key.
async fn jwks(did: &str) -> (Arc<Web>, Value, impl AsyncFn() -> Option<crate::Code>) {
    let key = PrivateKey::generate(Algorithm::Es256).unwrap();
    let keys =
        json!({"keys": [{"kty": "RSA", "n": "AQAB", "e": "AQAB"}, key.public_key().to_jwk()]});
    let signer = crate::Agent::builder(key).did(did.parse().unwrap()).build().unwrap();
    let (web, token) = (Web::new(), signer.sign_jwt(json!({})).await.unwrap());
    let asked = web.clone();
    (web, keys, async move || asked.agent().verify_jwt(&token).await.err().map(|it| it.code()))
}

#[tokio::test(start_paused = true)]
async fn a_did_jwks_is_the_first_key_set_in_the_places_that_its_method_has_named() {
    let of_folder = [
        "/t/jwks.json",
        "/t/.well-known/jwks.json",
        "/.well-known/openid-configuration/t",
        "/t/.well-known/openid-configuration",
    ];
    let of_site = ["/.well-known/jwks.json", "/.well-known/openid-configuration"];
    for (did, paths) in [("did:jwks:a.example", &of_site[..]), ("did:jwks:a.example:t", &of_folder)]
    {
        let urls: Vec<_> = paths.iter().map(|path| format!("https://a.example{path}")).collect();
        let ((web, keys, check), elsewhere) = (jwks(did).await, "https://keys.example/");
        assert_eq!((check().await, web.asked()), (Some(DidNotFound), urls.clone()));
        web.serve(elsewhere, 200, &keys);
        let settings = json!({"issuer": "https://a.example/t/", "jwks_uri": elsewhere});
        for (place, url) in urls.iter().enumerate().rev() {
            let (is_set, mut asked) = (url.ends_with(".json"), urls[..=place].to_vec());
            web.serve(url, 503, "");
            assert_eq!((check().await, web.asked()), (Some(DidUnavailable), asked.clone()));
            web.serve(url, 200, if is_set { &keys } else { &settings });
            asked.extend((!is_set).then(|| elsewhere.to_owned()));
            assert_eq!((check().await, web.asked()), (None, asked));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_configuration_cannot_name_a_private_key_set_or_speak_for_another_issuer() {
    let (web, keys, check) = jwks("did:jwks:a.example:t").await;
    web.serve("https://keys.example/", 200, keys);
    for (issuer, uri, code) in [
        (Some("https://a.example/t"), "https://keys.example/", None),
        (Some("https://a.example/t"), "https://10.1.2.3/secret", Some(DidNotAllowed)),
        (Some("https://a.example"), "https://keys.example/", Some(DidNotFound)),
        (None, "https://keys.example/", Some(DidNotFound)),
    ] {
        let settings = json!({"issuer": issuer, "jwks_uri": uri});
        web.serve("https://a.example/.well-known/openid-configuration/t", 200, settings);
        assert_eq!(check().await, code, "{issuer:?}");
    }
}
