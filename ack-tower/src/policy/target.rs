//! A request's path and query, as a policy sees them.

use percent_encoding::percent_decode_str;
use serde_json::Value;
use serde_json::map::Entry;

use crate::Refusal;
use crate::proto::json::Object;

/// The path without its escapes, as a handler gets it. One that a file server or a proxy could
/// take for another path is refused, since the policy would then judge the wrong resource.
///
/// ```
/// # use ack_tower::policy::plain_path;
/// assert_eq!(plain_path("/a%20b")?, "/a b");
/// assert!(plain_path("/open/../paid").is_err());
/// # Ok::<(), ack_tower::Refusal>(())
/// ```
pub fn plain_path(path: &str) -> Result<String, Refusal> {
    let ambiguous = |what| Refusal::unreadable(format!("the path holds {what}"));
    if path.contains("//") {
        return Err(ambiguous("an empty segment"));
    }
    let decode = |segment| match percent_decode_str(segment).decode_utf8() {
        Err(_) => Err(ambiguous("an escape that is not UTF-8")),
        Ok(text) if text == "." || text == ".." => Err(ambiguous("a `.` or `..` segment")),
        Ok(text) if text.contains(['/', '\\']) => Err(ambiguous("an escaped slash or a backslash")),
        Ok(text) if text.contains(char::is_control) => Err(ambiguous("a control character")),
        Ok(text) => Ok(text),
    };
    Ok(path.split('/').map(decode).collect::<Result<Vec<_>, _>>()?.join("/"))
}

/// The parameters of a query as text. Handlers differ on which of two values wins, so a name that
/// is repeated gets a list of all.
pub(super) fn parameters(query: &str) -> Object {
    let mut parameters = Object::new();
    for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
        match parameters.entry(name) {
            Entry::Vacant(entry) => drop(entry.insert(value.into())),
            Entry::Occupied(mut entry) => match entry.get_mut() {
                Value::Array(values) => values.push(value.into()),
                first => *first = vec![first.take(), value.into()].into(),
            },
        }
    }
    parameters
}
