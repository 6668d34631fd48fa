//! Address rules, lookups and caching, on a fake transport and fake DNS.
