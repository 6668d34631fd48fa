//! The operations of A2A, by JSON-RPC method and by HTTP+JSON route.

use http::Method;
use percent_encoding::percent_decode_str;

use super::Dialect;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    Send,
    Stream,
    GetTask,
    ListTasks,
    CancelTask,
    Subscribe,
    SetPush,
    GetPush,
    ListPush,
    DeletePush,
    ExtendedCard,
}

use Operation::*;

/// Each operation's method in 1.0 and in 0.3.
const METHODS: [(Operation, &str, Option<&str>); 11] = [
    (Send, "SendMessage", Some("message/send")),
    (Stream, "SendStreamingMessage", Some("message/stream")),
    (GetTask, "GetTask", Some("tasks/get")),
    (ListTasks, "ListTasks", None),
    (CancelTask, "CancelTask", Some("tasks/cancel")),
    (Subscribe, "SubscribeToTask", Some("tasks/resubscribe")),
    (SetPush, "CreateTaskPushNotificationConfig", Some("tasks/pushNotificationConfig/set")),
    (GetPush, "GetTaskPushNotificationConfig", Some("tasks/pushNotificationConfig/get")),
    (ListPush, "ListTaskPushNotificationConfigs", Some("tasks/pushNotificationConfig/list")),
    (DeletePush, "DeleteTaskPushNotificationConfig", Some("tasks/pushNotificationConfig/delete")),
    (ExtendedCard, "GetExtendedAgentCard", Some("agent/getAuthenticatedExtendedCard")),
];

/// Whether every server takes this for one segment, and for no part of a route.
fn is_tenant(segment: &str) -> bool {
    let tenant = percent_decode_str(segment).decode_utf8_lossy();
    let is_reserved = |word: &str| tenant.eq_ignore_ascii_case(word);
    !["", ".", "..", "v1", "tasks"].into_iter().any(is_reserved)
        && !tenant.contains(['/', '\\', ';', '%'])
}

impl Operation {
    pub(crate) fn from_method(method: &str) -> Option<(Self, Dialect)> {
        METHODS.into_iter().find_map(|(operation, new, old)| {
            ((method == new).then_some(Dialect::JsonRpc1))
                .or((Some(method) == old).then_some(Dialect::JsonRpc03))
                .map(|dialect| (operation, dialect))
        })
    }

    /// The JSON-RPC method. Every dialect but 0.3 over JSON-RPC gets 1.0's name.
    pub(crate) fn method(self, dialect: Dialect) -> &'static str {
        let row = METHODS.into_iter().find(|(operation, ..)| *operation == self);
        row.map_or("", |(_, new, old)| old.filter(|_| dialect == Dialect::JsonRpc03).unwrap_or(new))
    }

    /// Reads what follows the mount point, such as `/v1/message:send` or `/acme/message:send`.
    /// Servers differ on letter case, trailing slashes and escapes, so only the exact spelling is
    /// an operation.
    pub(crate) fn from_route(method: &Method, route: &str) -> (Option<Self>, Dialect) {
        let (route, dialect) = match route.strip_prefix("/v1/") {
            Some(route) => (route, Dialect::Rest03),
            None => (route.strip_prefix('/').unwrap_or(route), Dialect::Rest1),
        };
        let of_tenant = || {
            let (tenant, route) = route.split_once('/')?;
            (dialect == Dialect::Rest1 && is_tenant(tenant)).then_some(())?;
            Self::without_tenant(method, route, dialect)
        };
        (Self::without_tenant(method, route, dialect).or_else(of_tenant), dialect)
    }

    fn without_tenant(method: &Method, route: &str, dialect: Dialect) -> Option<Self> {
        let is_id = |id: &str| !matches!(id, "" | "." | "..");
        let segments: Vec<_> = route.splitn(5, '/').collect();
        match (method.as_str(), segments.as_slice()) {
            ("POST", ["message:send"]) => Some(Send),
            ("POST", ["message:stream"]) => Some(Stream),
            ("GET", ["card"]) if dialect == Dialect::Rest03 => Some(ExtendedCard),
            ("GET", ["extendedAgentCard"]) if dialect == Dialect::Rest1 => Some(ExtendedCard),
            ("GET", ["tasks"]) => Some(ListTasks),
            (_, ["tasks", ids @ ..]) if !ids.iter().copied().all(is_id) => None,
            ("GET" | "POST", ["tasks", id]) if id.ends_with(":subscribe") => Some(Subscribe),
            ("POST", ["tasks", id]) if id.ends_with(":cancel") => Some(CancelTask),
            ("GET", ["tasks", _]) => Some(GetTask),
            ("POST", ["tasks", _, "pushNotificationConfigs"]) => Some(SetPush),
            ("GET", ["tasks", _, "pushNotificationConfigs"]) => Some(ListPush),
            ("GET", ["tasks", _, "pushNotificationConfigs", _]) => Some(GetPush),
            ("DELETE", ["tasks", _, "pushNotificationConfigs", _]) => Some(DeletePush),
            _ => None,
        }
    }

    pub(crate) fn sends_message(self) -> bool {
        matches!(self, Send | Stream)
    }

    pub(crate) fn streams(self) -> bool {
        matches!(self, Stream | Subscribe)
    }
}
