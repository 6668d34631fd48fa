//! A signed authorization in one spelling, as the store and the books keep it.

use serde_json::json;

use crate::evm::{Asset, Authorization, SignedAuthorization};
use crate::proto::encoding::{base64url, from_base64url};
use crate::proto::{Token, json};

const VERSION: u64 = 1;

/// Names what the token takes once.
pub(super) fn id(asset: &Asset, authorization: &Authorization) -> String {
    let (token, payer, nonce) = (asset.address(), authorization.from(), authorization.nonce());
    format!("{}:{token}:{payer}:{nonce}", asset.network()).to_ascii_lowercase()
}

pub(super) fn write(asset: &Asset, signed: &SignedAuthorization) -> Token {
    let mut proof = json!({
        "v": VERSION, "network": asset.network(), "asset": asset.address(),
        "payload": signed.to_payload(),
    });
    proof.sort_all_objects();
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
