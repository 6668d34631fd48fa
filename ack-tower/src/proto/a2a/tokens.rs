//! The tokens of ACK-ID over A2A: handshakes, and signatures on messages and events.

use serde::Serialize;
use serde_json::{Value, json};

use super::{Content, Message};
use crate::proto::freshness::{self, Once, Window};
use crate::proto::json::{self, Edited, Json, Object};
use crate::proto::jwt::{self, Jwt, Kind};
use crate::proto::refusal::{Code, Refusal};
use crate::proto::{Did, Token, random, vc};

/// The member of `metadata` that holds the signature.
pub(crate) const SIG: &str = "sig";
/// The member of `metadata` that marks a message as a quote.
pub(crate) const PAYMENT_STATUS: &str = "ack.payment.status";
pub(crate) const PAYMENT_REQUIRED: &str = "payment-required";
/// The member of `metadata` that holds a receipt.
pub(crate) const PAYMENT_RECEIPT: &str = "ack.payment.receipt";
/// The member of `metadata` that stands for the header `Idempotency-Key`.
pub(crate) const PAYMENT_KEY: &str = "ack.payment.idempotencyKey";

/// What both halves of a handshake say.
pub(crate) fn fresh_claims(window: &Window, recipient: &Did) -> Object {
    json::object([
        ("aud", Some(recipient.as_str().into())),
        ("jti", Some(random::uuid().to_string().into())),
        ("iat", Some(window.now.unix().into())),
        ("exp", Some((window.now + window.lifetime).unix().into())),
    ])
}

/// The token of a handshake: an unsigned message whose one part is `{"jwt": ...}`.
pub(crate) fn handshake_token(message: &Message) -> Option<Token> {
    handshake_text(message).map(Token::new)
}

fn handshake_text(message: &Message) -> Option<&str> {
    match message.parts() {
        [part] if json::member(&message.metadata, SIG).is_none() => match part.content() {
            Content::Data(data) => data["jwt"].as_str(),
            _ => None,
        },
        _ => None,
    }
}

/// The [weight](json::weight) of the token in a message, be it a handshake or a signature.
pub(crate) fn weight(message: &Message) -> usize {
    let sig = || message.metadata.get(SIG)?.as_str();
    handshake_text(message).or_else(sig).map_or(0, jwt::weight)
}

pub(crate) fn with_handshake_token(message: Message, token: &Token) -> Message {
    message.with_data(json!({"jwt": token}))
}

/// Either half of a handshake, with all but its signature checked.
pub(crate) struct Greeting {
    pub(crate) jwt: Jwt,
    pub(crate) once: Once,
    pub(crate) nonce: String,
    pub(crate) credential: Option<Token>,
}

impl Greeting {
    pub(crate) fn read(
        token: Token,
        kind: Kind,
        us: &Did,
        window: &Window,
    ) -> Result<Self, Refusal> {
        let jwt = Jwt::parse(token, kind)?;
        freshness::check_audience(&jwt, us)?;
        let once = window.admit_token(&jwt)?;
        let nonce = (jwt.claims().get("nonce").as_str())
            .filter(|nonce| (1..=256).contains(&nonce.len()))
            .ok_or_else(|| Refusal::proof_invalid("`nonce` must be text of 1 to 256 bytes"))?;
        let credential = vc::unwrap(&jwt.claims().get("vc").to_value());
        Ok(Self { nonce: nonce.to_owned(), once, credential, jwt })
    }
}

/// What a signature says besides what it covers.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Binding<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) aud: Option<&'a Did>,
    pub(crate) jti: String,
    /// The `jti` or `nonce` of the request that is answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) in_reply_to: Option<&'a str>,
    /// The place in a stream.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) seq: Option<u64>,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Covered<'a> {
    Message { message: Edited<'a, ()>, metadata_digest: String },
    Event { event_digest: String },
}

/// The claims that sign `payload`, a message, a task or an update. `kind` is its name in A2A 1.0.
pub(crate) fn covering_claims<'a>(
    (kind, payload): (&str, Json<'a>),
    iss: &'a Did,
    binding: Binding<'a>,
    window: &Window,
) -> impl Serialize + use<'a> {
    #[derive(Serialize)]
    struct Claims<'a> {
        iss: &'a Did,
        iat: u64,
        exp: u64,
        #[serde(flatten)]
        binding: Binding<'a>,
        #[serde(flatten)]
        covered: Covered<'a>,
    }
    let covered = if kind == "message" {
        let is_reply = !matches!(payload.get("role").as_str(), Some("user" | "ROLE_USER"));
        // The SDK strips `contextId` from a message before it compares.
        let is_for_sdk = is_reply && binding.aud.is_none();
        let left_out: &[_] = if is_for_sdk { &["metadata", "contextId"] } else { &["metadata"] };
        let metadata_digest = json::digest_of_object(&metadata(payload));
        Covered::Message { message: payload.without(left_out), metadata_digest }
    } else {
        Covered::Event { event_digest: event_digest(kind, payload) }
    };
    let (iat, exp) = (window.now.unix(), (window.now + window.lifetime).unix());
    Claims { iss, iat, exp, binding, covered }
}

/// `payload` with this signature, in place of any that it had.
pub(crate) fn with_signature(payload: Json<'_>, token: Token) -> impl Serialize {
    payload.with("metadata", payload.get("metadata").with(SIG, token))
}

/// The metadata, less the signature.
pub(crate) fn metadata(payload: Json<'_>) -> Object {
    json::object_of(payload.get("metadata").members().filter(|(name, _)| *name != SIG))
}

fn event_digest(kind: &str, event: Json<'_>) -> String {
    json::digest(&json!([kind, event.without(&["metadata"]), metadata(event)]))
}

/// Whose signatures a reader takes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Recipient<'a> {
    pub(crate) did: &'a Did,
    pub(crate) allows_unaddressed: bool,
    pub(crate) window: Window,
}

/// A `metadata.sig` that matches what it came with. Only its signature is still to be checked.
pub(crate) struct Seal {
    pub(crate) jwt: Jwt,
    pub(crate) once: Once,
    pub(crate) addressed: bool,
}

impl Seal {
    fn read(sig: Option<Value>, kind: Kind, recipient: &Recipient<'_>) -> Result<Self, Refusal> {
        let token = match sig {
            Some(Value::String(token)) => Token::new(token),
            None | Some(Value::Null) => {
                return Err(Refusal::new(Code::ProofMissing, "the message has no `metadata.sig`"));
            }
            Some(_) => return Err(Refusal::unreadable("`metadata.sig` must be a string")),
        };
        let jwt = Jwt::parse(token, kind)?;
        let addressed = freshness::is_addressed(&jwt);
        if addressed {
            freshness::check_audience(&jwt, recipient.did)?;
        } else if !recipient.allows_unaddressed {
            let detail = "the signature has no `aud`, so it would be valid at any agent; the \
                          receiver can accept that with `allow_unaddressed`";
            return Err(Refusal::new(Code::WrongAudience, detail));
        }
        Ok(Self { once: recipient.window.admit_token(&jwt)?, addressed, jwt })
    }

    /// Takes the signature out of `message`, and compares the rest with what was signed.
    pub(crate) fn open_message(
        message: &mut Message,
        recipient: &Recipient<'_>,
    ) -> Result<Self, Refusal> {
        let seal = Self::read(message.metadata.remove(SIG), Kind::Message, recipient)?;
        let mut signed = Message::read(seal.jwt.claims().get("message")).map_err(|refusal| {
            Refusal::proof_invalid(format!("what was signed: {}", refusal.detail()))
        })?;
        if !seal.addressed && signed.role() == super::Role::Agent && signed.context_id.is_none() {
            signed.context_id.clone_from(&message.context_id);
        }
        let metadata_differs =
            (seal.jwt.claims().get("metadataDigest").given()).is_some_and(|digest| {
                digest.as_str() != Some(&json::digest_of_object(&message.metadata))
            });
        match message.difference(&signed).or(metadata_differs.then_some("`metadata`")) {
            None => Ok(seal),
            Some(member) => Err(Refusal::proof_invalid(format!(
                "the message differs from what was signed, in {member}"
            ))),
        }
    }

    /// The same for a task or an update.
    pub(crate) fn open_event(
        kind: &str,
        event: Json<'_>,
        recipient: &Recipient<'_>,
    ) -> Result<Self, Refusal> {
        let seal =
            Self::read(Some(event.get("metadata").get(SIG).to_value()), Kind::Event, recipient)?;
        if seal.jwt.claims().get("eventDigest").as_str() != Some(&event_digest(kind, event)) {
            return Err(Refusal::proof_invalid("the event differs from what was signed"));
        }
        Ok(seal)
    }
}
