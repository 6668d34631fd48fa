//! No spelling of a path or a method reaches a priced handler for less.

use crate::kit::{OPEN, Shop};

/// All is open but these, so a spelling that is missed gets through.
const DEAR: &str = "
[[route]]
path = '/report'
methods = ['GET']
price = '1 USD'
[[route]]
path = '/items/{id}/kind'
price = '1 USD'
[[route]]
path = '/docs/*'
price = '1 USD'
[[route]]
path = '/docs/free'
open = true
[[route]]
path = '/café'
price = '1 USD'
[[route]]
path = '/note'
methods = 'post'
open = true
[[route]]
path = '/note'
methods = ['DELETE']
price = '1 USD'
";

#[tokio::test]
async fn another_spelling_of_a_priced_path_is_refused() {
    let shop = Shop::new(&format!("{OPEN}{DEAR}")).await;
    let spellings = "//report /report/ /REPORT /%72eport /%2572eport /./report /x/../report \
        /x/%2e%2E/report /x/..;/report /x/..%2freport /x\\..\\report /x/..%5creport /report;a=b \
        /report%3Ba /report;/x /;/report /report%3Fx /report%23x /report%3F/x /report. /report%20 \
        /report%00 /report%0A /report/. /report/;x /report/... /%ff /items/7/%E2%84%AAind \
        /items/7/kind/ /Docs/x /docs;/x /docs/%66ree /docs/FREE /docs/free/ /CAF%C3%89 /caf%c3%a9";
    for path in spellings.split(' ') {
        let answer = shop.raw(&format!("GET {path}"), &[], "").await;
        assert_eq!(answer.status(), 400, "{path}: {answer:?}");
    }
    for path in
        ["/report", "/report?a", "/items/7/kind", "/docs", "/docs/", "/docs/a/b", "/caf%C3%A9"]
    {
        assert_eq!(shop.raw(&format!("GET {path}"), &[], "").await.status(), 401, "{path}");
    }
    assert_eq!(shop.raw("GET http://other.example/report", &[], "").await.status(), 401);
    assert_eq!(shop.upstream.runs(), 0);
    let said = shop.raw("GET /Report", &[], "").await.json();
    assert_eq!(said["detail"], "the path could be taken for /report; spell it that way");
}

#[tokio::test]
async fn a_path_that_is_not_ambiguous_arrives_as_it_was_sent() {
    let shop = Shop::new(&format!("{OPEN}{DEAR}")).await;
    for target in
        ["/", "/docs/free", "/A/b%20c/", "/a;b=c?q=%2F..//", "/100%25", "/reports", "/items/7"]
    {
        assert_eq!(shop.raw(&format!("GET {target}"), &[], "").await.status(), 200, "{target}");
        assert_eq!(shop.upstream.last().head.uri, target);
    }
}

#[tokio::test]
async fn an_unlisted_path_is_refused() {
    let shop = Shop::new(DEAR).await;
    for start in
        ["GET /", "GET /admin", "GET /report/x", "GET /healthz", "POST /.well-known/did.json"]
    {
        assert_eq!(shop.raw(start, &[], "").await.json()["code"], "not_found", "{start}");
    }
    assert_eq!(shop.raw("OPTIONS *", &[], "").await.status(), 400);
    assert_eq!(shop.upstream.runs(), 0);
}

#[tokio::test]
async fn another_method_does_not_fall_to_a_wider_route() {
    let shop = Shop::new(&format!("{OPEN}{DEAR}")).await;
    let answer = shop.raw("POST /report", &[], "").await;
    assert_eq!((answer.status(), answer.header("allow")), (405, Some("GET")));
    for (start, status) in
        [("HEAD /report", 401), ("get /x", 405), ("TRACE /x", 405), ("CONNECT /x", 405)]
    {
        assert_eq!(shop.raw(start, &[], "").await.status(), status, "{start}");
    }
    assert_eq!(shop.upstream.runs(), 0);
}

#[tokio::test]
async fn a_method_override_is_refused() {
    let shop = Shop::new(DEAR).await;
    let (form, json) =
        ("Content-Type: application/x-www-form-urlencoded", "Content-Type: application/JSON");
    let parts = "Content-Type: multipart/form-data; boundary=b";
    let cases: [(&str, &[&str], &str); 17] = [
        ("", &["Content-Type: text/plain", "Connection: Content-Type"], "_method=DELETE"),
        ("", &["Content-Type:", "Content-Type:"], "_method=DELETE"),
        ("", &["Content-Type: application/json;charset=utf-7"], r#"{"+AF8-method": "DELETE"}"#),
        ("", &[parts], "--b\r\nContent-Disposition: form-data; name='_method'\r\n\r\nPUT\r\n--b--"),
        ("", &["X-HTTP-Method-Override: DELETE"], ""),
        ("", &["x_http_method: DELETE"], ""),
        ("", &["X-Method-Override: DELETE"], ""),
        ("?a=b&_method=DELETE", &[], ""),
        ("?%5FMethod=DELETE", &[], ""),
        ("?.method=DELETE", &[], ""),
        ("", &[form], "a=b&_method%5B%5D=DELETE"),
        ("", &[], "_method=DELETE"),
        ("", &[json], r#"{"\u005fmethod": "DELETE"}"#),
        ("", &[json], "\u{feff}{\"_method\": \"DELETE\"}"),
        ("", &[json], r#"{"\ud800": 1, "_method": "DELETE"}"#),
        ("", &[form, "Content-Encoding: gzip"], "x"),
        (
            "",
            &[parts],
            "--b\r\nContent-Disposition: form-data; name=\"_method\"\r\n\r\nDELETE\r\n--b--",
        ),
    ];
    for (query, headers, body) in cases {
        let answer = shop.raw(&format!("POST /note{query}"), headers, body).await;
        assert_eq!(answer.status(), 400, "{query} {headers:?} {body}");
    }
    assert_eq!(shop.upstream.runs(), 0);
    for (kind, body) in [
        (form, "payment_method=_method"),
        (json, r#"{"a":{"_method":1}}"#),
        (json, "[1]"),
        (json, "7"),
        ("Content-Type: application/x-ndjson", "{}\n{}"),
    ] {
        assert_eq!(shop.raw("POST /note?payment_method=card", &[kind], body).await.status(), 200);
        assert_eq!(shop.upstream.last().body, body);
    }
}

#[tokio::test]
async fn a_method_that_is_not_listed_is_not_reached_by_an_override() {
    let shop = Shop::new(&format!("{OPEN}methods = 'POST'")).await;
    assert_eq!(shop.raw("POST /note", &[], "_method=DELETE").await.status(), 400);
    shop.reload(OPEN).unwrap();
    assert_eq!(shop.raw("POST /note", &[], "_method=DELETE").await.status(), 200);
}
