//! Writes what was read with a change, without copying it first.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::Json;

/// An object without some of its members, and perhaps with one that is new.
pub(crate) struct Edited<'a, T> {
    pub(crate) object: Json<'a>,
    pub(crate) without: &'a [&'a str],
    pub(crate) with: Option<(&'a str, T)>,
}

impl<'a> Json<'a> {
    pub(crate) fn without(self, names: &'a [&'a str]) -> Edited<'a, ()> {
        Edited { object: self, without: names, with: None }
    }

    /// This object with a member set. Any other value counts as an empty object.
    pub(crate) fn with<T>(self, name: &'a str, value: T) -> Edited<'a, T> {
        Edited { object: self, without: &[], with: Some((name, value)) }
    }

    /// This value with `new` in the place of `old`, which is the value itself or lies within its
    /// members.
    pub(crate) fn replacing<T>(self, old: Self, new: &'a T) -> Replaced<'a, T> {
        Replaced { whole: self, old, new }
    }
}

impl<T: Serialize> Serialize for Edited<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let new = self.with.as_ref().map(|(name, _)| *name);
        let mut map = serializer.serialize_map(None)?;
        for (name, value) in self.object.members() {
            if !self.without.contains(&name) && Some(name) != new {
                map.serialize_entry(name, &value)?;
            }
        }
        if let Some((name, value)) = &self.with {
            map.serialize_entry(name, value)?;
        }
        map.end()
    }
}

pub(crate) struct Replaced<'a, T> {
    whole: Json<'a>,
    old: Json<'a>,
    new: &'a T,
}

impl<T: Serialize> Serialize for Replaced<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { whole, old, new } = *self;
        if old.holds(whole) {
            return new.serialize(serializer);
        }
        if !whole.holds(old) {
            return whole.serialize(serializer);
        }
        serializer
            .collect_map(whole.members().map(|(name, value)| (name, value.replacing(old, new))))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::{Tree, parse, to_vec};

    #[test]
    fn only_the_named_place_changes() {
        let tree = Tree::from(&json!({"a": {"x": 1}, "b": {"c": {"x": 1, "y": 2}}, "x": 3}));
        let (root, place) = (tree.root(), tree.root().get("b").get("c"));
        let changed = parse(&to_vec(&root.replacing(place, &place.with("x", 4)))).unwrap();
        assert_eq!(changed, json!({"a": {"x": 1}, "b": {"c": {"x": 4, "y": 2}}, "x": 3}));
        assert_eq!(json!(root.replacing(root, &root.without(&["a", "b"]))), json!({"x": 3}));
    }
}
