//! A caller with play money.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ack_axum::client::{Budget, Client, Order, PayError, Wallet};
use ack_axum::proto::{Algorithm, NewReceipt, PrivateKey, PublicKey, Token};
use ack_axum::{Agent, async_trait};

pub(crate) struct Buyer {
    pub(crate) agent: Agent,
    pub(crate) key: PublicKey,
    pub(crate) client: Client,
    payments: Arc<AtomicUsize>,
}

impl Buyer {
    /// It can spend 1 USD.
    pub(crate) fn new(issuer: &Agent) -> Self {
        let key = PrivateKey::generate(Algorithm::EdDsa).unwrap();
        let agent = Agent::builder(key.clone()).allow_loopback().build().unwrap();
        let payments = Arc::<AtomicUsize>::default();
        let wallet = PlayMoney { issuer: issuer.clone(), payments: payments.clone() };
        let budget = Budget::per_day("1.00 USD").unwrap();
        let client = Client::builder(&agent).custom_wallet(wallet, budget).build().unwrap();
        Self { agent, key: key.public_key().clone(), client, payments }
    }

    pub(crate) fn payments(&self) -> usize {
        self.payments.load(Ordering::SeqCst)
    }

    pub(crate) async fn status(&self, url: String) -> u16 {
        let response = self.client.get(url).send().await.unwrap();
        let status = response.status().as_u16();
        response.bytes().await.unwrap();
        status
    }
}

struct PlayMoney {
    issuer: Agent,
    payments: Arc<AtomicUsize>,
}

#[async_trait]
impl Wallet for PlayMoney {
    async fn pay(&self, order: &Order) -> Result<Token, PayError> {
        self.payments.fetch_add(1, Ordering::SeqCst);
        let receipt = NewReceipt::new(order.quote().token(), order.option().id(), order.payer());
        Ok(self.issuer.issue_receipt(&receipt).await.unwrap())
    }
}
