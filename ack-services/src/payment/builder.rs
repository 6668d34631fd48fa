//! Putting a payment service together.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use ack_axum::proto::Did;
use ack_axum::{Agent, Trust};
use tokio::sync::{RwLock, mpsc};

use super::allowance::settings::Allowances;
use super::compliance::{Compliance, CurrentLimits, Limits};
use super::conversion::{Rate, Rates, Rounding};
use super::issuer::{Issuer, Issuers};
use super::operators::{Operator, Operators};
use super::processor::{Local, Processor};
use super::service::PaymentService;
use super::table::Table;
use super::{intake, worker};
use crate::call::{Remote, base_url};
use crate::rail::{Ledger, Rail};
use crate::{Database, Error, ReceiptService};

/// Builds a [`PaymentService`]. It needs at least one rail and one receipt service.
///
/// [`PaymentService`] has an example.
#[must_use]
pub struct Builder {
    agent: Agent,
    database: Database,
    payers: Trust,
    allowances: Option<Allowances>,
    rails: Vec<Box<dyn Rail>>,
    issuers: Vec<Result<Issuer, Error>>,
    compliance: Vec<Box<dyn Compliance>>,
    rates: Box<dyn Rates>,
    rounding: Rounding,
    operators: Vec<Operator>,
    hold_for: Duration,
    lease: Duration,
    local: Local,
}

impl PaymentService {
    /// A service that acts as `agent`, which must have an origin, and pays for `payers`.
    pub fn builder(agent: &Agent, database: &Database, payers: Trust) -> Builder {
        Builder {
            agent: agent.clone(),
            database: database.clone(),
            payers,
            allowances: None,
            rails: Vec::new(),
            issuers: Vec::new(),
            compliance: Vec::new(),
            rates: Box::new(Vec::<Rate>::new()),
            rounding: Rounding::default(),
            operators: Vec::new(),
            hold_for: Duration::from_secs(24 * 3600),
            lease: Duration::from_secs(30),
            local: Local::default(),
        }
    }
}

impl Builder {
    /// Adds a rail. A payment goes over the first that can make it.
    pub fn rail(mut self, rail: impl Rail) -> Self {
        if let Some(ledger) = (&rail as &dyn Any).downcast_ref::<Ledger>() {
            self.local.ledger = ledger.is_in(&self.database).then(|| ledger.clone());
        }
        self.rails.push(Box::new(rail));
        self
    }

    /// Adds a receipt service in this process. The first one added serves options that name none.
    pub fn receipts(mut self, service: &ReceiptService) -> Self {
        self.issuers.push(Ok(Issuer::Local(service.clone())));
        self
    }

    /// Adds a receipt service that runs elsewhere, by its did:web. It must
    /// [believe](ReceiptService::believe) this service.
    pub fn remote_receipts(mut self, service: Did) -> Self {
        self.issuers.push(Remote::new(&self.agent, &service).map(Issuer::Remote));
        self
    }

    /// Adds a check. The strictest verdict counts, and without any check all is allowed.
    pub fn compliance(mut self, check: impl Compliance) -> Self {
        let kind: &dyn Any = &check;
        self.local.has_other_checks |= !kind.is::<Limits>() && !kind.is::<CurrentLimits>();
        self.compliance.push(Box::new(check));
        self
    }

    /// Lets agents spend from their owners' accounts, within what those have granted.
    pub fn allowances(self, allowances: Allowances) -> Self {
        Self { allowances: Some(allowances), ..self }
    }

    /// Converts currencies at these rates.
    pub fn rates(self, rates: impl Rates, rounding: Rounding) -> Self {
        Self { rates: Box::new(rates), rounding, ..self }
    }

    /// Lets this person into the operators' page and API.
    pub fn operator(mut self, operator: Operator) -> Self {
        self.operators.push(operator);
        self
    }

    /// How long a payment may wait to be cleared, if its quote lasts that long. A day by default.
    pub fn hold_for(self, hold_for: Duration) -> Self {
        Self { hold_for, ..self }
    }

    /// How long after an instance went silent its payments are taken up. 30 s by default, and at
    /// least 1 s. Too short a time wastes calls, and charges nobody twice.
    pub fn resume_after(self, silence: Duration) -> Self {
        Self { lease: silence.max(Duration::from_secs(1)), ..self }
    }

    /// Creates or upgrades the tables, and lists the service in the agent's DID document, and starts
    /// the task that resumes unfinished payments. That runs until the service is
    /// [shut down](PaymentService::shut_down), or dropped with its routers.
    pub async fn build(self) -> Result<PaymentService, Error> {
        let Self {
            agent,
            database,
            payers,
            allowances,
            rails,
            issuers,
            compliance,
            rates,
            rounding,
            operators,
            hold_for,
            lease,
            local,
        } = self;
        if rails.is_empty() || issuers.is_empty() {
            return Err(Error::invalid("a payment service needs a rail and a receipt service"));
        }
        for (n, rail) in rails.iter().enumerate() {
            if rails[..n].iter().any(|earlier| earlier.name() == rail.name()) {
                return Err(Error::invalid(format!("two rails are named {:?}", rail.name())));
            }
        }
        let issuers = Issuers(issuers.into_iter().collect::<Result<_, _>>()?);
        let base = base_url(&agent)?;
        agent.set_service("PaymentService", base.as_str().trim_end_matches('/'))?;
        let (arrivals, queue) = mpsc::channel(intake::QUEUE);
        let service = Arc::new(Processor {
            base,
            operators: Operators::new(operators)?,
            table: Table::open(&database).await?,
            wake: Arc::default(),
            is_shut: RwLock::default(),
            agent,
            payers,
            allowances,
            rails,
            issuers,
            compliance,
            rates,
            rounding,
            hold_for,
            lease,
            local,
            arrivals,
        });
        super::customers::add(&service);
        tokio::spawn(intake::run(Arc::downgrade(&service), queue));
        tokio::spawn(worker::run(Arc::downgrade(&service), Arc::clone(&service.wake)));
        Ok(PaymentService(service))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("did", self.agent.did()).finish_non_exhaustive()
    }
}
