//! Reads a message's signature, and checks that it covers what identifies a call.

use http::{HeaderMap, HeaderName};
use sfv::{InnerList, Item, ListEntry};

use super::base::{View, has_flag, name_of, text_parameter};
use super::{bare_item, dictionary, field};
use crate::proto::encoding::sha256;
use crate::proto::freshness::{Once, Window};
use crate::proto::headers::{ACK_CREDENTIAL, SIGNATURE, SIGNATURE_AGENT, SIGNATURE_INPUT};
use crate::proto::refusal::{Code, Refusal};
use crate::proto::signed::{KeyHint, Signed};
use crate::proto::{Algorithm, Did, Timestamp, Token};

pub(crate) fn is_present(headers: &HeaderMap) -> bool {
    headers.contains_key(SIGNATURE_INPUT) || headers.contains_key(SIGNATURE)
}

/// Whether a signature must have a `nonce`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Nonce {
    Required,
    /// Without one, it counts once by a digest of what it covers. The signature's own bytes would
    /// not do, since anybody can spell an ECDSA signature in a second way.
    Optional,
}

/// Whether a component stands for all of a header of the signed message.
fn is_all_of_field(component: &Item) -> bool {
    component.params.len() == usize::from(has_flag(component, "sf"))
}

/// A signature with its coverage and times checked. Its key and the body's digest are still to be.
pub(crate) struct HttpSignature {
    pub(crate) label: String,
    pub(crate) signer: Did,
    pub(crate) once: Once,
    /// The credential, if one was sent.
    pub(crate) credential: Option<Token>,
    pub(crate) covers_body: bool,
    pub(crate) covers_key: bool,
    input: InnerList,
    base: Vec<u8>,
    signature: Vec<u8>,
    keyid: String,
    algorithm: Option<Algorithm>,
}

impl HttpSignature {
    /// Reads the first signature that names its agent. Others, such as a proxy's, are left alone.
    pub(crate) fn read(view: View<'_>, window: &Window, max_bytes: usize) -> Result<Self, Refusal> {
        Self::read_with(view, window, max_bytes, Nonce::Required)
    }

    pub(crate) fn read_with(
        view: View<'_>,
        window: &Window,
        max_bytes: usize,
        nonce: Nonce,
    ) -> Result<Self, Refusal> {
        let headers = view.headers();
        if !is_present(headers) {
            return Err(Refusal::new(Code::ProofMissing, "there is no RFC 9421 `Signature`"));
        }
        for name in [SIGNATURE_INPUT, SIGNATURE, SIGNATURE_AGENT, ACK_CREDENTIAL] {
            if headers.get_all(&name).iter().map(|line| line.len()).sum::<usize>() > max_bytes {
                return Err(Refusal::new(
                    Code::TooLarge,
                    format!("`{name}` is over {max_bytes} bytes"),
                ));
            }
        }
        let is_agent = |c: &Item| name_of(c) == "signature-agent" && !c.params.contains_key("req");
        let (label, input, agent) = (dictionary(headers, &SIGNATURE_INPUT)?.into_iter())
            .find_map(|(label, entry)| {
                let ListEntry::InnerList(input) = entry else { return None };
                let agent = input.items.iter().find(|c| is_agent(c))?.clone();
                Some((label.as_str().to_owned(), input, agent))
            })
            .ok_or_else(|| Refusal::proof_invalid("no signature covers `signature-agent`"))?;

        let whole =
            |name: &str| input.items.iter().any(|c| name_of(c) == name && c.params.is_empty());
        let mut required = match view.response {
            Some(_) => vec!["@status"],
            None => vec!["@method", "@target-uri"],
        };
        required.extend(headers.contains_key(ACK_CREDENTIAL).then_some("ack-credential"));
        if let Some(name) = required.into_iter().find(|name| !whole(name)) {
            return Err(Refusal::proof_invalid(format!("the signature does not cover `{name}`")));
        }

        let missing =
            |name| Refusal::proof_invalid(format!("the signature has no usable `{name}`"));
        let text = |name| text_parameter(&input.params, name).ok_or_else(|| missing(name));
        let time = |name| {
            let seconds = input.params.get(name).and_then(|value| value.as_integer());
            let seconds = seconds.and_then(|seconds| u64::try_from(i64::from(seconds)).ok());
            seconds.map(Timestamp::from_unix).ok_or_else(|| missing(name))
        };
        let created = time("created")?;
        let expires = input.params.contains_key("expires").then(|| time("expires")).transpose()?;
        let end = expires.unwrap_or(Timestamp::MAX).min(created + window.lifetime);
        let once = if nonce == Nonce::Optional && !input.params.contains_key("nonce") {
            window.admit(&hex::encode(sha256(&view.base(&input)?)), created, end)?
        } else {
            window.admit(text("nonce")?, created, end)?
        };
        let algorithm = input.params.contains_key("alg").then(|| algorithm(text("alg")?));

        let signatures = dictionary(headers, &SIGNATURE)?;
        let signature = (signatures.get(label.as_str()).and_then(bare_item))
            .and_then(|item| item.as_byte_sequence())
            .ok_or_else(|| {
                Refusal::proof_invalid("`Signature` lacks the label of `Signature-Input`")
            })?;
        Ok(Self {
            base: view.base(&input)?,
            signer: signer(headers, text_parameter(&agent.params, "key").unwrap_or(&label))?,
            credential: field(headers, &ACK_CREDENTIAL)
                .map(|text| Token::from_header(&text))
                .transpose()?,
            covers_body: (input.items.iter())
                .any(|c| name_of(c) == "content-digest" && is_all_of_field(c)),
            covers_key: whole("idempotency-key"),
            signature: signature.to_vec(),
            keyid: text("keyid")?.to_owned(),
            algorithm: algorithm.transpose()?,
            once,
            label,
            input,
        })
    }

    /// Whether a response's signature covers the request's signature with this label, and so its
    /// nonce.
    pub(crate) fn answers(&self, label: &str) -> bool {
        self.input.items.iter().any(|component| {
            name_of(component) == "signature-input"
                && component.params.contains_key("req")
                && text_parameter(&component.params, "key").is_none_or(|key| key == label)
        })
    }

    pub(crate) fn keyid(&self) -> &str {
        &self.keyid
    }

    /// The headers of which all is covered.
    pub(crate) fn fields(&self) -> impl Iterator<Item = HeaderName> {
        let whole = self.input.items.iter().filter(|component| is_all_of_field(component));
        whole.filter_map(|component| name_of(component).parse().ok())
    }

    /// Checks the body against the digest that the signature covers.
    pub(crate) fn check_body(&self, headers: &HeaderMap, body: &[u8]) -> Result<(), Refusal> {
        match (self.covers_body, body.is_empty()) {
            (true, _) => super::digest::check(headers, body),
            (false, true) => Ok(()),
            (false, false) => Err(Refusal::proof_invalid(
                "there is a body, and the signature does not cover `content-digest`",
            )),
        }
    }

    pub(crate) fn signed(&self) -> Signed<'_> {
        Signed {
            message: &self.base,
            signature: &self.signature,
            algorithm: self.algorithm,
            hint: KeyHint::Thumbprint(&self.keyid),
        }
    }
}

fn algorithm(name: &str) -> Result<Algorithm, Refusal> {
    match name {
        "ecdsa-p256-sha256" => Ok(Algorithm::Es256),
        "ecdsa-secp256k1-sha256" | "ecdsa-k256-sha256" => Ok(Algorithm::Es256k),
        other => other.parse().map_err(|_| {
            Refusal::new(
                Code::SignatureInvalid,
                "`alg` is not Ed25519, or ECDSA on secp256k1 or P-256",
            )
        }),
    }
}

/// Reads `Signature-Agent`: a string, or a dictionary with this key or with only one.
fn signer(headers: &HeaderMap, key: &str) -> Result<Did, Refusal> {
    let value = field(headers, &SIGNATURE_AGENT).unwrap_or_default();
    let item = match sfv::Parser::new(&value).parse::<Item>() {
        Ok(item) => Some(item.bare_item),
        Err(_) => dictionary(headers, &SIGNATURE_AGENT).ok().and_then(|members| {
            let only = members.values().next().filter(|_| members.len() == 1);
            bare_item(members.get(key).or(only)?).cloned()
        }),
    };
    let text = item.as_ref().and_then(|item| item.as_string()).map(|text| text.as_str());
    let text = text.ok_or_else(|| {
        Refusal::unreadable("`Signature-Agent` must be a quoted string, or a dictionary of them")
    })?;
    let did = if text.starts_with("did:") { text.parse() } else { Did::from_url(text) };
    did.map_err(|error| Refusal::proof_invalid(format!("`Signature-Agent`: {error}")))
}
