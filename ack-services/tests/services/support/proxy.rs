//! Stands between a rail and its network, and loses what a test tells it to.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};

use super::{http, listen, serve};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Lose {
    Request,
    Answer,
}

type Answer = (StatusCode, String);

#[derive(Default)]
pub(crate) struct Proxy {
    pub(crate) url: String,
    /// Whether to forget idempotency keys at once, as Stripe does after a day.
    pub(crate) forgets: AtomicBool,
    upstream: String,
    faults: Mutex<Vec<(&'static str, Lose)>>,
    answers: tokio::sync::Mutex<HashMap<String, (String, Answer)>>,
}

impl Proxy {
    pub(crate) async fn to(upstream: &str) -> Arc<Self> {
        let (listener, url) = listen().await;
        let proxy = Arc::new(Self { url, upstream: upstream.into(), ..Self::default() });
        serve(listener, Router::new().fallback(relay).with_state(proxy.clone()));
        proxy
    }

    /// Applies once, to the next call with this text in its path or body.
    pub(crate) fn lose(&self, what: Lose, call: &'static str) {
        self.faults.lock().unwrap().push((call, what));
    }
}

async fn relay(
    State(proxy): State<Arc<Proxy>>,
    method: Method,
    uri: Uri,
    mut headers: HeaderMap,
    body: String,
) -> Answer {
    let (call, lost) =
        (format!("{method} {uri} {body}"), (StatusCode::GATEWAY_TIMEOUT, String::new()));
    let fault = {
        let mut faults = proxy.faults.lock().unwrap();
        faults.iter().position(|(text, _)| call.contains(text)).map(|n| faults.remove(n).1)
    };
    if fault == Some(Lose::Request) {
        return lost;
    }
    let key = headers.get("idempotency-key").map(|key| key.to_str().unwrap().to_owned());
    assert!(key.is_some() || method != Method::POST || !uri.path().starts_with("/v1/"));
    let mut answers = proxy.answers.lock().await;
    let answer = if let Some((first, answer)) = key.as_ref().and_then(|key| answers.get(key)) {
        assert_eq!(*first, call, "one idempotency key for two different calls");
        answer.clone()
    } else {
        // Stripe takes this parameter when confirming; localstripe does not.
        assert_eq!(uri.path().ends_with("/confirm"), body == "off_session=true");
        headers.remove("content-length");
        let request = http().request(method, format!("{}{uri}", proxy.upstream)).headers(headers);
        let response = request.body(body.replace("off_session=true", "")).send().await.unwrap();
        (response.status(), response.text().await.unwrap())
    };
    if let Some(key) = key.filter(|_| !proxy.forgets.load(Ordering::SeqCst)) {
        answers.insert(key, (call, answer.clone()));
    }
    if fault == Some(Lose::Answer) { lost } else { answer }
}
