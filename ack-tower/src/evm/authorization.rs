//! EIP-3009 authorizations, and their signatures.

use std::fmt;
use std::time::Duration;

use alloy_primitives::U256;
use alloy_sol_types::{SolStruct, eip712_domain, sol};
use secp256k1::Message;
use secp256k1::ecdsa::{RecoverableSignature, RecoveryId};
use serde::Serialize;
use serde_json::Value;

use super::address::{Address, Bytes32, digits};
use super::asset::Asset;
use super::reason::Reason;
use crate::proto::{Amount, Timestamp};

/// A contract wallet's signature can carry the call that deploys the wallet.
const MAX_SIGNATURE_BYTES: usize = 4096;
/// How long an authorization must still be valid for its transaction to get into a block.
const TIME_TO_MINE: Duration = Duration::from_secs(6);

sol! {
    struct TransferWithAuthorization {
        address from;
        address to;
        uint256 value;
        uint256 validAfter;
        uint256 validBefore;
        bytes32 nonce;
    }
}

/// A payer's permission to move an amount of a token from one address to another, once, within a
/// time.
///
/// Needs the feature `evm`.
///
/// ```
/// # use ack_tower::evm::{Authorization, Bytes32, Chain, EvmKey};
/// # use ack_tower::proto::Timestamp;
/// let (key, usdc) = (EvmKey::generate()?, Chain::base_sepolia().usdc());
/// let seller = "0x71C7656EC7ab88b098defB751B7401B5f6d8976F".parse()?;
/// let until: Timestamp = "2030-01-01T00:00:00Z".parse()?;
/// let cent = Authorization::new(key.address(), seller, 10_000.into(), until, Bytes32::random()?);
/// assert!(key.authorize(&usdc, cent).is_signed_by_key(&usdc));
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Authorization {
    from: Address,
    to: Address,
    value: Amount,
    // The times are signed as 256 bits, so they are kept whole.
    valid_after: Amount,
    valid_before: Amount,
    nonce: Bytes32,
}

impl Authorization {
    /// One that is valid from now until just before `valid_before`.
    pub fn new(
        from: Address,
        to: Address,
        value: Amount,
        valid_before: Timestamp,
        nonce: Bytes32,
    ) -> Self {
        let valid_before = valid_before.unix().into();
        Self { from, to, value, valid_after: Amount::ZERO, valid_before, nonce }
    }

    /// The same, valid only after `time`.
    #[must_use]
    pub fn with_valid_after(self, time: Timestamp) -> Self {
        Self { valid_after: time.unix().into(), ..self }
    }

    /// Who pays.
    pub fn from(&self) -> Address {
        self.from
    }

    /// Who is paid.
    pub fn to(&self) -> Address {
        self.to
    }

    /// How much, in the token's smallest unit.
    pub fn value(&self) -> Amount {
        self.value
    }

    /// The time after which it is valid.
    pub fn valid_after(&self) -> Timestamp {
        time(self.valid_after)
    }

    /// The time before which it is valid.
    pub fn valid_before(&self) -> Timestamp {
        time(self.valid_before)
    }

    /// `validAfter` and `validBefore` as the numbers that were signed, for a call of the token.
    pub fn validity(&self) -> (Amount, Amount) {
        (self.valid_after, self.valid_before)
    }

    /// What tells it from the payer's others. The token takes each nonce once.
    pub fn nonce(&self) -> Bytes32 {
        self.nonce
    }

    /// The EIP-712 digest that the payer signs to pay in `asset`.
    pub fn digest(&self, asset: &Asset) -> Bytes32 {
        let number = |amount: Amount| U256::from_be_bytes(amount.to_be_bytes());
        let (name, version) = asset.domain();
        let domain = eip712_domain! {
            name: name.to_owned(),
            version: version.to_owned(),
            chain_id: asset.chain_id(),
            verifying_contract: asset.address().to_bytes().into(),
        };
        let message = TransferWithAuthorization {
            from: self.from.to_bytes().into(),
            to: self.to.to_bytes().into(),
            value: number(self.value),
            validAfter: number(self.valid_after),
            validBefore: number(self.valid_before),
            nonce: self.nonce.to_bytes().into(),
        };
        Bytes32::from_bytes(message.eip712_signing_hash(&domain).0)
    }

    /// Joins it with a signature over its [`digest`](Self::digest), which is not checked.
    pub fn with_signature(self, signature: impl Into<Vec<u8>>) -> SignedAuthorization {
        SignedAuthorization { authorization: self, signature: signature.into() }
    }

    /// Refuses one that is not valid now, or could not be settled after this `delay`.
    pub(crate) fn check_time(&self, now: Timestamp, delay: Duration) -> Result<(), Reason> {
        if self.valid_after() > now {
            return Err(Reason::VALID_AFTER);
        }
        if self.valid_before() < now + delay + TIME_TO_MINE {
            return Err(Reason::VALID_BEFORE);
        }
        Ok(())
    }

    /// The six fields, all as text. A stored proof has them in this order.
    pub(crate) fn fields(self) -> impl Serialize {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Fields {
            from: Address,
            nonce: Bytes32,
            to: Address,
            valid_after: Amount,
            valid_before: Amount,
            value: Amount,
        }
        let Self { from, to, value, valid_after, valid_before, nonce } = self;
        Fields { from, nonce, to, valid_after, valid_before, value }
    }

    fn read(fields: &Value) -> Option<Self> {
        let address = |name| Address::read(fields.get(name)?.as_str()?);
        let number = |name| Amount::from_json(fields.get(name)?).ok();
        Some(Self {
            from: address("from")?,
            to: address("to")?,
            value: number("value")?,
            valid_after: number("validAfter")?,
            valid_before: number("validBefore")?,
            nonce: fields["nonce"].as_str()?.parse().ok()?,
        })
    }
}

fn time(seconds: Amount) -> Timestamp {
    Timestamp::from_unix(seconds.try_into().unwrap_or(u64::MAX))
}

/// An [`Authorization`] with a signature. Whoever holds it can cash it, so `Debug` leaves the
/// signature out.
///
/// [`Authorization`] has an example.
///
/// Needs the feature `evm`.
#[derive(Clone, PartialEq, Eq)]
pub struct SignedAuthorization {
    authorization: Authorization,
    signature: Vec<u8>,
}

impl SignedAuthorization {
    /// What was signed.
    pub fn authorization(&self) -> &Authorization {
        &self.authorization
    }

    /// A key's 65 bytes `r`, `s` and `v`, or whatever a contract wallet understands.
    pub fn signature(&self) -> &[u8] {
        &self.signature
    }

    /// Whether the payer's own key signed it, with the low `s` that tokens demand. If not, the
    /// payer may still be a contract wallet (ERC-1271), which only the chain can ask.
    pub fn is_signed_by_key(&self, asset: &Asset) -> bool {
        self.signer(asset) == Some(self.authorization.from)
    }

    fn signer(&self, asset: &Asset) -> Option<Address> {
        let (compact, parity) = match self.signature.split_first_chunk::<64>()? {
            (compact, [0 | 27]) => (compact, RecoveryId::Zero),
            (compact, [1 | 28]) => (compact, RecoveryId::One),
            _ => return None,
        };
        let signature = RecoverableSignature::from_compact(compact, parity).ok()?;
        let mut low = signature.to_standard();
        low.normalize_s();
        let digest = Message::from_digest(self.authorization.digest(asset).to_bytes());
        let key = signature.recover(digest).ok().filter(|_| low == signature.to_standard())?;
        Some(Address::of_key(&key))
    }

    /// Reads the object that has the six fields, and the signature.
    pub(crate) fn read(fields: &Value, signature: &Value) -> Result<Self, Reason> {
        let signature = (signature.as_str().map(digits))
            .filter(|digits| (1..=2 * MAX_SIGNATURE_BYTES).contains(&digits.len()))
            .and_then(|digits| hex::decode(digits).ok());
        let (authorization, signature) =
            Authorization::read(fields).zip(signature).ok_or(Reason::PAYLOAD)?;
        Ok(Self { authorization, signature })
    }

    /// Reads x402's `payload`.
    pub(crate) fn from_payload(payload: &Value) -> Result<Self, Reason> {
        if payload.get("permit2Authorization").is_some() {
            return Err(Reason::SCHEME);
        }
        Self::read(&payload["authorization"], &payload["signature"])
    }

    /// x402's `payload`.
    pub(crate) fn payload(&self) -> impl Serialize + use<> {
        #[derive(Serialize)]
        struct Payload<A> {
            authorization: A,
            signature: String,
        }
        Payload { authorization: self.authorization.fields(), signature: self.signature_text() }
    }

    pub(crate) fn signature_text(&self) -> String {
        format!("0x{}", hex::encode(&self.signature))
    }
}

impl fmt::Debug for SignedAuthorization {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("SignedAuthorization").field("authorization", &self.authorization))
            .finish_non_exhaustive()
    }
}
