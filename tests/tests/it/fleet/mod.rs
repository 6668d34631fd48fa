//! Stores behind the layers, limits and properties.
