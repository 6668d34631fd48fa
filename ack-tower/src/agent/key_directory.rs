//! The directory of keys that verifiers of Web Bot Auth fetch.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Response};

use super::{Agent, Identity, signer_failed};
use crate::proto::httpsig::bot;
use crate::proto::{Timestamp, json};
use crate::{Body, Code, Refusal};

const MEDIA_TYPE: &str = "application/http-message-signatures-directory+json";
const SIGNED_EVERY: Duration = Duration::from_secs(3600);

/// The last signature. Anybody may ask for the directory, and a signer may charge by the call.
#[derive(Default)]
struct LastSigned(Mutex<Option<(Weak<Identity>, Timestamp, HeaderMap)>>);

impl Agent {
    /// Where verifiers of Web Bot Auth look for [`key_directory`](Self::key_directory).
    pub const KEY_DIRECTORY_PATH: &'static str = bot::KEY_DIRECTORY;

    /// The answer that publishes the agent's Ed25519 and P-256 keys for Web Bot Auth, signed for
    /// the host of its origin. With Axum, `ack_axum::key_directory` serves it.
    pub async fn key_directory(&self) -> Result<Response<Body>, Refusal> {
        let identity = self.identity();
        let key = identity.profile.signer.public_key();
        let others = identity.profile.other_keys.iter().filter(|other| **other != key);
        let body = json::to_vec(&bot::write_directory([&key].into_iter().chain(others)));
        let body = Bytes::from(body);
        let mut response = Response::new(Body::from(body.clone()));
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
        if bot::registered(key.algorithm()).is_some() {
            headers.extend(self.sign_directory(&identity, &body).await?);
        }
        headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
        // Verifiers go by this, so it is how long a retired key stays good.
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("max-age=60"));
        Ok(response)
    }

    async fn sign_directory(
        &self,
        identity: &Arc<Identity>,
        body: &[u8],
    ) -> Result<HeaderMap, Refusal> {
        let detail = "a key directory needs an origin; set one with `AgentBuilder::origin`";
        let origin = self.origin().ok_or_else(|| Refusal::new(Code::Misconfigured, detail))?;
        let (last, now, keys) = (self.part::<LastSigned>(), self.now(), Arc::downgrade(identity));
        let last = || last.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = last().clone();
        if let Some((by, at, headers)) = known
            && by.ptr_eq(&keys)
            && (at..at + SIGNED_EVERY).contains(&now)
        {
            return Ok(headers);
        }
        let mut headers = HeaderMap::new();
        let base = identity.unsigned(now).directory(origin, &mut headers, body);
        let base = base.map_err(signer_failed)?;
        identity.sign_http(&base, &mut headers).await.map_err(signer_failed)?;
        *last() = Some((keys, now, headers.clone()));
        Ok(headers)
    }
}
