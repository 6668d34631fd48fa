//! An agent's cached view of other parties' documents and status lists.

use std::sync::Arc;
use std::time::Duration;

use url::Url;

use super::cache::{Cache, Entry};
use super::transport::{Http, Transport};
use super::{FAILURE_LASTS, Fetcher, Network, Resolver, key_directory};
use crate::proto::did::is_loopback;
use crate::proto::freshness::Window;
use crate::proto::{Clock, Did, DidDocument, StatusList, Timestamp};
use crate::{Code, Limits, Refusal};

/// How soon a signature that fails may cause a document to be fetched again, in case its key is new.
const RECHECK_AFTER: Duration = Duration::from_secs(5);

/// How much is known of a DID. Each standing has its own share of fetches, so a flood of
/// strangers does not hold up the others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    /// Anybody could have named it.
    Stranger,
    /// The configuration names it, or a trusted issuer does.
    Trusted,
}

/// Where a party's keys are. A key from one never counts for the other.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    /// In the document of its DID.
    Document,
    /// In the Web Bot Auth directory of the origin that has this did:web.
    KeyDirectory,
}

pub(crate) struct Directory {
    resolver: Arc<dyn Resolver>,
    clock: Arc<dyn Clock>,
    limits: Limits,
    pub(crate) strangers: Fetcher,
    /// For strangers whose document has been read before.
    returning: Fetcher,
    pub(crate) trusted: Fetcher,
    documents: Cache<(Source, Did), DidDocument>,
    /// Apart, or a stranger who names an issuer could make its lookup wait in the strangers' queue.
    trusted_documents: Cache<(Source, Did), DidDocument>,
    /// By URL and by the issuer who must have signed.
    lists: Cache<(Url, Did), Arc<StatusList>>,
}

impl Directory {
    pub(crate) fn new(
        resolver: Arc<dyn Resolver>,
        clock: Arc<dyn Clock>,
        limits: &Limits,
        network: &Network,
        transport: Option<Arc<dyn Transport>>,
    ) -> Self {
        let fetcher = || {
            let transport = transport.clone().unwrap_or_else(|| Arc::new(Http::new(network)));
            Fetcher::new(transport, limits, network)
        };
        Self {
            resolver,
            clock,
            limits: limits.clone(),
            strangers: fetcher(),
            returning: fetcher(),
            trusted: fetcher(),
            documents: Cache::new(DidDocument::weight),
            trusted_documents: Cache::new(DidDocument::weight),
            lists: Cache::new(|list| list.bytes()),
        }
    }

    pub(crate) async fn document(
        &self,
        (source, did): (Source, &Did),
        standing: Standing,
    ) -> Entry<DidDocument> {
        let now = self.clock.now();
        let key = (source, did.clone());
        let is_fresh = |entry: &Entry<_>| now < entry.fresh_until;
        self.documents(standing).get(&key, is_fresh, |old| self.look_up(&key, standing, old)).await
    }

    /// A later document than `seen`, if it is time to ask for one.
    pub(crate) async fn recheck(
        &self,
        (source, did): (Source, &Did),
        standing: Standing,
        seen: &Entry<DidDocument>,
    ) -> Option<Entry<DidDocument>> {
        if seen.fresh_until == Timestamp::MAX || self.clock.now() < seen.looked_up + RECHECK_AFTER {
            return None;
        }
        let key = (source, did.clone());
        let is_later = |entry: &Entry<_>| entry.looked_up > seen.looked_up;
        Some(
            self.documents(standing)
                .get(&key, is_later, |old| self.look_up(&key, standing, old))
                .await,
        )
    }

    fn documents(&self, standing: Standing) -> &Cache<(Source, Did), DidDocument> {
        match standing {
            Standing::Stranger => &self.documents,
            Standing::Trusted => &self.trusted_documents,
        }
    }

    async fn look_up(
        &self,
        (source, did): &(Source, Did),
        standing: Standing,
        old: Option<Entry<DidDocument>>,
    ) -> Entry<DidDocument> {
        if let Some(derived) = DidDocument::derive(did) {
            let value = derived.map_err(|error| Refusal::new(Code::DidNotFound, error.to_string()));
            return Entry { value, looked_up: self.clock.now(), fresh_until: Timestamp::MAX };
        }
        let old = old.filter(|old| old.value.is_ok());
        let fetcher = match (standing, &old) {
            (Standing::Trusted, _) => &self.trusted,
            (Standing::Stranger, Some(_)) => &self.returning,
            (Standing::Stranger, None) => &self.strangers,
        };
        let Limits { clock_skew: skew, proof_lifetime: lifetime, .. } = self.limits;
        let window = Window { now: self.clock.now(), skew, lifetime };
        let resolving = async {
            match source {
                Source::Document => self.resolver.resolve(did, fetcher).await,
                Source::KeyDirectory => key_directory::fetch(did, fetcher, &window).await,
            }
        };
        let refuse = |code, why| Err(Refusal::new(code, format!("the document of {did} {why}")));
        let value = match tokio::time::timeout(self.limits.fetch_time, resolving).await {
            Err(_) => refuse(Code::DidUnavailable, "did not arrive in time"),
            Ok(Ok(document)) if document.id() != did => {
                refuse(Code::DidNotFound, other_id(did, document.id()))
            }
            Ok(value) => value,
        };
        let entry = self.entry(value, Timestamp::MAX);
        let is_outage = entry.value.as_ref().is_err_and(|refusal| refusal.code().is_outage());
        match old {
            // Otherwise a forged signature could turn a short outage into a lock-out.
            Some(old) if is_outage && entry.looked_up < old.fresh_until => {
                Entry { looked_up: entry.looked_up, ..old }
            }
            _ => entry,
        }
    }

    /// The list at `url`. `load` fetches and verifies it, and says when it expires.
    pub(crate) async fn status_list(
        &self,
        url: &Url,
        issuer: &Did,
        load: impl Future<Output = Result<(StatusList, Timestamp), Refusal>>,
    ) -> Result<Arc<StatusList>, Refusal> {
        let now = self.clock.now();
        let look_up = async |_| match load.await {
            Ok((list, expires_at)) => self.entry(Ok(Arc::new(list)), expires_at),
            Err(refusal) => self.entry(Err(refusal), Timestamp::MAX),
        };
        let key = (url.clone(), issuer.clone());
        self.lists.get(&key, |entry| now < entry.fresh_until, look_up).await.value
    }

    fn entry<V>(&self, value: Result<V, Refusal>, expires_at: Timestamp) -> Entry<V> {
        let now = self.clock.now();
        let cache = self.limits.cache;
        let lasts = if value.is_ok() { cache } else { cache.min(FAILURE_LASTS) };
        Entry { value, looked_up: now, fresh_until: expires_at.min(now + lasts) }
    }
}

/// What is wrong with a document of `found` that was fetched for `wanted`. It quotes nothing.
fn other_id(wanted: &Did, found: &Did) -> &'static str {
    let [wanted, found] = [wanted, found].map(|did| did.base_url().ok().filter(is_loopback));
    match [&wanted, &found].map(|url| url.as_ref().map(|url| url.domain().is_some())) {
        [Some(false), Some(true)] => {
            "has another `id`: it calls itself localhost, so use that name"
        }
        [Some(true), Some(false)] => {
            "has another `id`: it calls itself by an address such as 127.0.0.1, so use that"
        }
        _ => "has another `id`",
    }
}
