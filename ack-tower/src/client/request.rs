//! One request of a client.

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderName, HeaderValue, Method, Request};
use serde::Serialize;
use url::Url;

use super::marks::{HasPaid, Prices};
use super::pay::is_order;
use super::transport::{PublicOr, parse_url};
use super::{Client, ClientError, ExpectedServer, Order, PayAgain, Response, redirects};
use crate::gate::served::ErrorForm;
use crate::proto::headers::{ACK_PRICE, ACK_STATEMENT};
use crate::proto::{Did, Receipt, Statement, Token};
use crate::ways::ack::buy::show_receipt;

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

impl Client {
    /// Starts a GET.
    pub fn get(&self, url: impl AsRef<str>) -> RequestBuilder {
        self.request(Method::GET, url)
    }

    /// Starts a POST.
    pub fn post(&self, url: impl AsRef<str>) -> RequestBuilder {
        self.request(Method::POST, url)
    }

    /// Starts a request with any method.
    pub fn request(&self, method: Method, url: impl AsRef<str>) -> RequestBuilder {
        RequestBuilder::new(self, method, url.as_ref())
    }
}

impl RequestBuilder {
    fn new(client: &Client, method: Method, url: &str) -> Self {
        let mut request = Request::new(Bytes::new());
        *request.method_mut() = method;
        Self {
            client: client.clone(),
            draft: parse_url(url).map(|url| (url, request)),
            receipt: None,
        }
    }

    /// Adds a header.
    ///
    /// An `Idempotency-Key` names the call. Requests with one key are paid once between them, even
    /// after the first has been served, and a request with another key is another purchase.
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
        self.mark(ExpectedServer::new(did))
    }

    /// Calls the URL, and any that it redirects to, only over HTTPS at a public address, or at one
    /// of the `listed` origins. Use it for a request that a model or a peer has chosen.
    ///
    /// A signed order would be paid outside the budget. So the client's own payment service counts
    /// as not public, and a body that orders a payment is sent nowhere.
    pub fn public_only(self, listed: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.edit(|_, request| {
            let origins = listed.into_iter().map(|text| Ok(parse_url(text.as_ref())?.origin()));
            request.extensions_mut().insert(PublicOr(origins.collect::<Result<_, ClientError>>()?));
            Ok(())
        })
    }

    /// Lets the call pay anew if the seller will not answer for an earlier payment of it; see
    /// [`ClientError::needs_pay_again`]. That payment is tried first, and one that is still
    /// pending is never given up.
    pub fn pay_again(self) -> Self {
        self.mark(PayAgain::new())
    }

    /// Sends the request without paying, and yields what the client could pay for it, whatever the
    /// budget. The list is empty if the server answered without asking, which it then has done.
    pub async fn prices(self) -> Result<Vec<Order>, ClientError> {
        self.client.payer()?;
        let response = self.header(ACK_PRICE, "?1").mark(Prices::default()).send().await?;
        match response.extension::<Prices>() {
            Some(prices) => Ok(prices.0.clone()),
            None => response.error_for_status().await.map(|_| Vec::new()),
        }
    }

    /// Asks a metered route for this agent's balance and its latest changes, in place of calling it.
    pub async fn statement(self) -> Result<Statement, ClientError> {
        let response = self.header(ACK_STATEMENT, "?1").mark(HasPaid).send().await?;
        response.error_for_status().await?.json().await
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
        if let Some(PublicOr(listed)) = request.extensions().get() {
            let is_wallet = self.client.0.payer.as_ref().is_some_and(|payer| payer.is_wallet(&url));
            if is_wallet && !listed.contains(&url.origin()) {
                return Err(ClientError::request(
                    "the URL is not called: it is the client's wallet",
                ));
            }
            if is_order(request.body()) {
                return Err(ClientError::request(
                    "the URL is not called: the body orders a payment",
                ));
            }
        }
        if let Some(receipt) = &self.receipt {
            let parsed = Receipt::parse(receipt.clone()).ok();
            let quote = parsed.as_ref().map(|parsed| parsed.receipt.quote());
            show_receipt(request.headers_mut(), receipt, quote)?;
        }
        let form = ErrorForm::of_request(request.body());
        let response = redirects::follow(&self.client, url, request).await?;
        Ok(Response::new(response, form, self.client.0.agent.limits().body_time))
    }

    fn mark(self, mark: impl Clone + Send + Sync + 'static) -> Self {
        self.edit(|_, request| {
            request.extensions_mut().insert(mark);
            Ok(())
        })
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
