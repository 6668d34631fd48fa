//! Addresses and keys.

use ack_axum::evm::{Bytes32, EvmKey};
use alloy_consensus::transaction::RlpEcdsaEncodableTx;
use alloy_consensus::{SignableTransaction, TxEip1559};
use alloy_primitives::{Address, Signature};

use crate::Secret;

pub(super) fn from_hex<const N: usize>(text: &str) -> Option<[u8; N]> {
    let digits = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")).unwrap_or(text);
    let mut bytes = [0; N];
    hex::decode_to_slice(digits, &mut bytes).ok().map(|()| bytes)
}

/// Reads a bare address, or a CAIP-10 account or did:pkh on `network`. Zero burns, so it is none.
pub(crate) fn address_on(network: &str, text: &str) -> Option<Address> {
    let account = text.strip_prefix("did:pkh:").unwrap_or(text);
    let (named, address) = account.rsplit_once(':').unwrap_or((network, account));
    from_hex(address).map(Address::new).filter(|address| named == network && !address.is_zero())
}

pub(crate) struct Wallet {
    key: EvmKey,
    pub(crate) address: Address,
}

impl Wallet {
    pub(crate) fn new(key: &Secret) -> Option<Self> {
        let key: EvmKey = key.expose().parse().ok()?;
        Some(Self { address: key.address().to_bytes().into(), key })
    }

    /// The address as tables and locks have it: in lower case.
    pub(crate) fn name(&self) -> String {
        format!("{:#x}", self.address)
    }

    /// The transaction as a node takes it.
    pub(super) fn sign(&self, transaction: &TxEip1559) -> Vec<u8> {
        let [r_and_s @ .., v] =
            self.key.sign_digest(Bytes32::from_bytes(transaction.signature_hash().0));
        let signature = Signature::from_bytes_and_parity(&r_and_s, v == 28);
        let mut raw = Vec::new();
        transaction.eip2718_encode(&signature, &mut raw);
        raw
    }
}
