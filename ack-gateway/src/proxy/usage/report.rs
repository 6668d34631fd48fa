//! Reads counts of units from a header, a trailer or JSON.

use std::collections::BTreeMap;
use std::sync::Arc;

use ack_axum::Meter;
use http::{HeaderMap, HeaderName};
use serde_json::value::RawValue;

use super::openai;
use crate::headers::items;

/// `ACK-Units: 42`, or `ACK-Units: input=10, output=32`.
pub(in crate::proxy) const ACK_UNITS: HeaderName = HeaderName::from_static("ack-units");

pub(in crate::proxy) struct Unit {
    pub(in crate::proxy) name: String,
    /// RFC 6901 pointers. The first that leads to a count is taken.
    pub(in crate::proxy) pointers: Vec<String>,
}

/// Each count is the call's total so far, and replaces an earlier one.
pub(super) struct Report {
    pub(super) meter: Meter,
    units: Arc<[Unit]>,
    is_known: Vec<bool>,
    /// Whether all events so far were errors. `None` before the first.
    has_only_errors: Option<bool>,
}

impl Report {
    pub(super) fn new(meter: Meter, units: Arc<[Unit]>) -> Self {
        Self { meter, is_known: vec![false; units.len()], units, has_only_errors: None }
    }

    pub(super) fn reads_json(&self) -> bool {
        self.units.iter().any(|unit| !unit.pointers.is_empty())
    }

    pub(super) fn is_complete(&self) -> bool {
        !self.is_known.contains(&false)
    }

    pub(super) fn can_cost_more(&self) -> bool {
        self.units.iter().any(|unit| self.meter.left_of(&unit.name).is_ok_and(|left| left > 0))
    }

    /// Takes the counts out of headers or trailers.
    pub(super) fn read_fields(&mut self, fields: &mut HeaderMap) {
        for item in items(fields, ACK_UNITS).map(String::from_utf8_lossy) {
            let (place, count) = match item.rsplit_once('=') {
                Some((name, count)) => {
                    let is_named = |unit: &Unit| unit.name.eq_ignore_ascii_case(name.trim());
                    (self.units.iter().position(is_named), count)
                }
                None => (Some(0), &*item),
            };
            match place.zip(whole_number(count)) {
                Some((place, count)) => self.set(place, count),
                None => {
                    tracing::warn!(?item, "`ACK-Units` is not a whole number of one of the units");
                    self.meter.charge_ceiling();
                }
            }
        }
        fields.remove(ACK_UNITS);
    }

    pub(super) fn read_event(&mut self, data: &[u8]) {
        if self.has_only_errors != Some(false) && !data.is_empty() && data != openai::DONE {
            self.has_only_errors = Some(openai::is_error(data));
        }
        self.read_json(data);
    }

    pub(super) fn read_json(&mut self, json: &[u8]) {
        let Ok(json) = serde_json::from_slice::<&RawValue>(json) else { return };
        let count_at = |pointer: &String| whole_number(follow(json, pointer)?.get());
        for (place, unit) in self.units.clone().iter().enumerate() {
            if let Some(count) = unit.pointers.iter().find_map(count_at) {
                self.set(place, count);
            }
        }
    }

    /// There will be no more counts. Without any, a caller might have found how to suppress them.
    pub(super) fn close(self) {
        if !self.is_known.contains(&true) && self.has_only_errors != Some(true) {
            tracing::warn!("the upstream reported no usage, so the call costs its ceiling");
            self.meter.charge_ceiling();
        }
    }

    fn set(&mut self, place: usize, count: u64) {
        self.is_known[place] = self.meter.set_of(&self.units[place].name, count).is_ok();
    }
}

/// Python writes a whole float as `42.0`.
fn whole_number(text: &str) -> Option<u64> {
    let text = text.trim().trim_matches('"');
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}

/// Like `Value::pointer`, without building a tree of an answer that may be large.
fn follow<'a>(json: &'a RawValue, pointer: &str) -> Option<&'a RawValue> {
    pointer.split('/').skip(1).try_fold(json, |json, step| {
        let step = step.replace("~1", "/").replace("~0", "~");
        match serde_json::from_str::<BTreeMap<String, &RawValue>>(json.get()) {
            Ok(members) => members.get(&step).copied(),
            Err(_) => {
                let items: Vec<&RawValue> = serde_json::from_str(json.get()).ok()?;
                items.get(step.parse::<usize>().ok()?).copied()
            }
        }
    })
}
