//! The tokens of ACK-ID over A2A: handshakes, and signatures on messages and events.

use serde_json::{Value, json};

use super::{Content, Message};
use crate::proto::freshness::{self, Once, Window};
use crate::proto::json::{self, Object};
use crate::proto::jwt::{Jwt, Kind};
use crate::proto::refusal::{Code, Refusal};
use crate::proto::{Did, Token, random, vc};

/// The member of `metadata` that holds the signature.
pub(crate) const SIG: &str = "sig";
/// The member of `metadata` that marks a message as a quote.
pub(crate) const PAYMENT_STATUS: &str = "ack.payment.status";
pub(crate) const PAYMENT_REQUIRED: &str = "payment-required";
/// The member of `metadata` that holds a receipt.
pub(crate) const PAYMENT_RECEIPT: &str = "ack.payment.receipt";

/// What every short-lived token says.
pub(crate) fn fresh_claims(window: &Window, recipient: Option<&Did>) -> Object {
    json::object([
        ("aud", recipient.map(|did| did.as_str().into())),
        ("jti", Some(random::uuid().to_string().into())),
        ("iat", Some(window.now.unix().into())),
        ("exp", Some((window.now + window.lifetime).unix().into())),
    ])
}

/// The token of a handshake: an unsigned message whose one part is `{"jwt": ...}`.
pub(crate) fn handshake_token(message: &Message) -> Option<Token> {
    match message.parts() {
        [part] if json::member(&message.metadata, SIG).is_none() => match part.content() {
            Content::Data(data) => data["jwt"].as_str().map(Token::new),
            _ => None,
        },
        _ => None,
    }
}

/// The [weight](json::weight) of the token in a message, be it a handshake or a signature.
pub(crate) fn weight(message: &Message) -> usize {
    let sig = || message.metadata.get(SIG)?.as_str().map(Token::new);
    handshake_token(message).or_else(sig).map_or(0, |token| token.weight())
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
        let nonce = (jwt.claims.get("nonce").and_then(Value::as_str))
            .filter(|nonce| (1..=256).contains(&nonce.len()))
            .ok_or_else(|| Refusal::proof_invalid("`nonce` must be text of 1 to 256 bytes"))?;
        let credential = jwt.claims.get("vc").and_then(vc::unwrap);
        Ok(Self { nonce: nonce.to_owned(), once, credential, jwt })
    }
}

/// The claims that sign `payload`, which is a message unless `kind` says otherwise. Any old
/// signature is taken out of it.
pub(crate) fn covering_claims(kind: &str, payload: &mut Object, addressed: bool) -> Object {
    let metadata = take_metadata(payload);
    let claims = if kind == "message" {
        let mut message = payload.clone();
        if !addressed
            && message.get("role").is_some_and(|role| role != "user" && role != "ROLE_USER")
        {
            // The SDK strips this from a message before it compares.
            message.remove("contextId");
        }
        let digest = json::digest_of_object(&metadata);
        json::object([("message", Some(message.into())), ("metadataDigest", Some(digest.into()))])
    } else {
        json::object([("eventDigest", Some(event_digest(kind, payload, &metadata).into()))])
    };
    payload.insert("metadata".into(), metadata.into());
    claims
}

/// Takes out the metadata, less the signature.
fn take_metadata(payload: &mut Object) -> Object {
    let Some(Value::Object(mut metadata)) = payload.remove("metadata") else {
        return Object::new();
    };
    metadata.remove(SIG);
    metadata
}

fn event_digest(kind: &str, event: &Object, metadata: &Object) -> String {
    json::digest(&json!([kind, event, metadata]))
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
        let mut seal = Self::read(message.metadata.remove(SIG), Kind::Message, recipient)?;
        let mut signed = Message::from_json(seal.jwt.claims.remove("message").unwrap_or_default())
            .map_err(|refusal| {
                Refusal::proof_invalid(format!("what was signed: {}", refusal.detail()))
            })?;
        if !seal.addressed && signed.role() == super::Role::Agent && signed.context_id.is_none() {
            signed.context_id.clone_from(&message.context_id);
        }
        let metadata_differs = json::member(&seal.jwt.claims, "metadataDigest")
            .is_some_and(|digest| *digest != json::digest_of_object(&message.metadata));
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
        event: &mut Object,
        recipient: &Recipient<'_>,
    ) -> Result<Self, Refusal> {
        let sig = event.get("metadata").and_then(|metadata| metadata.get(SIG)).cloned();
        let seal = Self::read(sig, Kind::Event, recipient)?;
        let metadata = take_metadata(event);
        let digest = event_digest(kind, event, &metadata);
        event.insert("metadata".into(), metadata.into());
        if seal.jwt.claims.get("eventDigest").is_none_or(|signed| *signed != digest) {
            return Err(Refusal::proof_invalid("the event differs from what was signed"));
        }
        Ok(seal)
    }
}
