//! Operators' sessions in the browser.

use std::time::Duration;

use aws_lc_rs::hmac;

use crate::Error;
use crate::digest::{digest, same};
use crate::error::QueryResult;
use crate::payment::PaymentService;
use crate::payment::operators::Operator;

pub(super) const SESSION_LASTS: Duration = Duration::from_secs(8 * 3600);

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

    /// Logs in the operator who holds this key. A browser has one cookie for all of its tabs, so
    /// its `earlier` session goes on if it is the same operator's, and ends if it is another's.
    pub(super) async fn open(
        service: &PaymentService,
        (operator, key): (&str, &str),
        earlier: Option<Self>,
    ) -> Result<Self, Error> {
        let token = match earlier {
            Some(earlier) if earlier.operator == operator => earlier.token,
            Some(earlier) => {
                earlier.close(service).await.and_then(|()| Operator::generate_key())?
            }
            None => Operator::generate_key()?,
        };
        let (now, pool) = (service.0.agent.now(), service.database().pool());
        let prune = sqlx::query("DELETE FROM operator_sessions WHERE expires_at <= $1");
        prune.bind(now.unix().cast_signed()).execute(pool).await.db()?;
        sqlx::query(
            "INSERT INTO operator_sessions (token_hash, operator, key_tag, expires_at)
             VALUES ($1, $2, $3, $4)
             ON CONFLICT (token_hash) DO UPDATE SET expires_at = excluded.expires_at",
        )
        .bind(digest(&[&token]))
        .bind(operator)
        .bind(tag(key.trim(), &token))
        .bind((now + SESSION_LASTS).unix().cast_signed())
        .execute(pool)
        .await
        .db()?;
        Ok(Self { operator: operator.to_owned(), token })
    }

    /// A session ends with its time, with its operator, and when that operator's key changes.
    pub(super) async fn find(service: &PaymentService, token: &str) -> Result<Option<Self>, Error> {
        let row: Option<(String, String)> = sqlx::query_as(
            "SELECT operator, key_tag FROM operator_sessions WHERE token_hash = $1 AND expires_at > $2",
        )
        .bind(digest(&[token]))
        .bind(service.0.agent.now().unix().cast_signed())
        .fetch_optional(service.database().pool())
        .await
        .db()?;
        let still_holds = |(name, key_tag): &(String, String)| {
            let key = service.0.operators.key_of(name);
            key.is_some_and(|key| same(&tag(key.expose(), token), key_tag))
        };
        Ok(row.filter(still_holds).map(|(operator, _)| Self { operator, token: token.to_owned() }))
    }

    pub(super) async fn close(self, service: &PaymentService) -> Result<(), Error> {
        let query = sqlx::query("DELETE FROM operator_sessions WHERE token_hash = $1");
        query.bind(digest(&[&self.token])).execute(service.database().pool()).await.map(drop).db()
    }
}
