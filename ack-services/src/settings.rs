//! The services' settings, as a file holds them.

use ack_axum::Trust;
use ack_axum::proto::Did;
use serde::Deserialize;

use crate::money::Sum;
use crate::payment::allowance::settings::AllowanceSettings;
use crate::payment::{Limits, Rate, Rounding};
use crate::policy::PolicySettings;
use crate::{Error, Operator};

/// Which services to run, and how. Read it with serde, from TOML or any other format.
///
/// A service or rail runs if its table is there. `docs/settings.md` lists every key.
///
/// The tables `evm` and `facilitator` need the feature `evm`, and the table `stripe` the feature
/// `stripe`.
///
/// ```
/// # use ack_services::Settings;
/// let settings: Settings = serde_json::from_value(serde_json::json!({
///     "payments": {"payers": {"issuers": ["did:web:id.example.com"]}},
///     "receipts": {},
///     "ledger": {},
/// }))?;
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub(crate) identity: Option<Identity>,
    pub(crate) receipts: Option<Receipts>,
    pub(crate) payments: Option<Payments>,
    pub(crate) policy: Option<PolicySettings>,
    pub(crate) ledger: Option<Ledger>,
    #[cfg(feature = "evm")]
    pub(crate) evm: Vec<crate::rail::EvmSettings>,
    #[cfg(feature = "evm")]
    pub(crate) facilitator: Option<crate::facilitator::FacilitatorSettings>,
    #[cfg(feature = "stripe")]
    pub(crate) stripe: Option<crate::rail::StripeSettings>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Identity {
    #[serde(deserialize_with = "crate::typed::some_parties")]
    pub(crate) owners: Option<Vec<Did>>,
    pub(crate) credential_days: Option<std::num::NonZeroU16>,
    pub(crate) w3c_status_lists: bool,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Receipts {
    #[serde(deserialize_with = "crate::typed::parties")]
    pub(crate) payment_services: Vec<Did>,
    pub(crate) w3c_status_lists: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Payments {
    pub(crate) payers: Payers,
    pub(crate) allowances: Option<AllowanceSettings>,
    #[serde(default, deserialize_with = "crate::typed::parties")]
    pub(crate) receipt_services: Vec<Did>,
    #[serde(default)]
    pub(crate) rates: Vec<Rate>,
    #[serde(default)]
    pub(crate) rounding: Rounding,
    pub(crate) hold_minutes: Option<std::num::NonZeroU32>,
    #[serde(default)]
    pub(crate) limits: Limits,
    #[serde(default)]
    pub(crate) operators: Vec<Operator>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Payers {
    Any,
    #[serde(deserialize_with = "crate::typed::parties")]
    Dids(Vec<Did>),
    #[serde(deserialize_with = "crate::typed::parties")]
    Issuers(Vec<Did>),
}

impl Payers {
    pub(crate) fn trust(&self) -> Result<Trust, Error> {
        Ok(match self {
            Self::Any => Trust::any(),
            Self::Dids(dids) => Trust::dids(dids.iter().map(Did::as_str))?,
            Self::Issuers(issuers) => Trust::issuers(issuers.iter().map(Did::as_str))?,
        })
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Ledger {
    #[serde(deserialize_with = "crate::typed::amounts")]
    pub(crate) play_money: Vec<Sum>,
}

// Settings never change once they are read, so a panic cannot leave them half changed.
impl std::panic::UnwindSafe for Settings {}
impl std::panic::RefUnwindSafe for Settings {}

impl Settings {
    /// Identity, receipts and payments, for development: any DID is served and gets 100 USD of play money, and
    /// a payment above 10 USD waits for `operator`.
    pub fn dev(operator: Operator) -> Result<Self, Error> {
        let payments = Payments {
            payers: Payers::Any,
            allowances: Some(AllowanceSettings::dev()),
            receipt_services: Vec::new(),
            rates: Vec::new(),
            rounding: Rounding::default(),
            hold_minutes: None,
            limits: Limits::default().hold_above("10 USD".parse()?),
            operators: vec![operator],
        };
        let mut settings = Self { payments: Some(payments), ..Self::default() };
        (settings.identity, settings.receipts) =
            (Some(Identity::default()), Some(Receipts::default()));
        settings.ledger = Some(Ledger { play_money: vec![Sum("100 USD".parse()?)] });
        Ok(settings)
    }

    /// Refuses tables that do not make a whole, before anything is written to the database.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let has_rail = self.ledger.is_some();
        #[cfg(feature = "evm")]
        let has_rail = has_rail || !self.evm.is_empty();
        #[cfg(feature = "stripe")]
        let has_rail = has_rail || self.stripe.is_some();
        let has_other = self.identity.is_some() || self.receipts.is_some() || self.policy.is_some();
        #[cfg(feature = "evm")]
        let has_other = has_other || self.facilitator.is_some();
        Err(Error::invalid(match &self.payments {
            None if !has_other => {
                "no service is set up: add `identity`, `receipts`, `payments`, `policy` or `facilitator`"
            }
            Some(_) if !has_rail => "payments: there is no rail; add `ledger`, `evm` or `stripe`",
            Some(payments) if payments.receipt_services.is_empty() && self.receipts.is_none() => {
                "payments: nobody issues receipts; add `receipts`, or set `payments.receipt_services`"
            }
            _ => return Ok(()),
        }))
    }
}
