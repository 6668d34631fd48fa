//! The routes for owners: what their agents have spent, and cutting one off.

use std::sync::Arc;

use ack_axum::proto::Did;
use ack_axum::{Code, VerifiedPeer};
use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Error;
use crate::error::QueryResult;
use crate::payment::allowance::account::CutOff;
use crate::payment::allowance::cut_offs::{self, Spender};
use crate::payment::allowance::spending::{self, Page};
use crate::payment::processor::Processor;
use crate::payment::record::{Failure, Record};
use crate::payment::step::Step;
use crate::payment::table::change_in;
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

/// One transaction under the owner's lock, so no order and no approval can come between.
pub(super) async fn cut_off(
    peer: VerifiedPeer,
    State(service): State<Arc<Processor>>,
    Body(spender): Body<Spender>,
) -> Result<Json<CutOff>, Problem> {
    let (owner, now) = (owner(&service, &peer).await?, service.agent.now());
    let mut transaction = service.table.lock(owner).await?;
    cut_offs::add(&mut transaction, owner, &spender, now).await?;
    let waiting = "SELECT id FROM payments WHERE allowed_by = $1 AND step IN ('screening', 'held')";
    let waiting = sqlx::query_scalar::<_, String>(waiting).bind(owner.canonical());
    let mut denied = Vec::new();
    for id in waiting.fetch_all(&mut *transaction).await.db()? {
        let deny = |record: &mut Record| {
            if !record.allowance.as_ref().is_some_and(|chain| spender.is_in(&chain.links)) {
                return Ok::<_, Error>(None);
            }
            let detail = "the owner has cut off the allowance";
            record.enter(Step::Denied);
            record.log(now, owner.as_str(), "denied", Some(detail));
            record.progress.failure =
                Some(Failure { code: "allowance_cut_off".into(), detail: detail.into() });
            Ok(Some(now))
        };
        if change_in(&mut transaction, &id, deny).await?.step == Step::Denied {
            denied.push(id);
        }
    }
    transaction.commit().await.db()?;
    tracing::info!(%owner, ?spender, denied = denied.len(), "cut off");
    let has_ordered = spending::knows(&service.table.0, owner, &spender).await?;
    Ok(Json(CutOff { denied, has_ordered }))
}

pub(super) async fn restore(
    peer: VerifiedPeer,
    State(service): State<Arc<Processor>>,
    Body(spender): Body<Spender>,
) -> Result<Json<Value>, Problem> {
    let owner = owner(&service, &peer).await?;
    let mut transaction = service.table.lock(owner).await?;
    let restored = cut_offs::remove(&mut transaction, owner, &spender).await?;
    transaction.commit().await.db()?;
    tracing::info!(%owner, ?spender, restored, "restore asked");
    Ok(Json(json!({"restored": restored})))
}
