//! The facilitator's HTTP API.

use std::sync::Arc;

use ack_axum::evm::Address;
use ack_axum::evm::facilitator::{Request, Settlement, Verdict, supported};
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::Value;

use super::order::Order;
use super::scope::Scope;
use super::settle::{Ending, Settler};
use crate::Secret;
use crate::digest::same;
use crate::guesses::Guesses;
use crate::problem::{InTime, Problem};

pub(super) struct Service {
    pub(super) scopes: Vec<Scope>,
    pub(super) settler: Settler,
    pub(super) api_keys: Option<Vec<Secret>>,
    pub(super) guesses: Guesses,
}

/// A verdict on the payment. A [`Problem`] is none, and has neither `isValid` nor `success`.
type JsonResult = Result<(StatusCode, Json<Value>), Problem>;

pub(super) fn all(service: Arc<Service>) -> Router {
    Router::new()
        .route("/verify", post(verify))
        .route("/settle", post(settle))
        .route("/supported", get(kinds))
        .route_layer(DefaultBodyLimit::max(64 << 10))
        .with_state(service)
}

/// The service, for a caller who may use it.
struct Admitted(Arc<Service>);

impl FromRequestParts<Arc<Service>> for Admitted {
    type Rejection = Problem;

    async fn from_request_parts(head: &mut Parts, service: &Arc<Service>) -> Result<Self, Problem> {
        let value = head.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        let (scheme, shown) = value.and_then(|value| value.split_once(' ')).unwrap_or_default();
        let shown = if scheme.eq_ignore_ascii_case("bearer") { shown } else { "" };
        let known =
            |shown: &str| service.api_keys.iter().flatten().find(|key| same(key.expose(), shown));
        if service.api_keys.is_some()
            && service.guesses.check(&head.extensions, shown, known)?.is_none()
        {
            let detail = "send one of the facilitator's api_keys as `Authorization: Bearer`";
            return Err(Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", detail));
        }
        Ok(Self(Arc::clone(service)))
    }
}

async fn kinds(State(service): State<Arc<Service>>) -> Json<Value> {
    let signer = Address::from_bytes(service.settler.wallet.address.into_array());
    Json(supported(service.scopes.iter().map(|scope| scope.chain.id), signer))
}

async fn verify(Admitted(service): Admitted, InTime(body): InTime<Bytes>) -> JsonResult {
    let request = match Request::parse(&body) {
        Ok(request) => request,
        Err(reason) => {
            return Ok((StatusCode::BAD_REQUEST, Json(Verdict::invalid(reason, None).to_json())));
        }
    };
    let payer = request.signed().authorization().from();
    let refusal = match Order::read(&service.scopes, &request, &body) {
        Ok(order) => service.settler.verify(&order).await?,
        Err(reason) => Some(reason),
    };
    let verdict = refusal.map_or(Verdict::valid(payer), |why| Verdict::invalid(why, Some(payer)));
    Ok((StatusCode::OK, Json(verdict.to_json())))
}

async fn settle(Admitted(service): Admitted, InTime(body): InTime<Bytes>) -> JsonResult {
    let request = match Request::parse(&body) {
        Ok(request) => request,
        Err(reason) => {
            let answer = Settlement::failed(reason, "", None);
            return Ok((StatusCode::BAD_REQUEST, Json(answer.to_json())));
        }
    };
    let ending = match Order::read(&service.scopes, &request, &body) {
        Ok(order) => service.settler.settle(&order).await?,
        Err(reason) => Ending::Refused(reason, None),
    };
    let (payer, network) = (request.signed().authorization().from(), request.network());
    let read = |hash: String| hash.parse().map_err(Problem::unavailable);
    let answer = match ending {
        Ending::Settled(hash) => Settlement::settled(read(hash)?, network, payer),
        Ending::Refused(reason, None) => Settlement::failed(reason, network, Some(payer)),
        Ending::Refused(reason, Some(hash)) => {
            Settlement::failed(reason, network, Some(payer)).with_transaction(read(hash)?)
        }
    };
    Ok((StatusCode::OK, Json(answer.to_json())))
}
