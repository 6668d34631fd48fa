//! The digest of a JSON value, whatever its spelling.

use serde_json::Value;

use super::Object;
use crate::proto::encoding::{base64url, sha256};

/// SHA-256, in base64url, of the RFC 8785 form, except that 64-bit integers keep all digits.
///
/// The crates for RFC 8785 switch on `serde_json` features for the whole program.
pub(crate) fn digest(value: &Value) -> String {
    let mut text = Vec::with_capacity(256);
    write(value, &mut text);
    base64url(sha256(&text))
}

/// The same for an object.
pub(crate) fn digest_of_object(members: &Object) -> String {
    let mut text = Vec::with_capacity(256);
    write_object(members, &mut text);
    base64url(sha256(&text))
}

fn write_object(members: &Object, out: &mut Vec<u8>) {
    let mut members: Vec<_> = members.iter().collect();
    members.sort_by(|(a, _), (b, _)| a.encode_utf16().cmp(b.encode_utf16()));
    write_each(*b"{}", members, out, |(name, value), out| {
        write_plain(name, out);
        out.push(b':');
        write(value, out);
    });
}

fn write(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Array(items) => write_each(*b"[]", items, out, write),
        Value::Object(members) => write_object(members, out),
        Value::Number(number) if !number.is_i64() && !number.is_u64() => {
            out.extend(ryu_js::Buffer::new().format(number.as_f64().unwrap_or(f64::NAN)).bytes());
        }
        other => write_plain(other, out),
    }
}

fn write_each<T>(
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    write_one: impl Fn(T, &mut Vec<u8>),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write_one(item, out);
    }
    out.push(close);
}

fn write_plain(value: &impl serde::Serialize, out: &mut Vec<u8>) {
    // Writing a scalar to memory cannot fail.
    let _ = serde_json::to_writer(out, value);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn keys_sort_by_utf16_and_numbers_print_as_in_javascript() {
        let value =
            json!({"\u{fb33}": [3.0, 1e21, 1e-7], "😀": "a\n", "1": {"b": null, "a": true}});
        let mut text = Vec::new();
        super::write(&value, &mut text);
        let expected =
            "{\"1\":{\"a\":true,\"b\":null},\"😀\":\"a\\n\",\"\u{fb33}\":[3,1e+21,1e-7]}";
        assert_eq!(String::from_utf8(text).unwrap(), expected);
    }
}
