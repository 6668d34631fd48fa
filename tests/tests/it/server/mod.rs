//! Identity and payment at the server.
