//! `ack payments refund`: its flags, and how it ended.

use std::time::Duration;

use ack_axum::proto::Money;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::amount;
use crate::failure::{Exit, Failure};
use crate::output;

const PAUSE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Refund {
    /// Return only this much, such as "0.40 USD". The receipt stays good while something is left
    #[arg(long, value_parser = amount::as_printed, requires = "reference")]
    pub(super) amount: Option<Money>,
    /// With --amount: your name for this part. Repeating it returns nothing more
    #[arg(long, requires = "amount")]
    pub(super) reference: Option<String>,
    /// How long to wait for money that is on its way
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    wait: u32,
}

impl Refund {
    /// The payment once the refund has ended or the time is up. `read` gets the payment anew.
    pub(super) async fn outcome(
        &self,
        mut payment: Value,
        read: impl AsyncFn() -> Result<Value, Failure>,
    ) -> Result<Value, Failure> {
        let deadline = Instant::now() + Duration::from_secs(self.wait.into());
        let is_ours = |refund: &Value| refund["key"].as_str() == self.reference.as_deref();
        let refunds = payment["refunds"].as_array().map(Vec::as_slice).unwrap_or_default();
        let Some(place) = refunds.iter().rposition(is_ours) else { return Ok(payment) };
        while payment["refunds"][place]["state"] == "pending" {
            if Instant::now() >= deadline {
                output::note("the money is still on its way; see `ack payments show`");
                return Ok(payment);
            }
            sleep(PAUSE).await;
            payment = read().await?;
        }
        let refund = &payment["refunds"][place];
        if refund["state"] != "failed" {
            return Ok(payment);
        }
        let why = refund["detail"].as_str().unwrap_or_default();
        let again =
            if self.reference.is_some() { "; a new try needs a new --reference" } else { "" };
        let failure = Failure::new(Exit::Refused, format_args!("the refund failed: {why}{again}"));
        Err(Failure { code: Some("refund_failed".into()), ..failure }.with_findings(payment))
    }
}
