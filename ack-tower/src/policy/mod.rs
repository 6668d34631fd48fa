//! Decides whether a verified caller may do what it asks.
