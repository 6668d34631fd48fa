//! ACK-Pay at the server: a signed quote in a 402, and a receipt that is good for what it bought.

mod answer;
mod layer;
mod paid;
mod price;
mod request;
mod sale;
mod spend;

pub use crate::gate::served::Charge;
pub use layer::{AckPay, AckPayLayer};
pub use paid::PaidReceipt;
pub(crate) use paid::Priced;
pub use price::Price;
pub use request::PriceRequest;
