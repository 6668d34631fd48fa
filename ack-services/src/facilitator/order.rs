//! One authorisation that a seller asks about.

use ack_axum::evm::facilitator::Request;
use ack_axum::evm::{Asset, Reason};
use ack_axum::proto::Amount;
use alloy_primitives::{B256, U256};
use serde_json::Value;

use super::scope::Scope;
use crate::digest::digest;
use crate::rail::evm::TokenTransfer;

/// A request whose authorisation is what the seller asks for, in a token that is served.
pub(super) struct Order<'a> {
    pub(super) scope: &'a Scope,
    pub(super) request: &'a Request,
    /// With the EIP-712 domain that the seller names. The token itself is the judge of that.
    pub(super) asset: Asset,
    pub(super) transfer: TokenTransfer,
    pub(super) nonce: B256,
}

pub(super) fn number(amount: Amount) -> U256 {
    U256::from_be_bytes(amount.to_be_bytes())
}

impl<'a> Order<'a> {
    pub(super) fn read(
        scopes: &'a [Scope],
        request: &'a Request,
        body: &[u8],
    ) -> Result<Self, Reason> {
        let scope = scopes.iter().find(|scope| scope.chain.id == request.chain_id());
        let (scope, token) = (scope.ok_or(Reason::NETWORK)?, request.asset().to_bytes().into());
        let asset = scope.asset(token)?;
        request.check_terms(asset)?;
        let body: Value = serde_json::from_slice(body).map_err(|_| Reason::PAYLOAD)?;
        let extra = &body["paymentRequirements"]["extra"];
        let domain = extra["name"].as_str().zip(extra["version"].as_str());
        let (name, version) =
            domain.ok_or_else(|| Reason::new("invalid_exact_evm_missing_eip712_domain"))?;
        let authorization = request.signed().authorization();
        Ok(Self {
            scope,
            request,
            asset: asset.clone().with_domain(name, version),
            transfer: TokenTransfer {
                token,
                from: authorization.from().to_bytes().into(),
                to: authorization.to().to_bytes().into(),
                amount: number(authorization.value()),
            },
            nonce: authorization.nonce().to_bytes().into(),
        })
    }

    /// The balance that it draws on.
    pub(super) fn account(&self) -> String {
        format!("{:#x}/{:#x}", self.transfer.token, self.transfer.from)
    }

    /// What the token takes once, in one spelling.
    pub(super) fn id(&self) -> String {
        format!("x402/{}/{}/{}", self.scope.chain.network, self.account(), self.nonce)
    }

    /// Tells it from another authorisation with the same id.
    pub(super) fn terms(&self) -> String {
        let (TokenTransfer { to, amount, .. }, signed) = (self.transfer, self.request.signed());
        let (after, before) = signed.authorization().validity();
        let signature = hex::encode(signed.signature());
        digest(&[&format!("{to:#x} {amount} {after} {before} {signature}")])
    }
}
