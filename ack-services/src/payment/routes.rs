//! The payment service's HTTP API for payers, recipients and networks.

use ack_axum::proto::Timestamp;
use ack_axum::{AckIdLayer, Trust, VerifiedPeer};
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::order::Order;
use super::record::{Record, Step};
use super::table::not_found;
use super::view::without_nulls;
use super::{Payment, PaymentService};
use crate::money::Sum;
use crate::problem::{Body, InTime, Problem};
use crate::{Error, ErrorKind};

pub(super) fn all(service: &PaymentService) -> Router<PaymentService> {
    let identity = |trust| AckIdLayer::new(&service.0.agent, trust).sign_responses();
    // A party to a payment can follow it to its end, even if it may start no more.
    let (payers, parties) = (identity(service.0.payers.clone()), identity(Trust::any()));
    Router::new()
        .route("/payments", post(pay).route_layer(payers.clone()))
        .route("/payments/preview", post(preview).route_layer(payers))
        .route("/payments/{id}", get(show).route_layer(parties.clone()))
        .route("/payments/{id}/cancel", post(cancel).route_layer(parties.clone()))
        .route("/payments/{id}/refund", post(refund).route_layer(parties))
        .route("/webhooks/{rail}", post(webhook))
}

fn answer(record: Record) -> Response {
    let payment = Payment(record);
    let body = ([(header::CACHE_CONTROL, "no-store")], Json(payment.json_for_payer()));
    match payment.state() {
        super::State::Pending | super::State::Held => {
            (StatusCode::ACCEPTED, [(header::RETRY_AFTER, "1")], body).into_response()
        }
        _ => body.into_response(),
    }
}

async fn pay(
    peer: VerifiedPeer,
    State(PaymentService(service)): State<PaymentService>,
    Body(order): Body<Order>,
) -> Result<Response, Problem> {
    let record = service.place(&peer, &order).await?;
    if record.step == Step::Notifying {
        return Ok(answer(record));
    }
    // The payment exists, so no error from here on may read as "not charged".
    let record = service.drive(record.id()).await;
    Ok(answer(record.map_err(|error| Error::unavailable(error.to_string()))?))
}

async fn preview(
    peer: VerifiedPeer,
    State(PaymentService(service)): State<PaymentService>,
    Body(order): Body<Order>,
) -> Result<Json<Value>, Problem> {
    let Record { transfer, conversion, .. } =
        service.draft(&peer, &order, &service.verify(&order).await?).await?;
    let (amount, charge) = (Sum(transfer.amount().clone()), Sum(transfer.charge().clone()));
    Ok(Json(without_nulls(json!({"amount": amount, "charge": charge, "conversion": conversion}))))
}

async fn own_payment(
    service: &PaymentService,
    peer: &VerifiedPeer,
    id: &str,
) -> Result<Record, Error> {
    Some(service.0.table.get(id).await?)
        .filter(|record| record.transfer.payer() == peer.did())
        .ok_or_else(not_found)
}

async fn show(
    peer: VerifiedPeer,
    State(service): State<PaymentService>,
    Path(id): Path<String>,
) -> Result<Response, Problem> {
    Ok(answer(own_payment(&service, &peer, &id).await?))
}

async fn cancel(
    peer: VerifiedPeer,
    State(service): State<PaymentService>,
    Path(id): Path<String>,
) -> Result<Response, Problem> {
    Ok(answer(service.0.cancel(&own_payment(&service, &peer, &id).await?).await?))
}

async fn refund(
    peer: VerifiedPeer,
    State(PaymentService(service)): State<PaymentService>,
    Path(id): Path<String>,
) -> Result<Json<Value>, Problem> {
    let record =
        Some(service.table.get(&id).await?).filter(|record| record.transfer.is_to(peer.did()));
    let record = service.refund(&record.ok_or_else(not_found)?).await?;
    Ok(Json(json!({"id": id, "state": record.step.state()})))
}

/// A notice only makes the service look now. What it finds, it reads from the network itself.
async fn webhook(
    State(PaymentService(service)): State<PaymentService>,
    Path(rail): Path<String>,
    headers: HeaderMap,
    InTime(body): InTime<Bytes>,
) -> Result<StatusCode, Problem> {
    let rail = service
        .rail(&rail)
        .map_err(|_| Error::new(ErrorKind::NotFound, "there is no such rail"))?;
    let transfer = rail.webhook(&headers, &body, service.agent.now()).await?.unwrap_or_default();
    match service.table.get(transfer.split('/').next().unwrap_or_default()).await {
        Ok(record) if matches!(record.step, Step::Charging | Step::Refunding) => {
            service.start(record.id(), Timestamp::MAX).await?;
        }
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
        _ => {}
    }
    Ok(StatusCode::NO_CONTENT)
}
