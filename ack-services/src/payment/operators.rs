//! The people who may decide on payments, and their keys.

use std::sync::{PoisonError, RwLock};

use aws_lc_rs::rand;
use axum::http::Extensions;
use serde::Deserialize;

use super::record::SERVICE;
use crate::digest::same;
use crate::guesses::Guesses;
use crate::problem::Problem;
use crate::{Error, Secret};

const MIN_KEY_LENGTH: usize = 24;

/// A person who may decide on payments, and the key with which they log in.
///
/// ```
/// # use ack_services::Operator;
/// let key = Operator::generate_key()?;
/// let operator = Operator::new("treasury", key.as_str());
/// # Ok::<(), ack_services::Error>(())
/// ```
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Operator {
    name: String,
    key: Secret,
}

impl Operator {
    /// The name goes into the history of payments. The key must be random, and 24 characters or
    /// more. Guesses are slowed down, and with 40 or more a guesser cannot shut its holder out.
    pub fn new(name: &str, key: impl Into<Secret>) -> Self {
        Self { name: name.to_owned(), key: key.into() }
    }

    /// A fresh key of 192 random bits.
    pub fn generate_key() -> Result<String, Error> {
        let mut bytes = [0; 24];
        rand::fill(&mut bytes)
            .map_err(|_| Error::unavailable("the system gives no random bytes"))?;
        Ok(hex::encode(bytes))
    }
}

pub(crate) struct Operators {
    all: RwLock<Vec<Operator>>,
    guesses: Guesses,
}

impl Operators {
    pub(super) fn new(operators: Vec<Operator>) -> Result<Self, Error> {
        for (n, Operator { name, key }) in operators.iter().enumerate() {
            let wrong = |why: &str| Err(Error::invalid(format!("the operator {name:?} {why}")));
            let is_reserved = name == SERVICE || name.starts_with("did:");
            if name.trim().is_empty() || name.contains(char::is_control) || is_reserved {
                return wrong("needs another name");
            }
            let key = key.expose();
            if key.len() < MIN_KEY_LENGTH || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
                return wrong("needs a random key of 24 or more ASCII characters, without spaces");
            }
            if operators[..n].iter().any(|other| other.name == *name || other.key.expose() == key) {
                return wrong("shares a name or a key with another");
            }
        }
        Ok(Self { all: RwLock::new(operators), guesses: Guesses::default() })
    }

    /// Takes these in place of all others, unless one of them is wrong.
    pub(crate) fn replace(&self, operators: Vec<Operator>) -> Result<(), Error> {
        let new = Self::new(operators)?.all.into_inner().unwrap_or_else(PoisonError::into_inner);
        *self.all.write().unwrap_or_else(PoisonError::into_inner) = new;
        Ok(())
    }

    fn find(&self, is_wanted: impl Fn(&Operator) -> bool) -> Option<Operator> {
        let all = self.all.read().unwrap_or_else(PoisonError::into_inner);
        all.iter().find(|operator| is_wanted(operator)).cloned()
    }

    /// The name of the operator who has this key.
    pub(crate) fn holder_of(
        &self,
        request: &Extensions,
        key: &str,
    ) -> Result<Option<String>, Problem> {
        self.guesses.check(request, key, |key| {
            self.find(|operator| same(operator.key.expose(), key)).map(|operator| operator.name)
        })
    }

    pub(crate) fn key_of(&self, name: &str) -> Option<Secret> {
        self.find(|operator| operator.name == name).map(|operator| operator.key)
    }
}
