//! Each rail, set up so that the buyer can pay the shop.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use ack_axum::proto::PaymentOption;
use serde_json::{Value, json};

use super::chain::{ACCOUNTS, Chain, NETWORK, pkh};
use super::proxy::Proxy;
use super::stripe::{Customer, GOOD_CARD, KEY};
use super::world::{World, settings};
use super::{env, money};

pub(crate) enum Network {
    Ledger,
    Evm(Chain),
    Stripe(Customer, Arc<Proxy>),
}

impl Network {
    pub(crate) async fn ledger() -> Self {
        Self::Ledger
    }

    pub(crate) async fn evm() -> Self {
        Self::Evm(Chain::start().await)
    }

    /// Without idempotency keys, which is the harder case.
    pub(crate) async fn stripe() -> Self {
        let proxy = Proxy::to(&env("ACK_TEST_STRIPE")).await;
        proxy.forgets.store(true, SeqCst);
        Self::Stripe(Customer::with_card(GOOD_CARD).await, proxy)
    }

    pub(crate) fn settings(&self, world: &World) -> Value {
        let (mut settings, buyer, shop) = (settings(), world.buyer.did(), world.shop.did());
        settings["payments"]["limits"] = json!({"hold_above": ["10 USD", "10 USDC"]});
        match self {
            Self::Ledger => {}
            Self::Evm(chain) => {
                settings["evm"] = json!([{
                    "rpc": chain.url,
                    "chain_id": 31337,
                    "confirmations": 1,
                    "tokens": [{"currency": "USDC", "address": chain.token, "decimals": 6}],
                    "wallets": [{"owner": buyer, "key": ACCOUNTS[0].1}, {"owner": shop, "key": ACCOUNTS[1].1}],
                }]);
            }
            Self::Stripe(customer, proxy) => {
                settings["stripe"] = json!({
                    "api": proxy.url,
                    "api_key": KEY,
                    "recipient": shop,
                    "cards": [{"owner": buyer, "customer": customer.id, "payment_method": customer.card}],
                });
            }
        }
        settings
    }

    pub(crate) fn option(&self, world: &World, dollars: u64) -> PaymentOption {
        match self {
            Self::Ledger => world.option(&format!("{dollars} USD")),
            Self::Stripe(..) => world.option(&format!("{dollars} USD")).with_network("stripe"),
            Self::Evm(_) => {
                let option =
                    PaymentOption::new("one", money(&format!("{dollars} USDC")), pkh(1).as_str());
                option.unwrap().with_network(NETWORK)
            }
        }
    }

    /// The dollars that the shop has, by the network's own count.
    pub(crate) async fn takings(&self, world: &World) -> u64 {
        match self {
            Self::Ledger => {
                let balance = world.balance(world.shop.did()).await;
                balance.strip_suffix(".00 USD").unwrap().parse().unwrap()
            }
            Self::Evm(chain) => chain.balance(1).await / 1_000_000,
            Self::Stripe(customer, _) => {
                customer
                    .charges()
                    .await
                    .iter()
                    .map(|(taken, returned)| taken - returned)
                    .sum::<u64>()
                    / 100
            }
        }
    }
}
