//! Selling over x402: version 2 in a header, version 1 in the body, and version 2 over MCP.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::listing::{BAZAAR, Listing};
use super::signed::{self, OFFER_RECEIPT, Sold};
use super::wire::{self, PAYMENT_IDENTIFIER};
use crate::evm::facilitator::Settlement;
use crate::evm::requirements::{self, Version};
use crate::evm::{Address, McpForm, Reason};
use crate::gate::offer::Offer;
use crate::proto::Token;
use crate::proto::encoding::base64;
use crate::proto::headers::{PAYMENT_REQUIRED, PAYMENT_RESPONSE, PAYMENT_SIGNATURE, X_PAYMENT};
use crate::proto::json::{self, Object};
use crate::ways::eip3009::ask::{Ask, Asks, only, short, tool_result};
use crate::ways::eip3009::transfer::{Acknowledge, declined};
use crate::ways::selling::{
    Acknowledgement, Asking, Declined, Outcome, Payment, Rejected, SellingWay,
};
use crate::{Agent, Error, Refusal};

const TOOL_PAYMENT: &str = "x402/payment";
const TOOL_RESULT: &str = "x402/payment-response";
/// The URL stands in a header, and once more in each signed offer.
const MAX_URL_BYTES: usize = 512;

#[derive(Debug, Clone, Default)]
pub(crate) struct X402 {
    pub(crate) asks: Asks,
    listing: Option<Listing>,
}

impl X402 {
    pub(crate) fn listed(self, listing: Listing) -> Result<Self, Error> {
        listing.check()?;
        Ok(Self { listing: Some(listing), ..self })
    }

    /// Its entry in a catalogue, if it is listed.
    pub(crate) fn catalog_item(&self, agent: &Agent, description: Option<&str>) -> Option<Value> {
        let listing = self.listing.as_ref()?;
        Some(json!({
            "resource": listing.url(agent.origin()?), "type": "http", "x402Version": 2,
            "accepts": self.accepts(), "lastUpdated": agent.now().to_string(),
            "description": description.unwrap_or_default(),
            "extensions": {BAZAAR: listing.extension()},
        }))
    }

    fn accepts(&self) -> Vec<Value> {
        self.asks.iter().map(|ask| ask.requirements.to_v2(ask.asset())).collect()
    }

    async fn required(&self, asking: &Asking<'_>, error: &str) -> Result<Value, Refusal> {
        let url = resource_url(asking);
        let identifier = json!({
            "info": {"required": false},
            "schema": {"type": "object", "required": ["required"]},
        });
        let extensions = json::object([
            (PAYMENT_IDENTIFIER, Some(identifier)),
            (OFFER_RECEIPT, signed::offers(asking.agent, url, self.asks.iter()).await?),
            (BAZAAR, self.listing.as_ref().map(Listing::extension)),
        ]);
        Ok(json!({
            "x402Version": 2, "error": error, "resource": resource(url, asking),
            "accepts": self.accepts(), "extensions": extensions,
        }))
    }

    /// A facilitator that keeps a catalogue learns of a listed route from its payments. Of any
    /// other route it is told nothing.
    fn for_facilitator(&self, asking: &Asking<'_>) -> Object {
        let Some((listing, origin)) = self.listing.as_ref().zip(asking.agent.origin()) else {
            return Object::new();
        };
        json::object([
            ("resource", Some(resource(&listing.url(origin), asking))),
            ("extensions", Some(json!({BAZAAR: listing.extension()}))),
        ])
    }
}

#[async_trait]
impl SellingWay for X402 {
    fn protocol(&self) -> &'static str {
        "x402"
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
        let error =
            declined.map_or("payment required", |it| it.reason.as_ref().unwrap_or(&it.detail));
        let required = self.required(asking, error).await?;
        offer.headers.append(PAYMENT_REQUIRED, wire::encode(&required));
        if let Some((Declined { reason: Some(reason), .. }, ask)) =
            declined.zip(self.asks.iter().next())
        {
            let failed = Settlement::failed(Reason::new(reason), ask.asset().network(), None);
            offer.headers.append(PAYMENT_RESPONSE, wire::encode(&failed.to_json()));
        }

        let accepts: Vec<_> = self.asks.iter().filter_map(|ask| v1_entry(ask, asking)).collect();
        if !accepts.is_empty() {
            offer.body.insert("x402Version".into(), 1.into());
            offer.body.insert("error".into(), error.into());
            offer.body.insert("accepts".into(), accepts.into());
        }
        if self.asks.mcp_form(asking) == Some(McpForm::ToolResult)
            && let Some(result) = tool_result(offer)
        {
            result["content"] = json!([{"type": "text", "text": required.to_string()}]);
            result["structuredContent"] = required;
        }
        Ok(())
    }

    fn recognise(&self, asking: &Asking<'_>) -> Result<Option<Token>, Rejected> {
        let in_headers = [PAYMENT_SIGNATURE, X_PAYMENT]
            .into_iter()
            .flat_map(|name| asking.headers.get_all(name))
            .map(|line| Token::new(String::from_utf8_lossy(line.as_bytes())));
        let in_call = asking.call.tool_meta(TOOL_PAYMENT);
        let in_call = in_call.map(|payment| Token::new(base64(json::to_vec(payment))));
        only(in_headers.chain(in_call).filter(|shown| !shown.as_str().is_empty()))
    }

    async fn verify(&self, asking: &Asking<'_>, shown: Token) -> Result<Payment, Rejected> {
        let message = wire::decode(shown.as_str().as_bytes()).map_err(declined)?;
        let requirements::Payment { version, chain_id, asset, signed } =
            requirements::Payment::read(&message).map_err(declined)?;
        let key = identifier(&message)?;
        let ask = self.asks.choose(chain_id, asset, &signed)?;
        let sold = ask.terms.0.signs_receipts.then(|| Sold {
            agent: asking.agent.clone(),
            url: resource_url(asking).to_owned(),
            caller: asking.caller.cloned(),
            grant: asking.call.granted.grant.as_ref().map(|grant| grant.leaf().reference()),
        });
        if sold.is_some() {
            signed::check_signer(asking.agent)?;
        }
        let acknowledger = Acknowledger {
            version,
            chain_id,
            payer: signed.authorization().from(),
            is_to_tool: asking.call.tool_meta(TOOL_PAYMENT).is_some(),
            sold,
        };
        let mut collection = ask.collect(signed, acknowledger);
        collection.for_facilitator = self.for_facilitator(asking);
        Ok(Payment { key, ..ask.payment(asking, collection)? })
    }

    fn settles_on(&self) -> Option<String> {
        Some(self.asks.name())
    }

    async fn look_up(&self, proof: &Token) -> Outcome {
        self.asks.look_up(proof).await
    }
}

/// The request's URL, or as much of it as a header has room for.
fn resource_url<'a>(asking: &Asking<'a>) -> &'a str {
    let url = asking.call.target.as_str();
    let mut forms = [url, url.split('?').next().unwrap_or_default()].into_iter();
    forms.find(|url| url.len() <= MAX_URL_BYTES).or(asking.agent.origin()).unwrap_or_default()
}

fn resource(url: &str, asking: &Asking<'_>) -> Value {
    json!({"url": url, "description": short(asking.goods.description.as_deref()), "mimeType": ""})
}

/// `None` for a chain that version 1 cannot name.
fn v1_entry(ask: &Ask, asking: &Asking<'_>) -> Option<Value> {
    let mut entry = ask.requirements.to_v2(ask.asset());
    entry["network"] = Version::V1.network(ask.requirements.chain_id)?.into();
    entry["maxAmountRequired"] = entry.as_object_mut()?.remove("amount")?;
    entry["resource"] = resource_url(asking).into();
    entry["description"] = short(asking.goods.description.as_deref()).into();
    entry["mimeType"] = "".into();
    Some(entry)
}

/// The secret of the payment-identifier extension.
fn identifier(payment: &Value) -> Result<Option<String>, Refusal> {
    let id = &payment["extensions"][PAYMENT_IDENTIFIER]["info"]["id"];
    let is_id = |id: &&str| {
        (16..=128).contains(&id.len())
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    match id.as_str().filter(is_id) {
        None if !id.is_null() => {
            Err(Refusal::unreadable("a payment identifier is 16 to 128 letters, digits, - and _"))
        }
        id => Ok(id.map(Into::into)),
    }
}

/// How a settlement is told to this buyer.
struct Acknowledger {
    version: Version,
    chain_id: u64,
    payer: Address,
    is_to_tool: bool,
    sold: Option<Sold>,
}

#[async_trait]
impl Acknowledge for Acknowledger {
    async fn acknowledge(&self, transaction: &str) -> Acknowledgement {
        let caip2 = Version::V2.network(self.chain_id).unwrap_or_default();
        let mut result = json!({
            "success": true, "transaction": transaction, "payer": self.payer,
            "network": self.version.network(self.chain_id).as_ref().unwrap_or(&caip2),
        });
        // The buyer has paid, so a signer that fails costs it the receipt and not the answer.
        if let Some(sold) = &self.sold
            && let Ok(receipt) = sold.receipt(&caip2, self.payer, transaction).await
        {
            result["extensions"] = json!({OFFER_RECEIPT: receipt});
        }
        let mut told = Acknowledgement::default();
        told.headers.insert(wire::result_header(self.version), wire::encode(&result));
        if self.is_to_tool {
            told.tool_meta.insert(TOOL_RESULT.into(), result);
        }
        told
    }
}
