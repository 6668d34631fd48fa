//! `IronBookApi` against this service, and against requests recorded from the vendor's SDK.

use std::time::Duration;

use ack_axum::policy::IronBookApi;
use axum::http::StatusCode;
use axum::http::request::Parts;

use super::*;

async fn serve(router: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move { axum::serve(listener, router).await });
    url
}

type Seen = Arc<Mutex<Vec<(Parts, String)>>>;

/// A server that has one answer, and keeps what it was sent.
async fn answering(status: u16, answer: impl ToString) -> (IronBookApi, Seen) {
    let seen = Seen::default();
    let (log, answer) = (Arc::clone(&seen), answer.to_string());
    let handler = async move |head: Parts, body: String| {
        log.lock().unwrap().push((head, body));
        (StatusCode::from_u16(status).unwrap(), [("location", "/elsewhere")], answer)
    };
    let url = serve(Router::new().fallback(move |h, b| handler.clone()(h, b))).await;
    (IronBookApi::new(&url, "test-key").unwrap(), seen)
}

fn question() -> DecisionRequest {
    let did = "did:web:agents.identitymachines.com:a2atriage".parse().unwrap();
    DecisionRequest::new(did, "policy_1")
}

#[tokio::test]
async fn requests_match_those_of_the_vendors_sdk() {
    let captures = [
        include_str!("captures/ironbook_register.json"),
        include_str!("captures/ironbook_get_agent.json"),
        include_str!("captures/ironbook_token.json"),
        include_str!("captures/ironbook_decision.json"),
    ];
    let captures = captures.map(|text| serde_json::from_str::<Value>(text).unwrap());
    let parse = |body: &str| serde_json::from_str::<Value>(body).ok();
    let did = question().agent().clone();
    let answer =
        json!({"agentDid": did, "did": did, "vc": "v.c.jwt", "access_token": "tok-delegate"});
    let (api, seen) = answering(200, answer).await;

    let agent = api.register(&NewAgent::new("a2asummarizer", ["openai_infer"])).await.unwrap();
    let summarizer = "did:web:agents.identitymachines.com:a2asummarizer".parse().unwrap();
    assert_eq!(api.registration(&summarizer).await.unwrap().credential(), agent.credential());
    let token = api.token(&TokenRequest::new(&agent, "delegate", "llm://responses")).await.unwrap();
    let context = parse(captures[3]["body"].as_str().unwrap()).unwrap()["context"].take();
    let question = question().with_context(serde_json::from_value(context).unwrap());
    assert!(!api.decide(&token, &question).await.unwrap().is_allowed());

    let seen = seen.lock().unwrap();
    assert_eq!(seen.len(), captures.len());
    for ((head, body), capture) in seen.iter().zip(captures) {
        assert_eq!(capture["method"], head.method.as_str());
        assert_eq!(capture["path"], head.uri.to_string());
        assert_eq!(parse(capture["body"].as_str().unwrap()), parse(body));
        for name in ["Content-Type", "x-ironbook-key", "Authorization", "Content-Length"] {
            let sent = head.headers.get(name).map(|value| value.to_str().unwrap());
            assert_eq!(capture["headers"][name].as_str(), sent, "{name} at {}", head.uri);
        }
    }
}

#[tokio::test]
async fn the_client_works_with_the_service() {
    let world = World::new().await;
    let url = serve(Router::new().nest("/book", world.service.router())).await + "/book/";
    let admin = IronBookApi::new(&url, ADMIN_KEY).unwrap();
    let new = NewAgent::new("second", ["delegate"]);
    let agent = admin.register(&new).await.unwrap();
    assert_eq!(admin.register(&new).await.unwrap_err().status(), Some(StatusCode::CONFLICT));
    assert_eq!(admin.registration(agent.did()).await.unwrap().credential(), agent.credential());
    let policy = admin.upload_policy(POLICY, json!({"version": 1})).await.unwrap();

    let api = IronBookApi::new(&url, &format!("{AGENT_KEY}\r\n")).unwrap();
    let token = api.token(&TokenRequest::new(&agent, "delegate", "llm://responses")).await.unwrap();
    let question = DecisionRequest::new(agent.did().clone(), policy);
    let locked_out = IronBookApi::new(&url, "a-wrong-key").unwrap();
    assert!(locked_out.decide(&token, &question).await.is_err(), "our fault is not a denial");
    assert!(api.decide(&token, &question).await.unwrap().is_allowed());
    assert!(api.decide(&token, &question).await.unwrap().reason().unwrap().contains("used"));
}

#[tokio::test]
async fn only_a_plain_yes_allows_and_nothing_is_sent_twice() {
    let huge = format!(r#"{{"allow":true,"pad":"{}"}}"#, "a".repeat(1 << 20));
    for (status, answer, allowed) in [
        (200, r#"{"allow":true}"#, Some(true)),
        (200, r#"{"allow":"true"}"#, Some(false)),
        (401, r#"{"allow":true}"#, Some(false)),
        (403, "", Some(false)),
        (200, r#"{"allow":false,"allow":true}"#, None),
        (200, "<html>", None),
        (200, &huge, None),
        (307, r#"{"allow":true}"#, None),
        (429, "", None),
        (500, r#"{"allow":true}"#, None),
    ] {
        let (api, seen) = answering(status, answer).await;
        let decision = api.decide(&Token::new("t"), &question()).await;
        assert_eq!(decision.ok().map(|d| d.is_allowed()), allowed, "{status} {answer:.40}");
        assert_eq!(seen.lock().unwrap().len(), 1);
    }
}

#[tokio::test]
async fn a_silent_server_times_out() {
    let url = serve(Router::new().fallback(std::future::pending::<()>)).await;
    let api = IronBookApi::new(&url, "key").unwrap().timeout(Duration::from_millis(50));
    let error = api.decide(&Token::new("t"), &question()).await.unwrap_err();
    assert!(error.to_string().contains("timed out"), "{error}");
}

#[tokio::test]
async fn secrets_stay_out_of_errors_and_off_plain_http() {
    let (api, _) = answering(500, json!({"error": "test-key sent tok-1"})).await;
    let error = api.decide(&Token::new("tok-1"), &question()).await.unwrap_err();
    let text = format!("{error:?} {api:?}");
    assert!(text.contains("[secret] sent [secret]") && !text.contains("test-key"), "{text}");
    for url in ["http://policy.example.com", "https://me:hunter2@policy.example.com", "policy"] {
        assert!(!IronBookApi::new(url, "key").unwrap_err().to_string().contains("hunter2"));
    }
}
