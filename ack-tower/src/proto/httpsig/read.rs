//! Reads a message's signature, and checks that it covers what identifies a call.

use http::{HeaderMap, HeaderName};

use super::base::{View, name_of, text_parameter};
use super::input::{self, Input};
use super::{bare_item, dictionary, field};
use crate::proto::encoding::sha256;
use crate::proto::freshness::{Once, Window};
use crate::proto::headers::{ACK_CREDENTIAL, SIGNATURE, SIGNATURE_INPUT};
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

/// A signature with its coverage and times checked. Its key and the body's digest are still to be.
pub(crate) struct HttpSignature {
    pub(crate) label: String,
    pub(crate) signer: Did,
    pub(crate) once: Once,
    /// The credential, if one was sent.
    pub(crate) credential: Option<Token>,
    pub(crate) covers_body: bool,
    pub(crate) covers_key: bool,
    input: Input,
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
        let mut required = match view.response {
            Some(_) => vec!["@status"],
            None => vec!["@method", "@target-uri"],
        };
        required.extend(headers.contains_key(ACK_CREDENTIAL).then_some("ack-credential"));
        let lacks = |input: &Input| required.iter().find(|name| !input.covers(name));
        // A gateway may sign by Web Bot Auth before or after the caller whom it serves.
        let input = (Input::all(headers, max_bytes)?.into_iter().filter(Input::names_agent))
            .min_by_key(|input| input.has_bot_tag() && lacks(input).is_some())
            .ok_or_else(|| Refusal::proof_invalid("no signature covers `signature-agent`"))?;
        if let Some(name) = lacks(&input) {
            let hint = if input.has_bot_tag() { "; Web Bot Auth is not enough here" } else { "" };
            let detail = format!("the signature does not cover `{name}`{hint}");
            return Err(Refusal::proof_invalid(detail));
        }
        Self::new(view, input, window, nonce, |input| signer(headers, input))
    }

    /// Reads the signature of `input`, whose coverage has been judged.
    pub(super) fn new(
        view: View<'_>,
        input: Input,
        window: &Window,
        nonce: Nonce,
        signer: impl FnOnce(&Input) -> Result<Did, Refusal>,
    ) -> Result<Self, Refusal> {
        let (headers, parameters) = (view.headers(), &input.list.params);
        let missing =
            |name| Refusal::proof_invalid(format!("the signature has no usable `{name}`"));
        let text = |name| text_parameter(parameters, name).ok_or_else(|| missing(name));
        let time = |name| {
            let seconds = parameters.get(name).and_then(|value| value.as_integer());
            let seconds = seconds.and_then(|seconds| u64::try_from(i64::from(seconds)).ok());
            seconds.map(Timestamp::from_unix).ok_or_else(|| missing(name))
        };
        let created = time("created")?;
        let expires = parameters.contains_key("expires").then(|| time("expires")).transpose()?;
        let end = expires.unwrap_or(Timestamp::MAX).min(created + window.lifetime);
        let once = if nonce == Nonce::Optional && !parameters.contains_key("nonce") {
            window.admit(&hex::encode(sha256(&view.base(&input.list)?)), created, end)?
        } else {
            window.admit(text("nonce")?, created, end)?
        };
        let algorithm = parameters.contains_key("alg").then(|| algorithm(text("alg")?));

        let signatures = dictionary(headers, &SIGNATURE)?;
        let signature = (signatures.get(input.label.as_str()).and_then(bare_item))
            .and_then(|item| item.as_byte_sequence())
            .ok_or_else(|| {
                Refusal::proof_invalid("`Signature` lacks the label of `Signature-Input`")
            })?;
        let covers_body = input.whole_components().any(|name| name == "content-digest");
        Ok(Self {
            base: view.base(&input.list)?,
            signer: signer(&input)?,
            credential: field(headers, &ACK_CREDENTIAL)
                .map(|text| Token::from_header(&text))
                .transpose()?,
            covers_body,
            covers_key: input.covers("idempotency-key"),
            signature: signature.to_vec(),
            keyid: text("keyid")?.to_owned(),
            algorithm: algorithm.transpose()?,
            once,
            label: input.label.clone(),
            input,
        })
    }

    /// Whether a response's signature covers the request's signature with this label, and so its
    /// nonce.
    pub(crate) fn answers(&self, label: &str) -> bool {
        self.input.list.items.iter().any(|component| {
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
        self.input.whole_components().filter_map(|name| name.parse().ok())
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

fn signer(headers: &HeaderMap, input: &Input) -> Result<Did, Refusal> {
    let (text, _) = input::agent(headers, input.agent_keys().next().unwrap_or_default())?;
    let did = if text.starts_with("did:") { text.parse() } else { Did::from_url(&text) };
    did.map_err(|error| Refusal::proof_invalid(format!("`Signature-Agent`: {error}")))
}
