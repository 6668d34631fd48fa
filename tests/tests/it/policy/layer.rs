//! `PolicyLayer`.

use std::time::Duration;

use ack_axum::policy::Rego;
use axum::Router;

use super::*;

#[tokio::test]
async fn the_policy_sees_the_caller_and_the_request() {
    let world = World::new();
    let layer = PolicyLayer::new(&world.server, mirror);
    let app = Router::new().nest("/v1", world.app(tell).layer(layer));
    let app = app.layer(world.id_for(world.by_issuer()));
    let call = Call::post("/v1/%72eports/a%20b?trust=100&tag=a&tag=b&tag=c+d", "kept");
    let seen = world.serves(&app, call.signed(&world.alice)).await;
    let expected = json!({
        "action": "POST",
        "resource": "/v1/reports/a b",
        "caller": world.alice.did,
        "owner": OWNER,
        "audience": SERVER,
        "capabilities": [],
        "trust": 0,
        "context": {"trust": "100", "tag": ["a", "b", "c d"]},
    });
    assert_eq!(mirrored(&seen), expected);
    assert_eq!(told(&seen)["body"], "kept");
}

#[tokio::test]
async fn an_a2a_operation_has_one_name_in_every_dialect() {
    let world = World::new();
    let layer = PolicyLayer::new(&world.server, mirror).a2a("/a2a").a2a_rest("/rest").a2a_grpc();
    let app = world.app(tell).layer(layer.without_identity());
    let params = json!({"message": message(fields(SHORT, TRIAGE, "t"))});
    for call in [
        Call::rpc("message/send", params.clone()),
        Call::rpc("SendStreamingMessage", params.clone()),
        Call::post("/rest/v1/message:send?region=US", &params),
    ] {
        let input = mirrored(&world.serves(&app, call).await);
        assert_eq!((&input["action"], &input["text"]), (&json!("SendMessage"), &json!("hello")));
        assert_eq!(input["context"], json!({"region": "EU", "cents": 15}));
        assert_eq!(input.get("caller"), None);
    }
    for call in [
        Call::rpc("tasks/cancel", json!({"id": "t"})),
        Call::post("/rest/tasks/t:cancel", ""),
        Call::post("/lf.a2a.v1.A2AService/CancelTask", ""),
    ] {
        assert_eq!(mirrored(&world.serves(&app, call).await)["action"], "CancelTask");
    }
    world.refuses(&app, Call::rpc("task/execute", params), Code::UnknownOperation, "").await;
}

#[tokio::test]
async fn a_denial_carries_its_reason_in_the_callers_protocol() {
    let world = World::new();
    let deny = PolicyLayer::new(&world.server, |_: &PolicyInput| Decision::deny("closed today"));
    let app = world.app(tell).layer(deny).layer(world.id());
    let call = Call::get("/report").signed(&world.alice);
    assert_eq!(world.refuses(&app, call, Code::PolicyDenied, "closed today").await.status, 403);
    let call = Call::message(&message(Value::Null)).signed(&world.alice);
    let answer = world.refuses(&app, call, Code::PolicyDenied, "closed today").await.json();
    assert_eq!((&answer["id"], &answer["error"]["code"]), (&json!(7), &json!(-31403)));
}

#[tokio::test(start_paused = true)]
async fn an_error_or_a_timeout_is_an_outage() {
    struct Broken;
    #[async_trait]
    impl Policy for Broken {
        async fn decide(&self, input: &PolicyInput) -> Result<Decision, BoxError> {
            if input.resource() == "/fail" {
                return Err("no route to 10.1.2.3".into());
            }
            tokio::time::sleep(Duration::from_secs(6)).await;
            Ok(Decision::allow())
        }
    }
    let world = World::new();
    let layer = PolicyLayer::new(&world.server, Broken).without_identity();
    let app = world.app(tell).layer(layer.clone());
    for path in ["/fail", "/slow"] {
        let seen = world.refuses(&app, Call::get(path), Code::PolicyUnavailable, "").await;
        assert_eq!(seen.status, 503);
        assert!(!seen.header("retry-after").is_empty() && !seen.text.contains("10.1.2.3"));
    }
    let patient = world.app(tell).layer(layer.timeout(Duration::from_secs(7)));
    world.serves(&patient, Call::get("/slow")).await;
}

#[tokio::test]
async fn another_spelling_of_a_path_does_not_get_past_the_policy() {
    let world = World::new();
    let policy = |input: &PolicyInput| input.resource() != "/files/secret";
    let layer = PolicyLayer::new(&world.server, policy).without_identity();
    let app = world.app(tell).layer(layer.clone());
    world.serves(&app, Call::get("/files/public/")).await;
    world.refuses(&app, Call::get("/files/%73ecret"), Code::PolicyDenied, "not allow").await;
    for (path, cause) in [
        ("/files//secret", "empty segment"),
        ("/files/./secret", "`..`"),
        ("/files/a/%2e%2E/secret", "`..`"),
        ("/files%2fsecret", "slash"),
        ("/files%5Csecret", "backslash"),
        ("/files/secret%00", "control"),
        ("/files/%ff", "UTF-8"),
    ] {
        world.refuses(&app, Call::get(path), Code::Unreadable, cause).await;
    }
    world.serves(&world.app(tell).layer(layer.resource("files")), Call::get("/a%2Fb")).await;
}

#[tokio::test]
async fn rego_decides_on_what_the_server_knows_and_not_on_claims() {
    let world = World::new();
    let source = r#"package guard
        allow if { input.action in input.capabilities; input.resource == "db://tx"; input.trust > 50 }"#;
    let alice = world.alice.did.clone();
    let layer = PolicyLayer::new(&world.server, Rego::new("guard.rego", source).unwrap())
        .action("query")
        .resource("db://tx")
        .describe(|input, _| input.with_capabilities(["query"]))
        .describe(move |input, _| match input.caller() == Some(&alice) {
            true => input.with_trust(60),
            false => input,
        });
    let app = world.app(tell).layer(layer).layer(world.id());
    let call = Call::get(&format!("/tx?trust=100&caller={}", world.alice.did));
    world.serves(&app, call.signed(&world.alice)).await;
    world.refuses(&app, call.signed(&world.party()), Code::PolicyDenied, "").await;
}

#[tokio::test]
async fn a_denied_caller_gets_no_quote_and_keeps_its_receipt() {
    let world = World::new();
    let stack = |allows: bool| {
        let policy = PolicyLayer::new(&world.server, move |_: &PolicyInput| allows);
        world.app(tell).layer((world.id(), policy, world.pay()))
    };
    let (open, closed, call) = (stack(true), stack(false), Call::get("/report"));
    world.refuses(&closed, call.signed(&world.alice), Code::PolicyDenied, "").await;
    let paid = world.buy(&open, call).await;
    world.refuses(&closed, paid.signed(&world.alice), Code::PolicyDenied, "").await;
    world.serves(&open, paid.signed(&world.alice)).await;
}

#[tokio::test]
async fn a_wrong_stack_is_a_500_that_names_the_fix() {
    let world = World::new();
    let (policy, call) = (PolicyLayer::new(&world.server, mirror), Call::get("/report"));
    let app = world.app(tell).layer((policy.clone(), world.id()));
    world
        .refuses(&app, call.signed(&world.alice), Code::Misconfigured, "`AckIdLayer` outside")
        .await;

    let app = world.app(tell).layer((world.id(), world.pay(), policy));
    let seen = world.buy(&app, call.clone()).await.signed(&world.alice).send(&app).await;
    assert_eq!((seen.status, world.runs()), (500, 0));
    assert!(seen.text.contains("outside `AckPayLayer`"), "{}", seen.text);

    let seen = call.send(&world.app(tell)).await;
    assert!(seen.status == 500 && seen.text.contains("add `PolicyLayer`"), "{}", seen.text);
}

#[tokio::test]
async fn an_anonymous_caller_is_the_policys_to_judge() {
    let world = World::new();
    let known = PolicyLayer::new(&world.server, |input: &PolicyInput| input.caller().is_some());
    let app = world.app(tell).layer((world.id().optional(), known));
    world.refuses(&app, Call::get("/report"), Code::PolicyDenied, "").await;
    world.serves(&app, Call::get("/report").signed(&world.alice)).await;
}
