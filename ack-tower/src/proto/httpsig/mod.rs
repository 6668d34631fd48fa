//! HTTP message signatures (RFC 9421) and content digests (RFC 9530).

mod base;
pub(crate) mod bot;
pub(crate) mod digest;
mod input;
mod read;
#[cfg(test)]
mod vectors;
mod write;

use std::borrow::Cow;

use http::{HeaderMap, HeaderName};
use sfv::FieldType;

use super::refusal::Refusal;

pub(crate) use base::{RequestView, View};
pub(crate) use read::{HttpSignature, Nonce, is_present};
pub(crate) use write::Unsigned;

/// The lines of a header, joined as RFC 9421 joins them.
fn field<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<Cow<'a, [u8]>> {
    let mut lines = headers.get_all(name).into_iter().map(|line| line.as_bytes().trim_ascii());
    let mut joined = Cow::Borrowed(lines.next()?);
    for line in lines {
        joined.to_mut().extend(b", ".iter().chain(line));
    }
    Some(joined)
}

fn dictionary(headers: &HeaderMap, name: &HeaderName) -> Result<sfv::Dictionary, Refusal> {
    sfv::Parser::new(&field(headers, name).unwrap_or_default())
        .parse()
        .map_err(|error| Refusal::unreadable(format!("`{name}` is not a dictionary: {error}")))
}

/// A structured field in its one strict spelling, or `None` if it is not one.
///
/// The field's type need not be known. An item is spelled as a list of one, and what reads both as a
/// list and as a dictionary says at least as much as a list.
fn strict(value: &[u8]) -> Option<String> {
    let text = match sfv::Parser::new(value).parse::<sfv::List>() {
        Ok(list) => list.serialize(),
        Err(_) => sfv::Parser::new(value).parse::<sfv::Dictionary>().ok()?.serialize(),
    };
    Some(text.unwrap_or_default())
}

fn bare_item(entry: &sfv::ListEntry) -> Option<&sfv::BareItem> {
    match entry {
        sfv::ListEntry::Item(item) => Some(&item.bare_item),
        sfv::ListEntry::InnerList(_) => None,
    }
}
