//! One request of a client, and the redirects that it follows.

use bytes::Bytes;
use http::header::{ACCEPT, ACCEPT_LANGUAGE, CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use http::header::{RANGE, USER_AGENT};
use http::{HeaderName, HeaderValue, Method, Request, StatusCode};
use serde::Serialize;
use url::Url;

use super::pay::{HasPaid, Served, show_receipt};
use super::transport::Guarded;
use super::{Client, ClientError, ClientErrorKind, ExpectedServer, Purchase, Response};
use crate::Body;
use crate::proto::{Did, Receipt, Token};

const MAX_REDIRECTS: usize = 10;
/// The headers that go along to another origin. Any other could be a secret.
const HARMLESS: [HeaderName; 5] = [ACCEPT, ACCEPT_LANGUAGE, CONTENT_TYPE, RANGE, USER_AGENT];

/// A request that is being put together. A mistake in it shows when it is sent.
///
/// ```
/// # use ack_tower::client::Client;
/// # async fn example(client: Client) -> Result<(), ack_tower::BoxError> {
/// let request = client.post("https://api.example.com/notes").query("lang", "en").json("hello");
/// let response = request.send().await?;
/// # Ok(()) }
/// ```
#[must_use = "a request does nothing until it is sent"]
pub struct RequestBuilder {
    client: Client,
    draft: Result<(Url, Request<Bytes>), ClientError>,
    receipt: Option<Token>,
}

impl RequestBuilder {
    pub(super) fn new(client: &Client, method: Method, url: &str) -> Self {
        let mut request = Request::new(Bytes::new());
        *request.method_mut() = method;
        Self {
            client: client.clone(),
            draft: parse_url(url).map(|url| (url, request)),
            receipt: None,
        }
    }

    /// Adds a header.
    pub fn header(
        self,
        name: impl TryInto<HeaderName, Error: Into<http::Error>>,
        value: impl TryInto<HeaderValue, Error: Into<http::Error>>,
    ) -> Self {
        self.edit(|_, request| {
            let name = name.try_into().map_err(|error| ClientError::request(error.into()))?;
            let value = value.try_into().map_err(|error| ClientError::request(error.into()))?;
            request.headers_mut().append(name, value);
            Ok(())
        })
    }

    /// Adds a parameter to the query, escaped.
    pub fn query(self, name: &str, value: &str) -> Self {
        self.edit(|url, _| {
            url.query_pairs_mut().append_pair(name, value);
            Ok(())
        })
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Bytes>) -> Self {
        self.edit(|_, request| {
            *request.body_mut() = body.into();
            Ok(())
        })
    }

    /// Sets the body to JSON.
    pub fn json(self, json: &(impl Serialize + ?Sized)) -> Self {
        self.edit(|_, request| {
            *request.body_mut() = serde_json::to_vec(json).map_err(ClientError::request)?.into();
            let media_type = HeaderValue::from_static("application/json");
            request.headers_mut().entry(CONTENT_TYPE).or_insert(media_type);
            Ok(())
        })
    }

    /// Names the server's DID, if it is not the did:web of the URL. See [`ExpectedServer`].
    pub fn server(self, did: Did) -> Self {
        self.edit(|_, request| {
            request.extensions_mut().insert(ExpectedServer::new(did));
            Ok(())
        })
    }

    /// Shows a receipt that you already hold. Nothing is then paid for this request.
    ///
    /// A receipt for a quote of the TypeScript SDK also goes as the bearer token, unless the
    /// request has an `Authorization` of its own.
    pub fn receipt(mut self, receipt: &Token) -> Self {
        self.receipt = Some(receipt.clone());
        self
    }

    /// Signs and sends the request. If the answer is a quote, pays it and sends the request again.
    ///
    /// Redirects are followed, unless the client requires signed responses. To another origin the
    /// request goes bare: unsigned, unpaid, with no header that could be a secret, and only to a
    /// public address.
    pub async fn send(self) -> Result<Response, ClientError> {
        let (url, mut request) = self.draft?;
        if let Some(receipt) = &self.receipt {
            let parsed = Receipt::parse(receipt.clone()).ok();
            let quote = parsed.as_ref().map(|parsed| parsed.receipt.quote());
            show_receipt(request.headers_mut(), receipt, quote)?;
        }
        let mut purchase = None;
        let mut outcome = follow(&self.client, url, request, &mut purchase).await;
        if let Some(purchase) = purchase {
            outcome = outcome.map_err(|error| error.incomplete(purchase.receipt()));
            if let Ok(response) = &mut outcome {
                response.extensions_mut().insert(purchase);
                response.extensions_mut().insert(Served);
            }
        }
        Ok(Response::new(outcome?, self.client.0.agent.limits().body_time))
    }

    fn edit(
        mut self,
        change: impl FnOnce(&mut Url, &mut Request<Bytes>) -> Result<(), ClientError>,
    ) -> Self {
        self.draft = (self.draft).and_then(|(mut url, mut request)| {
            change(&mut url, &mut request).map(|()| (url, request))
        });
        self
    }
}

impl std::fmt::Debug for RequestBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("RequestBuilder(..)")
    }
}

pub(super) fn parse_url(text: &str) -> Result<Url, ClientError> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "https" | "http")
            && url.username().is_empty()
            && url.password().is_none()
    };
    let mut url = Url::parse(text).ok().filter(is_plain).ok_or_else(|| {
        ClientError::request("the URL must look like https://example.com/path, without a user")
    })?;
    url.set_fragment(None);
    Ok(url)
}

/// Sets `purchase` when a paid request has been answered with a redirect that is followed.
async fn follow(
    client: &Client,
    mut url: Url,
    mut request: Request<Bytes>,
    purchase: &mut Option<Purchase>,
) -> Result<http::Response<Body>, ClientError> {
    let mut has_left = false;
    for _ in 0..=MAX_REDIRECTS {
        *request.uri_mut() = url.as_str().parse().map_err(ClientError::request)?;
        let stack = if has_left { &client.0.transport } else { &client.0.stack };
        let response = stack.clone().send(request.clone()).await?;
        // A response's signature does not cover `Location`.
        let next = redirect(&url, &response).filter(|_| !client.0.checks_responses);
        let Some(next) = next else { return Ok(response) };
        if let Some(paid) = response.extensions().get::<Purchase>().filter(|_| !has_left) {
            *purchase = Some(paid.clone());
            request.extensions_mut().insert(HasPaid);
        }
        if next.origin() != url.origin() {
            has_left = true;
            let headers = HARMLESS
                .iter()
                .filter_map(|name| request.headers().get(name).map(|v| (name.clone(), v.clone())));
            *request.headers_mut() = headers.collect();
            request.extensions_mut().insert(Guarded);
        }
        let keeps_body = matches!(response.status().as_u16(), 307 | 308)
            || (response.status() != StatusCode::SEE_OTHER && request.method() != Method::POST);
        if !keeps_body && request.method() != Method::HEAD {
            (*request.method_mut(), *request.body_mut()) = (Method::GET, Bytes::new());
            for name in [CONTENT_LENGTH, CONTENT_TYPE] {
                request.headers_mut().remove(name);
            }
        }
        url = next;
    }
    Err(ClientError::new(ClientErrorKind::Transport, "the server redirects too often"))
}

fn redirect(from: &Url, response: &http::Response<Body>) -> Option<Url> {
    let is_redirect = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
    let location = response.headers().get(LOCATION).filter(|_| is_redirect)?;
    parse_url(from.join(location.to_str().ok()?).ok()?.as_str()).ok()
}
