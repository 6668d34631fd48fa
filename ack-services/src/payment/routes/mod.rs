//! The payment service's HTTP API for payers, owners, payees and networks.

mod granted;
mod owner;
mod payee;
mod payer;
mod untrusted;

use std::sync::Arc;

use ack_axum::proto::Timestamp;
use ack_axum::{AckIdLayer, Trust};
use axum::Router;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::from_fn_with_state;
use axum::routing::{MethodRouter, get, post};

use super::processor::Processor;
use super::step::Step;
use crate::problem::{InTime, Problem};
use crate::{Error, ErrorKind};

pub(super) fn all(service: &Arc<Processor>) -> Router {
    let identity = |trust| AckIdLayer::new(&service.agent, trust).sign_responses();
    // A party to a payment can follow it to its end, even if it may start no more.
    let (payers, parties) = (identity(service.payers.clone()), identity(Trust::any()));
    let others: MethodRouter =
        post(payer::follow_or_refuse).route_layer(parties.clone()).with_state(Arc::clone(service));
    let reroute = from_fn_with_state(others, untrusted::reroute);
    // With a grant, it is the owner who is trusted, and the agent may be anybody.
    let with_grant = |route: MethodRouter<Arc<Processor>>| {
        let route: MethodRouter =
            route.route_layer(parties.clone()).with_state(Arc::clone(service));
        from_fn_with_state(route, granted::divert)
    };
    let ungranted: MethodRouter = post(payer::follow_or_refuse).with_state(Arc::clone(service));
    let pay_granted = granted::checked(service, post(payer::pay_granted))
        .route_layer(from_fn_with_state(ungranted, untrusted::reroute));
    let preview_granted = granted::checked(service, post(payer::preview_granted));
    let pay = post(payer::pay).route_layer(payers.clone()).route_layer(reroute);
    let preview = post(payer::preview).route_layer(payers);
    Router::new()
        .route("/payments", pay.route_layer(with_grant(pay_granted)))
        .route("/payments/preview", preview.route_layer(with_grant(preview_granted)))
        .route("/allowances", get(owner::list).route_layer(parties.clone()))
        .route("/allowances/cut-off", post(owner::cut_off).route_layer(parties.clone()))
        .route("/allowances/restore", post(owner::restore).route_layer(parties.clone()))
        .route("/payments/{id}", get(payer::show).route_layer(parties.clone()))
        .route("/payments/{id}/cancel", post(payer::cancel).route_layer(parties.clone()))
        .route("/payments/received", get(payee::list).route_layer(parties.clone()))
        .route("/payments/received/{id}", get(payee::show).route_layer(parties.clone()))
        .route("/payments/{id}/refund", post(payee::refund_all).route_layer(parties.clone()))
        .route("/payments/{id}/refunds", post(payee::refund_part).route_layer(parties))
        .route_layer(axum::middleware::map_request(crate::problem::keep_small))
        .route("/webhooks/{rail}", post(webhook))
        .with_state(Arc::clone(service))
}

/// A notice only makes the service look now. What it finds, it reads from the network itself.
async fn webhook(
    State(service): State<Arc<Processor>>,
    Path(rail): Path<String>,
    headers: HeaderMap,
    InTime(body): InTime<Bytes>,
) -> Result<StatusCode, Problem> {
    let rail = service
        .rail(&rail)
        .map_err(|_| Error::new(ErrorKind::NotFound, "there is no such rail"))?;
    let transfer = rail.webhook(&headers, &body, service.agent.now()).await?.unwrap_or_default();
    tokio::spawn(Arc::clone(&service).read_setbacks());
    match service.table.get(transfer.split('/').next().unwrap_or_default()).await {
        Ok(record) if matches!(record.step, Step::Charging | Step::Refunding) => {
            service.start(record.id(), Timestamp::MAX).await?;
        }
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
        _ => {}
    }
    Ok(StatusCode::NO_CONTENT)
}
