//! What would stop working if a service retired some of its keys.

use std::time::Duration;

use ack_axum::proto::{PublicKey, Timestamp, Token};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Serialize;
use serde_json::Value;

use crate::error::QueryResult;
use crate::{Database, Error, receipt, register};

/// For how long a seller is taken to honour a receipt, if its quote does not say.
const USUALLY_REDEEMABLE: Duration = Duration::from_secs(86_400);

/// The credentials and receipts that some keys of a service have signed, and that are still good.
///
/// ```
/// # use ack_axum::{Agent, KeyFolder};
/// # use ack_services::{Database, KeyUse};
/// # async fn retire(agent: Agent, database: Database) -> Result<(), ack_axum::BoxError> {
/// let mut keys = KeyFolder::open("./agent")?;
/// let signed = KeyUse::count(&database, &keys.other_keys(), agent.now()).await?;
/// if signed.credentials() + signed.receipts() == 0 {
///     keys.retire()?;
/// }
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, Default, Serialize)]
pub struct KeyUse {
    credentials: u64,
    receipts: u64,
    #[serde(skip)]
    until: Option<Timestamp>,
}

impl KeyUse {
    /// Reads all that the services in this database have issued and not revoked.
    pub async fn count(
        database: &Database,
        keys: &[PublicKey],
        now: Timestamp,
    ) -> Result<Self, Error> {
        database.migrate(&register::SCHEMA).await?;
        let (mut found, mut last) = (Self::default(), -1);
        loop {
            let query = "SELECT number, kind, token FROM issued WHERE number > $1
                         AND token IS NOT NULL AND revoked_at IS NULL ORDER BY number LIMIT 1000";
            let page: Vec<(i64, String, String)> =
                sqlx::query_as(query).bind(last).fetch_all(database.pool()).await.db()?;
            let Some((number, ..)) = page.last() else { return Ok(found) };
            last = *number;
            for (_, kind, token) in page.iter().filter(|row| is_signed_by(&row.2, keys)) {
                let claims = Token::new(token).unverified_claims().unwrap_or_default();
                let (count, until) = match kind.as_str() {
                    "credentials" => (&mut found.credentials, time(&claims["exp"])),
                    _ => (&mut found.receipts, end_of_receipt(&claims)),
                };
                let until = until.unwrap_or(Timestamp::MAX);
                if now < until {
                    *count += 1;
                    found.until = found.until.max(Some(until));
                }
            }
        }
    }

    /// How many credentials are in force.
    pub fn credentials(&self) -> u64 {
        self.credentials
    }

    /// How many receipts a seller could still take. Only the seller knows which are used up.
    pub fn receipts(&self) -> u64 {
        self.receipts
    }

    /// When the last of them runs out.
    pub fn until(&self) -> Option<Timestamp> {
        self.until
    }
}

fn is_signed_by(token: &str, keys: &[PublicKey]) -> bool {
    let header = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').next().unwrap_or_default());
    let header: Value = serde_json::from_slice(&header.unwrap_or_default()).unwrap_or_default();
    let name = header["kid"].as_str().and_then(|kid| kid.rsplit('#').next());
    keys.iter().any(|key| Some(key.thumbprint()) == name)
}

fn time(claim: &Value) -> Option<Timestamp> {
    claim.as_u64().map(Timestamp::from_unix)
}

fn end_of_receipt(claims: &Value) -> Option<Timestamp> {
    let quote = Token::new(receipt::quote_in(claims)?).unverified_claims().ok()?;
    let period = Duration::from_secs(quote["ack"]["period"].as_u64().unwrap_or(0));
    let usual = time(&quote["exp"]).max(time(&claims["nbf"])).map(|end| end + USUALLY_REDEEMABLE);
    time(&quote["ack"]["redeemBy"]).map(|end| end + period).or(usual)
}
