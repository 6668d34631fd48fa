//! Writes messages and their parts in a dialect.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{Content, Dialect, Message, Part, Role};
use crate::proto::encoding::base64;
use crate::proto::json::{self, Named, Object};

/// A value, and the dialect to write it in.
pub(crate) struct Written<'a, T: ?Sized>(pub(crate) &'a T, pub(crate) Dialect);

impl Message {
    /// Writes the message in a dialect.
    pub fn to_json(&self, dialect: Dialect) -> Value {
        json!(Written(self, dialect))
    }

    /// The parts in one fixed dialect, for a digest.
    pub(crate) fn neutral_parts(&self) -> Value {
        json!(Written(self.parts(), Dialect::JsonRpc1))
    }
}

/// Writes a member, if it has a value.
fn put<M: SerializeMap>(
    map: &mut M,
    name: &str,
    value: Option<impl Serialize>,
) -> Result<(), M::Error> {
    value.map_or(Ok(()), |value| map.serialize_entry(name, &value))
}

/// Writes what messages and parts both end with.
fn finish<M: SerializeMap>(
    mut map: M,
    metadata: &Object,
    other: &Object,
) -> Result<M::Ok, M::Error> {
    put(&mut map, "metadata", Some(metadata).filter(|metadata| !metadata.is_empty()))?;
    other.iter().try_for_each(|(name, value)| map.serialize_entry(name, value))?;
    map.end()
}

impl Serialize for Written<'_, Message> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(message, dialect) = *self;
        let is_tagged = dialect == Dialect::JsonRpc03;
        let role = match (message.role(), is_tagged) {
            (Role::User, true) => "user",
            (Role::Agent, true) => "agent",
            (Role::User, false) => "ROLE_USER",
            (Role::Agent, false) => "ROLE_AGENT",
        };
        let parts = if dialect == Dialect::Rest03 { "content" } else { "parts" };
        let list = |items| Some(items).filter(|items: &&[String]| !items.is_empty());
        let mut map = serializer.serialize_map(None)?;
        put(&mut map, "kind", is_tagged.then_some("message"))?;
        map.serialize_entry("messageId", message.id())?;
        map.serialize_entry("role", role)?;
        map.serialize_entry(parts, &Written(message.parts(), dialect))?;
        put(&mut map, "contextId", message.context_id())?;
        put(&mut map, "taskId", message.task_id())?;
        put(&mut map, "extensions", list(message.extensions()))?;
        put(&mut map, "referenceTaskIds", list(message.reference_task_ids()))?;
        finish(map, message.metadata(), &message.other)
    }
}

impl Serialize for Written<'_, [Part]> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(|part| Written(part, self.1)))
    }
}

impl Serialize for Written<'_, Part> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(part, dialect) = *self;
        let (mut name, mut media_type) = (part.filename(), part.media_type());
        let mut map = serializer.serialize_map(None)?;
        put(&mut map, "kind", (dialect == Dialect::JsonRpc03).then(|| part.content().kind()))?;
        // The member's name in 0.3 over JSON-RPC, in 0.3 over HTTP+JSON, and in 1.0.
        let mut file = |[json_rpc, rest, flat]: [&str; 3], value: &str| {
            let member = match dialect {
                Dialect::JsonRpc03 => json_rpc,
                Dialect::Rest03 => rest,
                _ => return map.serialize_entry(flat, value),
            };
            let file =
                [(member, Some(value)), ("name", name.take()), ("mimeType", media_type.take())];
            let file = file.map(|(name, value)| (name, value.map(Into::into)));
            map.serialize_entry("file", &json::object(file))
        };
        match part.content() {
            Content::Bytes(bytes) => file(["bytes", "fileWithBytes", "raw"], &base64(bytes)),
            Content::Url(url) => file(["uri", "fileWithUri", "url"], url),
            Content::Text(text) => map.serialize_entry("text", text),
            Content::Data(data) if dialect == Dialect::Rest03 => {
                map.serialize_entry("data", &Named(Some("data"), data))
            }
            Content::Data(data) => map.serialize_entry("data", data),
        }?;
        put(&mut map, "filename", name)?;
        put(&mut map, "mediaType", media_type)?;
        finish(map, part.metadata(), &part.other)
    }
}
