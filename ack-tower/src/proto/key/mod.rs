//! Keys and signatures.

#[cfg(feature = "jsonwebtoken")]
mod jsonwebtoken;
mod private;
mod public;
mod signer;

use std::fmt;
use std::str::FromStr;

use super::error::{Error, quoted};

pub use private::PrivateKey;
pub use public::PublicKey;
pub use signer::Signer;
pub(crate) use signer::normalize;

/// A signature algorithm.
///
/// ```
/// # use ack_tower::proto::Algorithm;
/// assert_eq!("ES256K".parse::<Algorithm>()?, Algorithm::Es256k);
/// # Ok::<(), ack_tower::BoxError>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Algorithm {
    /// Ed25519.
    EdDsa,
    /// ECDSA on secp256k1 with SHA-256.
    Es256k,
    /// ECDSA on P-256 with SHA-256.
    Es256,
}

impl Algorithm {
    pub(crate) const ALL: [Self; 3] = [Self::EdDsa, Self::Es256k, Self::Es256];

    /// The name in a JWT's header.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::EdDsa => "EdDSA",
            Self::Es256k => "ES256K",
            Self::Es256 => "ES256",
        }
    }

    fn curve(self) -> &'static str {
        match self {
            Self::EdDsa => "Ed25519",
            Self::Es256k => "secp256k1",
            Self::Es256 => "P-256",
        }
    }

    fn multicodec(self) -> [u8; 2] {
        match self {
            Self::EdDsa => [0xed, 0x01],
            Self::Es256k => [0xe7, 0x01],
            Self::Es256 => [0x80, 0x24],
        }
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Reads the name of the algorithm or of its curve, in any letter case.
impl FromStr for Algorithm {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let is = |known: &str| known.eq_ignore_ascii_case(name);
        (Self::ALL.into_iter().find(|algorithm| is(algorithm.as_str()) || is(algorithm.curve())))
            .or(is("secp256r1").then_some(Self::Es256))
            .ok_or_else(|| {
                Error::invalid(format!("{} is not EdDSA, ES256K or ES256", quoted(name)))
            })
    }
}
