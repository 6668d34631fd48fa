use ack_tower::client::{Client, Response};
use serde_json::{Value, json};

use crate::{Scene, agent, scene, serve};

#[tokio::test]
async fn one_tool_is_free_and_one_is_sold() {
    let (listener, Scene { origin, server, trust, price, alice, paying }) = scene().await;
    serve(listener, ack_hosts::mcp::app(&server, trust, price));
    let rpc = async |client: &Client, method: &str, params: Value| {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let request = client.post(format!("{origin}/mcp")).json(&call);
        request.header("accept", "application/json, text/event-stream").send().await.unwrap()
    };
    let call =
        async |client: &Client, tool: &str| rpc(client, "tools/call", json!({"name": tool})).await;
    let result =
        async |response: Response| response.json::<Value>().await.unwrap()["result"].take();
    let without_wallet = Client::new(&alice);

    let listed = result(rpc(&without_wallet, "tools/list", json!({})).await).await;
    assert_eq!(listed["tools"].as_array().unwrap().len(), 2);
    let free = result(call(&without_wallet, "whoami").await).await;
    assert_eq!(free["content"][0]["text"], alice.did().as_str());
    assert_eq!(call(&Client::new(&agent()), "whoami").await.status(), 403);

    assert_eq!(call(&without_wallet, "forecast").await.status(), 402);
    let sold = result(call(&paying, "forecast").await).await;
    assert_eq!(sold["content"][0]["text"], "Sunny, for 0.05 USD");
}
