//! Recognises a client's own retries, and gives them the `Idempotency-Key` of their first attempt.
//!
//! OpenAI's clients send no such key. They number the attempts of a call in a header, and that is
//! all that tells a retry from a new call with the same words. So the latest calls of each request
//! are kept in the agent's store, where they outlast a restart.

use std::time::Duration;

use ack_axum::Agent;
use ack_axum::proto::headers::IDEMPOTENCY_KEY;
use ack_axum::store::{Key, Lifetime, StoreError, Swap};
use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderValue, StatusCode};
use serde::{Deserialize, Serialize};

use super::buyer::Call;

const RETRY_COUNT: &str = "x-stainless-retry-count";
const FORMAT: u32 = 1;
const KEPT: Duration = Duration::from_secs(86_400);
/// How many calls of one request are remembered.
const MAX_CALLS: usize = 256;

#[derive(Serialize, Deserialize)]
struct Record {
    v: u32,
    /// The one with the latest attempt comes last.
    calls: Vec<Known>,
}

#[derive(Serialize, Deserialize)]
struct Known {
    key: String,
    /// The number of its latest attempt. The first is 0.
    attempt: u32,
    state: State,
}

/// Ordered by how likely a retry is to belong to such a call.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum State {
    /// It has failed in a way after which clients do not retry by themselves.
    Refused,
    Answered,
    Running,
    /// It may have a payment that has bought nothing yet.
    Failed,
}

/// An attempt under way. If it is dropped before it has [ended](Self::end), it has failed.
pub(super) struct Attempt(Option<Place>);

struct Place {
    agent: Agent,
    record: Key,
    key: String,
    number: u32,
}

impl Attempt {
    /// Leaves a call alone that has a key of its own, or does not number its attempts.
    pub(super) async fn begin(agent: &Agent, call: &mut Call) -> Result<Self, StoreError> {
        let number = call.headers.get(RETRY_COUNT).and_then(|n| n.to_str().ok()?.parse().ok());
        let Some(number) = number.filter(|_| !call.headers.contains_key(IDEMPOTENCY_KEY)) else {
            return Ok(Self(None));
        };
        let body = BASE64_STANDARD.encode(digest(&SHA256, &call.body));
        let (did, method) = (agent.did().canonical(), call.method.as_str());
        let record = Key::new(&["wallet retries", did, method, &call.url, &body]);
        let key = change(agent, record, |calls| take_up(calls, number)).await?;
        let header = HeaderValue::try_from(format!("\"{key}\"")).map_err(StoreError::new)?;
        call.headers.insert(IDEMPOTENCY_KEY, header);
        Ok(Self(Some(Place { agent: agent.clone(), record, key, number })))
    }

    /// Once a call has succeeded, or its failure `is_final`, only a retry gets its key.
    pub(super) async fn end(mut self, status: StatusCode, is_final: bool) {
        let state = match status.as_u16() {
            _ if is_final => State::Answered,
            ..400 => State::Answered,
            408 | 409 | 429 | 500.. => State::Failed,
            _ => State::Refused,
        };
        if let Some(place) = self.0.take() {
            place.note(state).await;
        }
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        if let (Some(place), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(place.note(State::Failed));
        }
    }
}

impl Place {
    async fn note(self, state: State) {
        let is_ours = |call: &&mut Known| call.key == self.key && call.attempt == self.number;
        let noting = change(&self.agent, self.record, |calls| {
            calls.iter_mut().filter(is_ours).for_each(|call| call.state = state);
        });
        // The call then counts as running: a retry still finds it, and a new call does not.
        if let Err(error) = noting.await {
            tracing::warn!(%error, "cannot note how a call ended");
        }
    }
}

/// The key for an attempt. A first attempt goes on with a call that has failed, and otherwise is a
/// new one. A retry never is, as long as any call is known: among equal requests it may pick
/// another's answer, but it does not pay twice.
fn take_up(calls: &mut Vec<Known>, attempt: u32) -> String {
    let fitting = calls.iter().enumerate();
    let fitting = fitting
        .filter(|(_, call)| attempt > 0 || matches!(call.state, State::Failed | State::Refused));
    // A call that has had this attempt already is not the one that is being retried.
    let best = fitting.max_by_key(|(_, call)| (call.attempt < attempt, call.state));
    let key = match best.map(|(place, _)| place) {
        Some(place) => calls.remove(place).key,
        None => uuid::Uuid::new_v4().to_string(),
    };
    if calls.len() >= MAX_CALLS {
        calls.remove(calls.iter().position(|call| call.state == State::Answered).unwrap_or(0));
    }
    calls.push(Known { key: key.clone(), attempt, state: State::Running });
    key
}

/// A swap fails only because another succeeded, so the loop ends.
async fn change<T>(
    agent: &Agent,
    key: Key,
    edit: impl Fn(&mut Vec<Known>) -> T,
) -> Result<T, StoreError> {
    let read = |bytes: &[u8]| {
        let record =
            serde_json::from_slice(bytes).ok().filter(|record: &Record| record.v == FORMAT);
        record.ok_or_else(|| StoreError::new("a record of retries is damaged or in a newer format"))
    };
    loop {
        let now = agent.now();
        let before = agent.store().get(key, now).await?;
        let record = before.as_deref().map(read).transpose()?;
        let mut record = record.unwrap_or(Record { v: FORMAT, calls: Vec::new() });
        let outcome = edit(&mut record.calls);
        let after = serde_json::to_vec(&record).map_err(StoreError::new)?.into();
        let swap = Swap::new(key, before, Some(after), Lifetime::new(now, now + KEPT));
        if agent.store().apply(&swap).await? {
            return Ok(outcome);
        }
    }
}
