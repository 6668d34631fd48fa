//! What came of a call, and how it is printed.

use std::io::{self, IsTerminal};

use ack_axum::Code;
use ack_axum::client::{Answer, ClientError, ClientErrorKind, Event, Purchase, Response};
use ack_axum::proto::a2a::{Content, Dialect};
use ack_axum::proto::{PaymentRequest, Standing};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::failure::{Exit, Failure};
use crate::output::{self, Output};

/// How much of an error's body is read to find its cause.
const MAX_NOTICE_BYTES: usize = 256 << 10;
const MAX_JSON_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(super) struct Report {
    pub(super) failure: Option<Failure>,
    pub(super) purchase: Option<Purchase>,
    balance: Option<Standing>,
    json: Value,
    /// What has been read of the body, and what has not.
    body: Vec<u8>,
    rest: Option<Response>,
}

impl Report {
    pub(super) fn of_error(error: ClientError) -> Self {
        let purchase = error.purchase().cloned();
        Self { failure: Some(failure_of(error)), purchase, json: json!({}), ..Self::default() }
    }

    pub(super) async fn of_response(mut response: Response) -> Result<Self, ClientError> {
        let (status, mut body, mut headers) = (response.status(), Vec::new(), Map::new());
        for name in response.headers().keys() {
            let values = response.headers().get_all(name).iter();
            let values = values.map(|value| String::from_utf8_lossy(value.as_bytes()));
            headers.insert(name.to_string(), values.collect());
        }
        let mut failure = response.error().await.map(failure_of);
        let purchase = response.purchase().cloned();
        if let Some(failure) = failure.as_mut().filter(|_| status.as_u16() >= 400) {
            while body.len() < MAX_NOTICE_BYTES
                && let Some(chunk) = response.chunk().await?
            {
                body.extend(chunk);
            }
            let said = refusal(status, &serde_json::from_slice(&body).unwrap_or_default());
            match failure.exit {
                Exit::Unfinished => failure.code = said.code,
                _ => *failure = said,
            }
        }
        let json = json!({"status": status.as_u16(), "headers": headers});
        Ok(Self { failure, purchase, balance: None, json, body, rest: Some(response) })
    }

    pub(super) fn of_message(answer: &Answer) -> Self {
        let purchase = answer.purchase().cloned();
        let (json, text) = match answer.event() {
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
                return Self {
                    failure: Some(failure),
                    purchase,
                    json: json!({}),
                    ..Self::default()
                };
            }
        };
        Self {
            json,
            purchase,
            balance: answer.balance().cloned(),
            body: (text + "\n").into(),
            ..Self::default()
        }
    }

    /// Whether the server asks for money in a way that the client has no wallet for.
    pub(super) fn lacks_wallet(&self) -> bool {
        self.json["status"] == 402 && self.purchase.is_none()
    }

    pub(super) async fn print(mut self, out: Output) -> Result<(), Failure> {
        if let Some(purchase) = &self.purchase {
            self.json["payment"] = payment(purchase);
            if !out.json {
                let is_paid = purchase.protocol() == "ack" || purchase.settlement().is_some();
                let what = match (purchase.is_earlier(), is_paid) {
                    (true, _) => "used the earlier payment of",
                    (false, true) => "paid",
                    (false, false) => "authorized a payment of",
                };
                let (amount, recipient) = (purchase.amount(), purchase.option().recipient());
                let id = purchase.quote().request().id();
                output::note(format_args!("{what} {amount} to {recipient}, with the id {id}"));
            }
        }
        let printed = if out.json { self.collect().await } else { self.stream().await };
        // A stream tells its charge at its end.
        if let Some(standing) = self.rest.as_ref().and_then(Response::balance).or(self.balance) {
            self.json["balance"] = balance(&standing);
            if let Some(charge) = standing.charge().filter(|_| !out.json) {
                output::note(format_args!("charged {charge}; {} is left", standing.balance()));
            }
        }
        let cut_short = printed.err().map(|failure| match self.purchase {
            Some(_) => {
                let again = "; it was paid for, and the same call asks for the answer again";
                Failure { exit: Exit::Unfinished, message: failure.message + again, ..failure }
            }
            None => failure,
        });
        if let Some(failure) = self.failure.or(cut_short) {
            return Err(failure.with_findings(self.json));
        }
        if out.json {
            out.json(&self.json)?;
        }
        if let Some(purchase) = self.purchase {
            purchase.confirm().await;
        }
        Ok(())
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
        // The error names the price, and the rest of a quote is for programs.
        if is_terminal && self.lacks_wallet() && self.failure.as_ref().is_some_and(is_quote) {
            return Ok(());
        }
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
        if !is_terminal && !ends_line && self.failure.is_some() {
            // The error gets a line of its own, even where both outputs go to one place.
            output::note("");
        }
        if is_terminal && !ends_line { output::write("\n") } else { Ok(()) }
    }
}

/// Whether the server answered with a price of ACK's.
pub(super) fn is_quote(failure: &Failure) -> bool {
    failure.code.as_deref() == Some(Code::PaymentRequired.as_str())
}

/// The length without a last character or line end that the next chunk may complete.
fn whole_characters(bytes: &[u8]) -> usize {
    let open = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
    bytes.len() - open.max(bytes.ends_with(b"\r").into())
}

fn payment(purchase: &Purchase) -> Value {
    let mut payment = json!({
        "paymentRequestId": purchase.quote().request().id(),
        "amount": output::money(purchase.amount()),
        "recipient": purchase.option().recipient(),
        "earlier": purchase.is_earlier(),
    });
    if purchase.protocol() != "ack" {
        payment["protocol"] = purchase.protocol().into();
        payment["settlement"] = purchase.settlement().into();
    }
    payment
}

fn balance(standing: &Standing) -> Value {
    json!({
        "name": standing.name(),
        "charge": standing.charge().as_ref().map(output::money),
        "left": output::money(&standing.balance()),
    })
}

/// Names the flag where the library names its method.
fn failure_of(error: ClientError) -> Failure {
    let (needs_pay_again, kind) = (error.needs_pay_again(), error.kind());
    let mut failure = Failure::from(error);
    if needs_pay_again {
        failure.exit =
            if kind == ClientErrorKind::OverBudget { Exit::NotPaid } else { Exit::Unfinished };
        failure.message = failure.message.replace("`pay_again`", "--pay-again");
    }
    failure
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
