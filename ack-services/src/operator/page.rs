//! The routes of the operators' page.

use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use serde::Deserialize;

use super::accounts::{self, AccountsQuery};
use super::export;
use super::html::{Layout, PaymentPage, query, sum_to_confirm};
use super::login::{self, Visitor};
use super::selection::{Selection, read_query};
use super::totals::{Totals, TotalsQuery};
use crate::payment::{Action, Payment, PaymentService};
use crate::problem::{InTime, Problem};
use crate::{Error, ErrorKind};

type Asked<T> = Result<Query<T>, QueryRejection>;

pub(super) fn routes() -> Router<PaymentService> {
    let style = ([(header::CONTENT_TYPE, "text/css")], include_str!("html/style.css"));
    let script = ([(header::CONTENT_TYPE, "text/javascript")], include_str!("html/page.js"));
    Router::new()
        .route("/operator", get(list))
        .route("/operator/", get(unknown))
        .route("/operator/{*rest}", get(unknown))
        .route("/operator/style.css", get(style))
        .route("/operator/page.js", get(script))
        .route("/operator/login", get(login::form).post(login::log_in))
        .route("/operator/logout", post(login::log_out))
        .route("/operator/payments/{id}", get(details).post(decide))
        .route("/operator/totals", get(totals))
        .route("/operator/accounts", get(accounts))
        .route("/operator/export", get(export))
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

/// Takes the slash off the end of a path, or says that there is no such page.
async fn unknown(visitor: Visitor, uri: Uri) -> Response {
    match uri.path().strip_prefix("/operator").filter(|path| path.ends_with('/')) {
        Some(path) => {
            let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
            let url = visitor.layout.url(&format!("{}{query}", path.trim_end_matches('/')));
            Redirect::to(&url).into_response()
        }
        None => visitor.layout.error(Error::new(ErrorKind::NotFound, "there is no such page")),
    }
}

async fn list(Visitor { service, layout, .. }: Visitor, asked: Asked<Selection>) -> Response {
    let selection = match read_query(asked) {
        Ok(selection) => selection,
        Err(error) => return layout.error(error),
    };
    match selection.page(&service).await {
        Ok((payments, next)) => layout.list(&selection, Ok((&payments, next))).into_response(),
        Err(error) => {
            let problem = Problem::from(error);
            (problem.status, layout.list(&selection, Err(&problem.detail))).into_response()
        }
    }
}

async fn totals(Visitor { service, layout, .. }: Visitor, asked: Asked<TotalsQuery>) -> Response {
    let totals = async { Totals::read(&service, &read_query(asked)?).await };
    layout.or_error(totals.await.map(|totals| layout.totals(&totals)))
}

async fn accounts(
    Visitor { service, layout, .. }: Visitor,
    asked: Asked<AccountsQuery>,
) -> Response {
    let page = async {
        let asked = read_query(asked)?;
        Ok(layout.accounts(&asked.q, &accounts::read(&service, &asked).await?))
    };
    layout.or_error(page.await)
}

async fn export(Visitor { service, layout, .. }: Visitor, asked: Asked<Selection>) -> Response {
    layout.or_error(read_query(asked).and_then(|selection| export::respond(service, &selection)))
}

#[derive(Deserialize)]
struct DetailsQuery {
    confirm: Option<Action>,
    /// What the operator had typed when the session ran out.
    #[serde(default)]
    note: String,
}

async fn details(visitor: Visitor, Path(id): Path<String>, asked: Asked<DetailsQuery>) -> Response {
    let page = async {
        let (asked, payment) = (read_query(asked)?, visitor.service.payment(&id).await?);
        Ok(match asked.confirm {
            Some(action) => ask_to_confirm(&visitor, &payment, action, &asked.note).await,
            None => show(&visitor, &payment, None, &asked.note).await.into_response(),
        })
    };
    visitor.layout.or_error(page.await)
}

async fn show(
    visitor: &Visitor,
    payment: &Payment,
    refusal: Option<&str>,
    note: &str,
) -> Html<String> {
    let balances = accounts::of_payer(&visitor.service, payment).await;
    visitor.layout.details(&PaymentPage { payment, balances, refusal, note })
}

/// Shows the payment as it now stands, why nothing was done, and the note that was typed.
async fn refuse(visitor: &Visitor, payment: &Payment, problem: Problem, note: &str) -> Response {
    (problem.status, show(visitor, payment, Some(&problem.detail), note).await).into_response()
}

async fn ask_to_confirm(
    visitor: &Visitor,
    payment: &Payment,
    action: Action,
    note: &str,
) -> Response {
    match sum_to_confirm(action, payment) {
        _ if !action.applies_to(&payment.0) => {
            refuse(visitor, payment, action.conflict(&payment.0).into(), note).await
        }
        Some(sum) => visitor.layout.confirmation(payment, action, &sum, note).into_response(),
        None => show(visitor, payment, None, note).await.into_response(),
    }
}

#[derive(Deserialize)]
struct Submission {
    #[serde(default)]
    token: String,
    action: Action,
    #[serde(default)]
    note: String,
    /// The sum that the confirmation named.
    confirmed: Option<String>,
}

async fn decide(
    State(service): State<PaymentService>,
    Path(id): Path<String>,
    headers: HeaderMap,
    InTime(Form(form)): InTime<Form<Submission>>,
) -> Response {
    match Visitor::find(&service, &headers).await {
        Ok(Some(visitor)) => visitor.layout.or_error(submit(&visitor, &id, &form).await),
        Ok(None) => {
            // A URL has little room, and a longer note would be refused anyway.
            let note: String = form.note.chars().take(1000).collect();
            login::ask_to_log_in(&service, &format!("/payments/{id}{}", query(&[("note", &note)])))
        }
        Err(error) => Layout::new(&service).error(error),
    }
}

async fn submit(visitor: &Visitor, id: &str, form: &Submission) -> Result<Response, Error> {
    let (Visitor { service, session, layout }, Submission { action, note, .. }) = (visitor, form);
    let payment = service.payment(id).await?;
    if !session.made(&form.token) {
        let why = "this form was from an earlier login. Look at the payment, and decide again";
        let problem = Problem::new(StatusCode::FORBIDDEN, "invalid_request", why);
        return Ok(refuse(visitor, &payment, problem, note).await);
    }
    if let Some(sum) = sum_to_confirm(*action, &payment) {
        let is_outdated = |confirmed| action.applies_to(&payment.0) && confirmed != sum;
        if form.confirmed.as_deref().is_none_or(is_outdated) {
            return Ok(ask_to_confirm(visitor, &payment, *action, note).await);
        }
    }
    match service.decide(id, *action, &session.operator, note).await {
        Ok(_) => Ok(Redirect::to(&layout.url(&format!("/payments/{id}"))).into_response()),
        Err(error) => Ok(refuse(visitor, &service.payment(id).await?, error.into(), note).await),
    }
}
