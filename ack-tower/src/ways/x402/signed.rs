//! The offer-receipt extension, as the draft of ACK-Pay's version 2 narrows it: JWS, by a did:web.

use std::time::Duration;

use serde_json::{Value, json};

use crate::agent::signer_failed;
use crate::evm::Address;
use crate::proto::{Algorithm, Did, json};
use crate::ways::eip3009::ask::Ask;
use crate::{Agent, Code, Refusal};

pub(super) const OFFER_RECEIPT: &str = "offer-receipt";
/// The draft's ceiling.
const OFFER_LIFETIME: Duration = Duration::from_secs(300);

/// Refuses an agent whose signature the draft does not take.
pub(super) fn check_signer(agent: &Agent) -> Result<(), Refusal> {
    if agent.did().method() != "web" || agent.identity().algorithm() == Algorithm::Es256k {
        let detail = "`Terms::signed_receipts` needs a did:web with an Ed25519 or P-256 key";
        return Err(Refusal::new(Code::Misconfigured, detail));
    }
    Ok(())
}

/// The extension of a 402, if any token's terms ask for it.
pub(super) async fn offers<'a>(
    agent: &Agent,
    url: &str,
    asks: impl Iterator<Item = &'a Ask>,
) -> Result<Option<Value>, Refusal> {
    let mut offers = Vec::new();
    for (index, ask) in asks.enumerate() {
        if !ask.terms.0.signs_receipts {
            continue;
        }
        let terms = ask.requirements;
        let payload = json!({
            "version": 1, "resourceUrl": url, "scheme": "exact", "network": ask.asset().network(),
            "asset": terms.asset, "payTo": terms.pay_to, "amount": terms.amount,
            "validUntil": (agent.now() + OFFER_LIFETIME).unix(),
        });
        let mut offer = sign(agent, payload).await?;
        offer["acceptIndex"] = index.into();
        offers.push(offer);
    }
    Ok((!offers.is_empty()).then(|| extension("offers", "array", offers.into())))
}

/// What a receipt says, but for the settlement.
pub(super) struct Sold {
    pub(super) agent: Agent,
    pub(super) url: String,
    pub(super) caller: Option<Did>,
    /// The hash of the grant that the caller has shown.
    pub(super) grant: Option<String>,
}

impl Sold {
    /// The extension of a settlement's answer.
    pub(super) async fn receipt(
        &self,
        network: &str,
        payer: Address,
        transaction: &str,
    ) -> Result<Value, Refusal> {
        let mut payload = json!({
            "version": 1, "network": network, "resourceUrl": self.url, "payer": payer,
            "issuedAt": self.agent.now().unix(), "transaction": transaction,
        });
        if let Some(caller) = &self.caller {
            payload["ack"] = json!({"agent": caller});
        }
        if let Some(grant) = &self.grant {
            payload["ack"]["grant"] = grant.as_str().into();
        }
        Ok(extension("receipt", "object", sign(&self.agent, payload).await?))
    }
}

async fn sign(agent: &Agent, mut payload: Value) -> Result<Value, Refusal> {
    check_signer(agent)?;
    payload.sort_all_objects();
    let jws =
        agent.identity().sign_payload(&json::to_vec(&payload)).await.map_err(signer_failed)?;
    Ok(json!({"format": "jws", "signature": jws}))
}

/// The schema is a short one, since clients send all of it back in a header.
fn extension(name: &str, kind: &str, value: Value) -> Value {
    let schema =
        json!({"type": "object", "properties": {name: {"type": kind}}, "required": [name]});
    json!({"info": {name: value}, "schema": schema})
}
