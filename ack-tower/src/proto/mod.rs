//! The values that travel between agents. Nothing here does I/O.

pub mod a2a;
pub(crate) mod balance;
pub(crate) mod credential;
pub(crate) mod did;
pub(crate) mod document;
pub(crate) mod encoding;
pub(crate) mod error;
pub(crate) mod freshness;
pub mod headers;
pub(crate) mod httpsig;
pub(crate) mod json;
pub(crate) mod jwt;
pub(crate) mod key;
pub(crate) mod mcp;
pub(crate) mod money;
pub(crate) mod payment_request;
pub(crate) mod quote;
pub(crate) mod random;
pub(crate) mod receipt;
pub(crate) mod refusal;
pub(crate) mod signed;
pub(crate) mod status;
pub(crate) mod time;
pub(crate) mod vc;

pub use balance::{LineKind, Standing, Statement, StatementLine, Tariff};
pub use credential::{ControllerCredential, NewCredential};
pub use did::Did;
pub use document::DidDocument;
pub use jwt::Token;
pub use key::{Algorithm, PrivateKey, PublicKey, Signer};
pub use money::{Amount, Money};
pub use payment_request::{PaymentOption, PaymentRequest};
pub use quote::Quote;
pub use receipt::{NewReceipt, Receipt};
pub use status::{StatusEncoding, StatusEntry, StatusList};
pub use time::{Clock, SystemClock, Timestamp};
