//! Prices, passes and tools, and what a failure costs.

use ack_axum::books::{Kind, Query};
use serde_json::json;

use crate::kit::{PRICED, Seen, Shop, Upstream, reply};

#[tokio::test]
async fn each_call_is_paid_once_and_stands_in_the_books() {
    let shop = Shop::new(PRICED).await;
    let buyer = shop.buyer();
    for calls in 1..=2 {
        assert_eq!(buyer.status(shop.url("/report")).await, 200);
        assert_eq!((buyer.payments(), shop.upstream.runs()), (calls, calls));
    }
    let sales = Query::new().of_kinds([Kind::Sale]);
    assert_eq!(shop.proxy.agent().books().unwrap().read(&sales).await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_pass_covers_the_routes_that_name_it() {
    let route =
        |path| format!("[[route]]\npath = '{path}'\nprice = '0.1 USD'\nuses = 3\npass = 'all'\n");
    let shop = Shop::new(&(route("/a") + &route("/b"))).await;
    let buyer = shop.buyer();
    for (path, payments) in [("/a", 1), ("/b", 1), ("/a", 1), ("/b", 2)] {
        assert_eq!((buyer.status(shop.url(path)).await, buyer.payments()), (200, payments));
    }
}

#[tokio::test]
async fn a_dead_upstream_costs_nothing_however_often_it_is_tried() {
    // It keeps its port from other tests, and does not listen.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let dead = socket.local_addr().unwrap();
    let shop = Shop::new(&format!("{PRICED}upstream = 'http://{dead}'")).await;
    let buyer = shop.buyer();
    for _ in 0..6 {
        let response = buyer.client.get(shop.url("/")).send().await.unwrap();
        assert_eq!(
            (response.status().as_u16(), &response.headers()["ack-use"]),
            (502, &"returned".try_into().unwrap())
        );
        let text = response.text().await.unwrap();
        assert!(
            text.contains("upstream_unavailable") && !text.contains(&dead.to_string()),
            "{text}"
        );
    }
    shop.reload(PRICED).unwrap();
    assert_eq!((buyer.status(shop.url("/")).await, buyer.payments()), (200, 1));
}

#[tokio::test]
async fn a_slow_upstream_costs_nothing_however_often_it_is_tried() {
    let silent = Upstream::new(|_| std::future::pending()).await;
    let table = format!("upstream = {{ url = '{}', timeout_seconds = 1 }}", silent.url);
    let shop = Shop::new(&format!("{PRICED}{table}")).await;
    let buyer = shop.buyer();
    for _ in 0..4 {
        assert_eq!(buyer.status(shop.url("/")).await, 504);
    }
    shop.reload(PRICED).unwrap();
    assert_eq!((buyer.status(shop.url("/")).await, buyer.payments()), (200, 1));
}

#[tokio::test]
async fn a_price_can_be_finer_than_a_cent() {
    let shop = Shop::new(&PRICED.replace("0.05", "0.001")).await;
    let response = shop.buyer().client.get(shop.url("/")).send().await.unwrap();
    assert_eq!(response.purchase().unwrap().amount().to_string(), "0.001 USD");
}

#[tokio::test]
async fn a_redirect_to_the_final_slash_is_followed_for_the_buyer_and_no_other_is() {
    let upstream = Upstream::new(async |seen: Seen| {
        let host = seen.header("host")[0];
        let (status, location) = match seen.head.uri.path() {
            "/v1/add" => (307, format!("http://{host}/v1/add/?a=b")),
            "/v1/drop/" => (308, "/v1/drop?a=b".into()),
            "/v1/other" => (307, "/v1/dear?a=b".into()),
            "/v1/query" => (307, "/v1/query/?a=c".into()),
            "/v1/method" => (301, "/v1/method/?a=b".into()),
            _ => return reply(200, &[], seen.body),
        };
        reply(status, &[("location", &location)], "")
    });
    let priced = format!("{PRICED}upstream = 'UPSTREAM/v1'");
    let shop = Shop::before(upstream.await, &priced).await;
    let post = async |path: &str| {
        let (buyer, runs) = (shop.buyer(), shop.upstream.runs());
        let sending = buyer.client.post(shop.url(&format!("{path}?a=b"))).body("goods").send();
        let text = sending.await.unwrap().text().await.unwrap();
        (text == "goods", buyer.payments(), shop.upstream.runs() - runs)
    };
    for path in ["/add", "/drop/"] {
        assert_eq!(post(path).await, (true, 1, 2), "{path}");
    }
    for path in ["/other", "/query", "/method"] {
        assert_eq!(post(path).await, (false, 1, 1), "{path}");
    }
    let policy = "package a\nallow if input.resource == \"/add\"";
    std::fs::write(shop.folder.path().join("a.rego"), policy).unwrap();
    shop.reload(&format!("{priced}\npolicy = 'FOLDER/a.rego'")).unwrap();
    assert_eq!(post("/add").await, (false, 1, 1));
}

#[tokio::test]
async fn an_upstream_that_redirects_a_request_to_itself_costs_nothing() {
    let upstream = Upstream::new(async |seen: Seen| {
        let location = format!("https://{}{}", seen.header("host")[0], seen.head.uri);
        reply(if seen.head.method == "POST" { 303 } else { 301 }, &[("location", &location)], "")
    });
    let shop = Shop::before(upstream.await, PRICED).await;
    // A form's answer is no loop: the buyer is sent on, and meets the price of the GET.
    let posted = shop.buyer().client.post(shop.url("/a?b")).body("form").send().await.unwrap();
    assert_eq!(posted.status().as_u16(), 402);

    let buyer = shop.buyer();
    assert_eq!(buyer.status(shop.url("/a?b")).await, 502);
    let mended = Upstream::new(async |_| reply(200, &[], "ok")).await;
    shop.reload(&format!("{PRICED}upstream = '{}'", mended.url)).unwrap();
    assert_eq!((buyer.status(shop.url("/a?b")).await, buyer.payments()), (200, 1));
}

#[tokio::test]
async fn the_upstream_can_say_what_is_charged() {
    let upstream = Upstream::new(async |seen: Seen| match seen.head.uri.path() {
        "/keep" => reply(404, &[("ack-charge", "keep")], ""),
        _ => reply(200, &[("ack-charge", "Give-Back")], ""),
    });
    let shop = Shop::before(upstream.await, PRICED).await;
    for (path, word) in [("/keep", "spent"), ("/back", "returned")] {
        let response = shop.buyer().client.get(shop.url(path)).send().await.unwrap();
        assert_eq!(response.headers()["ack-use"], word);
        assert!(!response.headers().contains_key("ack-charge"));
    }
}

#[tokio::test]
async fn a_tool_is_priced_by_its_name_and_the_rest_of_mcp_is_free() {
    let route = |more| {
        format!("[[route]]\npath = '/mcp'\ntools = {{ search = '0.2 USD', clock = 'free'{more} }}")
    };
    let shop = Shop::new(&route("")).await;
    let buyer = shop.buyer();
    let post = async |body: String| {
        let response = buyer.client.post(shop.url("/mcp")).body(body).send().await.unwrap();
        let paid = response.purchase().map(|purchase| purchase.amount().to_string());
        (response.status().as_u16(), paid.unwrap_or_default())
    };
    let call =
        |name| json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name}});
    assert_eq!(
        post(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).to_string()).await,
        (200, "".into())
    );
    assert_eq!(post(call("clock").to_string()).await, (200, "".into()));
    assert_eq!(post(call("search").to_string()).await, (200, "0.20 USD".into()));
    assert_eq!(post(call("other").to_string()).await.0, 400);
    assert_eq!(post(json!([call("search")]).to_string()).await.0, 400);
    assert_eq!(shop.upstream.runs(), 3);
    assert_eq!(shop.upstream.last().header("accept-encoding"), ["identity"]);

    shop.reload(&route(", '*' = '0.01 USD'")).unwrap();
    assert_eq!(post(call("other").to_string()).await, (200, "0.01 USD".into()));
    assert_eq!(post(call("Search ").to_string()).await.0, 400);
}

#[tokio::test]
async fn only_an_anonymous_route_quotes_to_a_caller_without_an_identity() {
    let shop = Shop::new(PRICED).await;
    assert_eq!(shop.raw("GET /", &[], "").await.status(), 401);
    shop.reload(&format!("{PRICED}anonymous = true")).unwrap();
    assert_eq!((shop.raw("GET /", &[], "").await.status(), shop.upstream.runs()), (402, 0));
}

#[tokio::test]
async fn the_upstream_reads_a_tool_call_as_the_json_that_was_priced() {
    let shop =
        Shop::new("[[route]]\npath = '/mcp'\nanonymous = true\ntools = { a = '1 USD' }").await;
    let in_utf_7 = r#"{"jsonrpc":"2.0","id":1,"method":"tools/+AGM-all","params":{"name":"a"}}"#;
    for charset in ["charset=utf-7", "Charset = \"UTF-7\"", "charset=utf-8; charset=utf-7"] {
        let kind = format!("Content-Type: application/json; {charset}");
        assert_eq!(shop.raw("POST /mcp", &[&kind], in_utf_7).await.status(), 400, "{charset}");
    }
    assert_eq!(shop.upstream.runs(), 0);

    let also_a_form =
        r#"{"jsonrpc":"2.0","id":"&method=tools/call&params[name]=a&","method":"ping"}"#;
    for kind in ["application/x-www-form-urlencoded", "application/json; charset=\"UTF-8\""] {
        let headers = [&format!("Content-Type: {kind}"), "Content-Encoding: br"];
        assert_eq!(shop.raw("POST /mcp", &headers, also_a_form).await.status(), 200);
        let seen = shop.upstream.last();
        assert_eq!(seen.header("content-type"), ["application/json"]);
        assert!(seen.header("content-encoding").is_empty());
    }
}
