//! Paying inside A2A.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ack_axum::client::{ClientErrorKind as Kind, Event};
use ack_axum::proto::a2a::Dialect::JsonRpc03;
use ack_axum::proto::a2a::Message;
use ack_axum::{AckPayLayer, Code, VerifiedMessage};
use axum::handler::Handler;
use axum::response::IntoResponse;
use axum::{Json, Router};
use serde_json::json;

use super::{
    DIALECTS, SSE, answer, assert_unverified, connecting, echo, event, failure, hello, id, talk,
};
use crate::client::kit::{Fault, Shop};

fn selling<T: 'static>(s: &Shop, handler: impl Handler<T, ()>) -> Router {
    s.app(handler).layer(s.pay()).layer(id(s))
}

#[tokio::test]
async fn each_message_is_paid_for_and_sent_again_with_its_receipt() {
    for dialect in DIALECTS {
        let s = Shop::new();
        let talk = talk(&s, selling(&s, echo), dialect).await;
        assert_eq!(s.purse.payments(), 0);
        let answer = talk.send(hello()).await.unwrap();
        assert_eq!(answer.text(), "you said hello");
        let paid = String::from_utf8(s.wire.sent()[2].body().to_vec()).unwrap();
        assert!(paid.contains(answer.purchase().unwrap().receipt().as_str()));
        let mut stream = talk.stream(hello()).await.unwrap();
        assert_eq!(
            stream.event().await.unwrap().unwrap().message().unwrap().text(),
            "you said hello"
        );
        assert_eq!((s.purse.payments(), s.runs()), (2, 2));
    }
}

#[tokio::test]
async fn without_a_wallet_a_price_is_an_error() {
    let s = Shop::new();
    let client = s.builder(selling(&s, echo)).build().unwrap();
    for dialect in DIALECTS {
        let talk = connecting(&s, &client, dialect).connect().await.unwrap();
        assert_eq!(talk.send(hello()).await.unwrap_err().code(), Some(Code::PaymentRequired));
        assert_eq!(talk.stream(hello()).await.unwrap_err().code(), Some(Code::PaymentRequired));
    }
    assert_eq!(s.runs(), 0);
}

#[tokio::test]
async fn an_error_gives_the_use_back_also_as_the_first_event_of_a_stream() {
    for (dialect, streams) in DIALECTS.into_iter().flat_map(|d| [(d, false), (d, true)]) {
        let (s, has_failed) = (Shop::new(), Arc::new(AtomicBool::new(false)));
        let app = selling(&s, async move |message: VerifiedMessage| {
            match (has_failed.swap(true, Ordering::SeqCst), message.wants_stream()) {
                (true, _) => message.reply_text("served").into_response(),
                (false, true) => {
                    (SSE, format!(": wait\n\n{}", event(&failure(dialect)))).into_response()
                }
                (false, false) => Json(failure(dialect)).into_response(),
            }
        });
        let talk = talk(&s, app, dialect).await;
        let call = async || match streams {
            true => talk.stream(hello()).await.map(|stream| stream.purchase().cloned()),
            false => talk.send(hello()).await.map(|answer| answer.purchase().cloned()),
        };
        let error = call().await.unwrap_err();
        assert_eq!(error.receipt(), Some(call().await.unwrap().unwrap().receipt()));
        assert_eq!((s.purse.payments(), s.runs()), (1, 2));
    }
}

#[tokio::test]
async fn an_error_later_in_a_stream_keeps_the_use_and_holds_the_receipt() {
    for dialect in DIALECTS {
        let s = Shop::new();
        let body =
            event(&answer(dialect, "task", json!({"id": "t-1"}))) + &event(&failure(dialect));
        let talk = talk(&s, selling(&s, async move || (SSE, body)), dialect).await;
        let mut stream = talk.stream(hello()).await.unwrap();
        stream.event().await.unwrap();
        let error = stream.event().await.unwrap_err();
        assert_eq!((error.kind(), error.rpc_code()), (Kind::Incomplete, Some(-32001)));
        let again = hello().with_metadata("ack.payment.receipt", error.receipt().unwrap().as_str());
        assert_eq!(talk.stream(again).await.unwrap_err().code(), Some(Code::ReceiptSpent));
        assert_eq!(s.purse.payments(), 1);
    }
}

#[tokio::test]
async fn a_receipt_outlasts_a_lost_request_and_a_lost_handshake_and_fits_only_its_parts() {
    for dialect in DIALECTS {
        let s = Shop::new();
        let talk = talk(&s, selling(&s, echo), dialect).await;
        s.wire.then(Fault::LoseRequest);
        let error = talk.send(hello()).await.unwrap_err();
        let receipt = error.receipt().unwrap();
        let other = Message::user()
            .with_text("more")
            .with_metadata("ack.payment.receipt", receipt.as_str());
        assert_eq!(talk.send(other).await.unwrap_err().code(), Some(Code::ReceiptMismatch));
        s.wait(3601);
        assert_eq!(talk.send(hello()).await.unwrap().purchase().unwrap().receipt(), receipt);
        assert_eq!((error.kind(), s.purse.payments()), (Kind::Transport, 1));
    }
}

#[tokio::test]
async fn a_lost_answer_is_given_again_for_the_key_in_the_message() {
    for (dialect, streams) in DIALECTS.into_iter().flat_map(|d| [(d, false), (d, true)]) {
        let s = Shop::new();
        let talk = talk(&s, selling(&s, echo), dialect).await;
        let call = async || match streams {
            true => Ok(talk.stream(hello()).await?.event().await?.unwrap()),
            false => talk.send(hello()).await.map(|answer| answer.event().clone()),
        };
        s.wire.then(Fault::LoseBody);
        call().await.unwrap_err();
        assert_eq!(call().await.unwrap().message().unwrap().text(), "you said hello");
        assert_eq!((s.purse.payments(), s.runs()), (1, 1), "{dialect:?} {streams}");
    }
}

#[tokio::test]
async fn a_pass_serves_the_same_parts_again() {
    let s = Shop::new();
    let pay = AckPayLayer::new(&s.server, s.price().uses(2).unwrap());
    let talk = talk(&s, s.app(echo).layer(pay).layer(id(&s)), JsonRpc03).await;
    for payments in [1, 1, 2] {
        talk.send(hello()).await.unwrap();
        assert_eq!(s.purse.payments(), payments);
    }
}

#[tokio::test]
async fn a_lost_stream_that_is_repeated_as_a_plain_send_does_not_cost_the_pass() {
    let s = Shop::new();
    let pay = AckPayLayer::new(&s.server, s.price().uses(9).unwrap());
    let talk = talk(&s, s.app(echo).layer(pay).layer(id(&s)), JsonRpc03).await;
    talk.send(hello()).await.unwrap();
    s.wire.then(Fault::LoseResponse);
    assert!(talk.stream(hello()).await.is_err());
    let error = talk.send(hello()).await.unwrap_err();
    assert_eq!((error.code(), error.needs_pay_again()), (Some(Code::IdempotencyKeyReused), true));
    talk.pay_again().send(hello()).await.unwrap();
    assert_eq!((s.purse.payments(), s.runs()), (1, 3));
}

#[tokio::test]
async fn a_quote_in_a_message_that_is_not_signed_is_not_paid() {
    let s = Shop::new();
    let talk = talk(&s, selling(&s, echo), JsonRpc03).await;
    s.wire.rewrite(|_, text| text.replace("\"sig\"", "\"gone\""));
    assert_unverified(&talk.send(hello()).await.unwrap_err(), "no `metadata.sig`");
    assert!(s.purse.orders().is_empty());
}

#[tokio::test]
async fn an_operation_without_a_message_is_paid_by_a_402_and_once() {
    for dialect in DIALECTS {
        let s = Shop::new();
        let task = answer(dialect, "task", json!({"id": "t-1"}));
        let talk = talk(&s, selling(&s, async move || Json(task)), dialect).await;
        s.store.fail("claim");
        let error = talk.get_task("t-1").await.unwrap_err();
        assert_eq!((error.code(), error.receipt().is_some()), (Some(Code::StoreUnavailable), true));
        s.store.fail("");
        talk.get_task("t-1").await.unwrap();
        assert!(talk.subscribe("t-1").await.unwrap().purchase().is_some());
        assert_eq!(s.purse.payments(), 2);
    }
}

#[test]
fn a_receipt_in_an_event_stays_out_of_debug() {
    let message = json!({"metadata": {"ack.payment.receipt": "secret"}});
    let task = json!({"id": "t-1", "history": [message]});
    let update = json!({"taskId": "t-1", "status": {"message": message}});
    let events =
        [Event::Task(task), Event::StatusUpdate(update.clone()), Event::ArtifactUpdate(update)];
    assert_eq!(
        format!("{events:?}"),
        r#"[Task("t-1"), StatusUpdate("t-1"), ArtifactUpdate("t-1")]"#
    );
}
