//! JSON that means the same to every reader.

mod canonical;
mod edit;
pub(crate) mod splice;
mod strict;
mod tree;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

pub(crate) use canonical::{digest, digest_of_object};
pub(crate) use edit::Edited;
pub(crate) use strict::parse;
pub(crate) use tree::{Json, Tree};

pub(crate) type Object = Map<String, Value>;

/// A member that is there and not null.
pub(crate) fn member<'a>(object: &'a Object, name: &str) -> Option<&'a Value> {
    object.get(name).filter(|value| !value.is_null())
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

/// An object of members that were read.
pub(crate) fn object_of<'a>(members: impl IntoIterator<Item = (&'a str, Json<'a>)>) -> Object {
    let mut object = Object::new();
    object.extend(members.into_iter().map(|(name, value)| (name.to_owned(), value.to_value())));
    object
}

/// A value as the one member of an object, or by itself if it has no name.
pub(crate) struct Named<T>(pub(crate) Option<&'static str>, pub(crate) T);

impl<T: Serialize> Serialize for Named<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self(Some(name), value) => serializer.collect_map([(name, value)]),
            Self(None, value) => value.serialize(serializer),
        }
    }
}

/// About how many bytes this text takes as a [`Tree`] and a `Value`, beyond its strings. It can be
/// a hundred times the text, since even a small object takes a whole node of a map.
pub(crate) fn weight(text: &[u8]) -> usize {
    let (mut rest, mut weight) = (text, 0usize);
    while let Some(byte) = rest.split_off_first() {
        match byte {
            b'"' => rest = after_string(rest),
            b'{' => weight = weight.saturating_add(640),
            b'[' => weight = weight.saturating_add(144),
            b',' | b':' => weight = weight.saturating_add(80),
            _ => {}
        }
    }
    weight
}

/// What follows the string that `text` is the inside of.
fn after_string(mut text: &[u8]) -> &[u8] {
    while let Some(at) = memchr::memchr2(b'"', b'\\', text) {
        if text[at] == b'"' {
            return &text[at + 1..];
        }
        text = text.get(at + 2..).unwrap_or_default();
    }
    &[]
}

/// Writes a value. This cannot fail, since all that is written has only text for keys.
pub(crate) fn to_vec(value: &impl Serialize) -> Vec<u8> {
    // Most of what is written holds a token, and would outgrow a smaller start several times.
    let mut text = Vec::with_capacity(1024);
    let _ = serde_json::to_writer(&mut text, value);
    text
}
