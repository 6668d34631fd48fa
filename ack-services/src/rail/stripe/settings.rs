//! Which Stripe account, and whose cards.

use ack_axum::proto::Did;
use ack_axum::resolve::Network;
use serde::Deserialize;

use crate::Secret;

/// The settings of a [`Stripe`](super::Stripe) rail.
///
/// [`Stripe`](super::Stripe) has an example.
///
/// Needs the feature `stripe`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StripeSettings {
    pub(super) api_key: Secret,
    #[serde(deserialize_with = "crate::typed::party")]
    pub(super) recipient: Did,
    pub(super) webhook_secret: Option<Secret>,
    pub(super) api: Option<String>,
    #[serde(default)]
    pub(super) cards: Vec<Card>,
    #[serde(skip)]
    pub(super) network: Network,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Card {
    #[serde(deserialize_with = "crate::typed::party")]
    pub(super) owner: Did,
    pub(super) customer: String,
    pub(super) payment_method: String,
}

impl StripeSettings {
    /// The Stripe account with this secret key. It belongs to `recipient`, who alone can be paid.
    pub fn new(api_key: impl Into<Secret>, recipient: Did) -> Self {
        Self {
            api_key: api_key.into(),
            recipient,
            webhook_secret: None,
            api: None,
            cards: Vec::new(),
            network: Network::new(),
        }
    }

    /// Reaches Stripe with this network's proxy and certificate authorities.
    /// [`Services`](crate::Services) gives it the agent's.
    pub fn network(mut self, network: &Network) -> Self {
        self.network = network.clone();
        self
    }

    /// The saved card, `pm_...` of the customer `cus_...`, with which `owner` pays.
    pub fn card(mut self, owner: Did, customer: &str, payment_method: &str) -> Self {
        self.cards.push(Card {
            owner,
            customer: customer.into(),
            payment_method: payment_method.into(),
        });
        self
    }

    /// The signing secret of the webhook endpoint. Without one, the rail only polls.
    pub fn webhook_secret(self, secret: impl Into<Secret>) -> Self {
        Self { webhook_secret: Some(secret.into()), ..self }
    }

    /// Another address than `https://api.stripe.com`.
    pub fn api(self, url: &str) -> Self {
        Self { api: Some(url.to_owned()), ..self }
    }
}
