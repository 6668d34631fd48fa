//! Address rules are tested on a fake transport or on the DNS hook alone, so that a guard that
//! breaks cannot make a test connect to anything but its own listener.

mod allowed;
mod cache;
mod guard;
mod methods;
mod network;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::Response;
use url::Url;

use super::{FetchError, Transport};
use crate::proto::{Algorithm, PrivateKey};
use crate::testing::TestClock;
use crate::{Agent, AgentBuilder, Body, Code};

/// Answers from a table after a second, and notes each URL that it is asked for.
#[derive(Default)]
struct Web {
    /// A status with a body, or with the target of a redirect. Status 0 never answers.
    pages: Mutex<HashMap<String, (u16, String)>>,
    asked: Mutex<Vec<String>>,
    clock: TestClock,
}

impl Web {
    fn new() -> Arc<Self> {
        Arc::default()
    }

    fn serve(&self, url: &str, status: u16, text: impl ToString) {
        self.pages.lock().unwrap().insert(url.into(), (status, text.to_string()));
    }

    /// The URLs asked for since the last call.
    fn asked(&self) -> Vec<String> {
        std::mem::take(&mut self.asked.lock().unwrap())
    }

    fn builder(self: &Arc<Self>) -> AgentBuilder {
        let mut builder = Agent::builder(PrivateKey::generate(Algorithm::EdDsa).unwrap());
        builder.transport = Some(self.clone());
        builder.clock(self.clock.clone())
    }

    fn agent(self: &Arc<Self>) -> Agent {
        self.builder().build().unwrap()
    }
}

#[async_trait]
impl Transport for Web {
    async fn send(&self, url: &Url, _: Option<Bytes>) -> Result<Response<Body>, FetchError> {
        self.asked.lock().unwrap().push(url.to_string());
        let page = self.pages.lock().unwrap().get(url.as_str()).cloned();
        let (status, text) = page.unwrap_or((404, "secret".into()));
        tokio::time::sleep(Duration::from_secs(if status == 0 { 9999 } else { 1 })).await;
        let response = Response::builder().status(status);
        let response =
            if status / 100 == 3 { response.header("location", &text) } else { response };
        // In pieces, so that its size is not known beforehand.
        let pieces: Vec<_> = text.as_bytes().chunks(999).map(Bytes::copy_from_slice).collect();
        let frames = pieces.into_iter().map(|piece| Ok(http_body::Frame::data(piece)));
        Ok(response.body(Body::from_frames(futures_util::stream::iter(frames))).unwrap())
    }
}

/// Why `did` cannot be resolved, if it cannot. No refusal may repeat what a host answered.
async fn refusal(agent: &Agent, did: &str) -> Option<Code> {
    let refusal = agent.resolve(&did.parse().unwrap()).await.err()?;
    assert!(!refusal.detail().contains("secret"), "{refusal}");
    Some(refusal.code())
}

fn document(did: &str) -> serde_json::Value {
    serde_json::json!({"id": did})
}
