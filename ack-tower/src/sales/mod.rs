//! What a seller does with its [books](crate::books): it returns money, and checks the books
//! against those of the payment service.
//!
//! ```
//! use ack_tower::sales::Sales;
//! # async fn example(agent: ack_tower::Agent, payment: &str) -> Result<(), ack_tower::BoxError> {
//! let sales = Sales::new(&agent)?.service("https://pay.example.com")?;
//! let refund = sales.refund(payment, Some("the report was empty")).await?;
//! println!("returned {}", refund.amount());
//! # Ok(()) }
//! ```

mod check;
mod difference;
mod enter;
mod handle;
mod refund;
mod refund_balance;
mod service;
mod share;
#[cfg(feature = "evm")]
mod token;

pub use difference::{Difference, DifferenceKind};
pub use handle::Sales;
