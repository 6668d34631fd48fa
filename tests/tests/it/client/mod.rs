//! The caller's side, and A2A in every dialect.
