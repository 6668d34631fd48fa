//! A policy, and its answer.

use std::sync::Arc;

use async_trait::async_trait;

use super::PolicyInput;
use crate::BoxError;

/// Decides whether a caller may do what it asks.
///
/// A closure that returns a `bool` or a [`Decision`] is a policy. Implement the trait for one that
/// waits for something, or that can fail.
///
/// ```
/// # use ack_tower::policy::{Decision, Policy, PolicyInput};
/// fn read_only() -> impl Policy {
///     |input: &PolicyInput| match input.action() {
///         "GET" => Decision::allow(),
///         _ => Decision::deny("agents may only read"),
///     }
/// }
/// ```
#[async_trait]
pub trait Policy: Send + Sync + 'static {
    /// Decides. An error is logged, and the caller gets a 503 that does not show it.
    async fn decide(&self, input: &PolicyInput) -> Result<Decision, BoxError>;
}

#[async_trait]
impl<F, D> Policy for F
where
    F: Fn(&PolicyInput) -> D + Send + Sync + 'static,
    D: Into<Decision>,
{
    async fn decide(&self, input: &PolicyInput) -> Result<Decision, BoxError> {
        Ok(self(input).into())
    }
}

#[async_trait]
impl<P: Policy + ?Sized> Policy for Arc<P> {
    async fn decide(&self, input: &PolicyInput) -> Result<Decision, BoxError> {
        (**self).decide(input).await
    }
}

/// Allow or deny, and why.
///
/// ```
/// # use ack_tower::policy::Decision;
/// let decision = Decision::deny("the budget is spent");
/// assert!(!decision.is_allowed());
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Decision {
    allowed: bool,
    reason: Option<String>,
}

impl Decision {
    /// The request may go on.
    pub fn allow() -> Self {
        true.into()
    }

    /// The request is refused. The caller will see `reason`.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self::from(false).with_reason(reason)
    }

    /// Says why. Only the first 1,000 characters are kept, since a reason may quote the caller.
    pub fn with_reason(self, reason: impl Into<String>) -> Self {
        let reason: String = reason.into().chars().take(1000).collect();
        Self { reason: Some(reason).filter(|reason| !reason.is_empty()), ..self }
    }

    /// Whether the request may go on.
    pub fn is_allowed(&self) -> bool {
        self.allowed
    }

    /// Why, if the policy said.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }
}

impl From<bool> for Decision {
    fn from(allowed: bool) -> Self {
        Self { allowed, reason: None }
    }
}
