//! What the proxy serves by itself, to anybody: its DID document, its keys and the agent card.

use std::sync::Arc;

use ack_axum::{Agent, AgentCard, Body, Refusal};
use http::header::{ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response, Uri};
use serde_json::{Map, Value, json};

use super::assertion;
use super::settings::{A2a, ProxySettings, Route, Sale};
use super::upstream::{self, Upstream};

pub(super) const CARD: &str = "/.well-known/agent-card.json";

pub(super) struct Documents {
    agent: Agent,
    did_path: &'static str,
    has_key_directory: bool,
    card: Option<Card>,
}

/// What the upstream's agent card has to say once it is behind the proxy.
struct Card {
    upstream: Arc<Upstream>,
    /// Each binding with its public URL.
    endpoints: Vec<(&'static str, String)>,
    is_paid: bool,
}

impl Documents {
    pub(super) fn new(agent: &Agent, settings: &ProxySettings) -> Self {
        let ProxySettings { routes, has_key_directory, .. } = settings;
        let origin = agent.origin().unwrap_or_default();
        let has_prefix = origin.parse().is_ok_and(|origin: Uri| origin.path() != "/");
        let did_path = if has_prefix { "/did.json" } else { "/.well-known/did.json" };
        let a2a: Vec<_> = routes.iter().filter(|route| route.a2a.is_some()).collect();
        let endpoint = |route: &&Route| {
            let binding = if route.a2a == Some(A2a::Rest) { "HTTP+JSON" } else { "JSONRPC" };
            (binding, format!("{origin}{}", route.base_path()))
        };
        let card = a2a.first().map(|first| Card {
            upstream: first.upstream.clone(),
            endpoints: a2a.iter().map(endpoint).collect(),
            is_paid: a2a.iter().any(|route| !matches!(route.sale, Sale::Free)),
        });
        Self { agent: agent.clone(), did_path, has_key_directory: *has_key_directory, card }
    }

    pub(super) fn has_card(&self) -> bool {
        self.card.is_some()
    }

    pub(super) async fn answer(&self, method: &Method, path: &str) -> Option<Response<Body>> {
        let json = match (path, &self.card) {
            _ if method != Method::GET && method != Method::HEAD => return None,
            _ if path == self.did_path => self.agent.document().to_json(),
            ("/.well-known/jwks.json", _) => assertion::key_set(&self.agent),
            (Agent::KEY_DIRECTORY_PATH, _) if self.has_key_directory => {
                return Some(self.agent.key_directory().await.unwrap_or_else(Response::from));
            }
            (CARD | "/.well-known/agent.json", Some(card)) => match card.fetch(&self.agent).await {
                Ok(card) => card.into(),
                Err(refusal) => return Some(refusal.into()),
            },
            _ => return None,
        };
        let mut response = Response::new(json.to_string().into());
        for (name, value) in [
            (CONTENT_TYPE, "application/json"),
            (ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
            // A cache on the way would add to the time that a retired key stays good.
            (CACHE_CONTROL, "no-cache"),
        ] {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        Some(response)
    }
}

impl Card {
    async fn fetch(&self, agent: &Agent) -> Result<Map<String, Value>, Refusal> {
        let mut request = Request::new(Body::default());
        *request.uri_mut() = Uri::from_static(CARD);
        let (head, body) = self.upstream.send(request).await?.into_parts();
        let bytes = agent.read_body(&head.headers, body).await.unwrap_or_default();
        let card = serde_json::from_slice(&bytes).ok().filter(|_| head.status.is_success());
        card.map(|card| self.rewrite(card)).ok_or_else(|| {
            tracing::warn!(status = head.status.as_u16(), "the upstream has no card at {CARD}");
            upstream::failed()
        })
    }

    fn url_of(&self, binding: &Value) -> Option<&str> {
        let binding = binding.as_str().unwrap_or("JSONRPC");
        let found = self.endpoints.iter().find(|(ours, _)| ours.eq_ignore_ascii_case(binding));
        found.map(|(_, url)| url.as_str())
    }

    /// Keeps the interfaces that the proxy has a route for, at the proxy's URLs.
    fn rewrite(&self, mut card: Map<String, Value>) -> Map<String, Value> {
        card.remove("signatures");
        for (list, binding) in
            [("supportedInterfaces", "protocolBinding"), ("additionalInterfaces", "transport")]
        {
            if let Some(Value::Array(interfaces)) = card.get_mut(list) {
                interfaces.retain_mut(|interface| {
                    let url = self.url_of(&interface[binding]).filter(|_| interface.is_object());
                    url.map(|url| interface["url"] = url.into()).is_some()
                });
            }
        }
        // The preferred interface of A2A 0.3.
        if card.contains_key("url") {
            let preferred = self.url_of(card.get("preferredTransport").unwrap_or(&Value::Null));
            let found = self.endpoints.iter().find(|(_, url)| Some(url.as_str()) == preferred);
            if let Some((binding, url)) = found.or(self.endpoints.first()) {
                card.insert("url".into(), url.as_str().into());
                card.insert("preferredTransport".into(), (*binding).into());
            }
        }
        let ours =
            [AgentCard::ACK_ID].into_iter().chain(self.is_paid.then_some(AgentCard::ACK_PAY));
        if let Value::Object(capabilities) = card.entry("capabilities").or_insert(json!({}))
            && let Value::Array(extensions) = capabilities.entry("extensions").or_insert(json!([]))
        {
            extensions.extend(ours.map(|uri| json!({"uri": uri, "required": false})));
        }
        card
    }
}
