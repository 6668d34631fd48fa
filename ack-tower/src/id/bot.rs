//! Web Bot Auth: a weaker proof than a peer's, which says only whose bot is calling.

use std::collections::HashSet;
use std::sync::Arc;

use http::Extensions;
use http::request::Parts;

use super::strangers::{Record, Strangers};
use super::{VerifiedPeer, mark_once};
use crate::agent::blame_url;
use crate::proto::Did;
use crate::proto::freshness::Once;
use crate::proto::httpsig::bot::{self, BotOrigin};
use crate::proto::httpsig::{HttpSignature, RequestView};
use crate::resolve::Standing;
use crate::{Agent, Code, Error, Refusal};

/// The bots that [`AckIdLayer::web_bot_auth`](super::AckIdLayer::web_bot_auth) lets in.
///
/// ```
/// # use ack_tower::id::Bots;
/// let all = Bots::any();
/// let crawlers = Bots::origins(["https://crawler.example"])?;
/// # Ok::<(), ack_tower::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Bots(Option<Arc<HashSet<BotOrigin>>>);

impl Bots {
    /// Any bot. Anybody with a host can be one, so this keeps nobody out.
    pub fn any() -> Self {
        Self(None)
    }

    /// The bots whose key directories are at these origins.
    pub fn origins(origins: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        let origins = origins.into_iter().map(|origin| BotOrigin::parse(origin.as_ref().trim()));
        let origins: HashSet<_> = origins.collect::<Result<_, _>>()?;
        if origins.is_empty() {
            return Err(Error::invalid("a list of bots must not be empty"));
        }
        Ok(Self(Some(Arc::new(origins))))
    }

    fn standing(&self, origin: &BotOrigin) -> Result<Standing, Refusal> {
        match &self.0 {
            None => Ok(Standing::Stranger),
            Some(origins) if origins.contains(origin) => Ok(Standing::Trusted),
            Some(_) => {
                let detail = format!("{} is not among the trusted bots", origin.as_str());
                Err(Refusal::new(Code::NotTrusted, detail))
            }
        }
    }

    /// Checks the request's head. A signature that comes with the result covers the body, and has
    /// yet to be checked against it.
    pub(super) async fn prove(
        &self,
        agent: &Agent,
        head: &Parts,
    ) -> Result<(ProvedBot, Option<HttpSignature>), Refusal> {
        let earlier = head.extensions.get::<VerifiedBot>();
        if let Some(bot) = earlier.filter(|bot| bot.verifier == *agent.did()) {
            let (agent, standing) = (agent.clone(), self.standing(&bot.origin)?);
            return Ok((ProvedBot { agent, bot: bot.clone(), standing, once: None }, None));
        }
        let target = agent.target_uri(head)?;
        let view =
            RequestView { method: &head.method, target_uri: &target, headers: &head.headers };
        let (origin, signature) = bot::read(view, &agent.window(), agent.limits().token_bytes)?;
        let standing = self.standing(&origin)?;
        (agent.check_bot_signature(&origin, signature.signed(), standing).await)
            .map_err(|refusal| blame_url(refusal, &target))?;
        let bot = VerifiedBot { verifier: agent.did().clone(), origin };
        let once = Some(signature.once.clone());
        let proved = ProvedBot { agent: agent.clone(), bot, standing, once };
        Ok((proved, signature.covers_body.then_some(signature)))
    }
}

/// A bot whose signature holds, and may yet be a replay.
#[derive(Clone)]
pub(super) struct ProvedBot {
    agent: Agent,
    pub(super) bot: VerifiedBot,
    standing: Standing,
    /// `None` if a layer further out has spent it.
    once: Option<Once>,
}

impl ProvedBot {
    /// The record is the one that the origin's did:web has, so a signature that is good both as a
    /// peer's and as a bot's still counts once.
    pub(super) async fn spend(&self) -> Result<(), Refusal> {
        let Some(once) = &self.once else { return Ok(()) };
        if matches!(self.standing, Standing::Stranger) {
            let until = once.marked_until(self.agent.limits().clock_skew);
            Strangers::of(&self.agent).take(&self.agent, Record::Mark(until))?;
        }
        mark_once(&self.agent, &self.bot.origin.name, "nonce", once).await
    }
}

/// A bot that has signed by Web Bot Auth, with a key that its origin publishes.
///
/// This is less than a [`VerifiedPeer`]. The signature need cover only your host, so it does not
/// show that the bot meant this method, path or body. To every other layer a bot is a caller
/// without an identity: it has no balance, credential or grant.
///
/// As an `Option` it is `None` for a peer and for an anonymous caller.
///
/// As a handler's argument it needs the feature `axum`, which `ack-axum` always has.
///
/// ```
/// # use ack_tower::id::VerifiedBot;
/// async fn article(bot: Option<VerifiedBot>) -> String {
///     format!("written for {}", bot.as_ref().map_or("you", VerifiedBot::origin))
/// }
/// ```
#[derive(Debug, Clone)]
pub struct VerifiedBot {
    /// The agent that checked.
    verifier: Did,
    origin: BotOrigin,
}

impl VerifiedBot {
    /// The origin that publishes the bot's key, such as `https://crawler.example`. It has one
    /// spelling, and stays when the bot changes its keys.
    pub fn origin(&self) -> &str {
        self.origin.as_str()
    }

    /// The bot that sent the request that has these extensions.
    pub fn from_extensions(extensions: &Extensions) -> Result<Self, Refusal> {
        Self::find(extensions)?.ok_or_else(|| {
            Refusal::new(Code::ProofMissing, "this route needs a Web Bot Auth signature")
        })
    }

    fn find(extensions: &Extensions) -> Result<Option<Self>, Refusal> {
        VerifiedPeer::find(extensions)?;
        Ok(extensions.get().cloned())
    }
}

#[cfg(feature = "axum")]
crate::gate::extractor!(VerifiedBot);
