//! Each kind of token, sound and unsound.

use std::time::Duration;

use ack_axum::Agent;
use ack_axum::proto::{Algorithm, NewCredential, NewReceipt, PrivateKey, Signer};
use ack_axum::proto::{StatusEncoding, StatusList, Timestamp, Token};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use crate::shop::Shop;
use crate::user::User;

/// The token's kind, and the checks that failed with their codes.
#[track_caller]
fn verdict(text: &str, flags: &str) -> String {
    let run = User::new().ack_with(&format!("inspect - --json {flags}"), text);
    let json: Value = serde_json::from_str(&run.out).unwrap();
    let checks = json["checks"].as_array().unwrap_or_else(|| panic!("{json}"));
    let failed = checks.iter().filter(|check| check["result"] == "fail");
    let failed: String = failed.map(|c| format!(" {}:{}", c["name"], c["code"])).collect();
    assert_eq!(run.code, i32::from(!failed.is_empty()), "{run:?}");
    format!("{}{failed}", json["kind"]).replace('"', "")
}

fn party() -> (Agent, PrivateKey) {
    let key = PrivateKey::generate(Algorithm::EdDsa).unwrap();
    (Agent::builder(key.clone()).build().unwrap(), key)
}

/// A short-lived token for `did:web:bank.example`, as another implementation would sign it.
async fn proof(extra: Value) -> String {
    let (agent, key) = party();
    let now = agent.now().unix();
    let mut claims = json!({"iss": agent.did(), "aud": "did:web:bank.example", "jti": "1", "iat": now, "exp": now + 300});
    claims.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    let parts = [json!({"alg": "EdDSA"}), claims];
    let text = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signature = key.sign(text.as_bytes()).await.unwrap();
    format!("{text}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}

fn forged(token: &str) -> String {
    format!("{}.{}", token.rsplit_once('.').unwrap().0, "A".repeat(86))
}

#[tokio::test]
async fn credentials_and_status_lists() {
    let (issuer, _) = party();
    let (did, new) = (issuer.did(), NewCredential::new(issuer.did(), issuer.did()));
    let token = issuer.issue_credential(&new).await.unwrap();
    let text = token.as_str();
    for form in [
        format!("\u{feff}{text}\r\n"),
        format!("Authorization: bearer {text}"),
        format!("{}\n{}", &text[..76], &text[76..]),
        token.to_credential_json().unwrap().to_string(),
    ] {
        assert_eq!(verdict(&form, &format!("--issuer {did}")), "credential");
    }
    assert_eq!(verdict(text, "--issuer did:web:other.example"), "credential trust:not_trusted");
    let old = issuer.issue_credential(&new.expires_at(Timestamp::from_unix(1))).await.unwrap();
    assert_eq!(
        verdict(&forged(old.as_str()), ""),
        "credential dates:credential_invalid signature:credential_invalid"
    );
    let run = User::new().ack_with("inspect -", &forged(text));
    assert!(run.out.contains("an earlier check failed"), "{run:?}");
    let (list, life) = (StatusList::new(), Duration::from_secs(600));
    let list = issuer.issue_status_list("https://a.example/1", &list, StatusEncoding::W3c, life);
    assert_eq!(verdict(&list.await.unwrap().to_string(), ""), "status_list");
}

#[test]
fn quotes_and_receipts() {
    let (user, (issuer, _), (stranger, _)) = (User::new(), party(), party());
    let (shop, payer) = (Shop::open(issuer.did().as_str()), user.ack("identity new").ok());
    let offer = user.ack(&format!("call {}/report", shop.url)).json(4);
    let (text, local) = (offer.to_string(), "--allow-loopback");
    assert_eq!(verdict(&text, &format!("{local} --audience {payer}")), "quote");
    let elsewhere = format!("{local} --audience did:web:other.example");
    assert_eq!(verdict(&text, &elsewhere), "quote audience:quote_invalid");
    user.ack_with("inspect -", &text).fails(1, "only with --allow-loopback");

    let quote = offer["paymentRequestToken"].as_str().unwrap();
    let option = offer["paymentRequest"]["paymentOptions"][0]["id"].as_str().unwrap();
    let receipt = |issuer: &Agent, quote: &str| {
        let new = NewReceipt::new(&Token::new(quote), option, &payer.parse().unwrap());
        shop.runtime.block_on(issuer.issue_receipt(&new)).unwrap().as_str().to_owned()
    };
    let good = receipt(&issuer, quote);
    assert_eq!(verdict(&good, &format!("{local} --audience {}", shop.url)), "receipt");
    assert_eq!(verdict(&good, &elsewhere), "receipt audience:receipt_invalid");
    assert_eq!(verdict(&forged(&good), local), "receipt signature:receipt_invalid");
    assert_eq!(verdict(&receipt(&stranger, quote), local), "receipt option:receipt_invalid");
    let of_forged_quote = receipt(&issuer, &forged(quote));
    assert_eq!(verdict(&of_forged_quote, local), "receipt quote_signature:receipt_invalid");
    user.ack_with(&format!("inspect - {local}"), &good).hides(good.rsplit('.').next().unwrap());
}

#[tokio::test]
async fn handshakes_messages_and_other_tokens() {
    let bank = "--audience did:web:bank.example";
    let greeting = proof(json!({"nonce": "n"})).await;
    assert_eq!(verdict(&greeting, bank), "handshake");
    assert_eq!(
        verdict(&greeting, "--audience did:web:b.example"),
        "handshake audience:wrong_audience"
    );
    let stale = proof(json!({"nonce": "n", "replyNonce": "r", "iat": 1, "exp": 9})).await;
    assert_eq!(verdict(&stale, bank), "handshake_reply dates:proof_expired");
    assert_eq!(verdict(&proof(json!({"nonce": 1})).await, bank), "handshake content:proof_invalid");
    let both = proof(json!({"nonce": "n", "message": {}})).await;
    assert_eq!(verdict(&both, ""), "other form:proof_invalid");
    assert_eq!(
        verdict(&forged(&proof(json!({})).await), bank),
        "other signature:signature_invalid"
    );

    let mut message =
        json!({"role": "user", "messageId": "1", "parts": [{"kind": "text", "text": "hi"}]});
    let unaddressed = proof(json!({"message": message, "aud": null})).await;
    assert_eq!(verdict(&unaddressed, ""), "message_signature audience:wrong_audience");
    message["metadata"] = json!({"sig": proof(json!({"message": message})).await});
    let call = json!({"jsonrpc": "2.0", "params": {"message": message}}).to_string();
    assert_eq!(verdict(&call, bank), "message_signature");
    let changed = call.replace(r#""hi""#, r#""ho""#);
    assert_eq!(verdict(&changed, bank), "message_signature content:proof_invalid");
}

#[test]
fn what_is_no_token_is_a_wrong_file() {
    let user = User::new();
    for (text, cause) in
        [("", "not one JWT"), ("{}", "no credential"), ("{\n,", "line 2"), ("a.!.c", "base64url")]
    {
        user.write("token", text);
        user.ack("inspect token").fails(2, "token: ").fails(2, cause);
    }
    user.ack("inspect eyJhIjoxfQ.e30.c2ln").fails(2, "give a file").hides("c2ln");
}
