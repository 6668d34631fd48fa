//! Reads JSON, refusing what two readers could take in two ways.
//!
//! A key may stand once. A number is read from its own digits, so that no feature of `serde_json`
//! changes it, and gets one form, so that `3.0` equals `3`. One that a double would round is refused.

use std::cell::{Cell, RefCell};
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::map::Entry;
use serde_json::{Map, Number, Value};

use crate::proto::error::quoted;

/// With `arbitrary_precision` or `raw_value` on, `serde_json` gives keys like this a meaning.
const RESERVED: &str = "$serde_json::private::";

pub(crate) fn parse(text: &[u8]) -> Result<Value, serde_json::Error> {
    let numbers = Numbers { rest: RefCell::new(text), ..Numbers::default() };
    let mut deserializer = serde_json::Deserializer::from_slice(text);
    let value = Strict(&numbers).deserialize(&mut deserializer)?;
    deserializer.end()?;
    Ok(value)
}

/// Finds the digits of the number being visited. The text is only searched when one has a
/// fraction or an exponent or is very large.
#[derive(Default)]
struct Numbers<'a> {
    rest: RefCell<&'a [u8]>,
    integers_passed: Cell<usize>,
    came_as_text: Cell<bool>,
}

impl<'a> Numbers<'a> {
    fn integer(&self, value: impl Into<Value>) -> Value {
        self.integers_passed.set(self.integers_passed.get() + 1);
        value.into()
    }

    fn exact<E: Error>(&self) -> Result<Value, E> {
        let literal = std::iter::from_fn(|| self.next_literal()).nth(self.integers_passed.take());
        literal.and_then(number).map(Value::Number).ok_or_else(|| {
            E::custom("a number has more digits than a double holds; send it as a string")
        })
    }

    fn next_literal(&self) -> Option<&'a str> {
        let text = *self.rest.borrow();
        let (mut start, mut in_string) = (0, false);
        loop {
            match (*text.get(start)?, in_string) {
                (b'\\', true) => start += 1,
                (b'"', _) => in_string = !in_string,
                (b'-' | b'0'..=b'9', false) => break,
                _ => {}
            }
            start += 1;
        }
        let length = text[start..].iter().take_while(|b| b"0123456789+-.eE".contains(b)).count();
        let (literal, rest) = text[start..].split_at(length);
        self.rest.replace(rest);
        std::str::from_utf8(literal).ok()
    }
}

fn significant_digits(literal: &str) -> String {
    let mantissa = literal.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
}

fn integer(digits: &str) -> Option<Number> {
    digits
        .parse::<i64>()
        .map(Number::from)
        .or_else(|_| digits.parse::<u64>().map(Number::from))
        .ok()
}

fn number(literal: &str) -> Option<Number> {
    const EVERY_INTEGER_FITS: f64 = 9_007_199_254_740_992.0;
    let whole = literal.split_once('.').filter(|(_, zeros)| zeros.bytes().all(|b| b == b'0'));
    if let Some(exact) = integer(whole.map_or(literal, |(whole, _)| whole)) {
        return Some(exact);
    }
    let value: f64 = literal.parse().ok().filter(|value: &f64| value.is_finite())?;
    let mut shortest = ryu_js::Buffer::new();
    let shortest = shortest.format_finite(value);
    let digits = significant_digits(literal);
    // Writers that print 17 digits of a fraction mean the nearest double.
    let means_a_double = digits.len() <= 17 && value != 0.0 && value.abs() < EVERY_INTEGER_FITS;
    (means_a_double || digits == significant_digits(shortest))
        .then(|| integer(shortest).or_else(|| Number::from_f64(value)))?
}

#[derive(Clone, Copy)]
struct Strict<'n, 'a>(&'n Numbers<'a>);

impl<'de> DeserializeSeed<'de> for Strict<'_, '_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Strict<'_, '_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(self.0.integer(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(self.0.integer(value))
    }

    fn visit_f64<E: Error>(self, _: f64) -> Result<Value, E> {
        self.0.exact()
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    /// Text from a slice is always borrowed. Owned text is a number under `arbitrary_precision`,
    /// which comes as a map with one reserved key.
    fn visit_string<E: Error>(self, _: String) -> Result<Value, E> {
        self.0.came_as_text.set(true);
        self.0.exact()
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = members.next_key::<String>()? {
            let value = members.next_value_seed(self)?;
            if self.0.came_as_text.take() {
                return Ok(value);
            }
            if key.starts_with(RESERVED) {
                return Err(A::Error::custom(format!("the key {} is reserved", quoted(&key))));
            }
            match object.entry(key) {
                Entry::Vacant(slot) => slot.insert(value),
                Entry::Occupied(slot) => {
                    return Err(A::Error::custom(format!("duplicate key {}", quoted(slot.key()))));
                }
            };
        }
        Ok(Value::Object(object))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Value {
        parse(text.as_bytes()).unwrap()
    }

    #[test]
    fn spellings_of_one_number_are_equal() {
        for (left, right) in [
            ("3", "3.0"),
            ("300", "3e2"),
            ("0", "-0.0"),
            ("0", "-0"),
            ("1e-7", "1e-07"),
            ("0.1", "0.10000000000000001"),
            ("9007199254740992", "9007199254740992.0"),
            ("18014398509481990", "1.801439850948199e+16"),
            ("123456789012345680000", "1.2345678901234568e+20"),
        ] {
            let within = |n| read(&format!(r#"[7,"1.5\"2\\",true,-2,0.5,{{"9":{n}}},false,2.5]"#));
            assert_eq!(within(left), within(right), "{left} {right}");
            assert_eq!((&within(left)[4], &within(left)[7]), (&0.5.into(), &2.5.into()));
        }
    }

    #[test]
    fn different_numbers_differ() {
        assert_ne!(read("3"), read("3.5"));
        assert_ne!(read("9007199254740993"), read("9007199254740992.0"));
    }

    #[test]
    fn what_readers_would_disagree_on_is_refused() {
        for (text, cause) in [
            (r#"{"a":{"b":1,"\u0062":1}}"#, "duplicate key"),
            ("100000000000000000001", "digits"),
            ("1.00000000000000000001", "digits"),
            ("1e-400", "digits"),
            (r#"{"$serde_json::private::Number":"1"}"#, "reserved"),
            (r#"{"$serde_json::private::RawValue":1.5}"#, "reserved"),
            ("{} {}", "trailing"),
            (&"[".repeat(200), "recursion"),
        ] {
            let error = parse(text.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
