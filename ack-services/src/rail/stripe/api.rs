//! Stripe's HTTP conventions.

use std::time::Duration;

use ack_axum::resolve::Network;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, RequestBuilder};
use serde_json::Value;
use tokio::sync::RwLock;
use url::{Url, form_urlencoded};
use uuid::Uuid;

use crate::rail::http;
use crate::{Error, Secret};

/// Without it the account's own version applies, which its owner can change at any time.
const VERSION: &str = "2024-06-20";
/// The seconds to wait after each "too many requests", unless Stripe names them.
const WAITS: [u64; 2] = [1, 3];
const LONGEST_WAIT: u64 = 10;
/// Stripe asks that a cardholder is not told of these, and the last says nothing.
const UNTOLD: [&str; 6] = [
    "fraudulent",
    "lost_card",
    "merchant_blacklist",
    "pickup_card",
    "stolen_card",
    "generic_decline",
];

#[derive(Debug)]
pub(super) struct Api {
    client: Client,
    base: Url,
    key: Secret,
    /// Held for writing while all calls wait for the rate limit.
    pause: RwLock<()>,
}

/// The object, or the reason for which Stripe refused. Any other failure is an outer `Err`.
pub(super) type ApiResult = Result<Value, String>;

/// What a second call with a new idempotency key would do, if the first had worked after all.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Twice {
    Harmless,
    PaysTwice,
}

enum Reply {
    Result(ApiResult),
    /// A failure that Stripe has stored under the idempotency key, and will repeat for a day.
    StoredFailure(Error),
}

impl Reply {
    fn answer(self) -> Result<ApiResult, Error> {
        match self {
            Self::Result(answer) => Ok(answer),
            Self::StoredFailure(error) => Err(error),
        }
    }
}

impl Api {
    pub(super) fn new(base: Option<&str>, key: Secret, network: &Network) -> Result<Self, Error> {
        let base = Network::service_url("api", base.unwrap_or("https://api.stripe.com"))?;
        Ok(Self { client: network.client_for(&base)?, base, key, pause: RwLock::default() })
    }

    fn url(&self, path: &[&str]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("v1").extend(path);
        }
        url
    }

    pub(super) async fn get(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<ApiResult, Error> {
        let mut url = self.url(path);
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        self.send(|| self.client.get(url.clone())).await?.answer()
    }

    /// Every object of a list, newest first.
    pub(super) async fn list(&self, of: &str, query: &[(&str, &str)]) -> Result<Vec<Value>, Error> {
        let mut all = Vec::<Value>::new();
        loop {
            let last = all.last().and_then(|object| object["id"].as_str());
            let mut query = [query, &[("limit", "100")]].concat();
            query.extend(last.map(|id| ("starting_after", id)));
            let mut page = known(self.get(&[of], &query).await?)?;
            let Value::Array(objects) = page["data"].take() else {
                return Err(Error::unavailable("Stripe's answer is no list"));
            };
            let has_more = page["has_more"] == true && objects.last() != all.last();
            all.extend(objects);
            if !has_more {
                return Ok(all);
            }
        }
    }

    /// Stripe answers a repeated `idempotency_key` with its first answer for a day, even if that
    /// was a 500. So the caller first looks up whether the work was done, and a stored failure is
    /// then got past with a new key, where that is harmless.
    pub(super) async fn post(
        &self,
        path: &[&str],
        idempotency_key: &str,
        form: &[(&str, &str)],
        twice: Twice,
    ) -> Result<ApiResult, Error> {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let request = |key: &str| {
            let request = self.client.post(self.url(path)).header("Idempotency-Key", key);
            request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(body.clone())
        };
        match self.send(|| request(idempotency_key)).await? {
            Reply::StoredFailure(_) if twice == Twice::Harmless => {
                let key = Uuid::new_v4().to_string();
                self.send(|| request(&key)).await?.answer()
            }
            reply => reply.answer(),
        }
    }

    async fn send(&self, request: impl Fn() -> RequestBuilder) -> Result<Reply, Error> {
        let mut waits = WAITS.into_iter();
        loop {
            drop(self.pause.read().await);
            let request = request().bearer_auth(self.key.expose());
            let (status, headers, body) =
                http::send(request.header("Stripe-Version", VERSION), "Stripe").await?;
            let error = &body["error"];
            let is_limited = status == 429 || error["code"] == "rate_limit";
            if status == 200 {
                return Ok(Reply::Result(Ok(body)));
            }
            if matches!(status.as_u16(), 400 | 402 | 404)
                && !is_limited
                && error.is_object()
                && error["type"] != "idempotency_error"
            {
                return Ok(Reply::Result(Err(reason(error))));
            }
            // Stripe's message can repeat part of the key.
            let failure = Error::unavailable(format!("Stripe answered {status}"));
            if headers.get("idempotent-replayed").is_some_and(|value| value == "true") {
                return Ok(Reply::StoredFailure(failure));
            }
            let Some(usual) = waits.next().filter(|_| is_limited) else { return Err(failure) };
            let named = headers.get(RETRY_AFTER).and_then(|wait| wait.to_str().ok()?.parse().ok());
            // If the lock is taken, another call has begun the pause.
            if let Ok(_paused) = self.pause.try_write() {
                let seconds = named.unwrap_or(usual).min(LONGEST_WAIT);
                tokio::time::sleep(Duration::from_secs(seconds)).await;
            }
        }
    }
}

pub(super) fn known(answer: ApiResult) -> Result<Value, Error> {
    answer.map_err(|code| Error::unavailable(format!("Stripe refused to show an object: {code}")))
}

/// The bank's reason for an error if the payer may know it, or else Stripe's.
pub(super) fn reason(error: &Value) -> String {
    let word = |name: &str| error[name].as_str().filter(|word| is_name(word));
    let banks = word("decline_code").filter(|code| !UNTOLD.contains(code));
    banks.or(word("code")).unwrap_or("refused").to_owned()
}

pub(super) fn is_name(text: &str) -> bool {
    (1..=255).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
}
