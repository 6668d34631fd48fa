//! Signed messages, and what is checked of their replies.

use std::sync::Mutex;

use ack_axum::client::{ClientErrorKind, Event};
use ack_axum::proto::a2a::Dialect::JsonRpc03;
use ack_axum::{Code, VerifiedMessage};
use axum::Json;
use http::StatusCode;
use serde_json::json;

use super::{
    DIALECTS, answer, assert_unverified, connecting, echo, failure, hello, id, serving, talk,
};
use crate::client::kit::{Shop, resigned};

const SIG: &str = "/result/metadata/sig";

#[tokio::test]
async fn a_message_and_its_reply_cross_in_every_dialect() {
    let s = Shop::new();
    let app = serving(&s, async |message: VerifiedMessage| {
        let how = format!(
            "{:?} {} {}",
            message.dialect(),
            message.wants_stream(),
            message.metadata()["n"]
        );
        message
            .reply_with(&message.reply().with_text(how).with_data(message.data().unwrap().clone()))
    });
    let data = json!({"text": "héllo 😀", "list": [1, 2.5, null]});
    let message = || hello().with_data(data.clone()).with_context_id("c-1").with_metadata("n", 1);
    for dialect in DIALECTS {
        let talk = talk(&s, app.clone(), dialect).await;
        let answer = talk.send(message()).await.unwrap();
        let reply = answer.message().unwrap();
        assert_eq!(reply.text(), format!("{dialect:?} false 1"));
        assert_eq!((reply.data(), reply.context_id()), (Some(&data), Some("c-1")));
        let mut stream = talk.stream(message()).await.unwrap();
        let first = stream.event().await.unwrap().unwrap();
        assert_eq!(first.message().unwrap().text(), format!("{dialect:?} true 1"));
        assert_eq!(stream.event().await.unwrap(), None);
    }
}

#[tokio::test]
async fn a_task_is_covered_whole() {
    for dialect in DIALECTS {
        let s = Shop::new();
        let task =
            json!({"id": "t-1", "artifacts": [{"name": "report"}], "metadata": {"note": "kept"}});
        let task = answer(dialect, "task", task);
        let talk = talk(&s, serving(&s, async move || Json(task)), dialect).await;
        let answer = talk.send(hello()).await.unwrap();
        assert!(
            matches!(answer.event(), Event::Task(task) if task["metadata"] == json!({"note": "kept"}))
        );
        for word in ["\"t-1\"", "\"report\"", "\"kept\""] {
            s.wire.rewrite(move |_, text| text.replace(word, "\"other\""));
            assert_unverified(&talk.send(hello()).await.unwrap_err(), "differs");
        }
    }
}

#[tokio::test]
async fn a_reply_that_is_changed_unsigned_or_old_is_refused() {
    for dialect in DIALECTS {
        let s = Shop::new();
        let talk = talk(&s, serving(&s, echo), dialect).await;
        for (from, to, cause) in [
            ("you said", "we said", "differs"),
            ("\"sig\"", "\"gone\"", "no `metadata.sig`"),
            ("{", "<", "JSON"),
        ] {
            s.wire.rewrite(move |_, text| text.replace(from, to));
            assert_unverified(&talk.send(hello()).await.unwrap_err(), cause);
        }
        let first = Mutex::new(None);
        s.wire.rewrite(move |_, text| first.lock().unwrap().get_or_insert(text).clone());
        talk.send(hello()).await.unwrap();
        assert_unverified(&talk.send(hello()).await.unwrap_err(), "another request");
    }
}

#[tokio::test]
async fn each_claim_of_a_reply_is_checked() {
    let s = Shop::new();
    let (talk, other) = (talk(&s, serving(&s, echo), JsonRpc03).await, s.party());
    let unbound = json!({"inReplyTo": null, "jti": "once"});
    for (signer, patch, code) in [
        (&other, json!({}), Some(Code::SignatureInvalid)),
        (&s.seller, json!({"iss": other.did}), Some(Code::ProofInvalid)),
        (&s.seller, json!({"aud": other.did}), Some(Code::WrongAudience)),
        (&s.seller, json!({"aud": null}), Some(Code::WrongAudience)),
        (&s.seller, json!({"iat": s.now() - 900, "exp": s.now() - 600}), Some(Code::ProofExpired)),
        // The SDK does not bind a reply to its request, so each counts once.
        (&s.seller, unbound.clone(), None),
        (&s.seller, unbound, Some(Code::ProofReplayed)),
    ] {
        let (signer, shown, before) = (signer.clone(), patch.to_string(), s.wire.sent().len());
        s.wire.rewrite(move |_, text| resigned(text, SIG, &signer, &patch));
        assert_eq!(
            talk.send(hello()).await.err().map(|error| error.code()),
            code.map(Some),
            "{shown}"
        );
        assert_eq!(s.wire.sent().len(), before + 1, "{shown} is no reason to greet again");
    }
}

#[tokio::test]
async fn a_proxys_error_page_is_a_refusal_with_its_status() {
    let s = Shop::new();
    let talk = talk(&s, serving(&s, echo), JsonRpc03).await;
    s.wire.rewrite(|head, _| {
        head.status = StatusCode::BAD_GATEWAY;
        "<h1>Bad Gateway</h1>".into()
    });
    let error = talk.send(hello()).await.unwrap_err();
    assert_eq!(
        (error.kind(), error.status()),
        (ClientErrorKind::Refused, Some(StatusCode::BAD_GATEWAY))
    );
}

#[tokio::test]
async fn a_request_of_the_server_is_no_reply() {
    let s = Shop::new();
    let talk = talk(&s, serving(&s, echo), JsonRpc03).await;
    let request = s.seller.seal(&hello().to_json(JsonRpc03), &json!({"aud": s.alice.did}));
    s.wire.rewrite(move |_, _| answer(JsonRpc03, "message", request.clone()).to_string());
    assert_unverified(&talk.send(hello()).await.unwrap_err(), "role");
}

#[tokio::test]
async fn unaddressed_messages_need_the_switch_on_both_sides() {
    let s = Shop::new();
    for (layer, code) in [(id(&s), Some(Code::WrongAudience)), (id(&s).allow_unaddressed(), None)] {
        let connect = connecting(&s, &s.client(s.app(echo).layer(layer)), JsonRpc03);
        let talk = connect.allow_unaddressed().connect().await.unwrap();
        let outcome = talk.send(hello().with_context_id("c-1")).await;
        assert_eq!(outcome.err().map(|error| error.code()), code.map(Some));
    }
}

#[tokio::test]
async fn an_error_of_the_handler_reaches_the_caller() {
    for dialect in DIALECTS {
        let s = Shop::new();
        let talk = talk(&s, serving(&s, async move || Json(failure(dialect))), dialect).await;
        for error in
            [talk.send(hello()).await.unwrap_err(), talk.stream(hello()).await.unwrap_err()]
        {
            assert!(error.rpc_code() == Some(-32001) && error.to_string().contains("no such task"));
        }
    }
}
