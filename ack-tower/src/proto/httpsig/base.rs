//! The signature base: the text that a signature covers.

use std::borrow::Cow;

use http::{HeaderMap, HeaderName, Method, StatusCode, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sfv::{InnerList, Item, ItemSerializer, ListEntry, ListSerializer};

use super::{dictionary, field, strict};
use crate::proto::error::quoted;
use crate::proto::refusal::Refusal;

const MAX_COMPONENTS: usize = 32;
const QUERY_ESCAPES: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'*').remove(b'-').remove(b'.').remove(b'_');

/// A request, with the target that its sender meant.
#[derive(Debug, Clone, Copy)]
pub(crate) struct RequestView<'a> {
    pub(crate) method: &'a Method,
    pub(crate) target_uri: &'a str,
    pub(crate) headers: &'a HeaderMap,
}

/// A request, or a response with the request that it answers.
#[derive(Debug, Clone, Copy)]
pub(crate) struct View<'a> {
    pub(crate) request: RequestView<'a>,
    pub(crate) response: Option<(StatusCode, &'a HeaderMap)>,
}

impl<'a> From<RequestView<'a>> for View<'a> {
    fn from(request: RequestView<'a>) -> Self {
        Self { request, response: None }
    }
}

pub(super) fn name_of(component: &Item) -> &str {
    component.bare_item.as_string().map_or("", |name| name.as_str())
}

pub(super) fn text_parameter<'a>(parameters: &'a sfv::Parameters, name: &str) -> Option<&'a str> {
    Some(parameters.get(name)?.as_string()?.as_str())
}

pub(super) fn has_flag(component: &Item, name: &str) -> bool {
    component.params.get(name).is_some_and(|flag| flag.as_boolean() == Some(true))
}

fn serialize(entry: &ListEntry) -> Option<String> {
    let mut list = ListSerializer::new();
    list.member(entry);
    list.finish()
}

impl<'a> View<'a> {
    /// The headers of the message that is signed.
    pub(super) fn headers(&self) -> &'a HeaderMap {
        self.response.map_or(self.request.headers, |(_, headers)| headers)
    }

    pub(super) fn base(&self, input: &InnerList) -> Result<Vec<u8>, Refusal> {
        if input.items.len() > MAX_COMPONENTS {
            let detail = format!("the signature covers over {MAX_COMPONENTS} components");
            return Err(Refusal::proof_invalid(detail));
        }
        let (mut base, mut text) = (Vec::with_capacity(1024), String::with_capacity(512));
        for (index, component) in input.items.iter().enumerate() {
            let wrong = |why| {
                let name = quoted(name_of(component));
                Refusal::proof_invalid(format!("the signature covers {name}, which {why}"))
            };
            if input.items[..index].contains(component) {
                return Err(wrong("it names twice"));
            }
            let value = self.value(component).map_err(wrong)?;
            ItemSerializer::with_buffer(&mut text, &component.bare_item)
                .parameters(&component.params);
            for piece in [text.as_bytes(), b": ", &value, b"\n"] {
                base.extend_from_slice(piece);
            }
            text.clear();
        }
        let mut list = ListSerializer::with_buffer(&mut text);
        let mut components = list.inner_list();
        components.items(&input.items);
        components.finish().parameters(&input.params);
        base.extend_from_slice(b"\"@signature-params\": ");
        base.extend_from_slice(text.as_bytes());
        Ok(base)
    }

    fn value(&self, component: &Item) -> Result<Cow<'a, [u8]>, &'static str> {
        const ABSENT: &str = "the message does not have";
        let (name, parameters) = (name_of(component), &component.params);
        let (of_request, is_strict) = (has_flag(component, "req"), has_flag(component, "sf"));
        let selector = if name == "@query-param" { "name" } else { "key" };
        let selected = text_parameter(parameters, selector);
        let known = [of_request, is_strict, selected.is_some()];
        if parameters.len() != known.into_iter().filter(|is_there| *is_there).count()
            || (is_strict && name.starts_with('@'))
            || (of_request && self.response.is_none())
            || (selected.is_some() && selector == "key" && name.starts_with('@'))
        {
            return Err("has a parameter that is not supported");
        }
        if name.starts_with('@') {
            let value = match self.response.filter(|_| !of_request) {
                Some((status, _)) => (name == "@status").then(|| status.as_str().to_owned()),
                None => self.request.derived(name, selected),
            };
            return value.map(|value| value.into_bytes().into()).ok_or(ABSENT);
        }
        let headers = if of_request { self.request.headers } else { self.headers() };
        let header = HeaderName::from_lowercase(name.as_bytes())
            .map_err(|_| "is not a header name in lower case")?;
        let value = match selected {
            None if is_strict => {
                let value = field(headers, &header).ok_or(ABSENT)?;
                Some(strict(&value).ok_or("is not a structured field")?.into_bytes().into())
            }
            None => field(headers, &header),
            Some(key) => dictionary(headers, &header)
                .ok()
                .and_then(|members| Some(serialize(members.get(key)?)?.into_bytes().into())),
        };
        value.ok_or(ABSENT)
    }
}

impl RequestView<'_> {
    fn derived(&self, name: &str, parameter: Option<&str>) -> Option<String> {
        match name {
            "@method" => return Some(self.method.to_string()),
            "@target-uri" => return Some(self.target_uri.to_owned()),
            _ => {}
        }
        let uri: Uri = self.target_uri.parse().ok()?;
        let query = uri.query().unwrap_or_default();
        match name {
            "@authority" => Some(uri.authority()?.as_str().to_ascii_lowercase()),
            "@scheme" => Some(uri.scheme_str()?.to_owned()),
            "@request-target" => Some(uri.path_and_query()?.to_string()),
            "@path" => Some(uri.path().to_owned()),
            "@query" => Some(format!("?{query}")),
            "@query-param" => {
                let encode = |text: &str| utf8_percent_encode(text, QUERY_ESCAPES).to_string();
                let mut values = url::form_urlencoded::parse(query.as_bytes())
                    .filter(|(key, _)| Some(encode(key).as_str()) == parameter);
                let (_, value) = values.next()?;
                values.next().is_none().then(|| encode(&value))
            }
            _ => None,
        }
    }
}
