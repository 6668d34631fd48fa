//! The outcome of the grant's checks.

use http::Extensions;
use serde_json::{Map, Value, json};

use crate::proto::Did;
use crate::proto::grant::{Grant, Link};
use crate::{Code, Refusal};

/// A grant from a pinned owner, for this server, this caller and this route's scope.
///
/// Only [`GrantLayer`](super::GrantLayer) makes one. Take it as a handler's argument, or read it
/// with [`from_extensions`](Self::from_extensions). As an `Option` it is `None` only when an
/// [optional](super::GrantLayer::optional) layer saw no grant.
///
/// As a handler's argument it needs the feature `axum`, which `ack-axum` always has.
///
/// ```
/// # use ack_tower::grant::VerifiedGrant;
/// async fn order(grant: VerifiedGrant) -> String {
///     format!("ordered for {}, within {:?}", grant.owner(), grant.constraints())
/// }
/// ```
#[derive(Debug, Clone)]
pub struct VerifiedGrant(pub(super) Grant);

/// In a request's extensions: an optional layer ran and saw no grant.
#[derive(Clone)]
pub(super) struct NoGrant;

impl VerifiedGrant {
    /// The pinned owner on whose behalf the caller acts.
    pub fn owner(&self) -> &Did {
        self.0.owner()
    }

    /// The id of the caller's own link, by which the books name the grant.
    pub fn id(&self) -> &str {
        self.0.leaf().id()
    }

    /// All that the caller may do, which can be more than the route has asked for.
    pub fn scopes(&self) -> &[String] {
        self.0.leaf().scopes()
    }

    /// The caller's constraints, by name. They are at least as narrow as those of each link above.
    pub fn constraints(&self) -> &Map<String, Value> {
        self.0.leaf().constraints()
    }

    /// The links from the owner down to the caller. Only the first one's issuer and the last one's
    /// subject are proved: the DIDs between them are as each link has named the next.
    pub fn links(&self) -> &[Link] {
        self.0.links()
    }

    /// The `owner`, `id`, `scopes` and `constraints`, as a Rego policy gets them.
    pub fn to_json(&self) -> Value {
        json!({
            "owner": self.owner().canonical(),
            "id": self.id(),
            "scopes": self.scopes(),
            "constraints": self.constraints(),
        })
    }

    /// The grant of the request that has these extensions.
    pub fn from_extensions(extensions: &Extensions) -> Result<Self, Refusal> {
        Self::find(extensions)?
            .ok_or_else(|| Refusal::new(Code::GrantMissing, "this route needs a grant, in `Grant`"))
    }

    fn find(extensions: &Extensions) -> Result<Option<Self>, Refusal> {
        let grant = extensions.get::<Self>().cloned();
        if grant.is_none() && extensions.get::<NoGrant>().is_none() {
            let detail = "no grant has been checked: add `GrantLayer` around this route";
            return Err(Refusal::new(Code::Misconfigured, detail));
        }
        Ok(grant)
    }
}

#[cfg(feature = "axum")]
crate::gate::extractor!(VerifiedGrant);
