//! Why a peer is turned away.

use std::fmt;

use http::StatusCode;

use super::error::Error;

macro_rules! codes {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $status:literal;)*) => {
        /// The stable reason of a [`Refusal`].
        ///
        /// ```
        /// # use ack_tower::Code;
        /// assert_eq!(Code::from_name("receipt_spent"), Some(Code::ReceiptSpent));
        /// assert_eq!(Code::ReceiptSpent.status(), 409);
        /// ```
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Code {
            $($(#[$doc])* $variant,)*
        }

        impl Code {
            /// The name on the wire, such as `proof_replayed`.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The code with this name, if this release knows it.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// The HTTP status that carries the code.
            pub fn status(self) -> StatusCode {
                let status = match self {
                    $(Self::$variant => $status,)*
                };
                StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
            }
        }
    };
}

// A new code goes last, so that the others keep their discriminants.
codes! {
    /// A header, token or message cannot be read.
    Unreadable = "unreadable", 400;
    /// The body is not JSON, or is JSON that readers would take in different ways.
    InvalidJson = "invalid_json", 400;
    /// The body is not one JSON-RPC request.
    InvalidRequest = "invalid_request", 400;
    /// The method or path is not an A2A operation.
    UnknownOperation = "unknown_operation", 400;
    /// The caller did not activate an A2A extension that the server requires.
    ExtensionRequired = "extension_required", 400;
    /// The body did not arrive in time.
    BodyTimeout = "body_timeout", 408;
    /// The request carries no proof of identity.
    ProofMissing = "proof_missing", 401;
    /// The proof lacks something, is of another kind, or does not match what was sent.
    ProofInvalid = "proof_invalid", 401;
    /// No key of the signer verifies the signature.
    SignatureInvalid = "signature_invalid", 401;
    /// The proof is too old, or dated in the future.
    ProofExpired = "proof_expired", 401;
    /// The proof is addressed to somebody else, or to nobody.
    WrongAudience = "wrong_audience", 401;
    /// The proof has been used before.
    ProofReplayed = "proof_replayed", 401;
    /// The sender has made no handshake, or it has run out.
    HandshakeRequired = "handshake_required", 401;
    /// The DID has no usable document.
    DidNotFound = "did_not_found", 401;
    /// The DID names an address that is not fetched.
    DidNotAllowed = "did_not_allowed", 401;
    /// The resource has a price and no receipt was given, or a pass ran out.
    PaymentRequired = "payment_required", 402;
    /// The caller, its credential's issuer or its owner is not trusted.
    NotTrusted = "not_trusted", 403;
    /// A controller credential is required and none was sent.
    CredentialMissing = "credential_missing", 403;
    /// The controller credential is wrong or has expired.
    CredentialInvalid = "credential_invalid", 403;
    /// The controller credential has been revoked.
    CredentialRevoked = "credential_revoked", 403;
    /// A policy denies the request.
    PolicyDenied = "policy_denied", 403;
    /// The quote is wrong.
    QuoteInvalid = "quote_invalid", 403;
    /// The quote can no longer be paid.
    QuoteExpired = "quote_expired", 403;
    /// The receipt is wrong, or its issuer is not trusted.
    ReceiptInvalid = "receipt_invalid", 403;
    /// The receipt has expired, or its quote can no longer be redeemed.
    ReceiptExpired = "receipt_expired", 403;
    /// The receipt has been revoked.
    ReceiptRevoked = "receipt_revoked", 403;
    /// The receipt is for another resource or another caller.
    ReceiptMismatch = "receipt_mismatch", 403;
    /// The receipt was for one use, which has been made.
    ReceiptSpent = "receipt_spent", 409;
    /// A body or token is over its limit.
    TooLarge = "too_large", 413;
    /// The server's layers are missing or out of order.
    Misconfigured = "misconfigured", 500;
    /// The handler's answer cannot be signed, or broke off before its payment was settled.
    ReplyInvalid = "reply_invalid", 500;
    /// The store is down or full.
    StoreUnavailable = "store_unavailable", 503;
    /// The host of a DID document cannot be reached.
    DidUnavailable = "did_unavailable", 503;
    /// Whether a credential is revoked cannot be established.
    StatusUnavailable = "status_unavailable", 503;
    /// The policy gave no decision.
    PolicyUnavailable = "policy_unavailable", 503;
    /// The pricer gave no price.
    PriceUnavailable = "price_unavailable", 503;
    /// The agent's signer failed.
    SignerUnavailable = "signer_unavailable", 503;
    /// The application has not taken a payment's callback yet.
    CallbackUnavailable = "callback_unavailable", 503;
    /// Too many large bodies are being read at once.
    Overloaded = "overloaded", 503;
    /// A metered stream was ended, because the caller's balance ran out.
    BalanceExhausted = "balance_exhausted", 402;
    /// A metered stream was ended, because it had used all that one call may.
    CeilingReached = "ceiling_reached", 402;
    /// The route needs a grant and none was sent.
    GrantMissing = "grant_missing", 403;
    /// The grant breaks a rule, is for somebody else, or does not come from a pinned owner.
    GrantInvalid = "grant_invalid", 403;
    /// A link of the grant has expired, or does not count yet.
    GrantExpired = "grant_expired", 403;
    /// The owner has withdrawn a link of the grant.
    GrantRevoked = "grant_revoked", 403;
    /// The grant lacks the route's scope, or has a constraint that is unknown or not met.
    GrantInsufficient = "grant_insufficient", 403;
    /// The route takes each grant once, and this one has been used.
    GrantSpent = "grant_spent", 409;
    /// The owner's revocation list cannot be read, or is out of date.
    RevocationsUnavailable = "revocations_unavailable", 503;
    /// An earlier request with this payment and key is still running. `Retry-After` says when to
    /// ask again.
    RequestInProgress = "request_in_progress", 409;
    /// The request was paid for and has run, and its answer is gone. The seller has recorded that.
    SaleUnanswered = "sale_unanswered", 409;
    /// The `Idempotency-Key` has been used for another request.
    IdempotencyKeyReused = "idempotency_key_reused", 422;
    /// The books cannot be written or read.
    BooksUnavailable = "books_unavailable", 503;
    /// The payment cannot be checked or settled now, or its outcome is not known yet.
    SettlementUnavailable = "settlement_unavailable", 503;
    /// A proxy has no route for the path, or no price for the tool.
    NotFound = "not_found", 404;
    /// A proxy has no route for the method at this path.
    MethodNotAllowed = "method_not_allowed", 405;
    /// The server behind a proxy cannot be reached, or gave no usable answer.
    UpstreamUnavailable = "upstream_unavailable", 502;
    /// The server behind a proxy did not answer in time.
    UpstreamTimeout = "upstream_timeout", 504;
    /// The caller asks for a version of A2A other than 0.3 and 1.0.
    VersionUnsupported = "version_unsupported", 400;
}

impl Code {
    /// Whether the fault is the server's and passes, so that the same request can be made again.
    pub fn is_outage(self) -> bool {
        self.status() == StatusCode::SERVICE_UNAVAILABLE
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A failed check: a stable [`Code`], and a sentence that names the cause.
///
/// The layers answer with it, and put it in the response's extensions for outer layers to read.
///
/// ```
/// # use ack_tower::{Body, Code, Refusal};
/// let response = http::Response::<Body>::from(Refusal::new(Code::NotTrusted, "staff only"));
/// assert_eq!(response.status(), 403);
/// assert_eq!(response.extensions().get::<Refusal>().map(Refusal::code), Some(Code::NotTrusted));
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    code: Code,
    detail: String,
}

impl Refusal {
    /// A refusal. The peer will see `detail`.
    pub fn new(code: Code, detail: impl Into<String>) -> Self {
        Self { code, detail: detail.into() }
    }

    /// The reason, for programs.
    pub fn code(&self) -> Code {
        self.code
    }

    /// The reason, for people.
    pub fn detail(&self) -> &str {
        &self.detail
    }

    pub(crate) fn unreadable(detail: impl Into<String>) -> Self {
        Self::new(Code::Unreadable, detail)
    }

    pub(crate) fn proof_invalid(detail: impl Into<String>) -> Self {
        Self::new(Code::ProofInvalid, detail)
    }

    /// Says which token a check was about. A 401 would blame the caller's own proof, so it
    /// becomes `code`.
    pub(crate) fn about(self, what: &str, code: Code) -> Self {
        let code = if self.code.status() == StatusCode::UNAUTHORIZED { code } else { self.code };
        Self::new(code, format!("{what}: {}", self.detail))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.detail)
    }
}

impl std::error::Error for Refusal {}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::invalid(refusal.detail)
    }
}
