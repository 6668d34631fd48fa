//! Paying quotes: the wallet, the budget and the books.

mod books;
mod budget;
mod layer;
mod offer;
mod payer;
mod pocket;
mod remote;
mod spending;
mod verdict;
mod wallet;

pub use books::{Purchase, purchases};
pub use budget::Budget;
pub(super) use layer::{HasPaid, Served};
pub use layer::{Pay, PayLayer};
pub(super) use offer::show_receipt;
pub(super) use payer::Payer;
pub use remote::RemoteWallet;
pub use wallet::{Order, PayError, Wallet};
