//! JSON that means the same to every reader.

mod canonical;
mod strict;

use serde_json::{Map, Value};

use super::refusal::Refusal;

pub(crate) use canonical::{digest, digest_of_object};
pub(crate) use strict::parse;

pub(crate) type Object = Map<String, Value>;

/// A member that is there and not null.
pub(crate) fn member<'a>(object: &'a Object, name: &str) -> Option<&'a Value> {
    object.get(name).filter(|value| !value.is_null())
}

/// A member that is text, if it is there.
pub(crate) fn text<'a>(object: &'a Object, name: &str) -> Result<Option<&'a str>, Refusal> {
    let wrong = || Refusal::unreadable(format!("`{name}` must be a string"));
    member(object, name).map(|value| value.as_str().ok_or_else(wrong)).transpose()
}

/// A member that must be text, and not empty.
pub(crate) fn required_text<'a>(object: &'a Object, name: &str) -> Result<&'a str, Refusal> {
    let missing = || Refusal::unreadable(format!("`{name}` is missing or empty"));
    text(object, name)?.filter(|text| !text.is_empty()).ok_or_else(missing)
}

/// The items of a list, or a single value that stands for a list of one.
pub(crate) fn one_or_many(value: Option<&Value>) -> &[Value] {
    match value {
        None | Some(Value::Null) => &[],
        Some(Value::Array(items)) => items,
        Some(one) => std::slice::from_ref(one),
    }
}

/// An object of those members that have a value.
pub(crate) fn object<const N: usize>(members: [(&str, Option<Value>); N]) -> Object {
    // Collecting would sort them in a list first.
    let mut object = Object::new();
    object.extend(members.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
    object
}

/// About how many bytes the tree of this text takes beyond the text itself. It can be a hundred
/// times the text, since even a small object takes a whole node.
pub(crate) fn weight(text: &[u8]) -> usize {
    let (mut bytes, mut in_string, mut weight) = (text.iter(), false, 0usize);
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'\\', true) => drop(bytes.next()),
            (b'"', _) => in_string = !in_string,
            (b'{', false) => weight = weight.saturating_add(640),
            (b'[', false) => weight = weight.saturating_add(144),
            (b',' | b':', false) => weight = weight.saturating_add(64),
            _ => {}
        }
    }
    weight
}

/// Writes a value. This cannot fail, since a `Value` has only text for keys.
pub(crate) fn to_vec(value: &Value) -> Vec<u8> {
    // Most of what is written holds a token, and would outgrow a smaller start several times.
    let mut text = Vec::with_capacity(2048);
    let _ = serde_json::to_writer(&mut text, value);
    text
}
