//! What takes the place of the network and of money.

use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use bytes::Bytes;
use http::{Request, Response};
use url::Url;

use crate::client::{Next, Order, PayError, Wallet};
use crate::proto::{Did, DidDocument, NewReceipt, Token};
use crate::resolve::Transport;
use crate::resolve::{FetchError, Fetcher, Resolver};
use crate::{Agent, Body, Code, Refusal};

/// All that an agent can reach. By default that is nothing.
#[derive(Default)]
pub(super) struct Web {
    pub(super) server: Option<Agent>,
    pub(super) app: Mutex<Option<Next>>,
}

impl Web {
    pub(super) fn app(&self) -> MutexGuard<'_, Option<Next>> {
        self.app.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Resolver for Web {
    async fn resolve(&self, did: &Did, _: &Fetcher) -> Result<DidDocument, Refusal> {
        let unknown = || Refusal::new(Code::DidNotFound, format!("{did} is not in the test kit"));
        let server = self.server.as_ref().filter(|server| server.did() == did);
        server.map(Agent::document).ok_or_else(unknown)
    }
}

#[async_trait]
impl Transport for Web {
    /// Only documents of the server are fetched, such as its agent card.
    async fn send(&self, url: &Url, json: Option<Bytes>) -> Result<Response<Body>, FetchError> {
        let offline = || FetchError::unavailable("the test kit has no network");
        let origin = url.origin().ascii_serialization();
        let is_served = self.server.as_ref().and_then(Agent::origin) == Some(&origin);
        let mut app =
            self.app().clone().filter(|_| is_served && json.is_none()).ok_or_else(offline)?;
        let request = Request::get(url.as_str()).body(Bytes::new()).map_err(|_| offline())?;
        app.send(request).await.map_err(|_| offline())
    }
}

/// Moves no money, and has the receipt issuer's key.
pub(super) struct PlayMoney(pub(super) Agent);

#[async_trait]
impl Wallet for PlayMoney {
    async fn pay(&self, order: &Order) -> Result<Token, PayError> {
        let receipt = NewReceipt::new(order.quote().token(), order.option().id(), order.payer());
        self.0.issue_receipt(&receipt).await.map_err(PayError::not_paid)
    }
}
