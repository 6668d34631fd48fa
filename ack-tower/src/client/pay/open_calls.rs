//! The list of a request's calls that have not ended. A store cannot be searched, so this is how a
//! repeated call finds the record of the earlier one.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::lease::Holder;
use crate::Agent;
use crate::proto::{Timestamp, json};
use crate::store::{Key, Lifetime, StoreError, Swap};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct List {
    v: u32,
    /// The oldest comes first.
    calls: Vec<OpenCall>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct OpenCall {
    pub(super) id: String,
    /// Repeats the record's stage, so that the records of running calls need not be read.
    pub(super) is_turned_down: bool,
}

fn key(agent: &Agent, request: &str) -> Key {
    Key::new(&["buyer open calls", agent.did().canonical(), request])
}

async fn read(agent: &Agent, key: Key) -> Result<(Option<Bytes>, Vec<OpenCall>), StoreError> {
    let Some(bytes) = agent.store().get(key, agent.now()).await? else {
        return Ok((None, Vec::new()));
    };
    let list = serde_json::from_slice(&bytes).ok().filter(|list: &List| list.v == FORMAT);
    let damaged = || StoreError::new("a list of open calls is damaged or in a newer format");
    Ok((Some(bytes), list.ok_or_else(damaged)?.calls))
}

pub(super) async fn of(agent: &Agent, request: &str) -> Result<Vec<OpenCall>, StoreError> {
    Ok(read(agent, key(agent, request)).await?.1)
}

/// Lists a call, whose record must be in the store already.
pub(super) async fn set(holder: &Holder, request: &str, call: &OpenCall) -> Result<(), StoreError> {
    change(holder, request, |calls| match calls.iter_mut().find(|known| known.id == call.id) {
        Some(known) => *known = call.clone(),
        None => calls.push(call.clone()),
    })
    .await
}

/// Takes a call off the list, after its record has gone.
pub(super) async fn remove(holder: &Holder, request: &str, id: &str) -> Result<(), StoreError> {
    change(holder, request, |calls| calls.retain(|call| call.id != id)).await
}

/// A swap fails only because another succeeded, so the loop ends.
async fn change(
    holder: &Holder,
    request: &str,
    edit: impl Fn(&mut Vec<OpenCall>),
) -> Result<(), StoreError> {
    let (agent, key) = (&holder.agent, key(&holder.agent, request));
    let _lock = holder.lock(key).await;
    loop {
        let (before, mut calls) = read(agent, key).await?;
        edit(&mut calls);
        let after = (!calls.is_empty()).then(|| json::to_vec(&List { v: FORMAT, calls }).into());
        let life = Lifetime::new(agent.now(), Timestamp::MAX);
        if before == after || agent.store().apply(&Swap::new(key, before, after, life)).await? {
            return Ok(());
        }
    }
}
