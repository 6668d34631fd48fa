//! From a DID to an endpoint, by way of the agent card.

use std::sync::Arc;

use serde_json::Value;

use super::Conversation;
use super::link::{Address, Link};
use crate::client::transport::{Next, parse_url};
use crate::client::{ClientError, ClientErrorKind};
use crate::proto::a2a::Dialect;
use crate::proto::{Did, json};
use crate::{Agent, Trust};

/// The settings of a [`Conversation`] that is about to start.
///
/// ```
/// # use ack_tower::{Trust, client::Client, proto::a2a::Dialect};
/// # async fn example(client: Client) -> Result<(), ack_tower::BoxError> {
/// let connect = client.a2a("did:web:bank.example.com", Trust::any());
/// let bank = connect.dialect(Dialect::Rest1).connect().await?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "nothing happens before `connect`"]
pub struct Connect {
    agent: Agent,
    /// The client's whole stack, and the part of it that only signs.
    stacks: (Next, Next),
    did: String,
    trust: Trust,
    endpoint: Option<String>,
    dialect: Option<Dialect>,
    allows_unaddressed: bool,
}

impl Connect {
    pub(in crate::client) fn new(
        agent: &Agent,
        (stack, signing): (&Next, &Next),
        did: &str,
        trust: Trust,
    ) -> Self {
        let (agent, did) = (agent.clone(), did.trim().to_owned());
        let stacks = (stack.clone(), signing.clone());
        Self { agent, stacks, did, trust, endpoint: None, dialect: None, allows_unaddressed: false }
    }

    /// Calls this URL, and reads no card. The dialect is 0.3 JSON-RPC unless you name another.
    pub fn endpoint(mut self, url: impl Into<String>) -> Self {
        self.endpoint = Some(url.into());
        self
    }

    /// Speaks this dialect, in place of the first that the card offers.
    pub fn dialect(mut self, dialect: Dialect) -> Self {
        self.dialect = Some(dialect);
        self
    }

    /// Leaves the recipient out of messages, and takes replies without one, as the TypeScript SDK
    /// 0.11 needs. The server can then pass each message off to another agent that accepts such.
    pub fn allow_unaddressed(mut self) -> Self {
        self.allows_unaddressed = true;
        self
    }

    /// Finds the endpoint in the agent card that the DID's document lists, and makes the handshake.
    pub async fn connect(self) -> Result<Conversation, ClientError> {
        let Self { agent, stacks: (stack, signing), trust, allows_unaddressed, .. } = self;
        let server: Did = self.did.parse()?;
        trust.check_listed(&server).map_err(ClientError::unverified)?;
        let address = match self.endpoint {
            None => discover(&agent, &server, self.dialect).await?,
            Some(url) => {
                let dialect = self.dialect.unwrap_or(Dialect::JsonRpc03);
                Address { url: parse_url(&url)?, dialect, tenant: None, is_from_card: false }
            }
        };
        let link = Link::open(agent, signing, (server, trust), address, allows_unaddressed).await?;
        Ok(Conversation { stack, link: Arc::new(link), may_pay_again: false })
    }
}

async fn discover(
    agent: &Agent,
    server: &Did,
    wanted: Option<Dialect>,
) -> Result<Address, ClientError> {
    let unusable = |why: &str| {
        let message = format!("the agent card of {server} {why}; you can name an `endpoint`");
        ClientError::new(ClientErrorKind::Unverified, message)
    };
    let document = agent.resolve(server).await.map_err(ClientError::unverified)?;
    let url = document.service("AgentCard").ok_or_else(|| unusable("is not in its document"))?;
    let card = agent.fetcher().get(url).await.map_err(|error| {
        ClientError::new(ClientErrorKind::Transport, format!("no agent card of {server}: {error}"))
    })?;
    let card = card.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&card);
    let card = json::parse(card).map_err(|_| unusable("is not JSON"))?;
    let mut addresses = interfaces(&card);
    (addresses.find(|address| wanted.is_none_or(|dialect| dialect == address.dialect)))
        .ok_or_else(|| unusable("offers no such JSON-RPC or HTTP+JSON endpoint"))
}

/// The endpoints of a 1.0 or 0.3 card, in the server's order of preference.
fn interfaces(card: &Value) -> impl Iterator<Item = Address> {
    let list = |name| json::one_or_many(card.get(name));
    let entries =
        list("supportedInterfaces").iter().chain([card]).chain(list("additionalInterfaces"));
    entries.filter_map(move |entry| {
        let text = |names: &[&str]| names.iter().find_map(|name| entry[name].as_str());
        let binding = text(&["protocolBinding", "preferredTransport", "transport"]);
        let version = text(&["protocolVersion"]).or(card["protocolVersion"].as_str());
        let major = version.unwrap_or("0").split('.').next();
        let dialect = match (binding.unwrap_or("JSONRPC").to_ascii_uppercase().as_str(), major) {
            ("JSONRPC", Some("0")) => Dialect::JsonRpc03,
            ("JSONRPC", Some("1")) => Dialect::JsonRpc1,
            ("HTTP+JSON", Some("0")) => Dialect::Rest03,
            ("HTTP+JSON", Some("1")) => Dialect::Rest1,
            _ => return None,
        };
        let tenant = text(&["tenant"]).filter(|tenant| !tenant.is_empty()).map(str::to_owned);
        Some(Address { url: parse_url(text(&["url"])?).ok()?, dialect, tenant, is_from_card: true })
    })
}
