//! Why a payment is refused, in x402's words.

use std::borrow::Cow;
use std::fmt;

/// Why an authorization is refused, as x402 names it. The list is open, since each facilitator
/// has reasons of its own.
///
/// Needs the feature `evm`.
///
/// ```
/// # use ack_tower::evm::Reason;
/// assert_eq!(Reason::NONCE_USED.as_str(), "invalid_exact_evm_nonce_already_used");
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Reason(Cow<'static, str>);

macro_rules! reasons {
    ($($name:ident = $text:literal, $sentence:literal;)*) => {
        impl Reason {
            $(#[doc = concat!("Says that ", $sentence, ".")]
            pub const $name: Self = Self(Cow::Borrowed($text));)*

            /// The reason for people.
            pub(crate) fn sentence(&self) -> &'static str {
                match self.as_str() {
                    $($text => $sentence,)*
                    _ => "the facilitator refused the payment",
                }
            }
        }
    };
}

reasons! {
    PAYLOAD = "invalid_payload", "the payment cannot be read";
    REQUIREMENTS = "invalid_payment_requirements", "the terms cannot be read or are not served";
    VERSION = "invalid_x402_version", "the version of x402 is not 1 or 2";
    SCHEME = "unsupported_scheme", "the scheme is not `exact` by EIP-3009";
    NETWORK = "invalid_network", "the payment is for another chain";
    ASSET = "invalid_exact_evm_asset_mismatch", "the payment is in another token";
    RECIPIENT = "invalid_exact_evm_recipient_mismatch", "the payment is to another recipient";
    VALUE = "invalid_exact_evm_payload_authorization_value_mismatch", "the amount is not the price";
    VALID_AFTER = "invalid_exact_evm_payload_authorization_valid_after",
        "the authorization is not valid yet";
    VALID_BEFORE = "invalid_exact_evm_payload_authorization_valid_before",
        "the authorization has expired, or would before it is settled";
    VALID_TOO_LONG = "invalid_exact_evm_payload_authorization_valid_too_long",
        "the authorization is valid for much longer than was asked";
    SIGNATURE = "invalid_exact_evm_signature",
        "the signature is not the payer's for this token and chain";
    BALANCE = "invalid_exact_evm_insufficient_balance", "the payer has too little of the token";
    NONCE_USED = "invalid_exact_evm_nonce_already_used",
        "the authorization has been used or cancelled";
    SIMULATION = "invalid_exact_evm_transaction_simulation_failed", "a trial of the transfer failed";
    TRANSACTION = "invalid_exact_evm_transaction_failed", "the transfer failed";
    PENDING = "settlement_pending", "the transfer has been sent and is not confirmed yet";
    UNEXPECTED = "unexpected_error", "the facilitator gave no usable reason";
}

impl Reason {
    /// A reason by its name. What is not 1 to 100 letters, digits and underscores becomes
    /// [`UNEXPECTED`](Self::UNEXPECTED), since some facilitators put a node's whole error here.
    pub fn new(name: &str) -> Self {
        let is_name = (1..=100).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if is_name { Self(name.to_ascii_lowercase().into()) } else { Self::UNEXPECTED }
    }

    /// The name on the wire.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl std::error::Error for Reason {}
