//! A change of one value that depends on what it is now.

use std::fmt;

use bytes::Bytes;

use super::{Claim, Key, Lifetime, StoreError};

/// Replaces or removes a value, if the present one is the expected one.
///
/// ```
/// # use ack_tower::{Agent, store::{Key, Lifetime, Swap}};
/// # async fn example(agent: Agent, life: Lifetime) -> Result<(), ack_tower::BoxError> {
/// let unlock = Swap::new(Key::new(&["my-app", "lock"]), Some("mine".into()), None, life);
/// let was_mine = agent.store().apply(&unlock).await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Swap {
    key: Key,
    expected: Option<Bytes>,
    value: Option<Bytes>,
    life: Lifetime,
}

impl Swap {
    /// From `expected` to `value`, where `None` stands for no value.
    pub fn new(key: Key, expected: Option<Bytes>, value: Option<Bytes>, life: Lifetime) -> Self {
        Self { key, expected, value, life }
    }

    /// Names the value.
    pub fn key(&self) -> Key {
        self.key
    }

    /// What the value must be now. An expired value counts as none.
    pub fn expected(&self) -> Option<&Bytes> {
        self.expected.as_ref()
    }

    /// What the value becomes. `None` removes it.
    pub fn value(&self) -> Option<&Bytes> {
        self.value.as_ref()
    }

    /// How long the new value lives.
    pub fn life(&self) -> Lifetime {
        self.life
    }

    /// Takes this swap back. The former value's life is not known, so it gets that of the purchase.
    pub(super) fn reversed(&self, claim: &Claim) -> Self {
        let life = Lifetime::new(self.life.now(), self.life.until().max(claim.life().until()));
        Self::new(self.key, self.value.clone(), self.expected.clone(), life)
    }

    /// Only a Redis cluster needs this. All stores ask it, so that any test shows the mistake.
    pub(super) fn beside(&self, claim: &Claim) -> Result<&Self, StoreError> {
        if self.key.home() != claim.key().home() {
            return Err(StoreError::new("a value that changes with a purchase must be beside it"));
        }
        Ok(self)
    }
}

// Values hold receipts and paid answers.
impl fmt::Debug for Swap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut swap = f.debug_struct("Swap");
        swap.field("key", &self.key).field("life", &self.life).finish_non_exhaustive()
    }
}
