//! The layers on other hosts than Axum's own handlers. Each module is one example, and `tests/`
//! calls it.

pub mod a2a_agent;
pub mod did_web_resolver;
pub mod grpc;
pub mod mcp;
pub mod plain_hyper;
