//! DIDs, and the keys in their documents.

use ack_axum::Code::*;
use ack_axum::Trust;
use ack_axum::proto::{Algorithm, PrivateKey};
use axum::Router;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::kit::{ALGORITHMS, Call, Party, SERVER, World, b64, did, key, patched, unique};
use super::whoami;

fn base58(bytes: &[u8]) -> String {
    bs58::encode(bytes).into_string()
}

/// The key with no prefix. An EC point is uncompressed.
fn bare(key: &PrivateKey) -> Vec<u8> {
    let jwk = key.public_key().to_jwk();
    let number = |name: &str| Some(BASE64_URL_SAFE_NO_PAD.decode(jwk[name].as_str()?).unwrap());
    let x = number("x").unwrap();
    number("y").map_or(x.clone(), |y| [vec![4], x, y].concat())
}

/// A new did:web for `key`, whose document has these members.
fn publish(w: &World, key: &PrivateKey, members: Value) -> Party {
    let party =
        Party { key: key.clone(), did: did(&format!("did:web:{}.example", unique())), ..w.party() };
    w.documents.publish(patched(members, &json!({"id": party.did})));
    party
}

fn greeting(party: &Party) -> Call {
    Call::handshake(&party.jwt(party.greeting()))
}

async fn gets_in(w: &World, app: &Router, party: &Party) {
    w.greet(app, party).await;
    assert_eq!(w.serves(app, Call::get("/x").signed(party)).await.json()["did"], json!(party.did));
}

#[tokio::test]
async fn every_spelling_of_a_key_is_read() {
    let w = World::new();
    let app = w.app(whoami).layer(w.id());
    let kinds = ["Ed25519", "EcdsaSecp256k1", "EcdsaSecp256r1"];
    for ((algorithm, kind), curve) in
        ALGORITHMS.into_iter().zip(kinds).zip(["ed25519", "secp256k1", "secp256r1"])
    {
        let (key, kind) = (key(algorithm), format!("{kind}VerificationKey2019"));
        let (jwk, bytes, did_key) =
            (key.public_key().to_jwk(), bare(&key), key.public_key().to_did_key());
        for method in [
            json!({"publicKeyJwk": jwk}),
            json!({"publicKeyJwk": patched(jwk.clone(), &json!({"crv": curve, "use": "sig"}))}),
            json!({"type": "Multikey", "publicKeyMultibase": did_key.as_str()["did:key:".len()..]}),
            json!({"type": "Multikey", "publicKeyMultibase": format!("z{}", base58(&bytes))}),
            json!({"type": "Multikey", "publicKeyMultibase": format!("u{}", b64(&bytes))}),
            json!({"type": kind, "publicKeyBase58": base58(&bytes)}),
            json!({"type": kind, "publicKeyHex": format!("0x{}", hex::encode_upper(&bytes))}),
            json!({"type": kind, "publicKeyBase64": BASE64_STANDARD.encode(&bytes)}),
        ] {
            let rsa = json!({"publicKeyJwk": {"kty": "RSA", "n": "AQAB", "e": "AQAB"}});
            gets_in(&w, &app, &publish(&w, &key, json!({"authentication": [rsa, method]}))).await;
        }
    }
}

#[tokio::test]
async fn a_key_counts_only_for_what_it_is_listed_under() {
    let w = World::new();
    let (app, key) = (w.app(whoami).layer(w.id()), key(Algorithm::EdDsa));
    let jwk =
        |patch| json!({"id": "#k", "publicKeyJwk": patched(key.public_key().to_jwk(), &patch)});
    let shared = |list: &str, id: &str| json!({"verificationMethod": [jwk(json!({}))], list: [id]});
    for members in [
        shared("assertionMethod", "#k"),
        shared("keyAgreement", "#k"),
        shared("authentication", "#other"),
        shared("authentication", "did:web:other.example#k"),
        json!({"authentication": [jwk(json!({"use": "enc"}))]}),
        json!({"authentication": [jwk(json!({"key_ops": ["deriveKey"]}))]}),
        json!({"authentication": [{"type": "X25519KeyAgreementKey2019", "publicKeyBase58": base58(&bare(&key))}]}),
    ] {
        let party = publish(&w, &key, members);
        w.turns_away(&app, greeting(&party), SignatureInvalid, "under `authentication`").await;
        w.turns_away(&app, Call::get("/x").signed(&party), SignatureInvalid, "`authentication`")
            .await;
    }
    let issuer = publish(&w, &key, shared("authentication", "#k"));
    gets_in(&w, &app, &issuer).await;
    let alice =
        Party { credential: Some(issuer.jwt(issuer.vouch(&w.alice.did))), ..w.alice.clone() };
    let app = w.app(whoami).layer(w.id_for(Trust::issuers([&issuer.did]).unwrap()));
    w.turns_away(&app, greeting(&alice), CredentialInvalid, "under `assertionMethod`").await;
}

#[tokio::test]
async fn eight_keys_are_tried_and_the_one_named_goes_first() {
    let w = World::new();
    let (app, keys) = (w.app(whoami).layer(w.id()), [(); 9].map(|()| key(Algorithm::EdDsa)));
    let method =
        |n: usize| json!({"id": format!("#{n}"), "publicKeyJwk": keys[n].public_key().to_jwk()});
    let members = json!({"authentication": (0..9).map(method).collect::<Vec<_>>()});
    let (eighth, ninth) = (publish(&w, &keys[7], members.clone()), publish(&w, &keys[8], members));
    gets_in(&w, &app, &eighth).await;
    w.turns_away(&app, greeting(&ninth), SignatureInvalid, "send `kid`").await;
    let token =
        ninth.jwt_with(&json!({"kid": format!("{}#8", ninth.did)}), &ninth.greeting().to_string());
    assert_eq!(Call::handshake(&token).send(&app).await.refusal, None);
    w.serves(&app, Call::get("/x").signed(&ninth)).await;
}

#[tokio::test]
async fn nobody_signs_for_a_key_of_small_order() {
    let w = World::new();
    let (app, mut neutral) = (w.app(whoami).layer(w.id()), [0; 32]);
    neutral[0] = 1;
    let jwk = json!({"kty": "OKP", "crv": "Ed25519", "x": b64(neutral)});
    let web = publish(&w, &w.key, json!({"authentication": [{"publicKeyJwk": jwk}]})).did;
    for (iss, code) in [
        (web.to_string(), SignatureInvalid),
        (format!("did:key:z{}", base58(&[&[0xed, 1][..], &neutral].concat())), DidNotFound),
        (format!("did:pkh:solana:devnet:{}", base58(&neutral)), DidNotFound),
    ] {
        // With R the neutral point and S zero, this verifies over any text.
        let token = w.alice.jwt(patched(w.alice.greeting(), &json!({"iss": iss})));
        let token = format!("{}.{}", super::split(&token).0, b64([neutral, [0; 32]].concat()));
        w.turns_away(&app, Call::handshake(&token), code, "key").await;
    }
}

#[tokio::test]
async fn a_did_pkh_is_its_own_document() {
    let w = World::new();
    let app = w.app(whoami).layer(w.id());
    let one = PrivateKey::from_bytes(Algorithm::Es256k, &[&[0; 31][..], &[1]].concat()).unwrap();
    let solana = key(Algorithm::EdDsa);
    for (text, own) in [
        ("did:pkh:eip155:1:0x7E5F4552091A69125d5DfCb7b8C2659029395Bdf".into(), one.clone()),
        ("did:pkh:eip155:8453:0x7e5f4552091a69125d5dfcb7b8c2659029395bdf".into(), one),
        (
            format!("did:pkh:solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp:{}", base58(&bare(&solana))),
            solana,
        ),
    ] {
        let party = Party { did: did(&text), key: own.clone(), ..w.party() };
        let thief = Party { key: key(own.public_key().algorithm()), ..party.clone() };
        // An Ethereum key is remembered once a signature has revealed it.
        for _ in 0..2 {
            w.turns_away(&app, greeting(&thief), SignatureInvalid, "").await;
            let mislabelled = Call::get("/x").signed_with(&party, |s| s.set("keyid", "\"k\""));
            w.turns_away(&app, mislabelled, SignatureInvalid, "").await;
            gets_in(&w, &app, &party).await;
        }
        assert!(w.agent(own).did(did(&text)).build().is_ok());
        assert!(w.agent(thief.key).did(did(&text)).build().is_err());
    }
    let unprefixed = format!("did:key:z{}", base58(&bare(&w.alice.key)));
    for text in ["did:pkh:eip155:1:0x7e5f", "did:pkh:bip122:0:abc", "did:key:z0", &unprefixed] {
        let party = Party { did: did(text), ..w.alice.clone() };
        w.turns_away(&app, greeting(&party), DidNotFound, "no usable key").await;
    }
    assert_eq!(w.documents.lookups(), 0);
}

#[tokio::test]
async fn the_servers_own_did_is_never_looked_up() {
    let w = World::new();
    let (app, forger) = (w.app(whoami).layer(w.id()), w.web_party("api.example"));
    w.turns_away(&app, greeting(&forger), SignatureInvalid, "").await;
    gets_in(&w, &app, &Party { key: w.key.clone(), ..forger }).await;
    assert_eq!(w.documents.lookups(), 0);
}

#[tokio::test]
async fn our_document_has_only_standard_forms() {
    for (algorithm, curve) in ALGORITHMS.into_iter().zip(["Ed25519", "secp256k1", "P-256"]) {
        let key = key(algorithm);
        let agent =
            ack_axum::Agent::builder(key.clone()).origin("https://api.example").build().unwrap();
        let seen = Call::get("/.well-known/did.json").send(&ack_axum::well_known(&agent)).await;
        let (document, id) = (seen.json(), format!("{SERVER}#{}", key.public_key().thumbprint()));
        let jwk = patched(key.public_key().to_jwk(), &json!({"crv": curve, "d": null}));
        let method =
            json!({"id": id, "type": "JsonWebKey2020", "controller": SERVER, "publicKeyJwk": jwk});
        assert_eq!(
            (&document["id"], &document["verificationMethod"]),
            (&json!(SERVER), &json!([method]))
        );
        assert_eq!([&document["authentication"], &document["assertionMethod"]], [&json!([id]); 2]);
        assert_eq!(seen.header("cache-control"), "no-cache");
    }
}
