//! Payment over A2A 0.3.

use ack_axum::Code::*;
use ack_axum::{PaidReceipt, VerifiedMessage};
use axum::Router;
use serde_json::{Value, json};

use super::kit::{Call, Party, World, claims_of, patched};
use super::{echo, says};

fn send(party: &Party, message: Value, receipt: Value) -> Call {
    let message = patched(message, &json!({"metadata": {"ack.payment.receipt": receipt}}));
    Call::message(&party.seal(&message, &json!({})))
}

/// Has Alice greet, and pay for the text `report`.
async fn bought(w: &World, app: &Router) -> Value {
    w.greet(app, &w.alice).await;
    w.receipt(&w.quote(app, send(&w.alice, says("report"), Value::Null)).await).into()
}

#[tokio::test]
async fn the_quote_is_a_signed_message_in_the_callers_conversation() {
    let w = World::new();
    let app = w.app(echo).layer(w.pay()).layer(w.id());
    w.greet(&app, &w.alice).await;
    let call = send(&w.alice, patched(says("report"), &json!({"contextId": "c"})), Value::Null);
    let seen = w.refuses(&app, call, PaymentRequired, "").await;
    assert_eq!((seen.status, seen.header("cache-control").as_str()), (200, "no-store"));
    let reply = seen.json()["result"].take();
    assert_eq!((&reply["role"], &reply["contextId"]), (&json!("agent"), &json!("c")));
    assert_eq!(reply["metadata"]["ack.payment.status"], "payment-required");
    assert_eq!(reply["parts"][0]["data"]["paymentRequest"]["paymentOptions"][0]["amount"], "5");
    assert_eq!(
        claims_of(reply["metadata"]["sig"].as_str().unwrap())["message"]["parts"],
        reply["parts"]
    );
}

#[tokio::test]
async fn a_receipt_buys_the_same_parts_from_the_same_sender_once() {
    let w = World::new();
    let handler = async |paid: PaidReceipt, message: VerifiedMessage| {
        message.reply_text(paid.amount().to_string())
    };
    let (app, bob) = (w.app(handler).layer(w.pay()).layer(w.id()), w.party());
    let receipt = bought(&w, &app).await;
    w.greet(&app, &bob).await;
    let again = |receipt: &Value| send(&w.alice, says("report"), receipt.clone());
    let elsewhere = again(&receipt).body.replace(r#""params":{"#, r#""params":{"tenant":"t","#);
    for (call, code, cause) in [
        (send(&w.alice, says("more"), receipt.clone()), ReceiptMismatch, "body"),
        (Call::post("/a2a", elsewhere), ReceiptMismatch, "body"),
        (send(&bob, says("report"), receipt.clone()), ReceiptMismatch, "caller"),
        (again(&json!(5)), Unreadable, "`ack.payment.receipt`"),
        (again(&receipt).header("ack-receipt", "other"), Unreadable, "two different"),
    ] {
        w.refuses(&app, call, code, cause).await;
    }
    let seen = w.serves(&app, again(&json!({"proof": {"jwt": receipt}}))).await;
    assert_eq!(seen.json()["result"]["parts"][0]["text"], "0.05 USD");
    let seen = w.refuses(&app, again(&receipt), ReceiptSpent, "").await;
    assert_eq!((seen.status, &seen.json()["error"]["code"]), (200, &json!(-31409)));
}

#[tokio::test]
async fn an_error_or_an_answer_that_is_withheld_is_not_paid_for() {
    let w = World::new();
    let app = w.app(echo).layer(w.pay()).layer(w.id());
    let receipt = bought(&w, &app).await;
    let call = || send(&w.alice, says("report"), receipt.clone());
    for answer in [r#"{"jsonrpc":"2.0","id":7,"error":{"code":-32001,"message":"no"}}"#, "not JSON"]
    {
        let failing = w.app(async move || answer).layer(w.pay()).layer(w.id());
        assert!(call().send(&failing).await.json()["error"].is_object());
    }
    assert_eq!(w.runs(), 2);
    w.serves(&app, call()).await;
}

#[tokio::test]
async fn other_operations_are_charged_unless_only_messages_are() {
    let w = World::new();
    let shop = |pay| w.app(async || "{}").layer(pay).layer(w.id());
    let read = Call::rpc("tasks/get", json!({"id": "t"}));
    assert_eq!(
        w.refuses(&shop(w.pay()), read.signed(&w.alice), PaymentRequired, "").await.status,
        402
    );
    let app = shop(w.pay().messages_only());
    w.serves(&app, read.signed(&w.alice)).await;
    w.quote(&app, Call::message(&says("hi")).signed(&w.alice)).await;
    w.quote(&app, Call { path: "/other".into(), ..read }.signed(&w.alice)).await;
}

#[tokio::test]
async fn the_handlers_word_stands_even_if_its_answer_is_withheld() {
    let w = World::new();
    let app = w.app(async || (ack_axum::Charge::Keep, "not JSON")).layer(w.pay()).layer(w.id());
    let receipt = bought(&w, &app).await;
    let call = || send(&w.alice, says("report"), receipt.clone());
    assert_eq!(call().send(&app).await.refusal.unwrap().code(), ReplyInvalid);
    w.refuses(&app, call(), ReceiptSpent, "").await;
}

#[tokio::test]
async fn an_answer_that_the_caller_could_not_read_for_its_size_is_not_paid_for() {
    let w = World::with(|agent| agent.limits(ack_axum::Limits::default().body_bytes(50_000)));
    let app = w.app(echo).layer(w.pay()).layer(w.id());
    let receipt = bought(&w, &app).await;
    let call = || send(&w.alice, says("report"), receipt.clone());
    let doubled = async |message: VerifiedMessage| message.reply_text("a".repeat(30_000));
    let event = format!("data: {}\n\n", "a".repeat(60_000));
    let one_event = async move || ([("content-type", "text/event-stream")], event);
    for wordy in [w.app(doubled), w.app(one_event)] {
        let seen = call().send(&wordy.layer(w.pay()).layer(w.id())).await;
        assert!(seen.text.contains("reply_invalid") && seen.text.contains("over the limit"));
    }
    w.serves(&app, call()).await;
}
