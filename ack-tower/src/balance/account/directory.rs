//! The list of a seller's accounts, since a store cannot list its keys.
//!
//! It is a row of pages that fill up in order. An account is added before its first top-up, and
//! is never removed.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::Agent;
use crate::proto::{Did, Timestamp, json};
use crate::store::{Key, Lifetime, StoreError};

const FORMAT: u8 = 1;
const PAGE_SIZE: usize = 64;

/// How often adding starts over because others added first.
const MAX_TRIES: usize = 256;

/// An account's caller, name and currency.
type Listed = (Did, String, String);

#[derive(Serialize, Deserialize)]
struct Page {
    v: u8,
    accounts: Vec<Listed>,
}

fn key(agent: &Agent, number: u64) -> Key {
    Key::new(&["balances", agent.did().canonical(), &number.to_string()])
}

async fn load(agent: &Agent, number: u64) -> Result<(Option<Bytes>, Vec<Listed>), StoreError> {
    let Some(stored) = agent.store().get(key(agent, number), agent.now()).await? else {
        return Ok((None, Vec::new()));
    };
    let page = (serde_json::from_slice(&stored).ok().filter(|page: &Page| page.v == FORMAT))
        .ok_or_else(|| StoreError::new("the list of balances is damaged or in a newer format"))?;
    Ok((Some(stored), page.accounts))
}

pub(super) async fn page(agent: &Agent, number: u64) -> Result<Vec<Listed>, StoreError> {
    Ok(load(agent, number).await?.1)
}

/// Lists an account, once however often and from however many servers it is asked.
pub(super) async fn add(agent: &Agent, account: Listed) -> Result<(), StoreError> {
    let (store, life) = (agent.store(), Lifetime::new(agent.now(), Timestamp::MAX));
    let mut number = first_page_for(agent, &account).await?;
    for _ in 0..MAX_TRIES {
        let (stored, mut accounts) = load(agent, number).await?;
        if accounts.contains(&account) {
            return Ok(());
        }
        if accounts.len() >= PAGE_SIZE {
            number += 1;
            // Only a hint: an older number costs more reads, and nothing else.
            store.put(last_page_key(agent), number.to_string().into(), life).await?;
            continue;
        }
        accounts.push(account.clone());
        let page = json::to_vec(&Page { v: FORMAT, accounts });
        if store.swap(key(agent, number), stored, page.into(), life).await? {
            return Ok(());
        }
    }
    Err(StoreError::new("too many balances are being opened at once"))
}

fn last_page_key(agent: &Agent) -> Key {
    Key::new(&["balances", agent.did().canonical(), "last"])
}

/// The page from which all who add this account search, so that each finds what another added.
async fn first_page_for(agent: &Agent, account: &Listed) -> Result<u64, StoreError> {
    let (store, now, (caller, name, currency)) = (agent.store(), agent.now(), account);
    let seller = agent.did().canonical();
    let own = Key::new(&["balance-listed", seller, caller.canonical(), name, currency]);
    let last = store.get(last_page_key(agent), now).await?.unwrap_or(Bytes::from_static(b"0"));
    store.swap(own, None, last, Lifetime::new(now, Timestamp::MAX)).await?;
    (store.get(own, now).await?.and_then(|number| str::from_utf8(&number).ok()?.parse().ok()))
        .ok_or_else(|| StoreError::new("the list of balances is damaged"))
}
