//! The wallet's MCP server.

use ack_gateway::LocalWallet;
use serde_json::{Value, json};

use crate::kit::{Buyer, PRICED, Seen, Shop, Upstream, reply};

/// The replies to a whole session.
async fn session(shop: &Shop, buyer: &Buyer, input: &str) -> Vec<Value> {
    let wallet =
        LocalWallet::new(&buyer.agent, buyer.client.clone(), None).allow(&shop.url("")).unwrap();
    let mut output = Vec::new();
    wallet.serve_mcp(input.as_bytes(), &mut output).await.unwrap();
    String::from_utf8(output).unwrap().lines().map(|line| line.parse().unwrap()).collect()
}

fn call(id: u32, name: &str, arguments: Value) -> String {
    let params = json!({"name": name, "arguments": arguments});
    format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}))
}

async fn tool(shop: &Shop, buyer: &Buyer, name: &str, arguments: Value) -> Value {
    session(shop, buyer, &call(1, name, arguments)).await[0]["result"].take()
}

fn facts(result: &Value) -> Value {
    result["content"][0]["text"].as_str().unwrap().parse().unwrap()
}

#[tokio::test]
async fn a_model_sees_a_price_pays_it_and_finds_it_in_budget_and_purchases() {
    let shop = Shop::new(PRICED).await;
    let (buyer, seller) = (shop.buyer(), shop.proxy.agent().did());
    let request = json!({"url": shop.url("/a"), "body": {"q": 1}, "headers": {"X-A": "b"}});
    let price = facts(&tool(&shop, &buyer, "price", request.clone()).await);
    assert_eq!(
        price["prices"],
        json!([{"amount": "0.05 USD", "seller": seller, "protocol": "ack", "sellerSays": null}])
    );
    assert_eq!((buyer.payments(), shop.upstream.runs()), (0, 0));

    let fetched = tool(&shop, &buyer, "fetch", request).await;
    assert_eq!(
        (&fetched["isError"], &fetched["content"][1]["text"]),
        (&json!(false), &json!("ok"))
    );
    assert_eq!(facts(&fetched)["paid"], "0.05 USD");
    let seen = shop.upstream.last();
    assert_eq!((seen.head.method.as_str(), &seen.body[..]), ("POST", &br#"{"q":1}"#[..]));
    assert_eq!(
        (seen.header("content-type"), seen.header("x-a")),
        (vec!["application/json"], vec!["b"])
    );

    assert_eq!(
        facts(&tool(&shop, &buyer, "budget", Value::Null).await),
        json!({"left": ["0.95 USD"]})
    );
    let bought = facts(&tool(&shop, &buyer, "purchases", json!({})).await);
    assert_eq!(
        (&bought["total"], &bought["purchases"][0]["amount"]),
        (&json!(1), &json!("0.05 USD"))
    );
}

#[tokio::test]
async fn a_look_at_a_metered_price_draws_nothing_from_the_balance() {
    let meter = "[[route]]\npath = '/*'\n[route.meter]\ntop_up = '1 USD'\n\
                 units = [{ name = 'word', price = '0.02 USD', per = 2, at_most = 9 }]";
    let upstream = Upstream::new(async |_| reply(200, &[("ack-units", "3")], "ok")).await;
    let shop = Shop::before(upstream, meter).await;
    let (buyer, request) = (shop.buyer(), json!({"url": shop.url("/")}));
    for runs in 0..2 {
        let price = facts(&tool(&shop, &buyer, "price", request.clone()).await);
        assert_eq!(
            price["prices"][0]["topsUpBalance"],
            json!({"rates": ["0.02 USD for 2 word"], "callAtMost": "0.09 USD"})
        );
        assert_eq!(shop.upstream.runs(), runs);
        // A model's own header must not make a call ask for top-up after top-up.
        let asking = json!({"url": shop.url("/"), "headers": {"ACK-Price": "?1"}});
        assert_eq!(facts(&tool(&shop, &buyer, "fetch", asking).await)["fromBalance"], "0.03 USD");
    }
    assert_eq!(buyer.payments(), 1);
}

#[tokio::test]
async fn a_failure_is_told_to_the_model() {
    let shop = Shop::new(&PRICED.replace("0.05", "2")).await;
    let buyer = shop.buyer();
    for (name, arguments, cause) in [
        ("fetch", json!({"url": shop.url("/")}), "over_budget: "),
        ("fetch", json!({"url": shop.url("/"), "approve": true}), "unknown field `approve`"),
        ("fetch", json!({"url": shop.upstream.url}), "request_not_allowed: "),
        ("price", json!({"url": shop.upstream.url}), "request_not_allowed: "),
        ("fetch", json!({"url": "file:///a"}), "request_not_allowed: "),
        ("fetch", Value::Null, "wrong_arguments: "),
    ] {
        let result = tool(&shop, &buyer, name, arguments).await;
        assert!(result["isError"] == true && result.to_string().contains(cause), "{result}");
    }
    assert_eq!((buyer.payments(), shop.upstream.runs()), (0, 0));
}

#[tokio::test]
async fn a_long_answer_is_cut_and_bytes_come_as_a_blob() {
    let upstream = Upstream::new(async |seen: Seen| match seen.head.uri.path() {
        "/long" => reply(200, &[], "€".repeat(1 << 20)),
        _ => reply(404, &[], vec![0xff, 0]),
    });
    let shop = Shop::before(upstream.await, PRICED).await;
    let long = tool(&shop, &shop.buyer(), "fetch", json!({"url": shop.url("/long")})).await;
    assert_eq!(facts(&long)["truncated"], true);
    assert!(long["content"][1]["text"].as_str().unwrap().len().abs_diff(1 << 20) < 4);
    let bytes = tool(&shop, &shop.buyer(), "fetch", json!({"url": shop.url("/")})).await;
    assert_eq!(
        (&bytes["isError"], &bytes["content"][1]["resource"]["blob"]),
        (&json!(true), &json!("/wA="))
    );
}

#[tokio::test]
async fn a_session_outlasts_bad_lines_and_a_cancelled_call() {
    let shop = Shop::before(Upstream::new(|_| std::future::pending()).await, PRICED).await;
    let input = [
        r#"{"jsonrpc":"2.0","id":"a","method":"initialize","params":{"protocolVersion":"2025-06-18"}}"#,
        r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#,
        "",
        "{",
        "[]",
        &"x".repeat(20 << 20),
        r#"{"jsonrpc":"2.0","id":2,"method":"server/discover"}"#,
        &call(3, "approve", json!({})),
        &call(4, "fetch", json!({"url": shop.url("/")})),
        r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":4}}"#,
        r#"{"jsonrpc":"2.0","id":5,"method":"tools/list"}"#,
    ];
    let replies = session(&shop, &shop.buyer(), &input.join("\r\n")).await;
    let outline: Value =
        replies.iter().map(|reply| json!([reply["id"], reply["error"]["code"]])).collect();
    let expected = json!([
        ["a", null],
        [null, -32700],
        [null, -32600],
        [null, -32600],
        [2, -32601],
        [3, -32602],
        [5, null]
    ]);
    assert_eq!(outline, expected);
    assert_eq!(replies[0]["result"]["protocolVersion"], "2025-06-18");
    assert_eq!(replies[6]["result"]["tools"].as_array().unwrap().len(), 4);
}
