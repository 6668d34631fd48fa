//! Which DID may speak for a URL.

use crate::proto::Did;
use crate::{Code, Refusal};

/// In a request's extensions: the DID that must have signed the quote or the response.
///
/// Without it, that is the did:web or did:jwks of the request's host, or of a folder above its
/// path.
///
/// ```
/// # use ack_tower::client::ExpectedServer;
/// let shop = ExpectedServer::new("did:web:shop.example".parse()?);
/// let request = http::Request::get("https://cdn.example/report").extension(shop).body(())?;
/// # Ok::<(), ack_tower::BoxError>(())
/// ```
#[derive(Debug, Clone)]
pub struct ExpectedServer(Did);

impl ExpectedServer {
    /// Expects this DID.
    pub fn new(did: Did) -> Self {
        Self(did)
    }

    pub(super) fn did(&self) -> &Did {
        &self.0
    }

    /// Refuses a signer who is not the server that was meant.
    pub(super) fn check(
        expected: Option<&Self>,
        target: &str,
        signer: &Did,
    ) -> Result<(), Refusal> {
        let owns_target = || {
            let path = target.split('?').next().unwrap_or_default();
            signer.base_url().is_ok_and(|base| format!("{path}/").starts_with(base.as_str()))
        };
        if expected.map_or_else(owns_target, |expected| expected.0 == *signer) {
            return Ok(());
        }
        let detail = format!("it is signed by {signer}, which is not the server that was called");
        Err(Refusal::new(Code::NotTrusted, detail))
    }
}
