//! Several services in one process, built from settings.

use std::time::Duration;

use ack_axum::Agent;
use ack_axum::proto::StatusEncoding;
use axum::Router;

use crate::account::AccountService;
#[cfg(feature = "evm")]
use crate::facilitator::Facilitator;
use crate::payment::{Builder, CurrentLimits};
use crate::policy::PolicyService;
use crate::rail::{Ledger, Rail};
use crate::settings::{Identity, Payments, Receipts};
use crate::{Database, Error, IdentityProvider, PaymentService, ReceiptService, Settings};

/// The services that some [`Settings`] ask for, all acting as one agent.
///
/// ```no_run
/// # use ack_services::{Database, Operator, Services, Settings};
/// # async fn serve(agent: ack_axum::Agent) -> Result<(), ack_axum::BoxError> {
/// let settings = Settings::dev(Operator::new("me", Operator::generate_key()?))?;
/// let services = Services::open(&agent, &Database::temporary().await?, settings).await?;
/// let app = services.router().merge(ack_axum::well_known(&agent));
/// axum::serve(tokio::net::TcpListener::bind("127.0.0.1:8402").await?, app).await?;
/// services.shut_down().await;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Services {
    identity: Option<IdentityProvider>,
    receipts: Option<ReceiptService>,
    payments: Option<PaymentService>,
    policy: Option<PolicyService>,
    ledger: Option<Ledger>,
    accounts: Option<AccountService>,
    limits: CurrentLimits,
    #[cfg(feature = "evm")]
    facilitator: Option<Facilitator>,
}

/// The services that use rails, while rails are being added.
#[derive(Default)]
struct Users {
    receipts: Option<ReceiptService>,
    payments: Option<Builder>,
}

impl Users {
    fn add(&mut self, rail: impl Rail + Clone) {
        self.receipts = self.receipts.take().map(|receipts| receipts.rail(rail.clone()));
        self.payments = self.payments.take().map(|payments| payments.rail(rail));
    }
}

fn encoding(is_w3c: bool) -> StatusEncoding {
    if is_w3c { StatusEncoding::W3c } else { StatusEncoding::Sdk }
}

async fn identity(
    agent: &Agent,
    database: &Database,
    settings: Identity,
) -> Result<IdentityProvider, Error> {
    let mut provider = IdentityProvider::open(agent, database).await?;
    if let Some(owners) = settings.owners {
        provider = provider.only_owners(owners);
    }
    if let Some(days) = settings.credential_days {
        provider = provider.lifetime(Duration::from_secs(u64::from(days.get()) * 86_400));
    }
    Ok(provider.status_encoding(encoding(settings.w3c_status_lists)))
}

async fn receipts(
    agent: &Agent,
    database: &Database,
    settings: Receipts,
) -> Result<ReceiptService, Error> {
    let service = ReceiptService::open(agent, database)
        .await?
        .status_encoding(encoding(settings.w3c_status_lists));
    Ok(settings.payment_services.into_iter().fold(service, ReceiptService::believe))
}

fn payments(
    agent: &Agent,
    database: &Database,
    settings: Payments,
    receipts: Option<&ReceiptService>,
) -> Result<Builder, Error> {
    let payers = settings.payers.trust().map_err(|error| error.at("payments.payers"))?;
    let mut builder =
        PaymentService::builder(agent, database, payers).rates(settings.rates, settings.rounding);
    if let Some(allowances) = settings.allowances {
        builder = builder.allowances(allowances.into_allowances());
    }
    if let Some(minutes) = settings.hold_minutes {
        builder = builder.hold_for(Duration::from_secs(u64::from(minutes.get()) * 60));
    }
    builder = receipts.into_iter().fold(builder, Builder::receipts);
    builder = settings.receipt_services.into_iter().fold(builder, Builder::remote_receipts);
    Ok(settings.operators.into_iter().fold(builder, Builder::operator))
}

impl Services {
    /// Builds the services, and creates or upgrades their tables. An error in the settings starts
    /// with the name of its table or key.
    pub async fn open(
        agent: &Agent,
        database: &Database,
        settings: Settings,
    ) -> Result<Self, Error> {
        settings.check()?;
        let at = |setting| move |error: Error| error.at(setting);
        let mut services = Self {
            identity: None,
            receipts: None,
            payments: None,
            policy: None,
            ledger: None,
            accounts: None,
            limits: CurrentLimits::default(),
            #[cfg(feature = "evm")]
            facilitator: None,
        };
        let mut users = Users::default();
        if let Some(settings) = settings.identity {
            services.identity =
                Some(identity(agent, database, settings).await.map_err(at("identity"))?);
        }
        if let Some(settings) = settings.policy {
            services.policy =
                Some(PolicyService::new(database, settings).await.map_err(at("policy"))?);
        }
        if let Some(settings) = settings.receipts {
            users.receipts =
                Some(receipts(agent, database, settings).await.map_err(at("receipts"))?);
        }
        if let Some(settings) = settings.payments {
            services.limits.replace(settings.limits.clone());
            let builder = payments(agent, database, settings, users.receipts.as_ref())?;
            users.payments = Some(builder.compliance(services.limits.clone()));
        }
        if let Some(settings) = settings.ledger {
            let grants = settings.play_money.into_iter().map(|sum| sum.0);
            let ledger =
                grants.fold(Ledger::open(database).await?.timed_by(agent), Ledger::play_money);
            users.add(services.ledger.insert(ledger).clone());
        }
        #[cfg(feature = "evm")]
        {
            let mut chains = Vec::new();
            for settings in settings.evm {
                let settings = settings.network(agent.network());
                chains.push(crate::rail::Evm::open(database, settings).await.map_err(at("evm"))?);
            }
            if let Some(settings) = settings.facilitator {
                let facilitator = Facilitator::open(agent, database, &chains, settings).await;
                services.facilitator = Some(facilitator.map_err(at("facilitator"))?);
            }
            chains.into_iter().for_each(|chain| users.add(chain));
        }
        #[cfg(feature = "stripe")]
        if let Some(settings) = settings.stripe {
            let settings = settings.network(agent.network());
            users.add(crate::rail::Stripe::open(database, settings).await.map_err(at("stripe"))?);
        }
        if let Some(builder) = users.payments {
            services.payments = Some(builder.build().await.map_err(at("payments"))?);
        }
        if services.identity.is_some() || services.payments.is_some() {
            let accounts = AccountService::open(agent, database).await?;
            let accounts = services.payments.iter().fold(accounts, AccountService::payments);
            services.accounts = Some(services.ledger.iter().fold(accounts, AccountService::ledger));
        }
        Ok(Self { receipts: users.receipts, ..services })
    }

    /// Takes from new settings the operators, the limits with their blocked parties, and the owners
    /// of allowances. All else stays as it is, and after an error these do too.
    pub fn reload(&self, settings: Settings) -> Result<(), Error> {
        let Some(PaymentService(service)) = &self.payments else { return Ok(()) };
        let gone = || Error::invalid("payments: only a restart takes the service away");
        let settings = settings.payments.ok_or_else(gone)?;
        service.operators.replace(settings.operators).map_err(|error| error.at("payments"))?;
        self.limits.replace(settings.limits);
        if let Some(allowances) = &service.allowances {
            allowances.owners.replace(settings.allowances.unwrap_or_default().owners);
        }
        Ok(())
    }

    /// The routes of all services, the operators' included. Add the agent's `well_known` routes.
    pub fn router(&self) -> Router {
        let routers = [
            self.identity.as_ref().map(IdentityProvider::router),
            self.receipts.as_ref().map(ReceiptService::router),
            self.payments.as_ref().map(PaymentService::router),
            self.payments.as_ref().map(PaymentService::operator_router),
            self.accounts.as_ref().map(AccountService::router),
            self.policy.as_ref().map(PolicyService::router),
            #[cfg(feature = "evm")]
            self.facilitator.as_ref().map(Facilitator::router),
        ];
        routers.into_iter().flatten().fold(Router::new(), Router::merge)
    }

    /// Waits for the work that is under way. Call it once the routes are no longer served.
    pub async fn shut_down(&self) {
        if let Some(payments) = &self.payments {
            payments.shut_down().await;
        }
    }

    /// The identity provider, if there is one.
    pub fn identity(&self) -> Option<&IdentityProvider> {
        self.identity.as_ref()
    }

    /// The receipt service, if there is one.
    pub fn receipts(&self) -> Option<&ReceiptService> {
        self.receipts.as_ref()
    }

    /// The payment service, if there is one.
    pub fn payments(&self) -> Option<&PaymentService> {
        self.payments.as_ref()
    }

    /// The policy service, if there is one.
    pub fn policy(&self) -> Option<&PolicyService> {
        self.policy.as_ref()
    }

    /// The ledger, if there is one, for deposits and withdrawals.
    pub fn ledger(&self) -> Option<&Ledger> {
        self.ledger.as_ref()
    }
}
