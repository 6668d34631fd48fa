//! Metered routes and prepaid balances, as their callers and their seller meet them.

mod books;
mod charges;
mod faults;
mod formats;
mod keys;
mod kit;
mod rates;
mod streams;
mod tokens;
mod top_ups;
