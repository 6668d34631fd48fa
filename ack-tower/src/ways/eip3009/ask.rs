//! A price in tokens, and whether an authorization meets it.

use std::time::Duration;

use serde_json::{Value, json};

use super::proof;
use super::transfer::{Acknowledge, Collection, declined, look_up};
use crate::evm::requirements::Requirements;
use crate::evm::{Address, Asset, McpForm, Reason, SignedAuthorization, Terms};
use crate::gate::offer::{Offer, ToolAnswer};
use crate::proto::headers::SIGNATURE_AGENT;
use crate::proto::json::Object;
use crate::proto::{Amount, Money, PaymentOption, Token};
use crate::ways::selling::{Asking, Funds, Outcome, Payment, Rejected};
use crate::{Code, Error, Refusal};

/// How long a buyer has to sign and send, beyond the time that the handler needs.
const TIME_TO_PAY: Duration = Duration::from_secs(270);
/// Each adds to the 402's headers, of which Node's `fetch` reads 16 KiB.
const MAX_TOKENS: usize = 4;
const MAX_DESCRIPTION_CHARS: usize = 300;

/// A price in one token.
#[derive(Debug, Clone)]
pub(crate) struct Ask {
    pub(crate) terms: Terms,
    pub(crate) requirements: Requirements,
    option: PaymentOption,
}

impl Ask {
    pub(crate) fn asset(&self) -> &Asset {
        self.terms.asset()
    }

    pub(crate) fn collect<W>(&self, signed: SignedAuthorization, wrapper: W) -> Collection<W> {
        Collection::new(self.terms.clone(), self.requirements, signed, wrapper)
    }

    pub(crate) fn payment(
        &self,
        asking: &Asking<'_>,
        collection: Collection<impl Acknowledge>,
    ) -> Result<Payment, Rejected> {
        let authorization = collection.signed.authorization();
        let payer = (self.asset().did_of(authorization.from()))
            .map_err(|error| Refusal::new(Code::Misconfigured, error.to_string()))?;
        let option = match collection.mismatch {
            None => self.option.clone(),
            Some(_) => option(self.asset(), authorization.value(), authorization.to())
                .map_err(|_| declined(Reason::VALUE))?,
        };
        // A payment that was settled stays good after its authorization has expired.
        let redeemable = asking.goods.redeemable.unwrap_or(asking.agent.limits().redeemable);
        let end_by = authorization.valid_before() + redeemable;
        Ok(Payment {
            id: proof::id(self.asset(), authorization),
            issuer: payer.clone(),
            payer,
            option,
            metadata: Object::from_iter([("asset".into(), json!(self.asset().address()))]),
            proof: proof::write(self.asset(), &collection.signed),
            uses: asking.goods.uses,
            start_by: end_by,
            end_by,
            asset: Some(self.asset().address().to_string()),
            key: None,
            balance: None,
            money: Funds::Promised(Box::new(collection)),
        })
    }
}

/// A price in each of the tokens that one protocol takes.
#[derive(Debug, Clone, Default)]
pub(crate) struct Asks(Vec<Ask>);

impl Asks {
    /// Adds a token, at the first of `amounts` that is in it, or else in the currency it is worth.
    pub(crate) fn add<'a>(
        &mut self,
        terms: &Terms,
        amounts: impl Iterator<Item = &'a Money>,
    ) -> Result<(), Error> {
        let (asset, amounts) = (terms.asset(), amounts.collect::<Vec<_>>());
        let (symbol, network) = (asset.symbol(), asset.network());
        if self.0.iter().any(|ask| ask.requirements.is_in(asset)) {
            return Err(Error::invalid(format!("the price has {symbol} on {network} already")));
        }
        if self.0.len() == MAX_TOKENS {
            return Err(Error::invalid(format!("a protocol takes at most {MAX_TOKENS} tokens")));
        }
        let in_token = amounts.iter().find(|amount| amount.currency() == symbol);
        let amount = match in_token {
            Some(amount) => asset.subunits_of(amount),
            None => amounts.iter().find_map(|amount| asset.subunits_of(amount)),
        };
        let amount = amount.ok_or_else(|| {
            Error::invalid(format!(
                "the price has no amount that {symbol} pays exactly: give one in {symbol}, of at \
                 most {} decimals, or name its currency with `Asset::worth`",
                asset.decimals()
            ))
        })?;
        let pay_to = terms.pay_to();
        let requirements = Requirements {
            chain_id: asset.chain_id(),
            asset: asset.address(),
            pay_to,
            amount,
            window: terms.0.handler_time.saturating_add(TIME_TO_PAY),
        };
        self.0.push(Ask {
            terms: terms.clone(),
            requirements,
            option: option(asset, amount, pay_to)?,
        });
        Ok(())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Ask> {
        self.0.iter()
    }

    /// The token that a payment is in. If it names none, its signature tells.
    #[cfg_attr(not(feature = "x402"), allow(dead_code))]
    pub(crate) fn choose(
        &self,
        chain_id: u64,
        token: Option<Address>,
        signed: &SignedAuthorization,
    ) -> Result<&Ask, Rejected> {
        let mut on_chain = self.0.iter().filter(|ask| ask.asset().chain_id() == chain_id);
        let first = on_chain.clone().next().ok_or_else(|| declined(Reason::NETWORK))?;
        match token {
            Some(token) => on_chain
                .find(|ask| ask.asset().address() == token)
                .ok_or_else(|| declined(Reason::ASSET)),
            None => Ok(on_chain.find(|ask| signed.is_signed_by_key(ask.asset())).unwrap_or(first)),
        }
    }

    /// The form in which a tool call is asked to pay, if it is not a 402.
    pub(crate) fn mcp_form(&self, asking: &Asking<'_>) -> Option<McpForm> {
        // ACK's clients sign their requests, and pay only a 402.
        let wants_form =
            asking.call.tool_resource().is_some() && !asking.headers.contains_key(SIGNATURE_AGENT);
        self.0.iter().find_map(|ask| ask.terms.0.mcp_form).filter(|_| wants_form)
    }

    /// The same for all prices whose transfers can be looked up in the same places.
    pub(crate) fn name(&self) -> String {
        let name = |ask: &Ask| {
            let (asset, has_node) = (ask.asset(), ask.terms.0.node.is_some());
            format!("{}:{}:{has_node} ", asset.chain_id(), asset.address())
        };
        self.0.iter().map(name).collect()
    }

    pub(crate) async fn look_up(&self, proof: &Token) -> Outcome {
        let found = self.0.iter().find_map(|ask| Some((ask, proof::read(ask.asset(), proof)?)));
        match found {
            Some((ask, signed)) => look_up(&ask.terms, signed.authorization()).await,
            None => Outcome::Unknown,
        }
    }
}

fn option(asset: &Asset, amount: Amount, pay_to: Address) -> Result<PaymentOption, Error> {
    let id = asset.symbol().to_lowercase();
    let option = PaymentOption::new(id, asset.money(amount)?, pay_to.to_string())?;
    Ok(option.with_network(asset.network()))
}

/// As much of a price's description as a header has room for.
pub(crate) fn short(description: Option<&str>) -> String {
    description.unwrap_or_default().chars().take(MAX_DESCRIPTION_CHARS).collect()
}

/// The tool's result that asks for payment, for a protocol to add its part to.
pub(crate) fn tool_result(offer: &mut Offer) -> Option<&mut Value> {
    let content = json!([{"type": "text", "text": "This tool has a price."}]);
    let result = ToolAnswer::Result(json!({"isError": true, "content": content}));
    match offer.to_tool_call.get_or_insert(result) {
        ToolAnswer::Result(result) => Some(result),
        ToolAnswer::Error(_) => None,
    }
}

/// The one payment among those that a request shows.
pub(crate) fn only<T: PartialEq>(
    mut shown: impl Iterator<Item = T>,
) -> Result<Option<T>, Rejected> {
    let first = shown.next();
    if shown.any(|other| Some(other) != first) {
        return Err(Refusal::unreadable("the request carries two different payments").into());
    }
    Ok(first)
}
