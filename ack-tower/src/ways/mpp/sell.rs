//! Selling over MPP, by HTTP and by MCP.

use async_trait::async_trait;
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{HeaderValue, Uri};
use serde_json::{Value, json};

use super::header::{self, Parameters};
use super::wire::{self, Challenge, Charge, Credential, NonceForm};
use crate::evm::{McpForm, Reason};
use crate::gate::offer::{Offer, ToolAnswer};
use crate::proto::headers::{PAYMENT_AUTHORIZATION, PAYMENT_RECEIPT};
use crate::proto::json::{self, Object};
use crate::proto::{Timestamp, Token, random};
use crate::ways::eip3009::ask::{Ask, Asks, only, short, tool_result};
use crate::ways::eip3009::transfer::Acknowledge;
use crate::ways::selling::{
    Acknowledgement, Asking, Declined, Outcome, Payment, Rejected, SellingWay,
};
use crate::{Agent, Code, Refusal};

const TOOL_CHALLENGES: &str = "org.paymentauth/payment-required";
const TOOL_CREDENTIAL: &str = "org.paymentauth/credential";
const TOOL_RECEIPT: &str = "org.paymentauth/receipt";
const MALFORMED: &str = "malformed-credential";
const INVALID_CHALLENGE: &str = "invalid-challenge";

#[derive(Debug, Clone, Default)]
pub(crate) struct Mpp {
    pub(crate) asks: Asks,
}

#[async_trait]
impl SellingWay for Mpp {
    fn protocol(&self) -> &'static str {
        "mpp"
    }

    async fn offer(
        &self,
        asking: &Asking<'_>,
        declined: Option<&Declined>,
        offer: &mut Offer,
    ) -> Result<(), Refusal> {
        if asking.call.is_message() {
            return Ok(());
        }
        let challenges: Vec<_> = self.asks.iter().map(|ask| challenge(ask, asking)).collect();
        for challenge in &challenges {
            let line = HeaderValue::try_from(header::write(&challenge.0))
                .map_err(|_| Refusal::new(Code::Misconfigured, "the origin is no MPP realm"))?;
            offer.headers.append(WWW_AUTHENTICATE, line);
        }
        // The first 402 is every protocol's, so only one that answers MPP is a problem document.
        let problem = declined.map(problem);
        if let Some(problem) = &problem {
            offer.media_type = Some("application/problem+json");
            offer.body.extend(problem.clone());
        }

        let Some(form) = self.asks.mcp_form(asking) else { return Ok(()) };
        let challenges: Vec<_> = challenges.iter().map(for_tool).collect();
        let data = json::object([
            ("httpStatus", Some(402.into())),
            ("challenges", Some(challenges.into())),
            ("problem", problem.map(Value::Object)),
        ]);
        if form == McpForm::Error {
            let (code, message) = match declined {
                None => (-32042, "Payment Required"),
                Some(_) => (-32043, "Payment Verification Failed"),
            };
            let error = json!({"code": code, "message": message, "data": data});
            offer.to_tool_call = Some(ToolAnswer::Error(error));
        } else if let Some(result) = tool_result(offer) {
            result["_meta"][TOOL_CHALLENGES] = data.into();
        }
        Ok(())
    }

    fn recognise(&self, asking: &Asking<'_>) -> Result<Option<Token>, Rejected> {
        let in_headers = [PAYMENT_AUTHORIZATION, AUTHORIZATION]
            .into_iter()
            .flat_map(|name| asking.headers.get_all(name))
            .filter_map(|line| Credential::text_in(line.as_bytes()))
            .map(|text| Token::new(String::from_utf8_lossy(text)));
        let in_call = asking.call.tool_meta(TOOL_CREDENTIAL);
        only(in_headers.chain(in_call.map(|credential| Token::new(wire::encode(credential)))))
    }

    async fn verify(&self, asking: &Asking<'_>, shown: Token) -> Result<Payment, Rejected> {
        let Credential { challenge, signed } = Credential::from_text(shown.as_str().as_bytes())
            .ok_or_else(|| decline(MALFORMED, "the credential is no readable `authorization`"))?;
        let other_price = || because(INVALID_CHALLENGE, "the challenge is not for this price");
        let read = || {
            let charged = challenge.charge()?;
            let ask = self.asks.iter().find(|ask| charged.is_in(ask.asset()))?;
            Some((ask, charged, challenge.expires()?))
        };
        let (ask, charged, expires) = read().ok_or_else(|| Rejected::Declined(other_price()))?;
        let id = challenge_id((ask, charged), asking, expires, challenge.get("opaque"));
        if (challenge.get("id"), challenge.get("realm")) != (&id, &realm(asking.agent)) {
            let detail = "the challenge was made for another request or caller";
            return Err(decline(INVALID_CHALLENGE, detail));
        }
        let nonces = [NonceForm::List, NonceForm::Joined].map(|form| challenge.nonce(form));
        if !nonces.contains(&signed.authorization().nonce()) {
            return Err(decline(INVALID_CHALLENGE, "the nonce is not made from the challenge"));
        }
        let acknowledger = Acknowledger {
            agent: asking.agent.clone(),
            challenge_id: id,
            chain_id: ask.requirements.chain_id,
            is_to_tool: asking.call.tool_meta(TOOL_CREDENTIAL).is_some(),
        };
        let mut collection = ask.collect(signed, acknowledger);
        collection.offer_ends = expires;
        if charged != charge(ask) {
            collection.mismatch = Some(other_price());
        }
        ask.payment(asking, collection)
    }

    fn settles_on(&self) -> Option<String> {
        Some(self.asks.name())
    }

    async fn look_up(&self, proof: &Token) -> Outcome {
        self.asks.look_up(proof).await
    }
}

fn charge(ask: &Ask) -> Charge {
    let terms = ask.requirements;
    let (chain_id, asset, pay_to) = (terms.chain_id, terms.asset, terms.pay_to);
    Charge { chain_id, asset, pay_to, amount: terms.amount }
}

fn realm(agent: &Agent) -> String {
    let origin = agent.origin().and_then(|origin| origin.parse::<Uri>().ok());
    origin.as_ref().and_then(Uri::host).unwrap_or_default().to_owned()
}

/// A digest of all that the challenge is good for. The payer signs a nonce that is made from it.
///
/// It needs no key, so any server of a fleet can check it: the terms are compared with the price
/// on each request, and a payer who makes up a challenge has only spared itself the 402.
fn challenge_id(
    (ask, charge): (&Ask, Charge),
    asking: &Asking<'_>,
    expires: Timestamp,
    opaque: &str,
) -> String {
    json::digest(&json!([
        "mpp",
        asking.agent.did().canonical(),
        asking.call.name(),
        asking.goods.variant,
        asking.caller.map(|caller| caller.canonical()),
        charge.to_json(ask.asset().decimals()),
        expires.unix(),
        opaque,
    ]))
}

fn challenge(ask: &Ask, asking: &Asking<'_>) -> Challenge {
    let expires = asking.agent.now() + ask.requirements.window;
    // Equal ids would give equal nonces, and only one of them could be paid.
    let opaque = wire::encode(&json!({"salt": random::uuid().simple().to_string()}));
    let mut parameters = Parameters::from([
        ("id".into(), challenge_id((ask, charge(ask)), asking, expires, &opaque)),
        ("realm".into(), realm(asking.agent)),
        ("method".into(), "evm".into()),
        ("intent".into(), "charge".into()),
        ("request".into(), wire::encode(&charge(ask).to_json(ask.asset().decimals()))),
        ("expires".into(), expires.to_string()),
        ("opaque".into(), opaque),
    ]);
    let description = short(asking.goods.description.as_deref());
    // Clients disagree on what other bytes in a header mean.
    if !description.is_empty() && description.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        parameters.insert("description".into(), description);
    }
    // The credential would take the place of the caller's own.
    let mut own = asking.headers.get_all(AUTHORIZATION).iter();
    if own.any(|line| Credential::text_in(line.as_bytes()).is_none()) {
        parameters.insert("header".into(), "Payment-Authorization".into());
    }
    Challenge(parameters)
}

/// Over MCP, `request` is plain JSON.
fn for_tool(challenge: &Challenge) -> Value {
    let mut plain = json!(challenge.0);
    plain["request"] = wire::decode(challenge.get("request")).into();
    plain
}

fn decline(problem: &str, detail: &str) -> Rejected {
    Rejected::Declined(because(problem, detail))
}

fn because(problem: &str, detail: &str) -> Declined {
    Declined { reason: Some(problem.into()), detail: detail.into() }
}

fn problem(declined: &Declined) -> Object {
    let (kind, title) = match declined.reason.as_deref().unwrap_or_default() {
        MALFORMED => (MALFORMED, "Malformed Credential"),
        INVALID_CHALLENGE => (INVALID_CHALLENGE, "Invalid Challenge"),
        reason if reason == Reason::VALID_BEFORE.as_str() => ("payment-expired", "Payment Expired"),
        _ => ("verification-failed", "Verification Failed"),
    };
    json::object([
        ("type", Some(format!("https://paymentauth.org/problems/{kind}").into())),
        ("title", Some(title.into())),
        ("status", Some(402.into())),
        ("detail", Some(declined.detail.as_str().into())),
    ])
}

/// How a settlement is told to this buyer.
struct Acknowledger {
    agent: Agent,
    challenge_id: String,
    chain_id: u64,
    is_to_tool: bool,
}

#[async_trait]
impl Acknowledge for Acknowledger {
    async fn acknowledge(&self, transaction: &str) -> Acknowledgement {
        let receipt = json!({
            "method": "evm", "status": "success", "reference": transaction,
            "timestamp": self.agent.now().to_string(),
            "challengeId": self.challenge_id, "chainId": self.chain_id,
        });
        let mut told = Acknowledgement::default();
        let line = HeaderValue::try_from(wire::encode(&receipt)).ok();
        told.headers.extend(line.map(|line| (PAYMENT_RECEIPT, line)));
        if self.is_to_tool {
            told.tool_meta.insert(TOOL_RECEIPT.into(), receipt);
        }
        told
    }
}
