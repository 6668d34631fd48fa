//! The charge and the balance that each metered answer tells.

use std::fmt;
use std::str::FromStr;

use http::{HeaderMap, HeaderValue};
use sfv::{Dictionary, DictionarySerializer, KeyRef, ListEntry, StringRef};

use super::sum::Sum;
use crate::proto::Money;
use crate::proto::error::Error;
use crate::proto::headers::ACK_BALANCE;

/// What starts the line of an event stream that holds a standing. It is a comment, which readers of
/// events pass over.
const COMMENT: &str = ": ack-balance ";

/// What a call was charged, and where the balance stands after it: the `ACK-Balance` header.
///
/// ```
/// # use ack_tower::proto::Standing;
/// let standing: Standing =
///     r#"name="default", currency="USD", call="7", charge="0.002", balance="0.098", reserved="0""#.parse()?;
/// assert_eq!(standing.charge().map(|charge| charge.to_string()).as_deref(), Some("0.002 USD"));
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Standing {
    pub(crate) name: String,
    pub(crate) zero: Money,
    pub(crate) call: Option<String>,
    pub(crate) charge: Option<Sum>,
    pub(crate) balance: Sum,
    pub(crate) reserved: Sum,
}

impl Standing {
    /// The standing in a response's headers or trailers, if there is one.
    pub fn from_headers(headers: &HeaderMap) -> Result<Option<Self>, Error> {
        let read = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).parse();
        headers.get(ACK_BALANCE).map(read).transpose()
    }

    /// The standing in one line of an event stream, if the line is the comment that holds it.
    pub fn from_comment(line: &str) -> Result<Option<Self>, Error> {
        line.trim_end().strip_prefix(COMMENT).map(str::parse).transpose()
    }

    /// Which of the caller's balances with this seller it is. The usual one is `default`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Names the call in the statement and in the seller's books. `None` if no call was made.
    pub fn call(&self) -> Option<&str> {
        self.call.as_deref()
    }

    /// What the call cost. `None` if that is not known yet, as at the start of a stream.
    pub fn charge(&self) -> Option<Money> {
        self.charge.map(|charge| charge.as_money(&self.zero))
    }

    /// The caller's money, with what is [`reserved`](Self::reserved).
    pub fn balance(&self) -> Money {
        self.balance.as_money(&self.zero)
    }

    /// What calls that are still running hold of the balance.
    pub fn reserved(&self) -> Money {
        self.reserved.as_money(&self.zero)
    }

    /// What is free for another call.
    pub fn available(&self) -> Money {
        self.balance.saturating_sub(self.reserved).as_money(&self.zero)
    }

    pub(crate) fn add_to(&self, headers: &mut HeaderMap) {
        if let Ok(value) = self.to_string().try_into() {
            headers.insert(ACK_BALANCE, value);
        }
    }

    /// As the last block of an event stream.
    pub(crate) fn to_comment(&self) -> String {
        format!("{COMMENT}{self}\n\n")
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let members = [
            ("name", Some(self.name.clone())),
            ("currency", Some(self.zero.currency().to_owned())),
            ("call", self.call.clone()),
            ("charge", self.charge.map(|charge| charge.to_string())),
            ("balance", Some(self.balance.to_string())),
            ("reserved", Some(self.reserved.to_string())),
        ];
        let mut dictionary = DictionarySerializer::new();
        for (name, text) in &members {
            if let Some(Ok(text)) = text.as_deref().map(StringRef::from_str) {
                dictionary.bare_item(KeyRef::constant(name), text);
            }
        }
        f.write_str(&dictionary.finish().unwrap_or_default())
    }
}

impl FromStr for Standing {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let wrong = |why: String| Error::invalid(format!("`{ACK_BALANCE}` {why}"));
        let members: Dictionary = (sfv::Parser::new(text).parse())
            .map_err(|error| wrong(format!("is not a dictionary: {error}")))?;
        let optional = |name: &str| {
            let text = members.get(name).map(|member| match member {
                ListEntry::Item(item) => item.bare_item.as_string().map(StringRef::as_str),
                ListEntry::InnerList(_) => None,
            });
            let no_string = || wrong(format!("has a `{name}` that is not a string"));
            text.map(|text| text.ok_or_else(no_string)).transpose()
        };
        let required = |name| optional(name)?.ok_or_else(|| wrong(format!("has no `{name}`")));
        Ok(Self {
            name: required("name")?.to_owned(),
            zero: Money::zero(required("currency")?)?,
            call: optional("call")?.map(str::to_owned),
            charge: optional("charge")?.map(str::parse).transpose()?,
            balance: required("balance")?.parse()?,
            reserved: required("reserved")?.parse()?,
        })
    }
}
