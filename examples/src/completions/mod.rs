//! Sells chat completions in the form of OpenAI's API, by the token, from a prepaid balance.

mod model;

use std::convert::Infallible;

use ack_axum::{AckMeterLayer, Agent, Error, Meter, Rate};
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

const MODEL: &str = "parrot";

/// `POST /v1/chat/completions`. Put an `AckIdLayer` around it.
pub fn routes(agent: &Agent, receipt_issuer: impl AsRef<str>) -> Result<Router, Error> {
    let rate = (Rate::per(1_000_000, "input", "0.15 USD")?.at_most(100_000))
        .and(1_000_000, "output", "0.60 USD")?
        .at_most(8_000)
        .top_up("1.00 USD", receipt_issuer)?;
    let complete = post(complete).route_layer(AckMeterLayer::new(agent, rate)?);
    Ok(Router::new().route("/v1/chat/completions", complete))
}

#[derive(Deserialize)]
struct Chat {
    messages: Vec<Message>,
    max_tokens: Option<u64>,
    max_completion_tokens: Option<u64>,
    stream: Option<bool>,
}

#[derive(Deserialize)]
struct Message {
    #[serde(default)]
    content: Value,
}

impl Message {
    /// The content is a text, a list of parts, or nothing.
    fn text(&self) -> String {
        let parts = self.content.as_array().into_iter().flatten().map(|part| &part["text"]);
        parts.chain([&self.content]).filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
    }
}

async fn complete(meter: Meter, Json(chat): Json<Chat>) -> Response {
    let input: usize = chat.messages.iter().map(|message| model::count(&message.text())).sum();
    meter.add(input as u64);

    // Stop where the caller or the ceiling says, so that the layer never has to cut the stream.
    let asked = chat.max_completion_tokens.or(chat.max_tokens).unwrap_or(u64::MAX);
    let room = meter.left_of("output").unwrap_or(0).min(asked);
    let mut tokens = model::answer(&chat.messages.last().map(Message::text).unwrap_or_default());
    let finish = if tokens.len() as u64 > room { "length" } else { "stop" };
    tokens.truncate(usize::try_from(room).unwrap_or(usize::MAX));
    let output = tokens.len();
    let usage = json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output});

    // A token is counted as it is produced, so a caller that hangs up pays for no more.
    let tokens = stream::iter(tokens).inspect(move |_| drop(meter.add_of("output", 1)));
    if chat.stream != Some(true) {
        let message = json!({"role": "assistant", "content": tokens.collect::<String>().await});
        let choice = json!({"index": 0, "message": message, "finish_reason": finish});
        return Json(completion("chat.completion", choice, usage)).into_response();
    }
    let chunk = |delta: Value, finish: Option<&str>, usage: Value| {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": finish});
        completion("chat.completion.chunk", choice, usage).to_string()
    };
    let events = stream::iter([chunk(json!({"role": "assistant"}), None, Value::Null)])
        .chain(tokens.map(move |token| chunk(json!({"content": token}), None, Value::Null)))
        .chain(stream::iter([chunk(json!({}), Some(finish), usage), "[DONE]".into()]));
    Sse::new(events.map(|data| Ok::<_, Infallible>(Event::default().data(data)))).into_response()
}

fn completion(object: &str, choice: Value, usage: Value) -> Value {
    let created = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    json!({
        "id": "chatcmpl-parrot",
        "object": object,
        "created": created,
        "model": MODEL,
        "choices": [choice],
        "usage": usage,
    })
}
