//! What a stream costs, and how it ends.

use std::io;
use std::time::Duration;

use ack_axum::books::Kind;
use ack_axum::proto::Standing;
use ack_axum::{Code, Meter, Rate, VerifiedMessage};
use axum::body::Body;
use futures_util::{StreamExt, stream};
use http_body_util::BodyExt;
use serde_json::{Value, json};

use super::kit::{Call, Shop, Slot, event_stream, events, next_text, told, uses};

fn streams(count: u64, units: u64) -> Call {
    uses(units).header("x-events", count.to_string())
}

fn in_steps(shop: &Shop) -> Rate {
    shop.topped_up(Rate::per(1, "unit", "0.0002 USD").unwrap().at_most(1000).in_steps_of(50))
}

/// The data of each event, and the charge that the last line tells.
fn read(text: &str) -> (Vec<Value>, String) {
    let data = text.lines().filter_map(|line| line.strip_prefix("data: "));
    let standing = Standing::from_comment(text.trim_end().lines().last().unwrap()).unwrap();
    let charge = standing.unwrap().charge().unwrap().to_string();
    (data.map(|data| serde_json::from_str(data).unwrap()).collect(), charge)
}

#[tokio::test(start_paused = true)]
async fn a_stream_tells_its_charge_in_a_last_comment() {
    let shop = Shop::funded().await;
    let app = shop.selling(shop.rate(), events);
    let seen = streams(4, 25).signed(&shop.w.alice).send(&app).await;
    assert_eq!(told(&seen), (None, "0.10 USD".into()));
    assert_eq!(read(&seen.text), ((0..4).map(Value::from).collect(), "0.02 USD".into()));
    assert_eq!(shop.left().await, ["0.08 USD", "0.00 USD"]);
}

#[tokio::test(start_paused = true)]
async fn a_stream_past_its_ceiling_ends_with_an_error_event() {
    let shop = Shop::funded().await;
    let app = shop.selling(shop.rate(), events);
    let seen = streams(1000, 30).signed(&shop.w.alice).send(&app).await;
    let (data, charge) = read(&seen.text);
    assert_eq!((data.len(), charge.as_str()), (5, "0.02 USD"));
    assert_eq!(data[4]["error"]["code"], "ceiling_reached");
    assert!(seen.text.contains("event: error\n"));
}

#[tokio::test(start_paused = true)]
async fn a_stream_reserves_step_by_step_until_the_balance_runs_out() {
    let shop = Shop::funded().await;
    let app = shop.selling(in_steps(&shop), events);
    let seen = streams(20, 10).signed(&shop.w.alice).send(&app).await;
    assert_eq!(read(&seen.text), ((0..20).map(Value::from).collect(), "0.04 USD".into()));

    let (data, charge) = read(&streams(1000, 10).signed(&shop.w.alice).send(&app).await.text);
    assert_eq!((data.len(), charge.as_str()), (31, "0.06 USD"));
    assert_eq!(data[30]["error"]["code"], "balance_exhausted");
    assert_eq!(shop.left().await, ["0.00 USD", "0.00 USD"]);
}

#[tokio::test(start_paused = true)]
async fn the_error_event_never_lands_inside_one_of_the_handlers() {
    let shop = Shop::funded().await;
    let app = shop.selling(shop.rate(), async |meter: Meter| {
        let chunks = stream::iter(["data: 1\r\n\r\ndata: [2,", "3]\r\n\r\n"]).map(move |chunk| {
            meter.add(101);
            Ok::<_, io::Error>(chunk)
        });
        event_stream(Body::from_stream(chunks))
    });
    let (data, _) = read(&uses(0).signed(&shop.w.alice).send(&app).await.text);
    assert_eq!((data.len(), &data[1]["error"]["code"]), (2, &json!("ceiling_reached")));
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_hangs_up_pays_for_what_was_produced() {
    let shop = Shop::funded().await;
    let (_, mut body) = shop.open(&shop.selling(shop.rate(), events), streams(10, 10)).await;
    for n in 0..3 {
        assert_eq!(next_text(&mut body).await, format!("data: {n}\n\n"));
    }
    drop(body);
    assert_eq!(shop.left().await, ["0.094 USD", "0.00 USD"]);
}

#[tokio::test(start_paused = true)]
async fn a_long_stream_keeps_its_reservation() {
    let shop = Shop::funded().await;
    let call = streams(1, 10).header("x-stall", "1");
    let (_, mut body) = shop.open(&shop.selling(shop.rate(), events), call).await;
    next_text(&mut body).await;
    for _ in 0..20 {
        shop.w.wait(30);
        tokio::time::sleep(Duration::from_secs(30)).await;
        shop.call(uses(0)).await;
    }
    assert_eq!(shop.left().await, ["0.10 USD", "0.02 USD"]);
    drop(body);
    assert_eq!(shop.left().await, ["0.098 USD", "0.00 USD"]);
}

#[tokio::test(start_paused = true)]
async fn another_kind_of_stream_has_a_trailer_or_breaks_off() {
    let shop = Shop::funded().await;
    let app =
        shop.selling(shop.rate(), async |meter, headers| events(meter, headers).await.into_body());
    let (headers, body) = shop.open(&app, streams(3, 10)).await;
    assert_eq!(headers["trailer"], "ack-balance");
    let whole = body.collect().await.unwrap();
    let standing = Standing::from_headers(whole.trailers().unwrap()).unwrap().unwrap();
    assert_eq!(standing.charge().unwrap().to_string(), "0.006 USD");

    let (_, body) = shop.open(&app, streams(30, 10)).await;
    assert!(body.collect().await.unwrap_err().to_string().contains("ceiling_reached"));
    assert_eq!(shop.left().await, ["0.074 USD", "0.00 USD"]);
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_breaks_is_charged_only_if_it_had_begun() {
    let shop = Shop::funded().await;
    for (sent, left) in [(0, "0.10 USD"), (1, "0.098 USD")] {
        let app = shop.selling(shop.rate(), async move |meter: Meter| {
            meter.add(10);
            let events = stream::repeat_with(|| Ok("data: 1\n\n")).take(sent);
            event_stream(Body::from_stream(
                events.chain(stream::iter([Err(io::Error::other("x"))])),
            ))
        });
        assert!(shop.open(&app, uses(0)).await.1.collect().await.is_err());
        assert_eq!(shop.left().await, [left, "0.00 USD"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_json_rpc_stream_that_starts_with_an_error_is_free_and_a_cut_is_its_own_error() {
    let shop = Shop::funded().await;
    let call = Call::post("/mcp", json!({"jsonrpc": "2.0", "id": 9, "method": "x"}));
    let app = shop.selling(shop.rate(), async |meter: Meter| {
        meter.add(10);
        let error = json!({"jsonrpc": "2.0", "id": 9, "error": {"code": -1, "message": "no"}});
        let first = stream::iter([Ok::<_, io::Error>(format!("data: {error}\n\n"))]);
        event_stream(Body::from_stream(first.chain(stream::pending())))
    });
    let (_, mut body) = shop.open(&app, call.clone()).await;
    next_text(&mut body).await;
    drop(body);
    assert_eq!(shop.left().await, ["0.10 USD", "0.00 USD"]);

    let long = call.header("x-units", "101").header("x-events", "9").signed(&shop.w.alice);
    let seen = long.send(&shop.selling(shop.rate(), events)).await;
    let error = read(&seen.text).0.pop().unwrap();
    assert_eq!((&error["id"], &error["error"]["code"]), (&json!(9), &json!(-31402)));
    assert!(!seen.text.contains("event:"));
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_goes_on_after_its_error_is_charged() {
    let shop = Shop::funded().await;
    let app = shop.selling(shop.rate(), async |meter: Meter| {
        meter.add(10);
        let error = json!({"jsonrpc": "2.0", "id": 9, "error": {"code": -1, "message": "no"}});
        event_stream(format!("data: {error}\n\ndata: \"a poem\"\n\n").into())
    });
    let call = Call::post("/mcp", json!({"jsonrpc": "2.0", "id": 9, "method": "x"}));
    assert_eq!(read(&call.signed(&shop.w.alice).send(&app).await.text).1, "0.002 USD");
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_panics_is_charged_only_if_it_had_begun() {
    let shop = Shop::funded().await;
    for (sent, left) in [(0, "0.10 USD"), (1, "0.098 USD")] {
        let app = shop.selling(shop.rate(), async move |meter: Meter| {
            meter.add(10);
            event_stream(Body::from_stream(stream::iter(0..).map(move |n| {
                assert!(n < sent, "the handler's own fault");
                Ok::<_, io::Error>("data: 1\n\n")
            })))
        });
        let (_, body) = shop.open(&app, uses(0)).await;
        assert!(tokio::spawn(body.collect()).await.unwrap_err().is_panic());
        assert_eq!(shop.left().await, [left, "0.00 USD"]);
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_body_reports_as_it_is_dropped_still_counts() {
    struct Reports(Meter);
    impl Drop for Reports {
        fn drop(&mut self) {
            self.0.add(10);
        }
    }
    let (shop, kept) = (Shop::funded().await, Slot::default());
    let slot = kept.clone();
    let app = shop.selling(shop.rate(), async move |meter: Meter| {
        *slot.lock().unwrap() = Some(meter.clone());
        let reports = Reports(meter);
        let events = stream::iter(["data: 1\n\n"]).map(move |event| {
            let _held = &reports;
            Ok::<_, io::Error>(event)
        });
        event_stream(Body::from_stream(events))
    });
    assert_eq!(read(&uses(0).signed(&shop.w.alice).send(&app).await.text).1, "0.002 USD");
    kept.lock().unwrap().take().unwrap().add(50);
    assert_eq!(shop.left().await, ["0.098 USD", "0.00 USD"]);
}

#[tokio::test(start_paused = true)]
async fn a_message_is_metered_and_an_answer_that_cannot_be_signed_is_given_back() {
    let shop = Shop::funded().await;
    let w = &shop.w;
    let message = || {
        let parts = json!([{"kind": "text", "text": "hello"}]);
        let message = json!({"kind": "message", "messageId": "m", "role": "user", "parts": parts});
        Call::message(&w.alice.seal(&message, &json!({})))
    };
    let app = shop.selling(shop.rate(), async |meter: Meter, message: VerifiedMessage| {
        meter.add(10);
        message.reply_text("hi")
    });
    w.greet(&app, &w.alice).await;
    assert_eq!(told(&w.serves(&app, message()).await).0.unwrap(), "0.002 USD");

    let garbled = shop.selling(shop.rate(), async |meter: Meter| {
        meter.add(10);
        "not JSON"
    });
    assert_eq!(message().send(&garbled).await.refusal.unwrap().code(), Code::ReplyInvalid);
    assert_eq!(shop.left().await, ["0.098 USD", "0.00 USD"]);
    assert_eq!((shop.entries(Kind::Charge).len(), shop.entries(Kind::GiveBack).len()), (2, 1));
}
