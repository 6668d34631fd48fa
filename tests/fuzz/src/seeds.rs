//! Inputs that each parser accepts, written with the brackets of [`expand`](crate::expand).

use ack_tower::proto::{Algorithm, PrivateKey, PublicKey};

const FRESH: &str = r#""aud":["did:web:us.example"],"jti":"1","iat":1800000000,"exp":1800000300"#;
const STATUS: &str = r#""credentialStatus":{"type":"BitstringStatusListEntry","statusSize":1,
"statusPurpose":"revocation","statusListIndex":"7","statusListCredential":"https://us.example/list"}"#;

fn keys() -> [PublicKey; 3] {
    [Algorithm::EdDsa, Algorithm::Es256k, Algorithm::Es256]
        .map(|algorithm| PrivateKey::from_bytes(algorithm, &[7; 32]).unwrap().public_key().clone())
}

fn token(algorithm: &str, issuer: &str, claims: &str) -> String {
    let signature = "ab".repeat(32);
    format!(
        r##"<{{"alg":"{algorithm}","kid":"#k"}}>.<{{"iss":"{issuer}",{claims}}}>.<{signature}>"##
    )
}

fn credential(kind: &str, subject: &str) -> String {
    let claims = format!(
        r#""sub":"did:web:b.example","jti":"https://us.example/list","nbf":1800000000,"vc":{{
"type":["VerifiableCredential","{kind}"],"issuer":{{"id":"did:web:a.example"}},{STATUS},
"issuanceDate":"2027-01-15T08:00:00.000Z","validUntil":"2028-01-01T00:00:00+01:00",
"credentialSubject":{{"id":"did:web:b.example",{subject}}}}}"#
    );
    token("EdDSA", "did:web:a.example", &claims)
}

fn owned<const N: usize>(seeds: [&str; N]) -> Vec<String> {
    seeds.map(str::to_owned).into()
}

pub fn jws() -> Vec<String> {
    let vc = credential("ControllerCredential", r#""controller":"did:web:c.example""#);
    let claims = format!(r#"{FRESH},"nonce":"n","vc":{{"proof":{{"jwt":"a.b.c"}}}}"#);
    let greeting =
        |key: PublicKey| token(key.algorithm().as_str(), key.to_did_key().as_str(), &claims);
    let by_account = token("ES256K", &format!("did:pkh:eip155:1:0x{}", "aB".repeat(20)), &claims);
    keys().map(greeting).into_iter().chain([vc, by_account]).collect()
}

pub fn did() -> Vec<String> {
    let mut seeds = owned([
        "did:web:A.example%3a8443:u:b%20ob",
        "did:jwks:localhost%3A80",
        "https://a.example:8443/u/bob/",
        "did:pkh:eip155:1:0xb9c5714089478a327f09197987f16f9e5d936e8a",
        "did:pkh:solana:4sGjMW1sUnHzSxGspuhpqLDx6wiyjNtZ:CKg5d12Jhpej1JqtmxLJgaFqqeYjxgPqToJ4LBdvG9Ev",
    ]);
    for key in keys() {
        let (did, jwk) = (key.to_did_key(), key.to_jwk());
        let multibase = &did.as_str()["did:key:".len()..];
        let document = format!(
            r##"{{"id":"did:web:a.example","controller":["did:web:us.example"],"verificationMethod":[
{{"id":"#a","publicKeyJwk":{jwk}}},{{"id":"#b","type":"Multikey","publicKeyMultibase":"{multibase}"}}],
"authentication":["did:web:a.example#a",{{"type":"Ed25519","publicKeyBase64":{}}}],
"assertionMethod":"#b","service":[{{"type":"AgentCard","serviceEndpoint":"https://a.example"}}]}}"##,
            jwk["x"]
        );
        seeds.extend([document, format!(r#"{{"keys":[{jwk}]}}"#), did.to_string()]);
    }
    seeds
}

pub fn json() -> Vec<String> {
    owned([
        r#"{"a":[1,-2,3.0,"4\"\\\u00e9\ud83d\ude00",0.10000000000000001,1e21,-0],"b":{"c":null}}"#,
        "[18446744073709551615,1.2345678901234568e+20,true,5e-324]",
    ])
}

pub fn a2a() -> Vec<String> {
    let old = r#""kind":"message","messageId":"m","role":"user","contextId":"c","parts":[
{"kind":"text","text":"a"},{"type":"data","data":{"n":3.0}},{"file":{"bytes":"YQ==","name":"f"}}]"#;
    let new = r#""message_id":"m","role":"ROLE_USER","extensions":["e"],"referenceTaskIds":["t"],
"parts":[{"url":"u","mediaType":"a/b","metadata":{"k":1}},{"raw":"YQ","filename":"f"}]"#;
    let proto =
        r#""messageId":"m","role":1,"content":[{"data":{"data":{}}},{"file":{"fileWithUri":"u"}}]"#;
    let signed = |message| token("EdDSA", "did:web:a.example", &format!("{FRESH},{message}"));
    let sig = signed(format!(r#""message":{{{old}}}"#));
    let event_sig = signed(r#""eventDigest":"d""#.into());
    let rpc = |method, params| {
        format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{{{params}}}}}"#)
    };
    vec![
        rpc("message/send", format!(r#""message":{{{old},"metadata":{{"sig":"{sig}"}}}}"#)),
        rpc(
            "SendStreamingMessage",
            format!(r#""message":{{{new}}},"configuration":{{"a":1}},"tenant":"t""#),
        ),
        rpc("tasks/get", r#""id":"t""#.into()),
        format!("/v1/message:send\n{{\"request\":{{{proto}}},\"metadata\":{{\"a\":1}}}}"),
        "/tasks/t:cancel\n{}".into(),
        ": ping\r\n\r\nid: 1\rdata: {\"result\":\ndata:{\"kind\":\"status-update\"}}\n\n".into(),
        format!("data: {{\"task\":{{\"metadata\":{{\"sig\":\"{event_sig}\"}}}}}}\n\n"),
    ]
}

pub fn signature() -> Vec<String> {
    let message = |components, agent| {
        format!(
            "https://us.example/a?b=c%20d\nsignature: ack=:YQ==:\nsignature-agent: {agent}\n\
             signature-input: ack=({components} \"content-digest\" \"ack-credential\");\
             created=1800000000;expires=1800000100;keyid=\"k\";nonce=\"n\";alg=\"ed25519\"\n\
             ack-credential: a.b.c\nx: a=(1 2);b\nx: c=?0\n\
             content-digest: sha-256=:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=:"
        )
    };
    let derived = r#""@method" "@target-uri" "@authority" "@scheme" "@request-target" "@path" "@query" "@query-param";name="b" "x";key="a" "signature-agent";key="ack""#;
    vec![
        message(r#""@method" "@target-uri" "signature-agent""#, r#""did:web:a.example""#),
        message(derived, r#"ack="https://a.example/u""#),
        message(r#""@authority" "x";sf "signature-agent";key="b""#, r#"b="https://a.example";type=directory"#)
            .replace(";alg=", ";tag=\"web-bot-auth\";alg="),
        r#"https://us.example
{"keys":[{"kty":"OKP","crv":"Ed25519","x":"JrQLj5P_89iXES9-vFgrIy29clF9CC_oPPsw3c5D0bs","nbf":1743465600000,"exp":1900000000}]}"#.into(),
        message(
            r#""@status" "@method";req "signature-input";req;key="ack" "signature-agent""#,
            r#""did:key:z6""#,
        ),
    ]
}

pub fn receipt() -> Vec<String> {
    let request = r#""sub":"q","id":"q","iat":1800000000,"expiresAt":"2027-01-15T08:15:00Z",
"description":"d","serviceCallback":"https://us.example","paymentOptions":[{"id":"o","amount":"5",
"decimals":2,"currency":"USD","recipient":"r","network":"n","receiptService":"did:web:a.example"},
{"id":"p","amount":5.0,"decimals":6,"currency":"usdc","recipient":"r"}]"#;
    let terms = r#","ack":{"v":1,"resource":"r","caller":"did:web:b.example","uses":3,"period":60,
"redeemBy":1800090000,"receiptIssuers":{"o":"did:web:a.example"}}"#;
    let receipt = |terms| {
        let quote = token("ES256K", "did:web:us.example", &format!("{request}{terms}"));
        let subject =
            format!(r#""paymentRequestToken":"{quote}","paymentOptionId":"o","metadata":{{}}"#);
        credential("PaymentReceiptCredential", &subject)
    };
    vec![receipt(""), receipt(terms)]
}

pub fn status() -> Vec<String> {
    let list = |bits| {
        let subject = format!(r#""statusPurpose":["revocation"],"encodedList":"{bits}""#);
        credential("BitstringStatusListCredential", &subject)
    };
    let zlib = list("eJxrYBgFo2AUjFQAAAQeAIE=");
    vec![
        format!(r#"{{"proof":{{"jwt":"{zlib}"}}}}"#),
        list("uH4sIAAAAAAACA2tgGAWjYBSMVAAAYK-iewAEAAA"),
    ]
}

pub fn amount() -> Vec<String> {
    let largest =
        r#""115792089237316195423570985008687907853269984665640564039457584007913129639935""#;
    owned([largest, "5.0", "9007199254740993", "0.05 USD,1200.50/6", "eth 1.5,.000001/70"])
}

pub fn protobuf() -> Vec<String> {
    // {"a": "b", "c": true}, [null], and 2.
    owned([
        "\x2a\x13\x0a\x08\x0a\x01a\x12\x03\x1a\x01b\x0a\x07\x0a\x01c\x12\x02\x20\x01",
        "\x32\x04\x0a\x02\x08\x00",
        "\x11\0\0\0\0\0\0\0\x40",
    ])
}

const USDC: &str = "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913";
const PAYEE: &str = "0x71C7656EC7ab88b098defB751B7401B5f6d8976F";

/// The members of an authorization, and those of its signature.
fn authorization() -> (String, String) {
    let (nonce, signature) = ("0f".repeat(32), "1b".repeat(65));
    let fields = format!(
        r#""from":"{USDC}","to":"{PAYEE}","value":"5","validAfter":"0","validBefore":1800000300,
"nonce":"0x{nonce}""#
    );
    (fields, format!(r#""signature":"0x{signature}""#))
}

pub fn x402() -> Vec<String> {
    let (fields, signature) = authorization();
    let payload = format!(r#""payload":{{{signature},"authorization":{{{fields}}}}}"#);
    let terms = |network, amount| {
        format!(
            r#"{{"scheme":"exact","network":"{network}","{amount}":"5","asset":"{USDC}",
"payTo":"{PAYEE}","maxTimeoutSeconds":300,"extra":{{"assetTransferMethod":"eip3009"}}}}"#
        )
    };
    let (old, new) = (terms("base", "maxAmountRequired"), terms("eip155:8453", "amount"));
    let payment = format!(r#"{{"x402Version":2,"accepted":{new},{payload}}}"#);
    let hash = "ab".repeat(32);
    vec![
        format!("<{payment}>"),
        format!(r#"<{{"x402Version":1,"scheme":"exact","network":"base",{payload}}}>"#),
        format!(r#"{{"paymentPayload":{payment},"paymentRequirements":{new}}}"#),
        format!(r#"{{"x402Version":1,"error":"e","accepts":[{{"scheme":"upto"}},{old}]}}"#),
        format!(r#"{{"isValid":false,"invalidReason":"invalid_payload","payer":"{PAYEE}"}}"#),
        format!(
            r#"{{"success":true,"transaction":"0x{hash}","network":"base","payer":"{PAYEE}"}}"#
        ),
    ]
}

pub fn mpp() -> Vec<String> {
    let (fields, signature) = authorization();
    let request = format!(
        r#"{{"amount":"5","currency":"{USDC}","recipient":"{PAYEE}","methodDetails":{{
"chainId":8453,"credentialTypes":["authorization"],"splits":[]}}}}"#
    );
    let credential = |request: &str| {
        format!(
            r#"Payment <{{"challenge":{{"id":"i","realm":"r","method":"evm","intent":"charge",
"request":{request}}},"payload":{{"type":"authorization",{fields},{signature}}}}}>"#
        )
    };
    let challenge =
        format!(r#"id="a\"b", realm=r, method=evm, intent=charge, request="<{request}>""#);
    vec![
        credential(&request),
        credential(&format!(r#""<{request}>""#)),
        format!(r#"Basic YQ==, Payment {challenge}, expires="2027-01-15T08:15:00Z", Bearer a=b"#),
    ]
}

pub fn grant() -> Vec<String> {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

    let [key, ..] = keys();
    let (did, kid, jwk) = (key.to_did_key(), key.thumbprint(), key.to_jwk());
    let token = |kind: &str, claims: &str| {
        let header = format!(r#"{{"alg":"Ed25519","typ":"{kind}+jwt","kid":"{kid}","jwk":{jwk}}}"#);
        let times = r#""iat":1800000000,"nbf":1800000000,"exp":1800000300"#;
        let parties = format!(r#""iss":"{did}","sub":"{did}","cnf":{{"jkt":"{kid}"}},"jti":"1""#);
        format!("<{header}>.<{{{parties},{times},{claims}}}>.<{}>", "ab".repeat(32))
    };
    let limits = |most| format!(r#""constraints":{{"most":"{most} USD","to":["a",1]}}"#);
    let wide = format!(r#""aud":["https://us.example","{did}"],"scope":"a:* b",{}"#, limits(5));
    let narrow = format!(r#""aud":"https://us.example","scope":"a:b",{}"#, limits(4));
    let (parent, leaf) = (token("grant-int", &wide), token("grant", &narrow));
    let hash =
        aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, &crate::expand(parent.as_bytes()));
    let chain = format!(r#""chain":["{}"],"crit":["chain"]"#, BASE64_URL_SAFE_NO_PAD.encode(hash));
    let child = token("grant", &format!("{narrow},{chain}"));
    let list = token("revocation-list", r#""revoked":["1","2"]"#);
    vec![format!("{parent}, {leaf}"), format!("{child}\n{parent}"), leaf, list]
}
