//! A signed authorization in one spelling, as the store and the books keep it.

use serde::Serialize;

use crate::evm::{Address, Asset, Authorization, SignedAuthorization};
use crate::proto::encoding::{base64url, from_base64url};
use crate::proto::{Token, json};

const VERSION: u64 = 1;

/// Names what the token takes once.
pub(super) fn id(asset: &Asset, authorization: &Authorization) -> String {
    let (token, payer, nonce) = (asset.address(), authorization.from(), authorization.nonce());
    format!("{}:{token}:{payer}:{nonce}", asset.network()).to_ascii_lowercase()
}

pub(super) fn write(asset: &Asset, signed: &SignedAuthorization) -> Token {
    /// A call's record holds a digest of the text, so the order of the members never changes.
    #[derive(Serialize)]
    struct Proof<P> {
        asset: Address,
        network: String,
        payload: P,
        v: u64,
    }
    let (network, payload) = (asset.network(), signed.payload());
    let proof = Proof { asset: asset.address(), network, payload, v: VERSION };
    Token::new(base64url(json::to_vec(&proof)))
}

/// `None` if it is no such proof, or is in another token.
pub(super) fn read(asset: &Asset, proof: &Token) -> Option<SignedAuthorization> {
    let proof = json::parse(&from_base64url(proof.as_str())?).ok()?;
    let is_in_asset = proof["v"] == VERSION
        && proof["network"] == asset.network()
        && proof["asset"] == asset.address().to_string();
    SignedAuthorization::from_payload(&proof["payload"]).ok().filter(|_| is_in_asset)
}
