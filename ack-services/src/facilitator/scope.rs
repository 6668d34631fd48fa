//! The chains, tokens and recipients that are served.

use std::collections::HashMap;
use std::sync::Arc;

use ack_axum::evm::{Asset, Reason};
use alloy_primitives::{Address, U256};

use super::settings::FacilitatorSettings;
use crate::Error;
use crate::money::Sum;
use crate::rail::evm::{Chain, TokenTransfer, address_on};

/// What is settled on one chain.
pub(super) struct Scope {
    pub(super) chain: Arc<Chain>,
    pub(super) confirmations: u64,
    recipients: Vec<Address>,
    /// Each token, and the least amount of it that is worth the gas.
    tokens: HashMap<Address, (Asset, U256)>,
}

impl Scope {
    /// One for each chain that has a recipient and a token.
    pub(super) fn all(
        chains: &[Arc<Chain>],
        settings: &FacilitatorSettings,
    ) -> Result<Vec<Self>, Error> {
        for (n, recipient) in settings.recipients.iter().enumerate() {
            if !chains.iter().any(|chain| address_on(&chain.network, recipient.trim()).is_some()) {
                // Not shown, since it could be a key in the wrong place.
                return Err(Error::invalid(format!(
                    "recipient {} is not 0x and 40 hex digits, or that after `eip155:CHAIN_ID:` of \
                     an [[evm]] table",
                    n + 1
                )));
            }
            // This checks the checksum.
            recipient.rsplit(':').next().unwrap_or_default().parse::<ack_axum::evm::Address>()?;
        }
        for Sum(minimum) in &settings.minimum {
            if !chains.iter().any(|chain| chain.token(minimum.currency()).is_some()) {
                let problem = format!("no [[evm]] table has the token {}", minimum.currency());
                return Err(Error::invalid(problem));
            }
        }
        let mut scopes = Vec::<Self>::new();
        for chain in chains {
            if scopes.iter().any(|scope| scope.chain.id == chain.id) {
                return Err(Error::invalid(format!("chain {} has two [[evm]] tables", chain.id)));
            }
            scopes.push(Self::new(chain, settings)?);
        }
        scopes.retain(|scope| !scope.recipients.is_empty() && !scope.tokens.is_empty());
        if scopes.is_empty() {
            return Err(Error::invalid(
                "no chain has both a recipient in `recipients` and a token in `minimum`",
            ));
        }
        Ok(scopes)
    }

    fn new(chain: &Arc<Chain>, settings: &FacilitatorSettings) -> Result<Self, Error> {
        let mut tokens = HashMap::new();
        for Sum(minimum) in &settings.minimum {
            let Some((token, decimals)) = chain.token(minimum.currency()) else { continue };
            let wrong = |why| Error::invalid(format!("the minimum {minimum} {why}"));
            let (_, least) =
                chain.in_token(minimum).ok_or_else(|| wrong("is finer than the token"))?;
            if least.is_zero() {
                return Err(wrong("would let a transfer of nothing spend gas"));
            }
            let address = ack_axum::evm::Address::from_bytes(token.into_array());
            let asset = Asset::new(chain.id, address, minimum.currency(), decimals)?;
            if tokens.insert(token, (asset, least)).is_some() {
                return Err(wrong("is the second for its token"));
            }
        }
        let on_chain = |recipient: &String| address_on(&chain.network, recipient.trim());
        Ok(Self {
            chain: Arc::clone(chain),
            confirmations: settings.confirmations.map_or(chain.confirmations, u64::from),
            recipients: settings.recipients.iter().filter_map(on_chain).collect(),
            tokens,
        })
    }

    pub(super) fn asset(&self, token: Address) -> Result<&Asset, Reason> {
        self.tokens.get(&token).map(|(asset, _)| asset).ok_or(Reason::ASSET)
    }

    /// Refuses a transfer on which no gas is to be spent. One from a recipient is its refund.
    pub(super) fn admits(&self, transfer: &TokenTransfer) -> Result<(), Reason> {
        if !self.recipients.contains(&transfer.to) && !self.recipients.contains(&transfer.from) {
            return Err(Reason::new("recipient_not_allowed"));
        }
        match self.tokens.get(&transfer.token) {
            Some((_, least)) if transfer.amount >= *least => Ok(()),
            _ => Err(Reason::new("amount_too_low")),
        }
    }
}
