//! How a policy service is set up.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ack_axum::proto::Did;
use serde::Deserialize;

use super::sha256;
use crate::{Error, Secret};

/// The settings of a [`PolicyService`](super::PolicyService). They can be read from a file.
///
/// ```
/// # use ack_services::policy::PolicySettings;
/// # let key = "a key of the operator's choice";
/// let mut settings = PolicySettings::new("did:web:policy.example.com".parse()?);
/// settings.admin_keys.push(key.into());
/// # Ok::<(), ack_axum::BoxError>(())
/// ```
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct PolicySettings {
    /// The service's DID. An agent that brings no DID gets this one, a colon and its name.
    #[serde(deserialize_with = "crate::typed::party")]
    pub did: Did,
    /// API keys that may make every call. Each has at least 16 characters.
    #[serde(default)]
    pub admin_keys: Vec<Secret>,
    /// API keys that may only get tokens and decisions.
    #[serde(default)]
    pub agent_keys: Vec<Secret>,
    /// The trust score of a new agent, from 0 to 100. The default is 0.
    #[serde(default)]
    pub default_trust: u8,
    /// How long a token lasts. The default is 60.
    #[serde(default = "a_minute")]
    pub token_seconds: u32,
    /// For how many days the audit log keeps an entry. By default it keeps all for good.
    #[serde(default)]
    pub audit_days: Option<u32>,
    /// Rego files, by policy id. More policies can be uploaded.
    #[serde(default)]
    pub policies: BTreeMap<String, PathBuf>,
}

fn a_minute() -> u32 {
    60
}

/// What an API key may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Agent,
    Admin,
}

impl PolicySettings {
    /// The defaults, which have no API key: enough for use in process.
    pub fn new(did: Did) -> Self {
        Self {
            did,
            admin_keys: Vec::new(),
            agent_keys: Vec::new(),
            default_trust: 0,
            token_seconds: a_minute(),
            audit_days: None,
            policies: BTreeMap::new(),
        }
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let is_weak = |key: &Secret| key.expose().len() < 16 || !key.expose().is_ascii();
        let is_admin = |key: &Secret| self.role(key.expose()) == Some(Role::Admin);
        let fault = if self.admin_keys.iter().chain(&self.agent_keys).any(is_weak) {
            "an API key must have at least 16 characters, all ASCII"
        } else if self.agent_keys.iter().any(is_admin) {
            "a key is in both admin_keys and agent_keys"
        } else if self.default_trust > 100 {
            "default_trust must be from 0 to 100"
        } else if self.token_seconds == 0 {
            "token_seconds must be at least 1"
        } else if self.audit_days == Some(0) {
            "audit_days must be at least 1; leave it out to keep every entry"
        } else {
            return Ok(());
        };
        Err(Error::invalid(fault))
    }

    /// Digests are compared, so the time taken says nothing about a key.
    pub(super) fn role(&self, key: &str) -> Option<Role> {
        let digest = sha256(key);
        let holds = |keys: &[Secret]| keys.iter().any(|known| sha256(known.expose()) == digest);
        (holds(&self.admin_keys).then_some(Role::Admin))
            .or(holds(&self.agent_keys).then_some(Role::Agent))
    }
}
