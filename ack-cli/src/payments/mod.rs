//! `ack payments`, over the operators' API.

mod refund;

use std::path::PathBuf;
use std::time::Duration;

use ack_axum::proto::{Did, Money};
use clap::{Args, Subcommand};
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use url::Url;
use zeroize::Zeroizing;

use self::refund::Refund;
use crate::failure::{Exit, Failure};
use crate::output::{self, Output};
use crate::{files, party, serve};

const KEY_VARIABLE: &str = "ACK_OPERATOR_KEY";
const MAX_RESPONSE_BYTES: usize = 16 << 20;

/// List and decide the payments of a payment service, as its operator
///
/// Your key comes from --key or from ACK_OPERATOR_KEY. That of `ack serve --dev` is found by itself.
#[derive(Args)]
#[command(after_help = "\
Examples:
  ack payments list
  ack payments approve 6f1c2b1e-8a55-4a39-9f0e-0c6d7c1d2e3f --note \"agreed by phone\"
  ack payments list --search INV-7
  ack payments refund 6f1c2b1e-8a55-4a39-9f0e-0c6d7c1d2e3f --amount \"0.40 USD\" --reference ticket-7
  ack payments list --all --service https://pay.example.com --key operator.key")]
pub(crate) struct Payments {
    /// The service's URL or did:web
    #[arg(long, global = true, env = "ACK_SERVICE", value_name = "URL", value_parser = party::did)]
    #[arg(default_value = "http://localhost:4000")]
    service: Did,
    /// The file that holds your operator key, or - for standard input
    #[arg(long, global = true, value_name = "FILE")]
    key: Option<PathBuf>,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// List the payments that wait for a decision, newest first
    List(List),
    /// Print one payment with its history
    Show {
        /// The payment's id, or the one that `ack call` printed
        id: String,
    },
    /// Let a held payment go ahead
    Approve(Decision),
    /// End a held payment
    Deny(Decision),
    /// Return all of the money that is left, and revoke the receipt. Or return a part
    Refund {
        #[command(flatten)]
        decision: Decision,
        #[command(flatten)]
        refund: Refund,
    },
    /// Try now what an exception is about
    Retry(Decision),
    /// Clear the exception of a payment on which no more work is done
    Dismiss(Decision),
    /// End as not charged a payment whose outcome the rail cannot tell. Make sure of that first
    WriteOff(Decision),
}

#[derive(Args)]
struct List {
    /// List all payments
    #[arg(long)]
    all: bool,
    /// List those with something that an operator should look at
    #[arg(long, conflicts_with = "all")]
    exceptions: bool,
    /// Search all payments for an id, a party, a reference or an amount
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// List those in this state, such as paid or failed
    #[arg(long)]
    state: Option<String>,
    /// List those ordered on or after this day, in UTC
    #[arg(long, value_name = "DATE")]
    from: Option<String>,
    /// List those ordered on or before this day, in UTC
    #[arg(long, value_name = "DATE")]
    to: Option<String>,
    /// List those older than this one: the next page
    #[arg(long, value_name = "ID")]
    before: Option<String>,
}

impl List {
    fn query(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let list = self.all.then_some("all").or(self.exceptions.then_some("exceptions"));
        let pairs = [
            ("list", list),
            ("q", self.search.as_deref()),
            ("state", self.state.as_deref()),
            ("from", self.from.as_deref()),
            ("to", self.to.as_deref()),
            ("before", self.before.as_deref()),
        ];
        pairs.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }
}

#[derive(Args)]
struct Decision {
    /// The payment's id, or the one that `ack call` printed
    id: String,
    /// A remark for the payment's history
    #[arg(long)]
    note: Option<String>,
}

impl Payments {
    pub(crate) async fn run(self, out: Output) -> Result<(), Failure> {
        let base = self.service.base_url()?;
        let key = self.key(&base)?;
        let url = |path: &[&str]| {
            let mut url = base.clone();
            if let Ok(mut segments) = url.path_segments_mut() {
                segments.pop_if_empty().extend(["operator", "api", "payments"]).extend(path);
            }
            url
        };
        let client = crate::network::of_user()?.client_for(&base)?;
        let (decision, verb) = match &self.action {
            Action::List(list) => {
                let mut url = url(&[]);
                url.query_pairs_mut().extend_pairs(list.query());
                return print_page(out, &send(client.get(url), &key).await?);
            }
            Action::Show { id } => return out.json(&send(client.get(url(&[id])), &key).await?),
            Action::Approve(decision) => (decision, "approve"),
            Action::Deny(decision) => (decision, "deny"),
            Action::Refund { decision, refund } => {
                (decision, if refund.amount.is_some() { "refunds" } else { "refund" })
            }
            Action::Retry(decision) => (decision, "retry"),
            Action::Dismiss(decision) => (decision, "dismiss"),
            Action::WriteOff(decision) => (decision, "write-off"),
        };
        let mut body = json!({"note": decision.note});
        if let Action::Refund { refund: Refund { amount: Some(part), reference, .. }, .. } =
            &self.action
        {
            (body["amount"], body["key"]) = (output::money(part), json!(reference));
        }
        let request = (client.post(url(&[&decision.id, verb])))
            .header("content-type", "application/json")
            .body(body.to_string());
        let mut payment = send(request, &key).await?;
        if let Action::Refund { refund, .. } = &self.action {
            let read = async || send(client.get(url(&[&decision.id])), &key).await;
            payment = refund.outcome(payment, read).await?;
        }
        out.result(&payment, [summary(&payment)])
    }

    fn key(&self, base: &Url) -> Result<Zeroizing<String>, Failure> {
        let of_dev = base.port().filter(|_| party::is_local_url(base)).map(serve::dev_key_file);
        let key = match (&self.key, std::env::var(KEY_VARIABLE), of_dev.transpose()?) {
            (Some(file), ..) => files::text(file)?,
            (_, Ok(key), _) => key.into(),
            (.., Some(file)) if file.exists() => files::text(&file)?,
            _ => String::new().into(),
        };
        if key.trim().is_empty() || !key.trim().bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Failure::usage(format_args!(
                "give your operator key for {base}, and nothing else, in --key FILE or {KEY_VARIABLE}"
            )));
        }
        Ok(key)
    }
}

fn unreachable(error: reqwest::Error) -> Failure {
    Failure::chain(Exit::Unavailable, &error)
}

async fn send(request: RequestBuilder, key: &str) -> Result<Value, Failure> {
    let mut response = request
        .bearer_auth(key.trim())
        .timeout(Duration::from_secs(60))
        .send()
        .await
        .map_err(unreachable)?;
    let (status, mut body) = (response.status(), Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        body.extend(chunk);
        if body.len() > MAX_RESPONSE_BYTES {
            return Err(Failure::new(Exit::Refused, "the service's answer is over 16 MiB"));
        }
    }
    let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
    if status.is_success() && (answer["id"].is_string() || answer["payments"].is_array()) {
        return Ok(answer);
    }
    let detail = match answer["detail"].as_str() {
        Some(_) if status == 401 => "the key is not an operator's",
        detail => detail.unwrap_or("it does not seem to be a payment service"),
    };
    let message = format!("the service answered {status}: {detail}");
    let code = answer["code"].as_str().map(str::to_owned);
    Err(Failure { code, ..Failure::new(Exit::of_status(status.as_u16()), message) })
}

fn print_page(out: Output, page: &Value) -> Result<(), Failure> {
    let payments = page["payments"].as_array().map(Vec::as_slice).unwrap_or_default();
    out.result(page, payments.iter().map(summary))?;
    match page["next"].as_str() {
        _ if out.json => {}
        Some(next) => output::note(format_args!("there are more: add --before {next}")),
        None if payments.is_empty() => output::note("there are none"),
        None => {}
    }
    Ok(())
}

fn summary(payment: &Value) -> String {
    let text = |name: &str| payment[name].as_str().unwrap_or_default();
    let money = |sum: &Value| {
        let decimals = sum["decimals"].as_u64()?.try_into().ok()?;
        let amount = serde_json::from_value(sum["amount"].clone()).ok()?;
        Money::new(amount, decimals, sum["currency"].as_str()?).ok()
    };
    let (charge, returned) = (&payment["charge"], money(&payment["refunded"]));
    let money = money(charge).map_or_else(|| charge.to_string(), |money| money.to_string());
    let part = returned.filter(|_| payment["state"] != "refunded");
    let part = part.map(|part| format!("  {part} returned")).unwrap_or_default();
    let [id, state, payer, payee] = ["id", "state", "payer", "payee"].map(text);
    let why = ["exception", "detail", "reason"].map(text).into_iter().find(|why| !why.is_empty());
    let why = why.map(|why| format!("  ({why})")).unwrap_or_default();
    format!("{id}  {state:9} {money:>12}  {payer} -> {payee}{part}{why}")
}
