//! The endpoint's own refusals.

use ack_axum::Body;
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderValue, Response, StatusCode};
use serde_json::json;

use super::access::Denial;
use super::failure::{Failure, NOT_ALLOWED, UNAVAILABLE};

/// An answer of the wallet itself, in the form in which OpenAI's clients show an error.
pub(super) struct Problem {
    pub(super) status: StatusCode,
    code: &'static str,
    message: String,
}

impl Problem {
    pub(super) fn new(status: StatusCode, code: &'static str, message: impl ToString) -> Self {
        Self { status, code, message: message.to_string() }
    }

    pub(super) fn into_response(self) -> Response<Body> {
        let Self { status, code, message } = self;
        tracing::info!(code, cause = message, "a call failed");
        let error = json!({"error": {"type": "ack_wallet", "code": code, "message": message}});
        let mut response = Response::new(error.to_string().into());
        *response.status_mut() = status;
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if status == StatusCode::UNAUTHORIZED {
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

impl From<Denial> for Problem {
    fn from(denial: Denial) -> Self {
        let forbidden = |code, message| Self::new(StatusCode::FORBIDDEN, code, message);
        match denial {
            Denial::ForeignHost => {
                forbidden("foreign_host", "call the wallet as localhost or 127.0.0.1")
            }
            Denial::Browser => forbidden("cross_site", "the wallet serves no web page's requests"),
            Denial::NoToken => {
                let message = "give the wallet's token as the API key, or in ACK-Wallet-Token";
                Self::new(StatusCode::UNAUTHORIZED, "token_wrong", message)
            }
        }
    }
}

impl From<Failure> for Problem {
    fn from(Failure { code, message }: Failure) -> Self {
        let status = match code {
            NOT_ALLOWED => StatusCode::FORBIDDEN,
            "over_budget" | "not_paid" | "payment_not_honoured" => StatusCode::PAYMENT_REQUIRED,
            "payment_pending" | UNAVAILABLE => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_GATEWAY,
        };
        Self::new(status, code, message)
    }
}
