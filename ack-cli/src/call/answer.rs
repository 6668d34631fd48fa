//! What came of a call, and how it is printed.

use std::io::{self, IsTerminal};

use ack_axum::Code;
use ack_axum::client::{ClientError, Event, Response};
use ack_axum::proto::PaymentRequest;
use ack_axum::proto::a2a::{Content, Dialect};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::purse::Payment;
use crate::failure::{Exit, Failure};
use crate::output::{self, Output};

/// How much of an error's body is read to find its cause.
const MAX_NOTICE_BYTES: usize = 256 << 10;
const MAX_JSON_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Answer {
    pub(super) failure: Option<Failure>,
    pub(super) payment: Option<Payment>,
    json: Value,
    /// What has been read of the body, and what has not.
    body: Vec<u8>,
    rest: Option<Response>,
}

impl Answer {
    pub(super) fn none(error: ClientError) -> Self {
        Self { failure: Some(error.into()), json: json!({}), ..Self::default() }
    }

    pub(super) async fn of_response(
        mut response: Response,
        is_json_rpc: bool,
    ) -> Result<Self, ClientError> {
        let (status, mut body, mut headers) = (response.status(), Vec::new(), Map::new());
        for name in response.headers().keys() {
            let values = response.headers().get_all(name).iter();
            let values = values.map(|value| String::from_utf8_lossy(value.as_bytes()));
            headers.insert(name.to_string(), values.collect());
        }
        let mut failure = None;
        if status.as_u16() >= 400 {
            while body.len() < MAX_NOTICE_BYTES
                && let Some(chunk) = response.chunk().await?
            {
                body.extend(chunk);
            }
            failure = Some(refusal(status, &serde_json::from_slice(&body).unwrap_or_default()));
        } else if is_json_rpc {
            failure = json_rpc_error(&mut response, &mut body).await?;
        }
        let json = json!({"status": status.as_u16(), "headers": headers});
        Ok(Self { failure, payment: None, json, body, rest: Some(response) })
    }

    pub(super) fn of_event(event: &Event) -> Self {
        let (json, text) = match event {
            Event::Message(message) => {
                let json = message.to_json(Dialect::JsonRpc1);
                let is_text =
                    message.parts().iter().all(|p| matches!(p.content(), Content::Text(_)));
                let text = if is_text { message.text() } else { format!("{json:#}") };
                (json!({"message": json}), text)
            }
            Event::Task(task) => (json!({"task": task}), format!("{task:#}")),
            _ => {
                let failure = Failure::new(Exit::Refused, "the answer is no message and no task");
                return Self { failure: Some(failure), json: json!({}), ..Self::default() };
            }
        };
        Self { json, body: (text + "\n").into(), ..Self::default() }
    }

    /// Whether the seller has said that the receipt which was shown is of no use.
    pub(super) fn turns_receipt_down(&self) -> bool {
        use Code::*;
        let code = self.failure.as_ref().and_then(|f| Code::from_name(f.code.as_ref()?));
        // A receipt for another variant stays good there.
        let ends = [PaymentRequired, ReceiptSpent, ReceiptExpired, ReceiptRevoked, ReceiptInvalid];
        code.is_some_and(|code| ends.contains(&code))
    }

    pub(super) async fn print(mut self, out: Output) -> Result<(), Failure> {
        if let Some(payment) = &self.payment {
            self.json["payment"] = payment.to_json();
            if !out.json {
                output::note(payment);
            }
        }
        let printed = if out.json { self.collect().await } else { self.stream().await };
        let cut_short = printed.err().map(|failure| match self.payment {
            Some(_) => {
                let again =
                    "; it was paid for, and the same call will pay anew unless it has a pass";
                Failure { exit: Exit::Unfinished, message: failure.message + again, ..failure }
            }
            None => failure,
        });
        match self.failure.or(cut_short) {
            Some(failure) => Err(failure.with_findings(self.json)),
            None if out.json => out.json(&self.json),
            None => Ok(()),
        }
    }

    async fn collect(&mut self) -> Result<(), Failure> {
        let Some(response) = &mut self.rest else { return Ok(()) };
        while let Some(chunk) = response.chunk().await? {
            self.body.extend(chunk);
            if self.body.len() > MAX_JSON_BYTES {
                return Err(Failure::usage("the body is over 64 MiB; call without --json"));
            }
        }
        match String::from_utf8(std::mem::take(&mut self.body)) {
            Ok(text) => self.json["body"] = text.into(),
            Err(bytes) => self.json["bodyBase64"] = BASE64_STANDARD.encode(bytes.as_bytes()).into(),
        }
        Ok(())
    }

    /// A file or a pipe gets the very bytes, and a terminal gets text that cannot steer it.
    async fn stream(&mut self) -> Result<(), Failure> {
        let (is_terminal, mut ends_line) = (io::stdout().is_terminal(), true);
        let mut show = |bytes: &[u8]| {
            ends_line = bytes.last().map_or(ends_line, |last| *last == b'\n');
            match is_terminal {
                true => output::write(output::page(&String::from_utf8_lossy(bytes))),
                false => output::write(bytes),
            }
        };
        while let Some(response) = &mut self.rest
            && let Some(chunk) = response.chunk().await?
        {
            self.body.extend(chunk);
            let whole = if is_terminal { whole_characters(&self.body) } else { self.body.len() };
            show(self.body.drain(..whole).as_slice())?;
        }
        show(&self.body)?;
        if is_terminal && !ends_line { output::write("\n") } else { Ok(()) }
    }
}

/// The length without a last character or line end that the next chunk may complete.
fn whole_characters(bytes: &[u8]) -> usize {
    let open = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
    bytes.len() - open.max(bytes.ends_with(b"\r").into())
}

/// The error in a successful response or in its first event, for which a seller gives the use back.
/// What is read of the body goes into `body`.
async fn json_rpc_error(
    response: &mut Response,
    body: &mut Vec<u8>,
) -> Result<Option<Failure>, ClientError> {
    let media_type = response.headers().get("content-type").and_then(|value| value.to_str().ok());
    let media_type = media_type.unwrap_or_default().to_ascii_lowercase();
    let is_stream = media_type.starts_with("text/event-stream");
    let mut said = None;
    while (is_stream || media_type.starts_with("application/json"))
        && said.is_none()
        && body.len() < MAX_NOTICE_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        body.extend(chunk);
        let mut data = body.split(|byte| *byte == b'\n').filter_map(|l| l.strip_prefix(b"data:"));
        let text = if is_stream {
            data.find(|text| !text.trim_ascii().is_empty())
        } else {
            Some(&body[..])
        };
        said = text.and_then(|text| serde_json::from_slice::<Value>(text).ok());
    }
    let said = said.filter(|said| said["error"].is_object() && said["result"].is_null());
    Ok(said.map(|said| {
        let text: String =
            said["error"]["message"].as_str().unwrap_or_default().chars().take(500).collect();
        Failure::new(Exit::Refused, format!("the server answered with an error: {text}"))
    }))
}

fn refusal(status: axum::http::StatusCode, said: &Value) -> Failure {
    let mut failure = Failure::new(Exit::of_status(status.as_u16()), "");
    if let (402, Ok(request)) =
        (status.as_u16(), PaymentRequest::deserialize(&said["paymentRequest"]))
    {
        let prices: Vec<_> = request.options().iter().map(|o| o.amount().to_string()).collect();
        failure.message = format!("the server asks for {}", prices.join(" or "));
        failure.code = Some(Code::PaymentRequired.to_string());
        return failure;
    }
    failure.code = said["code"].as_str().map(str::to_owned);
    failure.message = format!("the server refused with {status}");
    for text in [&said["code"], &said["detail"]].into_iter().filter_map(Value::as_str) {
        failure.message.extend(": ".chars().chain(text.chars().take(500)));
    }
    failure
}
