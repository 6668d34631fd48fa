//! The payment for one request, kept in the agent's store from one run to the next.
//!
//! An order is written down before the payment service hears of it. So however a run ends, the same
//! call goes on with that payment, and pays anew only once it is used up or has failed.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ack_axum::client::{Client, Order, PayError, RemoteWallet, Wallet};
use ack_axum::proto::{Did, PaymentOption, PaymentRequest, Timestamp, Token};
use ack_axum::store::{Key, Lifetime, StoreError};
use ack_axum::{Agent, Trust, async_trait};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::failure::{Exit, Failure};
use crate::output;

pub(super) const REPEAT: &str = "; the same call goes on with the same payment";
const VERSION: u32 = 1;
/// How long a record is kept if its quote does not say when it can last be redeemed.
const USUALLY_KEPT: Duration = Duration::from_secs(2 * 86_400);

#[derive(Clone, Serialize, Deserialize)]
struct Record {
    v: u32,
    quote: Token,
    option: String,
    receipt: Option<Token>,
    /// Whether the seller has served a request for it.
    honoured: bool,
}

impl Record {
    /// The quote's signature was checked before it was written down.
    fn terms(&self) -> Value {
        self.quote.unverified_claims().unwrap_or_default()["ack"].take()
    }
}

pub(super) struct Payment {
    id: String,
    option: PaymentOption,
    is_earlier: bool,
}

impl Payment {
    pub(super) fn to_json(&self) -> Value {
        json!({
            "paymentRequestId": self.id,
            "amount": output::money(self.option.amount()),
            "recipient": self.option.recipient(),
            "earlier": self.is_earlier,
        })
    }
}

impl fmt::Display for Payment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = if self.is_earlier { "used the earlier payment of" } else { "paid" };
        write!(f, "{what} {} to {}", self.option.amount(), self.option.recipient())
    }
}

pub(super) struct Purse {
    agent: Agent,
    service: Did,
    wallet: RemoteWallet,
    patience: Duration,
    key: Key,
    /// The payment of this run, and whether an earlier run started it.
    held: Mutex<Option<(Record, bool)>>,
}

impl Purse {
    pub(super) async fn open(
        agent: &Agent,
        service: Did,
        patience: Duration,
        [a, b, c]: [String; 3],
    ) -> Result<Self, Failure> {
        let key = Key::new(&["call", agent.did().canonical(), service.canonical(), &a, &b, &c]);
        let read = |bytes: &[u8]| {
            (serde_json::from_slice::<Option<Record>>(bytes).ok())
                .filter(|record| record.as_ref().is_none_or(|record| record.v == VERSION))
                .ok_or_else(|| StoreError::new("this call's payment is in a newer format"))
        };
        let record = agent.store().get(key, agent.now()).await?.as_deref().map(read).transpose()?;
        let held = Mutex::new(record.flatten().map(|record| (record, true)));
        let wallet = RemoteWallet::new(agent, &service)?.patience(patience);
        Ok(Self { agent: agent.clone(), service, wallet, patience, key, held })
    }

    fn held(&self) -> MutexGuard<'_, Option<(Record, bool)>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn record(&self) -> Option<Record> {
        self.held().as_ref().map(|(record, _)| record.clone())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.held().is_none()
    }

    pub(super) fn receipt(&self) -> Option<Token> {
        self.record()?.receipt
    }

    pub(super) fn was_honoured(&self) -> bool {
        self.record().is_some_and(|record| record.honoured)
    }

    /// What has been paid, if anything.
    pub(super) fn payment(&self) -> Option<Payment> {
        let (record, is_earlier) = self.held().clone().filter(|held| held.0.receipt.is_some())?;
        let request = PaymentRequest::deserialize(record.quote.unverified_claims().ok()?).ok()?;
        let option = request.option(&record.option)?.clone();
        Some(Payment { id: request.id().to_owned(), option, is_earlier })
    }

    async fn write(&self, record: Option<&Record>) -> Result<(), StoreError> {
        let (now, terms) = (self.agent.now(), record.map(Record::terms).unwrap_or_default());
        let period = Duration::from_secs(terms["period"].as_u64().unwrap_or(0));
        let stated = terms["redeemBy"].as_u64().map(|time| Timestamp::from_unix(time) + period);
        let life = Lifetime::new(now, stated.unwrap_or(now).max(now + USUALLY_KEPT));
        self.agent.store().put(self.key, json!(record).to_string().into(), life).await
    }

    async fn change(&self, edit: impl FnOnce(&mut Record)) -> Result<(), StoreError> {
        self.held().iter_mut().map(|(record, _)| record).next().map(edit);
        self.write(self.record().as_ref()).await
    }

    /// Lets the next call pay anew.
    pub(super) async fn close(&self) -> Result<(), StoreError> {
        self.write(None).await
    }

    /// Lets this call pay anew.
    pub(super) async fn empty(&self) -> Result<(), StoreError> {
        self.held().take();
        self.close().await
    }

    pub(super) async fn served(&self) -> Result<(), StoreError> {
        match self.record().map(|record| record.terms()) {
            None => Ok(()),
            Some(terms) if terms.is_null() || terms["uses"] == 1 => self.close().await,
            Some(_) => self.change(|pass| pass.honoured = true).await,
        }
    }

    /// The receipt of an earlier run's payment, waiting for it if need be.
    pub(super) async fn resume(&self) -> Result<Option<Token>, Failure> {
        let Some(record) = self.record() else { return Ok(None) };
        if record.receipt.is_some() {
            return Ok(record.receipt);
        }
        let receipt = self.with_remark(self.poll(&record)).await.map_err(|failure| {
            let message = format!("an earlier payment has not ended: {}{REPEAT}", failure.message);
            Failure::new(Exit::Unfinished, message)
        })?;
        match receipt {
            Ok(receipt) => self.change(|record| record.receipt = Some(receipt)).await?,
            Err(why) => {
                self.empty().await?;
                let why = format!("the earlier payment was not made: {why}");
                return Err(Failure::new(Exit::NotPaid, why + "; the same call will now try anew"));
            }
        }
        Ok(self.receipt())
    }

    /// The receipt, or why there will be none. Sending an order again is how it is polled.
    async fn poll(&self, record: &Record) -> Result<Result<Token, String>, Failure> {
        let client = Client::builder(&self.agent);
        let client = client.require_signed_responses(Trust::dids([&self.service])?).build()?;
        let (url, started) = (self.orders_url().await?, Instant::now());
        let order = json!({"paymentRequestToken": record.quote, "paymentOptionId": record.option});
        loop {
            let answer = client.post(&url).server(self.service.clone()).json(&order).send().await?;
            let payment: Value = match answer.error_for_status().await {
                Err(error) if error.status().is_some_and(|status| status == 422) => {
                    return Ok(Err(error.to_string()));
                }
                answer => answer?.json().await?,
            };
            let text = |name: &str| payment[name].as_str().unwrap_or_default();
            match text("state") {
                "paid" => return Ok(Ok(Token::new(text("receipt")))),
                state @ ("denied" | "expired" | "cancelled" | "failed" | "refunded") => {
                    return Ok(Err(format!("{state}: {}", text("detail"))));
                }
                state if started.elapsed() >= self.patience => {
                    let message = format!("payment {} is {state}", text("id"));
                    return Err(Failure::new(Exit::Unfinished, message));
                }
                _ => tokio::time::sleep(Duration::from_millis(500)).await,
            }
        }
    }

    async fn orders_url(&self) -> Result<String, Failure> {
        let document = self.agent.resolve(&self.service).await?;
        let base = document.service("PaymentService").ok_or_else(|| {
            Failure::usage(format_args!("{} is not a payment service", self.service))
        })?;
        Ok(format!("{}/payments", base.trim_end_matches('/')))
    }

    async fn with_remark<T>(&self, paying: impl Future<Output = T>) -> T {
        let mut paying = std::pin::pin!(paying);
        if let Ok(outcome) = tokio::time::timeout(Duration::from_secs(5), &mut paying).await {
            return outcome;
        }
        output::note("waiting for the payment, which an operator may have to approve");
        paying.await
    }
}

#[async_trait]
impl Wallet for Purse {
    async fn pay(&self, order: &Order) -> Result<Token, PayError> {
        // A service that is down or misnamed leaves no doubt if it is never sent the order.
        self.orders_url().await.map_err(|failure| PayError::not_paid(failure.message))?;
        let (quote, option) = (order.quote().token().clone(), order.option().id().to_owned());
        let record = Record { v: VERSION, quote, option, receipt: None, honoured: false };
        self.write(Some(&record)).await.map_err(PayError::not_paid)?;
        *self.held() = Some((record, false));
        let outcome = self.with_remark(self.wallet.pay(order)).await;
        // If this is not written, the next run learns the same from the service.
        match &outcome {
            Ok(receipt) => self.change(|record| record.receipt = Some(receipt.clone())).await.ok(),
            Err(error) if !error.is_pending() => self.empty().await.ok(),
            Err(_) => None,
        };
        outcome
    }

    async fn supports(&self, order: &Order) -> bool {
        self.wallet.supports(order).await
    }
}
