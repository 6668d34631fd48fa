//! Changes one member of a JSON text, and leaves every other byte as it is.

use std::ops::Range;

use serde::de::{DeserializeOwned, IgnoredAny};

/// The value that starts at `at`, and where it ends.
fn value_at<T: DeserializeOwned>(text: &[u8], at: usize) -> Option<(T, usize)> {
    let mut values = serde_json::Deserializer::from_slice(text.get(at..)?).into_iter();
    Some((values.next()?.ok()?, at + values.byte_offset()))
}

/// The place after `sign`, if only white space stands before it.
fn after(text: &[u8], at: usize, sign: u8) -> Option<usize> {
    Some(text.len() - text.get(at..)?.trim_ascii_start().strip_prefix(&[sign])?.len())
}

fn place_of(object: &[u8], name: &str) -> Option<Range<usize>> {
    let mut at = after(object, 0, b'{')?;
    loop {
        let (key, end) = value_at::<String>(object, at)?;
        let start = after(object, end, b':')?;
        let (_, end) = value_at::<IgnoredAny>(object, start)?;
        if key == name {
            return Some(start..end);
        }
        at = after(object, end, b',')?;
    }
}

/// The text of a member.
pub(crate) fn member<'a>(object: &'a [u8], name: &str) -> Option<&'a [u8]> {
    Some(object[place_of(object, name)?].trim_ascii())
}

/// The object with `value` at `path`. Objects on the way are made. `None` if one is no object.
pub(crate) fn with(object: &[u8], path: &[&str], value: &[u8]) -> Option<Vec<u8>> {
    let Some((name, rest)) = path.split_first() else { return Some(value.to_vec()) };
    if let Some(place) = place_of(object, name) {
        let new = with(&object[place.clone()], rest, value)?;
        return Some([&object[..place.start], &new, &object[place.end..]].concat());
    }
    let (start, members) = object.split_at(after(object, 0, b'{')?);
    let comma = if after(members, 0, b'}').is_some() { "" } else { "," };
    let (name, new) = (super::to_vec(name), with(b"{}", rest, value)?);
    Some([start, &name, b":", &new, comma.as_bytes(), members].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_member_changes() {
        let set = |text: &str, path: &[&str]| {
            with(text.as_bytes(), path, b"7").map(|text| String::from_utf8(text).unwrap())
        };
        let text = r#" { "a": {"id": 1.000000000000000000001}, "id":2}"#;
        assert_eq!(set(text, &["id"]).unwrap(), text.replace(":2}", ":7}"));
        assert_eq!(set(r#"{"a":{ }}"#, &["a", "b", "c"]).unwrap(), r#"{"a":{"b":{"c":7} }}"#);
        assert_eq!(set(r#"{"a":1}"#, &["b"]).unwrap(), r#"{"b":7,"a":1}"#);
        assert_eq!(set(r#"{"a":1}"#, &["a", "b"]), None);
        assert_eq!(member(text.as_bytes(), "id"), Some(&b"2"[..]));
    }
}
