//! Policies and the Iron Book extension.
