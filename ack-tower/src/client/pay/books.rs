//! The receipts that an agent has been given, numbered in its store and kept for good.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::proto::{Did, Money, PaymentOption, Quote, Receipt, Timestamp, Token};
use crate::store::{Key, Lifetime, StoreError};
use crate::{Agent, Error, Refusal};

const FORMAT: u32 = 1;
/// What is stored of an invoice that has been given to the wallet. Any other value counts as open.
const OPEN: &str = r#"{"v":1,"declined":false}"#;
const DECLINED: &str = r#"{"v":1,"declined":true}"#;

/// Something that this agent has paid for.
///
/// ```
/// # use ack_tower::client::Response;
/// # async fn example(response: Response) -> Result<(), ack_tower::BoxError> {
/// if let Some(purchase) = response.purchase() {
///     println!("paid {} to {}", purchase.amount(), purchase.quote().issuer());
/// }
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Purchase(Arc<(Receipt, Timestamp)>);

impl Purchase {
    /// The receipt comes from the agent's own wallet, and its signature is the seller's to check.
    pub(super) fn new(receipt: Token, paid_at: Timestamp) -> Result<Self, Refusal> {
        Ok(Self(Arc::new((Receipt::parse(receipt)?.receipt, paid_at))))
    }

    /// The receipt.
    pub fn receipt(&self) -> &Token {
        self.0.0.token()
    }

    /// How much was paid, as quoted.
    pub fn amount(&self) -> &Money {
        self.option().amount()
    }

    /// The option that was paid.
    pub fn option(&self) -> &PaymentOption {
        self.0.0.option()
    }

    /// The quote that was paid.
    pub fn quote(&self) -> &Quote {
        self.0.0.quote()
    }

    /// When the wallet gave the receipt.
    pub fn paid_at(&self) -> Timestamp {
        self.0.1
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    v: u32,
    receipt: Token,
    paid_at: u64,
}

fn key(agent: &Did, name: &str) -> Key {
    Key::new(&["books", agent.canonical(), name])
}

/// The agent's purchases with these numbers, counted from 0 in the order of payment. The list
/// ends early where the books do.
///
/// ```
/// # async fn example(agent: ack_tower::Agent) -> Result<(), ack_tower::Error> {
/// for purchase in ack_tower::client::purchases(&agent, 0..100).await? {
///     println!("{} to {}", purchase.amount(), purchase.option().recipient());
/// }
/// # Ok(()) }
/// ```
pub async fn purchases(agent: &Agent, numbers: Range<u64>) -> Result<Vec<Purchase>, Error> {
    let mut found = Vec::new();
    for number in numbers {
        let Some(purchase) = read(agent, &number.to_string()).await? else { break };
        found.push(purchase);
    }
    Ok(found)
}

/// The payment of the invoice with this id, if there has been one.
pub(super) async fn invoice(agent: &Agent, id: &str) -> Result<Option<Purchase>, Error> {
    read(agent, &invoice_name(id)).await
}

fn invoice_name(id: &str) -> String {
    format!("invoice {id}")
}

fn ordered_key(agent: &Agent, id: &str) -> Key {
    key(agent.did(), &format!("ordered {id}"))
}

/// Notes that the invoice goes to the wallet, and says whether an earlier order may have paid it.
pub(super) async fn note_ordered(agent: &Agent, id: &str) -> Result<bool, StoreError> {
    let (store, key, now) = (agent.store(), ordered_key(agent, id), agent.now());
    let before = store.get(key, now).await?;
    if before.as_ref().is_some_and(|value| value != DECLINED.as_bytes()) {
        return Ok(true);
    }
    Ok(!store.swap(key, before, OPEN.into(), Lifetime::new(now, Timestamp::MAX)).await?)
}

/// Notes that no money has moved for the invoice, so that its next order is a new one.
pub(super) async fn note_declined(agent: &Agent, id: &str) {
    let life = Lifetime::new(agent.now(), Timestamp::MAX);
    if let Err(error) = agent.store().put(ordered_key(agent, id), DECLINED.into(), life).await {
        tracing::warn!(payment = id, %error, "a declined invoice still counts as ordered");
    }
}

async fn read(agent: &Agent, name: &str) -> Result<Option<Purchase>, Error> {
    let Some(bytes) = agent.store().get(key(agent.did(), name), agent.now()).await? else {
        return Ok(None);
    };
    let entry = serde_json::from_slice::<Entry>(&bytes).ok().filter(|entry| entry.v == FORMAT);
    let read =
        |entry: Entry| Purchase::new(entry.receipt, Timestamp::from_unix(entry.paid_at)).ok();
    let damaged = || StoreError::new("an entry of the books is damaged or in a newer format");
    Ok(Some(entry.and_then(read).ok_or_else(damaged)?))
}

/// Takes the first free number. The record `next` only says where to start looking. An invoice is
/// also filed under its id, and is entered once.
pub(super) async fn record(agent: &Agent, purchase: &Purchase) -> Result<(), StoreError> {
    let (store, now, next) = (agent.store(), agent.now(), key(agent.did(), "next"));
    let life = Lifetime::new(now, Timestamp::MAX);
    let entry = Entry {
        v: FORMAT,
        receipt: purchase.receipt().clone(),
        paid_at: purchase.paid_at().unix(),
    };
    let entry = bytes::Bytes::from(serde_json::to_vec(&entry).map_err(StoreError::new)?);
    let quote = purchase.quote();
    if quote.issuer() == agent.did() {
        let filed = key(agent.did(), &invoice_name(quote.request().id()));
        if !store.swap(filed, None, entry.clone(), life).await? {
            return Ok(());
        }
    }
    let hint = store.get(next, now).await?;
    let mut number: u64 = hint.and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or(0);
    while !store.swap(key(agent.did(), &number.to_string()), None, entry.clone(), life).await? {
        number += 1;
    }
    store.put(next, (number + 1).to_string().into(), life).await
}
