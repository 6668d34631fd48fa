//! The key `upstream`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use ack_services::Secret;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::Deserialize;

use super::values::TextOr;
use crate::base_url;
use crate::headers::{folded, is_hop_by_hop};
use crate::proxy::assertion;
use crate::proxy::upstream::Upstream;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct UpstreamTable {
    url: String,
    api_key: Option<Secret>,
    #[serde(default)]
    headers: BTreeMap<String, Secret>,
    timeout_seconds: Option<NonZeroU32>,
    #[serde(default)]
    http2: bool,
}

impl TextOr<UpstreamTable> {
    pub(super) fn upstream(&self) -> Result<Arc<Upstream>, String> {
        match self {
            Self::Text(url) => UpstreamTable { url: url.clone(), ..Default::default() }.upstream(),
            Self::Table(table) => table.upstream(),
        }
    }
}

impl UpstreamTable {
    fn upstream(&self) -> Result<Arc<Upstream>, String> {
        let url = base_url::parse(&self.url)
            .ok_or("an upstream looks like http://127.0.0.1:8000, with no user or query")?;
        let timeout = Duration::from_secs(self.timeout_seconds.map_or(120, NonZeroU32::get).into());
        let upstream = Upstream::new(&url, self.headers()?, timeout, self.http2);
        upstream.map(Arc::new).map_err(|cause| format!("cannot set up TLS: {cause}"))
    }

    fn headers(&self) -> Result<HeaderMap, String> {
        let key = self.api_key.as_ref().map(|key| (AUTHORIZATION.as_str(), "Bearer ", key));
        let others = self.headers.iter().map(|(name, value)| (name.trim(), "", value));
        let mut headers = HeaderMap::new();
        for (name, scheme, secret) in key.into_iter().chain(others) {
            let is_free = |name: &HeaderName| {
                let name = folded(name);
                !(is_hop_by_hop(&name) || assertion::is_ours(&name) || name == "content-length")
            };
            let header = HeaderName::try_from(name).ok().filter(is_free);
            let header = header.ok_or_else(|| format!("{name:?} is no header that can be set"))?;
            let value = HeaderValue::try_from(format!("{scheme}{}", secret.expose())).ok();
            let mut value = (value.filter(|_| !secret.expose().is_empty()))
                .ok_or_else(|| format!("the value for `{header}` is empty or not one line"))?;
            value.set_sensitive(true);
            if headers.insert(&header, value).is_some() {
                return Err(format!("`{header}` is set twice"));
            }
        }
        Ok(headers)
    }
}
