//! The routes for owners: what their agents have spent, and cutting one off.

use std::sync::Arc;

use ack_axum::proto::Did;
use ack_axum::{Code, VerifiedPeer};
use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::payment::allowance::account::CutOff;
use crate::payment::allowance::cut_offs::Spender;
use crate::payment::allowance::spending::{self, Page};
use crate::payment::processor::Processor;
use crate::problem::{Body, Problem};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ListQuery {
    after: i64,
}

/// One who is no longer pinned can still see and stop what its agents have ordered.
async fn owner<'a>(service: &Processor, peer: &'a VerifiedPeer) -> Result<&'a Did, Problem> {
    let did = peer.did();
    if service.allowances.as_ref().is_some_and(|allowances| allowances.owners.contains(did))
        || spending::knows_owner(&service.table.0, did).await?
    {
        return Ok(did);
    }
    let detail = format!("this service honours no allowances of {did}");
    Err(Problem::new(Code::NotTrusted.status(), Code::NotTrusted.as_str(), detail))
}

pub(super) async fn list(
    peer: VerifiedPeer,
    State(service): State<Arc<Processor>>,
    query: Result<Query<ListQuery>, QueryRejection>,
) -> Result<Json<Page>, Problem> {
    let Query(ListQuery { after }) = query.map_err(Problem::unreadable)?;
    Ok(Json(spending::page(&service.table.0, owner(&service, &peer).await?, after).await?))
}

pub(super) async fn cut_off(
    peer: VerifiedPeer,
    State(service): State<Arc<Processor>>,
    Body(spender): Body<Spender>,
) -> Result<Json<CutOff>, Problem> {
    let owner = owner(&service, &peer).await?;
    let denied = service.table.cut_off(owner, &spender, service.agent.now()).await?;
    let has_ordered = spending::knows(&service.table.0, owner, &spender).await?;
    Ok(Json(CutOff { denied, has_ordered }))
}

pub(super) async fn restore(
    peer: VerifiedPeer,
    State(service): State<Arc<Processor>>,
    Body(spender): Body<Spender>,
) -> Result<Json<Value>, Problem> {
    let restored = service.table.restore(owner(&service, &peer).await?, &spender).await?;
    Ok(Json(json!({"restored": restored})))
}
