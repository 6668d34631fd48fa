//! A line in a balance's record. A call writes the record twice and adds one line to twenty, so
//! all versions of a record share their lines, and each line is turned into JSON once.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer};

use crate::proto::{StatementLine, json};

#[derive(Debug, Clone)]
pub(super) struct Line(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    line: StatementLine,
    json: OnceLock<Box<[u8]>>,
}

impl Line {
    pub(super) fn new(line: StatementLine) -> Self {
        Self(Arc::new(Shared { line, json: OnceLock::new() }))
    }

    pub(super) fn json(&self) -> &[u8] {
        self.0.json.get_or_init(|| json::to_vec(&self.0.line)[..].into())
    }
}

impl Deref for Line {
    type Target = StatementLine;

    fn deref(&self) -> &StatementLine {
        &self.0.line
    }
}

impl PartialEq for Line {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || **self == **other
    }
}

impl Eq for Line {}

impl<'de> Deserialize<'de> for Line {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        StatementLine::deserialize(deserializer).map(Self::new)
    }
}
