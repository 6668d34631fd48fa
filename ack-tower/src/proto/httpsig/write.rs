//! Prepares a message for its signature.

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use sfv::{InnerList, ListEntry};

use super::base::{RequestView, View};
use super::bot::{self, BotOrigin};
use super::input::BOT_TAG;
use super::{field, strict};
use crate::proto::encoding::base64;
use crate::proto::error::Error;
use crate::proto::headers::{
    ACK_CREDENTIAL, ACK_RECEIPT, ACK_USE, CONTENT_DIGEST, GRANT, IDEMPOTENCY_KEY,
    PAYMENT_AUTHORIZATION, PAYMENT_SIGNATURE, SIGNATURE, SIGNATURE_AGENT, SIGNATURE_INPUT,
    X_PAYMENT,
};
use crate::proto::{Did, PublicKey, Timestamp, Token};

/// How long a request's signature says that it lasts, where Web Bot Auth wants that said.
const REQUEST_SECONDS: u64 = 300;
/// Lists of bots pass a directory on, and are not made anew every day.
const DIRECTORY_SECONDS: u64 = 7 * 86_400;

/// Who signs, and when.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Unsigned<'a> {
    pub(crate) did: &'a Did,
    pub(crate) credential: Option<&'a Token>,
    pub(crate) key: &'a PublicKey,
    /// The signer's origin, if its requests are to be good by Web Bot Auth too.
    pub(crate) bot: Option<&'a BotOrigin>,
    pub(crate) now: Timestamp,
    pub(crate) nonce: uuid::Uuid,
}

impl Unsigned<'_> {
    /// The label of our signatures.
    pub(crate) const LABEL: &'static str = "ack";

    /// Sets a request's headers, and returns the text to sign. `None` leaves the body uncovered.
    pub(crate) fn request(
        &self,
        method: &Method,
        target_uri: &str,
        headers: &mut HeaderMap,
        body: Option<&[u8]>,
    ) -> Result<Vec<u8>, Error> {
        let body = body.filter(|body| !body.is_empty());
        // A `Grant` that is no structured field is the application's own.
        let first = match field(headers, &GRANT).and_then(|value| strict(&value)) {
            Some(_) => r#""@method" "@target-uri" "grant";sf"#,
            None => r#""@method" "@target-uri""#,
        };
        let input = match self.bot {
            None => self.prepare((first, self.did.as_str(), ""), headers, body)?,
            Some(origin) => {
                let first = format!(r#""@authority" {first}"#);
                let last = self.bot_parameters(BOT_TAG, REQUEST_SECONDS);
                self.prepare((&first, origin.as_str(), &last), headers, body)?
            }
        };
        Ok(View::from(RequestView { method, target_uri, headers }).base(&input)?)
    }

    /// The same for a response, which is bound to the request's signature with this label.
    pub(crate) fn response(
        &self,
        (request, label): (RequestView<'_>, &str),
        status: StatusCode,
        headers: &mut HeaderMap,
        body: Option<&[u8]>,
    ) -> Result<Vec<u8>, Error> {
        let first = format!(
            r#""@status" "@method";req "@target-uri";req "signature-input";req;key="{label}""#
        );
        let input = self.prepare((&first, self.did.as_str(), ""), headers, body)?;
        Ok(View { request, response: Some((status, headers)) }.base(&input)?)
    }

    /// The same for the key directory at `origin`.
    pub(crate) fn directory(
        &self,
        origin: &str,
        headers: &mut HeaderMap,
        body: &[u8],
    ) -> Result<Vec<u8>, Error> {
        set(headers, CONTENT_DIGEST, Some(super::digest::header_value(body)))?;
        let last = self.bot_parameters("http-message-signatures-directory", DIRECTORY_SECONDS);
        let input = self.write_input(r#""@authority";req "content-digest""#, &last, headers)?;
        let request = RequestView { method: &Method::GET, target_uri: origin, headers };
        Ok(View { request, response: Some((StatusCode::OK, headers)) }.base(&input)?)
    }

    fn bot_parameters(&self, tag: &str, seconds: u64) -> String {
        let expires = self.now.unix().saturating_add(seconds);
        let algorithm = bot::registered(self.key.algorithm()).unwrap_or_default();
        format!(r#";expires={expires};alg="{algorithm}";tag="{tag}""#)
    }

    /// `first` are components and `last` are parameters, beside the usual ones.
    fn prepare(
        &self,
        (first, agent, last): (&str, &str, &str),
        headers: &mut HeaderMap,
        body: Option<&[u8]>,
    ) -> Result<InnerList, Error> {
        set(headers, SIGNATURE_AGENT, Some(format!("\"{agent}\"")))?;
        set(headers, CONTENT_DIGEST, body.map(super::digest::header_value))?;
        set(headers, ACK_CREDENTIAL, self.credential.map(|token| token.as_str().to_owned()))?;
        let mut components = first.to_owned();
        let content_type = http::header::CONTENT_TYPE;
        let of_any_call = [SIGNATURE_AGENT, CONTENT_DIGEST, content_type, ACK_CREDENTIAL];
        let of_a_sale = [
            ACK_RECEIPT,
            IDEMPOTENCY_KEY,
            ACK_USE,
            PAYMENT_SIGNATURE,
            X_PAYMENT,
            PAYMENT_AUTHORIZATION,
        ];
        // Any other `Authorization` is the application's, and a gateway may take it off.
        let is_mpp = headers
            .get(AUTHORIZATION)
            .is_some_and(|value| value.as_bytes().starts_with(b"Payment "));
        for name in of_any_call.into_iter().chain(of_a_sale).chain(is_mpp.then_some(AUTHORIZATION))
        {
            if headers.contains_key(&name) {
                components.extend([" \"", name.as_str(), "\""]);
            }
        }
        self.write_input(&components, last, headers)
    }

    fn write_input(
        &self,
        components: &str,
        last: &str,
        headers: &mut HeaderMap,
    ) -> Result<InnerList, Error> {
        let (created, keyid, nonce) = (self.now.unix(), self.key.thumbprint(), self.nonce);
        let input =
            format!(r#"({components});created={created};keyid="{keyid}";nonce="{nonce}"{last}"#);
        set(headers, SIGNATURE_INPUT, Some(format!("{}={input}", Self::LABEL)))?;
        match sfv::Parser::new(&input).parse::<sfv::List>().ok().and_then(|mut list| list.pop()) {
            Some(ListEntry::InnerList(input)) => Ok(input),
            _ => Err(Error::invalid("the signature's parameters cannot be written")),
        }
    }

    pub(crate) fn attach(headers: &mut HeaderMap, signature: &[u8]) -> Result<(), Error> {
        set(headers, SIGNATURE, Some(format!("{}=:{}:", Self::LABEL, base64(signature))))
    }
}

fn set(headers: &mut HeaderMap, name: HeaderName, value: Option<String>) -> Result<(), Error> {
    let Some(value) = value else {
        headers.remove(name);
        return Ok(());
    };
    let mut value = HeaderValue::try_from(value).map_err(|_| {
        Error::invalid(format!("`{name}` would hold a character that a header cannot"))
    })?;
    value.set_sensitive(name == SIGNATURE);
    headers.insert(name, value);
    Ok(())
}
