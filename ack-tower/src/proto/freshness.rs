//! When a proof is valid, and whom it is for.

use std::time::Duration;

use super::json::Json;
use super::jwt::Jwt;
use super::refusal::{Code, Refusal};
use super::{Did, Timestamp};

const MAX_ID_LENGTH: usize = 256;

/// The present, and how far a peer's times may lie from it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Window {
    pub(crate) now: Timestamp,
    pub(crate) skew: Duration,
    pub(crate) lifetime: Duration,
}

/// What makes a proof single: its `jti` or `nonce`, and the last second in which it is accepted.
#[derive(Debug, Clone)]
pub(crate) struct Once {
    pub(crate) id: String,
    pub(crate) valid_until: Timestamp,
}

impl Once {
    /// The second skew is for another server of this agent whose clock is behind.
    pub(crate) fn marked_until(&self, skew: Duration) -> Timestamp {
        self.valid_until + skew + Duration::from_secs(1)
    }
}

impl Window {
    pub(crate) fn has_passed(&self, time: Timestamp) -> bool {
        self.now > time + self.skew
    }

    pub(crate) fn is_ahead(&self, time: Timestamp) -> bool {
        time > self.now + self.skew
    }

    /// Checks a proof that is valid from `start` to `end`.
    pub(crate) fn admit(
        &self,
        id: &str,
        start: Timestamp,
        end: Timestamp,
    ) -> Result<Once, Refusal> {
        if id.is_empty() || id.len() > MAX_ID_LENGTH {
            let detail =
                format!("the proof's `jti` or `nonce` must have 1 to {MAX_ID_LENGTH} bytes");
            return Err(Refusal::proof_invalid(detail));
        }
        let stale = |what| {
            Err(Refusal::new(
                Code::ProofExpired,
                format!("the proof {what}; it is now {}", self.now),
            ))
        };
        if self.is_ahead(start) {
            return stale(format!("is dated {start}, in the future"));
        }
        if self.has_passed(end) {
            return stale(format!("expired at {end}"));
        }
        Ok(Once { id: id.to_owned(), valid_until: end + self.skew })
    }

    /// Checks the times and the `jti` of a short-lived token.
    pub(crate) fn admit_token(&self, jwt: &Jwt) -> Result<Once, Refusal> {
        let missing = |name| Refusal::proof_invalid(format!("the token has no `{name}`"));
        let end = jwt.time("exp")?.ok_or_else(|| missing("exp"))?;
        let (issued, not_before) = (jwt.time("iat")?, jwt.time("nbf")?);
        // Signers read their clock once for `iat` and again for `exp`.
        let longest = self.lifetime.saturating_add(Duration::from_secs(1));
        if end > issued.unwrap_or(self.now + self.skew) + longest {
            let detail = format!("the token lives longer than {} s", self.lifetime.as_secs());
            return Err(Refusal::proof_invalid(detail));
        }
        let id = jwt.claims().get("jti").as_str().ok_or_else(|| missing("jti"))?;
        self.admit(id, issued.max(not_before).unwrap_or(self.now), end)
    }
}

/// Whether the token names a recipient at all.
pub(crate) fn is_addressed(jwt: &Jwt) -> bool {
    jwt.claims().find("aud").is_some()
}

pub(crate) fn check_audience(jwt: &Jwt, recipient: &Did) -> Result<(), Refusal> {
    let mut audience = jwt.claims().get("aud").items().filter_map(Json::as_str);
    let is_us = |did: &str| {
        did == recipient.as_str() || did.parse().is_ok_and(|did: Did| did == *recipient)
    };
    if audience.any(is_us) {
        return Ok(());
    }
    Err(Refusal::new(Code::WrongAudience, format!("the token's `aud` does not name {recipient}")))
}
