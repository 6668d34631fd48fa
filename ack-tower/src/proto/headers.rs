//! The names of the HTTP headers in which signatures, receipts and balances travel.
//!
//! The layers and the client read and write them for you. You need the names where something in
//! between must let them pass, such as a proxy. For callers in a browser, give [`allowed`] and
//! [`exposed`] to a `CorsLayer`.
//!
//! ```
//! use ack_tower::proto::headers;
//!
//! assert_eq!(headers::ACK_RECEIPT.as_str(), "ack-receipt");
//! assert!(headers::allowed().contains(&headers::ACK_RECEIPT));
//! ```

use http::HeaderName;

/// The receipt with which a buyer repeats its request once it has paid.
pub const ACK_RECEIPT: HeaderName = HeaderName::from_static("ack-receipt");
/// Whether the use that a request took stays `spent`, or was `returned`.
pub const ACK_USE: HeaderName = HeaderName::from_static("ack-use");
/// Names one intended call, so that repeating the request gets the same answer.
pub const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
/// Marks an answer that was kept from an earlier request.
pub const IDEMPOTENT_REPLAYED: HeaderName = HeaderName::from_static("idempotent-replayed");
/// What a metered call was charged, and the balance. See [`Standing`](super::Standing).
pub const ACK_BALANCE: HeaderName = HeaderName::from_static("ack-balance");
/// Asks a metered route for the caller's [`Statement`](super::Statement), in place of a call.
pub const ACK_STATEMENT: HeaderName = HeaderName::from_static("ack-statement");
/// Asks a metered route for its quote, in place of a call that the balance would pay for.
pub const ACK_PRICE: HeaderName = HeaderName::from_static("ack-price");
/// The signer's controller credential.
pub const ACK_CREDENTIAL: HeaderName = HeaderName::from_static("ack-credential");
/// The grants that the signer holds from its owner.
pub const GRANT: HeaderName = HeaderName::from_static("grant");
/// An RFC 9421 signature.
pub const SIGNATURE: HeaderName = HeaderName::from_static("signature");
/// What an RFC 9421 signature covers.
pub const SIGNATURE_INPUT: HeaderName = HeaderName::from_static("signature-input");
/// The signer's DID, or the URL of its did:web.
pub const SIGNATURE_AGENT: HeaderName = HeaderName::from_static("signature-agent");
/// What a request's signature must cover.
pub const ACCEPT_SIGNATURE: HeaderName = HeaderName::from_static("accept-signature");
/// An RFC 9530 digest of the body.
pub const CONTENT_DIGEST: HeaderName = HeaderName::from_static("content-digest");
/// The A2A extensions in use, in 1.0.
pub const A2A_EXTENSIONS: HeaderName = HeaderName::from_static("a2a-extensions");
/// The A2A extensions in use, in 0.3.
pub const X_A2A_EXTENSIONS: HeaderName = HeaderName::from_static("x-a2a-extensions");
/// The version of A2A in use.
pub const A2A_VERSION: HeaderName = HeaderName::from_static("a2a-version");
/// An x402 offer.
pub const PAYMENT_REQUIRED: HeaderName = HeaderName::from_static("payment-required");
/// An x402 payment.
pub const PAYMENT_SIGNATURE: HeaderName = HeaderName::from_static("payment-signature");
/// How an x402 payment ended.
pub const PAYMENT_RESPONSE: HeaderName = HeaderName::from_static("payment-response");
/// An x402 payment, in version 1.
pub const X_PAYMENT: HeaderName = HeaderName::from_static("x-payment");
/// How an x402 payment ended, in version 1.
pub const X_PAYMENT_RESPONSE: HeaderName = HeaderName::from_static("x-payment-response");
/// The MPP methods that a caller can pay by.
pub const ACCEPT_PAYMENT: HeaderName = HeaderName::from_static("accept-payment");
/// An MPP credential, when `Authorization` is taken.
pub const PAYMENT_AUTHORIZATION: HeaderName = HeaderName::from_static("payment-authorization");
/// An MPP receipt.
pub const PAYMENT_RECEIPT: HeaderName = HeaderName::from_static("payment-receipt");

/// The headers that callers send, for `CorsLayer::allow_headers`.
///
/// ```
/// # use ack_tower::proto::headers;
/// assert!(headers::allowed().contains(&headers::ACK_RECEIPT));
/// ```
pub fn allowed() -> Vec<HeaderName> {
    let mut names = vec![http::header::AUTHORIZATION, http::header::CONTENT_TYPE];
    names.extend([ACK_RECEIPT, ACK_PRICE, ACK_STATEMENT, IDEMPOTENCY_KEY, A2A_VERSION, GRANT]);
    names.extend([PAYMENT_SIGNATURE, X_PAYMENT, ACCEPT_PAYMENT, PAYMENT_AUTHORIZATION]);
    // x402's official clients send this response header with their payment.
    names.push(http::header::ACCESS_CONTROL_EXPOSE_HEADERS);
    names.extend(both_ways());
    names
}

/// The headers that callers need to read, for `CorsLayer::expose_headers`.
///
/// ```
/// # use ack_tower::proto::headers;
/// assert!(headers::exposed().contains(&headers::SIGNATURE));
/// ```
pub fn exposed() -> Vec<HeaderName> {
    let mut names = vec![http::header::RETRY_AFTER, http::header::WWW_AUTHENTICATE];
    names.extend([ACK_USE, ACK_BALANCE, IDEMPOTENT_REPLAYED]);
    names.extend([PAYMENT_REQUIRED, PAYMENT_RESPONSE, X_PAYMENT_RESPONSE, PAYMENT_RECEIPT]);
    names.extend(both_ways());
    names
}

fn both_ways() -> [HeaderName; 8] {
    [
        SIGNATURE,
        SIGNATURE_INPUT,
        SIGNATURE_AGENT,
        ACCEPT_SIGNATURE,
        CONTENT_DIGEST,
        ACK_CREDENTIAL,
        A2A_EXTENSIONS,
        X_A2A_EXTENSIONS,
    ]
}
