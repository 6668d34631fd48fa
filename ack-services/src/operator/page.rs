//! The routes of the operators' page.

use axum::extract::{FromRequestParts, Path, Query, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use serde::Deserialize;

use super::Selection;
use super::html::Site;
use super::login::{SESSION_LASTS, Session};
use crate::Error;
use crate::payment::{Action, PaymentService};
use crate::problem::{InTime, Problem};

const COOKIE: &str = "ack_operator";

pub(super) fn routes() -> Router<PaymentService> {
    let style = ([(header::CONTENT_TYPE, "text/css")], include_str!("style.css"));
    Router::new()
        .route("/operator", get(overview))
        .route("/operator/style.css", get(style))
        .route("/operator/login", get(login_form).post(log_in))
        .route("/operator/logout", post(log_out))
        .route("/operator/payments/{id}", get(details).post(decide))
        .route_layer(axum::middleware::from_fn(refuse_other_sites))
}

/// Browsers say where a request comes from. This guards the login too, which has no token yet.
async fn refuse_other_sites(request: Request, next: Next) -> Response {
    let site = request.headers().get("sec-fetch-site");
    if request.method() == Method::POST && site.is_some_and(|site| site != "same-origin") {
        return (StatusCode::FORBIDDEN, "This form was sent from another site.").into_response();
    }
    next.run(request).await
}

fn site<'a>(service: &'a PaymentService, session: Option<&'a Session>) -> Site<'a> {
    Site { base: service.0.base.path().trim_end_matches('/'), session }
}

fn go_to(service: &PaymentService, path: &str) -> Redirect {
    Redirect::to(&format!("{}/operator{path}", site(service, None).base))
}

fn set_cookie(
    service: &PaymentService,
    token: &str,
    seconds: u64,
) -> [(header::HeaderName, String); 1] {
    let base = site(service, None).base;
    let secure = if service.0.base.scheme() == "https" { "; Secure" } else { "" };
    let attributes =
        format!("Path={base}/operator; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}");
    [(header::SET_COOKIE, format!("{COOKIE}={token}; {attributes}"))]
}

fn cookie(headers: &HeaderMap) -> Option<&str> {
    let lines = headers.get_all(header::COOKIE).iter();
    let pairs = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    let mut pairs = pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='));
    pairs.find_map(|(name, value)| (name == COOKIE).then_some(value))
}

fn trouble(service: &PaymentService, session: Option<&Session>, error: Error) -> Response {
    let problem = Problem::from(error);
    (problem.status, site(service, session).notice(&problem.detail)).into_response()
}

impl FromRequestParts<PaymentService> for Session {
    type Rejection = Response;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &PaymentService,
    ) -> Result<Self, Response> {
        let token = cookie(&parts.headers).unwrap_or_default();
        let session = service.0.logins.session(token, service.0.agent.now()).await;
        let session = session.map_err(|error| trouble(service, None, error))?;
        session.ok_or_else(|| go_to(service, "/login").into_response())
    }
}

async fn login_form(State(service): State<PaymentService>) -> Response {
    site(&service, None).login(false).into_response()
}

#[derive(Deserialize)]
struct Login {
    name: String,
    key: String,
}

async fn log_in(
    State(service): State<PaymentService>,
    InTime(Form(login)): InTime<Form<Login>>,
) -> Response {
    match service.0.logins.log_in(&login.name, &login.key, service.0.agent.now()).await {
        Ok(Some(session)) => {
            let cookie = set_cookie(&service, &session.token, SESSION_LASTS.as_secs());
            (cookie, go_to(&service, "")).into_response()
        }
        Ok(None) => {
            tracing::warn!("an operator's login failed");
            (StatusCode::FORBIDDEN, site(&service, None).login(true)).into_response()
        }
        Err(error) => trouble(&service, None, error),
    }
}

#[derive(Deserialize)]
struct Submission {
    #[serde(default)]
    token: String,
    action: Option<Action>,
    #[serde(default)]
    note: String,
}

fn stale(service: &PaymentService, session: &Session) -> Response {
    let notice = site(service, Some(session))
        .notice("This form is not from your session. Nothing was done.");
    (StatusCode::FORBIDDEN, notice).into_response()
}

async fn log_out(
    session: Session,
    State(service): State<PaymentService>,
    InTime(Form(form)): InTime<Form<Submission>>,
) -> Response {
    if !session.made(&form.token) {
        return stale(&service, &session);
    }
    match service.0.logins.log_out(&session).await {
        Ok(()) => (set_cookie(&service, "", 0), go_to(&service, "/login")).into_response(),
        Err(error) => trouble(&service, Some(&session), error),
    }
}

async fn overview(
    session: Session,
    State(service): State<PaymentService>,
    Query(selection): Query<Selection>,
) -> Response {
    match selection.read(&service).await {
        Ok((payments, next)) => {
            site(&service, Some(&session)).list(selection.list, &payments, next).into_response()
        }
        Err(error) => trouble(&service, Some(&session), error),
    }
}

async fn details(
    session: Session,
    State(service): State<PaymentService>,
    Path(id): Path<String>,
) -> Response {
    match service.payment(&id).await {
        Ok(payment) => site(&service, Some(&session)).details(&payment).into_response(),
        Err(error) => trouble(&service, Some(&session), error),
    }
}

async fn decide(
    session: Session,
    State(service): State<PaymentService>,
    Path(id): Path<String>,
    InTime(Form(form)): InTime<Form<Submission>>,
) -> Response {
    let Some(action) = form.action.filter(|_| session.made(&form.token)) else {
        return stale(&service, &session);
    };
    match service.decide(&id, action, &session.operator, &form.note).await {
        Ok(payment) => go_to(&service, &format!("/payments/{}", payment.id())).into_response(),
        Err(error) => trouble(&service, Some(&session), error),
    }
}
