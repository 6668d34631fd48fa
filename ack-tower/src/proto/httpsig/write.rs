//! Prepares a message for its signature.

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use sfv::{InnerList, ListEntry};

use super::base::{RequestView, View};
use super::{field, strict};
use crate::proto::encoding::base64;
use crate::proto::error::Error;
use crate::proto::headers::{
    ACK_CREDENTIAL, ACK_RECEIPT, ACK_USE, CONTENT_DIGEST, GRANT, IDEMPOTENCY_KEY,
    PAYMENT_AUTHORIZATION, PAYMENT_SIGNATURE, SIGNATURE, SIGNATURE_AGENT, SIGNATURE_INPUT,
    X_PAYMENT,
};
use crate::proto::{Did, Timestamp, Token};

/// Who signs, and when.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Unsigned<'a> {
    pub(crate) did: &'a Did,
    pub(crate) credential: Option<&'a Token>,
    pub(crate) thumbprint: &'a str,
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
        let input = self.prepare(first, headers, body)?;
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
        let input = self.prepare(&first, headers, body)?;
        Ok(View { request, response: Some((status, headers)) }.base(&input)?)
    }

    fn prepare(
        &self,
        first: &str,
        headers: &mut HeaderMap,
        body: Option<&[u8]>,
    ) -> Result<InnerList, Error> {
        set(headers, SIGNATURE_AGENT, Some(format!("\"{}\"", self.did)))?;
        set(headers, CONTENT_DIGEST, body.map(super::digest::header_value))?;
        set(headers, ACK_CREDENTIAL, self.credential.map(|token| token.as_str().to_owned()))?;
        let mut input = format!("({first}");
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
                input.extend([" \"", name.as_str(), "\""]);
            }
        }
        let (created, keyid, nonce) = (self.now.unix(), self.thumbprint, self.nonce);
        input += &format!(r#");created={created};keyid="{keyid}";nonce="{nonce}""#);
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
