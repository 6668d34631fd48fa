//! The routes for those who were paid: what they received, and giving it back.

use std::sync::Arc;

use ack_axum::VerifiedPeer;
use ack_axum::proto::{Did, Money};
use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::money::exact;
use crate::payment::index::Filter;
use crate::payment::processor::Processor;
use crate::payment::record::Record;
use crate::payment::refund::RefundOrder;
use crate::payment::table::not_found;
use crate::payment::view::{Payment, refund_json};
use crate::period::Period;
use crate::problem::{Body, InTime, Problem};
use crate::roster::halt::Halt;
use crate::{Error, ErrorKind};

const USUAL_PAGE: u16 = 100;
const LARGEST_PAGE: u16 = 500;

fn is_payee(record: &Record, did: &Did) -> bool {
    record.state().was_paid() && record.payees().any(|payee| payee == *did)
}

fn is_recipient(service: &Processor, record: &Record, did: &Did) -> bool {
    match service.rail(&record.rail) {
        Ok(rail) => rail.is_recipient(did, &record.transfer),
        Err(_) => record.transfer.is_to(did),
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ListQuery {
    from: String,
    to: String,
    before: Option<String>,
    limit: Option<u16>,
}

pub(super) async fn list(
    peer: VerifiedPeer,
    State(service): State<Arc<Processor>>,
    query: Result<Query<ListQuery>, QueryRejection>,
) -> Result<Json<Value>, Problem> {
    let Query(ListQuery { from, to, before, limit }) = query.map_err(Problem::unreadable)?;
    let limit = limit.unwrap_or(USUAL_PAGE);
    if !(1..=LARGEST_PAGE).contains(&limit) {
        return Err(Problem::unreadable(format!("the limit is 1 to {LARGEST_PAGE}")));
    }
    let filter = Filter::received_by(peer.did(), Period::read(&from, &to)?);
    let before = before.as_deref().filter(|id| !id.is_empty());
    let page = service.table.page(&filter, before, limit).await?;
    // The index holds short hashes, which are no ground for showing a payment.
    let own = page.records.into_iter().filter(|record| is_payee(record, peer.did()));
    let payments: Vec<_> = own.map(|record| Payment(record).json_for_payee()).collect();
    Ok(Json(json!({"payments": payments, "next": page.next})))
}

pub(super) async fn show(
    peer: VerifiedPeer,
    State(service): State<Arc<Processor>>,
    Path(id): Path<String>,
) -> Result<Json<Value>, Problem> {
    let record = Some(service.table.get(&id).await?).filter(|record| is_payee(record, peer.did()));
    let payment = Payment(record.ok_or_else(not_found)?);
    let mut json = payment.json_for_payee();
    json["mayRefund"] = is_recipient(&service, &payment.0, peer.did()).into();
    Ok(Json(json))
}

pub(super) async fn refund_all(
    peer: VerifiedPeer,
    State(service): State<Arc<Processor>>,
    Path(id): Path<String>,
    InTime(body): InTime<Bytes>,
) -> Result<Json<Value>, Problem> {
    if serde_json::from_slice::<Value>(&body).is_ok_and(|body| !body["amount"].is_null()) {
        let detail =
            "this route returns all of the money; for a part, post to /payments/{id}/refunds";
        return Err(Problem::unreadable(detail));
    }
    refund(&service, &id, peer.did(), None, None).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Part {
    key: String,
    amount: Option<Value>,
}

pub(super) async fn refund_part(
    peer: VerifiedPeer,
    State(service): State<Arc<Processor>>,
    Path(id): Path<String>,
    Body(Part { key, amount }): Body<Part>,
) -> Result<Json<Value>, Problem> {
    refund(&service, &id, peer.did(), Some(&key), amount.map(exact).transpose()?).await
}

/// The money is the recipient's to return. Anybody can write a request that names a recipient, so
/// its issuer may not: a payer could then take back what it has paid.
async fn refund(
    service: &Arc<Processor>,
    id: &str,
    by: &Did,
    key: Option<&str>,
    amount: Option<Money>,
) -> Result<Json<Value>, Problem> {
    let seen = service.table.get(id).await?;
    let is_recipient = is_recipient(service, &seen, by);
    if !is_recipient && is_payee(&seen, by) {
        let detail =
            format!("only its recipient, {}, refunds this payment", seen.transfer.recipient());
        return Err(Error::new(ErrorKind::NotFound, detail).into());
    } else if !is_recipient {
        return Err(not_found().into());
    }
    Halt::check(&service.table.0, by).await?;
    let order = RefundOrder { by: by.as_str(), key, amount, note: None };
    let record = service.change(&seen, |record, now| order.place(record, now)).await?;
    let refund = order.find_in(&record).map(refund_json);
    let mut json = Payment(record).json_for_payee();
    json["refund"] = json!(refund);
    Ok(Json(json))
}
