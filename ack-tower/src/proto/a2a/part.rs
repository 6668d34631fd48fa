//! The parts of a message.

use bytes::Bytes;
use serde_json::{Map, Value, json};

use super::Dialect;
use super::fields::{Fields, into_text, non_empty};
use crate::proto::encoding::{base64, from_any_base64};
use crate::proto::json::{self, Object};
use crate::proto::refusal::Refusal;

/// What a [`Part`] holds.
///
/// ```
/// # use ack_tower::proto::a2a::{Content, Message};
/// let message = Message::user().with_text("hello");
/// assert!(matches!(message.parts()[0].content(), Content::Text(text) if text == "hello"));
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Content {
    /// Text.
    Text(String),
    /// Structured data.
    Data(Value),
    /// A file's bytes.
    Bytes(Bytes),
    /// A file's URL.
    Url(String),
}

impl Content {
    fn kind(&self) -> &'static str {
        match self {
            Self::Text(_) => "text",
            Self::Data(_) => "data",
            Self::Bytes(_) | Self::Url(_) => "file",
        }
    }

    fn read(name: &str, value: Value) -> Result<Self, Refusal> {
        let wrong = |what| Refusal::unreadable(format!("a part's `{name}` must be {what}"));
        let text = |value| into_text(value).ok_or_else(|| wrong("a string"));
        Ok(match name {
            "data" => Self::Data(value),
            "text" => Self::Text(text(value)?),
            "url" | "uri" | "fileWithUri" | "file_with_uri" => Self::Url(text(value)?),
            _ => Self::Bytes(from_any_base64(&text(value)?).ok_or_else(|| wrong("base64"))?.into()),
        })
    }
}

/// One piece of a [`Message`](super::Message).
///
/// ```
/// # use ack_tower::proto::a2a::{Content, Message, Part};
/// let part = Part::new(Content::Text("# Statement".into())).with_media_type("text/markdown");
/// let message = Message::agent().with_part(part);
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Part {
    content: Content,
    filename: Option<String>,
    media_type: Option<String>,
    metadata: Object,
    /// Members that A2A does not define. They are signed like the rest.
    other: Object,
}

impl Part {
    /// A part with this content.
    pub fn new(content: Content) -> Self {
        let (metadata, other) = Default::default();
        Self { content, filename: None, media_type: None, metadata, other }
    }

    /// Names the file.
    pub fn with_filename(mut self, name: impl Into<String>) -> Self {
        self.filename = Some(name.into()).filter(|name| !name.is_empty());
        self
    }

    /// Sets the media type.
    pub fn with_media_type(mut self, media_type: impl Into<String>) -> Self {
        self.media_type = Some(media_type.into()).filter(|name| !name.is_empty());
        self
    }

    /// Adds to the part's metadata.
    pub fn with_metadata(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.metadata.insert(name.into(), value.into());
        self
    }

    /// What the part holds.
    pub fn content(&self) -> &Content {
        &self.content
    }

    /// The file's name.
    pub fn filename(&self) -> Option<&str> {
        self.filename.as_deref()
    }

    /// The media type.
    pub fn media_type(&self) -> Option<&str> {
        self.media_type.as_deref()
    }

    /// The part's metadata.
    pub fn metadata(&self) -> &Map<String, Value> {
        &self.metadata
    }

    /// Reads a part in any dialect. Only 0.3 over HTTP+JSON wraps data in a second `data`.
    pub(super) fn read(part: Value, data_is_wrapped: bool) -> Result<Self, Refusal> {
        let mut part = Fields::of(part, "a part")?;
        let tag = part.text(&["kind", "type"])?;
        let mut filename = part.text(&["filename"])?;
        let mut media_type = part.text(&["mediaType", "media_type"])?;
        let holds_null = part.0.get("data") == Some(&Value::Null);
        let no_content = || Refusal::unreadable("a part has no text, data or file");
        let content = match part.take_named(&["text", "data", "file", "raw", "url"])? {
            Some(("file", _)) if filename.is_some() || media_type.is_some() => {
                return Err(Refusal::unreadable(
                    "a file is described both in `file` and beside it",
                ));
            }
            Some(("file", file)) => {
                let mut file = Fields::of(file, "`file`")?;
                filename = file.text(&["name"])?;
                media_type = file.text(&["mimeType", "mime_type"])?;
                let (name, value) = file.take_named(FILE_CONTENT)?.ok_or_else(no_content)?;
                file.finish("`file`")?;
                Content::read(name, value)?
            }
            Some(("data", wrapper)) if data_is_wrapped => {
                let mut wrapper = Fields::of(wrapper, "`data`")?;
                let data = wrapper.0.remove("data").unwrap_or_else(|| json!({}));
                wrapper.finish("`data`")?;
                Content::Data(data)
            }
            Some((name, value)) => Content::read(name, value)?,
            None if holds_null => Content::Data(Value::Null),
            None => return Err(no_content()),
        };
        if tag.is_some_and(|tag| !tag.eq_ignore_ascii_case(content.kind())) {
            return Err(Refusal::unreadable("a part's `kind` does not fit its content"));
        }
        let metadata = part.object("metadata")?;
        Ok(Self { content, filename, media_type, metadata, other: part.0 })
    }

    pub(super) fn to_json(&self, dialect: Dialect) -> Value {
        let (mut name, mut media_type) = (self.filename(), self.media_type());
        let is_rest03 = dialect == Dialect::Rest03;
        let (member, value) = match &self.content {
            Content::Text(text) => ("text", text.as_str().into()),
            Content::Data(data) if is_rest03 => ("data", json!({"data": data})),
            Content::Data(data) => ("data", data.clone()),
            Content::Bytes(bytes) => ("raw", base64(bytes).into()),
            Content::Url(url) => ("url", url.as_str().into()),
        };
        let in_file = match (dialect, member) {
            (Dialect::JsonRpc03, "raw") => Some("bytes"),
            (Dialect::JsonRpc03, "url") => Some("uri"),
            (Dialect::Rest03, "raw") => Some("fileWithBytes"),
            (Dialect::Rest03, "url") => Some("fileWithUri"),
            _ => None,
        };
        let (member, value) = match in_file {
            None => (member, value),
            Some(member) => {
                let file = json::object([
                    (member, Some(value)),
                    ("name", name.take().map(Value::from)),
                    ("mimeType", media_type.take().map(Value::from)),
                ]);
                ("file", file.into())
            }
        };
        let mut part = json::object([
            ("kind", (dialect == Dialect::JsonRpc03).then(|| self.content.kind().into())),
            (member, Some(value)),
            ("filename", name.map(Value::from)),
            ("mediaType", media_type.map(Value::from)),
            ("metadata", non_empty(&self.metadata)),
        ]);
        part.extend(self.other.clone());
        part.into()
    }
}

const FILE_CONTENT: &[&str] =
    &["bytes", "uri", "fileWithBytes", "fileWithUri", "file_with_bytes", "file_with_uri"];
