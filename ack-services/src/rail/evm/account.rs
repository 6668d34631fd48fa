//! Addresses and keys.

use alloy_consensus::transaction::RlpEcdsaEncodableTx;
use alloy_consensus::{SignableTransaction, TxEip1559};
use alloy_primitives::{Address, Signature};
use secp256k1::ecdsa::RecoverableSignature;
use secp256k1::{Message, SecretKey};
use zeroize::Zeroizing;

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
    key: SecretKey,
    pub(crate) address: Address,
}

impl Wallet {
    pub(crate) fn new(key: &Secret) -> Option<Self> {
        let key = SecretKey::from_secret_bytes(*Zeroizing::new(from_hex(key.expose())?)).ok()?;
        let address = Address::from_raw_public_key(&key.public_key().serialize_uncompressed()[1..]);
        Some(Self { key, address })
    }

    /// The address as tables and locks have it: in lower case.
    pub(crate) fn name(&self) -> String {
        format!("{:#x}", self.address)
    }

    /// The transaction as a node takes it.
    pub(super) fn sign(&self, transaction: &TxEip1559) -> Vec<u8> {
        let digest = Message::from_digest(transaction.signature_hash().0);
        let (parity, signature) =
            RecoverableSignature::sign_ecdsa_recoverable(digest, &self.key).serialize_compact();
        let signature = Signature::from_bytes_and_parity(&signature, parity.to_u8() == 1);
        let mut raw = Vec::new();
        transaction.eip2718_encode(&signature, &mut raw);
        raw
    }
}

impl Drop for Wallet {
    fn drop(&mut self) {
        self.key.non_secure_erase();
    }
}
