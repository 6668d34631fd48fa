//! The paths at which A2A is served, and the calls that arrive there.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING};
use http::request::Parts;
use http::{HeaderValue, Method};
use serde_json::Value;

use super::{Framing, sent_uri};
use crate::body::Reader;
use crate::proto::a2a::call::{Call, Frame};
use crate::proto::a2a::operation::Operation;
use crate::proto::error::quoted;
use crate::proto::headers::{A2A_VERSION, CONTENT_DIGEST};
use crate::proto::json;
use crate::{Body, Code, Refusal};

/// The paths that were declared as A2A endpoints.
#[derive(Debug, Clone, Default)]
pub(crate) struct Endpoints {
    json_rpc: Vec<String>,
    rest: Vec<String>,
}

/// What a request's path asks for.
#[derive(Debug)]
pub(crate) enum Endpoint {
    JsonRpc,
    /// What follows the mount point.
    Rest(String),
}

/// In a request's extensions: the A2A call that its body holds.
#[derive(Clone)]
pub(crate) struct A2aCall(pub(crate) Arc<Call>);

fn rooted(path: &str) -> String {
    format!("/{}", path.trim_start_matches('/'))
}

impl Endpoints {
    pub(crate) fn add_json_rpc(&mut self, path: &str) {
        self.json_rpc.push(rooted(path));
    }

    pub(crate) fn add_rest(&mut self, prefix: &str) {
        self.rest.push(rooted(prefix).trim_end_matches('/').to_owned());
    }

    /// A path counts as the client sent it, and as a nested router sees it.
    pub(crate) fn find(&self, head: &Parts) -> Option<Endpoint> {
        let paths = [head.uri.path(), sent_uri(head).path()];
        if self.json_rpc.iter().any(|known| paths.contains(&known.as_str())) {
            return Some(Endpoint::JsonRpc);
        }
        (self.rest.iter())
            .flat_map(|prefix| paths.map(|path| path.strip_prefix(prefix.as_str())))
            .flatten()
            .filter(|route| route.is_empty() || route.starts_with('/'))
            .min_by_key(|route| route.len())
            .map(|route| Endpoint::Rest(route.to_owned()))
    }
}

impl Endpoint {
    /// Reads the call and the bytes that it came in, and notes how to answer.
    pub(crate) async fn read(
        self,
        reader: &Reader,
        head: &mut Parts,
        body: Body,
    ) -> Result<(Call, Bytes), Refusal> {
        let Self::Rest(route) = self else {
            let bytes = reader.read(&head.headers, body).await?;
            reader.admit_tree(json::weight(&bytes), &mut head.extensions)?;
            let call = Call::from_json_rpc(&head.method, &bytes);
            if head.method == Method::POST {
                let frame =
                    call.as_ref().map_or_else(|_| Frame::guess(&bytes), |c| c.frame.clone());
                head.extensions.insert(Framing::A2a(frame));
            }
            check_version(head)?;
            return Ok((call?, bytes));
        };
        let (operation, dialect) = Operation::from_route(&head.method, &route);
        let streams = operation.is_some_and(Operation::streams);
        let frame = Frame { dialect, streams, id: Value::Null };
        head.extensions.insert(Framing::A2a(frame.clone()));
        check_version(head)?;
        let operation = operation.ok_or_else(|| {
            let asked = quoted(&format!("{} {route}", head.method));
            Refusal::new(Code::UnknownOperation, format!("{asked} is not an A2A operation"))
        })?;
        let bytes = reader.read(&head.headers, body).await?;
        reader.admit_tree(json::weight(&bytes), &mut head.extensions)?;
        Ok((Call::from_rest(frame, operation, &bytes)?, bytes))
    }
}

/// A version's third number does not count. The method or route tells which of the two is meant.
fn check_version(head: &Parts) -> Result<(), Refusal> {
    let lines = head.headers.get_all(A2A_VERSION).iter();
    let query = url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
    let in_query = query.filter(|(name, _)| name.eq_ignore_ascii_case(A2A_VERSION.as_str()));
    let mut asked = (lines.map(|line| String::from_utf8_lossy(line.as_bytes())))
        .chain(in_query.map(|(_, version)| version));
    let is_served = |version: &str| {
        let numbers: Vec<_> = version.trim().splitn(3, '.').take(2).collect();
        matches!(numbers[..], [""] | ["0", "3"] | ["1"] | ["1", "0"])
    };
    asked.find(|line| !line.split(',').all(is_served)).map_or(Ok(()), |version| {
        let detail = format!("A2A {} is not served; ask for 1.0 or 0.3", quoted(&version));
        Err(Refusal::new(Code::VersionUnsupported, detail))
    })
}

impl A2aCall {
    /// Makes `call` the request's body, written anew, so the handler reads just what was checked.
    pub(crate) fn hand_on(call: Call, head: &mut Parts, body: &mut Body) -> Self {
        // A reply must be readable to be signed.
        for name in [ACCEPT_ENCODING, CONTENT_DIGEST, CONTENT_LENGTH, TRANSFER_ENCODING] {
            head.headers.remove(name);
        }
        *body = Body::default();
        if head.method == Method::POST {
            let bytes = call.to_body();
            head.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            head.headers.insert(CONTENT_LENGTH, bytes.len().into());
            *body = bytes.into();
        }
        let call = Self(Arc::new(call));
        head.extensions.insert(call.clone());
        call
    }
}
