//! The other roles of the Agent Commerce Kit, as Axum routers.
