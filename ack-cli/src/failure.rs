//! How a command ends when it did not do its job.

use std::fmt::Display;
use std::path::Path;

use ack_axum::client::{ClientError, ClientErrorKind};
use ack_axum::store::StoreError;
use ack_axum::{Code, Refusal};
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Refused = 1,
    Usage = 2,
    Unavailable = 3,
    NotPaid = 4,
    Unfinished = 5,
}

impl Exit {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Refused => "refused",
            Self::Usage => "usage",
            Self::Unavailable => "unavailable",
            Self::NotPaid => "not_paid",
            Self::Unfinished => "unfinished",
        }
    }

    /// For an HTTP status that is no success.
    pub(crate) fn of_status(status: u16) -> Self {
        match status {
            402 => Self::NotPaid,
            429 | 502..=504 => Self::Unavailable,
            _ => Self::Refused,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) exit: Exit,
    pub(crate) code: Option<String>,
    pub(crate) message: String,
    /// What the command found all the same, for `--json`.
    pub(crate) findings: Option<Box<Value>>,
}

impl Failure {
    pub(crate) fn new(exit: Exit, message: impl Display) -> Self {
        Self { exit, code: None, message: message.to_string(), findings: None }
    }

    pub(crate) fn usage(message: impl Display) -> Self {
        Self::new(Exit::Usage, message)
    }

    pub(crate) fn file(path: &Path, cause: impl Display) -> Self {
        Self::usage(format_args!("{}: {cause}", path.display()))
    }

    /// An error with its causes, which is where the network's libraries name the fault.
    pub(crate) fn chain(exit: Exit, error: &dyn std::error::Error) -> Self {
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()) {
            let cause = cause.to_string();
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        Self::new(exit, message)
    }

    pub(crate) fn with_findings(self, findings: Value) -> Self {
        Self { findings: Some(Box::new(findings)), ..self }
    }
}

impl From<ack_axum::Error> for Failure {
    fn from(error: ack_axum::Error) -> Self {
        let is_store = error.kind() == ack_axum::ErrorKind::Store;
        Self::chain(if is_store { Exit::Unavailable } else { Exit::Usage }, &error)
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::chain(Exit::Unavailable, &error)
    }
}

impl From<ack_services::Error> for Failure {
    fn from(error: ack_services::Error) -> Self {
        let exit = match error.kind() {
            ack_services::ErrorKind::Invalid => Exit::Usage,
            ack_services::ErrorKind::Unavailable => Exit::Unavailable,
            _ => Exit::Refused,
        };
        Self::new(exit, error)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let exit = if refusal.code().is_outage() { Exit::Unavailable } else { Exit::Refused };
        Self { code: Some(refusal.code().to_string()), ..Self::new(exit, refusal) }
    }
}

impl From<ClientError> for Failure {
    fn from(error: ClientError) -> Self {
        use ClientErrorKind as Kind;
        let exit = match (error.kind(), error.code()) {
            (Kind::PaymentPending | Kind::NotHonoured, _) => Exit::Unfinished,
            _ if error.receipt().is_some() => Exit::Unfinished,
            (Kind::OverBudget | Kind::NotPaid, _) | (_, Some(Code::PaymentRequired)) => {
                Exit::NotPaid
            }
            (Kind::Request, _) => Exit::Usage,
            (Kind::Transport | Kind::Agent, _) => Exit::Unavailable,
            (_, Some(code)) if code.is_outage() => Exit::Unavailable,
            _ => error.status().map_or(Exit::Refused, |status| Exit::of_status(status.as_u16())),
        };
        Self { code: error.code().map(|code| code.to_string()), ..Self::chain(exit, &error) }
    }
}
