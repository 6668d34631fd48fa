//! The fields in the protobuf of an A2A call over gRPC.

use std::mem::take;

use http::header::CONTENT_LENGTH;
use http::request::Parts;

use super::fields::{Field, Fields, MAX_CONTEXT, TokenIs};
use super::protobuf::{self, rewrite};
use crate::gate::grpc::Method;
use crate::proto::headers::CONTENT_DIGEST;
use crate::{Agent, Body, Code, Refusal};

const MESSAGE_METADATA: u64 = 6;
const STRUCT_ENTRY: u64 = 1;

impl Fields {
    pub(super) async fn from_grpc(
        method: &Method,
        agent: &Agent,
        token_is: TokenIs,
        head: &mut Parts,
        body: &mut Body,
    ) -> Result<Self, Refusal> {
        let mut fields = Fields::default();
        if !method.operation.sends_message() {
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
        let request = rewrite(unframe(&frame)?, method.layout.metadata, &mut sift)?;
        let request = rewrite(&request, method.layout.message, |message| {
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
