//! did:web and did:jwks.

use serde_json::json;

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

#[tokio::test(start_paused = true)]
async fn a_did_jwks_is_a_key_set_or_the_one_that_openid_names() {
    let key = PrivateKey::generate(Algorithm::Es256).unwrap();
    let keys =
        json!({"keys": [{"kty": "RSA", "n": "AQAB", "e": "AQAB"}, key.public_key().to_jwk()]});
    for (did, direct, settings) in [
        ("did:jwks:a.example", "/.well-known/jwks.json", "/.well-known/openid-configuration"),
        ("did:jwks:a.example:t", "/t/jwks.json", "/t/.well-known/openid-configuration"),
    ] {
        let [direct, settings] = [direct, settings].map(|path| format!("https://a.example{path}"));
        let (web, elsewhere) = (Web::new(), "https://keys.example/");
        let signer = crate::Agent::builder(key.clone()).did(did.parse().unwrap()).build().unwrap();
        let token = signer.sign_jwt(json!({})).await.unwrap();
        let check =
            async || web.agent().verify_jwt(&token).await.err().map(|refusal| refusal.code());

        assert_eq!(check().await, Some(DidNotFound));
        web.serve(&settings, 200, json!({"jwks_uri": "https://10.1.2.3/secret"}));
        assert_eq!(check().await, Some(DidNotAllowed));
        assert_eq!(web.asked(), [&*direct, &*settings, &*direct, &*settings]);

        web.serve(&settings, 200, json!({"jwks_uri": elsewhere}));
        web.serve(elsewhere, 200, &keys);
        assert_eq!(check().await, None);
        assert_eq!(web.asked(), [&*direct, &*settings, elsewhere]);

        for (status, expected) in [(503, Some(DidUnavailable)), (200, None)] {
            web.serve(&direct, status, &keys);
            assert_eq!((check().await, web.asked()), (expected, vec![direct.clone()]));
        }
    }
}
