//! What a stranger can make the server fetch.

use serde_json::json;

use super::{Web, document, refusal};
use crate::Code::*;
use crate::proto::{Did, NewCredential, StatusEntry};
use crate::resolve::FetchErrorKind::NotAllowed;

const NOT_PUBLIC: [&str; 34] = [
    "0.0.0.0",
    "10.1.2.3",
    "100.64.0.1",
    "100.127.255.255",
    "127.0.0.1",
    "127.9.9.9",
    "168.63.129.16",
    "169.254.1.1",
    "172.16.0.1",
    "172.31.255.255",
    "192.0.0.9",
    "192.0.2.1",
    "192.88.99.1",
    "192.168.1.1",
    "198.19.0.1",
    "198.51.100.1",
    "203.0.113.1",
    "224.0.0.1",
    "255.255.255.255",
    "[::]",
    "[::1]",
    "[::10.1.2.3]",
    "[::ffff:127.0.0.1]",
    "[::ffff:10.1.2.3]",
    "[64:ff9b::10.1.2.3]",
    "[64:ff9b:1::1]",
    "[2001::1]",
    "[2001:db8::1]",
    "[2002:a01:203::1]",
    "[3fff::1]",
    "[fd00::1]",
    "[fe80::1]",
    "[fec0::1]",
    "[ff02::1]",
];

#[tokio::test(start_paused = true)]
async fn only_public_https_is_fetched_at_first_and_after_a_redirect() {
    let web = Web::new();
    let (agent, start) = (web.agent(), "https://a.example/");
    let other = [
        "http://a.example/",
        "ftp://a.example/",
        "file:///a",
        "https://u:p@a.example/",
        "https://LOCALHOST/",
        "http://localhost/",
        "https://2130706433/",
        "https://0xa.1/",
    ];
    let addresses = NOT_PUBLIC.map(|host| format!("https://{host}/"));
    for url in addresses.iter().map(String::as_str).chain(other) {
        let fetcher = agent.fetcher();
        web.serve(start, 302, url);
        assert_eq!(fetcher.check(url).unwrap_err().kind(), NotAllowed, "{url}");
        assert_eq!(fetcher.get(url).await.unwrap_err().kind(), NotAllowed);
        assert_eq!(fetcher.post(url, &json!({})).await.unwrap_err().kind(), NotAllowed);
        assert_eq!(fetcher.get(start).await.unwrap_err().kind(), NotAllowed);
        assert_eq!(web.asked(), [start]);
    }
    for host in
        ["fd.example", "10.example", "172.32.0.1", "100.128.0.1", "[2600::1]", "[64:ff9b::b00:1]"]
    {
        assert!(agent.fetcher().check(&format!("https://{host}/")).is_ok(), "{host}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_did_that_names_no_public_url_is_not_fetched() {
    let web = Web::new();
    let agent = web.agent();
    for id in [
        "localhost",
        "localhost%3A8080",
        "127.0.0.1",
        "127.1",
        "2130706433",
        "0x7f.0.0.1",
        "10.1.2.3",
        "%5B%3A%3Affff%3A10.1.2.3%5D",
        "a.example%2Fx",
        "a%2Eexample",
        "u%40a.example",
        "a.example%253A1",
        "a.example%3A1%3A2",
        "a.example%3A99999",
        "a.example:..:x",
        "a.example:%2e%2E",
        "a.example:.",
        "a.example::x",
        "a.example:x%2Fy",
        "a.example:x%5Cy",
    ] {
        for method in ["web", "jwks"] {
            assert_eq!(
                refusal(&agent, &format!("did:{method}:{id}")).await,
                Some(DidNotAllowed),
                "{id}"
            );
        }
    }
    assert_eq!(refusal(&agent, "did:ethr:0x1").await, Some(DidNotFound));
    assert_eq!(web.asked(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn the_opt_in_opens_loopback_and_nothing_else() {
    let web = Web::new();
    let agent = web.builder().allow_loopback().build().unwrap();
    for (id, asked) in [
        ("localhost%3A81", Some("http://localhost:81")),
        ("127.0.0.1%3A81", Some("http://127.0.0.1:81")),
        ("localhost.evil.example", Some("https://localhost.evil.example")),
        ("10.1.2.3", None),
    ] {
        refusal(&agent, &format!("did:web:{id}")).await;
        assert_eq!(
            web.asked(),
            asked.map(|origin| format!("{origin}/.well-known/did.json")).as_slice()
        );
    }
}

#[tokio::test(start_paused = true)]
async fn three_redirects_are_followed_and_none_after_a_post() {
    let web = Web::new();
    let agent = web.agent();
    for (hop, status) in [301, 302, 307, 308].into_iter().enumerate() {
        web.serve(&format!("https://a.example/{hop}"), status, hop + 1);
    }
    web.serve("https://a.example/4", 200, "here");
    assert_eq!(agent.fetcher().get("https://a.example/1").await.unwrap(), "here");
    assert_eq!(agent.fetcher().get("https://a.example/0").await.unwrap_err().kind(), NotAllowed);
    web.asked();
    assert!(agent.fetcher().post("https://a.example/3", &json!({})).await.is_err());
    assert_eq!(web.asked(), ["https://a.example/3"]);
}

#[tokio::test(start_paused = true)]
async fn a_document_has_a_limit_on_its_size() {
    let web = Web::new();
    let text = document("did:web:a.example").to_string();
    for (size, expected) in [(256 << 10, None), ((256 << 10) + 1, Some(DidNotFound))] {
        web.serve(
            "https://a.example/.well-known/did.json",
            200,
            " ".repeat(size - text.len()) + &text,
        );
        assert_eq!(refusal(&web.agent(), "did:web:a.example").await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn even_a_trusted_issuers_status_list_is_guarded_and_limited_in_time() {
    let web = Web::new();
    let (agent, issuer) = (web.agent(), web.agent());
    let issuers: [Did; 1] = [issuer.did().clone()];
    web.serve("https://slow.example/", 0, "");
    for (url, cause, fetches) in
        [("https://10.1.2.3/", "not public", 0), ("https://slow.example/", "in time", 1)]
    {
        let credential = NewCredential::new(agent.did(), issuer.did());
        let credential = credential.status(StatusEntry::new(url, 0).unwrap());
        let token = issuer.issue_credential(&credential).await.unwrap();
        let refusal = agent.verify_credential(&token, &issuers).await.unwrap_err();
        assert!(
            refusal.code() == StatusUnavailable && refusal.detail().contains(cause),
            "{refusal}"
        );
        assert_eq!(web.asked().len(), fetches);
    }
}
