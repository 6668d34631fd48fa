//! A call to the Iron Book API that failed.

use std::fmt;

use http::StatusCode;
use serde_json::Value;

use crate::proto::error::quoted;

/// The Iron Book API refused a call, or gave no usable answer.
///
/// Needs the feature `ironbook`.
///
/// ```
/// # use ack_tower::policy::IronBookError;
/// fn name_is_taken(error: &IronBookError) -> bool {
///     error.status() == Some(http::StatusCode::CONFLICT)
/// }
/// ```
#[derive(Debug, Clone)]
pub struct IronBookError {
    status: Option<StatusCode>,
    code: Option<String>,
    message: String,
}

impl IronBookError {
    pub(super) fn unusable(why: impl fmt::Display) -> Self {
        Self { status: None, code: None, message: format!("no answer from Iron Book: {why}") }
    }

    /// Reads an error as the vendor's SDK does. A server may quote what it was sent, so `secrets`
    /// are blanked.
    pub(super) fn refused(status: StatusCode, body: &Value, secrets: &[&str]) -> Self {
        let first = |names: &[&str]| {
            let text = names.iter().find_map(|name| body[name].as_str())?;
            let secrets = secrets.iter().filter(|secret| !secret.is_empty());
            Some(secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "[secret]")))
        };
        let message = match first(&["title", "error", "message"]) {
            // A policy that does not compile is explained over several lines.
            Some(text) if text.len() <= 2000 => format!("Iron Book answered {status}: {text:?}"),
            Some(text) => format!("Iron Book answered {status}: {}", quoted(&text)),
            None => format!("Iron Book answered {status}"),
        };
        Self { status: Some(status), code: first(&["code", "type"]), message }
    }

    /// The status of a refusal, such as 409 for a name that is taken.
    pub fn status(&self) -> Option<StatusCode> {
        self.status
    }

    /// The API's own name for a refusal.
    pub fn code(&self) -> Option<&str> {
        self.code.as_deref()
    }
}

impl fmt::Display for IronBookError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for IronBookError {}
