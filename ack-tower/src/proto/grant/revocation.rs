//! The grants that an owner has withdrawn.

use std::collections::BTreeSet;
use std::str::FromStr;
use std::time::Duration;

use serde_json::json;

use super::envelope::{Envelope, Unsigned, did, time};
use crate::proto::error::Error;
use crate::proto::json;
use crate::proto::jwt::Type;
use crate::proto::{Did, PublicKey, Timestamp, Token};

/// Whoever kept a copy of a list can pass it off as current for this long.
const MAX_LIFETIME: Duration = Duration::from_secs(86_400);

/// The ids of the links that an owner has withdrawn. It has been read, and nobody has vouched for
/// it. [`Agent::issue_revocation_list`](crate::Agent::issue_revocation_list) signs one.
///
/// ```
/// # use ack_tower::grant::RevocationList;
/// # fn example(text: &str) -> Result<(), ack_tower::Error> {
/// let list: RevocationList = text.parse()?;
/// println!("{} has withdrawn {} grants", list.owner(), list.ids().count());
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct RevocationList {
    envelope: Envelope,
    owner: Did,
    ids: BTreeSet<String>,
    issued_at: Timestamp,
    expires_at: Timestamp,
}

impl RevocationList {
    /// Whose list it is.
    pub fn owner(&self) -> &Did {
        &self.owner
    }

    /// The thumbprint of the key that it says it is signed by.
    pub fn signer_key(&self) -> &str {
        &self.envelope.signer_key
    }

    /// The withdrawn ids, in order.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.ids.iter().map(String::as_str)
    }

    /// When a newer list must have taken its place.
    pub fn expires_at(&self) -> Timestamp {
        self.expires_at
    }

    pub(crate) fn issued_at(&self) -> Timestamp {
        self.issued_at
    }

    pub(crate) fn lists(&self, id: &str) -> bool {
        self.ids.contains(id)
    }

    pub(crate) fn is_signed_by(&self, key: &PublicKey) -> bool {
        self.envelope.is_signed_by(key)
    }

    pub(crate) fn unsigned(
        (owner, key): (&Did, &PublicKey),
        ids: &BTreeSet<String>,
        (from, until): (Timestamp, Timestamp),
    ) -> Result<Unsigned, Error> {
        check_lifetime(from, until)
            .map_err(|why| Error::invalid(format!("a revocation list: {why}")))?;
        let claims = json::object([
            ("iss", Some(owner.as_str().into())),
            ("iat", Some(from.unix().into())),
            ("exp", Some(until.unix().into())),
            ("revoked", Some(json!(ids))),
        ]);
        Unsigned::new(Type::Revocations, key, &claims)
    }

    fn read(token: Token) -> Result<Self, String> {
        let (envelope, claims) = Envelope::open(token, &[Type::Revocations])?;
        let claims = claims.root();
        let (issued_at, expires_at) = (time(claims, "iat")?, time(claims, "exp")?);
        check_lifetime(issued_at, expires_at)?;
        let revoked = claims.get("revoked");
        let ids: Option<_> = revoked.items().map(|id| id.as_str().map(str::to_owned)).collect();
        let ids = ids.filter(|_| revoked.is_list()).ok_or("`revoked` must be a list of strings")?;
        Ok(Self { envelope, owner: did(claims, "iss")?, ids, issued_at, expires_at })
    }
}

fn check_lifetime(from: Timestamp, until: Timestamp) -> Result<(), String> {
    if until <= from || until.since(from) > MAX_LIFETIME {
        return Err(format!("it must last from 1 to {} s", MAX_LIFETIME.as_secs()));
    }
    Ok(())
}

impl FromStr for RevocationList {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::read(Token::new(text.trim_start_matches('\u{feff}')))
            .map_err(|why| Error::invalid(format!("not a revocation list: {why}")))
    }
}
