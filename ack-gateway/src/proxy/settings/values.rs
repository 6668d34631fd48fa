//! The kinds of value that several keys take.

use std::fmt;
use std::marker::PhantomData;
use std::net::{IpAddr, SocketAddr};

use ack_axum::id::Bots;
use ack_axum::proto::Did;
use ack_axum::{Error, Trust};
use http::Method;
use ipnet::IpNet;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// A string for the common case, or a table with more to say. serde's `untagged` would lose the
/// place and the cause of a mistake in the table.
pub(super) enum TextOr<T> {
    Text(String),
    Table(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for TextOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = TextOr<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or a table")
            }

            fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
                Ok(TextOr::Text(text.trim().to_owned()))
            }

            fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<Self::Value, M::Error> {
                T::deserialize(MapAccessDeserializer::new(map)).map(TextOr::Table)
            }
        }
        deserializer.deserialize_any(Either(PhantomData))
    }
}

/// A list, which need not have its brackets if it is one string.
pub(super) struct OneOrMore<T>(Vec<T>);

impl<T: Clone> OneOrMore<T> {
    pub(super) fn at_least_one(&self) -> Result<Vec<T>, Error> {
        let items = Some(self.0.clone()).filter(|items| !items.is_empty());
        items.ok_or_else(|| Error::invalid("the list is empty; fill it, or leave the key out"))
    }
}

impl OneOrMore<String> {
    pub(super) fn bots(&self) -> Result<Bots, Error> {
        match self.0.as_slice() {
            [word] if word.trim().eq_ignore_ascii_case("any") => Ok(Bots::any()),
            origins => Bots::origins(origins),
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMore<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Items<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or a list of strings")
            }

            fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<Vec<T>, E> {
                T::deserialize(text.into_deserializer()).map(|item| vec![item])
            }

            fn visit_seq<S: SeqAccess<'de>>(self, items: S) -> Result<Vec<T>, S::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items))
            }
        }
        deserializer.deserialize_any(Items(PhantomData)).map(Self)
    }
}

/// A DID, or a URL that stands for its did:web.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Party(pub(super) Did);

impl TryFrom<String> for Party {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        Did::from_input(&text).map(Self)
    }
}

impl AsRef<str> for Party {
    fn as_ref(&self) -> &str {
        self.0.as_str()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TrustTable {
    dids: Option<Vec<Party>>,
    issuers: Option<Vec<Party>>,
    owners: Option<Vec<Party>>,
}

impl TextOr<TrustTable> {
    pub(super) fn trust(&self) -> Result<Trust, Error> {
        match self {
            Self::Text(text) if text.eq_ignore_ascii_case("any") => Ok(Trust::any()),
            Self::Table(TrustTable { dids: Some(dids), issuers: None, owners: None }) => {
                Trust::dids(dids)
            }
            Self::Table(TrustTable { dids: None, issuers: Some(issuers), owners }) => {
                owners.iter().try_fold(Trust::issuers(issuers)?, Trust::owners)
            }
            _ => Err(Error::invalid(
                r#"`trust` is "any", { dids = [...] } or { issuers = [...], owners = [...] }"#,
            )),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Address(pub(super) SocketAddr);

impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let address = text.trim().replace("localhost:", "127.0.0.1:").parse();
        address.map(Self).map_err(|_| r#"an address looks like "0.0.0.0:3000""#)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Network(pub(super) IpNet);

impl TryFrom<String> for Network {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.trim();
        let network = text.parse().ok().or(text.parse::<IpAddr>().ok().map(IpNet::from));
        network.map(Self).ok_or(r#"a proxy looks like "10.0.0.7" or "10.0.0.0/8""#)
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Verb(pub(super) Method);

impl TryFrom<String> for Verb {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let name = text.trim().to_ascii_uppercase();
        let is_word = name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'-');
        match name.parse() {
            Ok(Method::TRACE | Method::CONNECT) => Err("TRACE and CONNECT are never passed on"),
            Ok(method) if is_word && name != "ANY" && name != "ALL" => Ok(Self(method)),
            _ => Err(r#"`methods` looks like ["GET", "POST"]; leave it out for all of them"#),
        }
    }
}
