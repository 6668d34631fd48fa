use std::time::Duration;

use serde_json::json;

use super::{COLLEAGUE_KEY, Tab, location, page_of, shown, submit, two_operators};
use crate::support::world::{OPERATOR_KEY, World, settings};

fn guess() -> Tab {
    Tab { cookie: "ack_operator=guess".into(), token: String::new() }
}

#[tokio::test]
async fn a_decision_needs_a_login_and_that_sessions_form() {
    let (world, _services) = World::running().await;
    let held = world.pay("11 USD").await;
    let path = page_of(&held);
    for form in ["name=treasury&key=wrong".to_owned(), format!("name=other&key={OPERATOR_KEY}")] {
        assert_eq!(submit(&world, "/operator/login", &[], &form).await.status(), 403);
    }
    for path in ["/operator", &path, "/operator/totals", "/operator/accounts", "/operator/export"] {
        assert_eq!(guess().view(&world, path).await, None);
    }
    let (tab, other) = (Tab::log_in(&world).await, Tab::log_in(&world).await);
    let (good, cookie) = (format!("action=deny&token={}", tab.token), ("cookie", &*tab.cookie));
    for (headers, form, status) in [
        (vec![], &*good, 303),
        (vec![cookie], "action=deny", 403),
        (vec![cookie], &format!("action=deny&token={}", other.token), 403),
        (vec![cookie, ("sec-fetch-site", "same-site")], &good, 403),
    ] {
        assert_eq!(submit(&world, &path, &headers, form).await.status(), status);
        assert_eq!(shown(&world, &held).await["state"], "held");
    }
    assert_eq!(submit(&world, &path, &[cookie], &good).await.status(), 303);
    assert_eq!(shown(&world, &held).await["history"][1]["by"], "treasury");
}

#[tokio::test]
async fn a_session_ends_with_a_logout_its_time_or_its_key() {
    let (world, _services) = World::running().await;
    let tab = Tab::log_in(&world).await;
    let cookie = ("cookie", &*tab.cookie);
    submit(&world, "/operator/logout", &[cookie, ("sec-fetch-site", "same-site")], "").await;
    tab.view(&world, "/operator").await.unwrap();
    submit(&world, "/operator/logout", &[cookie], "token=of-an-older-tab").await;
    assert_eq!(tab.view(&world, "/operator").await, None);

    let tab = Tab::log_in(&world).await;
    world.clock.advance(Duration::from_secs(8 * 3600));
    assert_eq!(tab.view(&world, "/operator").await, None);

    let tab = Tab::log_in(&world).await;
    let mut settings = settings();
    world.start(settings.clone()).await;
    tab.view(&world, "/operator").await.unwrap();
    settings["payments"]["operators"][0]["key"] = json!(OPERATOR_KEY.to_uppercase());
    world.start(settings).await;
    assert_eq!(tab.view(&world, "/operator").await, None);
}

#[tokio::test]
async fn a_browser_has_one_session_however_many_tabs_log_in() {
    let (world, _services) = two_operators().await;
    let first = Tab::log_in(&world).await;
    world.clock.advance(Duration::from_secs(7 * 3600));
    let second =
        Tab::log_in_with(&world, &first.cookie, &format!("name=treasury&key={OPERATOR_KEY}")).await;
    assert_eq!((&first.cookie, &first.token), (&second.cookie, &second.token));
    world.clock.advance(Duration::from_secs(7 * 3600));
    first.view(&world, "/operator").await.unwrap();

    let colleague =
        Tab::log_in_with(&world, &first.cookie, &format!("name=audit&key={COLLEAGUE_KEY}")).await;
    assert_ne!(colleague.cookie, first.cookie);
    assert_eq!(first.view(&world, "/operator").await, None);
}

#[tokio::test]
async fn a_login_leads_back_to_the_payment_and_the_note_but_to_no_other_site() {
    let (world, _services) = World::running().await;
    let path = page_of(&world.pay("11 USD").await);
    let log_in = async |next: &str| {
        let form = format!("name=treasury&key={OPERATOR_KEY}&{next}");
        location(&submit(&world, "/operator/login", &[], &form).await).to_owned()
    };
    let next_of =
        |response| location(&response).strip_prefix("/operator/login?").unwrap().to_owned();
    assert_eq!(log_in(&next_of(guess().get(&world, &path).await)).await, path);

    let too_late = submit(&world, &path, &[], "action=deny&note=Not+ordered").await;
    let back = log_in(&next_of(too_late)).await;
    let page = Tab::log_in(&world).await.view(&world, &back).await.unwrap();
    assert!(page.contains("Not ordered</textarea>"), "{page}");

    for next in ["next=https://elsewhere.example", "next=@elsewhere.example", "next=/%0D%0Ax:y"] {
        assert_eq!(log_in(next).await, "/operator");
    }
}

#[tokio::test]
async fn guesses_at_the_page_and_the_api_are_slowed_together() {
    use tower::ServiceExt;
    let (world, services) = World::running().await;
    let (tab, form) = (Tab::log_in(&world).await, "name=treasury&key=wrong");
    tokio::time::pause();
    for _ in 0..10 {
        assert_eq!(submit(&world, "/operator/login", &[], form).await.status(), 403);
    }
    assert_eq!(submit(&world, "/operator/login", &[], form).await.status(), 429);
    let guess =
        axum::http::Request::get("/operator/api/payments").header("authorization", "Bearer a");
    let answer = services.router().oneshot(guess.body(axum::body::Body::empty()).unwrap()).await;
    assert_eq!(answer.unwrap().status(), 429);
    tokio::time::resume();
    tab.view(&world, "/operator").await.unwrap();
}
