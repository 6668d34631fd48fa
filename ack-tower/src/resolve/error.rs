//! Why a fetch failed.

/// A fetch that failed. It says nothing of what the host answered, so a stranger may see it.
///
/// ```
/// # use ack_tower::{Agent, proto::{Algorithm, PrivateKey}, resolve::FetchErrorKind};
/// # let agent = Agent::builder(PrivateKey::generate(Algorithm::EdDsa)?).build()?;
/// let error = agent.fetcher().check("http://example.com/").unwrap_err();
/// assert_eq!(error.kind(), FetchErrorKind::NotAllowed);
/// # Ok::<(), ack_tower::BoxError>(())
/// ```
#[derive(Debug, Clone, thiserror::Error)]
#[error("{why}")]
pub struct FetchError {
    kind: FetchErrorKind,
    why: &'static str,
}

/// Why a fetch failed.
///
/// [`FetchError`] has an example.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum FetchErrorKind {
    /// The URL, its address or a redirect is not one that is fetched.
    NotAllowed,
    /// The host answered that it does not serve this.
    NotFound,
    /// The answer is over the limit.
    TooLarge,
    /// The host is down or slow. Try again later.
    Unavailable,
}

impl FetchError {
    pub(super) fn new(kind: FetchErrorKind, why: &'static str) -> Self {
        Self { kind, why }
    }

    pub(crate) fn not_allowed(why: &'static str) -> Self {
        Self { kind: FetchErrorKind::NotAllowed, why }
    }

    pub(crate) fn unavailable(why: &'static str) -> Self {
        Self { kind: FetchErrorKind::Unavailable, why }
    }

    /// Why it failed.
    pub fn kind(&self) -> FetchErrorKind {
        self.kind
    }
}
