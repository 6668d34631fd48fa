//! The HTTP endpoint, at which an unchanged client's base URL is pointed.

use std::io;
use std::sync::Arc;

use ack_axum::client;
use ack_axum::proto::headers::ACK_USE;
use ack_axum::server::{self, ConnectionLimits, Site};
use ack_axum::{Body, Error};
use http::header::SET_COOKIE;
use http::{HeaderValue, Request, Response, StatusCode, Uri};
use tokio::net::TcpListener;

use super::access::Access;
use super::buyer::{Buyer, Call};
use super::failure::{Failure, UNAVAILABLE};
use super::multipart;
use super::problem::Problem;
use super::retries::Attempt;
use crate::headers::remove_hop_by_hop;

/// In a request: pay anew if the seller has turned this call's earlier payment down.
const PAY_AGAIN: &str = "ack-pay-again";
/// In a response: what was paid during this call.
const PAID: &str = "ack-paid";
/// OpenAI's clients obey it.
const SHOULD_RETRY: &str = "x-should-retry";

/// The HTTP endpoint of a [`LocalWallet`](crate::LocalWallet). A request for
/// `/https://api.example.com/report` is signed, sent there, and paid for.
///
/// ```no_run
/// # async fn example(wallet: ack_gateway::LocalWallet, token: &str) -> Result<(), ack_axum::BoxError> {
/// let listener = tokio::net::TcpListener::bind("127.0.0.1:4100").await?;
/// wallet.endpoint(token)?.serve(listener, std::future::pending()).await?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use]
pub struct WalletEndpoint {
    buyer: Buyer,
    access: Access,
    /// Without a slash at the end.
    only_seller: Option<String>,
}

impl WalletEndpoint {
    pub(super) fn new(buyer: Buyer, token: &str) -> Result<Self, Error> {
        Ok(Self { buyer, access: Access::new(token)?, only_seller: None })
    }

    /// Sends every request to this URL, with the request's path after it.
    pub fn only_to(mut self, url: &str) -> Result<Self, Error> {
        let url = self.buyer.allow(url)?;
        Ok(Self { only_seller: Some(url.as_str().trim_end_matches('/').into()), ..self })
    }

    /// Serves until `stop` ends, and then until the requests under way have been answered. A
    /// listener that is not on loopback is an error.
    pub async fn serve(
        self,
        listener: TcpListener,
        stop: impl Future<Output = ()>,
    ) -> io::Result<()> {
        if !listener.local_addr()?.ip().is_loopback() {
            return Err(io::Error::other("a wallet listens only on loopback"));
        }
        server::serve(listener, ConnectionLimits::new(None, None), Arc::new(self), stop).await;
        Ok(())
    }

    /// Some clients make one slash of two, and some refuse a colon.
    fn url(&self, uri: &Uri) -> Option<String> {
        let target = uri.path_and_query()?.as_str().strip_prefix('/')?;
        if let Some(seller) = &self.only_seller {
            return Some(format!("{seller}/{target}"));
        }
        let (scheme, rest) = target.split_once('/')?;
        let scheme = scheme.trim_end_matches(':').to_ascii_lowercase();
        let rest = rest.strip_prefix('/').unwrap_or(rest);
        matches!(&*scheme, "http" | "https").then(|| format!("{scheme}://{rest}"))
    }

    async fn buy(&self, request: Request<Body>) -> Result<Response<Body>, Problem> {
        let (mut head, body) = request.into_parts();
        self.access.admit(&mut head)?;
        let url = self.url(&head.uri).ok_or_else(|| {
            let message =
                "put the seller's URL after the wallet's, as in /https://api.example.com/v1";
            Problem::new(StatusCode::NOT_FOUND, "no_seller", message)
        })?;
        let agent = &self.buyer.agent;
        let body = agent.read_body(&head.headers, body).await.map_err(|refusal| {
            Problem::new(refusal.code().status(), refusal.code().as_str(), refusal.detail())
        })?;
        let pays_again = head.headers.remove(PAY_AGAIN).is_some_and(|word| word == "true");
        let mut call = Call { method: head.method, url, headers: head.headers, body, pays_again };
        multipart::derive_boundary(&mut call);
        let attempt = Attempt::begin(agent, &mut call).await;
        let attempt = attempt.map_err(|error| Failure::new(UNAVAILABLE, error))?;
        let sending = async {
            let request = self.buyer.request(call).await.map_err(|failure| (failure, false))?;
            request.send().await.map_err(|error| {
                let is_final = error.needs_pay_again();
                (Failure::from(error), is_final)
            })
        };
        let mut response = match sending.await {
            Ok(response) => response,
            Err((failure, is_final)) => {
                let problem = Problem::from(failure);
                attempt.end(problem.status, is_final).await;
                return Err(problem);
            }
        };
        let is_success = response.status().as_u16() < 400;
        let is_final = !is_success
            && (response.headers().get(ACK_USE).is_some_and(|word| word == "spent")
                || response.error().await.is_some_and(|error| error.needs_pay_again()));
        attempt.end(response.status(), is_final).await;
        let mut response = pass_on(response, is_final);
        // To the client all sellers are one host, so it would show each the others' cookies.
        if self.only_seller.is_none() {
            response.headers_mut().remove(SET_COOKIE);
        }
        Ok(response)
    }
}

impl Site for WalletEndpoint {
    async fn answer(&self, request: Request<Body>) -> Response<Body> {
        self.buy(request).await.unwrap_or_else(Problem::into_response)
    }
}

/// `is_final` says that a retry would get the same failure.
fn pass_on(response: client::Response, is_final: bool) -> Response<Body> {
    let paid = response.purchase().filter(|purchase| !purchase.is_earlier());
    let paid = paid.and_then(|purchase| purchase.amount().to_string().try_into().ok());
    let mut response = Response::from(response);
    *response.version_mut() = http::Version::default();
    let headers = response.headers_mut();
    remove_hop_by_hop(headers);
    headers.remove(PAID);
    if let Some(paid) = paid {
        headers.insert(PAID, paid);
    }
    if is_final {
        headers.insert(SHOULD_RETRY, HeaderValue::from_static("false"));
    }
    response
}
