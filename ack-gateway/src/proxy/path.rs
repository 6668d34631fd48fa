//! Paths and the patterns that match them.
//!
//! Servers disagree on which paths are the same. So a path is read twice: as it was sent, and with
//! every difference removed that some server ignores. Any server's reading lies between the two,
//! so if both pick the same route, the upstream does too.

use ack_axum::{Code, Refusal};
use percent_encoding::percent_decode_str;

/// Where some server takes the rest for parameters or a query.
const CUTS: [char; 3] = [';', '?', '#'];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    AsSent,
    Loose,
}

/// A request's path in both readings.
pub(super) struct Path<'a> {
    as_sent: Vec<&'a str>,
    loose: Vec<String>,
}

impl<'a> Path<'a> {
    /// Refuses a path whose very segments servers would count differently.
    pub(super) fn read(path: &'a str) -> Result<Self, Refusal> {
        let ambiguous = |what| Refusal::new(Code::Unreadable, format!("the path holds {what}"));
        let rest = path.strip_prefix('/').ok_or_else(|| ambiguous("no `/` at its start"))?;
        let plain = ack_axum::policy::plain_path(path)?;
        if percent_decode_str(&plain).ne(plain.bytes()) {
            return Err(ambiguous("an escaped escape"));
        }
        let plain = plain.strip_suffix('/').unwrap_or(&plain);
        if plain.rsplit_once('/').is_some_and(|(folders, _)| folders.contains(CUTS)) {
            return Err(ambiguous("a `;`, `?` or `#` before its last segment"));
        }
        let loose: Vec<_> = plain.split('/').skip(1).map(fold).collect();
        if loose.iter().any(String::is_empty) {
            return Err(ambiguous("a segment that some servers take for `..` or for none"));
        }
        Ok(Self { as_sent: rest.split('/').collect(), loose })
    }
}

/// An unescaped segment without its parameters, its letter case, and what Windows drops at its end.
fn fold(segment: &str) -> String {
    let name = segment.split(CUTS).next().unwrap_or_default();
    name.trim().trim_end_matches(['.', ' ']).to_uppercase().to_lowercase()
}

/// Ordered from the narrowest to the widest.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Segment {
    /// The pattern is over, and so must the path be.
    End,
    Text(String),
    /// `{name}`
    One,
    /// `*`
    Rest,
}

/// Such as `/report`, `/items/{id}` or `/docs/*`. The narrower of two sorts first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Pattern {
    loose: Vec<Segment>,
    as_sent: Vec<Segment>,
}

impl Pattern {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let path = Path::read(text).map_err(|refusal| refusal.detail().to_owned())?;
        if text.contains(CUTS) {
            return Err("a route's path has no query and no `;`".into());
        }
        let mut as_sent = Vec::new();
        for (place, text) in path.as_sent.iter().enumerate() {
            let name = text.strip_prefix('{').and_then(|text| text.strip_suffix('}'));
            as_sent.push(match *text {
                "*" if place + 1 == path.as_sent.len() => Segment::Rest,
                _ if name.is_some_and(is_name) => Segment::One,
                _ if text.contains(['*', '{', '}']) || text.starts_with(':') => {
                    return Err("a path takes `{name}` for one whole segment, and `/*` at its \
                                end for all that follows"
                        .into());
                }
                _ => Segment::Text(escaped(text)),
            });
        }
        let folded = as_sent.iter().zip(path.loose).map(|(segment, loose)| match segment {
            Segment::Text(_) => Segment::Text(loose),
            other => other.clone(),
        });
        let loose = folded.chain([Segment::End]).collect();
        as_sent.push(Segment::End);
        Ok(Self { loose, as_sent })
    }

    pub(super) fn matches(&self, path: &Path<'_>, reading: Reading) -> bool {
        match reading {
            Reading::AsSent => matches(&self.as_sent, path.as_sent.iter().copied()),
            Reading::Loose => matches(&self.loose, path.loose.iter().map(String::as_str)),
        }
    }

    /// Whether some server takes the two for one, though they are written differently.
    pub(super) fn is_respelling_of(&self, other: &Self) -> bool {
        self.loose == other.loose && self.as_sent != other.as_sent
    }
}

fn is_name(text: &str) -> bool {
    text.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
}

/// A segment as clients send it.
fn escaped(text: &str) -> String {
    const SPACE: &percent_encoding::AsciiSet = &percent_encoding::CONTROLS.add(b' ');
    percent_encoding::utf8_percent_encode(text, SPACE).to_string()
}

fn matches<'a>(pattern: &[Segment], mut path: impl Iterator<Item = &'a str>) -> bool {
    for segment in pattern {
        match (segment, path.next()) {
            (Segment::Rest, _) | (Segment::End, None) => return true,
            (Segment::One, Some(found)) if !found.is_empty() => {}
            (Segment::Text(text), Some(found)) if text == found => {}
            _ => break,
        }
    }
    false
}
