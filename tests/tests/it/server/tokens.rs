//! Quotes, receipts and an application's own tokens, read outside a layer.

use ack_axum::Code::*;
use ack_axum::Refusal;
use ack_axum::proto::{NewReceipt, Quote, Timestamp, Token};
use serde_json::{Value, json};

use super::kit::{ALGORITHMS, SERVER, World, key, patched};

/// A quote as the TypeScript SDK signs it, with patches to its claims and to its option.
fn sdk_quote(w: &World, claims: &Value, option: &Value) -> Token {
    let usual =
        json!({"id": "usd", "amount": 5, "decimals": 2, "currency": "USD", "recipient": "r"});
    let usual = json!({"iss": w.alice.did, "id": "q", "sub": "q", "paymentOptions": [patched(usual, option)]});
    Token::new(w.alice.jwt(patched(usual, claims)))
}

async fn read(w: &World, claims: Value, option: Value) -> Result<Quote, Refusal> {
    w.server.verify_quote(&sdk_quote(w, &claims, &option)).await
}

#[tokio::test]
async fn amounts_are_exact_or_refused() {
    let w = World::new();
    let most = "115792089237316195423570985008687907853269984665640564039457584007913129639935";
    for (amount, expected) in [
        (json!(5.0), "5"),
        (json!("9007199254740993"), "9007199254740993"),
        (json!(9007199254740993_u64), "9007199254740993"),
        (json!(most), most),
    ] {
        let quote = read(&w, json!({}), json!({"amount": amount})).await.unwrap();
        assert_eq!(quote.request().options()[0].amount().subunits().to_string(), expected);
    }
    let too_much = most.replace("935", "936");
    let texts = ["", "0", "-1", "1.5", "1e3", " 5", "0x5", "1_000", &too_much].map(Value::from);
    for amount in
        texts.into_iter().chain([json!(0), json!(-1), json!(1.5), json!(1e21), json!(null)])
    {
        let refusal = read(&w, json!({}), json!({"amount": amount})).await.unwrap_err();
        assert!(refusal.code() == QuoteInvalid && refusal.detail().contains("amount"), "{refusal}");
    }
}

#[tokio::test]
async fn a_wrong_quote_is_refused() {
    let w = World::new();
    for (claims, option, cause) in [
        (json!({}), json!({"decimals": -2}), "decimals"),
        (json!({}), json!({"decimals": 78}), "decimals"),
        (json!({}), json!({"currency": ""}), "currency"),
        (json!({}), json!({"currency": "U SD"}), "not a currency"),
        (json!({}), json!({"currency": "x".repeat(201)}), "not a currency"),
        (json!({}), json!({"recipient": null}), "recipient"),
        (json!({"paymentOptions": ["usd"]}), json!({}), "an option is an object"),
        (json!({"paymentOptions": []}), json!({}), "1 to 16 options"),
        (json!({"expiresAt": "soon"}), json!({}), "`expiresAt`"),
        (json!({"sub": "other"}), json!({}), "`sub`"),
        (json!({"ack": {"v": 2}}), json!({}), "unknown form"),
        (json!({"iss": SERVER}), json!({}), "not made by"),
        (json!({"paymentOptions": null, "nonce": "n"}), json!({}), "this is a handshake"),
    ] {
        let refusal = read(&w, claims, option).await.unwrap_err();
        assert!(refusal.code() == QuoteInvalid && refusal.detail().contains(cause), "{refusal}");
    }
}

#[tokio::test]
async fn a_quote_is_payable_until_the_earlier_of_its_two_expiries() {
    let w = World::new();
    let (now, date) = (w.now(), |seconds| Timestamp::from_unix(seconds).to_string());
    for (claims, is_payable) in [
        (json!({}), true),
        (json!({"expiresAt": date(now + 1)}), true),
        (json!({"expiresAt": date(now - 3600)}), false),
        (json!({"expiresAt": date(now), "exp": now + 99}), false),
        (json!({"expiresAt": date(now + 99), "exp": now}), false),
    ] {
        let outcome = read(&w, claims, json!({})).await.unwrap().check_payable(w.server.now());
        assert_eq!(
            outcome.err().map(|refusal| refusal.code()),
            (!is_payable).then_some(QuoteExpired)
        );
    }
}

#[tokio::test]
async fn a_receipt_comes_from_the_service_that_its_option_names() {
    let w = World::new();
    for algorithm in ALGORITHMS {
        let issuer = w.agent(key(algorithm)).build().unwrap();
        let trusted = [issuer.did().clone(), w.receipts.did.clone()];
        for (named, is_good) in [
            (json!(issuer.did()), true),
            (json!("https://receipts.example"), true),
            (json!(w.receipts.did), false),
        ] {
            let quote = sdk_quote(&w, &json!({}), &json!({"receiptService": named}));
            let receipt =
                issuer.issue_receipt(&NewReceipt::new(&quote, "usd", &w.alice.did)).await.unwrap();
            assert_eq!(w.server.verify_receipt(&receipt, &trusted).await.is_ok(), is_good);
            assert!(w.server.verify_receipt(&receipt, &trusted[1..]).await.is_err());
        }
    }
}

#[tokio::test]
async fn an_applications_token_cannot_be_one_of_ours_nor_ours_one_of_its() {
    let w = World::new();
    for name in ["nonce", "replyNonce", "message", "eventDigest", "paymentOptions", "vc"] {
        assert!(w.server.sign_jwt(json!({name: "x"})).await.is_err(), "{name}");
    }
    let own = w.server.sign_jwt(json!({"iss": "did:web:bank.example", "a": 1})).await.unwrap();
    assert_eq!(w.server.verify_jwt(&own).await.unwrap().issuer(), w.server.did());
    for (patch, code) in [
        (json!({"nonce": "n"}), ProofInvalid),
        (json!({"aud": "did:web:other.example"}), WrongAudience),
        (json!({"exp": w.now() - 61}), ProofExpired),
        (json!({"nbf": w.now() + 61}), ProofExpired),
        (json!({"iss": SERVER}), SignatureInvalid),
        (json!({"note": "x".repeat(16 << 10)}), TooLarge),
    ] {
        let token = Token::new(w.alice.jwt(patched(json!({"iss": w.alice.did}), &patch)));
        assert_eq!(w.server.verify_jwt(&token).await.unwrap_err().code(), code);
    }
}
