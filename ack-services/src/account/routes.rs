//! The HTTP API for holders and owners. Whoever signs a request is the holder, or the owner.

use ack_axum::proto::Did;
use ack_axum::{AckIdLayer, Trust, VerifiedPeer};
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::agents::owned;
use super::service::AccountService;
use crate::error::QueryResult;
use crate::money::{Sum, exact};
use crate::period::Period;
use crate::problem::{Body, Problem};
use crate::rail::Ledger;
use crate::roster::halt::Halt;
use crate::{Error, ErrorKind};

type JsonResult = Result<Json<Value>, Problem>;
type Asked<T> = Result<Query<T>, QueryRejection>;

impl AccountService {
    /// The routes under `/account`.
    pub fn router(&self) -> Router {
        Router::new()
            .route("/account", get(balance))
            .route("/account/statement", get(statement))
            .route("/account/payouts", get(payouts).post(ask_payout))
            .route("/account/agents", get(agents))
            .route("/account/agents/stop", post(stop))
            .route("/account/agents/resume", post(resume))
            .route("/account/agents/release", post(release))
            .route("/account/agents/name", post(set_name))
            .route_layer(AckIdLayer::new(&self.agent, Trust::any()).sign_responses())
            .route_layer(axum::middleware::map_request(crate::problem::keep_small))
            .with_state(self.clone())
    }

    /// The ledger, and the account that is meant: the caller's own, or that `of` one of its agents.
    async fn account(&self, peer: &VerifiedPeer, of: Option<Did>) -> Result<(&Ledger, Did), Error> {
        let none = || Error::new(ErrorKind::NotFound, "this service keeps no ledger");
        let ledger = self.ledger.as_ref().ok_or_else(none)?;
        let Some(agent) = of.filter(|of| of != peer.did()) else {
            return Ok((ledger, peer.did().clone()));
        };
        let mut db = self.database().pool().reader().await.db()?;
        Ok((ledger, owned(&mut db, Some(peer.did()), &agent).await?.agent))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Selection {
    of: Option<Did>,
    from: String,
    to: String,
    after: Option<i64>,
}

async fn balance(
    peer: VerifiedPeer,
    State(service): State<AccountService>,
    asked: Asked<Selection>,
) -> JsonResult {
    let Query(Selection { of, .. }) = asked.map_err(Problem::unreadable)?;
    let (ledger, did) = service.account(&peer, of).await?;
    let balances: Vec<_> = ledger.balances(&did).await?.into_iter().map(Sum).collect();
    Ok(Json(json!({"did": did, "balances": balances})))
}

async fn statement(
    peer: VerifiedPeer,
    State(service): State<AccountService>,
    asked: Asked<Selection>,
) -> JsonResult {
    let Query(Selection { of, from, to, after }) = asked.map_err(Problem::unreadable)?;
    let (ledger, did) = service.account(&peer, of).await?;
    let page = ledger.page_of_statement(&did, Period::read(&from, &to)?, after).await?;
    Ok(Json(json!(page.for_holder())))
}

async fn payouts(
    peer: VerifiedPeer,
    State(service): State<AccountService>,
    asked: Asked<Selection>,
) -> JsonResult {
    let Query(Selection { of, after, .. }) = asked.map_err(Problem::unreadable)?;
    let (ledger, did) = service.account(&peer, of).await?;
    let (payouts, next) = ledger.payouts_of(&did, after.unwrap_or(0)).await?;
    Ok(Json(json!({"payouts": payouts, "next": next})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PayoutOrder {
    reference: String,
    amount: Value,
    to: String,
    of: Option<Did>,
}

async fn ask_payout(
    peer: VerifiedPeer,
    State(service): State<AccountService>,
    Body(PayoutOrder { reference, amount, to, of }): Body<PayoutOrder>,
) -> JsonResult {
    let ((ledger, holder), amount) = (service.account(&peer, of).await?, exact(amount)?);
    Halt::check(service.database(), peer.did()).await?;
    let payout = ledger.ask_payout((&holder, peer.did()), &reference, &amount, to.trim()).await?;
    Ok(Json(json!(payout)))
}

#[derive(Deserialize)]
struct After {
    after: Option<Did>,
}

async fn agents(
    peer: VerifiedPeer,
    State(service): State<AccountService>,
    asked: Asked<After>,
) -> JsonResult {
    let Query(After { after }) = asked.map_err(Problem::unreadable)?;
    let after = after.as_ref().map_or("", Did::canonical);
    let (agents, next) = service.page_of_agents(Some(peer.did()), after).await?;
    Ok(Json(json!({"agents": agents, "next": next})))
}

#[derive(Deserialize)]
struct About {
    agent: Did,
    #[serde(default)]
    name: String,
}

async fn stop(
    peer: VerifiedPeer,
    State(service): State<AccountService>,
    Body(About { agent, .. }): Body<About>,
) -> JsonResult {
    Ok(Json(json!(service.stop_as(Some(peer.did()), &agent).await?)))
}

async fn resume(
    peer: VerifiedPeer,
    State(service): State<AccountService>,
    Body(About { agent, .. }): Body<About>,
) -> JsonResult {
    service.resume_as(Some(peer.did()), &agent).await?;
    Ok(Json(json!({"did": agent})))
}

async fn release(
    peer: VerifiedPeer,
    State(service): State<AccountService>,
    Body(About { agent, .. }): Body<About>,
) -> JsonResult {
    service.release_as(Some(peer.did()), &agent).await?;
    Ok(Json(json!({"did": agent})))
}

async fn set_name(
    peer: VerifiedPeer,
    State(service): State<AccountService>,
    Body(About { agent, name }): Body<About>,
) -> JsonResult {
    service.set_name_as(Some(peer.did()), &agent, &name).await?;
    Ok(Json(json!({"did": agent})))
}
