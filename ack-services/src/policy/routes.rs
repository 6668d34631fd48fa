//! The Iron Book API.

use std::fmt::Display;

use ack_axum::policy::{DecisionRequest, NewAgent, TokenRequest};
use ack_axum::proto::{Did, Token};
use axum::body::Body;
use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::page::Page;
use super::settings::Role;
use super::{PolicyService, agents, audit};
use crate::{Error, ErrorKind};

const MAX_BODY: usize = 1 << 20;

type Service = State<PolicyService>;
type JsonResult = Result<Json<Value>, Failure>;

pub(super) fn all(service: &PolicyService) -> Router<PolicyService> {
    let needs = |role| from_fn_with_state((service.clone(), role), check_key);
    let for_agents = Router::new()
        .route("/auth/token", post(token))
        .route("/policy/decision", post(decision))
        .route_layer(needs(Role::Agent));
    Router::new()
        .route("/agents", get(list_agents))
        .route("/agents/register", post(register))
        .route("/agents/{did}", get(agent).put(update))
        .route("/policies", get(list_policies).post(upload))
        .route("/policies/{id}", get(policy))
        .route("/audit-logs", get(audit_log))
        .route("/org-settings", get(organization))
        .route_layer(needs(Role::Admin))
        .merge(for_agents)
}

/// An error whose `title` names the cause, since that is all that the vendor's SDK shows.
struct Failure(StatusCode, &'static str, String);

fn invalid(cause: impl Display) -> Failure {
    Error::invalid(cause.to_string()).into()
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let (status, code) = match error.kind() {
            ErrorKind::Invalid => (StatusCode::BAD_REQUEST, "invalid_request"),
            ErrorKind::NotFound => (StatusCode::NOT_FOUND, "not_found"),
            ErrorKind::Conflict => (StatusCode::CONFLICT, "conflict"),
            _ => {
                tracing::error!(%error, "the policy service could not answer");
                let title = "the policy or the database failed; the service's log says how";
                return Self(StatusCode::SERVICE_UNAVAILABLE, "unavailable", title.to_owned());
            }
        };
        Self(status, code, error.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Self(status, code, title) = self;
        let body = json!({"title": title, "status": status.as_u16(), "code": code});
        let retry = status.is_server_error().then_some([(header::RETRY_AFTER, "2")]);
        let kind = [(header::CONTENT_TYPE, "application/problem+json")];
        (status, retry, kind, body.to_string()).into_response()
    }
}

async fn check_key(
    State((service, needed)): State<(PolicyService, Role)>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let key = request.headers().get("x-ironbook-key").and_then(|key| key.to_str().ok());
    let role_of = |key: &str| service.settings.role(key);
    let role = service.guesses.check(request.extensions(), key.unwrap_or_default(), role_of);
    let role = role.map_err(|wait| Failure(wait.status, "too_many_guesses", wait.detail))?;
    let role = role.ok_or_else(|| {
        let title = "the header x-ironbook-key is missing, or holds no key of this service";
        Failure(StatusCode::UNAUTHORIZED, "api_key_invalid", title.to_owned())
    })?;
    if role < needed {
        let title = "this call needs one of the admin keys";
        return Err(Failure(StatusCode::FORBIDDEN, "admin_key_required", title.to_owned()));
    }
    let mut response = next.run(request).await;
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    Ok(response)
}

async fn read<T: DeserializeOwned>(body: Body) -> Result<T, Failure> {
    let bytes = axum::body::to_bytes(body, MAX_BODY).await.map_err(|_| {
        let title = "the body is over 1 MiB, or broke off";
        Failure(StatusCode::PAYLOAD_TOO_LARGE, "invalid_request", title.to_owned())
    })?;
    serde_json::from_slice(&bytes).map_err(invalid)
}

/// The vendor's SDK escapes no DID, so the `%3A` before a port must stay as it is.
fn query<T: DeserializeOwned>(uri: &Uri) -> Result<T, Failure> {
    let keep = |pair: &str| match pair.starts_with("agentDid=did:") {
        true => pair.replace('%', "%25"),
        false => pair.to_owned(),
    };
    let pairs: Vec<_> = uri.query().unwrap_or_default().split('&').map(keep).collect();
    let uri: Uri = format!("/?{}", pairs.join("&")).parse().map_err(invalid)?;
    Query::try_from_uri(&uri).map(|Query(value)| value).map_err(|error| invalid(error.body_text()))
}

#[derive(Deserialize)]
struct AgentPath {
    did: String,
}

fn did_in(uri: &Uri, decoded: &AgentPath) -> Result<Did, Failure> {
    let as_sent = uri.path().rsplit('/').next().filter(|segment| segment.starts_with("did:"));
    as_sent.unwrap_or(&decoded.did).parse::<Did>().map_err(invalid)
}

async fn token(State(service): Service, body: Body) -> JsonResult {
    let token = service.issue(&read::<TokenRequest>(body).await?).await?;
    let token = token.map_err(|why| Failure(StatusCode::FORBIDDEN, "agent_refused", why.into()))?;
    let lifetime = service.settings.token_seconds;
    Ok(Json(json!({"access_token": token, "token_type": "Bearer", "expires_in": lifetime})))
}

async fn decision(State(service): Service, headers: HeaderMap, body: Body) -> JsonResult {
    let bearer = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let (_, token) = (bearer.and_then(|value| value.split_once(' ')))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .ok_or_else(|| invalid("the token must come as `Authorization: Bearer`"))?;
    let decision = service.judge(&Token::new(token), &read::<DecisionRequest>(body).await?).await?;
    Ok(Json(json!({"allow": decision.is_allowed(), "reason": decision.reason()})))
}

async fn register(State(service): Service, body: Body) -> JsonResult {
    Ok(Json(json!(service.register(&read::<NewAgent>(body).await?).await?)))
}

async fn agent(State(service): Service, Path(path): Path<AgentPath>, uri: Uri) -> JsonResult {
    let did = did_in(&uri, &path)?;
    let agent = service.agent(service.database.pool(), &did).await?;
    Ok(Json(json!(agent.ok_or_else(|| agents::not_registered(&did))?)))
}

async fn update(
    State(service): Service,
    Path(path): Path<AgentPath>,
    uri: Uri,
    body: Body,
) -> JsonResult {
    Ok(Json(service.update(&did_in(&uri, &path)?, read(body).await?).await?))
}

async fn list_agents(State(service): Service, uri: Uri) -> JsonResult {
    Ok(Json(service.agents(&query::<agents::Filter>(&uri)?, &query::<Page>(&uri)?).await?))
}

async fn upload(State(service): Service, body: Body) -> JsonResult {
    Ok(Json(json!({"policyId": service.upload(read(body).await?).await?})))
}

async fn policy(State(service): Service, Path(id): Path<String>) -> JsonResult {
    Ok(Json(service.uploaded(&id).await?))
}

async fn list_policies(State(service): Service, uri: Uri) -> JsonResult {
    #[derive(Deserialize)]
    struct Filter {
        #[serde(rename = "isActive")]
        is_active: Option<bool>,
    }
    let page: Page = query(&uri)?;
    if query::<Filter>(&uri)?.is_active == Some(false) {
        return Ok(Json(page.answer([])));
    }
    Ok(Json(service.uploads(&page).await?))
}

async fn audit_log(State(service): Service, uri: Uri) -> JsonResult {
    Ok(Json(service.search(&query::<audit::Filter>(&uri)?, &query::<Page>(&uri)?).await?))
}

async fn organization(State(service): Service) -> Json<Value> {
    let settings = &service.settings;
    Json(json!({
        "orgID": settings.did,
        "name": settings.did,
        "developerDID": settings.did,
        "defaultTrustScore": settings.default_trust,
        "tokenExpiration": settings.token_seconds,
    }))
}
