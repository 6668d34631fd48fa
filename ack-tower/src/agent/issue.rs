//! What an agent signs.

use std::time::Duration;

use http::Request;
use serde::Serialize;
use serde_json::Value;

use super::{Agent, Destination};
use crate::Error;
use crate::proto::a2a::tokens::{self, Binding};
use crate::proto::json::{self, Json, Tree};
use crate::proto::jwt::Kind;
use crate::proto::{NewCredential, NewReceipt, PaymentRequest, Quote};
use crate::proto::{StatusEncoding, StatusList, Token};

impl Agent {
    /// Signs a credential that names an agent's owner, as an identity provider does.
    pub async fn issue_credential(&self, credential: &NewCredential) -> Result<Token, Error> {
        self.identity().sign_jwt(credential.claims(self.now())).await
    }

    /// Signs a receipt, as a receipt service does. Check first that the money has moved: this only
    /// signs.
    pub async fn issue_receipt(&self, receipt: &NewReceipt) -> Result<Token, Error> {
        self.identity().sign_jwt(receipt.claims(self.now())).await
    }

    /// Signs a payment request, as for an invoice. [`AckPayLayer`](crate::AckPayLayer) makes its
    /// own quotes, and redeems no others.
    pub async fn issue_quote(&self, request: &PaymentRequest) -> Result<Token, Error> {
        self.identity().sign_jwt(Quote::claims(request, None, self.now())).await
    }

    /// Signs a status list that is to be served at `url`. The answer is the JSON to serve.
    ///
    /// Whoever kept a copy can pass it off as current until `lifetime` is over, so sign often.
    pub async fn issue_status_list(
        &self,
        url: &str,
        list: &StatusList,
        encoding: StatusEncoding,
        lifetime: Duration,
    ) -> Result<Value, Error> {
        let now = self.now();
        let claims = list.claims(url, encoding, (now, now + lifetime))?;
        Ok(crate::proto::vc::wrap(&self.identity().sign_jwt(claims).await?)?)
    }

    /// Signs claims of the application's own, and adds `iss`. Claims that would make the token a
    /// handshake, a message, a quote or a credential are refused.
    pub async fn sign_jwt(&self, claims: Value) -> Result<Token, Error> {
        let kind = Kind::of(Tree::from(&claims).root());
        match claims {
            Value::Object(claims) if kind == Some(Kind::Other) => {
                self.identity().sign_jwt(claims).await
            }
            _ => Err(Error::invalid(
                "the claims must be an object without `nonce`, `replyNonce`, `message`, \
                 `eventDigest`, `paymentOptions` or `vc`, and not of the `type` of a status list",
            )),
        }
    }

    /// Adds an RFC 9421 signature, the agent's credential, and the grants that fit, to a request
    /// with an absolute URL. The signature is good for one attempt.
    ///
    /// ```
    /// # use ack_tower::{Agent, proto::{Algorithm, PrivateKey}};
    /// # #[tokio::main] async fn main() -> Result<(), ack_tower::BoxError> {
    /// # let agent = Agent::builder(PrivateKey::generate(Algorithm::EdDsa)?).build()?;
    /// let mut request = http::Request::post("https://api.example.com/notes").body("hello")?;
    /// agent.sign_request(&mut request).await?;
    /// assert!(request.headers().contains_key("signature"));
    /// # Ok(()) }
    /// ```
    pub async fn sign_request<B: AsRef<[u8]>>(
        &self,
        request: &mut Request<B>,
    ) -> Result<(), Error> {
        let (identity, target) = (self.identity(), target_of(request.uri())?);
        let mut headers = request.headers().clone();
        let to = Destination { url: &target, server: None, is_order: false };
        self.show_grants(to, &mut headers).await?;
        let (method, body) = (request.method(), Some(request.body().as_ref()));
        let base = identity.unsigned(self.now()).request(method, &target, &mut headers, body)?;
        identity.sign_http(&base, &mut headers).await?;
        *request.headers_mut() = headers;
        Ok(())
    }

    /// The JSON of a message, a task or an update with its `metadata.sig`. `kind` is its name in
    /// A2A 1.0.
    pub(crate) async fn seal<'a>(
        &self,
        (kind, payload): (&str, Json<'a>),
        binding: Binding<'_>,
    ) -> Result<impl Serialize + use<'a>, Error> {
        let claims = tokens::covering_claims((kind, payload), self.did(), binding, &self.window());
        let token = self.identity().sign_payload(&json::to_vec(&claims)).await?;
        Ok(tokens::with_signature(payload, token))
    }
}

/// An absolute URI as a server spells it: the host in lower case, and no default port.
pub(crate) fn target_of(uri: &http::Uri) -> Result<String, Error> {
    let (Some(scheme), Some(host)) = (uri.scheme_str(), uri.host()) else {
        return Err(Error::invalid("a request needs an absolute URL to be signed"));
    };
    let port = match (scheme, uri.port_u16()) {
        ("https", Some(443)) | ("http", Some(80)) | (_, None) => String::new(),
        (_, Some(port)) => format!(":{port}"),
    };
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    Ok(format!("{scheme}://{}{port}{}{query}", host.to_ascii_lowercase(), uri.path()))
}
