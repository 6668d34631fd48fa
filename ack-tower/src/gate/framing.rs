//! Writes refusals and answers in the form that the caller understands.

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{Extensions, HeaderName, HeaderValue, Response, StatusCode};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Value, json};

use crate::body::events;
use crate::proto::a2a::Dialect;
use crate::proto::a2a::call::Frame;
use crate::proto::a2a::sse::Event;
use crate::proto::headers::ACCEPT_SIGNATURE;
use crate::proto::json;
use crate::resolve::FAILURE_LASTS;
use crate::{Body, Code, Refusal};

const GRPC_ESCAPES: &AsciiSet = &CONTROLS.add(b'%');

/// The protocol of a request. A layer that learns it leaves it in the request's extensions.
#[derive(Debug, Clone)]
pub(crate) enum Framing {
    Http,
    Grpc,
    A2a(Frame),
}

impl Framing {
    pub(crate) fn of(extensions: &Extensions) -> &Self {
        extensions.get().unwrap_or(&Self::Http)
    }

    /// Logs and counts a refusal, and answers with it.
    pub(crate) fn refuse(&self, refusal: Refusal) -> Response<Body> {
        let (code, detail) = (refusal.code(), refusal.detail());
        match code {
            Code::Misconfigured | Code::ReplyInvalid => tracing::error!(%code, detail, "refused"),
            _ if code.is_outage() => tracing::warn!(%code, detail, "refused"),
            _ => tracing::debug!(%code, detail, "refused"),
        }
        metrics::counter!("ack_refusals_total", "code" => code.as_str()).increment(1);

        let mut response = match self {
            Self::Grpc => grpc(&refusal),
            Self::Http => problem(&refusal),
            Self::A2a(_) if matches!(code, Code::TooLarge | Code::BodyTimeout) => problem(&refusal),
            Self::A2a(frame) if frame.dialect.is_json_rpc() => {
                frame.respond(json::to_vec(&frame.error(&refusal)))
            }
            Self::A2a(frame) => {
                let mut response = whole("application/json", json::to_vec(&frame.error(&refusal)));
                *response.status_mut() = code.status();
                response
            }
        };
        let is_unauthorized = response.status() == StatusCode::UNAUTHORIZED;
        let headers = response.headers_mut();
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        if code.is_outage() {
            headers.insert(RETRY_AFTER, FAILURE_LASTS.as_secs().into());
        } else if code == Code::RequestInProgress {
            headers.insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        if is_unauthorized {
            let wanted = r#"ack=("@method" "@target-uri" "signature-agent");created"#;
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Signature"));
            headers.insert(ACCEPT_SIGNATURE, HeaderValue::from_static(wanted));
        }
        response.extensions_mut().insert(refusal);
        response
    }
}

/// A refusal as `application/problem+json`.
impl From<Refusal> for Response<Body> {
    fn from(refusal: Refusal) -> Self {
        Framing::Http.refuse(refusal)
    }
}

impl Frame {
    /// A 200 that holds `answer`: as it is, or as the one event of a stream.
    pub(crate) fn respond(&self, answer: Vec<u8>) -> Response<Body> {
        match self.streams {
            true => whole(events::MEDIA_TYPE, Event::with_data(answer).into_bytes()),
            false => whole("application/json", answer),
        }
    }

    /// The JSON of a refusal. Some clients keep only the message, so it holds all that matters.
    pub(crate) fn error(&self, refusal: &Refusal) -> Value {
        let (code, message) = (refusal.code(), refusal.to_string());
        let (reason, domain) = match code {
            Code::ExtensionRequired => ("EXTENSION_SUPPORT_REQUIRED".into(), "a2a-protocol.org"),
            Code::VersionUnsupported => ("VERSION_NOT_SUPPORTED".into(), "a2a-protocol.org"),
            _ => (code.as_str().to_ascii_uppercase(), "agentcommercekit.com"),
        };
        let info = json!([{
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "reason": reason,
            "domain": domain,
            "metadata": {"code": code.as_str(), "detail": refusal.detail()},
        }]);
        let error = json!({"code": json_rpc_code(code), "message": message, "data": info});
        match self.dialect {
            Dialect::JsonRpc03 | Dialect::JsonRpc1 => {
                json!({"jsonrpc": "2.0", "id": self.id, "error": error})
            }
            Dialect::Rest03 => error,
            Dialect::Rest1 => json!({"error": {
                "code": code.status().as_u16(),
                "status": grpc_status(code).1,
                "message": message,
                "details": info,
            }}),
        }
    }
}

pub(crate) fn whole(media_type: &'static str, body: impl Into<Bytes>) -> Response<Body> {
    let mut response = Response::new(body.into().into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

fn problem(refusal: &Refusal) -> Response<Body> {
    let status = refusal.code().status();
    let problem = json!({
        "title": status.canonical_reason(),
        "status": status.as_u16(),
        "code": refusal.code().as_str(),
        "detail": refusal.detail(),
    });
    let mut response = whole("application/problem+json", json::to_vec(&problem));
    *response.status_mut() = status;
    response
}

fn grpc(refusal: &Refusal) -> Response<Body> {
    let mut response = whole("application/grpc", Bytes::new());
    let message = utf8_percent_encode(&refusal.to_string(), GRPC_ESCAPES).to_string();
    let headers = response.headers_mut();
    headers.insert(HeaderName::from_static("grpc-status"), grpc_status(refusal.code()).0.into());
    if let Ok(message) = message.try_into() {
        headers.insert(HeaderName::from_static("grpc-message"), message);
    }
    response
}

fn json_rpc_code(code: Code) -> i32 {
    match (code, code.status().as_u16()) {
        (Code::InvalidJson, _) => -32700,
        (Code::InvalidRequest, _) => -32600,
        (Code::UnknownOperation, _) => -32601,
        (Code::ExtensionRequired, _) => -32008,
        (Code::VersionUnsupported, _) => -32009,
        (_, 400) => -32602,
        (_, status @ 401..=409) => -31000 - i32::from(status),
        _ => -32603,
    }
}

fn grpc_status(code: Code) -> (u16, &'static str) {
    match (code, code.status().as_u16()) {
        (Code::ExtensionRequired | Code::VersionUnsupported, _) | (_, 402 | 409) => {
            (9, "FAILED_PRECONDITION")
        }
        (_, 400) => (3, "INVALID_ARGUMENT"),
        (_, 401) => (16, "UNAUTHENTICATED"),
        (_, 403) => (7, "PERMISSION_DENIED"),
        (_, 408) => (4, "DEADLINE_EXCEEDED"),
        (_, 413) => (8, "RESOURCE_EXHAUSTED"),
        (_, 503) => (14, "UNAVAILABLE"),
        _ => (13, "INTERNAL"),
    }
}
