//! One model of an A2A message for every dialect.

use std::fmt;

use serde_json::{Map, Value};

use super::fields::Fields;
use super::{Content, Part};
use crate::proto::json::{Json, Object, Tree};
use crate::proto::random;
use crate::proto::refusal::Refusal;

/// Who speaks.
///
/// ```
/// # use ack_tower::proto::a2a::{Message, Role};
/// assert_eq!(Message::user().reply().role(), Role::Agent);
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// The caller.
    User,
    /// The server.
    Agent,
}

/// An A2A message, whichever dialect it came in.
///
/// ```
/// # use ack_tower::proto::a2a::{Dialect, Message};
/// let message = Message::user().with_text("What is my balance?");
/// let json = message.to_json(Dialect::JsonRpc1);
/// assert_eq!(json["role"], "ROLE_USER");
/// assert_eq!(Message::from_json(json)?, message);
/// # Ok::<(), ack_tower::Refusal>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Message {
    id: String,
    role: Role,
    parts: Vec<Part>,
    pub(crate) context_id: Option<String>,
    task_id: Option<String>,
    extensions: Vec<String>,
    reference_task_ids: Vec<String>,
    pub(crate) metadata: Object,
    /// Members that A2A does not define. They are signed like the rest.
    pub(super) other: Object,
}

impl Message {
    /// An empty message from a caller, with a fresh id.
    pub fn user() -> Self {
        Self {
            id: random::uuid().to_string(),
            role: Role::User,
            parts: Vec::new(),
            context_id: None,
            task_id: None,
            extensions: Vec::new(),
            reference_task_ids: Vec::new(),
            metadata: Object::new(),
            other: Object::new(),
        }
    }

    /// An empty message from a server, with a fresh id.
    pub fn agent() -> Self {
        Self { role: Role::Agent, ..Self::user() }
    }

    /// An empty message from a server, in this message's conversation.
    pub fn reply(&self) -> Self {
        Self { context_id: self.context_id.clone(), ..Self::agent() }
    }

    /// Adds a part.
    pub fn with_part(mut self, part: Part) -> Self {
        self.parts.push(part);
        self
    }

    /// Adds a text part.
    pub fn with_text(self, text: impl Into<String>) -> Self {
        self.with_part(Part::new(Content::Text(text.into())))
    }

    /// Adds a data part.
    pub fn with_data(self, data: Value) -> Self {
        self.with_part(Part::new(Content::Data(data)))
    }

    /// Places the message in a conversation.
    pub fn with_context_id(mut self, id: impl Into<String>) -> Self {
        self.context_id = Some(id.into()).filter(|id| !id.is_empty());
        self
    }

    /// Places the message in a task.
    pub fn with_task_id(mut self, id: impl Into<String>) -> Self {
        self.task_id = Some(id.into()).filter(|id| !id.is_empty());
        self
    }

    /// Adds to the metadata.
    pub fn with_metadata(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.metadata.insert(name.into(), value.into());
        self
    }

    /// The `messageId`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Who speaks.
    pub fn role(&self) -> Role {
        self.role
    }

    /// The texts, data and files that make up the message, in order.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// The text parts, one to a line.
    pub fn text(&self) -> String {
        let texts = self.parts.iter().filter_map(|part| match part.content() {
            Content::Text(text) => Some(text.as_str()),
            _ => None,
        });
        texts.collect::<Vec<_>>().join("\n")
    }

    /// The first data part.
    pub fn data(&self) -> Option<&Value> {
        self.parts.iter().find_map(|part| match part.content() {
            Content::Data(data) => Some(data),
            _ => None,
        })
    }

    /// The id of the conversation that the message belongs to, if it names one.
    pub fn context_id(&self) -> Option<&str> {
        self.context_id.as_deref()
    }

    /// The id of the task that the message belongs to, if it names one.
    pub fn task_id(&self) -> Option<&str> {
        self.task_id.as_deref()
    }

    /// The URIs of the extensions that the message uses.
    pub fn extensions(&self) -> &[String] {
        &self.extensions
    }

    /// Other tasks that the message refers to.
    pub fn reference_task_ids(&self) -> &[String] {
        &self.reference_task_ids
    }

    /// What the sender has added beside the parts, such as the fields of an extension.
    pub fn metadata(&self) -> &Map<String, Value> {
        &self.metadata
    }

    /// Reads a message in any dialect.
    pub fn from_json(json: Value) -> Result<Self, Refusal> {
        Self::read(Tree::from(&json).root())
    }

    pub(crate) fn read(json: Json<'_>) -> Result<Self, Refusal> {
        let mut message = Fields::of(json, "the message")?;
        if message.text(&["kind"])?.is_some_and(|kind| !kind.eq_ignore_ascii_case("message")) {
            return Err(Refusal::unreadable("the message's `kind` is not `message`"));
        }
        let role = message.take_named(&["role"])?.map(|(_, role)| role).unwrap_or_default();
        let role = match (role.as_str().map(str::to_ascii_lowercase).as_deref(), role.as_u64()) {
            (Some("user" | "role_user"), _) | (_, Some(1)) => Role::User,
            (Some("agent" | "role_agent"), _) | (_, Some(2)) => Role::Agent,
            _ => return Err(Refusal::unreadable("the message's `role` is not user or agent")),
        };
        let parts = match message.take_named(&["parts", "content"])? {
            None => Vec::new(),
            Some((name, parts)) if parts.is_list() => (parts.items())
                .map(|part| Part::read(part, name == "content"))
                .collect::<Result<_, _>>()?,
            Some((name, _)) => return Err(Refusal::unreadable(format!("`{name}` must be a list"))),
        };
        Ok(Self {
            id: (message.text(&["messageId", "message_id"])?)
                .ok_or_else(|| Refusal::unreadable("the message has no `messageId`"))?
                .into(),
            role,
            parts,
            context_id: message.text(&["contextId", "context_id"])?.map(Into::into),
            task_id: message.text(&["taskId", "task_id"])?.map(Into::into),
            extensions: message.texts(&["extensions"])?,
            reference_task_ids: message.texts(&["referenceTaskIds", "reference_task_ids"])?,
            metadata: message.object("metadata")?,
            other: message.rest(),
        })
    }

    /// The first member, metadata aside, in which two messages differ.
    pub(crate) fn difference(&self, other: &Self) -> Option<&'static str> {
        let Self { id, role, parts, context_id, task_id, extensions, reference_task_ids, .. } =
            other;
        [
            (self.id != *id, "`messageId`"),
            (self.role != *role, "`role`"),
            (self.parts != *parts, "`parts`"),
            (self.context_id != *context_id, "`contextId`"),
            (self.task_id != *task_id, "`taskId`"),
            (self.extensions != *extensions, "`extensions`"),
            (self.reference_task_ids != *reference_task_ids, "`referenceTaskIds`"),
            (self.other != other.other, "a member that A2A does not define"),
        ]
        .into_iter()
        .find_map(|(differs, name)| differs.then_some(name))
    }
}

/// Parts and metadata can hold tokens, so they are left out.
impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Message")
            .field("id", &self.id)
            .field("role", &self.role)
            .field("parts", &self.parts.len())
            .field("context_id", &self.context_id)
            .field("task_id", &self.task_id)
            .finish_non_exhaustive()
    }
}
