//! The wallet beside a buyer.

mod access;
mod buyer;
mod endpoint;
mod failure;
mod mcp;
mod multipart;
mod payment_service;
mod problem;
mod retries;
mod tools;

use std::io;

use ack_axum::client::Client;
use ack_axum::proto::Did;
use ack_axum::{Agent, Error};
use tokio::io::{AsyncRead, AsyncWrite};

use self::buyer::Buyer;
pub use self::endpoint::WalletEndpoint;

/// Signs and pays for programs that hold neither the key nor the budget.
///
/// ```no_run
/// # use ack_axum::{Agent, client::{Budget, Client}};
/// # use ack_gateway::LocalWallet;
/// # async fn example(agent: Agent) -> Result<(), ack_axum::BoxError> {
/// let budget = Budget::per_day("5.00 USD")?;
/// let service: ack_axum::proto::Did = "did:web:pay.example.com".parse()?;
/// let client = Client::builder(&agent).wallet(&service, budget).build()?;
/// let wallet = LocalWallet::new(&agent, client, Some(&service));
/// wallet.serve_mcp(tokio::io::stdin(), tokio::io::stdout()).await?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct LocalWallet(Buyer);

impl LocalWallet {
    /// Calls through `client`, which is `agent`'s. Only public addresses are reached, over HTTPS.
    ///
    /// Name the payment `service` at which the agent has money, if there is one. No call may go
    /// there, since a signed order would be paid outside the budget.
    pub fn new(agent: &Agent, client: Client, service: Option<&Did>) -> Self {
        Self(Buyer::new(agent, client, service))
    }

    /// Also reaches the origin of this URL, whatever its address.
    pub fn allow(mut self, url: &str) -> Result<Self, Error> {
        self.0.allow(url).map(|_| self)
    }

    /// An HTTP endpoint for those who show `token`, which has at least 16 characters.
    pub fn endpoint(self, token: &str) -> Result<WalletEndpoint, Error> {
        WalletEndpoint::new(self.0, token)
    }

    /// Serves MCP, one message a line, until `input` ends and the calls under way are answered.
    pub async fn serve_mcp(
        self,
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        mcp::serve(self.0, input, output).await
    }
}
