//! The client's half of the handshake.

use std::sync::Mutex;

use ack_axum::client::ClientErrorKind;
use ack_axum::proto::Token;
use ack_axum::proto::a2a::Dialect::JsonRpc03;
use ack_axum::{Code, Trust};
use serde_json::{Value, json};

use super::{DIALECTS, assert_unverified, connecting, echo, hello, serving, talk};
use crate::client::kit::{Shop, resigned};
use crate::server::kit::{OWNER, SERVER, claims_of, did, patched};

const TOKEN: &str = "/result/parts/0/data/jwt";

fn claims_at(json: &[u8], pointer: &str) -> Value {
    claims_of(
        serde_json::from_slice::<Value>(json).unwrap().pointer(pointer).unwrap().as_str().unwrap(),
    )
}

#[tokio::test]
async fn the_reply_echoes_our_nonce_and_we_get_the_fresh_one() {
    let s = Shop::new();
    let (sender, replies) = std::sync::mpsc::channel();
    s.wire.rewrite(move |_, text| {
        sender.send(claims_at(text.as_bytes(), TOKEN)).unwrap();
        text
    });
    let talk = talk(&s, serving(&s, echo), JsonRpc03).await;
    let ours = claims_at(s.wire.sent()[0].body(), "/params/message/parts/0/data/jwt");
    let reply = replies.recv().unwrap();
    assert_eq!((&reply["nonce"], &ours["aud"]), (&ours["nonce"], &json!(SERVER)));
    assert!(reply["replyNonce"] == talk.reply_nonce() && reply["replyNonce"] != ours["nonce"]);
    assert_eq!((talk.peer().controller(), s.runs()), (Some(&did(OWNER)), 0));
}

#[tokio::test]
async fn the_reply_to_an_earlier_handshake_is_refused() {
    for dialect in DIALECTS {
        let (s, first) = (Shop::new(), Mutex::new(None));
        s.wire.rewrite(move |_, text| first.lock().unwrap().get_or_insert(text).clone());
        let client = s.client(serving(&s, echo));
        connecting(&s, &client, dialect).connect().await.unwrap();
        assert_unverified(
            &connecting(&s, &client, dialect).connect().await.unwrap_err(),
            "`nonce`",
        );
    }
}

#[tokio::test]
async fn each_claim_of_the_reply_is_checked() {
    let s = Shop::new();
    let (client, other) = (s.client(serving(&s, echo)), s.party());
    let vc = |jwt: String| json!({"vc": {"proof": {"jwt": jwt}}});
    for (signer, patch, code) in [
        (&other, json!({}), Some(Code::SignatureInvalid)),
        (&other, json!({"iss": other.did}), Some(Code::ProofInvalid)),
        (&s.seller, json!({"aud": other.did}), Some(Code::WrongAudience)),
        (&s.seller, json!({"iat": s.now() - 900, "exp": s.now() - 600}), Some(Code::ProofExpired)),
        (&s.seller, json!({"replyNonce": null}), Some(Code::ProofInvalid)),
        (&s.seller, json!({"vc": null}), Some(Code::CredentialMissing)),
        (&s.seller, vc(other.jwt(other.vouch(&did(SERVER)))), Some(Code::NotTrusted)),
        (&s.seller, vc(s.issuer.jwt(s.issuer.vouch(&other.did))), Some(Code::CredentialInvalid)),
        (&s.seller, json!({}), None),
    ] {
        let (signer, shown) = (signer.clone(), patch.to_string());
        s.wire.rewrite(move |_, text| resigned(text, TOKEN, &signer, &patch));
        let error = connecting(&s, &client, JsonRpc03).connect().await.err();
        assert_eq!(
            error.map(|e| (e.kind(), e.code())),
            code.map(|c| (ClientErrorKind::Unverified, Some(c))),
            "{shown}"
        );
    }
}

#[tokio::test]
async fn a_refused_handshake_gives_its_reason() {
    let s = Shop::new();
    let closed = s.id_for(Trust::dids([SERVER]).unwrap()).a2a_rest("/rest");
    let client = s.client(s.app(echo).layer(closed));
    for dialect in DIALECTS {
        let error = connecting(&s, &client, dialect).connect().await.unwrap_err();
        assert_eq!(
            (error.kind(), error.code()),
            (ClientErrorKind::Refused, Some(Code::NotTrusted))
        );
        assert!(error.to_string().contains("not among the trusted"), "{error}");
    }
}

#[tokio::test]
async fn a_server_that_has_forgotten_is_greeted_again_and_gets_the_same_message() {
    for dialect in DIALECTS {
        let s = Shop::new();
        let talk = talk(&s, serving(&s, echo), dialect).await;
        let first = talk.reply_nonce();
        s.wait(3601);
        assert_eq!(talk.send(hello()).await.unwrap().text(), "you said hello");
        let sent = s.wire.sent();
        assert_eq!((sent.len(), sent[1].body(), s.runs()), (4, sent[3].body(), 1));
        assert_ne!(talk.reply_nonce(), first);
        s.wait(3601);
        assert!(talk.stream(hello()).await.unwrap().event().await.unwrap().is_some());
    }
}

#[tokio::test]
async fn greeting_again_happens_once_a_message() {
    let s = Shop::new();
    let talk = talk(&s, serving(&s, echo), JsonRpc03).await;
    let error = json!({"error": {"code": -31401, "message": "who?"}}).to_string();
    s.wire.rewrite(move |_, text| if text.contains("\"jwt\"") { text } else { error.clone() });
    assert_eq!(talk.send(hello()).await.unwrap_err().rpc_code(), Some(-31401));
    assert_eq!(s.wire.sent().len(), 4);
}

#[tokio::test]
async fn a_credential_that_expires_must_have_been_renewed() {
    for is_renewed in [[true, true], [true, false], [false, true]] {
        let s = Shop::new();
        let parties = [&s.buyer, &s.server];
        let vouch = |agent: &ack_axum::Agent, seconds: u64| {
            let claims = patched(s.issuer.vouch(agent.did()), &json!({"exp": s.now() + seconds}));
            agent.set_credential(Token::new(s.issuer.jwt(claims))).unwrap();
        };
        let talk = {
            vouch(parties[0], 100);
            vouch(parties[1], 1000);
            talk(&s, serving(&s, echo), JsonRpc03).await
        };
        let mut outcomes = Vec::new();
        for (party, is_renewed) in parties.into_iter().zip(is_renewed) {
            s.wait(600);
            if is_renewed {
                vouch(party, 9000);
            }
            outcomes.push(talk.send(hello()).await.err().and_then(|error| error.code()));
        }
        let expected = [is_renewed[0], is_renewed[0] && is_renewed[1]];
        assert_eq!(outcomes, expected.map(|works| (!works).then_some(Code::CredentialInvalid)));
    }
}
