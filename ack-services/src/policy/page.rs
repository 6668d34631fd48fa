//! Lists, newest first, a page at a time.

use ack_axum::proto::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Page {
    pub(super) limit: Option<u16>,
    pub(super) last_key: Option<i64>,
}

impl Page {
    pub(super) fn size(&self) -> usize {
        self.limit.unwrap_or(50).clamp(1, 1000).into()
    }

    /// The rows to ask for: one more than fits, to learn whether another page follows.
    pub(super) fn rows(&self) -> i64 {
        self.size() as i64 + 1
    }

    pub(super) fn before(&self) -> i64 {
        self.last_key.unwrap_or(i64::MAX)
    }

    /// The answer, from numbered rows. A row without an item was filtered out.
    pub(super) fn answer(&self, rows: impl IntoIterator<Item = (i64, Option<Value>)>) -> Value {
        let mut rows: Vec<_> = rows.into_iter().collect();
        let has_more = rows.len() > self.size();
        rows.truncate(self.size());
        let last_key = rows.last().filter(|_| has_more).map(|(number, _)| number.to_string());
        let items: Vec<Value> = rows.into_iter().filter_map(|(_, item)| item).collect();
        json!({"count": items.len(), "items": items, "lastKey": last_key})
    }
}

pub(super) fn time(seconds: i64) -> String {
    Timestamp::from_unix(seconds.unsigned_abs()).to_string()
}
