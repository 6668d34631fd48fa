//! Stands between a rail and its network, and loses what a test tells it to.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use axum::extract::{Query, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::{http, listen, serve};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Lose {
    Request,
    Answer,
    /// The request, for which this status and body come back.
    For(u16, &'static str),
}

type Answer = (StatusCode, String);

#[derive(Default)]
pub(crate) struct Proxy {
    pub(crate) url: String,
    /// Whether to forget idempotency keys at once, as Stripe does after a day.
    pub(crate) forgets: AtomicBool,
    /// Stripe's events, oldest first, since localstripe has no disputes and fails no refund.
    pub(crate) events: Mutex<Vec<Value>>,
    upstream: String,
    faults: Mutex<Vec<(&'static str, Lose)>>,
    answers: tokio::sync::Mutex<HashMap<String, (String, Answer)>>,
}

impl Proxy {
    pub(crate) async fn to(upstream: &str) -> Arc<Self> {
        let (listener, url) = listen().await;
        let proxy = Arc::new(Self { url, upstream: upstream.into(), ..Self::default() });
        let app = Router::new().route("/v1/events", get(events)).fallback(relay);
        serve(listener, app.with_state(proxy.clone()));
        proxy
    }

    /// Applies once, to the next call with this text in its path or body.
    pub(crate) fn lose(&self, what: Lose, call: &'static str) {
        self.faults.lock().unwrap().push((call, what));
    }
}

/// Newest first, two on a page.
async fn events(
    State(proxy): State<Arc<Proxy>>,
    Query(query): Query<Vec<(String, String)>>,
) -> Json<Value> {
    let asked = |name: &'static str| query.iter().filter(move |it| it.0 == name).map(|it| &*it.1);
    let since = asked("created[gte]").next().map(|time| time.parse::<u64>().unwrap());
    let mut events = proxy.events.lock().unwrap().clone();
    if let Some(id) = asked("starting_after").next() {
        events.truncate(events.iter().position(|event| event["id"] == id).unwrap());
    }
    events.retain(|event| {
        event["created"].as_u64() >= since && asked("types[]").any(|name| event["type"] == name)
    });
    let page: Vec<_> = events.iter().rev().take(2).collect();
    Json(json!({"data": page, "has_more": events.len() > 2}))
}

async fn relay(
    State(proxy): State<Arc<Proxy>>,
    method: Method,
    uri: Uri,
    mut headers: HeaderMap,
    body: String,
) -> Response {
    let (call, lost) =
        (format!("{method} {uri} {body}"), (StatusCode::GATEWAY_TIMEOUT, String::new()));
    let fault = {
        let mut faults = proxy.faults.lock().unwrap();
        faults.iter().position(|(text, _)| call.contains(text)).map(|n| faults.remove(n).1)
    };
    if fault == Some(Lose::Request) {
        return lost.into_response();
    }
    let key = headers.get("idempotency-key").map(|key| key.to_str().unwrap().to_owned());
    assert!(key.is_some() || method != Method::POST || !uri.path().starts_with("/v1/"));
    let mut answers = proxy.answers.lock().await;
    let is_replayed = key.as_ref().is_some_and(|key| answers.contains_key(key));
    let answer = if let Some((first, answer)) = key.as_ref().and_then(|key| answers.get(key)) {
        assert_eq!(*first, call, "one idempotency key for two different calls");
        answer.clone()
    } else if let Some(Lose::For(status, body)) = fault {
        (StatusCode::from_u16(status).unwrap(), body.to_owned())
    } else {
        // Stripe takes this parameter when confirming; localstripe does not.
        assert_eq!(uri.path().ends_with("/confirm"), body == "off_session=true");
        headers.remove("content-length");
        let request = http().request(method, format!("{}{uri}", proxy.upstream)).headers(headers);
        let response = request.body(body.replace("off_session=true", "")).send().await.unwrap();
        (response.status(), response.text().await.unwrap())
    };
    // Stripe's rate limiter comes before its idempotency keys.
    if let Some(key) = key.filter(|_| !proxy.forgets.load(Ordering::SeqCst) && answer.0 != 429) {
        answers.insert(key, (call, answer.clone()));
    }
    let (status, body) = if fault == Some(Lose::Answer) { lost } else { answer };
    (status, [("idempotent-replayed", is_replayed.to_string())], body).into_response()
}
