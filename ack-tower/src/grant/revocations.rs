//! An agent's cached view of its owners' revocation lists.

use std::sync::Arc;

use dashmap::DashMap;
use tokio::sync::Mutex;
use url::Url;

use crate::proto::grant::RevocationList;
use crate::proto::{Did, PublicKey, Timestamp};
use crate::resolve::FAILURE_LASTS;
use crate::{Agent, Code, Refusal};

/// By owner, URL and key, all of which were pinned. So no caller can make it grow.
#[derive(Default)]
pub(super) struct Revocations(DashMap<(Did, Url, String), Arc<Mutex<Known>>>);

#[derive(Default)]
struct Known {
    newest: Option<Arc<RevocationList>>,
    /// The outcome of the last fetch, and when it goes stale.
    last: Option<(Result<Arc<RevocationList>, String>, Timestamp)>,
}

impl Revocations {
    /// The owner's current list. Callers that come while it is fetched share the outcome.
    pub(super) async fn list(
        &self,
        agent: &Agent,
        owner: &Did,
        (url, key): &(Url, PublicKey),
    ) -> Result<Arc<RevocationList>, Refusal> {
        let name = (owner.clone(), url.clone(), key.thumbprint().to_owned());
        let known = self.0.entry(name).or_default().clone();
        let mut known = known.lock().await;
        let outcome = match &known.last {
            Some((outcome, fresh_until)) if agent.now() < *fresh_until => outcome.clone(),
            _ => known.take(agent, Box::pin(fetch(agent, owner, url, key)).await),
        };
        outcome.map_err(|why| {
            let detail = format!("the revocation list of {owner} gives no answer: {why}");
            Refusal::new(Code::RevocationsUnavailable, detail)
        })
    }
}

impl Known {
    fn take(
        &mut self,
        agent: &Agent,
        fetched: Result<RevocationList, String>,
    ) -> Result<Arc<RevocationList>, String> {
        let (window, cache) = (agent.window(), agent.limits().cache);
        let outcome = fetched.and_then(|list| {
            if window.is_ahead(list.issued_at()) {
                return Err(format!("it is dated {}, in the future", list.issued_at()));
            }
            // An older copy, served again, must not bring a grant back.
            // Within one second, a list only grows.
            let age = |list: &RevocationList| (list.issued_at(), list.ids().count());
            let newer = self.newest.take().filter(|newest| age(newest) > age(&list));
            let list = self.newest.insert(newer.unwrap_or_else(|| Arc::new(list)));
            if window.has_passed(list.expires_at()) {
                return Err(format!("it expired at {}", list.expires_at()));
            }
            Ok(list.clone())
        });
        let fresh_until = match &outcome {
            Ok(list) => (window.now + cache).min(list.expires_at() + window.skew),
            Err(_) => window.now + cache.min(FAILURE_LASTS),
        };
        self.last = Some((outcome.clone(), fresh_until));
        outcome
    }
}

async fn fetch(
    agent: &Agent,
    owner: &Did,
    url: &Url,
    key: &PublicKey,
) -> Result<RevocationList, String> {
    let body = agent.fetch_pinned(url).await.map_err(|error| error.to_string())?;
    // The cause could quote what the host has answered, so only the log gets it.
    let list: RevocationList = String::from_utf8_lossy(&body).parse().map_err(|error| {
        tracing::warn!(%owner, %error, "cannot read a revocation list");
        "what is served is not such a list"
    })?;
    if !list.is_signed_by(key) {
        return Err("it is not signed by the key that is pinned for it".into());
    }
    if list.owner() != owner {
        return Err("it is another owner's".into());
    }
    Ok(list)
}
