//! Selling by the unit.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use ack_axum::BoxError;
use ack_axum::client::Response;
use bytes::Bytes;
use http::HeaderMap;
use http_body::Frame;
use serde_json::{Value, json};
use tokio::sync::mpsc::Sender;

use crate::kit::{Buyer, Seen, Shop, Upstream, eventually, reply, stream};

/// A unit costs a cent, and a call at most 0.40 USD.
const METER: &str = "
[[route]]
path = '/*'
[route.meter]
top_up = '1.00 USD'
units = [
    { name = 'input', price = '1 USD', per = 100, at_most = 20, pointer = '/usage/prompt_tokens' },
    { name = 'output', price = '0.01 USD', at_most = 20, pointer = ['/usage/completion_tokens', '/a~1b/1'] },
]";
const EVENTS: [(&str, &str); 1] = [("content-type", "text/event-stream; charset=utf-8")];
const WORD: &str = "data: {\"choices\":[{\"delta\":{}}],\"usage\":null}\n\n";
const USAGE: &str =
    "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":3,\"completion_tokens\":4}}\n\n";
/// As Anthropic's API begins a stream.
const EARLY_COUNT: &str = "data: {\"usage\":{\"prompt_tokens\":3,\"completion_tokens\":1}}\n\n";

/// The balance, once no call holds any of it.
async fn balance(shop: &Shop, buyer: &Buyer) -> String {
    eventually(async || {
        let asking = buyer.client.get(shop.url("/")).header("ack-statement", "?1");
        let statement: Value = asking.send().await.unwrap().json().await.unwrap();
        (statement["reserved"] == "0").then(|| statement["balance"].as_str().unwrap().to_owned())
    })
    .await
}

async fn answer(seen: Seen) -> http::Response<ack_axum::Body> {
    match seen.head.uri.path() {
        "/header" => reply(200, &[("ack-units", "5")], ""),
        "/named" => reply(200, &[("ack-units", "input=1, Output = 2")], "text"),
        "/json" => reply(200, &[], r#"{"usage": {"prompt_tokens": 2, "completion_tokens": 6.0}}"#),
        "/escaped" => reply(200, &[], r#"{"a/b": [1, 9]}"#),
        "/garbled" => reply(200, &[("ack-units", "input=1, output=-2")], ""),
        "/failed" => reply(500, &[("ack-units", "5")], ""),
        "/moved" => reply(308, &[("location", "/header")], ""),
        "/trailer" => {
            let (frames, body) = stream();
            let trailers = HeaderMap::from_iter([("ack-units".try_into().unwrap(), 11.into())]);
            frames.send(Ok(Frame::data("text".into()))).await.unwrap();
            frames.send(Ok(Frame::trailers(trailers))).await.unwrap();
            reply(200, &[("trailer", "ack-units")], body)
        }
        _ => reply(200, &[], "{}"),
    }
}

#[tokio::test]
async fn units_are_read_from_a_header_a_trailer_or_the_answer() {
    let shop = Shop::before(Upstream::new(answer).await, METER).await;
    for (path, left) in [
        ("/header", "0.95"),
        ("/named", "0.97"),
        ("/json", "0.92"),
        ("/escaped", "0.91"),
        ("/trailer", "0.89"),
        ("/failed", "1"),
        ("/moved", "0.95"),
        ("/garbled", "0.6"),
        ("/unreported", "0.6"),
    ] {
        let buyer = shop.buyer();
        let request = buyer.client.get(shop.url(path)).header("accept-encoding", "gzip");
        let response = request.send().await.unwrap();
        assert!(!response.headers().contains_key("ack-units"));
        assert!(response.headers().contains_key("ack-balance"));
        response.bytes().await.unwrap();
        assert_eq!(balance(&shop, &buyer).await, left, "{path}");
        assert_eq!(shop.upstream.last().header("accept-encoding"), ["identity"]);
    }
}

#[tokio::test]
async fn a_streamed_completion_is_asked_for_its_usage_which_only_a_caller_who_asked_sees() {
    let upstream = Upstream::new(async |seen: Seen| {
        let call: Value = serde_json::from_slice(&seen.body).unwrap();
        let usage = if call["stream_options"]["include_usage"] == true { USAGE } else { "" };
        let (events, body) = stream();
        let text = format!("{WORD}{usage}data: [DONE]\n\n");
        for half in [&text[..70.min(text.len())], &text[70.min(text.len())..]] {
            events.send(Ok(Frame::data(half.to_owned().into()))).await.unwrap();
        }
        reply(200, &EVENTS, body)
    });
    let shop = Shop::before(upstream.await, METER).await;
    for options in [Value::Null, json!({"include_usage": false}), json!({"include_usage": true})] {
        let (buyer, call) =
            (shop.buyer(), json!({"stream": true, "stream_options": options, "seed": u64::MAX}));
        let response = buyer.client.post(shop.url("/v1/chat/completions")).json(&call).send().await;
        let text = response.unwrap().text().await.unwrap();
        assert!(text.starts_with(WORD) && text.contains("data: [DONE]\n\n"), "{text}");
        assert_eq!(text.contains(USAGE), options["include_usage"] == true, "{text}");
        assert_eq!(balance(&shop, &buyer).await, "0.93");
        assert!(
            String::from_utf8_lossy(&shop.upstream.last().body).contains(&u64::MAX.to_string())
        );
    }
}

/// A stream that a buyer has begun to read.
struct Begun {
    shop: Shop,
    buyer: Buyer,
    events: Sender<Result<Frame<Bytes>, BoxError>>,
}

impl Begun {
    async fn with(first: &'static str) -> (Self, Response) {
        let (events, body) = stream();
        let body = Arc::new(Mutex::new(Some(body)));
        let upstream = Upstream::new(move |_| {
            std::future::ready(reply(200, &EVENTS, body.lock().unwrap().take().unwrap()))
        });
        let shop = Shop::before(upstream.await, METER).await;
        let begun = Self { buyer: shop.buyer(), shop, events };
        begun.send(first).await;
        let mut response = begun.buyer.client.get(begun.shop.url("/")).send().await.unwrap();
        assert_eq!(response.chunk().await.unwrap().unwrap(), first);
        (begun, response)
    }

    async fn send(&self, chunk: impl Into<Bytes>) {
        self.events.send(Ok(Frame::data(chunk.into()))).await.unwrap();
    }

    async fn hang_up(&self, response: Response) {
        drop(response);
        self.pad().await;
    }

    /// Goes on with more than sockets hold, so that nothing but the meter can have read it.
    async fn pad(&self) {
        let padding = Bytes::from(format!(": {}\n\n", "a".repeat(1 << 16)));
        for _ in 0..200 {
            self.send(padding.clone()).await;
        }
    }

    async fn end(self) -> String {
        drop(self.events);
        balance(&self.shop, &self.buyer).await
    }
}

#[tokio::test]
async fn a_caller_that_hangs_up_pays_for_its_usage_even_after_an_early_count() {
    for first in [WORD, EARLY_COUNT] {
        let (stream, response) = Begun::with(first).await;
        stream.hang_up(response).await;
        stream.send(USAGE).await;
        assert_eq!(stream.end().await, "0.93");
    }
}

#[tokio::test]
async fn a_stream_that_goes_on_long_after_its_caller_has_left_costs_the_ceiling() {
    let (stream, response) = Begun::with(EARLY_COUNT).await;
    stream.hang_up(response).await;
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(26)).await;
    tokio::time::resume();
    assert_eq!(balance(&stream.shop, &stream.buyer).await, "0.6");
}

#[tokio::test]
async fn a_stream_that_the_upstream_breaks_costs_what_it_had_reported() {
    for (first, left) in [(WORD, "1"), (EARLY_COUNT, "0.96")] {
        let (stream, response) = Begun::with(first).await;
        stream.events.send(Err("gone".into())).await.unwrap();
        assert!(response.bytes().await.is_err());
        assert_eq!(stream.end().await, left);
    }
}

#[tokio::test]
async fn a_stream_of_nothing_but_an_error_is_free() {
    const ERROR: &str = "data: {\"error\":{\"message\":\"overloaded\"}}\n\n";
    for (first, second, left) in [(ERROR, "", "1"), (WORD, ERROR, "0.6"), (ERROR, WORD, "0.6")] {
        let (stream, response) = Begun::with(first).await;
        stream.send(format!("{second}: note\n\ndata: [DONE]\n\n")).await;
        let (read, balance) = tokio::join!(response.bytes(), stream.end());
        assert_eq!((read.is_ok(), balance.as_str()), (true, left));
    }
}

#[tokio::test]
async fn a_stop_waits_for_the_usage_of_a_caller_that_has_left() {
    let (mut stream, response) = Begun::with(WORD).await;
    stream.hang_up(response).await;
    stream.shop.stop.take();
    stream.pad().await;
    assert!(!stream.shop.serving.is_finished());
    drop(stream.events);
    stream.shop.serving.await.unwrap();
}

#[tokio::test]
async fn an_event_too_long_to_search_does_not_make_a_stream_free() {
    let (stream, response) = Begun::with(WORD).await;
    stream.send(format!("data: {}", "a".repeat(17 << 20))).await;
    assert!(response.bytes().await.is_err());
    assert_eq!(stream.end().await, "0.6");
}
