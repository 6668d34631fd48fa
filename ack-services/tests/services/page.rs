//! The operators' page.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::http;
use crate::support::world::{OPERATOR_KEY, World, settings, text};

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

/// The page, or `None` if the browser is sent to the login.
async fn view(world: &World, path: &str, cookie: &str) -> Option<String> {
    let response = http().get(world.url(path)).header("cookie", cookie).send().await.unwrap();
    assert!(
        response.headers()["content-security-policy"]
            .to_str()
            .unwrap()
            .contains("frame-ancestors 'none'")
    );
    let is_sent_away = response.headers().get("location").is_some_and(|to| to == "/operator/login");
    Some(response.text().await.unwrap()).filter(|_| !is_sent_away)
}

/// The cookie, and the token of its forms.
async fn log_in(world: &World) -> (String, String) {
    let response =
        submit(world, "/operator/login", &[], &format!("name=Treasury&key={OPERATOR_KEY}")).await;
    let (cookie, attributes) =
        response.headers()["set-cookie"].to_str().unwrap().split_once(';').unwrap();
    assert!(attributes.contains("HttpOnly; SameSite=Strict"));
    let page = view(world, "/operator", cookie).await.unwrap();
    (cookie.to_owned(), page.split_once(r#"name="token" value=""#).unwrap().1[..64].to_owned())
}

#[tokio::test]
async fn a_decision_needs_a_login_and_that_sessions_form() {
    let (world, _services) = World::running().await;
    let held = world.pay("11 USD").await;
    let (path, api) =
        (format!("/operator/payments/{}", text(&held["id"])), format!("/{}", text(&held["id"])));
    for form in ["name=treasury&key=wrong".to_owned(), format!("name=other&key={OPERATOR_KEY}")] {
        assert_eq!(submit(&world, "/operator/login", &[], &form).await.status(), 403);
    }
    for path in ["/operator", &path] {
        assert_eq!(view(&world, path, "ack_operator=guess").await, None);
    }
    let ((cookie, token), (_, other_token)) = (log_in(&world).await, log_in(&world).await);
    let (good, cookie) = (format!("action=deny&token={token}"), ("cookie", &*cookie));
    for (headers, form, status) in [
        (vec![], &*good, 303),
        (vec![cookie], "action=deny", 403),
        (vec![cookie], &format!("action=deny&token={other_token}"), 403),
        (vec![cookie, ("sec-fetch-site", "same-site")], &good, 403),
    ] {
        assert_eq!(submit(&world, &path, &headers, form).await.status(), status);
        assert_eq!(world.operate(&api, &Value::Null).await.1["state"], "held");
    }
    assert_eq!(submit(&world, &path, &[cookie], &good).await.status(), 303);
    assert_eq!(world.operate(&api, &Value::Null).await.1["history"][1]["by"], "treasury");
    assert_eq!(submit(&world, &path, &[cookie], &good).await.status(), 409);
}

#[tokio::test]
async fn a_session_ends_with_a_logout_its_time_or_its_key() {
    let (world, _services) = World::running().await;
    let (cookie, token) = log_in(&world).await;
    submit(&world, "/operator/logout", &[("cookie", &cookie)], "").await;
    view(&world, "/operator", &cookie).await.unwrap();
    submit(&world, "/operator/logout", &[("cookie", &cookie)], &format!("token={token}")).await;
    assert_eq!(view(&world, "/operator", &cookie).await, None);

    let (cookie, _) = log_in(&world).await;
    world.clock.advance(Duration::from_secs(8 * 3600));
    assert_eq!(view(&world, "/operator", &cookie).await, None);

    let (cookie, _) = log_in(&world).await;
    let mut settings = settings();
    world.start(settings.clone()).await;
    view(&world, "/operator", &cookie).await.unwrap();
    settings["payments"]["operators"][0]["key"] = json!(OPERATOR_KEY.to_uppercase());
    world.start(settings).await;
    assert_eq!(view(&world, "/operator", &cookie).await, None);
}

#[tokio::test]
async fn strangers_words_stay_text() {
    let (world, _services) = World::running().await;
    let words = "<i>\u{202e}\0\"'&";
    let request =
        world.request(world.option("11 USD")).with_description(words).with_reference(words);
    let held = world.outcome(&world.order_for(&request).await).await;
    let ((cookie, _), id) = (log_in(&world).await, text(&held["id"]));
    world.operate(&format!("/{id}/deny"), &json!({"note": words})).await;
    for (path, count) in
        [("/operator?list=all".to_owned(), 1), (format!("/operator/payments/{id}"), 3)]
    {
        let page = view(&world, &path, &cookie).await.unwrap();
        assert_eq!(page.matches("&lt;i&gt;").count(), count);
        assert!(!page.contains("<i>") && !page.contains('\u{202e}'));
    }
}
