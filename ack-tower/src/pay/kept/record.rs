//! What the store holds of one intended call: a line of JSON, and then the answer's body.

use std::time::Duration;

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_LENGTH, DATE, TRAILER, TRANSFER_ENCODING};
use http::{HeaderName, HeaderValue, Response, response};
use serde::{Deserialize, Serialize};

use crate::proto::balance::Sum;
use crate::proto::headers::IDEMPOTENT_REPLAYED;
use crate::proto::{Timestamp, json};
use crate::store::{Key, Lifetime, StoreError, Swap};
use crate::{Agent, Body};

pub(super) const FORMAT: u8 = 1;

/// These describe one connection, not the answer.
static NOT_KEPT: [HeaderName; 5] = [CONNECTION, CONTENT_LENGTH, DATE, TRAILER, TRANSFER_ENCODING];

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Record {
    pub(super) v: u8,
    /// The run that wrote it.
    pub(super) owner: String,
    /// A digest of the caller and its key.
    pub(super) secret: Option<String>,
    /// A digest of what was asked.
    pub(super) request: String,
    pub(crate) stage: Stage,
    /// Until when the run counts as alive without a further sign. It is 0 once the run is over.
    pub(super) lease_until: u64,
    /// How often the call has been started again.
    pub(crate) retries: u32,
    /// Names the latest attempt to settle, in the books.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) settling: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) settlement: Option<String>,
    /// What the runs of a metered call have been charged together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) charged: Option<Sum>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) answer: Option<KeptAnswer>,
    /// Why there is no answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) loss: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Stage {
    /// The handler has been started.
    Running,
    /// Money may be moving.
    Settling,
    /// The money has moved, and the handler is still to run.
    Paid,
    Ended,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct KeptAnswer {
    status: u16,
    /// A value has one character for each of its bytes.
    headers: Vec<(String, String)>,
    #[serde(skip)]
    pub(super) body: Bytes,
}

impl KeptAnswer {
    pub(super) fn new(head: &response::Parts, body: Bytes) -> Self {
        let text = |value: &HeaderValue| value.as_bytes().iter().copied().map(char::from).collect();
        let kept = head.headers.iter().filter(|(name, _)| !NOT_KEPT.contains(name));
        let headers = kept.map(|(name, value)| (name.to_string(), text(value))).collect();
        Self { status: head.status.as_u16(), headers, body }
    }

    pub(super) fn replay(&self) -> Result<Response<Body>, StoreError> {
        let mut response = Response::builder().status(self.status);
        for (name, value) in &self.headers {
            response = response.header(name, value.chars().map(|c| c as u8).collect::<Vec<_>>());
        }
        let response = response.header(IDEMPOTENT_REPLAYED, "true");
        response.body(self.body.clone().into()).map_err(StoreError::new)
    }
}

impl Record {
    pub(crate) fn is_running(&self, now: Timestamp) -> bool {
        now.unix() < self.lease_until
    }

    pub(super) fn renew_lease(&mut self, agent: &Agent) {
        self.lease_until = (agent.now() + agent.limits().lease + Duration::from_secs(1)).unix();
    }

    /// A record that stands for money lasts as long as a receipt, however briefly answers are kept.
    fn life(&self, agent: &Agent) -> Lifetime {
        let limits = agent.limits();
        let time = match self.stage {
            Stage::Ended => limits.kept_answer_time,
            _ => limits.kept_answer_time.max(limits.redeemable) + limits.lease,
        };
        Lifetime::new(agent.now(), agent.now() + time)
    }
}

/// A record, and the bytes that a change of it must find in the store.
#[derive(Clone)]
pub(crate) struct Stored {
    pub(crate) record: Record,
    pub(super) bytes: Bytes,
}

impl Stored {
    pub(super) fn new(record: Record) -> Self {
        let body = record.answer.as_ref().map_or(&[][..], |answer| &answer.body);
        Self { bytes: [&json::to_vec(&record), &b"\n"[..], body].concat().into(), record }
    }

    pub(super) async fn read(agent: &Agent, key: Key) -> Result<Option<Self>, StoreError> {
        let damaged = || StoreError::new("a call's record is damaged or in a newer format");
        let stored = agent.store().get(key, agent.now()).await?;
        stored.map(|bytes| Self::parse(bytes).ok_or_else(damaged)).transpose()
    }

    fn parse(bytes: Bytes) -> Option<Self> {
        let end = memchr::memchr(b'\n', &bytes)?;
        let mut record: Record = serde_json::from_slice(&bytes[..end]).ok()?;
        record.answer.iter_mut().for_each(|answer| answer.body = bytes.slice(end + 1..));
        (record.v == FORMAT).then_some(Self { record, bytes })
    }

    /// The change from one record to another, where `None` is no record.
    pub(super) fn swap(agent: &Agent, key: Key, from: Option<&Self>, to: Option<&Self>) -> Swap {
        let now = agent.now();
        let life = to.map_or(Lifetime::new(now, now), |to| to.record.life(agent));
        let bytes = |stored: &Self| stored.bytes.clone();
        Swap::new(key, from.map(bytes), to.map(bytes), life)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_is_read_and_no_later_one() {
        let fixture = include_str!("format-1.txt");
        let record = Stored::parse(fixture.into()).unwrap().record;
        assert_eq!((record.stage, record.settlement.as_deref()), (Stage::Ended, Some("0xabc")));
        let answer = record.answer.clone().unwrap();
        assert_eq!(answer.body, "two\nlines\n");
        assert_eq!(answer.replay().unwrap().headers()["x-name"].as_bytes(), b"caf\xe9");
        assert_eq!(Stored::new(record).bytes, fixture);
        assert!(Stored::parse(fixture.replace("\"v\":1", "\"v\":2").into()).is_none());
    }
}
