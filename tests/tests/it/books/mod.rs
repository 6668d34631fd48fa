//! A seller's books: what is written, reported, returned and checked.

mod balances;
mod check;
mod export;
mod kit;
mod refunds;
mod report;
mod tokens;
