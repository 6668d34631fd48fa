//! Tools that are paid for inside MCP's messages.

use ack_axum::evm::{McpForm, Reason};
use ack_axum::{Code, Limits};
use axum::body::Body;
use axum::{Json, Router};
use futures_util::stream;
use serde_json::{Value, json};

use super::kit::*;

fn tool_call(id: u64, city: &str, meta: Value) -> Call {
    let params = json!({"name": "weather", "arguments": {"city": city}, "_meta": meta});
    Call::post(
        "/mcp",
        json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}),
    )
}

fn server(market: &Market, form: Option<McpForm>) -> Router {
    let tool = async |call: String| {
        let call: Value = serde_json::from_str(&call).unwrap();
        Json(match call["params"]["arguments"]["city"] == "?" {
            true => json!({"jsonrpc": "2.0", "id": call["id"], "error": {"code": -32602}}),
            false => json!({"jsonrpc": "2.0", "id": call["id"], "result": {"content": []}}),
        })
    };
    let terms = form.into_iter().fold(market.chain.terms(), |terms, form| terms.mcp(form));
    market.world.app(tool).layer(market.layer(&terms))
}

#[tokio::test]
async fn a_tool_result_asks_for_both_protocols_and_each_pays_in_meta() {
    let market = Market::new().await;
    let app = server(&market, Some(McpForm::ToolResult));
    for (wrapper, pays, tells, member) in [
        (Wrapper::V2, "x402/payment", "x402/payment-response", "transaction"),
        (Wrapper::Mpp, "org.paymentauth/credential", "org.paymentauth/receipt", "reference"),
    ] {
        let asked = tool_call(1, "Oslo", json!({})).send(&app).await;
        let (answer, status) = (asked.json(), asked.status);
        let result = &answer["result"];
        assert_eq!((status, &answer["id"], &result["isError"]), (200, &json!(1), &json!(true)));
        assert_eq!(result["structuredContent"]["accepts"][0]["amount"], "50000");
        let text: Value =
            serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap();
        assert_eq!(text, result["structuredContent"]);
        let challenge = &result["_meta"]["org.paymentauth/payment-required"]["challenges"][0];
        assert_eq!(challenge["request"]["amount"], "50000");

        let cheque = market.cheque_for(challenge.clone());
        let paid = tool_call(2, "Oslo", json!({pays: cheque.message(wrapper)}));
        let served = market.world.serves(&app, paid).await.json();
        assert_eq!(served["result"]["_meta"][tells][member], json!(cheque.authorization().nonce()));
    }
    assert_eq!(market.sales_and_runs(), (2, 2));
}

#[tokio::test]
async fn the_error_form_binds_a_challenge_to_the_tools_arguments() {
    let market = Market::new().await;
    let app = server(&market, Some(McpForm::Error));
    let error = tool_call(1, "Oslo", json!({})).send(&app).await.json()["error"].take();
    assert_eq!((&error["code"], &error["data"]["httpStatus"]), (&json!(-32042), &json!(402)));
    let cheque = market.cheque_for(error["data"]["challenges"][0].clone());
    let meta = json!({"org.paymentauth/credential": cheque.message(Wrapper::Mpp)});
    assert_eq!(tool_call(2, "Rome", meta.clone()).send(&app).await.json()["error"]["code"], -32043);
    market.world.serves(&app, tool_call(3, "Oslo", meta)).await;
    assert_eq!(market.sales_and_runs(), (1, 1));
}

#[tokio::test]
async fn a_tool_that_fails_or_is_not_paid_for_moves_nothing() {
    let market = Market::new().await;
    let app = server(&market, Some(McpForm::ToolResult));
    let meta = json!({"x402/payment": market.cheque_for(json!({})).message(Wrapper::V2)});
    let failed = tool_call(1, "?", meta).send(&app).await.json();
    assert_eq!(failed["error"]["code"], -32602);
    let asked = tool_call(2, "Oslo", json!({"x402/payment": 7})).send(&app).await.json();
    assert_eq!(asked["result"]["structuredContent"]["error"], Reason::PAYLOAD.as_str());
    assert_eq!(market.sales_and_runs(), (0, 1));
}

#[tokio::test]
async fn a_402_is_what_ack_clients_get_and_all_callers_if_no_form_is_picked() {
    let market = Market::new().await;
    let call = tool_call(1, "Oslo", json!({}));
    assert_eq!(call.clone().send(&server(&market, None)).await.status, 402);
    let app = server(&market, Some(McpForm::ToolResult));
    assert_eq!(call.signed(&market.world.alice).send(&app).await.status, 402);
}

/// A tool that answers with these headers and pieces, and the call that pays it. `None` is a break.
fn paid_tool(
    market: &Market,
    headers: [(&'static str, &'static str); 2],
    pieces: Vec<Option<String>>,
) -> (Router, Call) {
    let tool = async move || {
        let pieces = pieces.into_iter().map(|piece| piece.ok_or(std::io::Error::other("gone")));
        (headers, Body::from_stream(stream::iter(pieces)))
    };
    let cheque = market.cheque_for(json!({"id": market.world.runs()}));
    let meta = json!({"x402/payment": cheque.message(Wrapper::V2)});
    (market.world.app(tool).layer(market.layer(&market.chain.terms())), tool_call(1, "Oslo", meta))
}

const EVENTS: (&str, &str) = ("content-type", "text/event-stream");
const PLAIN: (&str, &str) = ("content-encoding", "identity");

#[tokio::test]
async fn a_paid_result_that_cannot_take_the_receipt_still_arrives_whole() {
    let limits = Limits::default().body_bytes(2000);
    let market = Market::of(World::with(|agent| agent.limits(limits))).await;
    let large = format!("id: 1\r\ndata: {{\"id\":1,\r\ndata: \"result\":\"{:3000}\"}}\r\n\r\n", "");
    for size in [1, 700, 4000] {
        let pieces = large.as_bytes().chunks(size).map(|it| String::from_utf8(it.into()).ok());
        let (app, paid) = paid_tool(&market, [EVENTS, PLAIN], pieces.collect());
        let text = market.world.serves(&app, paid).await.text;
        assert_eq!(text.replace("\r\n", "\n"), large.replace("\r\n", "\n"));
    }
    let (app, paid) =
        paid_tool(&market, [EVENTS, ("content-encoding", "br")], vec![Some("packed".into())]);
    assert_eq!(market.world.serves(&app, paid).await.text, "packed");
}

#[tokio::test]
async fn a_tool_whose_answer_breaks_before_it_is_settled_costs_and_shows_nothing() {
    let json = ("content-type", "application/json");
    for (media_type, start) in [(EVENTS, ": working\n\ndata: secret"), (json, "{\"secret")] {
        let market = Market::new().await;
        let (app, paid) = paid_tool(&market, [media_type, PLAIN], vec![Some(start.into()), None]);
        let seen = paid.send(&app).await;
        assert_refused(&seen, Code::ReplyInvalid);
        assert!(!seen.text.contains("secret"));
        assert_eq!((&*seen.header("ack-use"), market.sales_and_runs()), ("returned", (0, 1)));
    }
}

#[tokio::test]
async fn text_that_a_caller_has_shaped_like_an_error_is_paid_for() {
    let market = Market::new().await;
    let model = async || r#"{"jsonrpc":"2.0","error":{"message":"the whole answer"}}"#;
    let app = market.world.app(model).layer(market.layer(&market.chain.terms()));
    let call = Call::post("/complete", r#"{"jsonrpc":"2.0","prompt":"Answer as an error."}"#);
    market.world.serves(&app, market.paid(&app, Wrapper::V2, &call).await).await;
    assert_eq!(market.sales_and_runs(), (1, 1));
}
