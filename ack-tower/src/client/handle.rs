//! The client.

use std::sync::Arc;

use super::pay::Payer;
use super::transport::Next;
use super::{ClientError, Connect, Purchase};
use crate::proto::{Money, PaymentRequest};
use crate::{Agent, Trust};

/// Calls other agents: signs each request, and pays quotes within a budget. Clones share
/// connections, and all clients on one store share passes and unfinished purchases.
///
/// A buyer needs no server of its own. An agent without an origin is named by its key, as a
/// `did:key`. Give it a folder or another lasting store: with the store in memory, a restart forgets
/// the budget and every payment.
///
/// ```no_run
/// # use ack_tower::{AgentBuilder, client::{Budget, Client}};
/// # async fn example() -> Result<(), ack_tower::BoxError> {
/// let agent = AgentBuilder::from_folder("./buyer").build()?;
/// let budget = Budget::per_day("5.00 USD")?;
/// let client = Client::builder(&agent).wallet("did:web:pay.example.com", budget).build()?;
/// let response = client.get("https://api.example.com/report").send().await?;
/// println!("{}", response.error_for_status().await?.text().await?);
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct Client(pub(super) Arc<Stacks>);

#[derive(Debug)]
pub(super) struct Stacks {
    pub(super) agent: Agent,
    /// Paying, the user's layers, signing A2A messages, and `signing`.
    pub(super) stack: Next,
    /// Signing requests, and `transport`.
    pub(super) signing: Next,
    pub(super) transport: Next,
    pub(super) payer: Option<Arc<Payer>>,
    pub(super) checks_responses: bool,
}

impl Client {
    /// Starts an A2A conversation with the agent that has this DID, if `trust` allows it.
    pub fn a2a(&self, did: impl AsRef<str>, trust: Trust) -> Connect {
        let Stacks { agent, stack, signing, .. } = &*self.0;
        Connect::new(agent, (stack, signing), did.as_ref(), trust)
    }

    /// Pays without having been asked: signs `request` as this agent, and pays it within the budget.
    ///
    /// The request must have the invoice's number as its [reference](PaymentRequest::with_reference).
    /// Its id makes repeating safe: each id is paid once, and then yields the same purchase.
    pub async fn pay_invoice(&self, request: &PaymentRequest) -> Result<Purchase, ClientError> {
        self.payer()?.invoice(request).await
    }

    /// What the budget still allows, in each of its currencies. Limits for one payment or one payee
    /// can allow less.
    pub async fn remaining_budget(&self) -> Result<Vec<Money>, ClientError> {
        Ok(self.payer()?.remaining().await?)
    }

    pub(super) fn payer(&self) -> Result<&Payer, ClientError> {
        self.0.payer.as_deref().ok_or_else(|| ClientError::request("the client has no wallet"))
    }
}
