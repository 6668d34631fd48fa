//! Keys that a service already holds as `jsonwebtoken` types.

use ack_axum::Agent;
use ack_axum::proto::{Algorithm, PrivateKey, PublicKey, Token};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, Ed25519KeyPair};
use jsonwebtoken::{DecodingKey, EncodingKey, Header, Validation};
use serde_json::{Value, json};

#[tokio::test]
async fn one_key_signs_and_verifies_in_both_crates() {
    let random = SystemRandom::new();
    let ed = Ed25519KeyPair::generate_pkcs8(&random).unwrap();
    let ec = EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &random).unwrap();
    for (held, algorithm) in [
        (EncodingKey::from_ed_der(ed.as_ref()), jsonwebtoken::Algorithm::EdDSA),
        (EncodingKey::from_ec_der(ec.as_ref()), jsonwebtoken::Algorithm::ES256),
    ] {
        let key = PrivateKey::try_from(&held).unwrap();
        let public = DecodingKey::try_from(key.public_key()).unwrap();
        assert_eq!(PublicKey::try_from(&public).unwrap(), *key.public_key());

        let agent = Agent::builder(key).build().unwrap();
        let claims = json!({"iss": agent.did(), "exp": agent.now().unix() + 600});
        let ours = agent.sign_jwt(claims.clone()).await.unwrap();
        let read =
            jsonwebtoken::decode::<Value>(ours.as_str(), &public, &Validation::new(algorithm));
        assert_eq!(read.unwrap().claims, claims);
        let theirs = jsonwebtoken::encode(&Header::new(algorithm), &claims, &held).unwrap();
        assert_eq!(agent.verify_jwt(&Token::new(theirs)).await.unwrap().issuer(), agent.did());
    }
}

#[test]
fn keys_of_other_kinds_are_refused_by_name() {
    let secret = [7; 32];
    for error in [
        PrivateKey::try_from(&EncodingKey::from_secret(&secret).unwrap()).unwrap_err(),
        PublicKey::try_from(&DecodingKey::from_secret(&secret).unwrap()).unwrap_err(),
        PrivateKey::try_from(&EncodingKey::from_rsa_der(&secret)).unwrap_err(),
    ] {
        assert!(error.to_string().contains("not RSA or a secret"), "{error}");
    }
    let key = PrivateKey::generate(Algorithm::Es256k).unwrap();
    assert!(DecodingKey::try_from(key.public_key()).unwrap_err().to_string().contains("ES256K"));
}
