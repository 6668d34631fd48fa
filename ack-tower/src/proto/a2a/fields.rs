//! Takes the known members out of a protobuf-style JSON object.

use serde_json::Value;

use crate::proto::json::Object;
use crate::proto::refusal::Refusal;

/// An object that is being read. Absent, null and empty are the same, as they are to protobuf.
pub(super) struct Fields(pub(super) Object);

impl Fields {
    pub(super) fn of(value: Value, what: &str) -> Result<Self, Refusal> {
        match value {
            Value::Object(object) => Ok(Self(object)),
            _ => Err(Refusal::unreadable(format!("{what} must be an object"))),
        }
    }

    /// Takes a member that has several spellings, and says which one was used. Servers differ on
    /// which of two wins, so two are refused.
    pub(super) fn take_named(
        &mut self,
        spellings: &[&'static str],
    ) -> Result<Option<(&'static str, Value)>, Refusal> {
        let mut found = None;
        for name in spellings {
            match (self.0.remove(*name), &found) {
                (None | Some(Value::Null), _) => {}
                (Some(value), None) => found = Some((*name, value)),
                (Some(_), Some((first, _))) => {
                    return Err(Refusal::unreadable(format!(
                        "`{first}` and `{name}` are both given"
                    )));
                }
            }
        }
        Ok(found)
    }

    fn take_as<T>(
        &mut self,
        spellings: &[&'static str],
        expected: &str,
        read: impl FnOnce(Value) -> Option<T>,
    ) -> Result<Option<T>, Refusal> {
        let Some((name, value)) = self.take_named(spellings)? else { return Ok(None) };
        let wrong = || Refusal::unreadable(format!("`{name}` must be {expected}"));
        read(value).map(Some).ok_or_else(wrong)
    }

    pub(super) fn text(&mut self, spellings: &[&'static str]) -> Result<Option<String>, Refusal> {
        Ok(self.take_as(spellings, "a string", into_text)?.filter(|text| !text.is_empty()))
    }

    pub(super) fn texts(&mut self, spellings: &[&'static str]) -> Result<Vec<String>, Refusal> {
        let read = |value| match value {
            Value::Array(items) => items.into_iter().map(into_text).collect(),
            _ => None,
        };
        Ok(self.take_as(spellings, "a list of strings", read)?.unwrap_or_default())
    }

    pub(super) fn object(&mut self, name: &'static str) -> Result<Object, Refusal> {
        let read = |value| match value {
            Value::Object(object) => Some(object),
            _ => None,
        };
        Ok(self.take_as(&[name], "an object", read)?.unwrap_or_default())
    }

    /// Refuses whatever has not been taken.
    pub(super) fn finish(self, what: &str) -> Result<(), Refusal> {
        self.0.keys().next().map_or(Ok(()), |name| {
            let name = crate::proto::error::quoted(name);
            Err(Refusal::unreadable(format!("{what} has an unknown member {name}")))
        })
    }
}

pub(super) fn into_text(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        _ => None,
    }
}

/// An object as a member, unless it is empty.
pub(super) fn non_empty(object: &Object) -> Option<Value> {
    (!object.is_empty()).then(|| Value::Object(object.clone()))
}
