//! Who is an operator: access keys, and the browser sessions that they open.

use std::time::Duration;

use ack_axum::proto::Timestamp;
use aws_lc_rs::{hmac, rand};
use serde::Deserialize;

use crate::digest::{digest, same};
use crate::error::QueryResult;
use crate::payment::record::SERVICE;
use crate::{Database, Error, Secret};

const MIN_KEY_LENGTH: usize = 24;
pub(super) const SESSION_LASTS: Duration = Duration::from_secs(8 * 3600);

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
    /// more: it is not a password to remember, and guesses are not slowed down.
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

fn tag(key: &str, text: &str) -> String {
    hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()), text.as_bytes()))
}

pub(super) struct Session {
    pub(super) operator: String,
    pub(super) token: String,
}

impl Session {
    /// What each form carries. Only who knows the cookie can work it out.
    pub(super) fn form_token(&self) -> String {
        tag(&self.token, "form")
    }

    pub(super) fn made(&self, form_token: &str) -> bool {
        same(&self.form_token(), form_token)
    }
}

pub(crate) struct Logins {
    operators: Vec<Operator>,
    database: Database,
}

impl Logins {
    pub(crate) fn new(database: &Database, operators: Vec<Operator>) -> Result<Self, Error> {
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
        Ok(Self { operators, database: database.clone() })
    }

    /// The name of the operator who has this key.
    pub(super) fn holder_of(&self, key: &str) -> Option<&str> {
        let holder = self.operators.iter().find(|operator| same(operator.key.expose(), key.trim()));
        holder.map(|operator| operator.name.as_str())
    }

    pub(super) async fn log_in(
        &self,
        name: &str,
        key: &str,
        now: Timestamp,
    ) -> Result<Option<Session>, Error> {
        let is_named = |holder: &&str| holder.trim().to_lowercase() == name.trim().to_lowercase();
        let Some(operator) = self.holder_of(key).filter(is_named) else { return Ok(None) };
        let (token, pool) = (Operator::generate_key()?, self.database.pool());
        let prune = sqlx::query("DELETE FROM operator_sessions WHERE expires_at <= $1");
        prune.bind(now.unix().cast_signed()).execute(pool).await.db()?;
        sqlx::query("INSERT INTO operator_sessions (token_hash, operator, key_tag, expires_at) VALUES ($1, $2, $3, $4)")
            .bind(digest(&[&token]))
            .bind(operator)
            .bind(tag(key.trim(), &token))
            .bind((now + SESSION_LASTS).unix().cast_signed())
            .execute(pool)
            .await
            .db()?;
        Ok(Some(Session { operator: operator.to_owned(), token }))
    }

    /// A session ends with its time, with its operator, and when that operator's key changes.
    pub(super) async fn session(
        &self,
        token: &str,
        now: Timestamp,
    ) -> Result<Option<Session>, Error> {
        let row: Option<(String, String)> =
            sqlx::query_as("SELECT operator, key_tag FROM operator_sessions WHERE token_hash = $1 AND expires_at > $2")
                .bind(digest(&[token]))
                .bind(now.unix().cast_signed())
                .fetch_optional(self.database.pool())
                .await
                .db()?;
        let still_holds = |(name, key_tag): &(String, String)| {
            self.operators
                .iter()
                .any(|o| o.name == *name && same(&tag(o.key.expose(), token), key_tag))
        };
        Ok(row
            .filter(still_holds)
            .map(|(operator, _)| Session { operator, token: token.to_owned() }))
    }

    pub(super) async fn log_out(&self, session: &Session) -> Result<(), Error> {
        let query = sqlx::query("DELETE FROM operator_sessions WHERE token_hash = $1");
        query.bind(digest(&[&session.token])).execute(self.database.pool()).await.map(drop).db()
    }
}
