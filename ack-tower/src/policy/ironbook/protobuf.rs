//! Just enough of protobuf's wire format to edit one map and leave every other byte as it came.
//! Generated types would drop the fields that a later A2A adds.

use serde_json::{Number, Value};

use crate::Refusal;
use crate::proto::json::{self, Object};

const MAX_DEPTH: u8 = 64;
const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const DELIMITED: u64 = 2;
const FIXED_32: u64 = 5;

fn malformed(why: &str) -> Refusal {
    Refusal::unreadable(format!("the gRPC message is not usable protobuf: {why}"))
}

/// One field of a message.
struct Record<'a> {
    number: u64,
    wire_type: u64,
    payload: &'a [u8],
}

fn take<'a>(rest: &mut &'a [u8], length: u64) -> Result<&'a [u8], Refusal> {
    let taken = usize::try_from(length).ok().and_then(|length| rest.split_off(..length));
    taken.ok_or_else(|| malformed("it breaks off"))
}

fn take_varint<'a>(rest: &mut &'a [u8], max_bytes: usize) -> Result<&'a [u8], Refusal> {
    let last = rest.iter().take(max_bytes).position(|byte| *byte < 0x80);
    take(rest, last.ok_or_else(|| malformed("a number does not end"))? as u64 + 1)
}

/// A tag or a length. Readers differ on one that is over 32 bits.
fn take_small(rest: &mut &[u8]) -> Result<u64, Refusal> {
    let bytes = take_varint(rest, 5)?.iter().rev();
    let value = bytes.fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f));
    u32::try_from(value).map(u64::from).map_err(|_| malformed("a tag or a length is too large"))
}

fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn take_record<'a>(rest: &mut &'a [u8]) -> Result<Record<'a>, Refusal> {
    let tag = take_small(rest)?;
    let payload = match tag & 7 {
        VARINT => take_varint(rest, 10)?,
        FIXED_64 => take(rest, 8)?,
        DELIMITED => take_small(rest).and_then(|length| take(rest, length))?,
        FIXED_32 => take(rest, 4)?,
        _ => return Err(malformed("a field has an unknown wire type")),
    };
    Ok(Record { number: tag >> 3, wire_type: tag & 7, payload })
}

/// Copies `message`, with each embedded message in the field `number` put through `edit`, which
/// drops it with `None`.
pub(crate) fn rewrite(
    mut message: &[u8],
    number: u64,
    mut edit: impl FnMut(&[u8]) -> Result<Option<Vec<u8>>, Refusal>,
) -> Result<Vec<u8>, Refusal> {
    let mut out = Vec::with_capacity(message.len());
    while !message.is_empty() {
        let before = message;
        let record = take_record(&mut message)?;
        if (record.number, record.wire_type) != (number, DELIMITED) {
            out.extend(&before[..before.len() - message.len()]);
        } else if let Some(edited) = edit(record.payload)? {
            put_varint(&mut out, number << 3 | DELIMITED);
            put_varint(&mut out, edited.len() as u64);
            out.extend(edited);
        }
    }
    Ok(out)
}

fn text(bytes: &[u8]) -> Result<&str, Refusal> {
    std::str::from_utf8(bytes).map_err(|_| malformed("a string is not UTF-8"))
}

/// The key, and the encoded value, of one entry of a `google.protobuf.Struct`.
pub(crate) fn entry(mut entry: &[u8]) -> Result<(&str, &[u8]), Refusal> {
    let (mut key, mut value) = (None, None);
    while !entry.is_empty() {
        match take_record(&mut entry)? {
            Record { number: 1, wire_type: DELIMITED, payload } if key.is_none() => {
                key = Some(text(payload)?);
            }
            Record { number: 2, wire_type: DELIMITED, payload } if value.is_none() => {
                value = Some(payload);
            }
            _ => return Err(malformed("a map entry is not one key and one value")),
        }
    }
    Ok((key.unwrap_or_default(), value.unwrap_or_default()))
}

/// A `google.protobuf.Value` as JSON.
pub(crate) fn value(encoded: &[u8]) -> Result<Value, Refusal> {
    nested_value(encoded, 0)
}

fn nested_value(mut encoded: &[u8], depth: u8) -> Result<Value, Refusal> {
    if encoded.is_empty() {
        return Ok(Value::Null);
    } else if depth == MAX_DEPTH {
        return Err(malformed("a value is nested too deeply"));
    }
    let Record { number, wire_type, payload } = take_record(&mut encoded)?;
    Ok(match (number, wire_type, encoded.is_empty()) {
        (1, VARINT, true) => Value::Null,
        (2, FIXED_64, true) => {
            double(payload).ok_or_else(|| malformed("a number is not finite"))?
        }
        (3, DELIMITED, true) => text(payload)?.into(),
        (4, VARINT, true) if matches!(payload, [0 | 1]) => (payload == [1]).into(),
        (5, DELIMITED, true) => {
            let mut members = Object::new();
            each_item(payload, |item| {
                let (key, value) = entry(item)?;
                let earlier = members.insert(key.to_owned(), nested_value(value, depth + 1)?);
                earlier.map_or(Ok(()), |_| Err(malformed("a key stands twice")))
            })?;
            members.into()
        }
        (6, DELIMITED, true) => {
            let mut items = Vec::new();
            each_item(payload, |item| nested_value(item, depth + 1).map(|item| items.push(item)))?;
            items.into()
        }
        _ => return Err(malformed("a value is not of one known kind")),
    })
}

/// Visits the entries of a `Struct`, or the values of a `ListValue`.
fn each_item(
    mut items: &[u8],
    mut visit: impl FnMut(&[u8]) -> Result<(), Refusal>,
) -> Result<(), Refusal> {
    while !items.is_empty() {
        match take_record(&mut items)? {
            Record { number: 1, wire_type: DELIMITED, payload } => visit(payload)?,
            _ => return Err(malformed("a list or a map has an unknown field")),
        }
    }
    Ok(())
}

/// Goes by way of text, so that a number gets the same form as it does in JSON: 15, and not 15.0.
fn double(bytes: &[u8]) -> Option<Value> {
    let number = Number::from_f64(f64::from_le_bytes(bytes.try_into().ok()?))?;
    json::parse(number.to_string().as_bytes()).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            cases: 4096,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_bytes_are_refused_or_copied_as_they_came(
            bytes in prop::collection::vec(prop_oneof![0..4u8, 0..56u8, any::<u8>()], 0..12),
        ) {
            let copy = rewrite(&bytes, u64::MAX, |_| Ok(None));
            prop_assert!(copy.is_ok() || value(&bytes).is_err());
            prop_assert!(copy.ok().is_none_or(|copy| copy == bytes));
        }
    }

    #[test]
    fn values_that_readers_differ_on_are_refused() {
        let wrap = |tag: u8, inner: &[u8]| {
            let mut out = vec![tag];
            put_varint(&mut out, inner.len() as u64);
            [&out, inner].concat()
        };
        let deep = (0..100).fold(Vec::new(), |inner, _| wrap(0x32, &wrap(0x0a, &inner)));
        for (encoded, cause) in [
            (deep, "too deeply"),
            ([&[0x11], &f64::NAN.to_le_bytes()[..]].concat(), "not finite"),
            (b"\x20\x01\x20\x00".to_vec(), "one known kind"),
            (wrap(0x2a, b"\x0a\x03\x0a\x01a\x0a\x03\x0a\x01a"), "twice"),
            (wrap(0x2a, b"\x0a\x06\x0a\x01a\x0a\x01b"), "one key"),
            (b"\x1a\x01\xff".to_vec(), "UTF-8"),
            (b"\x9a\x80\x80\x80\x10\x00".to_vec(), "too large"),
        ] {
            let refusal = value(&encoded).unwrap_err();
            assert!(refusal.detail().contains(cause), "{refusal}");
        }
    }
}
