//! Addresses and hashes, and how they are written.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Error;

/// An account or a contract. It prints with the capitals of its EIP-55 checksum.
///
/// Text in mixed case must have that checksum, so that a mistyped address is noticed.
///
/// Needs the feature `evm`.
///
/// ```
/// # use ack_tower::evm::Address;
/// let address: Address = "0x71c7656ec7ab88b098defb751b7401b5f6d8976f".parse()?;
/// assert_eq!(address.to_string(), "0x71C7656EC7ab88b098defB751B7401B5f6d8976F");
/// assert!("0x71C7656EC7ab88b098defB751B7401B5f6d8976E".parse::<Address>().is_err());
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address([u8; 20]);

/// A nonce, a digest or a transaction's hash. It prints as `0x` and 64 digits in lower case.
///
/// Needs the feature `evm`.
///
/// ```
/// # use ack_tower::evm::Bytes32;
/// let nonce = Bytes32::random()?;
/// assert_eq!(nonce.to_string().parse::<Bytes32>()?, nonce);
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes32([u8; 32]);

/// The digits after `0x`, which may be missing.
pub(super) fn digits(text: &str) -> &str {
    let text = text.trim();
    text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")).unwrap_or(text)
}

pub(super) fn from_hex<const N: usize>(text: &str) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    hex::decode_to_slice(digits(text), &mut bytes).ok().map(|()| bytes)
}

impl Address {
    /// Reads an address in any letter case, as peers write them.
    pub(crate) fn read(text: &str) -> Option<Self> {
        from_hex(text).map(Self)
    }

    pub(super) fn of_key(key: &secp256k1::PublicKey) -> Self {
        let point = key.serialize_uncompressed();
        Self(alloy_primitives::Address::from_raw_public_key(&point[1..]).into_array())
    }
}

impl Bytes32 {
    /// Bytes from the operating system's generator.
    pub fn random() -> Result<Self, Error> {
        let mut bytes = [0; 32];
        aws_lc_rs::rand::fill(&mut bytes)
            .map_err(|_| Error::new(crate::ErrorKind::Signer, "the system gave no random bytes"))?;
        Ok(Self(bytes))
    }

    pub(crate) fn keccak(bytes: impl AsRef<[u8]>) -> Self {
        Self(alloy_primitives::keccak256(bytes).0)
    }
}

// The messages do not repeat the text, since a private key is easily pasted in its place.
impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let address = Self::read(text)
            .ok_or_else(|| Error::invalid("an address is 0x and 40 hexadecimal digits"))?;
        let written = digits(text);
        let is_mixed = written.contains(char::is_uppercase) && written.contains(char::is_lowercase);
        if is_mixed && written != digits(&address.to_string()) {
            return Err(Error::invalid(format!(
                "the address 0x{written} is mistyped: its capitals do not match its checksum"
            )));
        }
        Ok(address)
    }
}

impl FromStr for Bytes32 {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        (from_hex(text).map(Self))
            .ok_or_else(|| Error::invalid("a nonce or hash is 0x and 64 hexadecimal digits"))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&alloy_primitives::Address::new(self.0).to_checksum(None))
    }
}

impl fmt::Display for Bytes32 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("0x{}", hex::encode(self.0)))
    }
}

macro_rules! bytes_as_text {
    ($name:ident, $length:literal) => {
        impl $name {
            /// The value with these bytes.
            pub const fn from_bytes(bytes: [u8; $length]) -> Self {
                Self(bytes)
            }

            /// Its bytes.
            pub const fn to_bytes(self) -> [u8; $length] {
                self.0
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

bytes_as_text!(Address, 20);
bytes_as_text!(Bytes32, 32);
