//! Operations that carry no message, webhooks, and what is no operation.

use ack_axum::proto::a2a::Dialect::{JsonRpc1, JsonRpc03, Rest1, Rest03};
use ack_axum::{Code, VerifiedPeer};
use axum::Json;
use http::{Method, Uri};
use serde_json::{Value, json};

use super::{DIALECTS, echo, hello, serving, talk};
use crate::client::kit::Shop;
use crate::server::kit::Call;

#[tokio::test]
async fn tasks_are_read_and_cancelled_under_a_request_signature() {
    for (dialect, expected) in [
        (JsonRpc03, ["POST /a2a tasks/get", "POST /a2a tasks/cancel"]),
        (JsonRpc1, ["POST /a2a GetTask", "POST /a2a CancelTask"]),
        (Rest03, ["GET /rest/v1/tasks/a%2Fb%3F ", "POST /rest/v1/tasks/a%2Fb%3F:cancel "]),
        (Rest1, ["GET /rest/tasks/a%2Fb%3F ", "POST /rest/tasks/a%2Fb%3F:cancel "]),
    ] {
        let s = Shop::new();
        let app =
            serving(&s, async move |_: VerifiedPeer, method: Method, uri: Uri, body: String| {
                let call: Value = serde_json::from_str(&body).unwrap_or_default();
                let seen = json!(format!(
                    "{method} {} {}",
                    uri.path(),
                    call["method"].as_str().unwrap_or("")
                ));
                Json(if dialect.is_json_rpc() { json!({"result": seen}) } else { seen })
            });
        let talk = talk(&s, app, dialect).await;
        assert_eq!(
            [talk.get_task("a/b?").await.unwrap(), talk.cancel_task("a/b?").await.unwrap()],
            expected
        );
        assert_eq!(s.wire.headers("signature").len(), 2);
        assert_eq!(
            s.wire.headers("a2a-version").len(),
            if matches!(dialect, JsonRpc1 | Rest1) { 3 } else { 0 }
        );
        assert_eq!(talk.get_task("..").await.is_ok(), dialect.is_json_rpc());
    }
}

#[tokio::test]
async fn a_handshake_and_a_signed_message_open_no_other_operation() {
    let s = Shop::new();
    let app = serving(&s, async || Json(json!({"result": {"kind": "task"}})));
    s.greet(&app, &s.alice).await;
    let params =
        json!({"id": "t-1", "message": s.alice.seal(&hello().to_json(JsonRpc03), &json!({}))});
    let methods = "tasks/get tasks/cancel tasks/resubscribe tasks/pushNotificationConfig/set \
        tasks/pushNotificationConfig/get tasks/pushNotificationConfig/list \
        tasks/pushNotificationConfig/delete agent/getAuthenticatedExtendedCard GetTask ListTasks \
        CancelTask SubscribeToTask CreateTaskPushNotificationConfig GetTaskPushNotificationConfig \
        ListTaskPushNotificationConfigs DeleteTaskPushNotificationConfig GetExtendedAgentCard";
    let routes = [
        ("GET", "/rest/tasks"),
        ("GET", "/rest/v1/tasks/t-1"),
        ("POST", "/rest/tasks/t-1:cancel"),
        ("POST", "/rest/v1/tasks/t-1/pushNotificationConfigs"),
        ("GET", "/rest/tasks/t-1/pushNotificationConfigs"),
        ("GET", "/rest/tasks/t-1/pushNotificationConfigs/c-1"),
        ("DELETE", "/rest/tasks/t-1/pushNotificationConfigs/c-1"),
        ("GET", "/rest/v1/card"),
        ("GET", "/rest/extendedAgentCard"),
    ];
    let calls = methods.split(' ').map(|method| Call::rpc(method, params.clone()));
    for call in calls.chain(routes.map(|(method, path)| Call::new(method, path, &params))) {
        s.refuses(&app, call.clone(), Code::ProofMissing, "RFC 9421").await;
        let before = s.runs();
        call.signed(&s.alice).send(&app).await;
        assert_eq!(s.runs(), before + 1, "{call:?}");
    }
}

#[tokio::test]
async fn a_webhook_needs_a_request_signature_and_the_client_adds_one() {
    for dialect in DIALECTS {
        let s = Shop::new();
        let app = serving(&s, echo);
        let talk = talk(&s, app.clone(), dialect).await;
        talk.send_with(hello(), json!({"historyLength": 1})).await.unwrap();
        assert!(s.wire.headers("signature").is_empty());
        for name in ["pushNotificationConfig", "pushNotification", "task_push_notification_config"]
        {
            let webhook = json!({name: {"url": "https://hooks.example/a"}});
            assert_eq!(talk.send_with(hello(), webhook).await.unwrap().text(), "you said hello");
            let sent = s.wire.sent().pop().unwrap();
            let body =
                String::from_utf8_lossy(sent.body()).replace("hooks.example", "evil.example");
            let bare = Call::post(sent.uri().path(), body);
            s.refuses(&app, bare.clone(), Code::ProofMissing, "push notification").await;
            let seen = Call { headers: sent.headers().clone(), ..bare }.send(&app).await;
            assert_eq!(seen.refusal.unwrap().code().status(), 401);
        }
    }
}

#[tokio::test]
async fn unknown_methods_and_paths_are_refused_even_when_signed() {
    let s = Shop::new();
    let app = serving(&s, async || "served");
    let params = json!({"message": hello().to_json(JsonRpc03)});
    let methods = ["admin/reset", "Message/Send", "sendmessage", "message/send ", ""];
    let paths = [
        "/rest",
        "/rest/admin",
        "/rest/message:send/",
        "/rest/Message:Send",
        "/rest/message%3Asend",
        "/rest//message:send",
        "/rest/../message:send",
        "/rest/%2e%2e/message:send",
        "/rest/a%2Fb/message:send",
        "/rest/a;b/message:send",
        "/rest/a/b/message:send",
        "/rest/V1/message:send",
        "/rest/v1/acme/message:send",
        "/rest/tasks/message:send",
        "/rest/tasks/../message:send",
    ];
    let calls = methods.map(|method| Call::rpc(method, params.clone())).into_iter();
    let others = [Call::get("/rest/message:send"), Call::new("DELETE", "/rest/tasks/t-1", "")];
    for call in calls.chain(paths.map(|path| Call::post(path, &params))).chain(others) {
        s.turns_away(&app, call.signed(&s.alice), Code::UnknownOperation, "not an A2A").await;
    }
    let batch = Call::post("/a2a", format!("[{}]", Call::rpc("tasks/get", json!({})).body));
    for call in [batch, Call::get("/a2a")] {
        s.turns_away(&app, call.signed(&s.alice), Code::InvalidRequest, "").await;
    }
}

#[tokio::test]
async fn a_tenant_may_stand_before_any_operation_and_a_subscription_is_a_get_or_a_post() {
    let s = Shop::new();
    let app = serving(&s, echo);
    let send = Call::post("/rest/acme/message:send", json!({"message": hello().to_json(Rest1)}));
    s.serves(&app, send.signed(&s.alice)).await;

    let app = serving(&s, async || Json(json!({"task": {"id": "t-1", "contextId": "c"}})));
    for base in ["/rest", "/rest/v1", "/rest/acme"] {
        let subscribe = format!("{base}/tasks/t-1:subscribe");
        let task = Call::get(&format!("{base}/tasks/t-1"));
        for call in [task, Call::get(&subscribe), Call::post(&subscribe, "")] {
            s.serves(&app, call.signed(&s.alice)).await;
        }
    }
}

#[tokio::test]
async fn only_the_versions_that_are_served_may_be_asked_for() {
    let s = Shop::new();
    let app = serving(&s, async || Json(json!({})));
    let (rest, rpc) = (Call::get("/rest/tasks/t-1"), Call::rpc("GetTask", json!({"id": "t-1"})));
    for version in ["", "0.3", "0.3.0", "1.0", "1.0.1", "1.0, 1.0"] {
        s.serves(&app, rest.header("a2a-version", version).signed(&s.alice)).await;
    }
    let refused = async |call: Call| {
        s.turns_away(&app, call.signed(&s.alice), Code::VersionUnsupported, "ask for 1.0").await
    };
    for version in ["2.0", "1.1", "0.2", "latest"] {
        let seen = refused(rpc.header("a2a-version", version)).await;
        assert_eq!(seen.json()["error"]["code"], -32009);
        let seen = refused(rest.header("a2a-version", version)).await;
        assert_eq!(seen.json()["error"]["details"][0]["reason"], "VERSION_NOT_SUPPORTED");
    }
    refused(Call::get("/rest/tasks/t-1?A2A-Version=2.0")).await;
}
