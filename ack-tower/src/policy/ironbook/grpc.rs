//! A2A over gRPC: which operation a path names, and the fields in a request's protobuf.

use std::mem::take;

use http::header::CONTENT_LENGTH;
use http::request::Parts;

use super::fields::{Field, Fields, MAX_CONTEXT, TokenIs};
use super::protobuf::{self, rewrite};
use crate::proto::a2a::Dialect;
use crate::proto::a2a::operation::Operation;
use crate::proto::error::quoted;
use crate::proto::headers::CONTENT_DIGEST;
use crate::{Agent, Body, Code, Refusal};

/// The field numbers of a `SendMessageRequest`.
#[derive(Clone, Copy)]
struct Layout {
    message: u64,
    metadata: u64,
}

/// A2A 0.3, and 1.0.
const SERVICES: [(&str, Layout); 2] = [
    ("/a2a.v1.A2AService/", Layout { message: 1, metadata: 3 }),
    ("/lf.a2a.v1.A2AService/", Layout { message: 2, metadata: 4 }),
];
const MESSAGE_METADATA: u64 = 6;
const STRUCT_ENTRY: u64 = 1;

pub(in crate::policy) struct Method {
    pub(in crate::policy) operation: Operation,
    layout: Layout,
}

impl Method {
    /// `None` for a path outside A2A's services.
    pub(in crate::policy) fn at(path: &str) -> Option<Result<Self, Refusal>> {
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

    pub(super) async fn read(
        &self,
        agent: &Agent,
        token_is: TokenIs,
        head: &mut Parts,
        body: &mut Body,
    ) -> Result<Fields, Refusal> {
        let mut fields = Fields::default();
        if !self.operation.sends_message() {
            return Ok(fields);
        }
        let frame = agent.reader().read(&head.headers, take(body)).await?;
        let mut sift = |metadata: &[u8]| {
            let kept = rewrite(metadata, STRUCT_ENTRY, |entry| {
                let (key, value) = protobuf::entry(entry)?;
                let field = Field::named(key);
                // Decoded, a value can take a hundred times its size.
                if field.is_some() && value.len() > MAX_CONTEXT {
                    let detail =
                        format!("an Iron Book field is over {MAX_CONTEXT} bytes of protobuf");
                    return Err(Refusal::new(Code::TooLarge, detail));
                }
                field.map_or(Ok(()), |field| fields.add(field, &protobuf::value(value)?))?;
                Ok((field != Some(Field::AuthToken)).then(|| entry.to_vec()))
            });
            kept.map(Some)
        };
        let request = rewrite(unframe(&frame)?, self.layout.metadata, &mut sift)?;
        let request = rewrite(&request, self.layout.message, |message| {
            rewrite(message, MESSAGE_METADATA, &mut sift).map(Some)
        })?;
        *body = match token_is {
            TokenIs::Left => frame.into(),
            TokenIs::Removed => {
                head.headers.remove(CONTENT_LENGTH);
                head.headers.remove(CONTENT_DIGEST);
                // It has only become shorter, so its length still fits.
                [&[0][..], &(request.len() as u32).to_be_bytes(), &request].concat().into()
            }
        };
        Ok(fields)
    }
}

fn unframe(frame: &[u8]) -> Result<&[u8], Refusal> {
    match frame.split_first_chunk() {
        Some((&[0, a, b, c, d], rest))
            if u32::from_be_bytes([a, b, c, d]) as usize == rest.len() =>
        {
            Ok(rest)
        }
        Some(([1, ..], _)) => Err(Refusal::unreadable("the gRPC message must not be compressed")),
        _ => Err(Refusal::unreadable("the body must be one gRPC message")),
    }
}
