//! Stripe's HTTP conventions.

use ack_axum::proto::Money;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, RequestBuilder};
use serde_json::Value;
use url::{Url, form_urlencoded};

use crate::rail::http;
use crate::{Error, Secret};

/// Without it the account's own version applies, which its owner can change at any time.
const VERSION: &str = "2024-06-20";

#[derive(Debug)]
pub(super) struct Api {
    client: Client,
    base: Url,
    key: Secret,
}

/// The object, or the code with which Stripe refused. Any other failure is an outer `Err`.
pub(super) type Answer = Result<Value, String>;

impl Api {
    pub(super) fn new(base: Option<&str>, key: Secret) -> Result<Self, Error> {
        let base = http::endpoint(base.unwrap_or("https://api.stripe.com"), "api")?;
        Ok(Self { client: http::client()?, base, key })
    }

    fn url(&self, path: &[&str]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("v1").extend(path);
        }
        url
    }

    pub(super) async fn get(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Answer, Error> {
        let mut url = self.url(path);
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        self.send(self.client.get(url)).await
    }

    /// Stripe answers a repeated `idempotency_key` with its first answer, for a day.
    pub(super) async fn post(
        &self,
        path: &[&str],
        idempotency_key: &str,
        form: &[(&str, &str)],
    ) -> Result<Answer, Error> {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let request = self.client.post(self.url(path)).header("Idempotency-Key", idempotency_key);
        self.send(request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(body))
            .await
    }

    async fn send(&self, request: RequestBuilder) -> Result<Answer, Error> {
        let request = request.bearer_auth(self.key.expose()).header("Stripe-Version", VERSION);
        let (status, body) = http::send(request, "Stripe").await?;
        match status.as_u16() {
            200 => Ok(Ok(body)),
            400 | 402 | 404
                if body["error"].is_object() && body["error"]["type"] != "idempotency_error" =>
            {
                Ok(Err(code(&body["error"])))
            }
            // Stripe's message can repeat part of the key.
            _ => Err(Error::unavailable(format!("Stripe answered {status}"))),
        }
    }
}

pub(super) fn code(error: &Value) -> String {
    error["code"].as_str().filter(|code| is_name(code)).unwrap_or("refused").to_owned()
}

pub(super) fn is_name(text: &str) -> bool {
    (1..=255).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
}

/// The amount in Stripe's unit, for the currencies where that unit is beyond doubt.
pub(super) fn minor_units(money: &Money) -> Option<u64> {
    let decimals = match money.currency() {
        "CLP" | "JPY" | "KRW" | "VND" => 0,
        "AED" | "AUD" | "BRL" | "CAD" | "CHF" | "CNY" | "CZK" | "DKK" | "EUR" | "GBP" | "HKD"
        | "ILS" | "INR" | "MXN" | "NOK" | "NZD" | "PLN" | "SEK" | "SGD" | "TRY" | "USD" | "ZAR" => {
            2
        }
        _ => return None,
    };
    money.rescale(decimals)?.subunits().try_into().ok()
}
