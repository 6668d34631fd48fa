//! The receipt service's HTTP API.

use std::time::Duration;

use ack_axum::proto::{Did, PaymentOption, Quote, Token};
use ack_axum::{AckIdLayer, Trust, VerifiedPeer};
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{ReceiptService, Settlement, check_size};
use crate::ErrorKind;
use crate::problem::{Body, Problem};
use crate::rail::{Outcome, Transfer};

/// How far a network's clock may lag behind that of a request's issuer.
const SKEW: Duration = Duration::from_secs(60);

pub(super) fn all(service: &ReceiptService) -> Router {
    let mut router =
        Router::new().route("/receipts", post(claim)).route("/receipts/verify", post(verify));
    if let Ok(trust) = Trust::dids(service.payment_services.iter().map(Did::as_str)) {
        let identity = AckIdLayer::new(&service.register.agent, trust).sign_responses();
        router = router
            .route("/receipts/settled", post(settled).route_layer(identity.clone()))
            .route("/receipts/refunded", post(refunded).route_layer(identity));
    }
    router
        .route_layer(axum::middleware::map_request(crate::problem::keep_small))
        .with_state(service.clone())
}

fn answer(receipt: &Token) -> Result<Json<Value>, Problem> {
    let details = receipt.to_credential_json().map_err(Problem::unavailable)?;
    Ok(Json(json!({"receipt": receipt, "details": details})))
}

async fn settled(
    peer: VerifiedPeer,
    State(service): State<ReceiptService>,
    Body(paid): Body<Settlement>,
) -> Result<Json<Value>, Problem> {
    answer(&service.issue(peer.did(), &paid).await?)
}

async fn refunded(
    peer: VerifiedPeer,
    State(service): State<ReceiptService>,
    Body(paid): Body<Settlement>,
) -> Result<Json<Value>, Problem> {
    service.revoke(peer.did(), &paid).await?;
    Ok(Json(json!({"revoked": true})))
}

#[derive(Deserialize)]
struct Call {
    payload: Token,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Claim {
    payment_request_token: Token,
    payment_option_id: Option<String>,
    payer_did: Did,
    metadata: Map<String, Value>,
}

impl Claim {
    fn text(&self, name: &str) -> Option<&str> {
        self.metadata.get(name)?.as_str().filter(|text| !text.is_empty())
    }

    /// The option with this id or, failing an id, the only one on this network.
    fn option<'a>(&self, quote: &'a Quote) -> Result<&'a PaymentOption, Problem> {
        let mut options = quote.request().options().iter().filter(|option| {
            self.payment_option_id.as_ref().is_none_or(|id| id == option.id())
                && self.text("network").is_none_or(|network| option.network() == Some(network))
        });
        options.next().filter(|_| options.next().is_none()).ok_or_else(|| {
            Problem::refused(
                "unknown_option",
                "paymentOptionId and metadata.network do not name one option",
            )
        })
    }
}

/// The call of the TypeScript SDK's demo: a signed claim to have paid.
async fn claim(
    State(service): State<ReceiptService>,
    Body(call): Body<Call>,
) -> Result<Json<Value>, Problem> {
    let agent = &service.register.agent;
    let payload = agent.verify_jwt(&call.payload).await;
    let payload = payload.map_err(|refusal| Problem::of("invalid_payload", &refusal))?;
    let signer = payload.issuer();
    let claim: Claim =
        serde_json::from_value(payload.claims().clone().into()).map_err(Problem::unreadable)?;
    let is_believed = service.payment_services.contains(signer);
    if !is_believed && *signer != claim.payer_did {
        let detail = "the payload is signed by neither payerDid nor a known payment service";
        return Err(Problem::new(StatusCode::FORBIDDEN, "not_trusted", detail));
    }
    let quote = agent.verify_quote(&claim.payment_request_token).await;
    let quote = quote.map_err(|refusal| Problem::of("invalid_quote", &refusal))?;
    let option = claim.option(&quote)?;
    check_size(&quote, option)?;
    // The settlement would be used up on a receipt that the seller does not take.
    if quote.receipt_issuer(option.id()).is_some_and(|wanted| wanted != *agent.did()) {
        return Err(Problem::refused(
            "unsupported_option",
            "the option names another receipt service",
        ));
    }
    let settlements = if is_believed {
        let name =
            ["settlement", "txHash", "eventId"].into_iter().find_map(|name| claim.text(name));
        let missing = || Problem::unreadable("metadata has no settlement, txHash or eventId");
        vec![name.ok_or_else(missing)?.to_owned()]
    } else {
        check_on_rail(&service, &claim, &quote, option).await?
    };
    let mut paid = Settlement {
        payment_request_token: claim.payment_request_token,
        payment_option_id: option.id().to_owned(),
        payer_did: claim.payer_did,
        network: option.network().unwrap_or_default().to_owned(),
        settlement: String::new(),
        payment_id: None,
    };
    // Of equal transfers, the claim gets the first that backs no other receipt.
    let mut problem = Problem::refused("not_paid", "no transfer was found");
    for settlement in settlements {
        paid.settlement = settlement;
        match service.issue(signer, &paid).await {
            Err(taken) if taken.kind() == ErrorKind::Conflict => problem = taken.into(),
            issued => return answer(&issued?),
        }
    }
    Err(problem)
}

async fn check_on_rail(
    service: &ReceiptService,
    claim: &Claim,
    quote: &Quote,
    option: &PaymentOption,
) -> Result<Vec<String>, Problem> {
    // Its payer could date it back, and pay it with a transfer that was for something else.
    if quote.request().reference().is_some() {
        return Err(Problem::refused(
            "invalid_quote",
            "an invoice is paid through a payment service",
        ));
    }
    let issued_at = quote.issued_at().ok_or_else(|| {
        Problem::refused("invalid_quote", "the quote has no `iat`, so no transfer is newer than it")
    })?;
    let transfer = Transfer::for_option("", &claim.payer_did, option);
    for rail in &service.rails {
        let outcomes = rail.verify_all(&transfer, &claim.metadata, issued_at - SKEW).await?;
        if !outcomes.is_empty() {
            return outcomes.into_iter().map(settlement_of).collect();
        }
    }
    Err(Problem::refused("unsupported_option", "transfers on this network cannot be checked here"))
}

fn settlement_of(outcome: Outcome) -> Result<String, Problem> {
    Err(match outcome {
        Outcome::Settled(settlement) => return Ok(settlement),
        Outcome::Pending => Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "not_confirmed",
            "the transfer is not known, or not confirmed yet; ask again",
        ),
        Outcome::Declined(why) => Problem::refused("not_paid", why),
        Outcome::InsufficientFunds => Problem::refused("not_paid", "the transfer failed"),
    })
}

#[derive(Deserialize)]
struct Question {
    receipt: Token,
}

/// The register is the authority, so nothing is fetched and nothing is cached.
async fn verify(
    State(service): State<ReceiptService>,
    Body(Question { receipt }): Body<Question>,
) -> Result<Json<Value>, Problem> {
    let claims = receipt.unverified_claims().unwrap_or_default();
    let entry = match service.register.get(claims["jti"].as_str().unwrap_or_default()).await {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        entry => Some(entry?),
    };
    let is_this = |token: &Token| crate::digest::same(token.as_str(), receipt.as_str());
    Ok(Json(match entry.filter(|entry| entry.token.as_ref().is_some_and(is_this)) {
        None => json!({"valid": false, "code": "receipt_invalid"}),
        Some(entry) if entry.is_revoked => json!({"valid": false, "code": "receipt_revoked"}),
        Some(_) => json!({"valid": true}),
    }))
}
