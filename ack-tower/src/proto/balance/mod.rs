//! What a seller says about a prepaid balance: in a quote, on each answer, and in a statement.

mod standing;
mod statement;
mod sum;
mod tariff;

pub use standing::Standing;
pub use statement::{LineKind, Statement, StatementLine};
pub(crate) use sum::Sum;
pub use tariff::Tariff;
pub(crate) use tariff::UnitPrice;
