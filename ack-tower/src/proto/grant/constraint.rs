//! What a server knows about one constraint.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use http::request::Parts;
use serde_json::Value;

use crate::proto::Money;

type Check = dyn Fn(&Value, &Parts) -> bool + Send + Sync;
type Narrowing = dyn Fn(&Value, &Value) -> bool + Send + Sync;

/// A constraint that a server knows: when a request meets it, and when a child's value is as
/// narrow as its parent's. Unless told otherwise, the two must be equal.
///
/// ```
/// # use ack_tower::grant::Constraint;
/// let region = Constraint::new("region", |value, _request| value == "eu");
/// let limit = Constraint::for_handler("maxOrder").at_most();
/// ```
#[derive(Clone)]
#[must_use]
pub struct Constraint {
    name: String,
    check: Arc<Check>,
    narrowing: Arc<Narrowing>,
}

impl Constraint {
    /// A constraint that a request meets when `check` says so, for the value in each link.
    pub fn new(
        name: impl Into<String>,
        check: impl Fn(&Value, &Parts) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), check: Arc::new(check), narrowing: Arc::new(|_, _| false) }
    }

    /// A constraint that the layer lets pass with any value, because the handler enforces it.
    pub fn for_handler(name: impl Into<String>) -> Self {
        Self::new(name, |_, _| true)
    }

    /// A child may have a smaller whole number, or a smaller amount such as `"5.00 USD"`.
    pub fn at_most(self) -> Self {
        let money = |value: &Value| value.as_str()?.parse::<Money>().ok();
        self.narrower_if(move |child, parent| match (child.as_u64(), parent.as_u64()) {
            (Some(child), Some(parent)) => child <= parent,
            _ => money(child).zip(money(parent)).is_some_and(|(child, parent)| child <= parent),
        })
    }

    /// A child may have a list of some of its parent's items.
    pub fn subset(self) -> Self {
        self.narrower_if(|child, parent| {
            child.as_array().zip(parent.as_array()).is_some_and(|(child, parent)| {
                let allowed: HashSet<_> = parent.iter().collect();
                child.iter().all(|item| allowed.contains(item))
            })
        })
    }

    /// A child may have a value for which `is_narrower(child, parent)` holds.
    pub fn narrower_if(
        mut self,
        is_narrower: impl Fn(&Value, &Value) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.narrowing = Arc::new(is_narrower);
        self
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn is_met(&self, value: &Value, request: &Parts) -> bool {
        (self.check)(value, request)
    }

    pub(super) fn is_within(&self, child: &Value, parent: &Value) -> bool {
        child == parent || (self.narrowing)(child, parent)
    }
}

impl fmt::Debug for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Constraint").field("name", &self.name).finish_non_exhaustive()
    }
}
