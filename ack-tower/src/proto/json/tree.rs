//! JSON that has been read, as one list of nodes and one string.
//!
//! A `Value` allocates for every key, string and object. For a token or a message, of which a
//! check looks at each member once, that costs half as much as the signature.

use std::ops::Range;

use serde::{Serialize, Serializer};
use serde_json::{Number, Value};

use super::Object;
use crate::proto::refusal::Refusal;

/// The values in the order in which they were written. A key is a text before its value.
#[derive(Clone, Default)]
pub(crate) struct Tree {
    pub(super) nodes: Vec<Node>,
    pub(super) texts: String,
}

#[derive(Clone)]
pub(super) enum Node {
    Null,
    Bool(bool),
    Number(Number),
    /// Its place in [`Tree::texts`].
    Text(Range<usize>),
    /// With the number of nodes that it takes, its own included.
    List(usize),
    Object(usize),
}

impl Tree {
    pub(crate) fn root(&self) -> Json<'_> {
        self.at(0)
    }

    /// The last value, which starts at this node.
    pub(super) fn at(&self, start: usize) -> Json<'_> {
        Json { nodes: self.nodes.get(start..).unwrap_or_default(), texts: &self.texts }
    }

    pub(super) fn push_text(&mut self, text: &str) {
        let start = self.texts.len();
        self.texts.push_str(text);
        self.nodes.push(Node::Text(start..self.texts.len()));
    }

    /// Starts a list or an object, and yields its place for [`Self::close`].
    pub(super) fn open(&mut self) -> usize {
        self.nodes.push(Node::Null);
        self.nodes.len() - 1
    }

    pub(super) fn close(&mut self, start: usize, kind: fn(usize) -> Node) {
        self.nodes[start] = kind(self.nodes.len() - start);
    }

    fn push(&mut self, value: &Value) {
        match value {
            Value::Null => self.nodes.push(Node::Null),
            Value::Bool(value) => self.nodes.push(Node::Bool(*value)),
            Value::Number(number) => self.nodes.push(Node::Number(number.clone())),
            Value::String(text) => self.push_text(text),
            Value::Array(items) => {
                let start = self.open();
                items.iter().for_each(|item| self.push(item));
                self.close(start, Node::List);
            }
            Value::Object(members) => {
                let start = self.open();
                for (name, value) in members {
                    self.push_text(name);
                    self.push(value);
                }
                self.close(start, Node::Object);
            }
        }
    }
}

impl From<&Value> for Tree {
    fn from(value: &Value) -> Self {
        let mut tree = Self::default();
        tree.push(value);
        tree
    }
}

/// One value of a [`Tree`]. The default is null.
#[derive(Clone, Copy, Default)]
pub(crate) struct Json<'a> {
    nodes: &'a [Node],
    texts: &'a str,
}

impl<'a> Json<'a> {
    pub(crate) fn is_null(self) -> bool {
        matches!(self.nodes, [] | [Node::Null])
    }

    pub(crate) fn is_object(self) -> bool {
        matches!(self.nodes, [Node::Object(_), ..])
    }

    pub(crate) fn is_list(self) -> bool {
        matches!(self.nodes, [Node::List(_), ..])
    }

    /// `None` for null.
    pub(crate) fn given(self) -> Option<Self> {
        (!self.is_null()).then_some(self)
    }

    pub(crate) fn as_str(self) -> Option<&'a str> {
        let [Node::Text(place)] = self.nodes else { return None };
        self.texts.get(place.clone())
    }

    pub(crate) fn as_number(self) -> Option<&'a Number> {
        let [Node::Number(number)] = self.nodes else { return None };
        Some(number)
    }

    pub(crate) fn as_u64(self) -> Option<u64> {
        self.as_number()?.as_u64()
    }

    /// Whether this very value is `other`, or holds it.
    pub(super) fn holds(self, other: Self) -> bool {
        self.nodes.as_ptr_range().contains(&other.nodes.as_ptr())
    }

    fn children(self) -> impl Iterator<Item = Self> {
        let mut rest = self.nodes.get(1..).unwrap_or_default();
        std::iter::from_fn(move || {
            let size = match rest.first()? {
                Node::List(size) | Node::Object(size) => *size,
                _ => 1,
            };
            Some(Self { nodes: rest.split_off(..size)?, ..self })
        })
    }

    /// The members of an object. Any other value has none.
    pub(crate) fn members(self) -> impl Iterator<Item = (&'a str, Self)> {
        let mut children = if self.is_object() { self } else { Self::default() }.children();
        std::iter::from_fn(move || Some((children.next()?.as_str()?, children.next()?)))
    }

    /// The items of a list, or a single value that stands for a list of one.
    pub(crate) fn items(self) -> impl Iterator<Item = Self> {
        let (one, list) =
            if self.is_list() { (None, self) } else { (self.given(), Self::default()) };
        one.into_iter().chain(list.children())
    }

    /// Whether this text is among the [items](Self::items).
    pub(crate) fn lists(self, text: &str) -> bool {
        self.items().any(|item| item.as_str() == Some(text))
    }

    /// A member that is there, even as null. Each search passes over the members once.
    pub(crate) fn find(self, name: &str) -> Option<Self> {
        self.members().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    /// A member, or null.
    pub(crate) fn get(self, name: &str) -> Self {
        self.find(name).unwrap_or_default()
    }

    /// A member that is text, if it is there.
    pub(crate) fn text(self, name: &str) -> Result<Option<&'a str>, Refusal> {
        let wrong = || Refusal::unreadable(format!("`{name}` must be a string"));
        self.get(name).given().map(|value| value.as_str().ok_or_else(wrong)).transpose()
    }

    /// A member that must be text, and not empty.
    pub(crate) fn required_text(self, name: &str) -> Result<&'a str, Refusal> {
        let missing = || Refusal::unreadable(format!("`{name}` is missing or empty"));
        self.text(name)?.filter(|text| !text.is_empty()).ok_or_else(missing)
    }

    pub(crate) fn to_value(self) -> Value {
        match self.nodes.first() {
            None | Some(Node::Null) => Value::Null,
            Some(Node::Bool(value)) => (*value).into(),
            Some(Node::Number(number)) => number.clone().into(),
            Some(Node::Text(_)) => self.as_str().into(),
            Some(Node::List(_)) => {
                let mut items = Vec::with_capacity(self.children().count());
                items.extend(self.children().map(Self::to_value));
                items.into()
            }
            Some(Node::Object(_)) => self.to_object().into(),
        }
    }

    /// The [members](Self::members).
    pub(crate) fn to_object(self) -> Object {
        super::object_of(self.members())
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.nodes.first() {
            None | Some(Node::Null) => serializer.serialize_unit(),
            Some(Node::Bool(value)) => serializer.serialize_bool(*value),
            Some(Node::Number(number)) => number.serialize(serializer),
            Some(Node::Text(_)) => self.as_str().serialize(serializer),
            Some(Node::List(_)) => serializer.collect_seq(self.children()),
            Some(Node::Object(_)) => serializer.collect_map(self.members()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_tree_says_what_its_value_says() {
        let value = json!({"a": [1, {"b": [], "c": {}}, "d", null], "b": {"é": 0.5}, "n": null});
        let text = value.to_string();
        for tree in [Tree::from(&value), Tree::parse(text.as_bytes()).unwrap()] {
            let root = tree.root();
            assert_eq!((root.to_value(), json!(root)), (value.clone(), value.clone()));
            assert_eq!(root.get("b").to_value(), value["b"]);
            assert!(root.find("n").is_some() && root.find("c").is_none());
            assert!(root.get("a").lists("d") && root.get("a").get("d").is_null());
            let counts = ["a", "b", "n"].map(|name| root.get(name).items().count());
            assert_eq!(counts, [4, 1, 0]);
        }
    }
}
