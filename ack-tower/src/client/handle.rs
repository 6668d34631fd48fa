//! The client.

use std::sync::Arc;

use http::Method;

use super::pay::Payer;
use super::transport::Next;
use super::{ClientBuilder, ClientError, Connect, Purchase, RequestBuilder};
use crate::proto::PaymentRequest;
use crate::{Agent, Trust};

/// Calls other agents: signs each request, and pays quotes within a budget. Clones share
/// connections, passes and unused receipts.
///
/// ```no_run
/// # use ack_tower::{Agent, client::{Budget, Client}};
/// # async fn example(agent: Agent) -> Result<(), ack_tower::BoxError> {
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
    /// A client that signs as `agent`, and pays nothing.
    pub fn new(agent: &Agent) -> Self {
        Self::builder(agent).assemble(None)
    }

    /// Starts a client with a wallet or other settings.
    pub fn builder(agent: &Agent) -> ClientBuilder {
        ClientBuilder::new(agent)
    }

    /// Starts a GET.
    pub fn get(&self, url: impl AsRef<str>) -> RequestBuilder {
        self.request(Method::GET, url)
    }

    /// Starts a POST.
    pub fn post(&self, url: impl AsRef<str>) -> RequestBuilder {
        self.request(Method::POST, url)
    }

    /// Starts a request with any method.
    pub fn request(&self, method: Method, url: impl AsRef<str>) -> RequestBuilder {
        RequestBuilder::new(self, method, url.as_ref())
    }

    /// Starts an A2A conversation with the agent that has this DID, if `trust` allows it.
    pub fn a2a(&self, did: impl AsRef<str>, trust: Trust) -> Connect {
        Connect::new(self, did.as_ref(), trust)
    }

    /// Pays without having been asked: signs `request` as this agent, and pays it within the budget.
    ///
    /// The request must have the invoice's number as its [reference](PaymentRequest::with_reference).
    /// Its id makes repeating safe: each id is paid once, and then yields the same purchase.
    pub async fn pay_invoice(&self, request: &PaymentRequest) -> Result<Purchase, ClientError> {
        let payer = self.0.payer.as_ref();
        payer
            .ok_or_else(|| ClientError::request("the client has no wallet"))?
            .invoice(request)
            .await
    }
}
