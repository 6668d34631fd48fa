//! Signers that live elsewhere, and what others make of our signatures.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ack_axum::Code::SignerUnavailable;
use ack_axum::proto::{Algorithm, PrivateKey, PublicKey, Signer};
use ack_axum::{Agent, BoxError, ErrorKind, async_trait};
use jsonwebtoken::{DecodingKey, Validation};
use serde_json::{Value, json};

use super::kit::{Call, World, key};
use super::{echo, mirrored, report, says, split};

/// Signs, and then reshapes the signature.
struct Kms<F>(PrivateKey, F);

#[async_trait]
impl<F: Fn(Vec<u8>) -> Result<Vec<u8>, BoxError> + Send + Sync + 'static> Signer for Kms<F> {
    fn public_key(&self) -> PublicKey {
        self.0.public_key().clone()
    }

    async fn sign(&self, message: &[u8]) -> Result<Vec<u8>, BoxError> {
        self.1(self.0.sign(message).await?)
    }
}

fn der(signature: &[u8]) -> Vec<u8> {
    let integer = |number: &[u8]| {
        let number = &number[number.iter().take_while(|byte| **byte == 0).count()..];
        let sign = vec![0; usize::from(number[0] >> 7)];
        [&[2, (sign.len() + number.len()) as u8], &sign[..], number].concat()
    };
    let both = [integer(&signature[..32]), integer(&signature[32..])].concat();
    [vec![0x30, both.len() as u8], both].concat()
}

#[tokio::test]
async fn a_high_s_or_der_goes_out_as_64_bytes_with_a_low_s() {
    for algorithm in [Algorithm::Es256k, Algorithm::Es256] {
        for as_der in [false, true] {
            let key = key(algorithm);
            let kms = Kms(key.clone(), move |signature: Vec<u8>| {
                let high = mirrored(algorithm, &signature).max(signature);
                Ok(if as_der { der(&high) } else { high })
            });
            let token = Agent::builder(kms).build().unwrap().sign_jwt(json!({})).await.unwrap();
            let (text, signature) = split(token.as_str());
            assert!(signature.len() == 64 && signature < mirrored(algorithm, &signature));
            assert!(key.public_key().verifies(text.as_bytes(), &signature));
        }
    }
}

#[tokio::test]
async fn an_answer_that_is_no_signature_is_an_error() {
    for algorithm in super::kit::ALGORITHMS {
        let agent = Agent::builder(Kms(key(algorithm), |_| Ok(vec![1; 63]))).build().unwrap();
        assert_eq!(agent.sign_jwt(json!({})).await.unwrap_err().kind(), ErrorKind::Signer);
    }
}

#[tokio::test]
async fn a_failing_signer_is_an_outage_and_costs_the_caller_nothing() {
    let (w, is_down) = (World::new(), Arc::new(AtomicBool::new(false)));
    let seen_down = is_down.clone();
    let kms = Kms(w.key.clone(), move |signature| match seen_down.load(Ordering::SeqCst) {
        true => Err("secret".into()),
        false => Ok(signature),
    });
    w.server.set_keys(kms, []).unwrap();
    let http = w.app(report).layer(w.pay()).layer(w.id().sign_responses());
    let a2a = w.app(echo).layer(w.pay()).layer(w.id());
    for (app, call) in [(&http, Call::get("/x")), (&a2a, Call::message(&says("hi")))] {
        let paid = w.buy(app, call.clone()).await;
        is_down.store(true, Ordering::SeqCst);
        w.refuses(app, call.signed(&w.alice), SignerUnavailable, "").await;
        w.refuses(app, Call::handshake(&w.alice.jwt(w.alice.greeting())), SignerUnavailable, "")
            .await;
        let seen = paid.signed(&w.alice).send(app).await;
        assert!(seen.text.contains("signer_unavailable") && !seen.text.contains("secret"));
        is_down.store(false, Ordering::SeqCst);
        w.serves(app, paid.signed(&w.alice)).await;
    }
}

#[tokio::test]
async fn jsonwebtoken_verifies_our_tokens_with_the_key_in_our_document() {
    use jsonwebtoken::Algorithm::{ES256, EdDSA};

    for (ours, theirs) in [(Algorithm::EdDsa, EdDSA), (Algorithm::Es256, ES256)] {
        let w = World::new();
        w.server.set_keys(key(ours), []).unwrap();
        let method = w.server.document().to_json()["verificationMethod"][0].take();
        let jwk = serde_json::from_value(method["publicKeyJwk"].clone()).unwrap();
        let (key, mut rules) = (DecodingKey::from_jwk(&jwk).unwrap(), Validation::new(theirs));
        rules.set_issuer(&[w.server.did()]);
        let app = w.app(report).layer(w.pay().bearer());
        let (quote, other) =
            (w.quote(&app, Call::get("/x")).await, w.quote(&app, Call::get("/y")).await);
        let read = jsonwebtoken::decode::<Value>(&quote, &key, &rules).unwrap();
        assert_eq!(
            (json!(read.header.kid), &read.claims["sub"]),
            (method["id"].clone(), &read.claims["id"])
        );
        let swapped = format!("{}.{}", split(&quote).0, other.rsplit('.').next().unwrap());
        assert!(jsonwebtoken::decode::<Value>(&swapped, &key, &rules).is_err());
    }
}

#[tokio::test]
async fn an_answer_that_fails_to_be_signed_twice_gives_back_one_use() {
    let w = World::new();
    let pay = ack_axum::AckPayLayer::new(&w.server, w.price().uses(2).unwrap());
    let app = w.app(echo).layer(pay).layer(w.id().sign_responses());
    let pass = w.buy(&app, Call::message(&says("hi"))).await;
    w.serves(&app, pass.signed(&w.alice)).await;
    w.server.set_keys(Kms(w.key.clone(), |_| Err("down".into())), []).unwrap();
    pass.signed(&w.alice).send(&app).await;
    w.server.set_keys(w.key.clone(), []).unwrap();
    w.serves(&app, pass.signed(&w.alice)).await;
    w.quote(&app, pass.signed(&w.alice)).await;
}
