//! Which A2A operation a gRPC path names.

use crate::proto::a2a::Dialect;
use crate::proto::a2a::operation::Operation;
use crate::proto::error::quoted;
use crate::{Code, Refusal};

/// The field numbers of a `SendMessageRequest`.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub(crate) message: u64,
    pub(crate) metadata: u64,
}

/// A2A 0.3, and 1.0.
const SERVICES: [(&str, Layout); 2] = [
    ("/a2a.v1.A2AService/", Layout { message: 1, metadata: 3 }),
    ("/lf.a2a.v1.A2AService/", Layout { message: 2, metadata: 4 }),
];

#[derive(Clone, Copy)]
pub(crate) struct Method {
    pub(crate) operation: Operation,
    pub(crate) layout: Layout,
}

impl Method {
    /// `None` for a path outside A2A's services.
    pub(super) fn at(path: &str) -> Option<Result<Self, Refusal>> {
        let (name, layout) = (SERVICES.into_iter())
            .find_map(|(service, layout)| Some((path.strip_prefix(service)?, layout)))?;
        let operation = match (name, Operation::from_method(name)) {
            (_, Some((operation, Dialect::JsonRpc1))) => operation,
            ("TaskSubscription", _) => Operation::Subscribe,
            ("GetAgentCard", _) => Operation::ExtendedCard,
            ("ListTaskPushNotificationConfig", _) => Operation::ListPush,
            _ => {
                let detail = format!("{} is not an A2A method", quoted(name));
                return Some(Err(Refusal::new(Code::UnknownOperation, detail)));
            }
        };
        Some(Ok(Self { operation, layout }))
    }
}
