//! Signing with a key that may live elsewhere.

use std::sync::Arc;

use async_trait::async_trait;
use ruint::aliases::U256;
use ruint::uint;

use super::{Algorithm, PublicKey};
use crate::proto::error::BoxError;

/// Signs with one key. Implement it to keep the key in a KMS or an HSM.
///
/// Methods that later releases add will have a default.
///
/// ```
/// # use ack_tower::{BoxError, async_trait, proto::{PublicKey, Signer}};
/// # async fn kms_sign(_: &str, _: &[u8]) -> Result<Vec<u8>, BoxError> { Err("no KMS here".into()) }
/// struct Kms {
///     key_name: String,
///     public: PublicKey,
/// }
///
/// #[async_trait]
/// impl Signer for Kms {
///     fn public_key(&self) -> PublicKey {
///         self.public.clone()
///     }
///
///     // The layers wait as long as this takes, so give it a timeout.
///     async fn sign(&self, message: &[u8]) -> Result<Vec<u8>, BoxError> {
///         kms_sign(&self.key_name, message).await
///     }
/// }
/// ```
#[async_trait]
pub trait Signer: Send + Sync + 'static {
    /// The public half. It is asked for once.
    fn public_key(&self) -> PublicKey;

    /// Signs `message`, which has not been hashed. An ECDSA signature may be `r || s` or DER,
    /// with a high or a low S.
    async fn sign(&self, message: &[u8]) -> Result<Vec<u8>, BoxError>;
}

#[async_trait]
impl<S: Signer + ?Sized> Signer for Arc<S> {
    fn public_key(&self) -> PublicKey {
        (**self).public_key()
    }

    async fn sign(&self, message: &[u8]) -> Result<Vec<u8>, BoxError> {
        (**self).sign(message).await
    }
}

/// A signer's output as the 64 bytes that JWS wants, with a low S.
pub(crate) fn normalize(algorithm: Algorithm, signature: &[u8]) -> Option<[u8; 64]> {
    let order = match algorithm {
        Algorithm::EdDsa => return signature.try_into().ok(),
        Algorithm::Es256k => {
            uint!(0xfffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141_U256)
        }
        Algorithm::Es256 => {
            uint!(0xffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551_U256)
        }
    };
    // P-256's order is the smaller, so one DER reader serves both curves.
    let der = || Some(secp256k1::ecdsa::Signature::from_der(signature).ok()?.serialize_compact());
    let mut fixed: [u8; 64] = signature.try_into().ok().or_else(der)?;
    let s = U256::try_from_be_slice(&fixed[32..])?;
    fixed[32..].copy_from_slice(&s.min(order.checked_sub(s)?).to_be_bytes::<32>());
    Some(fixed)
}
