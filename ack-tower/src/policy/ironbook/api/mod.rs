//! A client for the Iron Book API.

mod error;

use std::fmt;
use std::time::Duration;

use async_trait::async_trait;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, StatusCode};
use http_body_util::{BodyExt, Limited};
use serde::Serialize;
use serde_json::{Value, json};
use url::Url;

use super::book::{DecisionRequest, IronBook, NewAgent, Registration, TokenRequest};
use crate::policy::Decision;
use crate::proto::{Did, Token, json};
use crate::resolve::Network;
use crate::resolve::clients::Clients;
use crate::{BoxError, Error};

pub use error::IronBookError;

const MAX_ANSWER: usize = 1 << 20;

/// The Iron Book API: the vendor's hosted service, or a policy service of your own.
///
/// It gets tokens and decisions as an [`IronBook`]. No call is repeated, and no redirect followed.
///
/// Needs the feature `ironbook`.
///
/// ```no_run
/// # use ack_tower::policy::{IronBook, IronBookApi, NewAgent, TokenRequest};
/// # async fn run(api_key: &str) -> Result<(), ack_tower::BoxError> {
/// let api = IronBookApi::new("https://policy.example.com", api_key)?;
/// let agent = api.register(&NewAgent::new("triage", ["delegate"])).await?;
/// let token = api.token(&TokenRequest::new(&agent, "delegate", "llm://responses")).await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct IronBookApi {
    http: reqwest::Client,
    base: Url,
    key: HeaderValue,
    timeout: Duration,
}

impl IronBookApi {
    /// The base URL of the vendor's hosted service.
    pub const HOSTED: &str = "https://api.ironbook.identitymachines.com";

    /// A client for the API at `base_url`, which is `https`, or `http` on loopback.
    pub fn new(base_url: &str, api_key: &str) -> Result<Self, Error> {
        Did::from_url(base_url).map_err(|_| {
            Error::invalid(
                "Iron Book's base URL must be https, or http on loopback, with no user or query",
            )
        })?;
        let base = Url::parse(base_url).map_err(|error| Error::invalid(error.to_string()))?;
        let key = HeaderValue::from_str(api_key.trim()).ok().filter(|key| !key.is_empty());
        let mut key = key.ok_or_else(|| Error::invalid("the API key must be one line of text"))?;
        key.set_sensitive(true);
        let clients = Clients::new(&Network::new(), |http| http.retry(reqwest::retry::never()));
        let http = clients.named(&base).map_err(|why| Error::invalid(why.to_string()))?.clone();
        Ok(Self { http, base, key, timeout: Duration::from_secs(10) })
    }

    /// How long a call may take. The default is 10 seconds.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Registers an agent. A name that is taken is refused with the status 409.
    pub async fn register(&self, agent: &NewAgent) -> Result<Registration, IronBookError> {
        let answer = self.call(Method::POST, "agents/register", Some(agent), None, "").await?;
        read_registration(&answer, "agentDid", "developerDid")
    }

    /// Fetches the registration of an agent.
    pub async fn registration(&self, agent: &Did) -> Result<Registration, IronBookError> {
        let path = format!("agents/{agent}");
        let answer = self.call(Method::GET, &path, None::<&()>, None, "").await?;
        read_registration(&answer, "did", "developerDID")
    }

    /// Uploads a Rego policy, and returns its id. `metadata` is kept beside it.
    pub async fn upload_policy(
        &self,
        source: &str,
        metadata: Value,
    ) -> Result<String, IronBookError> {
        let mut body = json!({"developerDid": null, "configType": "opa", "policyContent": source});
        body["metadata"] = metadata;
        let answer = self.call(Method::POST, "policies", Some(&body), None, "").await?;
        text(&answer, "policyId").map(str::to_owned)
    }

    async fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<&(impl Serialize + Sync)>,
        bearer: Option<&Token>,
        secret_in_body: &str,
    ) -> Result<Value, IronBookError> {
        let url = format!("{}/{path}", self.base.as_str().trim_end_matches('/'));
        let mut request = (self.http.request(method, url).timeout(self.timeout))
            .header(CONTENT_TYPE, "application/json")
            .header("x-ironbook-key", &self.key);
        if let Some(body) = body {
            request = request.body(serde_json::to_vec(body).map_err(IronBookError::unusable)?);
        }
        if let Some(token) = bearer {
            request = request.bearer_auth(token.as_str());
        }
        let response = request.send().await.map_err(|error| match error.is_timeout() {
            true => IronBookError::unusable("the call timed out"),
            false => IronBookError::unusable(error),
        })?;
        let (head, body) = http::Response::from(response).into_parts();
        let body = Limited::new(body, MAX_ANSWER).collect().await;
        let answer = json::parse(&body.map_err(IronBookError::unusable)?.to_bytes());
        if head.status.is_success() {
            return answer.map_err(|_| IronBookError::unusable("its body is not usable JSON"));
        }
        let key = self.key.to_str().unwrap_or_default();
        let secrets = [key, bearer.map_or("", Token::as_str), secret_in_body];
        Err(IronBookError::refused(head.status, &answer.unwrap_or_default(), &secrets))
    }
}

fn text<'a>(answer: &'a Value, name: &str) -> Result<&'a str, IronBookError> {
    let text = answer[name].as_str().filter(|text| !text.is_empty());
    text.ok_or_else(|| IronBookError::unusable(format!("its body has no `{name}`")))
}

fn read_registration(
    answer: &Value,
    agent: &str,
    developer: &str,
) -> Result<Registration, IronBookError> {
    let did = |name| text(answer, name)?.parse::<Did>().map_err(IronBookError::unusable);
    let registration = Registration::new(did(agent)?, Token::new(text(answer, "vc")?));
    Ok(did(developer).into_iter().fold(registration, Registration::with_developer))
}

/// Whether a refused decision is the fault of the token, and not of this server's API key.
fn blames_the_token(error: &IronBookError) -> bool {
    let is_refusal =
        matches!(error.status(), Some(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN));
    is_refusal && !error.code().is_some_and(|code| code.to_ascii_lowercase().contains("key"))
}

#[async_trait]
impl IronBook for IronBookApi {
    async fn token(&self, request: &TokenRequest) -> Result<Token, BoxError> {
        let credential = request.agent().credential().as_str();
        let answer = self.call(Method::POST, "auth/token", Some(request), None, credential).await?;
        Ok(Token::new(text(&answer, "access_token")?))
    }

    async fn decide(&self, token: &Token, request: &DecisionRequest) -> Result<Decision, BoxError> {
        match self.call(Method::POST, "policy/decision", Some(request), Some(token), "").await {
            Ok(answer) => Ok(Decision::from(answer["allow"] == true)
                .with_reason(answer["reason"].as_str().unwrap_or_default())),
            Err(error) if blames_the_token(&error) => {
                tracing::warn!(%error, "Iron Book refused a token, or this server's API key");
                Ok(Decision::deny("Iron Book refused the token"))
            }
            Err(error) => Err(error.into()),
        }
    }
}

impl fmt::Debug for IronBookApi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IronBookApi").field("base", &self.base.as_str()).finish_non_exhaustive()
    }
}
