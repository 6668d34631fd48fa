//! Names the keys and arguments of `step.lua`, and runs it.

use std::num::NonZeroU8;
use std::sync::LazyLock;

use bytes::Bytes;
use redis::{ErrorKind, FromRedisValue, ServerErrorKind, ToRedisArgs};

use super::link::Link;
use crate::proto::{Timestamp, random};
use crate::store::{Claim, KEPT_PAST_EXPIRY, Key, Lifetime, StoreError, Swap, Uses};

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
    pub(super) wait: Option<NonZeroU8>,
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
        value: Option<&Bytes>,
        life: Lifetime,
    ) -> Result<(), StoreError> {
        self.run(
            "put",
            &self.with_attempt('v', key, random::uuid().as_u128()),
            life,
            optional(value),
        )
        .await
    }

    pub(super) async fn swap(&self, swap: &Swap) -> Result<bool, StoreError> {
        let keys = self.with_attempt('v', swap.key(), random::uuid().as_u128());
        self.run("swap", &keys, swap.life(), values(swap)).await
    }

    /// Whether the step was taken, or `None` if `swap` found another value.
    pub(super) async fn on_claim(
        &self,
        step: ClaimStep,
        claim: &Claim,
        swap: Option<&Swap>,
    ) -> Result<Option<bool>, StoreError> {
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
        let mut keys = Vec::from(self.with_attempt('c', claim.key(), claim.attempt()));
        keys.extend(swap.map(|swap| self.record('v', swap.key())));
        let swap = swap.map(|swap| (times(swap.life()), values(swap)));
        let taken: i8 = self.run(step, &keys, claim.life(), (terms, swap)).await?;
        Ok((taken >= 0).then_some(taken == 1))
    }

    /// The braces put a record, its attempts and the values beside it on one node of a cluster.
    fn record(&self, table: char, key: Key) -> String {
        let own = if key.name() == key.home() { String::new() } else { hex::encode(key.name()) };
        format!("{}{table}:{{{}}}{own}", self.prefix, hex::encode(key.home()))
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
        let head = (keys.len(), keys, step, times(life));
        let command = |name, script: &str| {
            let mut command = redis::cmd(name);
            command.arg(script).arg(head).arg(&rest);
            command
        };
        let send = |command| async move {
            match (self.wait, keys.first()) {
                (Some(replicas), Some(key)) if step != "get" => {
                    self.link.send_and_wait(&command, key, replicas).await
                }
                _ => self.link.send(&command).await,
            }
        };
        match send(command("EVALSHA", &HASH)).await {
            Err(error) if error.kind() == ErrorKind::Server(ServerErrorKind::NoScript) => {
                send(command("EVAL", SOURCE)).await
            }
            answer => answer,
        }
        .map_err(|cause| self.link.failure(&cause))
    }
}

/// The agent's clock judges expiry. The server only cleans up, so its clock may differ.
fn times(life: Lifetime) -> (u64, u64, u64) {
    let ttl = life.until().since(life.now()) + KEPT_PAST_EXPIRY;
    (life.now().unix(), life.until().unix(), ttl.as_secs())
}

fn values(swap: &Swap) -> impl ToRedisArgs {
    (optional(swap.value()), optional(swap.expected()))
}

fn optional(value: Option<&Bytes>) -> (bool, &[u8]) {
    (value.is_some(), value.map_or(&[], |value| &value[..]))
}
