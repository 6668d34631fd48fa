//! An agent whose keys and store are in a folder.

use std::fs;

use ack_axum::Code::*;
use ack_axum::proto::{Algorithm, Token};
use ack_axum::{AckIdLayer, AckPayLayer, Agent, ErrorKind, KeyFolder, Trust};
use serde_json::{Value, json};

use super::kit::{Call, ORIGIN, SERVER, World, did, key, patched};
use super::{report, split};

#[tokio::test]
async fn a_restart_keeps_the_key_the_proofs_seen_and_the_receipts_spent() {
    let (w, dir) = (World::new(), tempfile::tempdir().unwrap());
    let start = || {
        let agent = Agent::open(ORIGIN, dir.path().join("new/agent")).unwrap();
        let (pay, id) =
            (AckPayLayer::new(&agent, w.price()), AckIdLayer::new(&agent, Trust::any()));
        (w.app(report).layer(pay).layer(id), agent.document().to_json())
    };
    let (app, document) = start();
    let (spent, kept) = (w.buy(&app, Call::get("/x")).await, w.buy(&app, Call::get("/x")).await);
    let signed = spent.signed(&w.alice);
    w.serves(&app, signed.clone()).await;
    drop(app);

    let (app, again) = start();
    assert_eq!((&again["id"], &again), (&json!(SERVER), &document));
    w.refuses(&app, signed, ProofReplayed, "").await;
    w.refuses(&app, spent.signed(&w.alice), ReceiptSpent, "").await;
    w.serves(&app, kept.signed(&w.alice)).await;
}

#[cfg(unix)]
#[test]
fn only_the_owner_can_read_the_keys() {
    use std::os::unix::fs::PermissionsExt;

    let dir = tempfile::tempdir().unwrap();
    let mode = || fs::metadata(dir.path().join("keys.json")).unwrap().permissions().mode() & 0o777;
    Agent::open(ORIGIN, &dir).unwrap();
    assert_eq!(mode(), 0o600);
    KeyFolder::open(&dir).unwrap().stage(key(Algorithm::Es256)).unwrap();
    assert_eq!(mode(), 0o600);
}

#[test]
fn keys_without_their_store_are_refused() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("keys.json"), include_str!("fixtures/keys-1.json")).unwrap();
    for _ in 0..2 {
        let error = Agent::open(ORIGIN, &dir).unwrap_err();
        assert!(error.kind() == ErrorKind::Store && error.to_string().contains("no store"));
    }
}

#[test]
fn damaged_or_newer_keys_are_refused_and_left_alone() {
    let dir = tempfile::tempdir().unwrap();
    Agent::open(ORIGIN, &dir).unwrap();
    let file = dir.path().join("keys.json");
    let text = fs::read_to_string(&file).unwrap();
    let good: Value = serde_json::from_str(&text).unwrap();
    let secret = good["signing"]["d"].as_str().unwrap();
    let with = |patch| patched(good.clone(), &patch).to_string();
    let other = key(Algorithm::EdDsa).public_key().to_jwk();
    for (text, cause) in [
        (String::new(), "not JSON"),
        (text[..text.len() - 9].to_owned(), "not JSON"),
        ("[]".into(), "`version` 1"),
        (with(json!({"version": 2})), "`version` 1"),
        (with(json!({"former": secret})), "not a file of keys"),
        (with(json!({"signing": {"d": null}})), "`d`"),
        (with(json!({"signing": other})), "does not belong"),
        (with(json!({"staged": secret})), "`crv`"),
    ] {
        fs::write(&file, &text).unwrap();
        let error = format!("{:?}", Agent::open(ORIGIN, &dir).unwrap_err());
        assert!(error.contains("keys.json") && error.contains(cause), "{error}");
        assert!(!error.contains(secret));
        assert!(KeyFolder::create(&dir, key(Algorithm::EdDsa)).is_err());
        assert_eq!(fs::read_to_string(&file).unwrap(), text);
    }
}

#[test]
fn keys_that_lost_their_store_are_not_given_an_empty_one() {
    let (first, dir) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    KeyFolder::create(&first, key(Algorithm::EdDsa)).unwrap();
    fs::copy(first.path().join("keys.json"), dir.path().join("keys.json")).unwrap();
    let error = KeyFolder::create(&dir, key(Algorithm::EdDsa)).unwrap_err();
    assert!(error.to_string().contains("already holds a key"), "{error}");
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 1);
}

#[tokio::test]
async fn a_running_agent_follows_each_step_of_a_rotation() {
    let dir = tempfile::tempdir().unwrap();
    let agent = Agent::open(ORIGIN, &dir).unwrap();
    let mut folder = KeyFolder::open(&dir).unwrap();
    let (old, new) = (folder.signer(), key(Algorithm::Es256k));
    let check = async |keys: &[&ack_axum::proto::PrivateKey]| {
        agent.reload().unwrap();
        let methods = agent.document().to_json()["verificationMethod"].take();
        let listed: Vec<_> =
            methods.as_array().unwrap().iter().map(|m| m["publicKeyJwk"].clone()).collect();
        assert_eq!(listed, keys.iter().map(|key| key.public_key().to_jwk()).collect::<Vec<_>>());
        let token = agent.sign_jwt(json!({})).await.unwrap();
        let (text, signature) = split(token.as_str());
        assert!(keys[0].public_key().verifies(text.as_bytes(), &signature));
    };
    assert!(folder.promote().is_err());
    folder.stage(new.clone()).unwrap();
    assert!(folder.stage(key(Algorithm::EdDsa)).is_err());
    check(&[&old, &new]).await;
    folder.promote().unwrap();
    check(&[&new, &old]).await;
    let file = fs::read_to_string(dir.path().join("keys.json")).unwrap();
    assert_eq!(file.matches("\"d\"").count(), 1);
    folder.retire().unwrap();
    check(&[&new]).await;
}

#[test]
fn a_reload_takes_a_new_credential_and_a_failed_one_changes_nothing() {
    let (w, dir) = (World::new(), tempfile::tempdir().unwrap());
    let (agent, file) = (Agent::open(ORIGIN, &dir).unwrap(), dir.path().join("credential.jwt"));
    let good = w.issuer.jwt(w.issuer.vouch(&did(SERVER)));
    fs::write(&file, format!("\u{feff}{good}\r\n")).unwrap();
    agent.reload().unwrap();
    let alices = w.alice.credential.as_deref().unwrap();
    for (wrong, cause) in [("", "credential.jwt"), ("junk", "credential.jwt"), (alices, "is for")] {
        fs::write(&file, wrong).unwrap();
        assert!(agent.reload().unwrap_err().to_string().contains(cause));
    }
    assert_eq!(agent.credential(), Some(Token::new(good)));
    assert!(w.server.reload().is_err());
}

#[test]
fn neither_a_stale_handle_nor_a_reload_loses_a_key() {
    let (dir, extra, new) =
        (tempfile::tempdir().unwrap(), key(Algorithm::Es256), key(Algorithm::EdDsa));
    let agent = ack_axum::AgentBuilder::from_folder(&dir).origin(ORIGIN);
    let agent = agent.other_key(extra.public_key().clone()).build().unwrap();
    let [mut stale, mut folder] = [(); 2].map(|()| KeyFolder::open(&dir).unwrap());
    folder.stage(new.clone()).unwrap();
    folder.promote().unwrap();
    stale.retire().unwrap();
    agent.reload().unwrap();
    let listed = [new, extra].map(|key| format!("{SERVER}#{}", key.public_key().thumbprint()));
    assert_eq!(agent.document().to_json()["assertionMethod"], json!(listed));
}
