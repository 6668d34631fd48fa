//! The markup of the operators' page. `html!` escapes every value that is not markup itself.

mod accounts;
mod layout;
mod list;
mod payment;
mod text;
mod totals;

pub(super) use layout::Layout;
pub(super) use payment::{PaymentPage, sum_to_confirm};
pub(super) use text::query;
