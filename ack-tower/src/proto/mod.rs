//! The values that travel between agents: names, keys, money and signed tokens.
//!
//! | Type | Is |
//! |---|---|
//! | [`Did`] | A party's name, which leads to the public keys in its [`DidDocument`] |
//! | [`PrivateKey`], [`Signer`] | What a party signs with |
//! | [`Money`] | An exact amount in a currency |
//! | [`Token`] | The text of anything that was signed, not yet checked |
//! | [`Quote`] | A seller's signed price for one request |
//! | [`Receipt`] | A receipt service's signed statement that a quote was paid |
//! | [`ControllerCredential`] | An identity provider's signed statement that names an agent's owner |
//!
//! Nothing here does I/O. An [`Agent`](crate::Agent) signs these values and checks them, and the
//! layers and the client do that for you.
//!
//! # Example
//!
//! ```
//! use ack_tower::Agent;
//! use ack_tower::proto::{Algorithm, PaymentOption, PaymentRequest, PrivateKey};
//!
//! # #[tokio::main] async fn main() -> Result<(), ack_tower::BoxError> {
//! let seller = Agent::builder(PrivateKey::generate(Algorithm::EdDsa)?).build()?;
//! let option = PaymentOption::new("usd", "12.50 USD".parse()?, seller.did().as_str())?;
//! let token = seller.issue_quote(&PaymentRequest::new("order-7", [option])?).await?;
//!
//! // Anybody can check who signed it, and read what it asks for.
//! let buyer = Agent::builder(PrivateKey::generate(Algorithm::EdDsa)?).build()?;
//! let quote = buyer.verify_quote(&token).await?;
//! assert_eq!(quote.issuer(), seller.did());
//! assert_eq!(quote.request().options()[0].amount().to_string(), "12.50 USD");
//! # Ok(()) }
//! ```

pub mod a2a;
pub(crate) mod balance;
pub(crate) mod credential;
mod currency;
pub(crate) mod did;
pub(crate) mod document;
pub(crate) mod encoding;
pub(crate) mod error;
pub(crate) mod freshness;
pub(crate) mod grant;
pub mod headers;
pub(crate) mod httpsig;
pub(crate) mod json;
pub(crate) mod jwt;
pub(crate) mod key;
pub(crate) mod mcp;
pub(crate) mod money;
mod money_text;
pub(crate) mod payment_request;
pub(crate) mod quote;
pub(crate) mod random;
pub(crate) mod receipt;
pub(crate) mod refusal;
pub(crate) mod signed;
pub(crate) mod status;
mod status_entry;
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
pub use status::{StatusEncoding, StatusList};
pub use status_entry::StatusEntry;
pub use time::{Clock, SystemClock, Timestamp};
