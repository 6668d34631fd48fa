//! The routes for payers.

use std::sync::Arc;

use ack_axum::grant::VerifiedGrant;
use ack_axum::{Refusal, VerifiedPeer};
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde_json::{Value, json};

use crate::Error;
use crate::money::Sum;
use crate::payment::order::Order;
use crate::payment::processor::Processor;
use crate::payment::record::Record;
use crate::payment::step::{self, Step};
use crate::payment::table::not_found;
use crate::payment::view::{Payment, without_nulls};
use crate::problem::{Body, Problem};

fn respond(record: Record) -> Response {
    let payment = Payment(record);
    let body = ([(header::CACHE_CONTROL, "no-store")], Json(payment.json_for_payer()));
    match payment.state() {
        step::State::Pending | step::State::Held => {
            (StatusCode::ACCEPTED, [(header::RETRY_AFTER, "1")], body).into_response()
        }
        _ => body.into_response(),
    }
}

pub(super) async fn pay(
    peer: VerifiedPeer,
    State(service): State<Arc<Processor>>,
    Body(order): Body<Order>,
) -> Result<Response, Problem> {
    follow(&service, service.place(&peer, None, &order).await?).await
}

pub(super) async fn pay_granted(
    peer: VerifiedPeer,
    grant: VerifiedGrant,
    State(service): State<Arc<Processor>>,
    Body(order): Body<Order>,
) -> Result<Response, Problem> {
    follow(&service, service.place(&peer, Some(&grant), &order).await?).await
}

/// For a payer who is not trusted, or whose grant fails. Neither need have been so when it first
/// sent the order.
pub(super) async fn follow_or_refuse(
    peer: VerifiedPeer,
    State(service): State<Arc<Processor>>,
    Extension(refusal): Extension<Refusal>,
    Body(order): Body<Order>,
) -> Result<Response, Problem> {
    if let Some(record) = service.find(peer.did(), &order).await? {
        return follow(&service, record).await;
    }
    let problem = Problem::new(refusal.code().status(), refusal.code().as_str(), refusal.detail());
    Err(problem.with("charged", json!(false)))
}

async fn follow(service: &Arc<Processor>, record: Record) -> Result<Response, Problem> {
    if matches!(record.step, Step::Notifying | Step::Paid) {
        return Ok(respond(record));
    }
    // The payment exists, so no error from here on may read as "not charged".
    let record = service.drive(record.id()).await;
    Ok(respond(record.map_err(|error| Error::unavailable(error.to_string()))?))
}

pub(super) async fn preview(
    peer: VerifiedPeer,
    State(service): State<Arc<Processor>>,
    Body(order): Body<Order>,
) -> Result<Json<Value>, Problem> {
    Ok(terms(service.draft(&peer, None, &order, &service.verify(&order).await?).await?))
}

pub(super) async fn preview_granted(
    peer: VerifiedPeer,
    grant: VerifiedGrant,
    State(service): State<Arc<Processor>>,
    Body(order): Body<Order>,
) -> Result<Json<Value>, Problem> {
    Ok(terms(service.draft(&peer, Some(&grant), &order, &service.verify(&order).await?).await?))
}

fn terms(Record { transfer, conversion, .. }: Record) -> Json<Value> {
    let (amount, charge) = (Sum(transfer.amount().clone()), Sum(transfer.charge().clone()));
    Json(without_nulls(json!({"amount": amount, "charge": charge, "conversion": conversion})))
}

async fn own_payment(service: &Processor, peer: &VerifiedPeer, id: &str) -> Result<Record, Error> {
    Some(service.table.get(id).await?)
        .filter(|record| record.ordered_by() == peer.did())
        .ok_or_else(not_found)
}

pub(super) async fn show(
    peer: VerifiedPeer,
    State(service): State<Arc<Processor>>,
    Path(id): Path<String>,
) -> Result<Response, Problem> {
    Ok(respond(own_payment(&service, &peer, &id).await?))
}

pub(super) async fn cancel(
    peer: VerifiedPeer,
    State(service): State<Arc<Processor>>,
    Path(id): Path<String>,
) -> Result<Response, Problem> {
    Ok(respond(service.cancel(&own_payment(&service, &peer, &id).await?).await?))
}
