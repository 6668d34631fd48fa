//! The A2A agent card, by which a caller that knows only a DID finds the endpoint.

use ack_tower::{Agent, Error};
use axum::Router;
use serde_json::{Map, Value, json};

use crate::well_known::public_json;

/// The document by which clients of the Agent2Agent protocol (A2A) learn what an agent does, and
/// where to send it messages. A server with only ordinary routes needs none.
///
/// Clients of A2A 0.3 and 1.0 can both read it. It declares ACK-ID, and offers each endpoint in
/// both versions.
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
    speaks_0_3: bool,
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
        Self { members, endpoints, skills, extensions, streams: false, speaks_0_3: true }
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

    /// Leaves A2A 0.3 out, for a server that speaks only 1.0.
    pub fn only_version_1(mut self) -> Self {
        self.speaks_0_3 = false;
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
        let endpoints: Vec<_> = (self.endpoints.iter())
            .map(|(binding, path)| (binding, format!("{origin}/{}", path.trim_start_matches('/'))))
            .collect();
        let versions = ["1.0"].into_iter().chain(self.speaks_0_3.then_some("0.3"));
        let interfaces = versions.flat_map(|version| {
            endpoints.iter().map(move |(binding, url)| {
                json!({"url": url, "protocolBinding": binding, "protocolVersion": version})
            })
        });
        let mut card = json!({
            "supportedInterfaces": interfaces.collect::<Value>(),
            "capabilities": {"streaming": self.streams, "extensions": self.extensions},
            "skills": self.skills,
        });
        if let Some((binding, url)) = endpoints.first().filter(|_| self.speaks_0_3) {
            card["protocolVersion"] = "0.3.0".into();
            card["url"] = json!(url);
            card["preferredTransport"] = json!(binding);
            card["additionalInterfaces"] = (endpoints.iter())
                .map(|(binding, url)| json!({"url": url, "transport": binding}))
                .collect();
        }
        for (name, value) in self.members {
            card[name] = value;
        }
        card
    }
}

#[cfg(test)]
mod tests {
    use ack_tower::proto::{Algorithm, PrivateKey};

    use super::*;

    const ORIGIN: &str = "https://bank.example";

    fn card() -> AgentCard {
        AgentCard::new("Teller", "Answers").rest("rest").json_rpc("/a2a")
    }

    #[test]
    fn the_first_endpoint_is_preferred_in_both_versions() {
        let json = card().into_json(ORIGIN);
        let url = "https://bank.example/rest";
        assert_eq!((&json["url"], &json["preferredTransport"]), (&json!(url), &json!("HTTP+JSON")));
        let first = json!({"url": url, "protocolBinding": "HTTP+JSON", "protocolVersion": "1.0"});
        assert_eq!(json["supportedInterfaces"][0], first);
        assert_eq!(json["supportedInterfaces"][3]["protocolVersion"], "0.3");
    }

    #[test]
    fn a_card_for_version_1_has_no_trace_of_0_3() {
        let json = card().only_version_1().into_json(ORIGIN);
        assert!(json.get("url").is_none() && !json.to_string().contains("0.3"), "{json}");
    }

    #[test]
    fn extensions_are_declared_once_and_members_win() {
        let json = card().paid().paid().member("skills", json!(["own"])).into_json(ORIGIN);
        let extensions = json["capabilities"]["extensions"].as_array().unwrap();
        let uris: Vec<_> = extensions.iter().map(|extension| &extension["uri"]).collect();
        assert_eq!(uris, [AgentCard::ACK_ID, AgentCard::ACK_PAY]);
        assert_eq!(json["skills"], json!(["own"]));
    }

    #[test]
    fn a_card_needs_an_origin_and_an_endpoint() {
        let builder = || Agent::builder(PrivateKey::generate(Algorithm::EdDsa).unwrap());
        assert!(card().serve::<()>(&builder().build().unwrap()).is_err());
        let agent = builder().origin(ORIGIN).build().unwrap();
        assert!(AgentCard::new("Teller", "Answers").serve::<()>(&agent).is_err());
        assert!(agent.document().service("AgentCard").is_none());
    }
}
