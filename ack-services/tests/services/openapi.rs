//! `docs/openapi.json` describes the routes that the services have, and no others.

use std::collections::BTreeSet;

use axum::Router;
use axum::body::Body;
use axum::http::{Request, Response};
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::support::world::{World, settings};

/// These only say that there is nothing at a path, or take a slash off its end.
const CATCH_ALLS: [&str; 3] = ["/operator/", "/operator/{*rest}", "/operator/api/{*rest}"];

fn document() -> Value {
    serde_json::from_str(&std::fs::read_to_string("../docs/openapi.json").unwrap()).unwrap()
}

/// Every service, with each setting that adds a route or a key.
async fn all_routes(world: &World) -> Router {
    let (mut all, address) = (settings(), format!("0x{}", "1".repeat(40)));
    all["receipts"] = json!({"payment_services": ["did:web:pay.example"]});
    all["policy"] = json!({"did": "did:web:policy.example"});
    all["evm"] = json!([{
        "rpc": world.origin, "chain_id": 8453, "confirmations": 1,
        "tokens": [{"currency": "USDC", "address": address, "decimals": 6}],
    }]);
    all["facilitator"] = json!({
        "key": "1".repeat(64), "recipients": [address], "minimum": ["0.01 USDC"],
        "api_keys": ["k".repeat(24)],
    });
    world.open(all).await.router()
}

async fn ask(routes: &Router, method: &str, pattern: &str) -> Response<Body> {
    let segments = pattern.split('/').map(|part| if part.starts_with('{') { "0" } else { part });
    let path = segments.collect::<Vec<_>>().join("/");
    let request = Request::builder().method(method.to_uppercase().as_str()).uri(path);
    routes.clone().oneshot(request.body(Body::empty()).unwrap()).await.unwrap()
}

#[tokio::test]
async fn each_route_is_documented_and_each_operation_is_routed() {
    let (world, document) = (World::new().await, document());
    let routes = all_routes(&world).await;

    // Axum tells its paths only to `Debug`, and a path's methods only in `Allow`.
    let shown = format!("{routes:?}");
    let (shown, _) = shown.split_once("fallback_router").unwrap();
    let paths = shown.split('"').filter(|text| text.starts_with('/') && !CATCH_ALLS.contains(text));
    let mut routed = BTreeSet::new();
    for path in paths {
        let answer = ask(&routes, "trace", path).await;
        let methods = answer.headers()["allow"].to_str().unwrap().to_lowercase();
        let methods = methods.split(',').filter(|method| *method != "head");
        routed.extend(methods.map(|method| format!("{method} {path}")));
    }

    let mut documented = BTreeSet::new();
    for (path, operations) in document["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let name = format!("{method} {path}");
            let status = ask(&routes, method, path).await.status();
            let responses = &operation["responses"];
            assert!(responses[status.as_str()].is_object(), "a bare {name} gets a {status}");
            assert_eq!(status == 401, responses["401"].is_object(), "who may {name}");
            documented.insert(name);
        }
    }
    let (missing, gone) = (&routed - &documented, &documented - &routed);
    assert!(missing.is_empty() && gone.is_empty(), "add {missing:?}, remove {gone:?}");
}

#[test]
fn each_reference_leads_somewhere() {
    let document = document();
    let text = document.to_string();
    let targets: Vec<_> = text.split(r##""$ref":"#"##).skip(1).collect();
    assert!(!targets.is_empty());
    for target in targets.into_iter().filter_map(|rest| rest.split('"').next()) {
        assert!(document.pointer(target).is_some(), "{target}");
    }
}
