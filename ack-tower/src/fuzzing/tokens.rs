//! Entry points for the parsers of x402 and MPP.

use http::header::WWW_AUTHENTICATE;
use http::{HeaderMap, HeaderValue};

use crate::evm::facilitator::{Request, Settlement, Verdict};
use crate::evm::requirements::{Payment, Requirements};
use crate::evm::{Authorization, Bytes32, Chain, SignedAuthorization};
use crate::proto::json::{self, Object};
use crate::proto::{Amount, Timestamp};
use crate::ways::mpp::wire::{Challenge, Credential, NonceForm};
use crate::ways::x402::wire::{Required, decode};

fn assert_unforged(signed: &SignedAuthorization) {
    assert!(!signed.is_signed_by_key(&Chain::base().usdc()), "a forgery");
    assert_eq!(
        &SignedAuthorization::from_payload(&serde_json::json!(signed.payload())).unwrap(),
        signed
    );
}

/// A payment's header, or as JSON an offer, a call of a facilitator or its answer.
pub fn x402(input: &[u8]) -> Option<()> {
    let usdc = Chain::base().usdc();
    if let Ok(message) = decode(input) {
        assert_unforged(&Payment::read(&message).ok()?.signed);
        return Some(());
    }
    if let Ok(request) = Request::parse(input) {
        assert_unforged(request.signed());
        let _ = (request.network(), request.check_time(Timestamp::from_unix(1_800_000_000)));
        return request.check_terms(&usdc).ok();
    }
    if let Some(required) = Required::read(&HeaderMap::new(), input) {
        let (_, terms) =
            required.ok()?.accepts().next().map(|(raw, terms)| (raw.clone(), terms))?;
        let terms = Some(terms).filter(|terms| terms.is_in(&usdc))?;
        assert_eq!(Requirements::read(&terms.to_v2(&usdc)).unwrap(), terms);
        let call = terms.request(&usdc, &signed(terms.amount, Bytes32::keccak("")), &Object::new());
        assert_eq!(Request::parse(&call).unwrap().asset(), usdc.address());
        return Some(());
    }
    let answer = json::parse(input).ok()?;
    if let Some(verdict) = Verdict::read(&answer) {
        assert_eq!(verdict.refusal.is_none(), answer["isValid"] == true);
        assert_eq!(Verdict::read(&verdict.to_json()).unwrap(), verdict);
        return Some(());
    }
    let settlement = Settlement::read(&answer)?;
    assert_eq!(settlement.refusal.is_none(), answer["success"] == true);
    assert_eq!(Settlement::read(&settlement.to_json()).unwrap(), settlement);
    Some(())
}

/// The value of `Authorization`, or of `WWW-Authenticate`.
pub fn mpp(input: &[u8]) -> Option<()> {
    if let Some(credential) = Credential::text_in(input).and_then(Credential::from_text) {
        assert_unforged(&credential.signed);
        return credential.challenge.charge().map(drop);
    }
    let headers = HeaderMap::from_iter([(WWW_AUTHENTICATE, HeaderValue::from_bytes(input).ok()?)]);
    let challenge = Challenge::all(&headers).into_iter().find(|it| it.charge().is_some())?;
    let signed = signed(1.into(), challenge.nonce(NonceForm::List));
    let header = challenge.pay(&Chain::base().usdc(), &signed).unwrap();
    // The echo of a challenge that is near the limit is over it.
    let echo = Credential::from_text(Credential::text_in(header.as_bytes()).unwrap())?;
    assert_eq!((echo.challenge, echo.signed), (challenge, signed));
    Some(())
}

fn signed(value: Amount, nonce: Bytes32) -> SignedAuthorization {
    let anybody = Chain::base().usdc().address();
    Authorization::new(anybody, anybody, value, Timestamp::MAX, nonce).with_signature([1])
}
