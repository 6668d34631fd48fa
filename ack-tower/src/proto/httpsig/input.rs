//! One member of `Signature-Input`: what a signature covers, and whom it names.

use http::HeaderMap;
use sfv::{InnerList, Item, ListEntry};

use super::base::{has_flag, name_of, text_parameter};
use super::{dictionary, field};
use crate::proto::headers::{ACK_CREDENTIAL, SIGNATURE, SIGNATURE_AGENT, SIGNATURE_INPUT};
use crate::proto::refusal::{Code, Refusal};

/// The `tag` of a request's signature in Web Bot Auth.
pub(super) const BOT_TAG: &str = "web-bot-auth";

pub(super) struct Input {
    pub(super) label: String,
    pub(super) list: InnerList,
}

impl Input {
    /// The inputs of all of a message's signatures.
    pub(super) fn all(headers: &HeaderMap, max_bytes: usize) -> Result<Vec<Self>, Refusal> {
        for name in [SIGNATURE_INPUT, SIGNATURE, SIGNATURE_AGENT, ACK_CREDENTIAL] {
            if headers.get_all(&name).iter().map(|line| line.len()).sum::<usize>() > max_bytes {
                let detail = format!("`{name}` is over {max_bytes} bytes");
                return Err(Refusal::new(Code::TooLarge, detail));
            }
        }
        let members = dictionary(headers, &SIGNATURE_INPUT)?.into_iter();
        let inputs = members.filter_map(|(label, entry)| match entry {
            ListEntry::InnerList(list) => Some(Self { label: label.as_str().to_owned(), list }),
            ListEntry::Item(_) => None,
        });
        Ok(inputs.collect())
    }

    pub(super) fn has_bot_tag(&self) -> bool {
        text_parameter(&self.list.params, "tag") == Some(BOT_TAG)
    }

    /// Whether a component is covered just as it was sent.
    pub(super) fn covers(&self, name: &str) -> bool {
        self.list.items.iter().any(|c| name_of(c) == name && c.params.is_empty())
    }

    /// The components of which all is covered, as sent or as a structured field.
    pub(super) fn whole_components(&self) -> impl Iterator<Item = &str> {
        let is_whole = |c: &&Item| c.params.len() == usize::from(has_flag(c, "sf"));
        self.list.items.iter().filter(is_whole).map(name_of)
    }

    /// The keys under which the covered parts of `Signature-Agent` are looked for.
    pub(super) fn agent_keys(&self) -> impl Iterator<Item = &str> {
        (self.list.items.iter())
            .filter(|c| name_of(c) == "signature-agent" && !c.params.contains_key("req"))
            .map(|c| text_parameter(&c.params, "key").unwrap_or(&self.label))
    }

    pub(super) fn names_agent(&self) -> bool {
        self.agent_keys().next().is_some()
    }
}

/// Reads `Signature-Agent`: a string, or a dictionary with this key or with only one.
pub(super) fn agent(headers: &HeaderMap, key: &str) -> Result<(String, sfv::Parameters), Refusal> {
    let value = field(headers, &SIGNATURE_AGENT).unwrap_or_default();
    let item = sfv::Parser::new(&value).parse::<Item>().ok().or_else(|| {
        let members = dictionary(headers, &SIGNATURE_AGENT).ok()?;
        let only = members.values().next().filter(|_| members.len() == 1);
        let ListEntry::Item(item) = members.get(key).or(only)? else { return None };
        Some(item.clone())
    });
    let named = item.and_then(|it| Some((it.bare_item.as_string()?.as_str().into(), it.params)));
    named.ok_or_else(|| {
        Refusal::unreadable("`Signature-Agent` must be a quoted string, or a dictionary of them")
    })
}
