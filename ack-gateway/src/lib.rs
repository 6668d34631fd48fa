//! Agent Commerce Kit for any language: a proxy in front of a seller, and a wallet beside a buyer.
