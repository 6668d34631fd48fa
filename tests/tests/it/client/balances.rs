//! A client that tops a balance up by itself, and watches what is taken from it.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use ack_axum::client::{Client, ClientErrorKind as Kind};
use ack_axum::{AckMeterLayer, Charge, Meter, Rate};
use axum::Router;
use axum::handler::Handler;
use futures_util::future::join_all;
use http::StatusCode;

use super::kit::{Fault, Shop, get, per_day, status, url};
use crate::server::kit::unique;

/// A word costs a cent, a call two words at most, and a top-up ten.
fn metered<T: 'static>(s: &Shop, handler: impl Handler<T, ()>) -> Router {
    s.app(handler).layer(by_the_word(s, 2, "0.10 USD")).layer(s.id())
}

fn by_the_word(s: &Shop, at_most: u64, top_up: &str) -> AckMeterLayer {
    let rate = Rate::per(1, "word", "0.01 USD").unwrap().at_most(at_most);
    AckMeterLayer::new(&s.server, rate.top_up(top_up, &s.receipts.did).unwrap()).unwrap()
}

async fn two_words(meter: Meter) -> String {
    meter.add(2);
    unique()
}

async fn stream_of_two(meter: Meter) -> impl axum::response::IntoResponse {
    meter.add(2);
    let events = futures_util::stream::iter([Ok::<_, Infallible>("data: a\n\n")]);
    ([("content-type", "text/event-stream")], axum::body::Body::from_stream(events))
}

async fn left(client: &Client) -> String {
    client.get(url("/a")).statement().await.unwrap().balance().to_string()
}

#[tokio::test]
async fn it_tops_up_when_it_must_and_within_the_budget() {
    let s = Shop::new();
    let client = s.client_with(metered(&s, two_words), per_day("0.20 USD"));
    for call in 0..10 {
        let standing = get(&client, &format!("/{call}")).await.unwrap().balance().unwrap();
        assert_eq!(standing.charge().unwrap().to_string(), "0.02 USD");
        assert_eq!(s.purse.payments(), 1 + call / 5);
    }
    assert_eq!(get(&client, "/a").await.unwrap_err().kind(), Kind::OverBudget);
    assert_eq!(
        (left(&client).await.as_str(), s.wire.headers("ack-receipt").len()),
        ("0.00 USD", 2)
    );
}

#[tokio::test(start_paused = true)]
async fn calls_made_at_once_top_up_between_them() {
    for (calls, payments) in [(5, 1), (12, 3)] {
        let s = Shop::new();
        let client = s.client(metered(&s, two_words));
        assert!(
            join_all((0..calls).map(|_| status(&client, "/a"))).await.iter().all(|it| *it == 200)
        );
        assert_eq!((s.purse.payments(), s.runs()), (payments, calls));
    }
}

#[tokio::test]
async fn a_call_whose_answer_was_lost_is_charged_once() {
    let s = Shop::new();
    let app = metered(&s, two_words);
    let call = async || s.client(app.clone()).post(url("/a")).send().await;
    for runs in [1, 2] {
        s.wire.then(Fault::LoseResponse);
        call().await.unwrap_err();
        assert_eq!((call().await.unwrap().status().as_u16(), s.runs()), (200, runs));
    }
    assert_eq!((left(&s.client(app)).await.as_str(), s.purse.payments()), ("0.06 USD", 1));
}

#[tokio::test]
async fn a_failure_that_is_not_the_sellers_does_not_make_a_call_a_new_one() {
    for (path, faults) in [
        ("/a", &[Fault::Gateway(429)][..]),
        ("/b", &[Fault::Gateway(503)]),
        ("/b", &[Fault::LoseResponse, Fault::Gateway(429)]),
    ] {
        let s = Shop::new();
        let client = s.client(metered(&s, two_words));
        assert_eq!(status(&client, "/a").await, 200);
        for fault in faults {
            s.wire.then(*fault);
            assert!(!get(&client, path).await.is_ok_and(|response| response.status() == 200));
        }
        assert_eq!((status(&client, path).await, s.runs()), (200, 2));
        assert_eq!(left(&client).await, "0.06 USD");
    }
}

#[tokio::test]
async fn a_seller_that_credits_top_ups_and_serves_nothing_is_not_paid_without_end() {
    let s = Shop::new();
    let client = s.client(never_shown_a_receipt(&s));
    s.wire.rewrite(|head, text| {
        head.headers.insert("ack-use", "spent".parse().unwrap());
        text
    });
    let errors = [get(&client, "/a").await.unwrap_err(), get(&client, "/b").await.unwrap_err()];
    assert_eq!(errors.each_ref().map(|it| it.kind()), [Kind::NotHonoured, Kind::OverBudget]);
    assert!(errors.iter().all(|it| it.needs_pay_again()), "{errors:?}");
    assert_eq!(s.purse.payments(), 3);
}

#[tokio::test]
async fn a_key_that_the_seller_knows_for_another_request_is_replaced_on_the_word() {
    let s = Shop::new();
    let client = s.client(metered(&s, two_words));
    assert_eq!(status(&client, "/a").await, 200);
    s.wire.rewrite(|head, _| {
        head.status = StatusCode::UNPROCESSABLE_ENTITY;
        head.headers.clear();
        r#"{"code":"idempotency_key_reused"}"#.to_owned()
    });
    let error = get(&client, "/a").await.unwrap().error_for_status().await.unwrap_err();
    assert!(error.needs_pay_again(), "{error}");
    client.get(url("/a")).pay_again().send().await.unwrap();
    let keys = s.wire.headers("idempotency-key");
    assert!(keys.len() == 4 && keys[1] == keys[2] && keys[2] != keys[3], "{keys:?}");
}

#[tokio::test]
async fn a_stream_tells_its_charge_at_its_end() {
    let s = Shop::new();
    let mut response = get(&s.client(metered(&s, stream_of_two)), "/a").await.unwrap();
    assert_eq!(response.balance().unwrap().charge(), None);
    while response.chunk().await.unwrap().is_some() {}
    assert_eq!(response.balance().unwrap().charge().unwrap().to_string(), "0.02 USD");
}

#[tokio::test]
async fn trailers_are_asked_for_from_the_first_top_up_on() {
    let s = Shop::new();
    let client = s.client(metered(&s, two_words));
    assert_eq!([status(&client, "/a").await, status(&client, "/b").await], [200; 2]);
    assert_eq!(s.wire.headers("te"), ["trailers"; 2]);
}

#[tokio::test]
async fn a_seller_that_takes_more_than_its_ceiling_is_not_called_again_without_the_word() {
    for streams in [false, true] {
        let s = Shop::new();
        let client =
            s.client(if streams { metered(&s, stream_of_two) } else { metered(&s, two_words) });
        let call = async || get(&client, "/a").await?.bytes().await;
        call().await.unwrap();
        s.wire.rewrite(|head, text| {
            let raise = |text: &str| text.replace(r#"charge="0.02""#, r#"charge="0.021""#);
            let standing = raise(head.headers["ack-balance"].to_str().unwrap());
            head.headers.insert("ack-balance", standing.parse().unwrap());
            raise(&text)
        });
        call().await.unwrap();
        let error = call().await.unwrap_err();
        assert!(error.needs_pay_again() && error.to_string().contains("0.021 USD"), "{error}");
        assert_eq!((error.kind(), s.runs()), (Kind::OverBudget, 2));
        assert_eq!(client.get(url("/a")).pay_again().send().await.unwrap().status(), 200);
    }
}

#[tokio::test]
async fn a_route_that_was_never_quoted_is_held_to_the_highest_ceiling_of_its_balance() {
    let s = Shop::new();
    let four_words = async |meter: Meter| meter.add(4);
    let dear = axum::routing::get(four_words).layer(by_the_word(&s, 4, "0.20 USD"));
    let app = s.app(two_words).layer(by_the_word(&s, 2, "0.20 USD")).route("/dear", dear);
    let client = s.client(app.layer(s.id()));
    for path in ["/a", "/dear", "/dear"] {
        assert_eq!(status(&client, path).await, 200);
    }
    s.wire.rewrite(|head, text| {
        let standing =
            r#"name="default", currency="USD", charge="0.05", balance="1", reserved="0""#;
        head.headers.insert("ack-balance", standing.parse().unwrap());
        text
    });
    assert_eq!(status(&client, "/b").await, 200);
    for path in ["/b", "/c"] {
        let error = get(&client, path).await.unwrap_err();
        assert!(error.needs_pay_again() && error.to_string().contains("most 0.04 USD"), "{error}");
    }
}

#[tokio::test]
async fn a_lost_call_whose_repeat_needs_a_top_up_is_charged_once() {
    for is_lost_with_the_top_up in [false, true] {
        let s = Shop::new();
        let layer = by_the_word(&s, 2, "0.04 USD").without_kept_answers();
        let client = s.client(s.app(two_words).layer(layer).layer(s.id()));
        for is_lost in [is_lost_with_the_top_up, !is_lost_with_the_top_up] {
            if is_lost {
                s.wire.then(Fault::LoseResponse);
            }
            assert_eq!(get(&client, if is_lost { "/lost" } else { "/a" }).await.is_err(), is_lost);
        }
        assert_eq!((status(&client, "/lost").await, s.purse.payments()), (200, 2));
        assert_eq!(left(&client).await, "0.04 USD");
    }
}

#[tokio::test(start_paused = true)]
async fn a_lost_call_whose_second_run_fails_is_charged_once() {
    for calls_before in [0, 1] {
        let (s, runs) = (Shop::new(), Arc::new(AtomicU32::new(0)));
        let handler = async move |meter: Meter| {
            meter.add(2);
            let fails = runs.fetch_add(1, Ordering::SeqCst) == calls_before + 1;
            if fails { StatusCode::INTERNAL_SERVER_ERROR } else { StatusCode::OK }
        };
        let layer = by_the_word(&s, 2, "0.10 USD").without_kept_answers();
        let client = s.patient(s.app(handler).layer(layer).layer(s.id()));
        for _ in 0..calls_before {
            assert_eq!(status(&client, "/a").await, 200);
        }
        s.wire.then(Fault::LoseResponse);
        assert_eq!([status(&client, "/a").await, status(&client, "/a").await], [500, 200]);
        assert_eq!(left(&client).await, ["0.08 USD", "0.06 USD"][calls_before as usize]);
    }
}

#[tokio::test]
async fn a_failure_that_was_charged_for_ends_its_call_when_it_is_given_again() {
    let s = Shop::new();
    let failing =
        async |meter: Meter| (StatusCode::BAD_GATEWAY, Charge::Keep, two_words(meter).await);
    let client = s.client(metered(&s, failing));
    for runs in [1, 1, 2] {
        assert_eq!((status(&client, "/a").await, s.runs()), (502, runs));
    }
}

fn never_shown_a_receipt(s: &Shop) -> Router {
    let gateway = tower::util::MapRequestLayer::new(|mut request: axum::extract::Request| {
        request.headers_mut().remove("ack-receipt");
        request
    });
    let rate = Rate::per_call("0.01 USD").unwrap().top_up("0.10 USD", &s.receipts.did).unwrap();
    let app = s.app(async || "served").layer(AckMeterLayer::new(&s.server, rate).unwrap());
    app.layer(gateway).layer(s.id())
}

#[tokio::test]
async fn a_top_up_that_never_arrives_is_paid_once() {
    let s = Shop::new();
    let client = s.client(never_shown_a_receipt(&s));
    for path in ["/a", "/a", "/b"] {
        assert_eq!(get(&client, path).await.unwrap_err().kind(), Kind::NotHonoured);
    }
    assert_eq!(s.purse.payments(), 1);
}
