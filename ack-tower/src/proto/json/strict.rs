//! Reads JSON, refusing what two readers could take in two ways.
//!
//! A key may stand once. A number is read from its own digits, so that no feature of `serde_json`
//! changes it, and gets one form, so that `3.0` equals `3`. One that a double would round is refused.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Number, Value};

use super::tree::{Json, Node, Tree};
use crate::proto::error::quoted;

/// With `arbitrary_precision` or `raw_value` on, `serde_json` gives keys like this a meaning.
const RESERVED: &str = "$serde_json::private::";

pub(crate) fn parse(text: &[u8]) -> Result<Value, serde_json::Error> {
    Ok(Tree::parse(text)?.root().to_value())
}

impl Tree {
    pub(crate) fn parse(text: &[u8]) -> Result<Self, serde_json::Error> {
        let tree = Self { nodes: Vec::with_capacity(40), texts: String::with_capacity(text.len()) };
        let mut strict = Strict { tree, rest: text, integers_passed: 0, came_as_text: false };
        let text = std::str::from_utf8(text).map_err(serde_json::Error::custom)?;
        let mut deserializer = serde_json::Deserializer::from_str(text);
        (&mut strict).deserialize(&mut deserializer)?;
        deserializer.end()?;
        Ok(strict.tree)
    }
}

struct Strict<'a> {
    tree: Tree,
    /// The text in which to find the digits of the number being visited. It is only searched when
    /// one has a fraction or an exponent or is very large.
    rest: &'a [u8],
    integers_passed: usize,
    came_as_text: bool,
}

impl<'a> Strict<'a> {
    fn push<E>(&mut self, node: Node) -> Result<(), E> {
        self.tree.nodes.push(node);
        Ok(())
    }

    fn integer<E>(&mut self, value: impl Into<Number>) -> Result<(), E> {
        self.integers_passed += 1;
        self.push(Node::Number(value.into()))
    }

    fn exact<E: Error>(&mut self) -> Result<(), E> {
        let passed = std::mem::take(&mut self.integers_passed);
        let literal = std::iter::from_fn(|| self.next_literal()).nth(passed);
        self.push(Node::Number(literal.and_then(number).ok_or_else(|| {
            E::custom("a number has more digits than a double holds; send it as a string")
        })?))
    }

    fn next_literal(&mut self) -> Option<&'a str> {
        let text = self.rest;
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
        self.rest = rest;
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

fn check_keys<E: Error>(object: Json<'_>) -> Result<(), E> {
    let mut keys = Vec::with_capacity(16);
    keys.extend(object.members().map(|(key, _)| (key.len(), key)));
    keys.sort_unstable();
    if let Some((_, key)) = keys.iter().find(|(_, key)| key.starts_with(RESERVED)) {
        return Err(E::custom(format!("the key {} is reserved", quoted(key))));
    }
    match keys.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Err(E::custom(format!("duplicate key {}", quoted(pair[0].1)))),
        None => Ok(()),
    }
}

impl<'de> DeserializeSeed<'de> for &mut Strict<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Strict<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.push(Node::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.push(Node::Bool(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.integer(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.integer(value)
    }

    fn visit_f64<E: Error>(self, _: f64) -> Result<(), E> {
        self.exact()
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        self.tree.push_text(value);
        Ok(())
    }

    /// Text from a slice is never owned. Owned text is a number under `arbitrary_precision`,
    /// which comes as a map with one reserved key.
    fn visit_string<E: Error>(self, _: String) -> Result<(), E> {
        self.came_as_text = true;
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let start = self.tree.open();
        while items.next_element_seed(&mut *self)?.is_some() {}
        self.tree.close(start, Node::List);
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let (start, texts) = (self.tree.open(), self.tree.texts.len());
        while members.next_key_seed(&mut *self)?.is_some() {
            members.next_value_seed(&mut *self)?;
            if std::mem::take(&mut self.came_as_text) {
                self.tree.nodes.truncate(start);
                self.tree.texts.truncate(texts);
                return self.exact();
            }
        }
        self.tree.close(start, Node::Object);
        check_keys(self.tree.at(start))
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
