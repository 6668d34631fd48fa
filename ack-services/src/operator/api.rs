//! The operators' JSON API. It reads no cookie, so another site cannot call it for them.

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{FromRequestParts, Path, Query, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Selection;
use crate::payment::{Action, Payment, PaymentService};
use crate::problem::{Body, Problem};

pub(super) fn routes() -> Router<PaymentService> {
    Router::new()
        .route("/operator/api/payments", get(list))
        .route("/operator/api/payments/{id}", get(show))
        .route("/operator/api/payments/{id}/{action}", post(decide))
}

struct Name(String);

impl FromRequestParts<PaymentService> for Name {
    type Rejection = Problem;

    async fn from_request_parts(
        parts: &mut Parts,
        service: &PaymentService,
    ) -> Result<Self, Problem> {
        let header = parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        let key = header.and_then(|header| header.split_once(' '));
        let key = key.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let name = key.and_then(|(_, key)| service.0.logins.holder_of(key));
        name.map(|name| Self(name.to_owned())).ok_or_else(|| {
            let detail = "send an operator's key as Authorization: Bearer";
            Problem::new(StatusCode::UNAUTHORIZED, "operator_key_required", detail)
        })
    }
}

async fn list(
    _: Name,
    State(service): State<PaymentService>,
    selection: Result<Query<Selection>, QueryRejection>,
) -> Result<Json<Value>, Problem> {
    let Query(selection) = selection.map_err(Problem::unreadable)?;
    let (payments, next) = selection.read(&service).await?;
    let payments: Vec<_> = payments.iter().map(Payment::json_for_operator).collect();
    Ok(Json(json!({"payments": payments, "next": next})))
}

async fn show(
    _: Name,
    State(service): State<PaymentService>,
    Path(id): Path<String>,
) -> Result<Json<Value>, Problem> {
    Ok(Json(service.payment(&id).await?.json_for_operator()))
}

#[derive(Deserialize)]
struct Remark {
    note: Option<String>,
}

async fn decide(
    Name(operator): Name,
    State(service): State<PaymentService>,
    path: Result<Path<(String, Action)>, PathRejection>,
    Body(Remark { note }): Body<Remark>,
) -> Result<Json<Value>, Problem> {
    let Path((id, action)) = path.map_err(Problem::unreadable)?;
    let payment = service.decide(&id, action, &operator, &note.unwrap_or_default()).await?;
    Ok(Json(payment.json_for_operator()))
}
