//! Selling by the unit.

use std::sync::{Arc, Mutex};

use http::HeaderMap;
use http_body::Frame;
use serde_json::{Value, json};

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

#[tokio::test]
async fn a_caller_that_hangs_up_pays_for_its_usage_and_a_broken_stream_costs_nothing() {
    for (hangs_up, left) in [(true, "0.93"), (false, "1")] {
        let (events, body) = stream();
        let body = Arc::new(Mutex::new(Some(body)));
        let upstream = Upstream::new(move |_| {
            std::future::ready(reply(200, &EVENTS, body.lock().unwrap().take().unwrap()))
        });
        let shop = Shop::before(upstream.await, METER).await;
        let buyer = shop.buyer();
        events.send(Ok(Frame::data(WORD.into()))).await.unwrap();
        let mut response = buyer.client.get(shop.url("/")).send().await.unwrap();
        assert_eq!(response.chunk().await.unwrap().unwrap(), WORD);
        if hangs_up {
            drop(response);
            // More than is kept for a repeat, so that nothing but the meter reads on.
            let padding = bytes::Bytes::from(format!(": {}\n\n", "a".repeat(1 << 16)));
            for chunk in std::iter::repeat_n(padding, 100).chain([USAGE.into()]) {
                events.send(Ok(Frame::data(chunk))).await.unwrap();
            }
        } else {
            events.send(Err("gone".into())).await.unwrap();
            assert!(response.bytes().await.is_err());
        }
        drop(events);
        assert_eq!(balance(&shop, &buyer).await, left);
    }
}
