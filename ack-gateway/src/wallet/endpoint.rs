//! The HTTP endpoint, at which an unchanged client's base URL is pointed.

use std::io;
use std::sync::Arc;

use ack_axum::client::{self, ClientError};
use ack_axum::proto::headers::ACK_USE;
use ack_axum::server::{self, ConnectionLimits, Site};
use ack_axum::{Body, Error};
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderValue, Request, Response, StatusCode, Uri};
use serde_json::json;
use tokio::net::TcpListener;

use super::access::{Access, Denial};
use super::buyer::{Buyer, Call, reason};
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
        let attempt = Attempt::begin(agent, &mut call).await.map_err(|error| {
            Problem::new(StatusCode::SERVICE_UNAVAILABLE, "wallet_unavailable", error)
        })?;
        let mut response = match self.buyer.request(call).send().await {
            Ok(response) => response,
            Err(error) => {
                attempt.end(error.needs_pay_again()).await;
                return Err(error.into());
            }
        };
        let is_success = response.status().as_u16() < 400;
        let is_final = !is_success
            && (response.headers().get(ACK_USE).is_some_and(|word| word == "spent")
                || response.error().await.is_some_and(|error| error.needs_pay_again()));
        attempt.end(is_success || is_final).await;
        Ok(pass_on(response, is_final))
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

/// An answer of the wallet itself, in the form in which OpenAI's clients show an error.
struct Problem {
    status: StatusCode,
    code: &'static str,
    message: String,
}

impl Problem {
    fn new(status: StatusCode, code: &'static str, message: impl ToString) -> Self {
        Self { status, code, message: message.to_string() }
    }

    fn into_response(self) -> Response<Body> {
        let Self { status, code, message } = self;
        tracing::info!(code, cause = message, "a call failed");
        let error = json!({"error": {"type": "ack_wallet", "code": code, "message": message}});
        let mut response = Response::new(error.to_string().into());
        *response.status_mut() = status;
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if status == StatusCode::UNAUTHORIZED {
            headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

impl From<Denial> for Problem {
    fn from(denial: Denial) -> Self {
        let forbidden = |code, message| Self::new(StatusCode::FORBIDDEN, code, message);
        match denial {
            Denial::ForeignHost => {
                forbidden("foreign_host", "call the wallet as localhost or 127.0.0.1")
            }
            Denial::Browser => forbidden("cross_site", "the wallet serves no web page's requests"),
            Denial::NoToken => {
                let message = "give the wallet's token as the API key, or in ACK-Wallet-Token";
                Self::new(StatusCode::UNAUTHORIZED, "token_wrong", message)
            }
        }
    }
}

impl From<ClientError> for Problem {
    fn from(error: ClientError) -> Self {
        let code = reason(&error);
        let status = match code {
            "request_not_allowed" => StatusCode::FORBIDDEN,
            "over_budget" | "not_paid" | "payment_not_honoured" => StatusCode::PAYMENT_REQUIRED,
            "payment_pending" | "wallet_unavailable" => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_GATEWAY,
        };
        Self::new(status, code, error)
    }
}
