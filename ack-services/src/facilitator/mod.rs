//! The x402 facilitator: it checks EIP-3009 authorisations, and settles them on the EVM rail's
//! chains with gas of its own.

mod order;
mod routes;
mod scope;
mod settings;
mod settle;
mod table;
mod trial;

pub(crate) use table::SCHEMA;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use ack_axum::Agent;
use axum::Router;

use self::routes::Service;
use self::scope::Scope;
use self::settle::Settler;
use crate::rail::Evm;
use crate::rail::evm::Wallet;
use crate::{Database, Error};

pub(crate) use settings::FacilitatorSettings;

const MIN_KEY_LENGTH: usize = 24;
/// Less than sellers wait: 60 seconds for ours, and 90 for the official one.
const WAIT_SECONDS: u16 = 45;
/// Enough for a contract wallet that checks a passkey without a precompile.
const MAX_GAS: u32 = 600_000;

#[derive(Clone)]
pub(crate) struct Facilitator(Arc<Service>);

impl Facilitator {
    /// Checks the settings. No node is asked yet.
    pub(crate) async fn open(
        agent: &Agent,
        database: &Database,
        rails: &[Evm],
        settings: FacilitatorSettings,
    ) -> Result<Self, Error> {
        if rails.is_empty() {
            return Err(Error::invalid("there is no chain; add an [[evm]] table"));
        }
        let scopes = Scope::all(&rails.iter().map(Evm::chain).collect::<Vec<_>>(), &settings)?;
        let wallet = Wallet::new(&settings.key)
            .ok_or_else(|| Error::invalid("`key` needs 64 hex digits"))?;
        if let Some(keys) = &settings.api_keys
            && (keys.is_empty() || keys.iter().any(|key| key.expose().len() < MIN_KEY_LENGTH))
        {
            return Err(Error::invalid(format!(
                "`api_keys` needs keys of {MIN_KEY_LENGTH} characters or more; leave it out to \
                 serve any caller"
            )));
        }
        database.migrate(&SCHEMA).await?;
        let wait = settings.wait_seconds.map_or(WAIT_SECONDS, u16::from);
        let settler = Settler {
            agent: agent.clone(),
            wallet,
            max_gas: settings.max_gas.map_or(MAX_GAS, u32::from).into(),
            wait: Duration::from_secs(wait.into()),
        };
        Ok(Self(Arc::new(Service {
            scopes,
            settler,
            api_keys: settings.api_keys,
            guesses: Default::default(),
        })))
    }

    /// `/verify`, `/settle` and `/supported`.
    pub(crate) fn router(&self) -> Router {
        routes::all(Arc::clone(&self.0))
    }
}

impl fmt::Debug for Facilitator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let signer = self.0.settler.wallet.address;
        f.debug_struct("Facilitator").field("signer", &signer).finish_non_exhaustive()
    }
}
