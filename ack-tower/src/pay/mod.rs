//! Charges a price for each request, or sells a pass for several.
//!
//! [`AckPayLayer`] answers an unpaid request with `402 Payment Required` and a quote, which is the
//! [`Price`] signed for this caller and this request. The buyer has its payment service pay, and
//! comes back with a receipt: a receipt service's signed statement that the quote was paid. The
//! layer checks it, records that it is spent, and gives the handler a [`PaidReceipt`]. If the
//! handler fails, the receipt can be used again; see [`Charge`].
//!
//! The seller does not talk to the payment service during a sale. It takes the word of the receipt
//! service that its price names, so name only one that will really pay you.
//!
//! # Example
//!
//! This takes a buyer's steps one by one. A [`Client`](crate::client::Client) takes them for you.
//!
//! ```
//! use ack_tower::proto::{NewReceipt, Token, headers};
//! use ack_tower::{AckIdLayer, AckPayLayer, Agent, Price, Trust};
//! use http_body_util::BodyExt;
//! use tower::{ServiceBuilder, ServiceExt};
//! # use ack_tower::proto::{Algorithm, PrivateKey};
//! # async fn report(_: http::Request<ack_tower::Body>) -> Result<http::Response<ack_tower::Body>, ack_tower::Refusal> {
//! #     Ok(http::Response::new(ack_tower::Body::from("the report")))
//! # }
//!
//! # #[tokio::main] async fn main() -> Result<(), ack_tower::BoxError> {
//! # let new_key = || PrivateKey::generate(Algorithm::EdDsa);
//! # let (buyer, receipt_service) = (Agent::builder(new_key()?).build()?, Agent::builder(new_key()?).build()?);
//! let seller = Agent::builder(new_key()?).origin("https://api.example.com").build()?;
//! let app = ServiceBuilder::new()
//!     .layer(AckIdLayer::new(&seller, Trust::any()))
//!     .layer(AckPayLayer::new(&seller, Price::new("0.05 USD", receipt_service.did())?))
//!     .service_fn(report);
//! let get = || http::Request::get("https://api.example.com/report");
//!
//! // The first answer is a quote.
//! let mut unpaid = get().body(String::new())?;
//! buyer.sign_request(&mut unpaid).await?;
//! let response = app.clone().oneshot(unpaid).await?;
//! assert_eq!(response.status(), 402);
//! let body = response.into_body().collect().await?.to_bytes();
//! let body: serde_json::Value = serde_json::from_slice(&body)?;
//! let quote = Token::new(body["paymentRequestToken"].as_str().unwrap());
//!
//! // Once the money has moved, the receipt service signs a receipt.
//! let receipt = NewReceipt::new(&quote, "usd", buyer.did());
//! let receipt = receipt_service.issue_receipt(&receipt).await?;
//!
//! // The receipt buys one answer. After that it is spent.
//! for status in [200_u16, 409] {
//!     let mut paid = get().header(headers::ACK_RECEIPT, receipt.as_str()).body(String::new())?;
//!     buyer.sign_request(&mut paid).await?;
//!     let response = app.clone().oneshot(paid).await?;
//!     assert_eq!(response.status(), status);
//!     response.into_body().collect().await?;
//! }
//! # Ok(()) }
//! ```
//!
//! To sell a pass, see [`Price::uses`] and [`Price::period`]. For a price that depends on the
//! request, see [`AckPayLayer::dynamic`]. To charge for what a request used, see
//! [`crate::balance`].

mod admission;
pub(crate) mod checkout;
mod customers;
mod delivery;
mod journal;
pub(crate) mod kept;
pub(crate) mod layer;
mod paid;
mod price;
mod request;
mod sale;
mod sent;
mod settlement;
mod sweep;
#[cfg(any(feature = "x402", feature = "mpp"))]
mod tokens;
pub(crate) mod top_up;
mod verified;

pub use crate::gate::served::Charge;
pub(crate) use journal::Credit;
pub use layer::{AckPay, AckPayLayer};
pub use paid::PaidReceipt;
pub(crate) use paid::Priced;
pub use price::Price;
pub use request::PriceRequest;
#[cfg(feature = "x402")]
pub use {crate::ways::x402::listing::Listing, tokens::catalog};
