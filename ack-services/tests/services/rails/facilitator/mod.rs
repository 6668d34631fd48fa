//! The x402 facilitator. The first account pays, the second is paid, and the third pays the gas.

mod refusals;
mod settings;
mod settling;
mod stored;

use std::sync::Arc;
use std::time::Duration;

use ack_axum::evm::{Asset, Authorization, Bytes32, EvmKey, SignedAuthorization};
use alloy_primitives::{Address, U256};
use serde_json::{Value, json};

use crate::support::chain::{ACCOUNTS, Chain, NETWORK, transferWithAuthorizationCall};
use crate::support::proxy::Proxy;
use crate::support::world::{World, post};
use crate::support::{listen, serve};

const PRICE: u64 = 10_000;
const USED: &str = "invalid_exact_evm_nonce_already_used";

struct Bench {
    world: World,
    chain: Chain,
    proxy: Arc<Proxy>,
}

fn key(account: usize) -> EvmKey {
    ACCOUNTS[account].1.parse().unwrap()
}

fn facilitator() -> Value {
    json!({"key": ACCOUNTS[2].1, "recipients": [ACCOUNTS[1].0], "minimum": ["0.001 USDC"]})
}

impl Bench {
    async fn start() -> Self {
        let (world, chain) = (World::new().await, Chain::start().await);
        let bench = Self { proxy: Proxy::to(&chain.url).await, world, chain };
        bench.world.start(bench.settings()).await;
        bench
    }

    fn settings(&self) -> Value {
        let evm = [self.chain.settings(&self.proxy.url)];
        json!({"receipts": {}, "evm": evm, "facilitator": facilitator()})
    }

    /// Starts anew with one more key in `[facilitator]`.
    async fn set(&self, name: &str, value: Value) {
        let mut settings = self.settings();
        settings["facilitator"][name] = value;
        self.world.start(settings).await;
    }

    /// The URL of one more instance on the same database.
    async fn instance(&self) -> String {
        let (listener, url) = listen().await;
        serve(listener, self.world.open(self.settings()).await.router());
        url
    }

    fn asset(&self) -> Asset {
        Asset::new(31337, self.chain.token.parse().unwrap(), "USDC", 6).unwrap()
    }

    /// Lasts an hour.
    fn unsigned(&self, from: &str, to: usize, amount: u64, nonce: Bytes32) -> Authorization {
        let until = self.world.service.now() + Duration::from_secs(3600);
        Authorization::new(from.parse().unwrap(), key(to).address(), amount.into(), until, nonce)
    }

    fn signed(&self, amount: u64) -> SignedAuthorization {
        let unsigned = self.unsigned(ACCOUNTS[0].0, 1, amount, Bytes32::random().unwrap());
        key(0).authorize(&self.asset(), unsigned)
    }

    /// What a seller sends who asks for just what the authorisation gives.
    fn body(&self, signed: &SignedAuthorization) -> Value {
        let (it, (after, before)) = (signed.authorization(), signed.authorization().validity());
        let terms = json!({
            "scheme": "exact", "network": NETWORK, "amount": it.value(), "asset": self.chain.token,
            "payTo": it.to(), "maxTimeoutSeconds": 60, "extra": {"name": "USDC", "version": "2"},
        });
        let payload = json!({
            "signature": format!("0x{}", hex::encode(signed.signature())),
            "authorization": {
                "from": it.from(), "to": it.to(), "value": it.value(),
                "validAfter": after, "validBefore": before, "nonce": it.nonce(),
            },
        });
        let payment = json!({"x402Version": 2, "accepted": terms, "payload": payload});
        json!({"x402Version": 2, "paymentPayload": payment, "paymentRequirements": terms})
    }

    async fn ask(&self, route: &str, body: &Value) -> Value {
        let (status, answer) = post(&self.world.url(route), body).await;
        assert_eq!(status, 200, "{answer}");
        answer
    }

    /// Settles as another facilitator would. Returns the transaction's hash.
    async fn settle_elsewhere(&self, signed: &SignedAuthorization) -> String {
        let (it, (after, before)) = (signed.authorization(), signed.authorization().validity());
        let [value, after, before] =
            [it.value(), after, before].map(|number| U256::from_be_bytes(number.to_be_bytes()));
        let [from, to] = [it.from(), it.to()].map(|address| Address::new(address.to_bytes()));
        let (nonce, signature) = (it.nonce().to_bytes().into(), signed.signature().to_vec().into());
        let call = (from, to, value, after, before, nonce, signature);
        self.chain.ask_token(transferWithAuthorizationCall::from(call)).await
    }

    /// What the seller has, and how many transactions the facilitator has sent.
    async fn totals(&self) -> (u64, u64) {
        (self.chain.balance(1).await, self.chain.nonce(2, "pending").await)
    }
}
