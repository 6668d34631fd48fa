//! A wallet that counts its payments, and fails when told to.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use ack_axum::async_trait;
use ack_axum::client::{Order, PayError, Wallet};
use ack_axum::proto::Token;
use serde_json::json;

use crate::server::kit::Party;

/// What becomes of an order. All but `Decline` move the money.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Fate {
    Decline,
    TimeOut,
    Hang,
    /// The receipt is this party's, for another quote.
    MixUp,
}

pub(crate) struct Purse {
    issuer: Party,
    fates: Mutex<VecDeque<Fate>>,
    orders: Mutex<Vec<(Order, Option<Fate>)>>,
}

impl Purse {
    pub(crate) fn new(issuer: &Party) -> Arc<Self> {
        Arc::new(Self { issuer: issuer.clone(), fates: Mutex::default(), orders: Mutex::default() })
    }

    pub(crate) fn then(&self, fate: Fate) {
        self.fates.lock().unwrap().push_back(fate);
    }

    pub(crate) fn orders(&self) -> Vec<Order> {
        self.orders.lock().unwrap().iter().map(|(order, _)| order.clone()).collect()
    }

    /// How often money has moved. Only an order that says that it is a repeat is free.
    pub(crate) fn payments(&self) -> usize {
        let orders = self.orders.lock().unwrap();
        orders
            .iter()
            .filter(|(order, fate)| !order.is_repeat() && *fate != Some(Fate::Decline))
            .count()
    }
}

#[async_trait]
impl Wallet for Purse {
    async fn pay(&self, order: &Order) -> Result<Token, PayError> {
        let fate = self.fates.lock().unwrap().pop_front();
        self.orders.lock().unwrap().push((order.clone(), fate));
        // Lets other calls in between, as a real wallet does.
        tokio::task::yield_now().await;
        let quote = match fate {
            None => order.quote().token().as_str().to_owned(),
            Some(Fate::Decline) => return Err(PayError::not_paid("declined")),
            Some(Fate::TimeOut) => return Err(PayError::pending("the rail timed out")),
            Some(Fate::Hang) => std::future::pending().await,
            Some(Fate::MixUp) => {
                let mut claims = order.quote().token().unverified_claims().unwrap();
                (claims["id"], claims["sub"]) = (json!("other"), json!("other"));
                self.issuer.jwt(claims)
            }
        };
        let mut claims = self.issuer.receipt(&quote, order.payer());
        claims["vc"]["credentialSubject"]["paymentOptionId"] = order.option().id().into();
        Ok(Token::new(self.issuer.jwt(claims)))
    }

    async fn supports(&self, order: &Order) -> bool {
        order.option().network() != Some("unsupported")
    }
}
