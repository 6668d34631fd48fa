//! Logging in and out of the operators' page, and knowing who asks for it.

use axum::Form;
use axum::extract::{FromRequestParts, Query, State};
use axum::http::request::Parts;
use axum::http::{Extensions, HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;

use super::html::{Layout, query};
use super::session::{SESSION_LASTS, Session};
use crate::Error;
use crate::payment::PaymentService;
use crate::payment::index::Counts;
use crate::problem::InTime;

const COOKIE: &str = "ack_operator";

fn set_cookie(
    service: &PaymentService,
    token: &str,
    seconds: u64,
) -> [(header::HeaderName, String); 1] {
    let path = Layout::new(service).url("");
    let secure = if service.0.base.scheme() == "https" { "; Secure" } else { "" };
    let attributes = format!("Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}");
    [(header::SET_COOKIE, format!("{COOKIE}={token}; {attributes}"))]
}

fn cookie(headers: &HeaderMap) -> Option<&str> {
    let lines = headers.get_all(header::COOKIE).iter();
    let pairs = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    let mut pairs = pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='));
    pairs.find_map(|(name, value)| (name == COOKIE).then_some(value))
}

async fn session(service: &PaymentService, headers: &HeaderMap) -> Result<Option<Session>, Error> {
    Session::find(service, cookie(headers).unwrap_or_default()).await
}

/// An operator who is logged in.
pub(super) struct Visitor {
    pub(super) service: PaymentService,
    pub(super) session: Session,
    pub(super) layout: Layout,
}

impl Visitor {
    pub(super) async fn find(
        service: &PaymentService,
        headers: &HeaderMap,
    ) -> Result<Option<Self>, Error> {
        let Some(session) = session(service, headers).await? else { return Ok(None) };
        let layout =
            Layout::new(service).logged_in(&session, Counts::read(service.database()).await?);
        Ok(Some(Self { service: service.clone(), session, layout }))
    }
}

impl FromRequestParts<PaymentService> for Visitor {
    type Rejection = Response;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &PaymentService,
    ) -> Result<Self, Response> {
        let visitor = Self::find(service, &parts.headers).await;
        let wanted =
            parts.uri.path_and_query().and_then(|path| path.as_str().strip_prefix("/operator"));
        (visitor.map_err(|error| Layout::new(service).error(error))?)
            .ok_or_else(|| ask_to_log_in(service, wanted.unwrap_or_default()))
    }
}

/// Sends the browser to the login, and from there to `next`, a path under `/operator`.
pub(super) fn ask_to_log_in(service: &PaymentService, next: &str) -> Response {
    let login = Layout::new(service).url(&format!("/login{}", query(&[("next", next)])));
    Redirect::to(&login).into_response()
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Login {
    name: String,
    key: String,
    next: String,
}

impl Login {
    /// `next` is only ever added to the page's own path, so it leads to no other site.
    fn go_on(&self, layout: &Layout) -> Redirect {
        let next = &self.next;
        let is_path =
            next.starts_with(['/', '?']) && next.bytes().all(|byte| byte.is_ascii_graphic());
        Redirect::to(&layout.url(if is_path { next } else { "" }))
    }
}

pub(super) async fn form(
    State(service): State<PaymentService>,
    Query(login): Query<Login>,
) -> Response {
    Layout::new(&service).login(&login.next, None).into_response()
}

pub(super) async fn log_in(
    State(service): State<PaymentService>,
    headers: HeaderMap,
    extensions: Extensions,
    InTime(Form(login)): InTime<Form<Login>>,
) -> Response {
    let layout = Layout::new(&service);
    let refuse = |status, why| (status, layout.login(&login.next, Some(why))).into_response();
    let is_named = |holder: &str| holder.trim().to_lowercase() == login.name.trim().to_lowercase();
    let operator = match service.0.operators.holder_of(&extensions, &login.key) {
        Ok(Some(holder)) if is_named(&holder) => holder,
        Ok(_) => return refuse(StatusCode::FORBIDDEN, "The name or the key is wrong."),
        Err(wait) => {
            return refuse(wait.status, "Too many wrong keys. Try again in a few seconds.");
        }
    };
    let open = async {
        Session::open(&service, (&operator, &login.key), session(&service, &headers).await?).await
    };
    match open.await {
        Ok(session) => {
            let cookie = set_cookie(&service, &session.token, SESSION_LASTS.as_secs());
            (cookie, login.go_on(&layout)).into_response()
        }
        Err(error) => layout.error(error),
    }
}

/// It needs no form token, so that it works from a tab that is older than the session.
pub(super) async fn log_out(State(service): State<PaymentService>, headers: HeaderMap) -> Response {
    let closed = match session(&service, &headers).await {
        Ok(Some(session)) => session.close(&service).await,
        other => other.map(drop),
    };
    match closed {
        Ok(()) => (set_cookie(&service, "", 0), ask_to_log_in(&service, "")).into_response(),
        Err(error) => Layout::new(&service).error(error),
    }
}
