//! Buying over x402, versions 1 and 2.

use http::HeaderMap;

use super::wire::{self, PAYMENT_IDENTIFIER, Required};
use crate::evm::Bytes32;
use crate::evm::requirements::Requirements;
use crate::proto::random;
use crate::ways::buying::Demand;
use crate::ways::eip3009::buy::{EvmOffer, Wire};
use crate::ways::eip3009::wallet::EvmWallet;
use crate::ways::protocol::Protocol;
use crate::{Code, Refusal};

pub(crate) struct X402Wire;

impl Wire for X402Wire {
    const PROTOCOL: Protocol = Protocol::X402;

    fn is_offered(demand: &Demand) -> bool {
        Required::read(&demand.headers, &demand.body).is_some()
    }

    fn offers(wallet: &EvmWallet, demand: &Demand) -> Result<Vec<EvmOffer>, Refusal> {
        let Some(required) = Required::read(&demand.headers, &demand.body) else {
            return Ok(Vec::new());
        };
        let unreadable = |why| Refusal::new(Code::QuoteInvalid, format!("its x402 offer: {why}"));
        let required = std::sync::Arc::new(required.map_err(unreadable)?);
        let offer = |(entry, terms): (&serde_json::Value, Requirements)| {
            let asset = wallet.asset(|asset| terms.is_in(asset))?.clone();
            let (whole, entry) = (required.clone(), entry.clone());
            Some(EvmOffer {
                asset,
                pay_to: terms.pay_to,
                amount: terms.amount,
                description: required
                    .description(&entry)
                    .map(|text| text.chars().take(500).collect()),
                window: terms.window,
                expires_at: None,
                nonce: None,
                is_served_once: required.has_extension(PAYMENT_IDENTIFIER),
                // By default, a seller on mppx takes x402 only from its own client.
                is_last_resort: required.has_extension("mppx"),
                wrap: Box::new(move |signed| {
                    Some(whole.pay(&entry, signed, &random::uuid().to_string()))
                }),
            })
        };
        let offers: Vec<_> = required.accepts().filter_map(offer).collect();
        if offers.is_empty() && required.has_unreadable_terms() {
            let why = "its x402 offer has an amount, address or timeout that cannot be read";
            return Err(Refusal::new(Code::QuoteInvalid, why));
        }
        Ok(offers)
    }

    fn settled_in(headers: &HeaderMap) -> Option<Bytes32> {
        wire::settlement(headers).filter(|it| it.refusal.is_none())?.transaction
    }

    fn reason(demand: &Demand) -> Option<String> {
        let failed = wire::settlement(&demand.headers).and_then(|settlement| settlement.refusal);
        failed.map(|reason| reason.to_string()).or_else(|| {
            Some(Required::read(&demand.headers, &demand.body)?.ok()?.error()?.to_owned())
        })
    }
}
