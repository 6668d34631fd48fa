//! The parts of a message.

use bytes::Bytes;
use serde_json::{Map, Value, json};

use super::fields::Fields;
use crate::proto::encoding::from_any_base64;
use crate::proto::json::{Json, Object};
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
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Text(_) => "text",
            Self::Data(_) => "data",
            Self::Bytes(_) | Self::Url(_) => "file",
        }
    }

    fn read(name: &str, value: Json<'_>) -> Result<Self, Refusal> {
        let wrong = |what| Refusal::unreadable(format!("a part's `{name}` must be {what}"));
        let text = || value.as_str().ok_or_else(|| wrong("a string"));
        Ok(match name {
            "data" => Self::Data(value.to_value()),
            "text" => Self::Text(text()?.into()),
            "url" | "uri" | "fileWithUri" | "file_with_uri" => Self::Url(text()?.into()),
            _ => Self::Bytes(from_any_base64(text()?).ok_or_else(|| wrong("base64"))?.into()),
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
    pub(super) other: Object,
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

    /// The format of the content, such as `text/markdown`, if the sender named it.
    pub fn media_type(&self) -> Option<&str> {
        self.media_type.as_deref()
    }

    /// The part's metadata.
    pub fn metadata(&self) -> &Map<String, Value> {
        &self.metadata
    }

    /// Reads a part in any dialect. Only 0.3 over HTTP+JSON wraps data in a second `data`.
    pub(super) fn read(part: Json<'_>, data_is_wrapped: bool) -> Result<Self, Refusal> {
        let holds_null = part.find("data").is_some_and(Json::is_null);
        let mut part = Fields::of(part, "a part")?;
        let tag = part.text(&["kind", "type"])?;
        let mut filename = part.text(&["filename"])?;
        let mut media_type = part.text(&["mediaType", "media_type"])?;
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
                let data = wrapper.take("data").map_or_else(|| json!({}), Json::to_value);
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
        let [filename, media_type] = [filename, media_type].map(|text| text.map(Into::into));
        Ok(Self { content, filename, media_type, metadata, other: part.rest() })
    }
}

const FILE_CONTENT: &[&str] =
    &["bytes", "uri", "fileWithBytes", "fileWithUri", "file_with_bytes", "file_with_uri"];
