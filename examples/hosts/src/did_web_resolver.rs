//! The `did-web` crate as a [`Resolver`].

use ack_tower::proto::{Did, DidDocument};
use ack_tower::resolve::{Fetcher, Resolver};
use ack_tower::{Code, Refusal, async_trait};
use did_web::DIDWeb;
use ssi_dids_core::resolution::Error;
use ssi_dids_core::{DID, DIDResolver};

/// Resolves through `did-web`, which fetches from private addresses too and reads any size. Use it
/// only with `Trust::dids`, where no stranger chooses the DID.
#[derive(Debug)]
pub struct DidWebCrate;

#[async_trait]
impl Resolver for DidWebCrate {
    async fn resolve(&self, did: &Did, _: &Fetcher) -> Result<DidDocument, Refusal> {
        let not_found = || Refusal::new(Code::DidNotFound, format!("{did} has no usable document"));
        let parsed = DID::new(did.as_str()).map_err(|_| not_found())?;
        let output = DIDWeb.resolve(parsed).await.map_err(|error| match error {
            Error::Internal(_) => {
                Refusal::new(Code::DidUnavailable, format!("{did} is unreachable"))
            }
            _ => not_found(),
        })?;
        let json = serde_json::to_value(output.document.document()).map_err(|_| not_found())?;
        DidDocument::from_json(&json).map_err(|_| not_found())
    }
}
