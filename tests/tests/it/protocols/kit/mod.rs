//! A seller that takes tokens, and a wallet that writes each protocol from its wire format.

pub(crate) mod chain;

use ack_axum::evm::{Authorization, Bytes32, Chain, EvmKey, SignedAuthorization, Terms};
use ack_axum::proto::Timestamp;
use ack_axum::{AckPayLayer, Code, PaidReceipt, Price};
use axum::{Json, Router};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use sha3::{Digest, Keccak256};

pub(crate) use crate::server::kit::{Call, Seen, World, patched};
pub(crate) use chain::{Fault, SELLER, StandIn};

/// 0.05 USDC.
pub(crate) const PRICE: u64 = 50_000;
pub(crate) const SECRET: &str = "a-secret-of-the-buyer";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Wrapper {
    V2,
    V1,
    Mpp,
}

pub(crate) const WRAPPERS: [Wrapper; 3] = [Wrapper::V2, Wrapper::V1, Wrapper::Mpp];

pub(crate) fn encode(json: &Value) -> String {
    BASE64_STANDARD.encode(json.to_string())
}

pub(crate) fn decode(text: &str) -> Value {
    let bytes = BASE64_STANDARD.decode(text).or_else(|_| BASE64_URL_SAFE_NO_PAD.decode(text));
    serde_json::from_slice(&bytes.unwrap()).unwrap_or_else(|_| panic!("not JSON: {text:?}"))
}

pub(crate) fn keccak(text: &str) -> Bytes32 {
    Bytes32::from_bytes(Keccak256::digest(text).into())
}

/// The parameters of a 402's first `Payment` challenge.
pub(crate) fn challenge(asked: &Seen) -> Value {
    let line =
        asked.headers["www-authenticate"].to_str().unwrap().strip_prefix("Payment ").unwrap();
    let parameters = line.split("\", ").map(|parameter| parameter.split_once("=\"").unwrap());
    parameters.map(|(name, value)| (name, value.trim_end_matches('"'))).collect()
}

/// Why a 402 asks again: x402's `error`, or the end of MPP's problem type.
pub(crate) fn reason(wrapper: Wrapper, asked: &Seen) -> String {
    assert_eq!(asked.status, 402, "{wrapper:?}: {}", asked.text);
    let reason = match wrapper {
        Wrapper::V2 => decode(&asked.header("payment-required"))["error"].clone(),
        Wrapper::V1 => asked.json()["error"].clone(),
        Wrapper::Mpp => asked.json()["type"].clone(),
    };
    reason.as_str().unwrap().rsplit('/').next().unwrap().to_owned()
}

/// Asserts a refusal that carries no offer.
pub(crate) fn assert_refused(seen: &Seen, code: Code) {
    assert_eq!(seen.refusal.as_ref().map(|it| it.code()), Some(code), "{}", seen.text);
    assert_eq!(seen.status, code.status());
    assert_eq!(seen.header("payment-required"), "");
}

/// Tells what was paid, with the status that `x-status` asks for.
pub(crate) async fn report(paid: PaidReceipt, headers: HeaderMap) -> (StatusCode, Json<Value>) {
    let status = headers.get("x-status").map(|code| code.as_bytes().try_into().unwrap());
    let facts = json!({
        "payer": paid.payer(), "amount": paid.amount().to_string(), "id": paid.request_id(),
        "protocol": paid.protocol(), "settlement": paid.settlement(), "token": paid.token(),
    });
    (status.unwrap_or(StatusCode::OK), Json(facts))
}

/// A signed authorization, and the challenge that its nonce is made from.
#[derive(Clone)]
pub(crate) struct Cheque {
    pub(crate) signed: SignedAuthorization,
    pub(crate) challenge: Value,
}

impl Cheque {
    pub(crate) fn authorization(&self) -> Authorization {
        *self.signed.authorization()
    }

    pub(crate) fn message(&self, wrapper: Wrapper) -> Value {
        let it = self.authorization();
        let fields = json!({
            "from": it.from(), "to": it.to(), "value": it.value(), "nonce": it.nonce(),
            "validAfter": it.validity().0, "validBefore": it.validity().1,
        });
        let signature = format!("0x{}", hex::encode(self.signed.signature()));
        let payload = json!({"authorization": fields, "signature": signature});
        let asset = Chain::base_sepolia().usdc().address();
        match wrapper {
            Wrapper::V2 => json!({
                "x402Version": 2, "payload": payload,
                "accepted": {"scheme": "exact", "network": "eip155:84532", "asset": asset},
            }),
            Wrapper::V1 => json!({
                "x402Version": 1, "scheme": "exact", "network": "base-sepolia", "payload": payload,
            }),
            Wrapper::Mpp => json!({
                "challenge": self.challenge,
                "payload": patched(fields, &json!({"type": "authorization", "signature": signature})),
            }),
        }
    }

    pub(crate) fn on(&self, wrapper: Wrapper, call: &Call) -> Call {
        self.patched_on(wrapper, call, json!({}))
    }

    pub(crate) fn patched_on(&self, wrapper: Wrapper, call: &Call, patch: Value) -> Call {
        carrying(wrapper, call, &encode(&patched(self.message(wrapper), &patch)))
    }
}

pub(crate) fn carrying(wrapper: Wrapper, call: &Call, text: &str) -> Call {
    match wrapper {
        Wrapper::V2 => call.header("payment-signature", text),
        Wrapper::V1 => call.header("x-payment", text),
        Wrapper::Mpp => call.header("authorization", format!("Payment {text}")),
    }
}

/// The world of the server's tests, with a chain and a buyer who has a hundred prices on it.
pub(crate) struct Market {
    pub(crate) world: World,
    pub(crate) chain: StandIn,
    pub(crate) buyer: EvmKey,
}

impl Market {
    pub(crate) async fn new() -> Self {
        Self::of(World::new()).await
    }

    pub(crate) async fn of(world: World) -> Self {
        let (chain, buyer) = (StandIn::start(&world.clock).await, EvmKey::generate().unwrap());
        chain.fund(buyer.address(), 100 * PRICE);
        Self { world, chain, buyer }
    }

    pub(crate) fn price(&self, terms: &Terms) -> Price {
        self.world.price().or_x402(terms).unwrap().or_mpp(terms).unwrap()
    }

    pub(crate) fn layer(&self, terms: &Terms) -> AckPayLayer {
        AckPayLayer::new(&self.world.server, self.price(terms)).bearer()
    }

    pub(crate) fn app_with(&self, layer: AckPayLayer) -> Router {
        self.world.app(report).layer(layer)
    }

    pub(crate) fn app(&self) -> Router {
        self.app_with(self.layer(&self.chain.terms()))
    }

    /// Gets the 402 for `call`, and signs what it asks for.
    pub(crate) async fn cheque(&self, app: &Router, call: &Call) -> Cheque {
        self.cheque_for(challenge(&call.clone().send(app).await))
    }

    pub(crate) fn cheque_for(&self, challenge: Value) -> Cheque {
        let nonce = keccak(&json!([challenge["id"], challenge["realm"]]).to_string());
        Cheque { signed: self.sign(self.authorization(PRICE, 300, nonce)), challenge }
    }

    pub(crate) fn authorization(&self, value: u64, seconds: u64, nonce: Bytes32) -> Authorization {
        let until = Timestamp::from_unix(self.world.now() + seconds);
        Authorization::new(
            self.buyer.address(),
            SELLER.parse().unwrap(),
            value.into(),
            until,
            nonce,
        )
    }

    pub(crate) fn sign(&self, authorization: Authorization) -> SignedAuthorization {
        self.buyer.authorize(&Chain::base_sepolia().usdc(), authorization)
    }

    /// `call` with a fresh payment.
    pub(crate) async fn paid(&self, app: &Router, wrapper: Wrapper, call: &Call) -> Call {
        self.cheque(app, call).await.on(wrapper, call)
    }

    /// How many prices the seller has got, and how often its handlers ran.
    pub(crate) fn sales_and_runs(&self) -> (u64, usize) {
        let earned = self.chain.balance(SELLER.parse().unwrap());
        assert_eq!(earned % PRICE, 0);
        (earned / PRICE, self.world.runs())
    }
}
