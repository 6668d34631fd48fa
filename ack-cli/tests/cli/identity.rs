//! Identities, key files and resolving.

use ack_axum::proto::{Algorithm, PrivateKey};
use ack_axum::{Agent, KeyFolder};
use aws_lc_rs::signature::{self, EcdsaKeyPair, Ed25519KeyPair};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::shop::Shop;
use crate::user::User;

const HEX: &str = "9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60";

#[track_caller]
fn imports(text: &str, flags: &str, key: &PrivateKey) {
    let did = User::new().ack_with(&format!("identity new --key - {flags}"), text).ok();
    assert_eq!(did, key.public_key().to_did_key().as_str());
}

#[test]
fn keys_load_as_hex_jwk_and_pem() {
    let of_hex = |algorithm| PrivateKey::from_bytes(algorithm, &hex::decode(HEX).unwrap()).unwrap();
    imports(&format!("0x{HEX}\n"), "", &of_hex(Algorithm::Es256k));
    imports(&HEX.to_uppercase(), "--algorithm ed25519", &of_hex(Algorithm::EdDsa));
    let key = of_hex(Algorithm::Es256);
    imports(&format!("\u{feff}{}\r\n", key.to_jwk()), "", &key);
    let ec = |curve| EcdsaKeyPair::generate(curve).unwrap().to_pkcs8v1().unwrap();
    for der in [
        Ed25519KeyPair::generate().unwrap().to_pkcs8v1().unwrap(),
        ec(&signature::ECDSA_P256_SHA256_FIXED_SIGNING),
        ec(&signature::ECDSA_P256K1_SHA256_FIXED_SIGNING),
    ] {
        let body = BASE64_STANDARD.encode(&der);
        let pem =
            format!("  -----BEGIN PRIVATE KEY-----\r\n  {body}\r\n  -----END PRIVATE KEY-----");
        let key = PrivateKey::from_pkcs8(der.as_ref()).unwrap();
        imports(&pem, "", &key);
        imports(&serde_json::json!(pem).to_string(), "", &key);
    }
}

#[test]
fn a_wrong_key_is_explained_and_not_shown() {
    let (user, secret) = (User::new(), &HEX[..40]);
    let jwk = PrivateKey::generate(Algorithm::EdDsa).unwrap().to_jwk();
    for (text, cause) in [
        (HEX[..62].to_owned(), "key: it is not a JWK, a PKCS#8 PEM block, or 64 hex digits"),
        (format!("{{\n\"d\": \"{HEX}\",\n}}"), "line 3"),
        (
            format!("-----BEGIN EC PRIVATE KEY-----\n{HEX}\n-----END EC PRIVATE KEY-----"),
            "openssl pkey",
        ),
        (HEX.chars().flat_map(|c| [c, '\0']).collect(), "UTF-8"),
        (" ".repeat(5 << 20), "limit of 4 MiB"),
        (jwk, "the key is for EdDSA, not ES256"),
    ] {
        user.write("key", text);
        user.ack("identity new --key key --algorithm es256").fails(2, cause).hides(secret);
    }
    user.ack(&format!("identity new --key 0x{HEX}")).fails(2, "give a file").hides(secret);
    assert!(!user.path("home").exists());
}

#[test]
fn an_identity_is_never_replaced() {
    let user = User::new();
    user.ack("identity new --did https://a.example").ok();
    let before = user.ack("identity show").json(0);
    user.ack("identity new --did https://b.example").fails(2, "already holds a key");
    let other = User::new().ack("identity new").ok();
    user.ack(&format!("identity set --did {other}")).fails(2, "stands for one key");
    assert_eq!(user.ack("identity show").json(0), before);
}

#[test]
fn rotates_the_key_of_a_running_server() {
    let user = User::new();
    let server = Agent::open("https://api.example.com", user.path("agent")).unwrap();
    let ack = |words: &str| user.ack(&format!("identity {words} --agent agent --json"));
    assert!(ack("rotate stage").json(2)["error"].to_string().contains("identity set --did"));
    let old = ack("set --did https://api.example.com").json(0)["key"].clone();
    let staged = ack("rotate stage --algorithm ES256K").json(0);
    assert_eq!(staged["key"], old);
    let new = &staged["otherKeys"][0];
    assert_eq!(
        ack("rotate promote").json(0),
        json!({"did": server.did(), "key": new, "otherKeys": [old]})
    );
    assert_eq!(ack("rotate retire").json(0)["otherKeys"], json!([]));
    server.reload().unwrap();
    assert_eq!(ack("show").json(0), server.document().to_json());
}

#[test]
fn reads_format_1_and_refuses_a_later_one() {
    let user = User::new();
    KeyFolder::create(user.path("a"), PrivateKey::generate(Algorithm::EdDsa).unwrap()).unwrap();
    let profile =
        r#"{"version": 1, "did": "did:web:a.example", "controller": "did:web:b.example"}"#;
    user.write("a/identity.json", profile);
    let document = user.ack("identity show --agent a").json(0);
    assert_eq!(
        [&document["id"], &document["controller"]],
        ["did:web:a.example", "did:web:b.example"]
    );
    user.write("a/identity.json", profile.replace('1', "2"));
    user.ack("identity show --agent a").fails(2, "identity.json: this release reads only");
}

#[test]
fn resolves_a_did_or_a_url() {
    let (user, shop) = (User::new(), Shop::free());
    for name in [shop.agent.did().as_str(), &shop.url] {
        assert_eq!(user.ack(&format!("resolve {name}")).json(0), shop.agent.document().to_json());
    }
    user.ack(&format!("resolve {}:nobody", shop.agent.did())).fails(1, "did_not_found");
}
