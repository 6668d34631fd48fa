//! The buyer's books: the receipts that an agent has been given, numbered in its store.

use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::client::Purchase;
use crate::proto::{Timestamp, Token, json};
use crate::store::{Key, Lifetime, StoreError};
use crate::ways::buying::OwnReceipt;
use crate::ways::protocol::Protocol;
use crate::{Agent, Error};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    v: u32,
    receipt: Token,
    paid_at: u64,
}

pub(super) fn key(agent: &Agent, name: &str) -> Key {
    Key::new(&["books", agent.did().canonical(), name])
}

/// The agent's purchases with these numbers, counted from 0 in the order of payment. The list
/// ends early where the books do, and leaves out what is past its
/// [retention](crate::client::ClientBuilder::retention).
///
/// ```
/// # async fn example(agent: ack_tower::Agent) -> Result<(), ack_tower::Error> {
/// for purchase in ack_tower::client::purchases(&agent, 0..100).await? {
///     println!("{} to {}", purchase.amount(), purchase.option().recipient());
/// }
/// # Ok(()) }
/// ```
pub async fn purchases(agent: &Agent, numbers: Range<u64>) -> Result<Vec<Purchase>, Error> {
    let (mut found, count) = (Vec::new(), purchase_count(agent).await?);
    for number in numbers.start..numbers.end.min(count) {
        found.extend(read(agent, &number.to_string()).await?);
    }
    Ok(found)
}

/// How many purchases the agent has ever made, which is the number of the next one.
///
/// ```
/// # use ack_tower::client::{purchase_count, purchases};
/// # async fn example(agent: ack_tower::Agent) -> Result<(), ack_tower::Error> {
/// let count = purchase_count(&agent).await?;
/// let latest = purchases(&agent, count.saturating_sub(10)..count).await?;
/// # Ok(()) }
/// ```
pub async fn purchase_count(agent: &Agent) -> Result<u64, Error> {
    let mut number = next_number(agent).await?;
    while agent.store().get(key(agent, &number.to_string()), agent.now()).await?.is_some() {
        number += 1;
    }
    Ok(number)
}

/// Where to start looking for a free number.
pub(super) async fn next_number(agent: &Agent) -> Result<u64, StoreError> {
    let hint = agent.store().get(key(agent, "next"), agent.now()).await?;
    Ok(hint.and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or(0))
}

pub(super) async fn read(agent: &Agent, name: &str) -> Result<Option<Purchase>, StoreError> {
    let Some(bytes) = agent.store().get(key(agent, name), agent.now()).await? else {
        return Ok(None);
    };
    let damaged = || StoreError::new("an entry of the books is damaged or in a newer format");
    Ok(Some(parse(&bytes).ok_or_else(damaged)?))
}

fn parse(bytes: &[u8]) -> Option<Purchase> {
    let entry = serde_json::from_slice::<Entry>(bytes).ok().filter(|entry| entry.v == FORMAT)?;
    Purchase::new(&entry.receipt.into(), Timestamp::from_unix(entry.paid_at)).ok()
}

pub(super) fn entry(receipt: &Token, paid_at: Timestamp) -> Bytes {
    json::to_vec(&Entry { v: FORMAT, receipt: receipt.clone(), paid_at: paid_at.unix() }).into()
}

/// Takes the first free number, unless the payment already stands at `from` or after it.
pub(super) async fn enter(
    agent: &Agent,
    (receipt, paid_at): (&OwnReceipt, Timestamp),
    from: u64,
    until: Timestamp,
) -> Result<(), StoreError> {
    let (store, now, hint) = (agent.store(), agent.now(), next_number(agent).await?);
    let (value, life) = (entry(receipt.token(), paid_at), Lifetime::new(now, until));
    // The agent signs an authorization's receipt anew when it learns of the settlement.
    let id_of = |purchase: Purchase| purchase.quote().request().id().to_owned();
    let own = Purchase::new(receipt, paid_at).ok();
    let id = own.filter(|it| it.protocol() != Protocol::Ack.as_str()).map(id_of);
    let is_ours = |known: &[u8]| match &id {
        Some(_) => parse(known).filter(|it| it.quote().issuer() == agent.did()).map(id_of) == id,
        None => memchr::memmem::find(known, receipt.token().as_str().as_bytes()).is_some(),
    };
    let mut number = from;
    loop {
        let key = key(agent, &number.to_string());
        match store.get(key, now).await? {
            Some(known) if is_ours(&known) => return Ok(()),
            // Below the hint, a free number is that of an entry which has run out.
            None if number >= hint => match store.swap(key, None, value.clone(), life).await? {
                true => break,
                false => continue,
            },
            _ => number += 1,
        }
    }
    let next = (number + 1).to_string().into();
    store.put(key(agent, "next"), next, Lifetime::new(now, Timestamp::MAX)).await
}
