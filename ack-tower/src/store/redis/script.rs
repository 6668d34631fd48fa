//! Names the keys and arguments of `step.lua`, and runs it.

use std::sync::LazyLock;

use redis::{ErrorKind, FromRedisValue, ServerErrorKind, ToRedisArgs};

use super::link::Link;
use crate::proto::{Timestamp, random};
use crate::store::{Claim, KEPT_PAST_EXPIRY, Key, Lifetime, StoreError, Uses};

const SOURCE: &str = include_str!("step.lua");
static HASH: LazyLock<String> = LazyLock::new(|| redis::Script::new(SOURCE).get_hash().to_owned());

#[derive(Debug, Clone, Copy)]
pub(super) enum ClaimStep {
    Take,
    GiveBack,
    Undo,
}

pub(super) struct Script {
    pub(super) link: Link,
    pub(super) prefix: String,
}

impl Script {
    pub(super) async fn mark(&self, key: Key, life: Lifetime) -> Result<bool, StoreError> {
        let attempt = random::uuid().as_u64_pair().1.to_be_bytes();
        self.run("mark", &[self.record('m', key)], life, &attempt[..]).await
    }

    pub(super) async fn get(
        &self,
        key: Key,
        now: Timestamp,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        self.run("get", &[self.record('v', key)], Lifetime::new(now, now), None::<u8>).await
    }

    pub(super) async fn put(
        &self,
        key: Key,
        value: &[u8],
        life: Lifetime,
    ) -> Result<(), StoreError> {
        self.run("put", &self.with_attempt('v', key, random::uuid().as_u128()), life, value).await
    }

    pub(super) async fn swap(
        &self,
        key: Key,
        expected: Option<&[u8]>,
        value: &[u8],
        life: Lifetime,
    ) -> Result<bool, StoreError> {
        let keys = self.with_attempt('v', key, random::uuid().as_u128());
        self.run("swap", &keys, life, (value, expected)).await
    }

    pub(super) async fn on_claim(
        &self,
        step: ClaimStep,
        claim: &Claim,
    ) -> Result<bool, StoreError> {
        let step = match step {
            ClaimStep::Take => "claim",
            ClaimStep::GiveBack => "give_back",
            ClaimStep::Undo => "undo",
        };
        let (count, period) = match claim.uses() {
            Uses::Count(count) => (count.get(), 0),
            Uses::Period(period) => (0, period.as_secs()),
        };
        let terms = (count, period, claim.start_by().unix(), claim.max_give_backs());
        self.run(step, &self.with_attempt('c', claim.key(), claim.attempt()), claim.life(), terms)
            .await
    }

    /// The braces put a record and its attempts on one node of a cluster.
    fn record(&self, table: char, key: Key) -> String {
        format!("{}{table}:{{{}}}", self.prefix, hex::encode(key.as_bytes()))
    }

    fn with_attempt(&self, table: char, key: Key, attempt: u128) -> [String; 2] {
        let record = self.record(table, key);
        let attempt = format!("{record}:{attempt:032x}");
        [record, attempt]
    }

    async fn run<T: FromRedisValue>(
        &self,
        step: &str,
        keys: &[String],
        life: Lifetime,
        rest: impl ToRedisArgs,
    ) -> Result<T, StoreError> {
        // The agent's clock judges expiry. The server only cleans up, so its clock may differ.
        let ttl = life.until().since(life.now()) + KEPT_PAST_EXPIRY;
        let head = (keys.len(), keys, step, life.now().unix(), life.until().unix(), ttl.as_secs());
        let command = |name, script: &str| {
            let mut command = redis::cmd(name);
            command.arg(script).arg(head).arg(&rest);
            command
        };
        match self.link.send(&command("EVALSHA", &HASH)).await {
            Err(error) if error.kind() == ErrorKind::Server(ServerErrorKind::NoScript) => {
                self.link.send(&command("EVAL", SOURCE)).await
            }
            answer => answer,
        }
        .map_err(|cause| self.link.failure(&cause))
    }
}
