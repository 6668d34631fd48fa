//! Addresses, keys and signed transactions.

use std::fmt;

use ack_axum::proto::Amount;
use alloy_rlp::Encodable;
use secp256k1::ecdsa::RecoverableSignature;
use secp256k1::{Message, SecretKey};
use sha3::{Digest, Keccak256};
use zeroize::Zeroizing;

use crate::Secret;

pub(super) fn keccak(bytes: &[u8]) -> [u8; 32] {
    Keccak256::digest(bytes).into()
}

pub(super) fn to_hex(bytes: &[u8]) -> String {
    format!("0x{}", hex::encode(bytes))
}

pub(super) fn from_hex<const N: usize>(text: &str) -> Option<[u8; N]> {
    let digits = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")).unwrap_or(text);
    let mut bytes = [0; N];
    hex::decode_to_slice(digits, &mut bytes).ok().map(|()| bytes)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Address([u8; 20]);

impl Address {
    /// Reads a bare address, or a CAIP-10 account or did:pkh on `network`. Zero burns, so it is none.
    pub(super) fn parse(text: &str, network: &str) -> Option<Self> {
        let account = text.strip_prefix("did:pkh:").unwrap_or(text);
        let (named, address) = account.rsplit_once(':').unwrap_or((network, account));
        from_hex(address).filter(|bytes| named == network && *bytes != [0; 20]).map(Self)
    }

    pub(super) fn word(self) -> [u8; 32] {
        let mut word = [0; 32];
        word[12..].copy_from_slice(&self.0);
        word
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&to_hex(&self.0))
    }
}

/// A movement of an ERC-20 token.
#[derive(Debug, Clone, Copy)]
pub(super) struct TokenTransfer {
    pub(super) token: Address,
    pub(super) from: Address,
    pub(super) to: Address,
    pub(super) amount: Amount,
}

impl TokenTransfer {
    pub(super) fn calldata(&self) -> Vec<u8> {
        let selector = &keccak(b"transfer(address,uint256)")[..4];
        [selector, &self.to.word(), &self.amount.to_be_bytes()].concat()
    }
}

/// The rest of an EIP-1559 transaction. Fees are in wei per unit of gas.
#[derive(Debug, Clone, Copy)]
pub(super) struct Terms {
    pub(super) nonce: u64,
    pub(super) gas: u64,
    pub(super) max_fee: u64,
    pub(super) tip: u64,
}

pub(super) struct Wallet {
    key: SecretKey,
    pub(super) address: Address,
}

impl Wallet {
    pub(super) fn new(key: &Secret) -> Option<Self> {
        let key = SecretKey::from_secret_bytes(*Zeroizing::new(from_hex(key.expose())?)).ok()?;
        let hash = keccak(&key.public_key().serialize_uncompressed()[1..]);
        Some(Self { key, address: Address(*hash.last_chunk()?) })
    }

    pub(super) fn sign(&self, chain_id: u64, transfer: &TokenTransfer, terms: Terms) -> Vec<u8> {
        let calldata = transfer.calldata();
        let (calldata, value, access_list) = (calldata.as_slice(), 0_u8, Vec::<u8>::new());
        let Terms { nonce, gas, max_fee, tip } = &terms;
        let to = &transfer.token.0;
        let fields: [&dyn Encodable; 9] =
            [&chain_id, nonce, tip, max_fee, gas, to, &value, &calldata, &access_list];
        let digest = Message::from_digest(keccak(&envelope(&fields)));
        let (parity, signature) =
            RecoverableSignature::sign_ecdsa_recoverable(digest, &self.key).serialize_compact();
        let (r, s) = (as_integer(&signature[..32]), as_integer(&signature[32..]));
        envelope(&[&fields[..], &[&parity.to_u8(), &r, &s]].concat())
    }
}

impl Drop for Wallet {
    fn drop(&mut self) {
        self.key.non_secure_erase();
    }
}

/// RLP integers have no leading zeros.
fn as_integer(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.iter().take_while(|byte| **byte == 0).count()..]
}

fn envelope(fields: &[&dyn Encodable]) -> Vec<u8> {
    const EIP_1559: u8 = 2;
    let mut bytes = vec![EIP_1559];
    alloy_rlp::encode_list::<_, dyn Encodable>(fields, &mut bytes);
    bytes
}
