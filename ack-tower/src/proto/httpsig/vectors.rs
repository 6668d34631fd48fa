//! The examples that RFC 9421 prints in its appendix B, and those of RFC 9530.

use http::{HeaderMap, Method, StatusCode};
use serde_json::json;

use super::{RequestView, View};
use crate::proto::encoding::from_any_base64;
use crate::proto::{PrivateKey, PublicKey, Signer};

const TARGET: &str = "https://example.com/foo?param=Value&Pet=dog";
const DIGEST: &str = "sha-512=:WZDPaVn/7XgHaAy8pmojAkGWoRx2UFChF41A2svX+TaPm+AbwAgBWnrIiYllu7BNNyealdVLvRwEmTHWXvJwew==:";

fn headers(lines: &[(&'static str, &str)]) -> HeaderMap {
    lines.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
}

fn test_request() -> HeaderMap {
    headers(&[
        ("date", "Tue, 20 Apr 2021 02:07:55 GMT"),
        ("content-type", "application/json"),
        ("content-digest", DIGEST),
        ("content-length", "18"),
    ])
}

fn base_at(target_uri: &str, input: &str, response: Option<&HeaderMap>) -> String {
    let request = RequestView { method: &Method::POST, target_uri, headers: &test_request() };
    let view = View { request, response: response.map(|headers| (StatusCode::OK, headers)) };
    let list: sfv::List = sfv::Parser::new(input).parse().unwrap();
    let sfv::ListEntry::InnerList(input) = &list[0] else { panic!("not a list") };
    String::from_utf8(view.base(input).unwrap()).unwrap()
}

#[test]
fn b_2_2_selective_components() {
    let input = r#"("@authority" "content-digest" "@query-param";name="Pet");created=1618884473;keyid="test-key-rsa-pss";tag="header-example""#;
    let expected = format!(
        "\"@authority\": example.com\n\"content-digest\": {DIGEST}\n\
         \"@query-param\";name=\"Pet\": dog\n\"@signature-params\": {input}"
    );
    assert_eq!(base_at(TARGET, input, None), expected);
}

#[test]
fn b_2_3_full_coverage() {
    let input = r#"("date" "@method" "@path" "@query" "@authority" "content-type" "content-digest" "content-length");created=1618884473;keyid="test-key-rsa-pss""#;
    let expected = format!(
        "\"date\": Tue, 20 Apr 2021 02:07:55 GMT\n\"@method\": POST\n\"@path\": /foo\n\
         \"@query\": ?param=Value&Pet=dog\n\"@authority\": example.com\n\
         \"content-type\": application/json\n\"content-digest\": {DIGEST}\n\
         \"content-length\": 18\n\"@signature-params\": {input}"
    );
    assert_eq!(base_at(TARGET, input, None), expected);
}

#[test]
fn b_2_4_a_response_signed_with_p256() {
    let key = PublicKey::from_jwk(&json!({
        "kty": "EC",
        "crv": "P-256",
        "x": "qIVYZVLCrPZHGHjP17CTW0_-D9Lfw0EkjqF7xB4FivA",
        "y": "Mc4nN9LTDOBhfoUeg8Ye9WedFRhnZXZJA12Qp0zZ6F0",
    }))
    .unwrap();
    let response = headers(&[
        ("content-type", "application/json"),
        (
            "content-digest",
            "sha-512=:mEWXIS7MaLRuGgxOBdODa3xqM1XdEvxoYhvlCFJ41QJgJc4GTsPp29l5oGX69wWdXymyU0rjJuahq4l5aGgfLQ==:",
        ),
        ("content-length", "23"),
    ]);
    let input = r#"("@status" "content-type" "content-digest" "content-length");created=1618884473;keyid="test-key-ecc-p256""#;
    let signature =
        "wNmSUAhwb5LxtOtOpNa6W5xj067m5hFrj0XQ4fvpaCLx0NKocgPquLgyahnzDnDAUy5eCdlYUEkLIj+32oiasw==";
    let base = base_at(TARGET, input, Some(&response));
    assert!(key.verifies(base.as_bytes(), &from_any_base64(signature).unwrap()));
    assert_eq!(super::digest::check(&response, br#"{"message": "good dog"}"#), Ok(()));
}

#[tokio::test]
async fn b_2_6_a_request_signed_with_ed25519() {
    let jwk = json!({
        "kty": "OKP",
        "crv": "Ed25519",
        "d": "n4Ni-HpISpVObnQMW0wOhCKROaIKqKtW_2ZYb2p9KcU",
        "x": "JrQLj5P_89iXES9-vFgrIy29clF9CC_oPPsw3c5D0bs",
    });
    let key = PrivateKey::from_jwk(&jwk.to_string()).unwrap();
    let input = r#"("date" "@method" "@path" "@authority" "content-type" "content-length");created=1618884473;keyid="test-key-ed25519""#;
    let signature =
        "wqcAqbmYJ2ji2glfAMaRy4gruYYnx2nEFN2HN6jrnDnQCK1u02Gb04v9EDgwUPiu4A0w6vuQv5lIp5WPpBKRCw==";
    let (base, signature) = (base_at(TARGET, input, None), from_any_base64(signature).unwrap());
    assert!(key.public_key().verifies(base.as_bytes(), &signature));
    assert_eq!(key.sign(base.as_bytes()).await.unwrap(), signature);
}

#[test]
fn section_2_2_8_query_parameters_are_encoded_anew() {
    let target = "https://example.com/parameters?var=this%20is%20a%20big%0Avalue&bar=with+plus+whitespace&fa%C3%A7ade%22%3A%20=something";
    let input = r#"("@query-param";name="var" "@query-param";name="bar" "@query-param";name="fa%C3%A7ade%22%3A%20")"#;
    let base = base_at(target, input, None);
    let values: Vec<_> = base.lines().take(3).filter_map(|line| line.rsplit(": ").next()).collect();
    assert_eq!(values, ["this%20is%20a%20big%0Avalue", "with%20plus%20whitespace", "something"]);
}

#[test]
fn section_2_1_1_a_structured_field_is_spelled_strictly() {
    let strict = super::strict(b"a=1,    b=2;x=1;y=2,   c=(a   b   c)");
    assert_eq!(strict.unwrap(), "a=1, b=2;x=1;y=2, c=(a b c)");
}

#[test]
fn content_digests() {
    let body = br#"{"hello": "world"}"#;
    assert_eq!(super::digest::check(&test_request(), body), Ok(()));
    assert!(super::digest::check(&test_request(), b"{}").is_err());
    let sha256 = "sha-256=:X48E9qOokqqrvdts8nOJRJN3OWDUoyWxBf7kbu9DBPE=:";
    assert_eq!(super::digest::header_value(body), sha256);
}
