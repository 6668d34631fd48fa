//! The first check: a proof's signature, its claims, and whether its signer is trusted.

use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::request::Parts;

use super::request_signature::{NonceRule, RequestSignature};
use super::session::Session;
use super::{Bots, Strangers, Trust, VerifiedPeer};
use crate::agent::blame_url;
use crate::body::has_type;
use crate::gate::Framing;
use crate::gate::endpoint::{A2aCall, Endpoint, Endpoints};
use crate::proto::a2a::call::Call;
use crate::proto::a2a::tokens::{self, Greeting, Recipient, SIG, Seal};
use crate::proto::a2a::{Message, Role};
use crate::proto::freshness::Once;
use crate::proto::headers::SIGNATURE_AGENT;
use crate::proto::httpsig::{self, HttpSignature, RequestView};
use crate::proto::jwt::{Jwt, Kind};
use crate::proto::{Token, json};
use crate::{Agent, Body, Code, Refusal};

#[derive(Debug, Clone)]
pub(super) struct Prover {
    pub(super) agent: Agent,
    pub(super) trust: Arc<Trust>,
    pub(super) endpoints: Endpoints,
    pub(super) is_optional: bool,
    pub(super) allows_unaddressed: bool,
    pub(super) allows_grpc: bool,
    pub(super) signs_responses: bool,
    pub(super) bots: Option<Bots>,
    nonces: NonceRule,
}

/// A caller whose proofs hold, and may yet be replays.
#[derive(Clone)]
pub(super) struct Proved {
    pub(super) agent: Agent,
    /// It must not reach the request's extensions before the other checks have passed.
    pub(super) peer: VerifiedPeer,
    pub(super) in_head: Option<InHead>,
    pub(super) in_body: Option<InBody>,
    pub(super) is_trusted: bool,
    pub(super) signs_response: bool,
    /// The A2A call, if this layer was the one to read it.
    pub(super) call: Option<A2aCall>,
}

/// A request signature.
#[derive(Clone)]
pub(super) struct InHead {
    pub(super) once: Once,
    pub(super) label: String,
    pub(super) target: String,
    pub(super) covers_key: bool,
}

/// In a request's extensions: whether any identity layer wants the response signed. The layer that
/// verified the request does the signing, since it is the last to change the response.
#[derive(Clone)]
pub(super) struct SignatureWanted(pub(super) Arc<AtomicBool>);

#[derive(Clone)]
pub(super) enum InBody {
    Handshake { once: Once, nonce: String },
    Message { once: Once, addressed: bool },
}

impl InBody {
    pub(super) fn once(&self) -> &Once {
        let (Self::Handshake { once, .. } | Self::Message { once, .. }) = self;
        once
    }
}

impl Prover {
    pub(super) fn new(agent: &Agent, trust: Trust) -> Self {
        let trust = Arc::new(trust);
        Strangers::of(agent).except_trusted(&trust);
        Self {
            agent: agent.clone(),
            trust,
            endpoints: Endpoints::default(),
            is_optional: false,
            allows_unaddressed: false,
            allows_grpc: false,
            signs_responses: false,
            bots: None,
            nonces: NonceRule::of(agent),
        }
    }

    /// `None` is a caller without a DID: anybody at an optional layer, or one who may be a bot.
    pub(super) async fn prove_peer(
        &self,
        head: &mut Parts,
        body: &mut Body,
    ) -> Result<Option<Proved>, Refusal> {
        if self.signs_responses
            && let Some(SignatureWanted(is_wanted)) = head.extensions.get()
        {
            is_wanted.store(true, Ordering::Relaxed);
        }
        let endpoint = self.endpoints.find(head);
        // The caller picks the content type, so it cannot take a path out of A2A's rules.
        let is_grpc =
            self.allows_grpc && endpoint.is_none() && has_type(&head.headers, "application/grpc");
        if is_grpc {
            head.extensions.insert(Framing::Grpc);
        }
        let is_settled = self.earlier(head).is_some() && head.extensions.get::<A2aCall>().is_some();
        if let Some(endpoint) = endpoint.filter(|_| !is_settled) {
            return Box::pin(self.prove_call(endpoint, head, body)).await;
        }
        let reader = self.agent.reader();
        if self.earlier(head).is_none() && is_signed(head) && !is_grpc {
            let is_in_limit = reader.check_declared(&head.headers, body);
            is_in_limit
                .or_else(|refusal| self.is_signed_by_bot(head).then_some(()).ok_or(refusal))?;
        }
        let Some((proved, signature)) = self.prove_head(head).await? else {
            if head.extensions.get::<A2aCall>().is_none() && self.is_signed_by_bot(head) {
                return Ok(None);
            }
            return self.without_proof(
                "the request has no RFC 9421 `Signature` with a `Signature-Agent`; send it with an \
                 ACK client, such as `ack call URL`",
            );
        };
        // The body is read only for a caller who has been verified.
        if let Some(signature) = signature.filter(|signature| signature.covers_body || !is_grpc) {
            let bytes = reader.read(&head.headers, take(body)).await?;
            signature.check_body(&head.headers, &bytes)?;
            *body = bytes.into();
        }
        Ok(Some(proved))
    }

    /// The caller, if a layer further out has verified it for the same agent.
    fn earlier<'a>(&self, head: &'a Parts) -> Option<&'a VerifiedPeer> {
        head.extensions.get::<VerifiedPeer>().filter(|peer| peer.0.verifier == *self.agent.did())
    }

    pub(super) fn without_proof(&self, why: &str) -> Result<Option<Proved>, Refusal> {
        if self.is_optional { Ok(None) } else { Err(Refusal::new(Code::ProofMissing, why)) }
    }

    fn proved(&self, peer: VerifiedPeer, in_head: Option<InHead>) -> Proved {
        let (agent, signs_response) = (self.agent.clone(), self.signs_responses);
        let is_trusted = !self.trust.is_any();
        Proved { agent, peer, in_head, in_body: None, is_trusted, signs_response, call: None }
    }

    /// A signature that comes with the result has yet to be checked against the body.
    async fn prove_head(
        &self,
        head: &Parts,
    ) -> Result<Option<(Proved, Option<HttpSignature>)>, Refusal> {
        let agent = &self.agent;
        if let Some(peer) = self.earlier(head) {
            let peer = self.trust.reconsider(agent, peer.clone()).await?;
            return Ok(Some((self.proved(peer, None), None)));
        }
        if !is_signed(head) {
            return Ok(None);
        }
        match self.prove_signature(head).await {
            // An outage says nothing of the caller, who may well have a DID and a balance.
            Err(refusal) if !refusal.code().is_outage() && self.is_signed_by_bot(head) => Ok(None),
            Err(refusal) => Err(agent.blame_host(head, refusal)),
            Ok((proved, signature)) => Ok(Some((proved, Some(signature)))),
        }
    }

    async fn prove_signature(&self, head: &Parts) -> Result<(Proved, HttpSignature), Refusal> {
        let agent = &self.agent;
        let target = agent.target_uri(head)?;
        let view =
            RequestView { method: &head.method, target_uri: &target, headers: &head.headers };
        let (window, max_bytes) = (agent.window(), agent.limits().token_bytes);
        let nonce = self.nonces.for_request(&head.headers);
        let mut signature = HttpSignature::read_with(view.into(), &window, max_bytes, nonce)?;
        let credential = signature.credential.take();
        let peer = self.trust.verify(agent, (&signature.signer, credential), signature.signed());
        let peer = peer.await.map_err(|refusal| blame_url(refusal, &target))?;
        let peer = peer.with_signature(Some(RequestSignature::new(&signature)));
        let (once, label) = (signature.once.clone(), signature.label.clone());
        let in_head = InHead { once, label, target, covers_key: signature.covers_key };
        Ok((self.proved(peer, Some(in_head)), signature))
    }

    async fn prove_call(
        &self,
        endpoint: Endpoint,
        head: &mut Parts,
        body: &mut Body,
    ) -> Result<Option<Proved>, Refusal> {
        let (mut call, bytes) = endpoint.read(self.agent.reader(), head, take(body)).await?;
        let weight = call.message.as_deref().map_or(0, tokens::weight);
        self.agent.reader().admit_tree(weight, &mut head.extensions)?;
        let (by_head, signature) = self.prove_head(head).await?.unzip();
        if let Some(signature) = signature.flatten() {
            signature.check_body(&head.headers, &bytes)?;
        }
        let mut proved = self.prove_message(&mut call, by_head).await?;
        let call = A2aCall::hand_on(call, head, body);
        if let Some(proved) = &mut proved {
            proved.call = Some(call);
        }
        Ok(proved)
    }

    async fn prove_message(
        &self,
        call: &mut Call,
        by_head: Option<Proved>,
    ) -> Result<Option<Proved>, Refusal> {
        let has_uncovered_webhook = by_head.is_none() && call.sets_webhook();
        let (peer, in_body) = match call.message.as_mut().map(Arc::make_mut) {
            Some(message) if let Some(token) = tokens::handshake_token(message) => {
                self.prove_handshake(token, by_head.as_ref()).await?
            }
            Some(message) if json::member(message.metadata(), SIG).is_some() => {
                if has_uncovered_webhook {
                    let detail = "a message's signature does not cover a push notification URL; \
                                  add an RFC 9421 `Signature`";
                    return Err(Refusal::new(Code::ProofMissing, detail));
                }
                self.prove_sealed(message, by_head.as_ref()).await?
            }
            _ if by_head.is_some() => return Ok(by_head),
            Some(_) => return self.without_proof("the message has no `metadata.sig`"),
            None => return self.without_proof("this operation needs an RFC 9421 `Signature`"),
        };
        let signature = by_head.as_ref().and_then(|proved| proved.peer.request_signature());
        let peer = peer.with_signature(signature.cloned());
        let in_head = by_head.and_then(|proved| proved.in_head);
        Ok(Some(Proved { in_body: Some(in_body), ..self.proved(peer, in_head) }))
    }

    async fn prove_handshake(
        &self,
        token: Token,
        by_head: Option<&Proved>,
    ) -> Result<(VerifiedPeer, InBody), Refusal> {
        let agent = &self.agent;
        let Greeting { jwt, once, nonce, credential } =
            Greeting::read(token, Kind::Handshake, agent.did(), &agent.window())?;
        let credential = credential.or(credential_in_head(by_head, &jwt)?);
        let peer = self.trust.verify(agent, (&jwt.issuer, credential), jwt.signed()).await?;
        Ok((peer, InBody::Handshake { once, nonce }))
    }

    async fn prove_sealed(
        &self,
        message: &mut Message,
        by_head: Option<&Proved>,
    ) -> Result<(VerifiedPeer, InBody), Refusal> {
        // Or the reply that an agent gave us could be sent to us as its request.
        if message.role() != Role::User {
            return Err(Refusal::proof_invalid("a caller's message must have the role `user`"));
        }
        let (agent, allows_unaddressed) = (&self.agent, self.allows_unaddressed);
        let recipient = Recipient { did: agent.did(), allows_unaddressed, window: agent.window() };
        let Seal { jwt, once, addressed } = Seal::open_message(message, &recipient)?;
        let credential = match by_head {
            Some(_) => credential_in_head(by_head, &jwt)?,
            None => self.credential_in_session(&jwt).await?,
        };
        let peer = self.trust.verify(agent, (&jwt.issuer, credential), jwt.signed()).await?;
        Ok((peer, InBody::Message { once, addressed }))
    }

    /// The message is not marked as seen when this refuses. So a sender that greets and sends the
    /// same message again is served once, even if somebody replays the first copy.
    async fn credential_in_session(&self, jwt: &Jwt) -> Result<Option<Token>, Refusal> {
        self.trust.check_listed(&jwt.issuer)?;
        let session = Session::find(&self.agent, &jwt.issuer).await?;
        let will_do = |s: &Session| s.credential.is_some() || !self.trust.needs_credential();
        session.filter(will_do).map(|session| session.credential).ok_or_else(|| {
            let detail = format!("{} has made no handshake, or it has run out", jwt.issuer);
            Refusal::new(Code::HandshakeRequired, detail)
        })
    }
}

/// A signature that names no agent is somebody else's, such as a proxy's.
fn is_signed(head: &Parts) -> bool {
    httpsig::is_present(&head.headers) && head.headers.contains_key(SIGNATURE_AGENT)
}

/// The credential that came with the request's signature, whose signer must be the token's.
fn credential_in_head(by_head: Option<&Proved>, jwt: &Jwt) -> Result<Option<Token>, Refusal> {
    match by_head.map(|proved| &proved.peer) {
        Some(peer) if *peer.did() != jwt.issuer => {
            Err(Refusal::proof_invalid("the request and its message have different signers"))
        }
        peer => Ok(peer.and_then(|peer| peer.0.credential.clone())),
    }
}
