//! The operators' JSON API. It reads no cookie, so another site cannot call it for them.

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{FromRequestParts, Path, Query, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::Response;
use axum::routing::{any, get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::accounts::{self, AccountsQuery};
use super::export;
use super::selection::{Selection, read_query};
use super::totals::{Totals, TotalsQuery};
use crate::money::{Sum, exact};
use crate::payment::action::checked_note;
use crate::payment::refund::RefundOrder;
use crate::payment::view::refund_json;
use crate::payment::{Action, Payment, PaymentService};
use crate::period::date;
use crate::problem::{Body, Problem};

pub(super) fn routes() -> Router<PaymentService> {
    Router::new()
        .route("/operator/api/payments", get(list))
        .route("/operator/api/payments/{id}", get(show))
        .route("/operator/api/payments/{id}/refunds", post(refund_part))
        .route("/operator/api/payments/{id}/{action}", post(decide))
        .route("/operator/api/totals", get(totals))
        .route("/operator/api/accounts", get(accounts))
        .route("/operator/api/export", get(export))
        .route("/operator/api/{*rest}", any(StatusCode::NOT_FOUND))
}

/// The name of the operator whose key the request bears.
struct KeyHolder(String);

impl FromRequestParts<PaymentService> for KeyHolder {
    type Rejection = Problem;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &PaymentService,
    ) -> Result<Self, Problem> {
        let header = parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        let key = header.and_then(|header| header.split_once(' '));
        let key = key.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let name = service.0.operators.holder_of(&parts.extensions, key.unwrap_or_default().1)?;
        name.map(Self).ok_or_else(|| {
            let detail = "send an operator's key as Authorization: Bearer";
            Problem::new(StatusCode::UNAUTHORIZED, "operator_key_required", detail)
        })
    }
}

async fn list(
    _: KeyHolder,
    State(service): State<PaymentService>,
    selection: Result<Query<Selection>, QueryRejection>,
) -> Result<Json<Value>, Problem> {
    let (payments, next) = read_query(selection)?.page(&service).await?;
    let payments: Vec<_> = payments.iter().map(Payment::json_for_operator).collect();
    Ok(Json(json!({"payments": payments, "next": next})))
}

async fn show(
    _: KeyHolder,
    State(service): State<PaymentService>,
    Path(id): Path<String>,
) -> Result<Json<Value>, Problem> {
    Ok(Json(service.payment(&id).await?.json_for_operator()))
}

#[derive(Deserialize)]
struct DecisionBody {
    note: Option<String>,
}

async fn decide(
    KeyHolder(operator): KeyHolder,
    State(service): State<PaymentService>,
    path: Result<Path<(String, Action)>, PathRejection>,
    Body(DecisionBody { note }): Body<DecisionBody>,
) -> Result<Json<Value>, Problem> {
    let Path((id, action)) = path.map_err(Problem::unreadable)?;
    let payment = service.decide(&id, action, &operator, &note.unwrap_or_default()).await?;
    Ok(Json(payment.json_for_operator()))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Part {
    key: String,
    amount: Value,
    note: Option<String>,
}

async fn refund_part(
    KeyHolder(operator): KeyHolder,
    State(service): State<PaymentService>,
    Path(id): Path<String>,
    Body(Part { key, amount, note }): Body<Part>,
) -> Result<Json<Value>, Problem> {
    let (amount, note) = (Some(exact(amount)?), checked_note(&note.unwrap_or_default())?);
    let order = RefundOrder { by: &operator, key: Some(&key), amount, note };
    let payment = Payment(service.0.refund_part(&id, &order).await?);
    let mut json = payment.json_for_operator();
    json["refund"] = json!(order.find_in(&payment.0).map(refund_json));
    Ok(Json(json))
}

async fn totals(
    _: KeyHolder,
    State(service): State<PaymentService>,
    asked: Result<Query<TotalsQuery>, QueryRejection>,
) -> Result<Json<Value>, Problem> {
    let Totals { period, days } = Totals::read(&service, &read_query(asked)?).await?;
    let days = days.iter().map(|day| {
        let sums = day.sums.as_ref();
        json!({
            "day": date(day.start),
            "currency": day.currency,
            "payments": day.payments,
            "paid": sums.map(|sums| &sums.paid),
            "refunded": sums.map(|sums| &sums.refunded),
        })
    });
    let (from, to) = (date(period.start), date(period.end - 1));
    Ok(Json(json!({"from": from, "to": to, "days": days.collect::<Value>()})))
}

async fn accounts(
    _: KeyHolder,
    State(service): State<PaymentService>,
    asked: Result<Query<AccountsQuery>, QueryRejection>,
) -> Result<Json<Value>, Problem> {
    let rails = accounts::read(&service, &read_query(asked)?).await?.into_iter().map(|page| {
        let accounts = page.accounts.into_iter().map(|(owner, balances)| {
            json!({"owner": owner, "balances": balances.into_iter().map(Sum).collect::<Vec<_>>()})
        });
        json!({"rail": page.rail, "accounts": accounts.collect::<Value>(), "next": page.next})
    });
    Ok(Json(json!({"rails": rails.collect::<Value>()})))
}

async fn export(
    _: KeyHolder,
    State(service): State<PaymentService>,
    selection: Result<Query<Selection>, QueryRejection>,
) -> Result<Response, Problem> {
    Ok(export::respond(service, &read_query(selection)?)?)
}
