//! Buying over MPP, by its `evm` charge.

use std::time::Duration;

use http::HeaderMap;

use super::wire::{self, Challenge, NonceForm};
use crate::Refusal;
use crate::evm::Bytes32;
use crate::proto::json;
use crate::ways::buying::Demand;
use crate::ways::eip3009::buy::{EvmOffer, Wire};
use crate::ways::eip3009::wallet::EvmWallet;
use crate::ways::protocol::Protocol;

pub(crate) struct MppWire;

impl Wire for MppWire {
    const PROTOCOL: Protocol = Protocol::Mpp;

    fn is_offered(demand: &Demand) -> bool {
        !Challenge::all(&demand.headers).is_empty()
    }

    fn offers(wallet: &EvmWallet, demand: &Demand) -> Result<Vec<EvmOffer>, Refusal> {
        let form = if wallet.uses_draft_nonce { NonceForm::Joined } else { NonceForm::List };
        let offer = |challenge: Challenge| {
            let (charge, header) = (challenge.charge()?, challenge.credential_header()?);
            let asset = wallet.asset(|asset| charge.is_in(asset))?.clone();
            Some(EvmOffer {
                asset: asset.clone(),
                pay_to: charge.pay_to,
                amount: charge.amount,
                description: Some(challenge.get("description").chars().take(500).collect()),
                window: Duration::MAX,
                expires_at: challenge.expires(),
                nonce: Some(challenge.nonce(form)),
                is_served_once: false,
                is_last_resort: false,
                wrap: Box::new(move |signed| {
                    Some((header.clone(), challenge.pay(&asset, signed)?))
                }),
            })
        };
        Ok(Challenge::all(&demand.headers).into_iter().filter_map(offer).collect())
    }

    fn settled_in(headers: &HeaderMap) -> Option<Bytes32> {
        wire::settled_in(headers)
    }

    fn reason(demand: &Demand) -> Option<String> {
        Some(json::parse(&demand.body).ok()?["detail"].as_str()?.to_owned())
    }
}
