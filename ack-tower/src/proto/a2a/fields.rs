//! Takes the known members out of a protobuf-style JSON object.

use crate::proto::error::quoted;
use crate::proto::json::{self, Json, Object};
use crate::proto::refusal::Refusal;

/// An object that is being read. Absent, null and empty are the same, as they are to protobuf.
#[derive(Default)]
pub(super) struct Fields<'a>(Vec<(&'a str, Json<'a>)>);

impl<'a> Fields<'a> {
    pub(super) fn of(object: Json<'a>, what: &str) -> Result<Self, Refusal> {
        if !object.is_object() {
            return Err(Refusal::unreadable(format!("{what} must be an object")));
        }
        let mut members = Vec::with_capacity(8);
        members.extend(object.members());
        Ok(Self(members))
    }

    /// Takes a member that is there, even as null.
    pub(super) fn take(&mut self, name: &str) -> Option<Json<'a>> {
        let place = self.0.iter().position(|(known, _)| *known == name)?;
        Some(self.0.remove(place).1)
    }

    /// Takes a member that has several spellings, and says which one was used. Servers differ on
    /// which of two wins, so two are refused.
    pub(super) fn take_named(
        &mut self,
        spellings: &[&'static str],
    ) -> Result<Option<(&'static str, Json<'a>)>, Refusal> {
        let mut found = None;
        for name in spellings {
            let Some(value) = self.take(name).and_then(Json::given) else { continue };
            if let Some((first, _)) = found.replace((*name, value)) {
                return Err(Refusal::unreadable(format!("`{first}` and `{name}` are both given")));
            }
        }
        Ok(found)
    }

    fn take_as<T>(
        &mut self,
        spellings: &[&'static str],
        expected: &str,
        read: impl FnOnce(Json<'a>) -> Option<T>,
    ) -> Result<Option<T>, Refusal> {
        let Some((name, value)) = self.take_named(spellings)? else { return Ok(None) };
        let wrong = || Refusal::unreadable(format!("`{name}` must be {expected}"));
        read(value).map(Some).ok_or_else(wrong)
    }

    pub(super) fn text(&mut self, spellings: &[&'static str]) -> Result<Option<&'a str>, Refusal> {
        Ok(self.take_as(spellings, "a string", Json::as_str)?.filter(|text| !text.is_empty()))
    }

    pub(super) fn texts(&mut self, spellings: &[&'static str]) -> Result<Vec<String>, Refusal> {
        let read = |list: Json<'_>| {
            list.is_list()
                .then(|| list.items().map(|item| item.as_str().map(Into::into)).collect())?
        };
        Ok(self.take_as(spellings, "a list of strings", read)?.unwrap_or_default())
    }

    pub(super) fn object(&mut self, name: &'static str) -> Result<Object, Refusal> {
        let read = |object: Json<'_>| object.is_object().then(|| object.to_object());
        Ok(self.take_as(&[name], "an object", read)?.unwrap_or_default())
    }

    /// Whatever has not been taken.
    pub(super) fn rest(self) -> Object {
        json::object_of(self.0)
    }

    /// Refuses whatever has not been taken.
    pub(super) fn finish(self, what: &str) -> Result<(), Refusal> {
        self.0.first().map_or(Ok(()), |(name, _)| {
            Err(Refusal::unreadable(format!("{what} has an unknown member {}", quoted(name))))
        })
    }
}
