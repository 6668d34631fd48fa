//! Where a service is, and calling it.

use ack_axum::client::{Client, ClientError, RequestBuilder};
use ack_axum::proto::{Did, Token};
use ack_axum::{Agent, Trust};
use serde_json::Value;
use url::Url;

use crate::Error;

/// Where the agent's routes are published, ending in a slash.
pub(crate) fn base_url(agent: &Agent) -> Result<Url, Error> {
    let url = agent.origin().and_then(|origin| Url::parse(&format!("{origin}/")).ok());
    url.ok_or_else(|| Error::invalid("a service's agent needs an origin: its public URL"))
}

/// A service at the URL of its did:web. Calls are signed, and so must its answers be.
pub(crate) struct Remote {
    pub(crate) did: Did,
    base: Url,
    client: Client,
}

impl Remote {
    pub(crate) fn new(caller: &Agent, did: &Did) -> Result<Self, Error> {
        let client = Client::builder(caller).require_signed_responses(Trust::dids([did.as_str()])?);
        Ok(Self { did: did.clone(), base: did.base_url()?, client: client.build()? })
    }

    pub(crate) async fn post(&self, path: &str, body: &Value) -> Result<Value, Error> {
        self.send(self.client.post(format!("{}{path}", self.base)).json(body)).await
    }

    pub(crate) async fn get(&self, path: &str) -> Result<Value, Error> {
        self.send(self.client.get(format!("{}{path}", self.base))).await
    }

    async fn send(&self, request: RequestBuilder) -> Result<Value, Error> {
        let answer = async { request.send().await?.error_for_status().await?.json().await };
        answer.await.map_err(|error: ClientError| {
            let message = format!("{}: {error}", self.did);
            let is_final = error.status().is_some_and(|status| status.is_client_error());
            if is_final { Error::invalid(message) } else { Error::unavailable(message) }
        })
    }

    /// Posts, and yields the token that the answer has under `name`.
    pub(crate) async fn obtain(
        &self,
        name: &str,
        path: &str,
        body: &Value,
    ) -> Result<Token, Error> {
        let token = self.post(path, body).await?[name].as_str().map(Token::new);
        token.ok_or_else(|| Error::unavailable(format!("{} answered with no {name}", self.did)))
    }
}
