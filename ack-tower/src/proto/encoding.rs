//! Base64 and digests, as the wire formats use them.

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::alphabet::{STANDARD, URL_SAFE};
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

const READ_ANY_PADDING: GeneralPurposeConfig =
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
const BASE64: GeneralPurpose = GeneralPurpose::new(&STANDARD, READ_ANY_PADDING);
const BASE64URL: GeneralPurpose =
    GeneralPurpose::new(&URL_SAFE, READ_ANY_PADDING.with_encode_padding(false));

pub(crate) fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64.encode(bytes)
}

pub(crate) fn base64url(bytes: impl AsRef<[u8]>) -> String {
    BASE64URL.encode(bytes)
}

pub(crate) fn push_base64url(text: &mut String, bytes: &[u8]) {
    BASE64URL.encode_string(bytes, text);
}

pub(crate) fn from_base64url(text: &str) -> Option<Vec<u8>> {
    BASE64URL.decode(text).ok()
}

/// Reads either alphabet, as protobuf's JSON mapping and real JWKs ask.
pub(crate) fn from_any_base64(text: &str) -> Option<Vec<u8>> {
    BASE64.decode(text).ok().or_else(|| from_base64url(text))
}

/// Decoding base58 takes quadratic time, so only what is as short as a key is read.
pub(crate) fn from_base58(text: &str) -> Option<Vec<u8>> {
    (text.len() <= 128).then(|| bs58::decode(text).into_vec().ok())?
}

pub(crate) fn sha256(bytes: &[u8]) -> [u8; 32] {
    let mut hash = [0; 32];
    hash.copy_from_slice(digest(&SHA256, bytes).as_ref());
    hash
}
