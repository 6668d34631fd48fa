//! The operators' page and API.

#[cfg(all(feature = "evm", feature = "stripe"))]
mod browser;
mod decisions;
mod lists;
mod login;
mod page;
mod reports;

use ack_services::Services;
use serde_json::{Value, json};

use crate::support::http;
use crate::support::world::{OPERATOR_KEY, World, read, settings, text};

/// The key of the operator `audit`.
const COLLEAGUE_KEY: &str = "fedcba9876543210fedcba9876543210";

fn with_colleague() -> Value {
    let mut settings = settings();
    settings["payments"]["operators"] =
        json!([{"name": "treasury", "key": OPERATOR_KEY}, {"name": "audit", "key": COLLEAGUE_KEY}]);
    settings
}

async fn two_operators() -> (World, Services) {
    let world = World::new().await;
    let services = world.start(with_colleague()).await;
    (world, services)
}

pub(crate) async fn api(world: &World, path: &str) -> (u16, Value) {
    read(http().get(world.url(&format!("/operator/api{path}"))).bearer_auth(OPERATOR_KEY)).await
}

/// The ids of a list's payments.
pub(crate) async fn listed(world: &World, query: &str) -> Vec<Value> {
    let (status, page) = api(world, &format!("/payments?{query}")).await;
    assert_eq!(status, 200, "{query}: {page}");
    page["payments"].as_array().unwrap().iter().map(|payment| payment["id"].clone()).collect()
}

fn page_of(payment: &Value) -> String {
    format!("/operator/payments/{}", text(&payment["id"]))
}

async fn submit(
    world: &World,
    path: &str,
    headers: &[(&str, &str)],
    form: &str,
) -> reqwest::Response {
    let request =
        http().post(world.url(path)).header("content-type", "application/x-www-form-urlencoded");
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    request.body(form.to_owned()).send().await.unwrap()
}

fn location(response: &reqwest::Response) -> &str {
    response.headers().get("location").map_or("", |to| to.to_str().unwrap())
}

/// One tab of a browser: the cookie that it got, and the token of its forms.
struct Tab {
    cookie: String,
    token: String,
}

impl Tab {
    async fn log_in(world: &World) -> Self {
        Self::log_in_with(world, "", &format!("name=Treasury&key={OPERATOR_KEY}")).await
    }

    async fn log_in_with(world: &World, cookie: &str, form: &str) -> Self {
        let response = submit(world, "/operator/login", &[("cookie", cookie)], form).await;
        let (cookie, attributes) =
            response.headers()["set-cookie"].to_str().unwrap().split_once(';').unwrap();
        assert!(attributes.contains("HttpOnly; SameSite=Strict"));
        let mut tab = Self { cookie: cookie.to_owned(), token: String::new() };
        let page = tab.view(world, "/operator").await.unwrap();
        tab.token = page.split_once(r#"name="token" value=""#).unwrap().1[..64].to_owned();
        tab
    }

    async fn get(&self, world: &World, path: &str) -> reqwest::Response {
        let response =
            http().get(world.url(path)).header("cookie", &self.cookie).send().await.unwrap();
        let policy = response.headers()["content-security-policy"].to_str().unwrap();
        assert!(policy.contains("frame-ancestors 'none'"));
        response
    }

    /// The page, or `None` if the browser is sent to the login.
    async fn view(&self, world: &World, path: &str) -> Option<String> {
        let response = self.get(world, path).await;
        let is_sent_away = location(&response).starts_with("/operator/login");
        Some(response.text().await.unwrap()).filter(|_| !is_sent_away)
    }

    /// Sends a form of the payment's page.
    async fn decide(&self, world: &World, payment: &Value, form: &str) -> (u16, String) {
        let form = format!("token={}&{form}", self.token);
        let response = submit(world, &page_of(payment), &[("cookie", &self.cookie)], &form).await;
        (response.status().as_u16(), response.text().await.unwrap())
    }
}

async fn shown(world: &World, payment: &Value) -> Value {
    api(world, &format!("/payments/{}", text(&payment["id"]))).await.1
}
