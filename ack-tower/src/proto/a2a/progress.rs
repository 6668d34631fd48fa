//! The events of a task that lasts as long as its stream.

use serde_json::Value;

use super::call::Frame;
use super::{Dialect, Message};
use crate::proto::{json, random};

pub(crate) struct Progress {
    frame: Frame,
    task_id: String,
    context_id: String,
}

impl Progress {
    /// The task that `asked` names, or a new one.
    pub(crate) fn new(frame: &Frame, asked: &Message) -> Self {
        let or_new = |id: Option<&str>| id.map_or_else(|| random::uuid().to_string(), Into::into);
        let (task_id, context_id) = (or_new(asked.task_id()), or_new(asked.context_id()));
        Self { frame: frame.clone(), task_id, context_id }
    }

    pub(crate) fn started(&self) -> Vec<u8> {
        let task = json::object([
            ("kind", self.tag("task")),
            ("id", Some(self.task_id.as_str().into())),
            ("contextId", Some(self.context_id.as_str().into())),
            ("status", Some(self.status("working", None))),
        ]);
        self.frame.wrap("task", task)
    }

    pub(crate) fn said(&self, message: Message) -> Vec<u8> {
        let message = message.with_task_id(&self.task_id).with_context_id(&self.context_id);
        self.update(self.status("working", Some(&message)), false)
    }

    pub(crate) fn completed(&self) -> Vec<u8> {
        self.update(self.status("completed", None), true)
    }

    fn update(&self, status: Value, is_final: bool) -> Vec<u8> {
        let has_final = matches!(self.frame.dialect, Dialect::JsonRpc03 | Dialect::Rest03);
        let update = json::object([
            ("kind", self.tag("status-update")),
            ("taskId", Some(self.task_id.as_str().into())),
            ("contextId", Some(self.context_id.as_str().into())),
            ("status", Some(status)),
            ("final", has_final.then(|| is_final.into())),
        ]);
        self.frame.wrap("statusUpdate", update)
    }

    fn status(&self, state: &str, message: Option<&Message>) -> Value {
        let state = match self.frame.dialect {
            Dialect::JsonRpc03 => state.to_owned(),
            _ => format!("TASK_STATE_{}", state.to_ascii_uppercase()),
        };
        let message = message.map(|message| message.to_json(self.frame.dialect));
        json::object([("state", Some(state.into())), ("message", message)]).into()
    }

    fn tag(&self, kind: &str) -> Option<Value> {
        (self.frame.dialect == Dialect::JsonRpc03).then(|| kind.into())
    }
}
