//! One payment for many requests.

use std::time::Duration;

use ack_axum::client::{Client, ClientErrorKind};
use ack_axum::{AckPayLayer, Code, Error};
use futures_util::future::{join, join_all};
use serde_json::json;

use super::kit::{Fate, Fault, Shop, abandon, get, payment_id, resigned, status, url};

const HOUR: Duration = Duration::from_secs(3600);

fn with_uses(s: &Shop, uses: u32) -> Client {
    s.client(s.selling(s.price().uses(uses).unwrap(), payment_id))
}

fn with_period(s: &Shop) -> Client {
    s.client(s.selling(s.price().period(HOUR).unwrap(), payment_id))
}

#[tokio::test]
async fn a_pass_is_used_until_it_runs_out_and_only_for_its_resource() {
    let s = Shop::new();
    let client = with_uses(&s, 3);
    for (path, payments) in [("/a", 1), ("/a", 1), ("/b", 2), ("/a", 2), ("/a", 3), ("/b", 3)] {
        let response = get(&client, path).await.unwrap();
        assert!(response.status() == 200 && response.purchase().is_some());
        assert_eq!(s.purse.payments(), payments);
    }
}

#[tokio::test]
async fn a_period_is_used_until_it_ends() {
    let s = Shop::new();
    let client = with_period(&s);
    for (wait, payments) in [(0, 1), (3599, 1), (2, 2), (3 * 86_400, 3)] {
        s.wait(wait);
        assert_eq!((status(&client, "/a").await, s.purse.payments()), (200, payments));
    }
}

#[tokio::test]
async fn calls_made_at_once_buy_no_more_passes_than_they_need() {
    for (uses, payments) in [(100, 1), (4, 3)] {
        let s = Shop::new();
        let client = with_uses(&s, uses);
        assert_eq!(join_all((0..12).map(|_| status(&client, "/a"))).await, [200; 12]);
        assert_eq!(s.purse.payments(), payments);
    }
}

#[tokio::test(start_paused = true)]
async fn when_the_buyer_gives_up_those_who_wait_finish_its_payment() {
    let s = Shop::new();
    let client = with_period(&s);
    s.purse.then(Fate::Hang);
    let others = async {
        tokio::time::sleep(Duration::from_millis(1)).await;
        join_all((0..5).map(|_| status(&client, "/a"))).await
    };
    assert_eq!(join(abandon(get(&client, "/a")), others).await.1, [200; 5]);
    assert_eq!(s.purse.payments(), 1);
}

#[tokio::test]
async fn a_pass_outlasts_a_failed_call() {
    let s = Shop::new();
    let client = with_period(&s);
    assert_eq!(status(&client, "/a").await, 200);
    s.wire.then(Fault::LoseRequest);
    assert!(get(&client, "/a").await.unwrap_err().receipt().is_some());
    assert_eq!((status(&client, "/a").await, s.purse.payments()), (200, 1));
}

#[tokio::test]
async fn lost_answers_take_no_more_uses_of_a_pass() {
    let s = Shop::new();
    let client = with_uses(&s, 2);
    for runs in [1, 2] {
        for _ in 0..2 {
            s.wire.then(Fault::LoseResponse);
            get(&client, "/a").await.unwrap_err();
        }
        assert_eq!((status(&client, "/a").await, s.purse.payments(), s.runs()), (200, 1, runs));
    }
}

#[tokio::test]
async fn a_failure_that_is_not_the_sellers_takes_no_more_uses_of_a_pass() {
    for code in [429, 500, 503] {
        let s = Shop::new();
        let client = with_uses(&s, 2);
        assert_eq!(status(&client, "/a").await, 200);
        s.wire.then(Fault::Gateway(code));
        assert_eq!([status(&client, "/a").await, status(&client, "/a").await], [code, 200]);
        assert_eq!((s.purse.payments(), s.runs()), (1, 2));
    }
}

#[tokio::test]
async fn a_use_that_went_unanswered_is_followed_by_another_only_on_the_word() {
    let s = Shop::new();
    let pay = AckPayLayer::new(&s.server, s.price().uses(9).unwrap()).without_kept_answers();
    let client = s.client(s.app(payment_id).layer(pay).layer(s.id()));
    let call = || client.post(url("/a"));
    call().send().await.unwrap();
    s.wire.then(Fault::LoseResponse);
    call().send().await.unwrap_err();
    for _ in 0..2 {
        let error = call().send().await.unwrap().error_for_status().await.unwrap_err();
        assert_eq!((error.code(), error.needs_pay_again()), (Some(Code::SaleUnanswered), true));
    }
    assert_eq!(call().pay_again().send().await.unwrap().status(), 200);
    assert_eq!((s.purse.payments(), s.runs()), (1, 3));
}

#[tokio::test]
async fn a_pass_that_is_never_honoured_is_bought_once() {
    for terms in [json!({"uses": 2}), json!({"uses": null, "period": 1})] {
        let s = Shop::new();
        let call = crate::server::kit::Call::get("/a").signed(&s.alice);
        let offer = call.send(&s.stall()).await.text;
        let offer = resigned(offer, "/paymentRequestToken", &s.seller, &json!({"ack": terms}));
        let client = s.client(s.app(async move || (http::StatusCode::PAYMENT_REQUIRED, offer)));
        for _ in 0..5 {
            assert_eq!(get(&client, "/a").await.unwrap_err().kind(), ClientErrorKind::NotHonoured);
            s.wait(10);
        }
        assert_eq!(s.purse.payments(), 1);
    }
}

#[tokio::test]
async fn a_pass_that_the_server_disowns_is_given_up() {
    let s = Shop::new();
    let client = with_period(&s);
    assert_eq!(status(&client, "/a").await, 200);
    s.wire.rewrite(|head, _| {
        head.status = http::StatusCode::FORBIDDEN;
        head.headers.remove("ack-use");
        json!({"code": "receipt_revoked"}).to_string()
    });
    assert_eq!(status(&client, "/a").await, 403);
    s.wire.rewrite(|_, text| text);
    assert_eq!((status(&client, "/a").await, s.purse.payments()), (200, 2));
}

#[tokio::test]
async fn a_refusal_that_the_handler_passes_on_does_not_cost_the_pass() {
    let s = Shop::new();
    let resell = async |headers: http::HeaderMap| match headers.contains_key("fail") {
        true => (http::StatusCode::FORBIDDEN, r#"{"code":"receipt_revoked"}"#),
        false => (http::StatusCode::OK, "resold"),
    };
    let client = s.client(s.selling(s.price().uses(9).unwrap(), resell));
    assert_eq!(status(&client, "/a").await, 200);
    assert_eq!(client.get(url("/a")).header("fail", "1").send().await.unwrap().status(), 403);
    assert_eq!((status(&client, "/a").await, s.purse.payments()), (200, 1));
}

#[tokio::test]
async fn each_variant_has_its_own_pass() {
    let s = Shop::new();
    let price = s.price().period(HOUR).unwrap();
    let pay = AckPayLayer::dynamic(&s.server, move |request| {
        let price = price.clone().variant(request.headers()["tier"].to_str().unwrap());
        async { Ok::<_, Error>(price) }
    });
    let client = s.client(s.app(payment_id).layer(pay).layer(s.id()));
    for tier in ["gold", "tin", "gold", "tin"] {
        assert_eq!(client.get(url("/a")).header("tier", tier).send().await.unwrap().status(), 200);
    }
    assert_eq!(s.purse.payments(), 2);
}

#[tokio::test]
async fn a_pass_for_a_set_of_routes_serves_all_of_them_at_its_origin() {
    let s = Shop::new();
    let client = s.client(s.selling(s.price().period(HOUR).unwrap().covers("all"), payment_id));
    assert_eq!(join_all(["/a", "/b?c=d", "/a"].map(|path| status(&client, path))).await, [200; 3]);
    assert_eq!(client.post(url("/e")).body("f").send().await.unwrap().status(), 200);
    assert_eq!(s.purse.payments(), 1);
    s.wait(3601);
    assert_eq!((status(&client, "/b").await, s.purse.payments()), (200, 2));
}
