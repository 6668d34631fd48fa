use axum::body::Body;
use axum::http::Request;
use tower::ServiceExt;

use super::*;

async fn call(world: &World, key: &str, route: &str, body: Value) -> (u16, Value) {
    let (method, path) = route.split_once(' ').unwrap();
    let request = Request::builder().method(method).uri(path).header("x-ironbook-key", key);
    let request = request.body(Body::from(body.to_string())).unwrap();
    let response = world.service.router::<()>().oneshot(request).await.unwrap();
    let status = response.status().as_u16();
    let body = axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap();
    (status, serde_json::from_slice(&body).unwrap())
}

async fn get(world: &World, path: &str) -> Value {
    let (status, body) = call(world, ADMIN_KEY, &format!("GET {path}"), Value::Null).await;
    assert_eq!(status, 200, "{path}: {body}");
    body
}

#[tokio::test]
async fn every_route_needs_a_key_and_an_agent_key_opens_two() {
    let world = World::new().await;
    let did = world.agent.did();
    for route in [
        "GET /agents",
        "POST /agents/register",
        &format!("GET /agents/{did}"),
        &format!("PUT /agents/{did}"),
        "GET /policies",
        "POST /policies",
        "GET /policies/a",
        "GET /audit-logs",
        "GET /org-settings",
    ] {
        assert_eq!(call(&world, "", route, json!({})).await.0, 401, "{route}");
        assert_eq!(call(&world, AGENT_KEY, route, json!({})).await.0, 403, "{route}");
    }
    for route in ["POST /auth/token", "POST /policy/decision"] {
        assert_eq!(call(&world, "a-wrong-key", route, json!({})).await.0, 401, "{route}");
        assert_eq!(call(&world, AGENT_KEY, route, json!({})).await.0, 400, "{route}");
    }
}

#[tokio::test]
async fn a_did_with_a_port_is_found_escaped_or_not() {
    let world = World::new().await;
    let agent = json!({"agentName": "a", "capabilities": [], "agentDid": "did:web:A.test%3a8443"});
    assert_eq!(call(&world, ADMIN_KEY, "POST /agents/register", agent).await.0, 200);
    for spelling in ["did:web:a.test%3A8443", "did%3Aweb%3Aa.test%253A8443"] {
        let agent = get(&world, &format!("/agents/{spelling}")).await;
        assert_eq!(agent["did"], "did:web:a.test%3A8443");
        assert_eq!(get(&world, &format!("/audit-logs?agentDid={spelling}")).await["count"], 1);
    }
}

#[tokio::test]
async fn bad_input_is_named() {
    let world = World::new().await;
    let (register, upload) = ("POST /agents/register", "POST /policies");
    let update = format!("PUT /agents/{}", world.agent.did());
    for (route, body, status, cause) in [
        (register, json!({"agentName": "triage-1", "capabilities": []}), 409, "already"),
        (register, json!({"agentName": "--", "capabilities": []}), 400, "agentName"),
        (register, json!({"agentName": "a", "capabilities": ["a\n"]}), 400, "capabilities"),
        (register, json!({"agentName": "a", "capabilities": vec!["a"; 257]}), 400, "256"),
        (upload, json!({"policyContent": "package p\nallow :="}), 400, "policyContent:2"),
        (upload, json!({"policyContent": POLICY, "configType": "cedar"}), 400, "configType"),
        (upload, json!({"policyContent": "p\0"}), 400, "UTF-8"),
        (upload, json!({"policyContent": "#".repeat(1 << 20)}), 413, "1 MiB"),
        (&update, json!({"trust": 5}), 400, "trustScore"),
        (&update, json!({"description": "\0"}), 400, "description"),
        (&update, json!({}), 400, "give"),
        ("PUT /agents/did:web:nobody.test", json!({"trustScore": 5}), 404, "not registered"),
        ("GET /audit-logs?from=soon", Value::Null, 400, "soon"),
    ] {
        let (got, answer) = call(&world, ADMIN_KEY, route, body).await;
        assert_eq!(got, status, "{route}: {answer}");
        assert!(answer["title"].as_str().unwrap().contains(cause), "{route}: {answer}");
    }
}

/// Runs after the race, on both engines.
pub(super) async fn lists_are_filtered_and_paged(world: &World) {
    world.elapsed.0.store(3600, Ordering::SeqCst);
    let reader = world.service.register(&NewAgent::new("reader", ["read", "list"])).await.unwrap();
    world.service.set_active(reader.did(), false).await.unwrap();
    assert_eq!(world.service.upload_policy(POLICY).await.unwrap(), world.policy);
    for (path, count) in [
        ("/agents", 2),
        ("/agents?status=active", 1),
        ("/agents?capabilities=list,read", 1),
        ("/agents?capabilities=read,delegate", 0),
        ("/policies?isActive=true", 1),
        ("/policies?isActive=false", 0),
        ("/audit-logs?eventType=policy&allow=false", 31),
        (&format!("/audit-logs?policyId={}&allow=true", world.policy), 1),
        ("/audit-logs?from=2027-01-15T10:00:00+01:00", 2),
        ("/audit-logs?eventType=REGISTER&to=2027-01-15T08:59:59Z", 1),
    ] {
        assert_eq!(get(world, path).await["count"], count, "{path}");
    }
    let first = get(world, "/agents?limit=1").await;
    let key = first["lastKey"].as_str().unwrap();
    let second = get(world, &format!("/agents?limit=1&lastKey={key}")).await;
    assert_eq!(first["items"][0]["name"], "reader");
    assert_eq!(second["items"][0]["did"], "did:web:agents.example.com:triage1");
    assert!(second["lastKey"].is_null());
}

#[tokio::test]
async fn guesses_at_a_key_are_slowed() {
    let world = World::new().await;
    tokio::time::pause();
    for status in [401; 10].into_iter().chain([429]) {
        assert_eq!(call(&world, "wrong", "GET /agents", Value::Null).await.0, status);
    }
}
