//! The payment service.

mod action;
pub(crate) mod allowance;
mod builder;
mod compliance;
mod conversion;
pub(crate) mod daily_totals;
pub(crate) mod index;
mod issuer;
mod machine;
pub(crate) mod operators;
mod order;
mod payer_totals;
pub(crate) mod period;
mod processor;
pub(crate) mod record;
pub(crate) mod refund;
mod routes;
mod service;
mod setbacks;
mod step;
mod table;
mod terms;
mod view;
mod worker;

pub use action::Action;
pub use allowance::account::{CutOff, OwnerAccount};
pub use allowance::cut_offs::Spender;
pub use allowance::settings::Allowances;
pub use allowance::spending::Spending;
pub use builder::Builder;
pub use compliance::{Compliance, Limits, Verdict};
pub use conversion::{Rate, Rates, Rounding};
pub use index::Listing;
pub use service::PaymentService;
pub use step::State;
pub use view::Payment;
