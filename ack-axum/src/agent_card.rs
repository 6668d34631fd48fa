//! The A2A agent card, by which a caller that knows only a DID finds the endpoint.

use ack_tower::{Agent, Error};
use axum::Router;
use serde_json::{Map, Value, json};

use crate::well_known::public_json;

/// An agent card that 0.3 and 1.0 clients can both read. It declares ACK-ID, and offers each
/// endpoint in both versions.
///
/// ```
/// # use ack_axum::{Agent, AgentCard};
/// # let folder = tempfile::tempdir()?;
/// let agent = Agent::open("https://bank.example.com", &folder)?;
/// let card = AgentCard::new("Teller", "Answers questions about accounts")
///     .json_rpc("/a2a")
///     .skill("statement", "Statement", "Last month's statement")
///     .paid();
/// let routes: axum::Router = card.serve(&agent)?;
/// assert!(agent.document().service("AgentCard").is_some());
/// # Ok::<(), ack_axum::BoxError>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct AgentCard {
    members: Map<String, Value>,
    /// Each binding with its path.
    endpoints: Vec<(&'static str, String)>,
    skills: Vec<Value>,
    extensions: Vec<Value>,
    streams: bool,
}

impl AgentCard {
    /// The URI under which a card declares ACK-ID. ACK defines none, so it is ours.
    pub const ACK_ID: &'static str = "urn:ack:a2a:id:v1";
    /// The URI under which a card declares ACK-Pay. ACK defines none, so it is ours.
    pub const ACK_PAY: &'static str = "urn:ack:a2a:pay:v1";

    /// A card with no endpoint yet.
    pub fn new(name: &str, description: &str) -> Self {
        let (members, endpoints, skills, extensions) = Default::default();
        let modes = ["text/plain", "application/json"];
        // Not `required`: that would mean activation by a header, and the proof needs none.
        let id = "Make the ACK-ID handshake, then sign each message in `metadata.sig`.";
        Self { members, endpoints, skills, extensions, streams: false }
            .member("name", name)
            .member("description", description)
            .member("version", "1.0.0")
            .member("defaultInputModes", &modes[..])
            .member("defaultOutputModes", &modes[..])
            .extension(Self::ACK_ID, id, false)
    }

    /// Offers JSON-RPC at this path under the agent's origin. The first endpoint is preferred.
    pub fn json_rpc(mut self, path: &str) -> Self {
        self.endpoints.push(("JSONRPC", path.to_owned()));
        self
    }

    /// Offers HTTP+JSON at this path under the agent's origin.
    pub fn rest(mut self, path: &str) -> Self {
        self.endpoints.push(("HTTP+JSON", path.to_owned()));
        self
    }

    /// Says that the agent streams.
    pub fn streaming(mut self) -> Self {
        self.streams = true;
        self
    }

    /// Says that a message may be answered with a quote.
    pub fn paid(self) -> Self {
        let pay =
            "Pay the quote, then repeat the message with `ack.payment.receipt` in `metadata`.";
        self.extension(Self::ACK_PAY, pay, false)
    }

    /// Adds a skill.
    pub fn skill(mut self, id: &str, name: &str, description: &str) -> Self {
        self.skills.push(json!({"id": id, "name": name, "description": description, "tags": [id]}));
        self
    }

    /// Declares an extension, in place of any with this URI.
    pub fn extension(mut self, uri: &str, description: &str, required: bool) -> Self {
        self.extensions.retain(|known| known["uri"] != uri);
        self.extensions.push(json!({"uri": uri, "description": description, "required": required}));
        self
    }

    /// Sets any member of the card, such as `version` or `provider`. It wins over what the other
    /// methods would write.
    pub fn member(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.members.insert(name.to_owned(), value.into());
        self
    }

    /// Lists the card in the agent's DID document, and yields the routes that serve it. Merge them
    /// after adding the identity layer. The agent needs an origin, and the card an endpoint.
    pub fn serve<S: Clone + Send + Sync + 'static>(
        self,
        agent: &Agent,
    ) -> Result<Router<S>, Error> {
        let origin = (agent.origin().filter(|_| !self.endpoints.is_empty())).ok_or_else(|| {
            Error::invalid("an agent card needs an endpoint, and an agent with an origin")
        })?;
        agent.set_service("AgentCard", &format!("{origin}/.well-known/agent-card.json"))?;
        let card = self.into_json(origin);
        let paths = ["/.well-known/agent-card.json", "/.well-known/agent.json"];
        Ok(public_json(agent, &paths, move || card.clone()))
    }

    fn into_json(self, origin: &str) -> Value {
        let url = |path: &str| format!("{origin}/{}", path.trim_start_matches('/'));
        let old =
            self.endpoints.iter().map(|(kind, path)| json!({"url": url(path), "transport": kind}));
        let old: Vec<_> = old.collect();
        let new = ["1.0", "0.3"].into_iter().flat_map(|version| {
            (old.iter()).map(move |at| {
                json!({"url": at["url"], "protocolBinding": at["transport"], "protocolVersion": version})
            })
        });
        let preferred = old.first().unwrap_or(&Value::Null);
        let mut card = json!({
            "supportedInterfaces": new.collect::<Vec<_>>(),
            "protocolVersion": "0.3.0",
            "url": preferred["url"],
            "preferredTransport": preferred["transport"],
            "additionalInterfaces": old,
            "capabilities": {"streaming": self.streams, "extensions": self.extensions},
            "skills": self.skills,
        });
        for (name, value) in self.members {
            card[name] = value;
        }
        card
    }
}
