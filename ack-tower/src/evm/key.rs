//! Signing authorizations.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use async_trait::async_trait;
use secp256k1::ecdsa::RecoverableSignature;
use secp256k1::{Message, SecretKey};
use zeroize::Zeroizing;

use super::address::{Address, Bytes32, from_hex};
use super::asset::Asset;
use super::authorization::{Authorization, SignedAuthorization};
use crate::{BoxError, Error};

/// Signs for one account. Implement it to keep the key in a KMS, or to pay from a contract wallet.
///
/// Methods that later releases add will have a default.
///
/// Needs the feature `evm`.
///
/// ```
/// # use ack_tower::evm::{Address, Asset, Authorization, EvmSigner};
/// # use ack_tower::{BoxError, async_trait};
/// # async fn kms_sign(_: [u8; 32]) -> Result<Vec<u8>, BoxError> { Err("no KMS here".into()) }
/// struct Kms(Address);
///
/// #[async_trait]
/// impl EvmSigner for Kms {
///     fn address(&self) -> Address {
///         self.0
///     }
///
///     async fn sign(&self, asset: &Asset, what: &Authorization) -> Result<Vec<u8>, BoxError> {
///         kms_sign(what.digest(asset).to_bytes()).await
///     }
/// }
/// ```
#[async_trait]
pub trait EvmSigner: Send + Sync + 'static {
    /// The account that pays.
    fn address(&self) -> Address;

    /// Signs the authorization's [`digest`](Authorization::digest). A key's signature is the 65
    /// bytes `r`, `s` and `v`, with a low `s` and a `v` of 27 or 28.
    async fn sign(&self, asset: &Asset, authorization: &Authorization)
    -> Result<Vec<u8>, BoxError>;
}

#[async_trait]
impl<S: EvmSigner + ?Sized> EvmSigner for Arc<S> {
    fn address(&self) -> Address {
        (**self).address()
    }

    async fn sign(&self, asset: &Asset, what: &Authorization) -> Result<Vec<u8>, BoxError> {
        (**self).sign(asset, what).await
    }
}

/// An account's private key in memory. It parses from 64 hexadecimal digits, with or without
/// `0x`, and its `Debug` shows only the address.
///
/// Needs the feature `evm`.
///
/// ```
/// # use ack_tower::evm::EvmKey;
/// let key: EvmKey = format!("0x{:064x}\n", 1).parse()?;
/// assert_eq!(key.address().to_string(), "0x7E5F4552091A69125d5DfCb7b8C2659029395Bdf");
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Clone)]
pub struct EvmKey {
    secret: Arc<Secret>,
    address: Address,
}

struct Secret(SecretKey);

impl Drop for Secret {
    fn drop(&mut self) {
        self.0.non_secure_erase();
    }
}

impl EvmKey {
    /// Makes a new key.
    pub fn generate() -> Result<Self, Error> {
        Self::from_bytes(&Zeroizing::new(Bytes32::random()?.to_bytes()))
    }

    fn from_bytes(bytes: &[u8; 32]) -> Result<Self, Error> {
        let key = SecretKey::from_secret_bytes(*bytes)
            .map_err(|_| Error::invalid("the EVM key is zero, or too large for secp256k1"))?;
        Ok(Self { address: Address::of_key(&key.public_key()), secret: Arc::new(Secret(key)) })
    }

    /// The key's account.
    pub fn address(&self) -> Address {
        self.address
    }

    /// Signs `authorization` for `asset`.
    pub fn authorize(&self, asset: &Asset, authorization: Authorization) -> SignedAuthorization {
        authorization.with_signature(self.sign_digest(authorization.digest(asset)))
    }

    /// Signs any digest, such as a transaction's: `r`, a low `s`, and a `v` of 27 or 28.
    pub fn sign_digest(&self, digest: Bytes32) -> [u8; 65] {
        let digest = Message::from_digest(digest.to_bytes());
        let (parity, compact) =
            RecoverableSignature::sign_ecdsa_recoverable(digest, &self.secret.0)
                .serialize_compact();
        let mut signature = [27 + parity.to_u8(); 65];
        signature[..64].copy_from_slice(&compact);
        signature
    }
}

impl FromStr for EvmKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let bytes = from_hex(text.trim_start_matches('\u{feff}')).map(Zeroizing::new);
        let wrong = || Error::invalid("an EVM key is 64 hexadecimal digits, with or without 0x");
        Self::from_bytes(&*bytes.ok_or_else(wrong)?)
    }
}

#[async_trait]
impl EvmSigner for EvmKey {
    fn address(&self) -> Address {
        self.address
    }

    async fn sign(&self, asset: &Asset, what: &Authorization) -> Result<Vec<u8>, BoxError> {
        Ok(self.sign_digest(what.digest(asset)).into())
    }
}

impl fmt::Debug for EvmKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EvmKey").field("address", &self.address).finish_non_exhaustive()
    }
}
